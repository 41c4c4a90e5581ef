//! What the bytes of a capture's buffers and allocations are, as far as their kernels tell.
//!
//! Bytes take the type that the last kernel to use them gave them, and copies carry it along. Any
//! other write, and any doubt, leaves them without one. This takes a pass over the trace, so only a
//! difference asks for it.

mod history;
mod kernels;
mod source;

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use cltap_api::{ChannelType, Extent, Image, Kind, Number, Role, Use};
use cltap_model::{Access, Command, Model, ObjectId};
use cltap_trace::{Call, Data, Note, Reader, Step, Trace};
use rustc_hash::{FxHashMap, FxHashSet};

use self::history::History;
use self::kernels::Kernels;
use self::source::Argument;
use crate::Result;

/// A launch with more gives no types, since each is held against every other.
const MAX_BINDINGS: usize = 64;

/// The numbers that some bytes hold. A vector counts as its components.
#[derive(Clone, Debug, PartialEq)]
pub struct Type {
    pub number: Number,
    /// What tells so, such as `argument 1 of blur`. Safe to print.
    pub basis: Arc<str>,
}

/// How an image stores each channel, unless a pixel packs them.
pub fn number_in(image: &Image) -> Option<Number> {
    match ChannelType::of(image.channel_type)? {
        ChannelType::Plain(number) | ChannelType::Normalised(number) => Some(number),
        ChannelType::Packed { .. } => None,
    }
}

#[derive(Default)]
pub struct Types {
    history: History,
    /// Each sub-buffer's parent, and its place there.
    sub_buffers: FxHashMap<ObjectId, (ObjectId, u64)>,
}

impl Types {
    /// Nothing has a type in a trace that cannot be read to its end.
    pub fn of_capture(path: &Path) -> Types {
        Survey::read(path).unwrap_or_default()
    }

    /// Of these bytes of a buffer or an allocation, once the command of the call `seq` has run.
    pub fn after(&self, seq: u64, object: ObjectId, extent: Extent) -> Option<Type> {
        let (storage, extent) = self.in_storage(object, extent);
        self.history.at(seq, storage, extent).filter(|found| holds_whole(extent, found))
    }

    /// Of the bytes that the call `seq` sends there, by the kernel that is given them next.
    pub fn as_used(&self, seq: u64, object: ObjectId, extent: Extent) -> Option<Type> {
        let (storage, extent) = self.in_storage(object, extent);
        self.history.next(seq, storage, extent.span()).filter(|found| holds_whole(extent, found))
    }

    fn in_storage(&self, object: ObjectId, extent: Extent) -> (ObjectId, Extent) {
        let (storage, offset) = self.sub_buffers.get(&object).copied().unwrap_or((object, 0));
        (storage, extent.moved_by(offset))
    }
}

/// Whether each row has only whole elements. OpenCL C aligns a number to its size.
fn holds_whole(extent: Extent, found: &Type) -> bool {
    let Extent { offset, width, rows, slices, row_pitch, slice_pitch } = extent;
    let steps =
        [(rows, row_pitch), (slices, slice_pitch)].map(|(n, by)| if n > 1 { by } else { 0 });
    [offset, width].iter().chain(&steps).all(|bytes| bytes % found.number.bytes as u64 == 0)
}

/// A kernel's argument in one launch.
struct Binding {
    storage: ObjectId,
    span: Range<u64>,
    argument: Argument,
    basis: Arc<str>,
}

impl Binding {
    fn contradicts(&self, other: &Binding) -> bool {
        self.storage == other.storage
            && self.extent().overlaps(&other.extent())
            && self.argument.number != other.argument.number
    }

    fn extent(&self) -> Extent {
        Extent::linear(self.span.start, self.span.end.saturating_sub(self.span.start))
    }
}

struct Survey {
    types: Types,
    kernels: Kernels,
    /// How far into its allocation a pointer is, by the call that made it an argument.
    offsets: FxHashMap<u64, u64>,
    /// All such offsets. Each may be where an array begins, and so where another ends.
    starts: FxHashMap<ObjectId, BTreeSet<u64>>,
    /// Storage that kernels have taken for several types. It may hold arrays side by side, so only a
    /// launch with a work-item for each element gives it a type again.
    mixed: FxHashSet<ObjectId>,
}

impl Survey {
    fn read(path: &Path) -> Result<Types> {
        let mut reader = Reader::new(Trace::open(path)?)?;
        let mut model = Model::default();
        let mut survey = Survey {
            types: Types::default(),
            kernels: Kernels::new(Data::open(path)?),
            offsets: FxHashMap::default(),
            starts: FxHashMap::default(),
            mixed: FxHashSet::default(),
        };
        while let Some(step) = reader.advance()? {
            model.apply(&reader, step, &mut ());
            match step {
                Step::Note => {
                    if let (Note::Captured(note), Some(call)) =
                        (reader.note(), reader.enclosing_call())
                    {
                        survey.kernels.take_note(call.seq, note);
                    }
                }
                Step::Enter if !reader.call().by_cltap() => survey.enter(&model, reader.call()),
                Step::Exit if !reader.call().by_cltap() => survey.exit(&model, reader.call()),
                _ => {}
            }
        }
        Ok(survey.types)
    }

    fn enter(&mut self, model: &Model, call: &Call) {
        match model.frame().command.and_then(|id| model.commands.get(id)) {
            Some(command) if command.kernel.is_some() => self.launch(model, call, command),
            Some(command) => self.transfer(model, call, command),
            None => {}
        }
    }

