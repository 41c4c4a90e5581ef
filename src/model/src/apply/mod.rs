//! Applies a reader's steps to the model.

mod creation;
mod enqueue;
mod implied;
mod inherit;
mod lifetime;
mod maps;
mod progress;

use cltap_api::{Api, Kind, Role};
use cltap_trace::{Call, Note, Reader, Step};

pub use self::lifetime::frees_memory;
pub use self::maps::maps_for_writing;
use crate::show::kept_name;
use crate::{CallRef, Change, Finish, Model, Observer, Sharing};

/// The model, and who is told of its changes.
struct Update<'a, O> {
    model: &'a mut Model,
    observer: &'a mut O,
    /// Is told of what costs far more than the record that asks for it.
    reader: &'a Reader,
    /// The blocking call that this step ends, or is a note of.
    wait: Option<CallRef>,
}

impl Model {
    /// The number of the latest call entered.
    pub fn latest_call(&self) -> u64 {
        self.seq
    }

    /// Takes in the step that `reader` has just made.
    #[inline]
    pub fn apply(&mut self, reader: &Reader, step: Step, observer: &mut impl Observer) {
        let slot = reader.thread_slot();
        let api = reader.trace().api();
        let mut update = Update { model: self, observer, reader, wait: None };
        match step {
            Step::Enter => {
                update.model.objects.pointer_width = reader.trace().pointer_width();
                update.enter(reader.call(), slot, api);
            }
            Step::Exit | Step::Abandon => update.exit(reader.call(), slot, api),
            Step::Note => {
                match reader.note() {
                    Note::Earlier(earlier) => update.model.inherit(earlier, api),
                    Note::Facts(facts) => update.model.inherit_facts(facts, reader),
                    _ => {}
                }
                update.note(reader.note(), reader.enclosing_call(), reader.thread(), slot)
            }
            Step::Gap => {}
        }
    }
}

