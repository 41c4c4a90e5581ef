use cltap_api::names::describe_error;
use cltap_trace::Ending;
use rustc_hash::FxHashSet;

use super::prelude::*;
use crate::findings::is_query;
use crate::refusal::{self, Aftermath, Ground, Noted, Reason, Refused};

pub static HAZARD: Hazard = Hazard {
    id: "call-failed",
    summary: "A call returned an error",
    explanation: "\
It names the condition of the specification that the call breaks, with its numbers: the limit that
was passed and whose it is, the argument that is unset or has the wrong size, the nearest image
format, the kernels that a program has, or what holds the memory. For a failed build it shows the
compiler's first errors at their source lines, and the options. If the call meets every condition,
it says so, and names the driver.

A warning if the program does not get over the failure:

- The process exits with a code other than 0, crashes or hangs, and has not found another way since
  its last failure: the same call has not succeeded, nor a launch after a creation, a build or an argument.
- It is the run's only failure, no kernel has run, and the process exits at once.
- A launch is refused, and the program reads one of its arguments with no launch in between. That does
  not hold if the same kernel has just run, as in a tuner.

Where one failure leads to others, as a failed build does to a null kernel, the first is the warning.
A failure that another error or warning explains stays a note.
Any other is a note, because programs ask for devices, formats and queries that may not exist, and go
on. `cltap explain CODE` says what a code means.",
    fixes: &[],
    is_symptom: true,
    rule: || Box::<CallFailed>::default(),
};

/// Any failure may be the one that ends the run, so this many get details of their own, and as many
/// queries. Later ones have those of an earlier one at their place.
const DESCRIBED: u32 = 1024;
/// Calls that threads are in at one time, with notes.
const MAX_OPEN: usize = 64;

#[derive(Default)]
struct CallFailed {
    /// By call, oldest first. Most are of builds that go on to succeed.
    noted: Vec<(u64, Noted)>,
    latest: Option<Latest>,
    /// Other calls, and queries.
    described: [u32; 2],
    /// That of the latest described failure, by caller, function and [`detail`]. Failures at one place
    /// are separate findings if their reasons differ in more than numbers.
    wordings: FxHashMap<(u64, usize, u64), u64>,
    /// The `clGet*Info` functions that have failed.
    probed: FxHashSet<usize>,
    /// Without the queries and the sequels.
    failures: u64,
    /// The kernel of the latest launch that succeeded.
    last_launched: Option<ObjectId>,
    exit_code: Option<i32>,
}

struct Latest {
    occurrence: Occurrence,
    details: Option<Details>,
    aftermath: Aftermath,
}

struct Details {
    finding: Finding,
    /// Its ground, and the specification's error.
    reason: Option<(Ground, i32)>,
}

/// What tells failures at one call site apart: the error, and what was built or asked for.
fn detail(view: View<'_>, call: &Call) -> u64 {
    let subject = if call.function.role == Role::Build {
        view.model.frame().first(Kind::Program).map_or(call.seq, ObjectId::number)
    } else if call.function.role == Role::SetArg {
        call.arg("arg_index").number().unwrap_or(0)
    } else if is_query(&call.function.name) {
        call.arg("param_name").number().unwrap_or(0)
    } else {
        0
    };
    subject << 32 | u64::from(call.status.unsigned_abs())
}

fn describe(view: View<'_>, call: &Call, noted: &Noted) -> Details {
    let mut finding = Finding::default();
    let result = if call.status == 0 { "null".into() } else { describe_error(call.status) };
    finding.says(format!("{} returned {result}", call.function.name)).call(call, view.show(call));
    finding
        .cause(Fault::Unknown.in_words("nobody, if the program expects the error and handles it"));
    let Some(Reason { ground, error, text, calls, lines, remarks }) =
        refusal::reason(&Refused { view, call, noted })
    else {
        return Details { finding, reason: None };
    };
    finding.message += &format!(": {text}");
    finding.remarks = remarks;
    for (line, text) in lines {
        finding.in_kernel(call.into(), line, text);
    }
    for (earlier, text) in calls {
        finding.call(earlier, text);
    }
    finding.cause_if_unexpected = Some(cause(Some(ground)));
    if ground == Ground::NoneBroken {
        finding.cause(cause(Some(ground)));
    }
    Details { finding, reason: Some((ground, error)) }
}

