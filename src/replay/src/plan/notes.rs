//! Plans what a capture's notes tell.

use std::path::{Component, Path};

use cltap_api::{Extent, Kind, Role, id};
use cltap_model::Model;
use cltap_model::show::printable;
use cltap_trace::{Captured, Content};

use super::planner::{Awaited, Open, Planner};
use super::values::Checked;
use super::{Action, Area, Base, Call, Expect, Origin, Plan, Value};

impl Planner {
    /// `open` is the call that the note was written in.
    pub(super) fn take_in(&mut self, model: &Model, captured: &Captured, open: &mut Open) {
        match captured {
            Captured::Stored { extent, content } => {
                let area = self.area_of(*extent, content);
                if let Ok(Area { base: Base::Space(seq), .. }) = &area {
                    self.found.needs_cpu |= self.device_allocations.contains(seq);
                }
                match (area, &mut open.draft) {
                    (Ok(area), Ok(Some(draft))) => draft.stores.push((area, content.clone())),
                    (Err(why), draft @ Ok(Some(_))) => *draft = Err(why),
                    _ => {}
                }
                open.stored.push((*extent, content.clone()));
            }
            Captured::Loaded { ticket, extent, content }
                if [None, open.ticket].contains(ticket) =>
            {
                open.loaded.push((*extent, content.clone()));
            }
            Captured::Loaded { ticket, extent, content } => {
                let over = self.over.as_ref().filter(|over| Some(over.0) == *ticket);
                let Some((_, awaited)) = over else { return };
                let is_in_allocation = model.objects.find(Kind::Svm, extent.offset).is_some();
                let is_in_doubt = (is_in_allocation && is_blocking_write(open))
                    || self.is_open_map(awaited.seq)
                    || self.may_be_changed_first(model, extent.offset, open);
                // Only the first pass's doubts are named, so the second must have no others.
                let is_named = |plan: &Plan| plan.reads_in_doubt.contains(&awaited.seq);
                if is_in_doubt && self.known.as_deref().is_none_or(is_named) {
                    self.found.reads_in_doubt.insert(awaited.seq);
                } else {
                    self.expect(
                        model,
                        awaited.seq,
                        awaited.origin.clone(),
                        *extent,
                        content.clone(),
                    );
                }
            }
            Captured::Awaited { ticket } => {
                let seq = open.seq;
                let command = open.command;
                let origin = open.origin.clone();
                self.awaited.insert(*ticket, Awaited { seq, command, origin });
                open.ticket = Some(*ticket);
            }
            Captured::Over { ticket } => {
                self.returned(open);
                if let Some(awaited) = self.awaited.remove(ticket) {
                    self.push(awaited.seq, Action::Settle);
                    open.settled.push((awaited.seq, awaited.command));
                    self.over = Some((*ticket, awaited));
                }
            }
            Captured::InDoubt { ticket } => {
                if let Some((_, awaited)) = self.over.as_ref().filter(|over| over.0 == *ticket) {
                    self.found.reads_in_doubt.insert(awaited.seq);
                }
            }
            Captured::Code { content } => open.code.push(content.clone()),
            Captured::Headers { folders, files } => {
                if let Ok(Some(draft)) = &mut open.draft
                    && let Err(why) =
                        add_headers(draft, model.numbering.number(open.seq), folders, files)
                {
                    open.draft = Err(why);
                }
            }
            &Captured::Reading { ticket, mem, moment } => open.readings.push((ticket, mem, moment)),
            Captured::Snapshot { ticket, content } => {
                if self.known.is_none() {
                    self.found.snapshots.insert(*ticket, content.clone());
                } else if let Some((seq, expect)) = self.late_surfaces.remove(ticket) {
                    self.returned(open);
                    self.push(seq, Action::Settle);
                    self.push(seq, Action::Expect(expect));
                } else if let Some((seq, output)) = self.outputs.end(*ticket, open.seq) {
                    self.returned(open);
                    self.push(seq, Action::Output(Box::new(output)));
                }
            }
            Captured::SharedBuffer { size } => open.shared_size = *size,
            // It is about the command that has just ended, whatever call has shown that.
            Captured::Missing { what } if !open.settled.is_empty() => {
                if let Some((_, Awaited { seq, origin, .. })) = &self.over {
                    let why = format!("{}: the capture lacks {}", origin.function, printable(what));
                    self.push(*seq, Action::Gap(why));
                }
            }
            Captured::Missing { what } if !matches!(open.draft, Ok(None)) => {
                open.draft = Err(format!("the capture lacks {}", printable(what)));
            }
            Captured::Missing { .. } | Captured::ArgumentTypes { .. } => {}
        }
    }

    /// Only the second pass has any.
    pub(super) fn snapshot(&self, ticket: u64) -> Option<Content> {
        self.known.as_ref()?.snapshots.get(&ticket).cloned()
    }

    pub(super) fn area_of(&mut self, extent: Extent, content: &Content) -> Checked<Area> {
        if extent.bytes() == content.size() {
            self.addresses.area(extent)
        } else {
            Err("its data is not as long as the memory that it belongs in".into())
        }
    }

