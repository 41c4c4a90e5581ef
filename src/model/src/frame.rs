//! What the handles of an open call meant when it was entered.

use std::collections::BTreeMap;
use std::sync::Arc;

use cltap_api::{Api, Content, Element, Image, Kind, Scalar, Type};
use cltap_trace::{Arg, Call};

use crate::{CommandId, Model, ObjectId, Objects};

#[derive(Clone, Copy, Debug)]
pub struct Handle {
    pub param: usize,
    pub kind: Kind,
    pub address: u64,
    /// `None` for a handle that the trace has never seen, and for plain memory where SVM may stand.
    pub object: Option<ObjectId>,
}

#[derive(Clone, Debug, Default)]
pub struct Frame {
    pub seq: u64,
    /// Every handle that is not null among the inputs, in order, then among the outputs.
    pub all: Vec<Handle>,
    /// The command that the call enqueues.
    pub command: Option<CommandId>,
    /// The objects whose counts the call has changed, to undo if it fails.
    pub(crate) counted: Vec<ObjectId>,
    /// What notes have said of the objects that the call is about to return.
    pub(crate) kernel_names: BTreeMap<u64, Arc<str>>,
    pub(crate) image: Option<Image>,
}

/// The `param` of a returned handle.
pub(crate) const RETURNED: usize = usize::MAX;

impl Frame {
    #[inline]
    pub fn handles(&self, param: usize) -> impl Iterator<Item = &Handle> {
        self.all.iter().filter(move |handle| handle.param == param)
    }

    #[inline]
    pub fn objects(&self, param: usize) -> impl Iterator<Item = ObjectId> {
        self.handles(param).filter_map(|handle| handle.object)
    }

    /// The first object in a parameter.
    #[inline]
    pub fn object(&self, param: usize) -> Option<ObjectId> {
        self.objects(param).next()
    }

    /// The call's first object of this kind.
    #[inline]
    pub fn first(&self, kind: Kind) -> Option<ObjectId> {
        self.all.iter().find(|handle| handle.kind == kind)?.object
    }

    /// The object that the call returned.
    pub fn returned(&self) -> Option<ObjectId> {
        self.object(RETURNED)
    }

    /// Adds the handles among a call's inputs, or among its outputs.
    #[inline]
    pub(crate) fn resolve(&mut self, call: &Call, inputs: bool, objects: &Objects, api: &Api) {
        for (param, description) in call.function.params.iter().enumerate() {
            match description.shape.ty {
                _ if description.shape.is_input() != inputs => {}
                Type::Scalar(Scalar::Handle(kind)) => {
                    self.add(param, kind, call.at(param), objects)
                }
                ty @ (Type::Array(..) | Type::Bytes(Content::Argument, _))
                    if !call.at(param).is_null() =>
                {
                    self.search(param, ty, call.at(param), objects, api);
                }
                _ => {}
            }
        }
    }

    #[inline]
    fn add(&mut self, param: usize, kind: Kind, handle: Arg<'_>, objects: &Objects) {
        if let Some(address) = handle.number().filter(|&address| address != 0) {
            self.all.push(Handle { param, kind, address, object: objects.find(kind, address) });
        }
    }

    fn search(&mut self, param: usize, ty: Type, arg: Arg<'_>, objects: &Objects, api: &Api) {
        match ty {
            Type::Scalar(Scalar::Handle(kind)) => self.add(param, kind, arg, objects),
            Type::Array(Element::Scalar(Scalar::Handle(kind)), _) => {
                arg.items().for_each(|item| self.add(param, kind, item, objects));
            }
            Type::Array(Element::StructPointer(index), count) => {
                let pointee = Type::Array(Element::Struct(index), count);
                arg.items().for_each(|item| self.search(param, pointee, item, objects, api));
            }
            Type::Array(Element::Struct(index), _) => {
                let fields = &api.structs[usize::from(index)].fields;
                for (field, value) in arg.items().flat_map(|item| fields.iter().zip(item.items())) {
                    self.search(param, field.shape.ty, value, objects, api);
                }
            }
            Type::Bytes(Content::Argument, _) => {
                if let Some(object) = objects.named_by_argument(arg) {
                    let address = arg.bytes_as_number().unwrap_or(0);
                    self.all.push(Handle {
                        param,
                        kind: object.kind,
                        address,
                        object: Some(object),
                    });
                }
            }
            _ => {}
        }
    }
}

impl Objects {
    /// Kernel arguments are untyped: a value of a pointer's size that equals a handle is taken for
    /// it. A live object goes before a dead one of another kind at the same address.
    #[inline]
    pub(crate) fn named_by_argument(&self, value: Arg<'_>) -> Option<ObjectId> {
        let address = value
            .bytes_as_number()
            .filter(|_| value.bytes().map(<[u8]>::len) == Some(self.pointer_width))?;
        let mut dead = None;
        for id in [Kind::Mem, Kind::Sampler, Kind::Queue]
            .into_iter()
            .filter_map(|kind| self.at(kind, address))
        {
            if !self.get(id)?.is_dead() {
                return Some(id);
            }
            dead = dead.or(Some(id));
        }
        dead
    }
}

/// Each thread's stack of frames. Those above the stack's depth are kept for their buffers.
#[derive(Clone)]
pub(crate) struct Frames {
    stacks: Vec<(Vec<Frame>, usize)>,
    /// The thread slot and depth of the frame that the current step is about.
    current: (usize, usize),
}

impl Default for Frames {
    fn default() -> Frames {
        Frames { stacks: vec![(vec![Frame::default()], 0)], current: (0, 0) }
    }
}

impl Frames {
    #[inline]
    pub fn push(&mut self, thread_slot: usize, seq: u64) -> &mut Frame {
        if thread_slot >= self.stacks.len() {
            self.stacks.resize_with(thread_slot + 1, Default::default);
        }
        let (stack, depth) = &mut self.stacks[thread_slot];
        if *depth == stack.len() {
            stack.push(Frame::default());
        }
        self.current = (thread_slot, *depth);
        *depth += 1;
        let frame = self.current_mut();
        (frame.seq, frame.command, frame.image) = (seq, None, None);
        frame.all.clear();
        frame.counted.clear();
        frame
    }

    /// Makes the thread's innermost frame current. It stays readable after it is closed.
    #[inline]
    pub fn select(&mut self, thread_slot: usize, close: bool) {
        let depth = &mut self.stacks[thread_slot].1;
        self.current = (thread_slot, *depth - 1);
        *depth -= usize::from(close);
    }

    #[inline]
    pub fn current_mut(&mut self) -> &mut Frame {
        &mut self.stacks[self.current.0].0[self.current.1]
    }
}

impl Model {
    /// The frame of the call that is being entered, noted in or left.
    #[inline]
    pub fn frame(&self) -> &Frame {
        &self.frames.stacks[self.frames.current.0].0[self.frames.current.1]
    }

    /// The frame of the current call, or of any that is open.
    pub fn frame_of(&self, call: &Call) -> Option<&Frame> {
        let open = self.frames.stacks.iter().flat_map(|(stack, depth)| &stack[..*depth]);
        std::iter::once(self.frame()).chain(open).find(|frame| frame.seq == call.seq)
    }
}
