//! What a rule can see and do.

use std::sync::Arc;

use cltap_model::show::{Style, call_text};
use cltap_model::{Access, CallRef, Command, DriverStart, Model, Object, ObjectId};
use cltap_trace::earlier::{Fact, Sort};
use cltap_trace::{Activity, Call, Ending, Reader};
use rustc_hash::FxHashSet;

use crate::findings::{Findings, Key, Occurrence};
use crate::history::look_back;
use crate::{Finding, Severity, hang};

/// How the traced process ended, as far as the trace tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// It is still running, or the trace stops before the process did.
    Unknown,
    /// It ran its exit handlers, or its launcher saw it exit or become another program.
    Exited,
    /// This signal, of the sort that a fault raises, killed it.
    Crashed(i32),
    /// Someone ended it.
    Killed,
    /// It vanished with no launcher to see how: a crash, a kill, `_exit` or `exec`.
    Abrupt,
}

/// Where an occurrence is. Those at one call site, of one function and one kernel, are one finding.
#[derive(Clone, Copy)]
pub struct Site {
    call: u64,
    caller: u64,
    kernel: Option<ObjectId>,
    sort: Sort,
}

impl Site {
    /// The whole process.
    pub const NOWHERE: Site =
        Site { call: 0, caller: 0, kernel: None, sort: Sort { function: 0, detail: 0 } };

    pub fn with_kernel(self, kernel: Option<ObjectId>) -> Site {
        Site { kernel, ..self }
    }

    /// Keeps apart what differs in this number. A wrapper, such as PyOpenCL, makes all calls of a
    /// function from one site.
    pub fn with_detail(self, detail: u64) -> Site {
        Site { sort: Sort { detail, ..self.sort }, ..self }
    }
}

impl From<CallRef> for Site {
    fn from(call: CallRef) -> Site {
        let sort = Sort { function: call.function.id as u32, detail: 0 };
        Site { call: call.seq, caller: call.caller, kernel: None, sort }
    }
}

impl From<&Call> for Site {
    fn from(call: &Call) -> Site {
        CallRef::from(call).into()
    }
}

impl From<&Command> for Site {
    fn from(command: &Command) -> Site {
        Site::from(command.call).with_kernel(command.kernel)
    }
}

/// The read-only half of a [`Context`].
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub model: &'a Model,
    pub reader: &'a Reader,
}

pub struct Context<'a> {
    pub view: View<'a>,
    pub(crate) findings: &'a mut Findings,
    /// Calls, each with a rule that awaits its outcome.
    pub(crate) awaited: &'a mut Vec<(u64, usize)>,
    pub(crate) hazard: usize,
}

impl<'a> std::ops::Deref for Context<'a> {
    type Target = View<'a>;
    fn deref(&self) -> &View<'a> {
        &self.view
    }
}

