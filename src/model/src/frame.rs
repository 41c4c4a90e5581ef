//! What the handles of an open call meant when it was entered.

use std::collections::BTreeMap;
use std::sync::Arc;

use cltap_api::{Api, Element, Form, Image, Kind, Operands};
use cltap_trace::{Arg, Call};

use crate::{CommandId, Model, ObjectId, Objects, Program};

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
    /// Equals `seq` in a lookup of an unknown function whose first call will be noted.
    pub(crate) watched_lookup: u64,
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
    #[inline(always)]
    pub(crate) fn resolve(
        &mut self,
        call: &Call,
        operands: &Operands,
        objects: &mut Objects,
        api: &Api,
    ) {
        if operands.are_kernel_argument {
            self.add(0, Kind::Kernel, call.at(0), objects);
            return self.search(3, Form::Argument, call.at(3), objects, api);
        }
        for &(param, form) in &operands.with_handles {
            self.search(param, form, call.at(param), objects, api);
        }
    }

    /// Takes back the object of a kernel argument whose type says that its value only equals a handle.
    #[inline(never)]
    pub(crate) fn drop_mere_value(&mut self, call: &Call, program: &Program) {
        let [kernel, value] = self.all[..] else { return };
        let argument = program.value_argument(kernel.address, call.at(1).number().unwrap_or(0));
        if value.kind != Kind::Svm && argument.is_some_and(|argument| !argument.may_be(value.kind))
        {
            self.all.pop();
        }
    }

    #[inline(always)]
    fn search(&mut self, param: usize, form: Form, arg: Arg<'_>, objects: &mut Objects, api: &Api) {
        match form {
            Form::Handle(kind) => self.add(param, kind, arg, objects),
            Form::Handles(kind) => {
                for item in arg.items() {
                    self.add(param, kind, item, objects);
                }
            }
            Form::Argument => {
                if let Some(id) = objects.named_by_argument(arg) {
                    let address = arg.bytes_as_number().unwrap_or(0);
                    self.all.push(Handle { param, kind: id.kind, address, object: Some(id) });
                }
            }
            Form::List(element) => self.search_list(param, element, arg, objects, api),
            _ => {}
        }
    }

    #[inline(always)]
    fn add(&mut self, param: usize, kind: Kind, handle: Arg<'_>, objects: &mut Objects) {
        if let Some(address) = handle.number().filter(|&address| address != 0) {
            let object = objects.recall(kind, address);
            self.all.push(Handle { param, kind, address, object });
        }
    }

    #[inline(never)]
    fn search_list(
        &mut self,
        param: usize,
        element: Element,
        list: Arg<'_>,
        objects: &mut Objects,
        api: &Api,
    ) {
        for item in list.items() {
            match element {
                Element::StructPointer(index) => {
                    self.search_list(param, Element::Struct(index), item, objects, api)
                }
                Element::Struct(index) => {
                    for (field, value) in
                        api.structs[usize::from(index)].fields.iter().zip(item.items())
                    {
                        self.search(param, field.shape.ty.into(), value, objects, api);
                    }
                }
                _ => return,
            }
        }
    }
}

impl Objects {
    /// Kernel arguments are untyped: a value of a pointer's size that equals a handle is taken for
    /// it. An object that the program holds goes before a released one of another kind at the same
    /// address: the driver may have freed that one before the trace shows its commands complete.
    #[inline(always)]
    pub(crate) fn named_by_argument(&mut self, value: Arg<'_>) -> Option<ObjectId> {
        let address = value
            .bytes_as_number()
            .filter(|_| value.bytes().map(<[u8]>::len) == Some(self.pointer_width))?;
        let mut released = None;
        for kind in [Kind::Mem, Kind::Sampler, Kind::Queue] {
            let Some(id) = self.recall(kind, address) else { continue };
            let object = self.get(id)?;
            if object.references > 0 {
                return Some(id);
            }
            if released.is_none() || !object.is_dead() {
                released = Some(id);
            }
        }
        released
    }
}

/// Each thread's stack of frames. Those above the stack's depth are kept for their buffers.
#[derive(Clone)]
pub(crate) struct Frames {
    /// The frame that the current step is about. A blank one stands in its place in `stacks`.
    pub current: Frame,
    /// That place: a thread slot and a depth.
    place: (usize, usize),
    stacks: Vec<Stack>,
}

#[derive(Clone, Default)]
struct Stack {
    frames: Vec<Frame>,
    depth: usize,
}

impl Default for Frames {
    fn default() -> Frames {
        Frames {
            current: Frame::default(),
            place: (0, 0),
            stacks: vec![Stack { frames: vec![Frame::default()], depth: 0 }],
        }
    }
}

impl Frames {
    #[inline(always)]
    pub fn push(&mut self, thread_slot: usize, seq: u64) -> &mut Frame {
        if thread_slot >= self.stacks.len() {
            self.stacks.resize_with(thread_slot + 1, Default::default);
        }
        self.stacks[thread_slot].depth += 1;
        self.select(thread_slot, false);
        let frame = &mut self.current;
        frame.seq = seq;
        frame.command = None;
        frame.image = None;
        frame.all.clear();
        frame.counted.clear();
        frame
    }

    /// Makes the thread's innermost frame current. It stays readable after it is closed.
    #[inline(always)]
    pub fn select(&mut self, thread_slot: usize, close: bool) {
        let depth = &mut self.stacks[thread_slot].depth;
        let place = (thread_slot, *depth - 1);
        *depth -= usize::from(close);
        if place != self.place {
            self.move_to(place);
        }
    }

    /// The current frame, and then those of the calls that it is inside.
    pub fn outwards(&self) -> impl Iterator<Item = &Frame> {
        let (thread_slot, depth) = self.place;
        std::iter::once(&self.current).chain(self.stacks[thread_slot].frames[..depth].iter().rev())
    }

    #[inline(never)]
    fn move_to(&mut self, place: (usize, usize)) {
        // Puts the current frame back, and then takes the other out.
        self.swap_current_with(self.place);
        self.swap_current_with(place);
        self.place = place;
    }

    #[inline(always)]
    fn swap_current_with(&mut self, (thread_slot, depth): (usize, usize)) {
        let frames = &mut self.stacks[thread_slot].frames;
        if depth == frames.len() {
            frames.push(Frame::default());
        }
        std::mem::swap(&mut self.current, &mut frames[depth]);
    }
}

impl Model {
    /// The frame of the call that is being entered, noted in or left.
    #[inline]
    pub fn frame(&self) -> &Frame {
        &self.frames.current
    }

    /// The frame of the current call, or of any that is open.
    pub fn frame_of(&self, call: &Call) -> Option<&Frame> {
        if self.frame().seq == call.seq {
            return Some(self.frame());
        }
        let slot = call.thread_slot as usize;
        let Stack { frames, depth } = self.frames.stacks.get(slot)?;
        // An open current frame is its thread's innermost, and a blank stands in its place.
        let is_current = self.frames.place == (slot, depth.wrapping_sub(1));
        let open = &frames[..depth - usize::from(is_current)];
        open.binary_search_by_key(&call.seq, |frame| frame.seq).ok().map(|found| &open[found])
    }
}
