//! The library's own messages, on standard error, filtered by `CLTAP_LOG`.

use std::io::Write;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use cltap_trace::NoCancellation;
use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::{Event, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::sys;

/// Writes each message in one piece. The stock layer has a thread-local buffer: a message from an
/// exit handler would find that destroyed, and abort the program.
struct Lines;

impl<S: Subscriber> Layer<S> for Lines {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        event.record(&mut |_: &Field, message: &dyn std::fmt::Debug| {
            // Names of files and kernels must not reach the terminal as commands.
            let line = format!("{message:?}\n")
                .replace(|c: char| c.is_control() && !"\n\t".contains(c), "\u{fffd}");
            let _uncancelled = NoCancellation::begin();
            _ = std::io::stderr().write_all(line.as_bytes());
        });
    }
}

pub fn init() {
    static INIT: Once = Once::new();
    INIT.call_once(|| {
        let level = std::env::var("CLTAP_LOG").ok().and_then(|level| level.parse().ok());
        let filtered = tracing_subscriber::registry().with(level.unwrap_or(LevelFilter::INFO));
        _ = tracing::subscriber::set_global_default(filtered.with(Lines));
        // This library has its own copy of std, so a Rust program keeps its hook.
        panic::set_hook(Box::new(|fault| {
            static SAID: AtomicBool = AtomicBool::new(false);
            if !SAID.swap(true, Ordering::Relaxed) {
                tracing::error!(
                    "cltap: recording is off after a fault in cltap; the program runs on: {fault}"
                );
            }
        }));
    });
}

/// [`guard`] for rare work, which may use files or much stack, and need not lie inside a call.
#[inline(always)]
pub fn guard_rare<T>(work: impl FnOnce() -> T) -> Option<T> {
    let _hidden = sys::Visibility::hidden();
    let _uncancelled = NoCancellation::begin();
    guard(|| sys::on_spare_stack(work))
}

/// Runs our own code, which must never unwind into C. A panic ends recording.
#[inline(always)]
pub fn guard<T>(work: impl FnOnce() -> T) -> Option<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).map_err(|_| stop_recording()).ok()
}

#[cold]
fn stop_recording() {
    if let Some(sink) = super::Process::existing().and_then(|process| process.sink) {
        sink.stop(cltap_trace::Stop::Fault, None);
    }
}