    fn exit(&mut self, model: &Model, call: &Call) {
        self.kernels.take_call(model, call);
        if call.failed() {
            return self.types.history.take_back(call.seq);
        }
        let frame = model.frame();
        if let Some(made) = frame.returned().and_then(|id| model.objects.get(id))
            && let Some(whole) = model.objects.access(made, None, Use::Reads, None)
            && let Some(storage) = whole.storage.filter(|&storage| storage != made.id)
        {
            self.types.sub_buffers.insert(made.id, (storage, whole.extent.offset));
        }
        if call.function.role == Role::SetArg
            && let Some(pointer) = frame.all.iter().find(|handle| handle.kind == Kind::Svm)
            && let Some(allocation) = pointer.object.and_then(|id| model.objects.get(id))
            && pointer.address > allocation.address
        {
            let offset = pointer.address - allocation.address;
            self.offsets.insert(call.seq, offset);
            self.starts.entry(allocation.id).or_default().insert(offset);
        }
    }

    fn transfer(&mut self, model: &Model, call: &Call, command: &Command) {
        let copied = match command.accesses[..] {
            [from, to] | [to, from] if from.usage == Use::Reads && to.usage == Use::Writes => {
                self.copied(model, call.seq, from, to)
            }
            _ => None,
        };
        let history = &mut self.types.history;
        for access in &command.accesses {
            match (access.storage, access.usage) {
                (Some(storage), Use::Writes) => {
                    history.write(call.seq, storage, access.extent, copied.clone())
                }
                (Some(storage), Use::Maps) if cltap_model::maps_for_writing(call) => {
                    history.hand_to_host(call.seq, storage, access.extent.span())
                }
                _ => {}
            }
        }
    }

    fn copied(&self, model: &Model, seq: u64, from: Access, to: Access) -> Option<Type> {
        let found = match image_of(model, from.object?) {
            Some(image) => Type { number: number_in(image)?, basis: format_of(from.object?) },
            None => self.types.after(seq, from.storage?, from.extent)?,
        };
        (from.is_exact() && to.is_exact() && holds_whole(to.extent, &found)).then_some(found)
    }

    fn launch(&mut self, model: &Model, call: &Call, command: &Command) {
        let seq = call.seq;
        let sizes = call.arg("global_work_size").items().filter_map(|size| size.number());
        let work_items = sizes.fold(1, u64::saturating_mul);
        if command.accesses.len() > MAX_BINDINGS {
            return self.transfer(model, call, command);
        }
        let bindings: Vec<_> =
            command.accesses.iter().filter_map(|one| self.binding(model, command, one)).collect();
        let retyped: Vec<_> = bindings.iter().filter(|one| self.retypes(seq, one)).collect();
        self.mixed.extend(retyped.iter().map(|one| one.storage));
        // A kernel that reads floats as ints only moves bits, so the ints that it writes are none.
        let misreads = |number| {
            retyped.iter().any(|one| one.argument.may_read && one.argument.number == Some(number))
        };
        for binding in &bindings {
            let Binding { storage, span, argument, basis } = binding;
            let fills = |number: Number| {
                let bytes = work_items.saturating_mul(number.bytes as u64);
                argument.may_write && bytes >= binding.extent().width
            };
            let number = argument.number.filter(|&number| {
                !misreads(number)
                    && !bindings.iter().any(|other| other.contradicts(binding))
                    && (!self.mixed.contains(storage) || fills(number))
            });
            let new = number.map(|number| Type { number, basis: basis.clone() });
            let history = &mut self.types.history;
            let is_news = || new.is_some() && history.at(seq, *storage, binding.extent()).is_none();
            if argument.may_write || is_news() {
                history.bind(seq, *storage, span.clone(), new);
            }
        }
    }

    /// Whether the kernel takes these bytes for another type than they have.
    fn retypes(&self, seq: u64, binding: &Binding) -> bool {
        let known = self.types.history.at(seq, binding.storage, binding.extent());
        known.zip(binding.argument.number).is_some_and(|(known, own)| known.number != own)
    }

    fn binding(&mut self, model: &Model, command: &Command, access: &Access) -> Option<Binding> {
        let kernel = model.objects.get(command.kernel?)?;
        let storage = access.storage?;
        let index = access.argument.map(|index| index as usize);
        let (mut argument, basis) = match image_of(model, access.object?) {
            Some(image) => (
                Argument { number: number_in(image), ..Argument::UNKNOWN },
                format_of(access.object?),
            ),
            None => index
                .and_then(|index| self.kernels.argument(kernel, index))
                .unwrap_or((Argument::UNKNOWN, "".into())),
        };
        argument.may_write &= access.usage == Use::Writes;

        let mut span = access.extent.span();
        if let Some(starts) = self.starts.get(&storage) {
            let set_by = kernel.kernel()?.args.get(index?)?.as_ref()?.set_by;
            let start = self.offsets.get(&set_by.seq).copied().unwrap_or(0);
            let next = starts.range(start.saturating_add(1)..).next();
            span = start..next.copied().unwrap_or(span.end);
        }
        (argument.may_read || argument.may_write).then_some(Binding {
            storage,
            span,
            argument,
            basis,
        })
    }
}

fn image_of(model: &Model, object: ObjectId) -> Option<&Image> {
    model.objects.get(object)?.mem()?.image.as_deref()
}

fn format_of(image: ObjectId) -> Arc<str> {
    format!("the format of {image}").into()
}