impl<O: Observer> Update<'_, O> {
    #[inline]
    fn enter(&mut self, call: &Call, slot: usize, api: &Api) {
        let model = &mut *self.model;
        let frame = model.frames.push(slot, call.seq);
        let passed_over = !O::NEEDS_KERNEL_ARGUMENTS && call.function.role == Role::SetArg;
        if !passed_over {
            frame.resolve(call, &call.function.inputs, &mut model.objects, api);
            if !model.program.value_arguments.is_empty() && call.function.role == Role::SetArg {
                frame.drop_mere_value(call, &model.program);
            }
        }
        if call.seq <= model.seq {
            // It was open where the trace resumes, and its entry has had its effects.
            self.reader.spend(4 * model.commands.count());
            frame.command =
                model.commands.pending().map(|command| command.id).find(|id| id.seq == call.seq);
            return;
        }
        model.seq = call.seq;
        if model.numbering.is_kept() {
            model.numbering.enter(call);
        }
        if call.by_cltap() {
            return;
        }
        if call.is_callback() {
            self.adopt_linked_program(call);
            self.observer.observe(self.model, Change::Enter(call));
            return self.enter_callback(call);
        }
        model.program.calls += 1;
        if model.program.calls == 1 || model.program.exiting.is_some() {
            model.program.take_edge_call(call.into());
        }
        if call.thread > model.program.threads {
            model.program.threads = call.thread;
            self.observer.observe(model, Change::NewThread);
        }
        self.observer.observe(self.model, Change::Enter(call));
        match call.function.role {
            _ if passed_over => return,
            Role::SetArg => return self.report_dead_uses(call),
            Role::Release => return self.release(call),
            Role::Retain => self.retain(),
            _ => {}
        }
        self.begin(call);
    }

    /// The effects of entering a call that is neither a release nor sets an argument.
    #[inline(never)]
    fn begin(&mut self, call: &Call) {
        self.report_dead_uses(call);
        self.flush(call);
        if call.function.enqueues {
            self.enqueue(call);
        }
        match call.function.role {
            Role::Free if frees_memory(call) => self.release(call),
            // Commands behind the event may run, and call back, before this call returns.
            Role::SetStatus => self.set_user_event(call),
            Role::Other if call.function.name == "clSetEventCallback" => self.await_callback(),
            _ => {}
        }
    }

    #[inline]
    fn exit(&mut self, call: &Call, slot: usize, api: &Api) {
        self.model.frames.select(slot, true);
        if call.by_cltap() {
            return self.exit_own_call(call, api);
        }
        self.model.program.calls += u64::from(call.repeat - 1);
        if call.succeeded() && call.function.role == Role::SetArg {
            if O::NEEDS_KERNEL_ARGUMENTS {
                self.set_argument(call);
            }
        } else if call.is_callback() {
            self.exit_callback();
        } else if call.succeeded() {
            self.succeed(call, api);
        } else if call.gives_object_despite_error() {
            self.take_outputs(call, api);
        } else if let Some(command) = self.model.frame().command {
            self.finish(command, if call.failed() { Finish::Refused } else { Finish::Forgotten });
        }
        if !self.model.frame().counted.is_empty() {
            self.settle_counts(call);
        }
        match call.end {
            Some(_) => self.observer.observe(self.model, Change::Exit(call)),
            None => self.observer.observe(self.model, Change::Abandoned(call)),
        }
    }

    #[cold]
    fn exit_own_call(&mut self, call: &Call, api: &Api) {
        let Model { frames, objects, .. } = &mut *self.model;
        frames.current.resolve(call, &call.function.outputs, objects, api);
    }

    #[inline(never)]
    fn succeed(&mut self, call: &Call, api: &Api) {
        self.take_outputs(call, api);
        let function = call.function;
        if function.enqueues {
            self.enqueued(call);
        } else if function.poll {
            self.polled(call);
        } else if function.role == Role::Lookup {
            let name = call.arg("func_name").text().unwrap_or_default();
            // Where no note will tell of a call, there may be one at any time.
            let is_watched = self.model.frame().watched_lookup == call.seq;
            self.model.program.has_unknown_function |=
                call.returned != 0 && !is_watched && api.function(&name).is_none();
        } else if matches!(function.role, Role::Finish | Role::Wait) {
            self.waited(call);
        } else if function.role == Role::Free && call.blocks() {
            self.destroyed(Kind::Svm);
        } else if let Some(buffer) = self.model.frame().first(Kind::CommandBuffer) {
            self.record_in(buffer, call);
        } else if function.name == "clSetCommandQueueProperty" {
            self.set_queue_property(call);
        } else if Sharing::may_begin_in(function) {
            let model = &mut *self.model;
            if let Some(object) = model.frame().returned().and_then(|id| model.objects.get(id)) {
                model.sharing.created(call, object);
            }
        }
    }

    #[inline(never)]
    fn note(&mut self, note: &Note, inside: Option<&Call>, thread: u32, slot: usize) {
        if inside.is_some() {
            self.model.frames.select(slot, false);
        }
        self.model.program.take_in(note);
        self.model.start_up.take_in(note, self.reader, self.model.seq);
        if let Some(call) = inside.filter(|call| call.function.role == Role::Wrap) {
            self.model.program.take_in_wrapping(call.seq, note);
        }
        self.wait = inside.filter(|call| call.blocks()).map(CallRef::from);
        let during = inside.map_or(0, |call| call.seq);
        match *note {
            Note::EventStatus { event, status } => {
                if let Some(event) = self.model.objects.at(Kind::Event, event) {
                    self.event_status(event, status, during);
                }
            }
            Note::Followed { ticket } if inside.is_some() => self.follow(ticket),
            Note::FollowedStatus { ticket, status, unblocked } => {
                self.followed_status(ticket, status, unblocked, during)
            }
            Note::KernelName { kernel, ref name } if inside.is_some() => {
                self.model.frames.current.kernel_names.insert(kernel, kept_name(name).into());
            }
            Note::UnknownFunctionWatched if inside.is_some() => {
                self.model.frames.current.watched_lookup = during
            }
            Note::Sanitized(ref note) => self.model.take_in_sanitized(note, inside.is_some()),
            Note::Numbered { number, last } => {
                self.model.numbering.announce(thread, number, last, self.model.seq)
            }
            Note::Exiting => self.model.program.exiting = Some((thread, self.model.seq)),
            Note::Image { image, .. } if inside.is_some() => {
                self.model.frames.current.image = Some(image)
            }
            _ => {}
        }
        self.observer.observe(self.model, Change::Note(note, inside));
    }
}
