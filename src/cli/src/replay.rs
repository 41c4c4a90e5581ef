//! `cltap replay`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use cltap_config::Settings;
use cltap_hazards::{KernelChecks, Severity, plural};
use cltap_model::{Numbering, ObjectId};
use cltap_replay::files::{self, Number, Shape};
use cltap_replay::{End, Floats, Options, Outcome, Plan, Recording, Replayer, Tolerance};
use cltap_trace::Trace;
use cltap_trace::Writing;

use crate::attach::{self, Via};
use crate::destination::{self, folder_for};
use crate::gate;
use crate::options::{LibraryOptions, SanitizeOptions};
use crate::progress::Progress;
use crate::{COULD_NOT, say};

/// Run a capture's calls and kernels again, and compare; exits with 1 on a difference
#[derive(clap::Args)]
pub struct Args {
    /// A trace from `cltap run --capture`. Its kernels are code: replay only what you trust
    #[arg(value_name = "FILE", required_unless_present = "list_devices")]
    file: Option<PathBuf>,
    #[command(flatten)]
    replay: ReplayOptions,
    /// Apply workarounds; `cltap explain` lists them
    #[arg(long, value_name = "NAME,...")]
    fix: Vec<String>,
    #[command(flatten)]
    kernels: SanitizeOptions,
    /// Stop after this call
    #[arg(long, value_name = "SEQ")]
    until: Option<u64>,
    /// Record the replay as a capture, and check that for hazards
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// With -o: probe actively, and keep every kernel's output for `cltap diff`
    #[arg(long, requires = "output")]
    verify: bool,
    /// Write an object as the replay leaves it, such as mem#3=out.png; also .npy, or raw bytes
    #[arg(long, value_name = "OBJECT=FILE", value_parser = object_and_file)]
    save: Vec<(ObjectId, PathBuf)>,
    #[command(flatten)]
    shape: ShapeOptions,
    /// Report every difference, and go on after a call fails
    #[arg(long)]
    all: bool,
    /// Print every note, not only those that bear on an error or a warning
    #[arg(long)]
    notes: bool,
    /// List the devices that --device can name
    #[arg(long, exclusive = true)]
    list_devices: bool,
}

/// What `replay` and `reduce` share.
#[derive(clap::Args)]
pub struct ReplayOptions {
    /// An index, or part of a device's or a platform's name [default: the recorded one, or the first]
    #[arg(long, value_name = "NAME_OR_INDEX")]
    device: Option<String>,
    #[command(flatten)]
    tolerance: ToleranceOptions,
    /// How long a call may take [default: 10, plus ten times the longest recorded call]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
}

#[derive(clap::Args)]
pub struct ToleranceOptions {
    /// Let floats differ by this share of the larger, or by this much below 1, such as 1e-5
    #[arg(long, value_name = "ERROR", default_value_t = 0.0, value_parser = error_bound)]
    tolerance: f64,
    /// What buffers hold, for --tolerance [default: what their kernels take them for, or f32]
    #[arg(long, value_name = "f16|f32|f64", value_parser = floats)]
    floats: Option<Floats>,
}

/// How a buffer becomes an array or a picture.
#[derive(clap::Args)]
pub struct ShapeOptions {
    /// The numbers in a buffer that is written as .npy or .png: u8 to u64, i8 to i64, f16 to f64
    #[arg(long = "type", value_name = "TYPE", default_value = "u8")]
    number: Number,
    /// The numbers in each of its items
    #[arg(long, value_name = "N", default_value_t = 1)]
    channels: u64,
    /// The items in each of its rows
    #[arg(long, value_name = "N")]
    width: Option<u64>,
}

fn object_and_file(text: &str) -> Result<(ObjectId, PathBuf), String> {
    let (object, file) =
        text.split_once('=').ok_or("expected OBJECT=FILE, such as mem#3=out.png")?;
    Ok((object.parse()?, file.into()))
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero()).ok_or("expected a positive number of seconds")
}

fn error_bound(text: &str) -> Result<f64, &'static str> {
    let bound = text.parse().ok().filter(|bound| (0.0..f64::INFINITY).contains(bound));
    bound.ok_or("expected a number of 0 or more, such as 1e-5")
}

