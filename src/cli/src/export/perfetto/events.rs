//! Turns one process's timeline into Perfetto's events.

use std::fmt::Write;

use cltap_api::Function;
use cltap_hazards::Finding;
use cltap_model::ObjectId;
use cltap_model::show::result_text;
use cltap_stats::{Event, Listener, Scene, TimedCommand, Work, device_of};
use cltap_trace::{Call, Note};

use super::output::Output;
use super::sequence::Key;
use super::tracks::{Placed, Tracks};
use super::wire::{Wire, event};

pub struct Events<'a, P> {
    tracks: Tracks,
    output: &'a Output,
    progress: P,
    /// With the call that each shows at, the latest first.
    findings: Vec<(u64, Finding)>,
    numbering: cltap_model::Numbering,
    command_line: String,
    /// What the call that is about to return has enqueued.
    enqueued: Option<Work>,
    text: String,
}

impl<'a, P> Events<'a, P> {
    pub fn new(
        tracks: Tracks,
        report: cltap_hazards::Report,
        output: &'a Output,
        progress: P,
    ) -> Self {
        let place =
            |finding: Finding| (finding.evidence.first().map_or(u64::MAX, |e| e.call), finding);
        let mut findings: Vec<_> = report.findings.into_iter().map(place).collect();
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.0));
        let command_line = report.command;
        let text = String::new();
        let numbering = report.numbering;
        Events { tracks, output, progress, findings, numbering, command_line, enqueued: None, text }
    }

    #[inline]
    fn enter(&mut self, scene: Scene<'_>, call: &Call) {
        let track = self.tracks.thread(scene, call.thread, call.start);
        let sequence = &mut self.tracks.sequence;
        let name = sequence.intern(call.function.id, &call.function.name);
        let is_timed = call.function.event.is_some() && scene.model.program.process.profile;
        let flow = sequence.unique(call.seq);
        sequence.event(track.uuid, track.until, event::BEGIN, |wire| {
            wire.number(event::NAME_IID, name);
            wire.detail(Key::Call, scene.model.numbering.number(call.seq));
            if is_timed {
                wire.fixed64(event::FLOW_IDS, flow);
            }
        });
        self.findings_through(scene, call.seq, call.start);
    }

    #[inline]
    fn findings_through(&mut self, scene: Scene<'_>, seq: u64, time: u64) {
        while let Some((_, mut finding)) = self.findings.pop_if(|finding| finding.0 <= seq) {
            finding.renumber(&self.numbering);
            let track = self.tracks.findings(scene);
            self.tracks.sequence.event(track, time, event::INSTANT, |wire| {
                wire.text(event::NAME, &format!("{}[{}]", finding.severity, finding.id));
                wire.text_detail(Key::Finding, &finding.text(&self.command_line));
            });
        }
    }

    #[inline]
    fn exit(&mut self, scene: Scene<'_>, call: &Call, end: u64) {
        let track = self.tracks.thread(scene, call.thread, end);
        let enqueued = self.enqueued.take();
        self.tracks.sequence.event(track.uuid, track.until, event::END, |wire| {
            if let Some(Work::Kernel { name, .. }) = enqueued {
                wire.text_detail(Key::Kernel, &scene.kernels[name]);
            }
            if call.repeat > 1 {
                wire.detail(Key::Repeat, call.repeat.into());
            }
            if call.end.is_none() {
                wire.text_detail(Key::Result, "never returned");
            } else if call.failed() {
                wire.text_detail(Key::Result, &result_text(call));
            }
        });
    }

    /// A kernel's own name, or else the function's.
    fn command_name(&mut self, scene: Scene<'_>, function: &Function, work: Work) -> u64 {
        let sequence = &mut self.tracks.sequence;
        let functions = &scene.reader.trace().api().functions;
        match work {
            Work::Kernel { name, .. } => {
                sequence.intern(functions.len() + name, &scene.kernels[name])
            }
            _ => sequence.intern(function.id, &function.name),
        }
    }

    /// Without device times, a queue shows when it was given each command.
    fn given(&mut self, scene: Scene<'_>, call: &Call, queue: ObjectId, work: Work) {
        let name = self.command_name(scene, call.function, work);
        let track = self.tracks.queue(scene, (queue, device_of(scene.model, queue)), [0, 0]).uuid;
        self.tracks.sequence.event(track, call.start, event::INSTANT, |wire| {
            describe(wire, &mut self.text, name, scene.model.numbering.number(call.seq), work)
        });
    }

    fn ran(&mut self, scene: Scene<'_>, command: &TimedCommand) {
        let TimedCommand { call, queue, device, work, times } = *command;
        let name = self.command_name(scene, call.function, work);
        let Placed { uuid: track, has_room } =
            self.tracks.queue(scene, (queue, device), [times.start, times.end]);
        let sequence = &mut self.tracks.sequence;
        let flow = sequence.unique(call.seq);
        let sort = if has_room { event::BEGIN } else { event::INSTANT };
        let [queued, submitted] =
            [times.queued, times.submitted].map(|time| sequence.on_axis(time));
        sequence.event(track, times.start, sort, |wire| {
            describe(wire, &mut self.text, name, scene.model.numbering.number(call.seq), work);
            wire.detail(Key::QueuedNs, queued);
            wire.detail(Key::SubmittedNs, submitted);
            wire.fixed64(event::TERMINATING_FLOW_IDS, flow);
            if !has_room {
                wire.detail(Key::DurationNs, times.end - times.start);
            }
        });
        if has_room {
            sequence.event(track, times.end, event::END, |_| {});
        }
    }
}

fn describe(wire: &mut Wire, text: &mut String, name: u64, seq: u64, work: Work) {
    wire.number(event::NAME_IID, name);
    wire.detail(Key::Call, seq);
    match work {
        Work::Kernel { size, .. } => {
            text.clear();
            _ = write!(text, "{size}");
            wire.text_detail(Key::WorkSize, text);
        }
        Work::Transfer { bytes, .. } => wire.detail(Key::Bytes, bytes),
        Work::Interop | Work::Other => {}
    }
}

impl<P: FnMut(u64)> Listener for Events<'_, P> {
    #[inline]
    fn event(&mut self, scene: Scene<'_>, event: Event<'_>) {
        match event {
            Event::Enter(call) => self.enter(scene, call),
            Event::Exit(call, end) => self.exit(scene, call, end),
            Event::Enqueued { call, queue, work, .. } => {
                self.enqueued = Some(work);
                if !scene.model.program.process.profile {
                    self.given(scene, call, queue, work);
                }
            }
            Event::Ran(command) => self.ran(scene, command),
            Event::Memory(bytes) => {
                let track = self.tracks.memory(scene);
                self.tracks.sequence.event(track, scene.reader.time(), event::COUNTER, |wire| {
                    wire.number(event::COUNTER_VALUE, bytes.min(i64::MAX as u64))
                });
            }
            Event::Note(Note::Thread { system_id, name }) => {
                self.tracks.describe_thread(scene, scene.reader.thread(), Some((*system_id, name)))
            }
            Event::Note(_) => {}
        }
        if self.tracks.sequence.wire.0.len() >= Output::PIECE {
            self.output.write(&mut self.tracks.sequence.wire.0);
        }
    }

    fn carry_on(&mut self, scene: Scene<'_>) -> bool {
        (self.progress)(scene.reader.progress());
        self.output.is_sound()
    }

    fn end(&mut self, scene: Scene<'_>) {
        self.findings_through(scene, u64::MAX, scene.reader.time());
        self.output.write(&mut self.tracks.sequence.wire.0);
    }
}
