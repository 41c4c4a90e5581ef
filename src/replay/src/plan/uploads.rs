//! Knows which bytes of a memory object are still those that the program uploaded.

use cltap_api::Extent;
use cltap_model::{Command, CommandId, Model, ObjectId};
use cltap_trace::Content;
use rustc_hash::FxHashMap;

const MAX_PER_OBJECT: usize = 64;

#[derive(Default)]
struct Known {
    uploads: Vec<(Extent, Content)>,
    writer: Option<CommandId>,
    /// Writers that were not in order with each other may be pending or over in any order.
    is_unordered: bool,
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
        known.writer = Some(command.id);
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
            let (span, wanted) = (extent.span(), read.span());
            let holds = span.end - span.start == content.size()
                && (span.start <= wanted.start && wanted.end <= span.end);
            let part = match *extent == read {
                true => Extent::linear(0, content.size()),
                false => holds.then(|| Extent { offset: wanted.start - span.start, ..read })?,
            };
            Some((content.clone(), part))
        };
        known.uploads.iter().find_map(part).filter(|_| known.is_settled_before(model, command))
    }

    pub fn forget(&mut self, storage: ObjectId) {
        self.0.remove(&storage);
    }
}