impl<'a> Context<'a> {
    /// Counts an occurrence. `describe` runs only for the first at its site, so repeats are cheap.
    #[inline]
    pub fn report(
        &mut self,
        severity: Severity,
        site: impl Into<Site>,
        describe: impl FnOnce(&mut Finding, View<'a>),
    ) -> Occurrence {
        self.report_times(1, severity, site, describe)
    }

    #[inline]
    pub fn report_times(
        &mut self,
        times: u64,
        severity: Severity,
        site: impl Into<Site>,
        describe: impl FnOnce(&mut Finding, View<'a>),
    ) -> Occurrence {
        let site = site.into();
        let kernel = site.kernel.and_then(|id| self.model.objects.get(id)?.kernel()?.name.clone());
        self.report_in_kernel(times, severity, site, kernel, describe)
    }

    /// [`Context::report_times`] with the kernel's name, for when its object may be gone.
    #[inline]
    pub fn report_in_kernel(
        &mut self,
        times: u64,
        severity: Severity,
        Site { call, caller, sort, .. }: Site,
        kernel: Option<Arc<str>>,
        describe: impl FnOnce(&mut Finding, View<'a>),
    ) -> Occurrence {
        let view = self.view;
        let key = Key { hazard: self.hazard, severity, caller, kernel, sort: Some(sort) };
        let occurrence = self.findings.add(
            key,
            call,
            times,
            || view.model.program.module_name(caller),
            |finding| {
                describe(finding, view);
                finding.fixes.retain(|fix| !view.model.program.has_fix(fix));
            },
        );
        if severity > Severity::Note {
            look_back(view, self.findings, occurrence);
        }
        occurrence
    }

    /// Asks for [`crate::rule::Rule::outcome`] on the current call, which has just been entered.
    pub fn await_outcome(&mut self, call: &Call) {
        // Each call's exit looks through them.
        const MAX_AWAITED: usize = 256;
        if self.awaited.len() < MAX_AWAITED && !self.awaited.contains(&(call.seq, self.hazard)) {
            self.awaited.push((call.seq, self.hazard));
        }
    }

    /// Takes a reported occurrence back.
    pub fn withdraw(&mut self, occurrence: Occurrence) {
        self.findings.withdraw(occurrence);
    }

    /// Turns a reported occurrence into a note that says `message`.
    pub fn demote(&mut self, occurrence: Occurrence, message: impl FnOnce(&str) -> String) {
        self.regrade(occurrence, Severity::Note, |finding| {
            finding.message = message(&finding.message);
            finding.fixes.clear();
        });
    }

    /// Gives a reported occurrence another severity and other words.
    pub fn regrade(
        &mut self,
        occurrence: Occurrence,
        severity: Severity,
        reword: impl FnOnce(&mut Finding),
    ) {
        let program = &self.view.model.program;
        let module = |caller| program.module_name(caller);
        let occurrence = self.findings.regrade(occurrence, severity, module, reword);
        if severity > Severity::Note {
            look_back(self.view, self.findings, occurrence);
        }
    }
}

impl<'a> View<'a> {
    /// Every pending command, in no particular order. There may be very many, so looking counts.
    pub fn pending(self) -> impl Iterator<Item = &'a Command> {
        self.reader.spend(16 * self.model.commands.most_pending());
        self.model.commands.pending()
    }

    /// The current call, or an open one, with its arguments and result.
    pub fn show(self, call: &Call) -> String {
        let mut text = String::new();
        call_text(&mut text, self.model, self.reader.trace(), call, Style::Brief);
        text
    }

    /// Whether this call, which wraps a surface, has failed as the specification says it must.
    pub fn is_rightly_refused(self, call: &Call) -> bool {
        let program = &self.model.program;
        let is_forbidden = program.surface_in(call.seq).is_some_and(|surface| surface.is_forbidden);
        call.failed() && (is_forbidden || program.is_copied(call.seq))
    }

    /// Adds a call that wraps a surface to a finding, with what Direct3D says of that surface.
    pub fn wrapping(self, finding: &mut Finding, call: &Call) {
        finding.call(call, self.show(call));
        if let Some(surface) = self.model.program.surface_in(call.seq) {
            finding.remark(surface.to_string());
        }
    }

    /// The call that is being entered, which may well go on to return.
    pub fn show_entry(self, call: &Call) -> String {
        self.show(call).trim_end_matches(" <unfinished>").into()
    }

    /// Whether the program holds the command's event, without which cltap cannot ask its status.
    pub fn is_followed(self, command: &Command) -> bool {
        let event = command.event.and_then(|event| self.model.objects.get(event));
        event.is_some_and(|event| event.references > 0)
    }

    /// Whether an event in the command's wait list has ended with an error.
    pub fn awaits_failed_event(self, command: &Command) -> bool {
        let awaited = command.held.iter().filter(|&&id| Some(id) != command.event);
        let mut statuses = awaited.filter_map(|&id| self.model.objects.get(id)?.event()?.status);
        statuses.any(|status| status < 0)
    }

    /// A call that a checkpoint names.
    pub fn earlier_call(self, call: cltap_trace::earlier::Call) -> Option<CallRef> {
        CallRef::from_earlier(call, self.reader.trace().api())
    }

    /// The object that a checkpoint's fact is about.
    pub fn object_of(self, fact: &Fact) -> Option<&'a Object> {
        self.model.object_of(fact)
    }

    /// `mem#3`, or `kernel#1<blur>`.
    pub fn name(self, object: ObjectId) -> String {
        self.model
            .objects
            .shown_name(object)
            .map_or_else(|| object.to_string(), |name| format!("{object}<{name}>"))
    }

    /// `clEnqueueNDRangeKernel of kernel#1<blur> on queue#1`, or `user event event#2`.
    pub fn command(self, command: &Command) -> String {
        let Some(queue) = command.queue else {
            return format!(
                "user {}",
                command.event.map_or("event".into(), |event| event.to_string())
            );
        };
        let subject =
            command.kernel.or_else(|| command.accesses.iter().find_map(|access| access.object));
        let subject =
            subject.map(|object| format!(" of {}", self.name(object))).unwrap_or_default();
        format!("{}{subject} on {queue}", command.call.function.name)
    }

    /// `bytes 512 to 1,023 of mem#1, through mem#2`, or `mem#2 as argument 0`.
    pub fn access(self, access: &Access) -> String {
        let span = access.extent.span();
        let count = crate::count;
        let range = format!("bytes {} to {}", count(span.start), count(span.end.saturating_sub(1)));
        let bytes = match access.extent.bytes() {
            all if all == span.end - span.start => range,
            some => format!("{} of {range}", count(some)),
        };
        match (access.object.zip(access.storage), access.argument) {
            (None, _) => format!("host memory at {:#x}", span.start),
            (Some((object, _)), Some(index)) => format!("{object} as argument {index}"),
            (Some((object, storage)), _) if object == storage => format!("{bytes} of {object}"),
            (Some((object, storage)), _) => format!("{bytes} of {storage}, through {object}"),
        }
    }

    /// Adds the first few of `commands` to a finding, each as "COMMAND `state`", and counts the rest.
    pub fn list<'c>(
        self,
        finding: &mut Finding,
        commands: impl IntoIterator<Item = &'c Command>,
        state: &str,
    ) {
        const SHOWN: usize = 5;
        let mut commands: Vec<_> = commands.into_iter().collect();
        commands.sort_unstable_by_key(|command| command.id);
        for command in commands.iter().take(SHOWN) {
            finding.call(command.call, format!("{} {state}", self.command(command)));
        }
        if commands.len() > SHOWN {
            finding.remark(format!(
                "and {} more like those",
                crate::count((commands.len() - SHOWN) as u64)
            ));
        }
    }

