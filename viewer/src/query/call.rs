//! All about the selected call.

use anyhow::Result;
use cltap_model::show::{argument_text, result_text};
use cltap_trace::Call;
use serde::Serialize;

use crate::name::Name;
use crate::row::Row;
use crate::walk::Walker;
use crate::{Viewer, lock};

const MAX_CHARACTERS: usize = 2000;
/// Of notes' lines, of objects and of awaited commands.
const MAX_ITEMS: usize = 100;

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Details {
    #[serde(flatten)]
    row: Row,
    /// Each parameter's name, value, and whether it is an output.
    arguments: Vec<(&'static str, String, bool)>,
    error: Option<String>,
    /// The function that made the call, and its source file's path and line.
    place: Option<String>,
    source: Option<(String, u32)>,
    /// With `--stacks`: `place`, and then its callers.
    stack: Vec<String>,
    notes: Vec<String>,
    objects: Vec<Name>,
    waits: Vec<u64>,
}

fn arguments(walker: &Walker, call: &Call) -> Vec<(&'static str, String, bool)> {
    let describe = |(position, param): (usize, &'static cltap_api::Param)| {
        let mut text = String::new();
        argument_text(&mut text, &walker.world.model, walker.reader.trace(), call, position);
        if let Some((end, _)) = text.char_indices().nth(MAX_CHARACTERS) {
            text.replace_range(end.., "…");
        }
        (param.name.as_str(), text, !param.shape.is_input())
    };
    let params = call.function.params.iter().enumerate();
    params.filter(|&(position, _)| call.function.errcode != Some(position)).map(describe).collect()
}

impl Viewer {
    pub(crate) fn details(&self, seq: u64) -> Result<Details> {
        let mut notes = Vec::new();
        let on_note = |Walker { reader, world, .. }: &Walker| {
            let lines = (self.host.describe_note)(reader.note(), &world.model, reader.thread());
            notes.extend(lines.into_iter().take(MAX_ITEMS - notes.len()));
        };
        let details = self.index().at_call_with_notes(seq, on_note, |walker, call| {
            let model = &walker.world.model;
            let facts = walker.facts(call);
            let place = lock(&self.symbols).place(&model.program, call.caller);
            let waits = match call.end {
                Some(_) => walker.effects.waits.clone(),
                None => model.awaited_by(call).iter().map(|command| command.id.seq).collect(),
            };
            Details {
                row: walker.row(call),
                arguments: arguments(walker, call),
                error: call.failed().then(|| result_text(call)),
                place: place.as_ref().map(ToString::to_string),
                source: place.and_then(|place| place.source.clone()),
                stack: lock(&self.symbols).stack(&model.program, call.stack),
                notes: Vec::new(),
                objects: facts.objects.into_iter().chain(facts.follows).take(MAX_ITEMS).collect(),
                waits: waits[waits.len().saturating_sub(MAX_ITEMS)..].into(),
            }
        })?;
        Ok(Details { notes, ..details })
    }
}
