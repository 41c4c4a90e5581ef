//! Prints findings from inside the process, for a library that was attached by hand.

use std::sync::OnceLock;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender};
use std::time::{Duration, Instant};

use cltap_config::{OnStall, Settings, launcher};
use cltap_core::call::{PerProcess, log, thread};
use cltap_core::sys;
use cltap_hazards::{Checker, Vitals};
use cltap_trace::{Ending, Sink, Trace};

const PAUSE: Duration = Duration::from_millis(100);
/// How long an exit waits for a check that is behind.
const EXIT_PATIENCE: Duration = Duration::from_secs(5);
/// How long the start waits for the thread, which cannot begin while the program is in `dlopen`.
const START_PATIENCE: Duration = Duration::from_millis(20);

/// The checking thread, once it runs.
static CHECKING: PerProcess<OnceLock<std::thread::Thread>> = PerProcess::new();
/// Asks for the last report, and carries the way to say that it is out.
static FINISH: PerProcess<OnceLock<Sender<SyncSender<()>>>> = PerProcess::new();

pub fn start(sink: &'static Sink, settings: &Settings) {
    let path = sink.path();
    tracing::info!("cltap: recording to {}", path.display());
    let Ok(trace) = Trace::open(path) else { return };
    let (finish, requests) = mpsc::channel();
    let settings = settings.clone();
    // So that the report covers the calls of the program's exit handlers.
    sys::at_the_very_end(report_at_exit);
    if thread::spawn("cltap-check", move || _ = follow(trace, sink, &settings, &requests)) {
        _ = FINISH.set(finish);
        // A driver may hang in its constructor, with the lock of `dlopen` held. A thread needs that
        // lock to begin, and for each thread-local with a destructor, such as a channel's wait has.
        let began = Instant::now();
        while CHECKING.get().is_none() && began.elapsed() < START_PATIENCE {
            std::thread::yield_now();
        }
    }
}

fn follow(
    trace: Trace,
    sink: &Sink,
    settings: &Settings,
    requests: &Receiver<SyncSender<()>>,
) -> Option<()> {
    CHECKING.get_or_init(std::thread::current);
    sys::lower_priority();
    let path = sink.path().display();
    let mut checker = Checker::new(trace, &settings.suppress).ok()?;
    let done = loop {
        let behind = checker.follow();
        if let Some(sighting) = checker.watch(own_vitals) {
            sink.record_sighting(sighting);
        }
        let kill = settings.on_stall == OnStall::Kill && checker.is_stalled();
        print(&checker.announce());
        if kill {
            tracing::warn!("cltap: ending the stalled program; the trace is {path}");
            sink.record_ending(Ending::KilledForStall);
            sys::exit_at_once(launcher::STALLED_STATUS);
        } else if let Ok(done) = requests.try_recv() {
            break done;
        } else if !behind {
            std::thread::park_timeout(PAUSE);
        }
    };
    let report = checker.finish(|_| {});
    if checker.is_blank() && std::fs::remove_file(sink.path()).is_ok() {
        tracing::info!("cltap: no call was recorded, so {path} is removed");
        return done.send(()).ok();
    }
    let (findings, tally) = report.findings_text_and_tally(settings.notes);
    print(&findings);
    tracing::info!("cltap: {} in {path}: {tally}", cltap_hazards::plural(report.calls, "call"));
    _ = done.send(());
    None
}

/// Whatever stops the process stops this thread too.
fn own_vitals() -> Vitals {
    Vitals { processor_time: cltap_trace::processor_time(std::process::id()), ..Vitals::default() }
}

fn print(findings: &str) {
    if !findings.is_empty() {
        tracing::warn!("{}", findings.trim_end());
    }
}

extern "C" fn report_at_exit() {
    log::guard_rare(|| {
        let Some(finish) = FINISH.get() else { return };
        let (done, wait) = mpsc::sync_channel(1);
        let ask = || {
            let is_asked = finish.send(done).is_ok();
            CHECKING.get().into_iter().for_each(std::thread::Thread::unpark);
            is_asked
        };
        let is_behind = cltap_trace::other_threads_were_killed()
            || (ask() && wait.recv_timeout(EXIT_PATIENCE) == Err(RecvTimeoutError::Timeout));
        if is_behind {
            tracing::warn!(
                "cltap: the check is behind the program; `cltap check` gives the findings"
            );
        }
    });
}
