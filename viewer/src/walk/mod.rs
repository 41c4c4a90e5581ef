//! Reads a trace step by step, from its start or from a checkpoint.

mod unfinished;
mod usage;

use std::sync::Arc;

use cltap_api::Kind;
use cltap_model::{CallRef, Change, Command, Finish, Model, ObjectId, Observer};
use cltap_stats::Profiled;
use cltap_trace::{Call, Error, Paused, Reader, Step};

use crate::name::Name;
use crate::span::{Lane, Lanes, Span, State};
pub use usage::Usage;

/// All that earlier steps leave for later ones.
#[derive(Clone, Default)]
pub struct World {
    pub model: Model,
    pub usage: Usage,
    profiled: Profiled<(CallRef, Lane, Option<Arc<str>>)>,
}

pub struct Checkpoint {
    reader: Paused,
    world: World,
}

/// What the last step did.
#[derive(Default)]
pub struct Effects {
    /// The earlier life of the address or the surface that the call has taken, or tried to.
    pub follows: Option<Name>,
    /// The calls whose commands the call's own waits for, or that it saw the end of.
    pub waits: Vec<u64>,
}

pub struct Walker {
    pub reader: Reader,
    pub world: World,
    pub effects: Effects,
    /// If set, gathers the calls and commands that end.
    pub spans: Option<Lanes>,
}

impl Checkpoint {
    pub fn walker(&self) -> Result<Walker, Error> {
        Ok(Walker { world: self.world.clone(), ..Walker::new(self.reader.resume()?) })
    }
}

impl Walker {
    pub fn new(reader: Reader) -> Walker {
        Walker { reader, world: World::default(), effects: Effects::default(), spans: None }
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint { reader: self.reader.pause(), world: self.world.clone() }
    }

    /// Roughly the bytes that a checkpoint would take.
    pub fn footprint(&self) -> usize {
        let World { model, usage, profiled } = &self.world;
        self.reader.paused_size() + model.footprint() + usage.footprint() + profiled.footprint()
    }

    #[inline]
    pub fn step(&mut self) -> Result<Option<Step>, Error> {
        let Some(step) = self.reader.advance()? else { return Ok(None) };
        let Walker { reader, world: World { model, usage, profiled }, effects, spans } = self;
        effects.follows = None;
        effects.waits.clear();
        model.apply(reader, step, &mut Gatherer { reader, effects, spans });
        match step {
            Step::Exit | Step::Abandon => {
                let call = reader.call();
                effects.follows = usage.take_in(model, call).or(effects.follows);
                if let Some(spans) = spans {
                    let mut span = call_span(model, call, reader.time());
                    span.after =
                        effects.waits.last().copied().filter(|_| call.blocks()).unwrap_or(0);
                    spans.push(Lane::Thread(call.thread), span);
                }
            }
            Step::Note => profiled.take_in(
                reader,
                model,
                |call, queue| {
                    let kernel = kernel_name(model, model.frame().first(Kind::Kernel));
                    (call.into(), Lane::Device(queue.number()), kernel.cloned())
                },
                |(call, lane, kernel), times| {
                    let span =
                        Span { kernel, ..Span::new(call, times.start, times.end, State::Done) };
                    if let Some(spans) = spans {
                        spans.push(lane, span);
                    }
                },
            ),
            _ => {}
        }
        Ok(Some(step))
    }
}

#[inline]
pub fn kernel_name(model: &Model, kernel: Option<ObjectId>) -> Option<&Arc<str>> {
    model.objects.get(kernel?)?.kernel()?.shown_name()
}

#[inline]
fn call_span(model: &Model, call: &Call, now: u64) -> Span {
    let state = match call.end {
        None => State::Unfinished,
        _ if call.failed() => State::Failed,
        _ if call.blocks() || call.repeat > 1 => State::Waiting,
        _ => State::Done,
    };
    let mut span = Span::new(call.into(), call.start, call.end.unwrap_or(now), state);
    if call.function.enqueues && call.end.is_some() {
        span.kernel = kernel_name(model, model.frame().first(Kind::Kernel)).cloned();
    }
    span
}

fn command_span(model: &Model, command: &Command, now: u64, state: State) -> (Lane, Span) {
    let mut span = Span::new(command.call, command.enqueued_at, now, state);
    span.kernel = kernel_name(model, command.kernel).cloned();
    span.after = command.waits.last().map_or(0, |wait| wait.seq);
    (command.queue.map_or(Lane::UserEvents, |queue| Lane::Queue(queue.number())), span)
}

struct Gatherer<'a> {
    reader: &'a Reader,
    effects: &'a mut Effects,
    spans: &'a mut Option<Lanes>,
}

impl Observer for Gatherer<'_> {
    #[inline(always)]
    fn observe(&mut self, model: &Model, change: Change<'_>) {
        match change {
            Change::Created { replaces: Some(old), .. } => {
                self.effects.follows = Some(old.id.into());
            }
            Change::Enqueued { command, .. } => {
                self.effects.waits.extend(command.waits.iter().map(|wait| wait.seq));
            }
            Change::Finished(command, how) => {
                let state = match how {
                    Finish::Over => State::Done,
                    Finish::Failed(_) => State::Failed,
                    Finish::Forgotten => State::Unfinished,
                    Finish::Refused => return,
                };
                self.effects.waits.push(command.id.seq);
                if let Some(spans) = self.spans {
                    let (lane, span) = command_span(model, command, self.reader.time(), state);
                    spans.push(lane, span);
                }
            }
            _ => {}
        }
    }
}
