//! A trace as a stream of what takes time or memory.

use std::cell::RefCell;
use std::sync::Arc;

use cltap_model::{CallRef, Change, Model, ObjectId, Observer};
use cltap_trace::{Call, Error, Note, Reader};

use crate::device_times::{Profiled, Times, device_of};
use crate::memory::Memory;
use crate::work::{Classifier, Work};

/// A command of a `--profile` trace that has run.
#[derive(Clone, Copy, Debug)]
pub struct TimedCommand {
    pub call: CallRef,
    pub queue: ObjectId,
    /// A key of the model's `program.devices`, or 0.
    pub device: u64,
    pub work: Work,
    pub times: Times,
}

/// All but [`Event::Ran`] come in order of time. The calls are the program's, not a workaround's.
#[derive(Clone, Copy)]
pub enum Event<'a> {
    Enter(&'a Call),
    /// Comes just before the call's exit. `alone` says that the command had none to wait for.
    Enqueued {
        call: &'a Call,
        queue: ObjectId,
        work: Work,
        alone: bool,
    },
    /// The call is over at this time. Unless it has an `end`, the trace or a jump cut it short.
    Exit(&'a Call, u64),
    /// Comes some time after the command's end.
    Ran(&'a TimedCommand),
    /// The bytes of device memory that the program holds from now on.
    Memory(u64),
    Note(&'a Note),
}

#[derive(Clone, Copy)]
pub struct Scene<'a> {
    pub reader: &'a Reader,
    /// It has no kernel arguments.
    pub model: &'a Model,
    /// The names of the kernels launched so far. Safe to print.
    pub kernels: &'a [Arc<str>],
}

pub trait Listener {
    fn event(&mut self, scene: Scene<'_>, event: Event<'_>);

    /// Comes every few milliseconds; `false` ends the reading.
    fn carry_on(&mut self, _: Scene<'_>) -> bool {
        true
    }

    fn end(&mut self, _: Scene<'_>) {}
}

#[derive(Default)]
struct State {
    classifier: Classifier,
    memory: Memory,
    profiled: Profiled<(CallRef, ObjectId, u64, Work)>,
}

struct Relay<'a, L> {
    state: &'a mut State,
    reader: &'a Reader,
    listener: &'a mut L,
}

impl<L: Listener> Relay<'_, L> {
    #[inline(always)]
    fn tell(&mut self, model: &Model, event: Event<'_>) {
        self.listener.event(
            Scene { reader: self.reader, model, kernels: &self.state.classifier.kernels },
            event,
        );
    }

    fn note(&mut self, model: &Model, note: &Note) {
        let State { classifier, profiled, .. } = &mut *self.state;
        // Only one of the two is called.
        let classifier = RefCell::new(classifier);
        profiled.take_in(
            self.reader,
            model,
            |call, queue| {
                let work = classifier.borrow_mut().work(model, call);
                (call.into(), queue, device_of(model, queue), work)
            },
            |(call, queue, device, work), times| {
                let scene =
                    Scene { reader: self.reader, model, kernels: &classifier.borrow().kernels };
                self.listener
                    .event(scene, Event::Ran(&TimedCommand { call, queue, device, work, times }))
            },
        );
        if let Note::Earlier(_) = note {
            self.state.memory = Memory::inherited(model);
            self.tell(model, Event::Memory(self.state.memory.bytes));
        }
        self.tell(model, Event::Note(note));
    }
}

impl<L: Listener> Observer for Relay<'_, L> {
    const NEEDS_KERNEL_ARGUMENTS: bool = false;

    #[inline(always)]
    fn observe(&mut self, model: &Model, change: Change<'_>) {
        let event = match change {
            // It began in a part of the trace that was dropped.
            Change::Exit(call) | Change::Abandoned(call) | Change::Enqueued { call, .. }
                if call.seq <= self.reader.resumed_after() =>
            {
                return;
            }
            Change::Enter(call) => Event::Enter(call),
            Change::Exit(call) => Event::Exit(call, call.end.unwrap_or(call.start)),
            Change::Abandoned(call) => Event::Exit(call, self.reader.time()),
            Change::Enqueued { call, command } => {
                let Some(queue) = command.queue else { return };
                let alone = call.blocks() && model.predecessors(command).next().is_none();
                Event::Enqueued {
                    call,
                    queue,
                    work: self.state.classifier.work(model, call),
                    alone,
                }
            }
            Change::Created { object, .. } => {
                let has_changed = self.state.memory.created(model, object);
                if !has_changed {
                    return;
                }
                Event::Memory(self.state.memory.bytes)
            }
            Change::Released { object, .. } => {
                let has_changed = self.state.memory.released(model, object);
                if !has_changed {
                    return;
                }
                Event::Memory(self.state.memory.bytes)
            }
            Change::Note(note, _) => return self.note(model, note),
            _ => return,
        };
        self.tell(model, event);
    }
}

/// Tells `listener` of all that the trace holds. After an error it has had what came before.
pub fn read_timeline(mut reader: Reader, listener: &mut impl Listener) -> Result<(), Error> {
    const STEPS_BETWEEN_PAUSES: u32 = 1 << 14;
    let mut model = Model::default();
    let mut state = State::default();
    let mut steps = 0_u32;
    let outcome = loop {
        let step = match reader.advance() {
            Ok(Some(step)) => step,
            end => break end.map(drop),
        };
        model.apply(&reader, step, &mut Relay { state: &mut state, reader: &reader, listener });
        steps = steps.wrapping_add(1);
        let scene = Scene { reader: &reader, model: &model, kernels: &state.classifier.kernels };
        if steps.is_multiple_of(STEPS_BETWEEN_PAUSES) && !listener.carry_on(scene) {
            break Ok(());
        }
    };
    let scene = Scene { reader: &reader, model: &model, kernels: &state.classifier.kernels };
    let entered = |call: &&Call| !call.by_cltap() && call.seq > reader.resumed_after();
    let open: Vec<_> = reader.open_calls().filter(entered).collect();
    for call in open.into_iter().rev() {
        listener.event(scene, Event::Exit(call, reader.end_time()));
    }
    listener.end(scene);
    outcome
}
