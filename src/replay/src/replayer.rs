//! Starts replays in child processes, so that a driver's crash or hang is an outcome.

use std::cell::OnceCell;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use cltap_config::{launcher, variable};
use cltap_model::ObjectId;
use cltap_model::show::printable;
use cltap_trace::Ending;
use serde::{Deserialize, Serialize};

use crate::error::cannot;
use crate::plan::Memory;
use crate::reruns::OutputDifference;
use crate::run::{self, Job, Progress, ProgressFile, Verdict};
use crate::{End, Plan, Result, Tolerance, sys};

/// A step may take this long, plus ten times the longest recorded call.
const PATIENCE: Duration = Duration::from_secs(10);
/// A verdict lists this many differences of each kind at most.
pub(crate) const MAX_DIFFERENCES: usize = 10_000;

/// Differences so far. Those in addresses are counted apart, so that they crowd out no other.
#[derive(Default)]
pub(crate) struct DifferenceCounts {
    in_addresses: usize,
    others: usize,
}

impl DifferenceCounts {
    /// Gives its number among those of its kind, from 1.
    pub fn add(&mut self, difference: &Difference) -> usize {
        let count =
            if difference.is_in_addresses { &mut self.in_addresses } else { &mut self.others };
        *count += 1;
        *count
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Options {
    /// An index into [`Replayer::devices`], or a part of a device's or platform's name. By default,
    /// the device with the recorded name, or else the first.
    pub device: Option<String>,
    /// The position of the last call to make.
    pub until: Option<u64>,
    pub tolerance: Tolerance,
    /// How long a step may take before it counts as a hang.
    pub timeout: Option<Duration>,
    /// Memory objects, allocations and programs, such as `mem#3`, for [`Outcome::contents`].
    pub save: Vec<String>,
    /// Only these calls are made.
    pub subset: Option<Subset>,
    pub one_thread: bool,
    /// Kernels' outputs are neither read nor compared.
    pub skips_outputs: bool,
    /// Go on after a call fails that succeeded in the recording.
    pub keep_going: bool,
    /// Kernels run with checks, and take longer than they did.
    pub is_sanitized: bool,
    /// The recording has no data, and calls that failed in the capture are left out, since a finding
    /// on one of those would stand for later failures of its kind.
    pub explains_refusals: bool,
    /// Record the replay as a capture, in a temporary folder inside this one.
    #[serde(skip)]
    pub record_in: Option<PathBuf>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Subset {
    pub calls: Vec<u64>,
    /// All steps of theirs are among this many of the plan's first.
    pub steps: usize,
}

/// Text is safe to print.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Device {
    pub name: String,
    pub platform: String,
    pub driver: String,
    pub indices: [usize; 2],
    pub version: (u32, u32),
    pub(crate) is_recorded_one: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Difference {
    /// The call's position; see [`Plan::number`].
    pub seq: u64,
    pub function: String,
    /// Lines that are safe to print.
    pub(crate) text: String,
    pub(crate) refusal: Option<Refusal>,
    /// For a difference in data, the replay's first byte that differs.
    pub(crate) byte: Option<u8>,
    /// For one in a kernel's output, the call in which the program learnt of the kernel's end.
    pub(crate) output_known_at: Option<u64>,
    /// All that differs is addresses, which cannot be compared.
    pub(crate) is_in_addresses: bool,
}

/// Of a call that succeeded in the recording. Each line begins with a line break.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Refusal {
    /// As a finding words it.
    pub status: String,
    pub reasons: String,
    pub build_log: String,
}

impl Difference {
    /// Lines that are safe to print.
    pub fn text(&self) -> String {
        match &self.refusal {
            Some(Refusal { reasons, build_log, .. }) => {
                format!("{}{reasons}{build_log}", self.text)
            }
            None => self.text.clone(),
        }
    }

    pub(crate) fn new(seq: u64, function: &str, text: String) -> Difference {
        let function = function.into();
        Difference {
            seq,
            function,
            text,
            refusal: None,
            byte: None,
            output_known_at: None,
            is_in_addresses: false,
        }
    }

    pub(crate) fn in_addresses(seq: u64, function: &str) -> Difference {
        let why = "only in words that are addresses in each run; a replay translates no address \
                   that a kernel stores, except those of SVM and USM";
        Difference { is_in_addresses: true, ..Difference::new(seq, function, why.into()) }
    }

    /// Why it is no verdict.
    pub(crate) fn despite(&self, plan: &Plan, gap: &str) -> String {
        format!("#{} {} differs, but {gap}", plan.number(self.seq), self.function)
    }
}

/// An object as the replay left it: an image's pixels with no gaps, or a program's binary.
pub struct Contents {
    pub object: String,
    pub memory: Option<Memory>,
    pub bytes: Vec<u8>,
}

/// A capture of a replay, which is deleted unless it is kept.
pub struct Recording {
    folder: cltap_trace::private::TemporaryFolder,
}

impl Recording {
    pub fn path(&self) -> PathBuf {
        self.folder.path().join("replay.cltap")
    }
}

#[derive(Default)]
pub struct Outcome {
    pub device: Option<Device>,
    pub calls: u64,
    /// Transfers to the host that were compared.
    pub reads: u64,
    /// Kernels' outputs that were compared.
    pub outputs: u64,
    pub differences: Vec<Difference>,
    /// These have yet to be confirmed.
    pub(crate) output_differences: Vec<OutputDifference>,
    /// The first data that differs only in addresses. It is not among the `differences`.
    pub(crate) in_addresses: Option<Difference>,
    pub remarks: Vec<String>,
    /// The start and the end of what the driver printed or told the context. Safe to print.
    pub messages: Vec<String>,
    pub end: End,
    /// The replay's process did not exit in good order, whoever's doing that was.
    pub has_died: bool,
    pub contents: Vec<Contents>,
    pub recording: Option<Recording>,
}

pub struct Replayer {
    program: PathBuf,
    args: Vec<OsString>,
    /// The variables that attach the library, and whether every replay needs it.
    attach: Vec<(String, OsString)>,
    has_fixes: bool,
}

impl Replayer {
    /// Children are `program` with `args`. It must call [`crate::serve_if_child`] before it starts.
    pub fn new(program: PathBuf, args: Vec<OsString>) -> Replayer {
        Replayer { program, args, attach: Vec::new(), has_fixes: false }
    }

    /// Gives the variables that attach the library, which workarounds and recording need.
    pub fn with_library(self, attach: Vec<(String, OsString)>, has_fixes: bool) -> Replayer {
        Replayer { attach, has_fixes, ..self }
    }

    pub fn devices(&self) -> Result<Vec<Device>> {
        let (verdict, outcome) = self.start(&Job::default(), || Ok(None))?;
        match outcome.end {
            End::Finished => Ok(verdict.devices),
            End::Stopped(why) => cannot(why),
            _ => cannot("an OpenCL driver crashed or hung while its devices were listed"),
        }
    }

    /// Runs the capture's calls, its kernels included, and compares what they give.
    pub fn replay(&self, path: &Path, options: &Options) -> Result<(Arc<Plan>, Outcome)> {
        let cell = OnceCell::new();
        let plan = || match cell.get() {
            Some(plan) => Ok(plan),
            None => Plan::open(path).map(|plan| cell.get_or_init(|| plan)),
        };
        // The search for a device would be recorded too.
        let device = options.record_in.as_ref().map(|_| self.choose(plan()?, options));
        let job = Job::new(options, device.transpose()?, None);
        let (verdict, outcome) = self.start(&job, || Ok(Some(&**plan()?)))?;
        let mut outcome = self.confirm(outcome, plan()?, options)?;
        outcome.end = outcome.end.weighed_against(plan()?)?;
        if self.has_fixes || options.record_in.is_some() {
            self.rule_out_library(&mut outcome, plan()?, options)?;
        }
        if let (Some(gap), Some(first)) = (&plan()?.lacks_calls, outcome.differences.first()) {
            outcome.end = End::Stopped(first.despite(plan()?, gap));
            outcome.differences.clear();
        }
        if let Some(first) = outcome.in_addresses.take() {
            let blind_spot = first.despite(plan()?, &first.text);
            match outcome.end {
                End::Finished if outcome.differences.is_empty() => {
                    outcome.end = End::Stopped(blind_spot)
                }
                _ => outcome.remarks.push(blind_spot),
            }
        }
        let is_empty = outcome.reads + outcome.outputs == 0 && outcome.differences.is_empty();
        let has_no_data = verdict.ran_to_the_end && verdict.calls != 0 && !verdict.works_on_data;
        if is_empty && !has_no_data && outcome.end == End::Finished {
            outcome.end = End::Stopped(nothing_compared(plan()?, options));
        }
        Ok((plan()?.clone(), outcome))
    }

    /// cltap's library runs inside the calls to the driver, so a crash or a hang in it looks like the
    /// driver's. Only one that comes without the library too is.
    fn rule_out_library(
        &self,
        outcome: &mut Outcome,
        plan: &Arc<Plan>,
        options: &Options,
    ) -> Result<()> {
        let Some((with_library, _)) = outcome.end.failure() else { return Ok(()) };
        let skips_outputs = options.skips_outputs || options.record_in.is_some();
        let plain = Options { record_in: None, save: Vec::new(), skips_outputs, ..options.clone() };
        let replayer = Replayer::new(self.program.clone(), self.args.clone());
        let end = replayer.attempt(outcome.device.clone(), plan, &plain, None)?.end;
        let with =
            format!("{with_library} with cltap's library, which --fix, --sanitize and -o load");
        match end.failure() {
            None => {
                outcome.end =
                    End::Stopped(format!("{with}, and not without it; the fault may be cltap's"));
            }
            Some((without_library, _)) if without_library != with_library => {
                outcome.remarks.push(format!("{with}; the verdict is that of a replay without it"));
                outcome.end = end.weighed_against(plan)?;
            }
            Some(_) => {}
        }
        Ok(())
    }

    /// Replays up to a call, and gives a buffer's, an image's or an allocation's bytes then.
    pub fn contents(
        &self,
        plan: &Arc<Plan>,
        device: Option<&str>,
        until: u64,
        object: ObjectId,
    ) -> Result<Contents> {
        let device = device.map(Into::into);
        let save = vec![object.to_string()];
        let options =
            Options { device, until: Some(until), save, skips_outputs: true, ..Options::default() };
        let mut outcome = self.attempt(None, plan, &options, None)?;
        match (outcome.contents.pop(), outcome.end.weighed_against(plan)?.describe()) {
            (Some(contents), _) => Ok(contents),
            (None, why) => cannot(why.unwrap_or_else(|| "the replay stopped early".into())),
        }
    }

    pub(crate) fn choose(&self, plan: &Plan, options: &Options) -> Result<Device> {
        run::choose(self.devices()?, options.device.as_deref(), plan).or_else(cannot)
    }

    pub(crate) fn replay_on(
        &self,
        device: Option<Device>,
        plan: &Plan,
        options: &Options,
    ) -> Result<Outcome> {
        self.confirm(self.attempt(device, plan, options, None)?, plan, options)
    }

    pub(crate) fn attempt(
        &self,
        device: Option<Device>,
        plan: &Plan,
        options: &Options,
        mark: Option<u8>,
    ) -> Result<Outcome> {
        Ok(self.start(&Job::new(options, device, mark), || Ok(Some(plan)))?.1)
    }

    /// `plan` is called while the child loads the drivers. Without one, it lists their devices.
    fn start<'a>(
        &self,
        job: &Job,
        plan: impl FnOnce() -> Result<Option<&'a Plan>>,
    ) -> Result<(Verdict, Outcome)> {
        let folder = cltap_trace::private::temporary_folder_in(&std::env::temp_dir())?;
        let file = |name: &str| folder.path().join(name);
        run::write_json(&file(run::JOB), job)?;
        let progress = ProgressFile::create(&file(run::PROGRESS))?;
        let mut log = cltap_trace::private::file(&file("output"))?;

        let mut command = Command::new(&self.program);
        command.args(&self.args).env(run::FOLDER, std::path::absolute(folder.path())?);
        // Kernels print what the trace's author likes.
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(log.try_clone()?);
        let place = job.options.record_in.as_deref().map(cltap_trace::private::temporary_folder_in);
        let recording = place.transpose()?.map(|folder| Recording { folder });
        if recording.is_some() || self.has_fixes {
            command.envs(self.attach.clone()).env(launcher::FOLDER, folder.path());
            command.env(variable("record"), if recording.is_some() { "1" } else { "0" });
        }
        if let Some(recording) = &recording {
            let path = cltap_config::escape(&std::path::absolute(recording.path())?);
            let captures = if job.options.explains_refusals { "0" } else { "1" };
            command.env(variable("output"), path).env(variable("capture"), captures);
        }
        let mut child = command.spawn()?;
        let planned =
            plan().and_then(|plan| Ok((plan, run::write_json(&file(run::PLAN), &plan)?).0));
        let plan = planned.inspect_err(|_| _ = child.kill().and_then(|()| child.wait()))?;
        drop(child.stdin.take());
        let patience = job.options.timeout.unwrap_or(plan.map_or(PATIENCE * 6, |plan| {
            let usual = PATIENCE + Duration::from_nanos(plan.longest_call_ns).saturating_mul(10);
            usual.saturating_mul(if job.options.is_sanitized { 20 } else { 1 })
        }));
        let ending = supervise(child, progress.get(), patience)?;

        let mut verdict: Verdict = run::read_json(&file(run::VERDICT)).unwrap_or_default();
        let is_whole = verdict.ran_to_the_end;
        let end = match (ending, verdict.stopped.take()) {
            (_, Some(why)) => End::Stopped(why),
            (Ending::Exited(run::NO_VERDICT), _) if !verdict.is_final => {
                let place = std::env::temp_dir();
                return Err(crate::Error::unwritable(
                    &place,
                    std::io::ErrorKind::StorageFull.into(),
                ));
            }
            // Whatever was left pending may upset a driver's exit handlers.
            (ending, _) if verdict.is_final && (!is_whole || ending == Ending::Exited(0)) => {
                End::Finished
            }
            (ending, _) => End::untimely(ending, patience, progress.get(), plan, verdict.is_final),
        };
        if let Some(path) = recording.as_ref().map(Recording::path) {
            match cltap_trace::Trace::open(&path) {
                Ok(mut trace) if trace.stop().is_none() => {
                    trace.record_unwatched_ending(&path, ending, patience)?
                }
                // The library has said why, unless the replay never came to its first call.
                _ => {
                    let why = match end.failure() {
                        Some((what, _)) => what,
                        None => end.describe().unwrap_or(messages(&mut log)?.join("\n")),
                    };
                    return cannot(format!("cannot record the replay: {why}"));
                }
            }
        }
        let load = |(index, (object, memory))| {
            Ok(Contents { object, memory, bytes: fs::read(run::saved_path(folder.path(), index))? })
        };
        let outcome = Outcome {
            device: verdict.device.take(),
            calls: verdict.calls,
            reads: verdict.reads,
            outputs: verdict.outputs,
            output_differences: std::mem::take(&mut verdict.output_differences),
            differences: std::mem::take(&mut verdict.differences),
            in_addresses: None,
            remarks: std::mem::take(&mut verdict.remarks),
            messages: messages(&mut log)?,
            end,
            has_died: ending != Ending::Exited(0),
            contents: verdict.saved.drain(..).enumerate().map(load).collect::<Result<_>>()?,
            recording,
        };
        Ok((verdict, outcome))
    }
}

fn nothing_compared(plan: &Plan, options: &Options) -> String {
    let why = "every call gave the recorded result, but no data was compared: no read and no \
               captured output of a kernel holds bytes that were set";
    match options.until {
        Some(last) => format!("{why}, up to #{}", plan.number(last)),
        None if plan.is_verified || plan.has_snapshots() => why.into(),
        None => format!("{why}; with --verify, a capture has outputs of any size"),
    }
}

fn supervise(mut child: Child, progress: &Progress, patience: Duration) -> Result<Ending> {
    sys::adopt(&child);
    let began = Instant::now();
    let mut steps = 0;
    let mut last_step_at = began;
    loop {
        // A driver takes its time to start, and a short timeout is not meant for the replay's own work.
        let at_least = if progress.is_at_own_work.load(Ordering::Relaxed) {
            PATIENCE * 6
        } else if steps == 0 {
            PATIENCE
        } else {
            Duration::ZERO
        };
        if let Some(status) = child.try_wait()? {
            return Ok(status.into());
        } else if progress.steps() != steps {
            steps = progress.steps();
            last_step_at = Instant::now();
        } else if last_step_at.elapsed() > patience.max(at_least) {
            child.kill()?;
            child.wait()?;
            return Ok(Ending::KilledForStall);
        }
        let pause = began.elapsed() / 100;
        std::thread::sleep(pause.clamp(Duration::from_millis(1), Duration::from_millis(20)));
    }
}

/// The first lines tell what went wrong first, and the last ones why a driver gave up.
fn messages(log: &mut File) -> Result<Vec<String>> {
    const END_BYTES: u64 = 1500;
    let length = log.metadata()?.len();
    let mut text = Vec::new();
    log.rewind()?;
    log.take(END_BYTES).read_to_end(&mut text)?;
    if length > 2 * END_BYTES {
        text.extend(b"\n...\n");
        log.seek(SeekFrom::Start(length - END_BYTES))?;
    }
    log.take(END_BYTES).read_to_end(&mut text)?;
    let text = String::from_utf8_lossy(&text).replace('\t', "  ");
    Ok(text.lines().filter(|line| !line.trim().is_empty()).map(printable).collect())
}

impl Recording {
    /// Gives it this name, which must be in the folder that it was recorded in.
    pub fn keep(self, path: &Path) -> Result<()> {
        Ok(fs::rename(self.path(), path)?)
    }
}
