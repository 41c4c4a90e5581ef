//! `cltap run`: starts the program, follows its traces from outside, and reports.

mod finish;
mod follower;
mod nothing;
mod output;
mod report;
mod truncation;
mod verdict;

use std::ffi::OsString;
use std::io;
use std::process::{Command, ExitCode};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use cltap_config::{OnStall, Settings, launcher, patterns};
use cltap_trace::Ending;

pub use self::finish::pack_if_quick;
use self::follower::Follower;
use crate::attach::{self, Via};
use crate::gate::FailOn;
use crate::options::LibraryOptions;
use crate::sys::{self, Supervisor};
use crate::{library, say};

/// How often the traces are looked at.
const TICK: Duration = Duration::from_millis(50);

/// Run a program, record its OpenCL calls, and report what went wrong
#[derive(clap::Args)]
pub struct Args {
    /// How the library gets in
    #[arg(long, value_enum, default_value_t)]
    pub via: Via,
    #[command(flatten)]
    pub options: LibraryOptions,
    /// Turn the program's exit status 0 into 1 on a finding of this severity or worse, or else into 2 if the run was not checked to its end
    #[arg(long, value_enum)]
    pub fail_on: Option<FailOn>,
    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    pub command: Vec<OsString>,
}

pub fn main(args: Args) -> Result<ExitCode> {
    let (settings, variables) = args.options.resolve()?;
    ensure!(
        settings.record || args.fail_on.is_none(),
        "--fail-on has nothing to check while recording is off (--no-record, CLTAP_RECORD or `record` in cltap.toml)"
    );
    let folder = library::scratch_folder().context("cannot make a temporary folder")?;
    let mut command = Command::new(sys::as_a_shell_finds(&args.command[0]));
    command.args(&args.command[1..]).envs(attach::variables(args.via)?);
    // Without a file here, the program must not pick up one where it runs.
    command.env("CLTAP_CONFIG", "").envs(variables).env(launcher::FOLDER, folder.path());
    let output = output::Output::prepare(&settings, &args.command, folder.path())?;
    command.env(cltap_config::variable("output"), output.template());

    let handed_down = sys::hand_down_variables(&command, folder.path());

    // A thread of the lowest priority starves on a busy machine, and would hold up the run's end.
    let yields = !sys::is_saturated();
    let supervisor = match Supervisor::spawn(&mut command) {
        Ok(supervisor) => supervisor,
        Err(error) => {
            say(format_args!("cannot run {}: {error}", args.command[0].display()));
            return Ok(if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 }.into());
        }
    };
    let mut follower = Follower::new(folder.path(), &output, &settings);
    let pid = supervisor.pid();
    let ending = supervise(supervisor, &mut follower, &settings, yields)?;
    follower.discover();
    follower.forget_blanks();
    let lacked_platform = follower.lacked_platform;
    let left_running = match args.fail_on {
        Some(_) if ending == Ending::Exited(0) => follower.left_running(finish::STRAGGLERS),
        _ if settings.record && follower.processes() == 0 => follower.left_running(Duration::ZERO),
        _ => Vec::new(),
    };
    let processes = follower.processes();
    let mut traces = finish::all(follower, pid, ending);
    output.name_one_of(&mut traces, folder.path());
    if processes == 0 && settings.record {
        let no_platform = lacked_platform.then(nothing::no_platform);
        say(no_platform.unwrap_or_else(|| nothing::explain(&args, ending, &left_running, &output)));
    }
    if let Some(earlier) = output.earlier_trace() {
        say(format_args!("{} is still an earlier run's trace", earlier.display()));
    }
    if processes > 0 {
        for line in patterns::unmatched(&settings, |key| folder.path().join(key).exists()) {
            say(line);
        }
    }
    report::print(&traces, settings.notes);
    nothing::broken_drivers(&traces).into_iter().for_each(say);
    for trace in traces.iter().filter(|trace| trace.was_truncated) {
        say(truncation::explain(&trace.path, ending));
    }

    let status = match (ending, args.fail_on) {
        (Ending::Exited(0), Some(fail_on)) => {
            verdict::status(fail_on, &traces, processes, &left_running).into()
        }
        _ => ending.shell_status().unwrap_or(launcher::STALLED_STATUS.into()),
    };
    drop((handed_down, folder));
    if let Ending::Signaled(signal) = ending {
        sys::die_if_asked_by(signal);
    }
    Ok(sys::exit_code(status))
}

/// Waits for the program while a thread checks its traces, at the lowest priority if it `yields`.
fn supervise(
    mut supervisor: Supervisor,
    follower: &mut Follower<'_>,
    settings: &Settings,
    yields: bool,
) -> Result<Ending> {
    // Most short programs are over before there is anything to follow.
    if let Some(ending) = supervisor.wait(TICK)? {
        return Ok(ending);
    }
    let (stop, stopped) = mpsc::channel::<()>();
    let (stall, stalls) = mpsc::channel();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            if yields {
                sys::lower_priority();
            }
            let mut pause = Duration::ZERO;
            while stopped.recv_timeout(pause) == Err(mpsc::RecvTimeoutError::Timeout) {
                pause = if follower.follow() { Duration::ZERO } else { TICK };
                if settings.on_stall == OnStall::Kill {
                    follower.kill_stalled(|| _ = stall.send(()));
                }
            }
        });
        // Dropping it, on any way out, ends the thread.
        let _stop = stop;
        let mut stalled = false;
        loop {
            let ending = supervisor.wait(TICK)?;
            stalled |= stalls.try_recv().is_ok();
            match ending {
                Some(ending) => return Ok(if stalled { Ending::KilledForStall } else { ending }),
                None if stalled => supervisor.kill(),
                None => {}
            }
        }
    })
}
