//! A program's source, with its builds and their logs.

use anyhow::{Context, Result};
use cltap_api::Kind;
use serde::Serialize;

use super::calls::Window;
use crate::filter::Filter;
use crate::index::{BuildLog, Index};
use crate::name::Name;
use crate::row::Row;

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct ProgramSource<'a> {
    id: Name,
    /// The name of the kernel that was asked for.
    kernel: Option<String>,
    /// The one that made the program.
    function: &'static str,
    /// Absent for a program from binaries or IL.
    text: Option<String>,
    builds: Vec<Row>,
    logs: &'a [BuildLog],
}

impl Index {
    /// `name` is a program or one of its kernels.
    pub fn source(&self, name: Name) -> Result<ProgramSource<'_>> {
        let mut object = self.life(name)?.object;
        let mut kernel = None;
        if name.kind == Kind::Kernel {
            kernel = Some(object.summary);
            object =
                self.life(object.parent.context("the trace does not show its program")?)?.object;
        }
        let created = object.created.context("the trace does not show the program being made")?;
        let (function, text) = self.at_call(created, |_, call| {
            let strings = call.arg("strings");
            let text: String = strings.items().filter_map(|string| string.text()).collect();
            (call.function.name.as_str(), strings.is_list().then_some(text))
        })?;
        let builds = self.api().functions.iter().map(|f| f.role == cltap_api::Role::Build);
        let filter = Filter { functions: Some(builds.collect()), ..Filter::of_object(object.id) };
        let builds = self.search(&filter, Window { from: 0, count: 20, back: false })?.rows;
        let logs = self.catalog.logs.get(&object.id).map_or(&[][..], Vec::as_slice);
        Ok(ProgramSource { id: object.id, kernel, function, text, builds, logs })
    }
}