    /// Another thread may find a map ended before its own call has returned, and given its address.
    fn is_open_map(&self, seq: u64) -> bool {
        let is_map = |open: &Open| matches!(&open.draft, Ok(Some(draft)) if draft.function.role == Role::Map);
        self.open_calls().any(|open| open.seq == seq && is_map(open))
    }

    /// Whether another thread is enqueueing a command that may write to the allocation at this
    /// address. A replay makes that call at its entry, and so before it could compare what was there.
    fn may_be_changed_first(&self, model: &Model, address: u64, own: &Open) -> bool {
        let Some(allocation) = model.objects.find(Kind::Svm, address) else { return false };
        let may_write_to_it = |open: &Open| {
            let Ok(Some(draft)) = &open.draft else { return false };
            // Kernels reach allocations that they do not name.
            let computes = (draft.function.role == Role::Launch && draft.function.enqueues)
                || draft.function.id == id::clEnqueueCommandBufferKHR;
            computes || draft.touches.contains(&(allocation, true))
        };
        self.open_calls().filter(|open| open.seq != own.seq).any(may_write_to_it)
    }

    fn expect(
        &mut self,
        model: &Model,
        seq: u64,
        mut origin: Origin,
        extent: Extent,
        content: Content,
    ) {
        // What is found in an allocation after a command need not be that command's transfer.
        if origin.extent.is_none_or(|moved| moved.bytes() != content.size()) {
            let object = model.objects.find(Kind::Svm, extent.offset);
            let allocation = object.and_then(|id| model.objects.get(id));
            let extent = allocation.map(|all| extent.at(extent.offset.saturating_sub(all.address)));
            origin = Origin { function: origin.function, object, extent, ..Origin::default() };
        }
        let action = match self.area_of(extent, &content) {
            Ok(area) => Action::Expect(Box::new(Expect { area, content, origin })),
            Err(why) => Action::Gap(format!("{}: {why}", origin.function)),
        };
        self.push(seq, action);
    }

    #[inline(always)]
    pub(super) fn after_exit(&mut self, model: &Model, call: &cltap_trace::Call, open: &mut Open) {
        for (extent, content) in std::mem::take(&mut open.loaded) {
            self.expect(model, open.seq, open.origin.clone(), extent, content);
        }
        // The model takes a blocking write for a wait, but a driver may just copy its source.
        if !(self.awaited.is_empty() && open.settled.is_empty())
            && call.blocks()
            && call.function.param("blocking_write").is_some()
        {
            self.found.unawaited.extend(self.awaited.values().map(|awaited| awaited.seq));
            self.found.unawaited.extend(open.settled.iter().map(|settled| settled.0));
        }
        for &(seq, command) in &open.settled {
            let is_replayed_wait = call.succeeded()
                && (call.blocks() || call.function.name == "clGetEventInfo")
                && !self.has_threads(model);
            if !is_replayed_wait || command.is_none_or(|id| model.commands.get(id).is_some()) {
                self.found.unawaited.insert(seq);
            }
        }
    }
}

/// A driver may just copy its source, and return before the commands ahead of it have run.
fn is_blocking_write(open: &Open) -> bool {
    let Ok(Some(draft)) = &open.draft else { return false };
    open.may_wait && draft.function.param("blocking_write").is_some()
}

/// Has the build look first in a folder of its own, which holds the captured files.
fn add_headers(
    draft: &mut Call,
    seq: u64,
    folders: &[String],
    files: &[(String, Content)],
) -> Checked<()> {
    let inside = |path: &str| {
        let is_plain =
            Path::new(path).components().all(|part| matches!(part, Component::Normal(_)));
        let is_safe = is_plain && !path.contains(|c: char| c.is_control() || "\"\\:".contains(c));
        let safe = is_safe.then(|| format!("include/{seq}/{path}"));
        safe.ok_or_else(|| format!("the header path {} leaves its folder", printable(path)))
    };
    let mut options = Vec::new();
    for folder in folders {
        let quote = if folder.contains(' ') { "\"" } else { "" };
        options.extend(format!("-I {quote}{}{quote} ", inside(folder)?).bytes());
    }
    if let Value::Text(given) = draft.arg("options") {
        options.extend(given);
    }
    draft.set("options", Value::Text(options.into()));
    let file = |(path, content): &(String, Content)| Ok((inside(path)?, content.clone()));
    draft.headers = files.iter().map(file).collect::<Checked<_>>()?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_cannot_be_written_outside_its_folder() {
        let add = |path: &str| {
            let mut build = Call::new(id::clBuildProgram, Vec::new());
            add_headers(&mut build, 7, &[], &[(path.into(), Content::default())]).map(|()| build)
        };
        assert_eq!(add("a/b.h").unwrap().headers[0].0, "include/7/a/b.h");
        for path in ["../a.h", "/etc/a.h", "a/../../b.h", "..\\a.h", "a\n.h"] {
            assert!(add(path).is_err(), "{path}");
        }
    }
}
