//! Lists of objects, and one object's life.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use anyhow::{Context, Result};
use bytesize::ByteSize;
use cltap_api::{Image, Kind, names};
use cltap_model::{Detail, Model, Object};
use serde::Serialize;

use super::calls::Window;
use crate::filter::Filter;
use crate::index::Index;
use crate::name::Name;
use crate::row::Row;

const LISTED: usize = 100;
/// A life shows this many of its first uses, and as many of its last.
const USES: usize = 40;

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Entry {
    pub id: Name,
    pub summary: String,
    address: String,
    /// The call, unless the trace did not see it.
    pub created: Option<u64>,
    released: Option<u64>,
    references: u32,
    pub parent: Option<Name>,
    /// The other API's resource that it wraps.
    surface: Option<String>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Life {
    /// As its last use left it.
    #[serde(flatten)]
    pub object: Entry,
    uses: Vec<Row>,
    /// Uses are left out after this one.
    gap_after: Option<u64>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Lives {
    previous: Option<Life>,
    this: Life,
    next: Option<Life>,
    /// A call that tried to take its place and made no object.
    refused: Option<Row>,
}

pub fn describe_image(image: &Image) -> String {
    let name = |token: u32| {
        names::token(token.into()).map_or("?", |token| token.name.trim_start_matches("CL_"))
    };
    let used = 1 + image.size.iter().rposition(|&size| size > 1).unwrap_or(0);
    let size: Vec<_> = image.size[..used].iter().map(u64::to_string).collect();
    format!("{} {} {}", size.join("×"), name(image.channel_order), name(image.channel_type))
}

fn summary(model: &Model, object: &Object) -> Option<String> {
    let program = &model.program;
    match (&object.detail, object.id.kind) {
        (Detail::Mem(mem), _) => match &mem.image {
            Some(image) => Some(describe_image(image)),
            None => mem.size.map(|size| ByteSize(size).to_string()),
        },
        (Detail::Queue(queue), _) => {
            Some(if queue.out_of_order { "out of order" } else { "in order" }.into())
        }
        (Detail::Kernel(kernel), _) => kernel.shown_name().map(|name| name.to_string()),
        (_, Kind::Device) => Some(program.devices.get(&object.address)?.name.clone()),
        (_, Kind::Platform) => Some(program.platforms.get(&object.address)?.name.clone()),
        _ => object.created.map(|call| call.function.name.clone()),
    }
}

impl Entry {
    pub fn of(model: &Model, object: &Object) -> Entry {
        let surface = object.mem().and_then(|mem| mem.surface.as_ref());
        Entry {
            id: object.id.into(),
            summary: summary(model, object).unwrap_or_default(),
            address: format!("{:#x}", object.address),
            created: object.created.map(|call| call.seq),
            released: object.released.map(|call| call.seq),
            references: object.references,
            parent: object.parent.map(Name::from),
            surface: surface.map(|s| format!("{} surface {:#x}", s.api, s.resource)),
        }
    }
}

impl Index {
    /// Objects of `first`'s kind from its number on, as they were when they appeared.
    pub fn objects(&self, first: Name) -> Result<Vec<Entry>> {
        let kind = first.kind as usize;
        let wanted = first.number..first.number.saturating_add(LISTED as u64);
        let mut found = BTreeMap::new();
        for (number, segment) in self.segments.iter().enumerate() {
            let before = segment.features.before[kind];
            let after = segment.features.after[kind];
            if before.saturating_add(1).max(wanted.start) > after.min(wanted.end - 1) {
                continue;
            }
            self.each_call(number, |walker, call| {
                let model = &walker.world.model;
                let ids = walker.frame(call).all.iter().filter_map(|handle| handle.object);
                let ids = ids.filter(|id| id.kind == first.kind && wanted.contains(&id.number()));
                for object in ids.filter_map(|id| model.objects.get(id)) {
                    found.entry(object.id.number()).or_insert_with(|| Entry::of(model, object));
                }
                if found.len() == LISTED {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            })?;
        }
        Ok(found.into_values().collect())
    }

    pub fn life(&self, name: Name) -> Result<Life> {
        let filter = Filter::of_object(name);
        let first = self.search(&filter, Window { from: 0, count: USES, back: false })?;
        let mut uses = first.rows;
        let mut gap_after = None;
        let reached = uses.last().with_context(|| format!("no call uses {name}"))?.seq;
        if first.next.is_some() {
            let last = self.search(&filter, Window { from: u64::MAX, count: USES, back: true })?;
            gap_after = last.rows.first().filter(|row| row.seq > reached).map(|_| reached);
            uses.extend(last.rows.into_iter().filter(|row| row.seq > reached));
        }
        let entry_at = |row: &Row| {
            self.at_call(row.seq, |walker, _| {
                let model = &walker.world.model;
                let object = model.objects.iter().find(|object| Name::from(object.id) == name);
                object.map(|object| Entry::of(model, object))
            })
        };
        // Another thread may have taken the address before the last release returned.
        let object = uses.iter().rev().find_map(|row| entry_at(row).transpose());
        let mut object =
            object.with_context(|| format!("the trace does not describe {name}"))??;
        let released = uses.iter().rfind(|row| row.references.is_some());
        if let Some(row) =
            released.filter(|row| row.references == Some(0) && object.released.is_none())
        {
            object.released = Some(row.seq);
            object.references = 0;
        }
        Ok(Life { object, uses, gap_after })
    }

    /// An object's life, between those that had its address or its surface before and after it.
    pub fn lives(&self, name: Name) -> Result<Lives> {
        let this = self.life(name)?;
        let follows = |seq| self.at_call(seq, |walker, call| walker.facts(call).follows);
        let previous = this
            .object
            .created
            .and_then(|seq| follows(seq).ok()?)
            .filter(|old| old.kind == name.kind);
        let filter = Filter { follows: Some(name), ..Filter::default() };
        let successor = self.search(&filter, Window { from: 0, count: 1, back: false })?.rows.pop();
        let made = |row: &Row| {
            self.at_call(row.seq, |walker, call| {
                let ids = walker.frame(call).all.iter().filter_map(|handle| handle.object);
                let is_new = |id: &Name| id.kind == name.kind && id.number > name.number;
                ids.map(Name::from).rfind(is_new).filter(|_| call.succeeded())
            })
        };
        let next = successor.as_ref().map(made).transpose()?.flatten();
        Ok(Lives {
            previous: previous.and_then(|name| self.life(name).ok()),
            this,
            next: next.map(|name| self.life(name)).transpose()?,
            refused: successor.filter(|_| next.is_none()),
        })
    }
}
