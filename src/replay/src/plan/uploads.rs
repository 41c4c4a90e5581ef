//! Knows which bytes of a memory object are still those that the program uploaded, and which
//! nothing has set.

use std::ops::Range;

use cltap_api::{Extent, Role};
use cltap_model::{Command, CommandId, Model, ObjectId};
use cltap_trace::{Content, Moment};
use rustc_hash::FxHashMap;

use super::Unset;

const MAX_PER_OBJECT: usize = 64;

#[derive(Default)]
struct Known {
    uploads: Vec<(Extent, Content)>,
    writer: Option<CommandId>,
    /// Writers that were not in order with each other may be pending or over in any order.
    is_unordered: bool,
    /// Spans all that has been written.
    written: Option<Range<u64>>,
    is_written_by_device: bool,
    /// The commands that may have written, less the kernels that were seen to change nothing.
    writers: u64,
    /// What the recording found in it before any command wrote.
    first_seen: Option<Content>,
}

#[derive(Default)]
pub struct Uploads(FxHashMap<ObjectId, Known>);

impl Known {
    fn is_settled_before(&self, model: &Model, command: &Command) -> bool {
        let writer = self.writer.and_then(|id| model.commands.get(id));
        writer.is_none_or(|writer| writer.id == command.id || writer.precedes(command))
    }
}

impl Uploads {
    /// `command` may change `extent` of `storage`.
    pub fn write(&mut self, model: &Model, command: &Command, storage: ObjectId, extent: Extent) {
        let known = self.0.entry(storage).or_default();
        known.is_unordered |= !known.is_settled_before(model, command);
        known.uploads.retain(|upload| !upload.0.overlaps(&extent));
        known.writers += u64::from(known.writer != Some(command.id));
        known.writer = Some(command.id);
        let span = extent.span();
        let before = known.written.clone().unwrap_or(extent.span());
        known.written = Some(span.start.min(before.start)..span.end.max(before.end));
        let is_upload = command.accesses.iter().any(|access| access.storage.is_none());
        known.is_written_by_device |= !is_upload && command.role() != Role::Map;
    }

    /// Takes in what all of `storage` held in the recording, right before `launch` or right after.
    pub fn saw(&mut self, launch: CommandId, storage: ObjectId, moment: Moment, content: &Content) {
        let is_only_writer =
            |known: &&mut Known| known.writer == Some(launch) && known.writers == 1;
        let Some(known) = self.0.get_mut(&storage).filter(is_only_writer) else { return };
        if moment == Moment::Before {
            known.first_seen = Some(content.clone());
        } else if known.first_seen.as_ref().is_some_and(|first| first.digest == content.digest) {
            known.writers = 0;
        }
    }

    /// Whether only kernels may have written it, and those were seen to change nothing.
    pub fn is_unchanged(&self, storage: ObjectId) -> bool {
        self.0.get(&storage).is_some_and(|known| known.writers == 0 && known.first_seen.is_some())
    }

    /// Whether some of its writers were not in order with each other.
    pub fn is_unordered(&self, storage: ObjectId) -> bool {
        self.0.get(&storage).is_some_and(|known| known.is_unordered)
    }

    pub fn unset(&self, storage: ObjectId, read: Extent) -> Unset {
        let span = read.span();
        let meets = |known: &&Known| {
            known.written.as_ref().is_some_and(|all| all.start < span.end && span.start < all.end)
        };
        match self.0.get(&storage).filter(meets) {
            None => Unset::Any,
            Some(known) if known.writers == 0 => Unset::AnyOnRecordedDevice,
            Some(known) if known.is_written_by_device => Unset::NotAllOnRecordedDevice,
            Some(_) => Unset::NotAll,
        }
    }

    pub fn add(&mut self, storage: ObjectId, extent: Extent, content: &Content) {
        let known = self.0.entry(storage).or_default();
        if known.uploads.len() < MAX_PER_OBJECT && extent.bytes() == content.size() {
            known.uploads.push((extent, content.clone()));
        }
    }

    /// The upload that `command` reads back, and where in it.
    pub fn read(
        &self,
        model: &Model,
        command: &Command,
        storage: ObjectId,
        read: Extent,
    ) -> Option<(Content, Extent)> {
        let known = self.0.get(&storage).filter(|known| !known.is_unordered)?;
        let part = |(extent, content): &(Extent, Content)| {
            let span = extent.span();
            let wanted = read.span();
            let holds = span.end - span.start == content.size()
                && (span.start <= wanted.start && wanted.end <= span.end);
            let part = if *extent == read {
                Extent::linear(0, content.size())
            } else {
                holds.then(|| Extent { offset: wanted.start - span.start, ..read })?
            };
            Some((content.clone(), part))
        };
        known.uploads.iter().find_map(part).filter(|_| known.is_settled_before(model, command))
    }

    /// A sub-buffer may keep released storage `in_use`.
    pub fn forget(&mut self, storage: ObjectId, in_use: bool) {
        match self.0.get_mut(&storage).filter(|_| in_use) {
            Some(known) => known.uploads = Vec::new(),
            None => _ = self.0.remove(&storage),
        }
    }
}