/// For a failure that the program has not expected.
fn cause(ground: Option<Ground>) -> Cause {
    match ground {
        Some(Ground::Rule | Ground::Sequel) => {
            Fault::Program.in_words("the program; the specification has a driver refuse this")
        }
        Some(Ground::Limit) => {
            Fault::Program.in_words("the program; it has to keep to what this device offers")
        }
        Some(Ground::Disputed) => {
            Fault::Unknown.in_words("drivers and versions of the specification differ on this")
        }
        Some(Ground::Source) => Fault::ProgramsCode
            .in_words("likely the program's source or options, unless other compilers take them"),
        Some(Ground::NoneBroken) => Fault::Driver
            .in_words("likely the driver; the specification has no error for this call"),
        Some(Ground::Installation) => {
            Fault::Unknown.in_words("this machine's drivers; `cltap doctor` examines them")
        }
        Some(Ground::Circumstance) => Fault::Unknown
            .in_words("the trace cannot tell; it shows nothing wrong with this call's arguments"),
        None => Fault::Unknown.in_words("the trace cannot tell"),
    }
}

/// Whether an error or a warning is about this call, or about the command that has made it fail.
fn is_told_by_alarm(cx: &Context<'_>, Details { finding, reason }: &Details) -> bool {
    let is_from_earlier_work = matches!(reason, Some((Ground::Circumstance, _)));
    let call = finding.evidence.first().map(|evidence| evidence.call);
    let alarms = cx.findings.so_far().into_iter().map(|entry| entry.2);
    alarms.filter(|alarm| alarm.severity > Note && alarm.id != HAZARD.id).any(|alarm| {
        let is_of_failed_command =
            ["command-failed", "acquire-never-completes"].contains(&alarm.id);
        call.is_some_and(|call| alarm.calls.contains(&call))
            || (is_from_earlier_work && is_of_failed_command)
    })
}

fn take_details(finding: &mut Finding, details: Finding) {
    let Finding { message, calls, cause, cause_if_unexpected, evidence, remarks, .. } = details;
    *finding = Finding {
        message,
        calls,
        cause,
        cause_if_unexpected,
        evidence,
        remarks,
        ..finding.clone()
    };
}

impl CallFailed {
    fn noted_in(&mut self, call: &Call) -> &mut Noted {
        let position = self.noted.iter().rposition(|noted| noted.0 == call.seq);
        let position = position.unwrap_or_else(|| {
            self.noted.drain(..self.noted.len().saturating_sub(MAX_OPEN - 1));
            self.noted.push((call.seq, Noted::default()));
            self.noted.len() - 1
        });
        &mut self.noted[position].1
    }

    fn take_note(&mut self, view: View<'_>, note: &cltap_trace::Note, call: &Call) {
        use cltap_trace::Note::{Answers, BuildErrors, BuildLog};
        // With a callback, the log is noted in that.
        let is_build =
            |open: &&Call| open.thread == call.thread && open.function.role == Role::Build;
        let build = || view.reader.open_calls().filter(is_build).last().unwrap_or(call);
        match note {
            Answers(answers) => self.noted_in(call).take_answers(answers),
            BuildLog { log, .. } => self.noted_in(build()).take_log(log),
            BuildErrors(errors) => self.noted_in(build()).take_errors(errors),
            _ => {}
        }
    }

    fn failed(&mut self, cx: &mut Context<'_>, call: &Call) {
        let position = self.noted.iter().rposition(|noted| noted.0 == call.seq);
        let noted = position.map(|position| self.noted.remove(position).1).unwrap_or_default();
        let view = cx.view;
        let is_of_query = is_query(&call.function.name);
        let described = &mut self.described[usize::from(is_of_query)];
        let mut details = (*described < DESCRIBED).then(|| describe(view, call, &noted));
        *described += u32::from(details.is_some());
        let place = (call.caller, call.function.id, detail(view, call));
        if let Some(details) = &details {
            self.wordings.insert(place, details.finding.wording());
        }
        let wording = self.wordings.get(&place).copied().unwrap_or(0);
        let site = Site::from(call).with_kernel(view.model.frame().first(Kind::Kernel));
        let site = site.with_detail(place.2 ^ wording);
        let occurrence = cx.report_times(call.repeat.into(), Note, site, |finding, view| {
            let details = details.get_or_insert_with(|| describe(view, call, &noted));
            take_details(finding, details.finding.clone());
        });
        let sequel =
            details.as_ref().and_then(|details| details.reason).filter(|it| it.0 == Ground::Sequel);
        let open =
            self.latest.as_mut().map(|latest| &mut latest.aftermath).filter(|it| !it.is_over);
        match open {
            Some(open) if sequel.is_some_and(|(_, error)| open.explains(error)) => {
                return open.add_sequel(view, call);
            }
            // A program that is giving up may ask for logs in vain, or release what it never made.
            Some(open)
                if open.may_be_giving_up()
                    && (is_of_query || call.function.role == Role::Release) =>
            {
                return;
            }
            _ => {}
        }
        // A program that has got over one failure of a query expects more.
        let is_probe = is_of_query
            && call.function.param("param_name").is_some()
            && !self.probed.insert(call.function.id);
        self.failures += u64::from(!is_of_query);
        if is_probe {
            self.latest.take_if(|latest| latest.aftermath.is_of_query());
            return;
        }
        let mut aftermath = Aftermath::of(view, call);
        // A tuner that goes too far has the results of its last try.
        let may_have_run = match self.last_launched {
            Some(kernel) => view.model.frame().first(Kind::Kernel) == Some(kernel),
            None => view.model.program.dropped_through > 0,
        };
        if may_have_run {
            aftermath.excuse_reads();
        }
        self.latest = Some(Latest { occurrence, details, aftermath });
    }

