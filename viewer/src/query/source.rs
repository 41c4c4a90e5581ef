//! A program's source, with its builds and their logs.

use anyhow::{Context, Result};
use cltap_api::Kind;
use serde_json::{Value, json};

use super::calls::Window;
use crate::filter::Filter;
use crate::index::Index;
use crate::name::Name;

impl Index {
    /// `name` is a program or one of its kernels.
    pub fn source(&self, name: Name) -> Result<Value> {
        let (mut object, mut kernel) = (self.life(name)?.object, None);
        if name.kind == Kind::Kernel {
            kernel = Some(object.summary);
            object =
                self.life(object.parent.context("the trace does not show its program")?)?.object;
        }
        let created = object.created.context("the trace does not show the program being made")?;
        let (function, text) = self.at_call(created, |_, call| {
            let strings = call.arg("strings");
            let text: String = strings.items().filter_map(|string| string.text()).collect();
            (&call.function.name, strings.is_list().then_some(text))
        })?;
        let builds = self.api().functions.iter().map(|f| f.role == cltap_api::Role::Build);
        let filter = Filter { functions: Some(builds.collect()), ..Filter::of_object(object.id) };
        let builds = self.search(&filter, Window { from: 0, count: 20, back: false })?.rows;
        let logs = self.catalog.logs.get(&object.id).map_or(&[][..], Vec::as_slice);
        Ok(json!({
            "id": object.id,
            "kernel": kernel,
            "function": function,
            "text": text,
            "builds": builds,
            "logs": logs,
        }))
    }
}