    /// Meaningful once the trace has been read to its end.
    pub fn fate(self) -> Fate {
        /// SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGSEGV and SIGSYS, as Linux numbers them.
        const FAULTS: [i32; 7] = [4, 5, 6, 7, 8, 11, 31];
        let is_fault = |signal| match signal {
            ..0 => signal != crate::words::CONTROL_C,
            _ => FAULTS.contains(&signal),
        };
        let trace = self.reader.trace();
        let died_exiting = |(thread, seq)| {
            self.reader.open_calls().any(|call| call.thread == thread && call.seq > seq)
        };
        match (trace.ending(), self.model.program.exiting) {
            _ if !trace.is_whole() => Fate::Unknown,
            (Some(Ending::Signaled(signal)), _) if is_fault(signal) => Fate::Crashed(signal),
            (Some(Ending::Signaled(_) | Ending::KilledForStall), _) => Fate::Killed,
            (Some(Ending::Exited(_) | Ending::Replaced), _) => Fate::Exited,
            (None, Some(exiting)) if !died_exiting(exiting) => Fate::Exited,
            (None, _) if trace.is_live() => Fate::Unknown,
            (None, _) => Fate::Abrupt,
        }
    }

    /// The driver that the loader is starting. Recorded calls show that the program has left it.
    pub fn unfinished_driver_start(self) -> Option<&'a DriverStart> {
        self.model.start_up.current.as_ref().filter(|_| self.model.program.calls == 0)
    }

    /// Whether this is one of [`View::fatal_calls`].
    pub fn crashed_in(self, call: &Call) -> bool {
        call.end.is_none() && self.fatal_calls().iter().any(|fatal| fatal.seq == call.seq)
    }

    /// The calls that the process may have died in: each thread's innermost unfinished one, unless
    /// it waits or is the program's own callback.
    pub fn fatal_calls(self) -> Vec<&'a Call> {
        if !matches!(self.fate(), Fate::Crashed(_) | Fate::Abrupt) {
            return Vec::new();
        }
        let mut calls: Vec<_> = self.reader.open_calls().filter(|call| !call.by_cltap()).collect();
        calls.reverse();
        calls.dedup_by_key(|call| call.thread);
        calls.retain(|call| !call.blocks() && !call.is_callback());
        // A process that sat idle in a call did not crash in it: someone has ended the hang.
        if self.fate() == Fate::Abrupt && self.reader.trace().sighting().activity == Activity::Idle
        {
            let hung: FxHashSet<_> = hang::overdue(self).iter().map(|it| it.call.seq).collect();
            calls.retain(|call| !hung.contains(&call.seq));
        }
        calls.sort_unstable_by_key(|call| call.seq);
        calls
    }
}