fn floats(text: &str) -> Result<Floats, &'static str> {
    let all = [("f16", Floats::Half), ("f32", Floats::Float), ("f64", Floats::Double)];
    all.into_iter().find(|one| one.0 == text).map(|one| one.1).ok_or("expected f16, f32 or f64")
}

impl ReplayOptions {
    pub fn get(&self) -> Options {
        let device = self.device.clone();
        let tolerance = self.tolerance.get();
        Options { device, tolerance, timeout: self.timeout, ..Options::default() }
    }
}

impl ToleranceOptions {
    pub fn get(&self) -> Tolerance {
        Tolerance { error: self.tolerance, buffers: self.floats }
    }
}

impl ShapeOptions {
    pub fn get(&self) -> Shape {
        Shape { number: self.number, channels: self.channels, width: self.width }
    }
}

/// A replayer of `file`, with the library at hand if a workaround is on or it `records`.
pub fn replayer(
    file: &Path,
    library: &LibraryOptions,
    records: bool,
) -> Result<(Replayer, Settings)> {
    let (settings, variables) = library.resolve()?;
    // A recording of the child so names a command that does the same.
    let replayer = Replayer::new(std::env::current_exe()?, vec!["replay".into(), file.into()]);
    if !records && settings.fixes.is_empty() {
        return Ok((replayer, settings));
    }
    let variables = [attach::variables(Via::Auto)?, variables].concat();
    Ok((replayer.with_library(variables, !settings.fixes.is_empty()), settings))
}

pub fn keep(recording: Recording, output: &Path) -> Result<()> {
    let name = || output.display().to_string();
    let packed =
        crate::run::pack_if_quick(&recording.path(), Default::default(), &Progress::default());
    packed.and_then(|packed| packed.replace_original()).with_context(name)?;
    recording.keep(output).with_context(name)
}

pub fn main(args: Args) -> Result<ExitCode> {
    let library = LibraryOptions {
        fix: args.fix.clone(),
        verify: args.verify,
        kernels: args.kernels.clone(),
        ..Default::default()
    };
    let Some(file) = &args.file else {
        let devices = Replayer::new(std::env::current_exe()?, Vec::new()).devices()?;
        for (index, device) in devices.iter().enumerate() {
            writeln!(
                io::stdout(),
                "{index}  {} ({}, driver {})",
                device.name,
                device.platform,
                device.driver
            )?;
        }
        return Ok(ExitCode::SUCCESS);
    };
    for (_, path) in &args.save {
        destination::check(path, Writing::Other, &[file])?;
    }
    // What the checks find goes into a trace, wanted or not.
    let records = args.output.is_some() || args.kernels.sanitize.is_some();
    let (replayer, settings) = replayer(file, &library, records)?;
    let record_in = args.output.as_deref().map(|output| folder_for(output, file)).transpose()?;
    let named = || file.display().to_string();
    let options = Options {
        until: args.until.map(|last| position(file, last)).transpose().with_context(named)?,
        save: args.save.iter().map(|save| save.0.to_string()).collect(),
        keep_going: args.all || records,
        record_in: record_in.or_else(|| records.then(std::env::temp_dir)),
        is_sanitized: records && settings.sanitize.is_some(),
        ..args.replay.get()
    };
    let (plan, mut outcome) = replayer.replay(file, &options).with_context(named)?;
    if outcome.refusals(args.all).next().is_some() {
        let explained = self::replayer(file, &library, true).and_then(|(replayer, _)| {
            Ok(replayer.explain_refusals(&mut outcome, &plan, &options, args.all)?)
        });
        outcome.remarks.extend(explained.err().map(|why| format!("no reason is known: {why}")));
    }

    let mut text = report(&plan, &outcome, args.all);
    let mut failed = !outcome.differences.is_empty();
    let mut doubt = None;
    if let Some(recording) = outcome.recording.take() {
        let (trace, _temporary) = match &args.output {
            Some(output) => keep(recording, output).map(|()| (output.clone(), None))?,
            None => (recording.path(), Some(recording)),
        };
        let name = args.output.as_ref().unwrap_or(file).display();
        if outcome.has_died && matches!(outcome.end, End::Stopped(_)) {
            // The findings would put that death down to the driver or the program.
            text += &format!("{name}: not checked, since the replay itself failed\n");
        } else {
            let mut findings = crate::check::check(&trace, &settings)?;
            for refusal in outcome.refusals(args.all) {
                findings.findings.retain(|finding| !refusal.is_explained_by(finding, &plan));
            }
            if args.output.is_none() {
                findings.refer_to_capture(Trace::open(&trace)?, Trace::open(file)?)?;
            }
            failed |= findings.worst() == Some(Severity::Error);
            doubt = gate::why_not_passed(&findings).filter(|_| options.is_sanitized);
            let (found, tally) = findings.findings_text_and_tally(args.notes || settings.notes);
            text += &found;
            for line in findings.kernel_checks.iter().flat_map(KernelChecks::summary) {
                text += &format!("{line}\n");
            }
            text += &format!("{name}: {tally}\n");
        }
    }
    for (contents, (_, path)) in outcome.contents.iter().zip(&args.save) {
        let image = contents.memory.and_then(|memory| memory.image);
        files::write(path, &contents.bytes, image.as_ref(), args.shape.get())?;
        text += &format!("{} is in {}\n", contents.object, path.display());
    }
    crate::print(&text)?;
    Ok(match outcome.end {
        End::Finished => match doubt.filter(|_| !failed) {
            Some(why) => {
                say(format_args!("{}: no verdict: {why}", named()));
                COULD_NOT
            }
            None => u8::from(failed),
        },
        End::Crashed { .. } | End::Hung { .. } | End::BrokeRule { .. } => 1,
        End::Stopped(why) => {
            say(format_args!("{}: {why}", named()));
            if failed { 1 } else { COULD_NOT }
        }
    }
    .into())
}