    /// Makes the latest failure a warning. `tell` adds what came of it.
    fn warn(&mut self, cx: &mut Context<'_>, tell: impl FnOnce(&mut Finding)) {
        let Some(Latest { occurrence, details, .. }) = self.latest.take() else { return };
        if details.as_ref().is_some_and(|details| is_told_by_alarm(cx, details)) {
            return;
        }
        cx.regrade(occurrence, Warning, |finding| {
            if let Some(details) = details {
                take_details(finding, details.finding);
            }
            finding.cause = finding.cause_if_unexpected.take().unwrap_or_else(|| cause(None));
            tell(finding);
        });
    }
}

impl Rule for CallFailed {
    fn wants(&self, topic: Topic<'_>) -> bool {
        matches!(topic, Topic::Failure | Topic::Note)
            || matches!(topic, Topic::Exit(function) if function.role == Role::Launch)
    }

    fn wants_if_engaged(&self, topic: Topic<'_>) -> bool {
        matches!(topic, Topic::Exit(_))
    }

    fn is_engaged(&self) -> bool {
        self.latest.as_ref().is_some_and(|latest| !latest.aftermath.is_over)
    }

    fn observe(&mut self, cx: &mut Context<'_>, &change: &Change<'_>) {
        match change {
            Change::Note(&cltap_trace::Note::ExitCode(code), _) => self.exit_code = Some(code),
            Change::Note(note, Some(call)) => self.take_note(cx.view, note, call),
            Change::Exit(call) if call.failed() => self.failed(cx, call),
            Change::Exit(call) => {
                if call.function.role == Role::Launch {
                    self.last_launched = cx.model.frame().first(Kind::Kernel);
                }
                let view = cx.view;
                let open = self.latest.as_mut().filter(|latest| !latest.aftermath.is_over);
                if let Some(read) = open.and_then(|latest| latest.aftermath.succeeded(view, call)) {
                    let text = format!(
                        "the program goes on to read {read}, though the kernel has not run"
                    );
                    self.warn(cx, |finding| _ = finding.call(call, text));
                }
            }
            _ => {}
        }
    }

    fn end(&mut self, cx: &mut Context<'_>) {
        let Some(Latest { aftermath, .. }) =
            self.latest.as_ref().filter(|it| !it.aftermath.is_over)
        else {
            return;
        };
        let ending = cx.reader.trace().ending().or(self.exit_code.map(Ending::Exited));
        let gave_up = match (cx.fate(), ending) {
            (Fate::Crashed(_), _) | (Fate::Killed, Some(Ending::KilledForStall)) => true,
            (Fate::Exited, Some(Ending::Exited(code))) if code != 0 => true,
            (Fate::Exited, _) => {
                let may_have_launched =
                    self.last_launched.is_some() || cx.model.program.dropped_through > 0;
                let is_all_it_did =
                    self.failures == 1 && !may_have_launched && !aftermath.was_followed;
                is_all_it_did && !aftermath.is_of_query()
            }
            _ => false,
        };
        // How a replay ends is cltap's doing.
        if gave_up && !cx.model.numbering.is_kept() {
            let how = ending.map_or("exited".into(), crate::describe_ending);
            self.warn(cx, |finding| {
                _ = finding.remark(format!("the program did not get over it, and {how}"))
            });
        }
    }
}