/// Where the call with this number is in the capture, or else the last one before it.
fn position(file: &Path, number: u64) -> Result<u64> {
    Ok(Numbering::of(Trace::open(file)?)?.seq_through(number))
}

fn report(plan: &Plan, outcome: &Outcome, all: bool) -> String {
    let mut text = String::new();
    if !outcome.messages.is_empty() {
        text += &format!("messages from the replay:\n  {}\n", outcome.messages.join("\n  "));
    }
    for difference in outcome.differences.iter().take(if all { usize::MAX } else { 1 }) {
        let lines = difference.text().replace('\n', "\n  ");
        let number = plan.number(difference.seq);
        text += &format!("difference at #{number} {}: {lines}\n", difference.function);
    }
    for line in plan.remarks.iter().chain(&outcome.remarks) {
        text += &format!("note: {line}\n");
    }
    let counts = [(outcome.reads, "read"), (outcome.outputs, "kernel output")];
    let counts = counts.into_iter().filter(|count| count.0 != 0);
    let compared =
        counts.map(|(count, what)| plural(count, what)).collect::<Vec<_>>().join(" and ");
    let verdict = match (&outcome.end, outcome.differences.len()) {
        (End::Stopped(_), 0) if outcome.calls == 0 => return text,
        (End::Crashed { .. } | End::Hung { .. } | End::BrokeRule { .. }, _) => {
            return text + &outcome.end.describe().unwrap_or_default().replace('\n', "\n  ") + "\n";
        }
        (End::Stopped(_), 0) if compared.is_empty() => "nothing was compared".into(),
        (End::Stopped(_), 0) => "no verdict".into(),
        (_, 0) if compared.is_empty() => {
            "the capture holds no data, and the calls' results are all equal to the recording"
                .into()
        }
        (_, 0) => "all equal to the recording".into(),
        (_, count) => plural(count as u64, "difference"),
    };
    let device = outcome.device.as_ref().map_or("", |device| &device.name);
    let recorded = plan.device.as_ref().filter(|recorded| recorded.name.trim() != device);
    let recorded = recorded.map(|one| format!(" (recorded on {})", one.name)).unwrap_or_default();
    let calls = plural(outcome.calls, "call");
    let compared =
        if compared.is_empty() { compared } else { format!(", and compared {compared}") };
    text + &format!("replayed {calls} on {device}{recorded}{compared}: {verdict}\n")
}
