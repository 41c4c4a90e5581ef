//! The library's own messages, on standard error, filtered by `CLTAP_LOG`.

use std::io::Write;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

/// Writes each message in one piece. It has no thread-local buffer, as `tracing-subscriber` has:
/// a message from an exit handler would find that destroyed, and abort the program.
struct Lines(LevelFilter);

impl Subscriber for Lines {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        *metadata.level() <= self.0
    }

    fn event(&self, event: &Event<'_>) {
        event.record(&mut |_: &Field, message: &dyn std::fmt::Debug| {
            // Names of files and kernels must not reach the terminal as commands.
            let line = format!("{message:?}\n")
                .replace(|c: char| c.is_control() && !"\n\t".contains(c), "\u{fffd}");
            _ = std::io::stderr().write_all(line.as_bytes());
        });
    }

    // The library makes no spans.
    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }
    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

pub fn init() {
    static INIT: Once = Once::new();
    INIT.call_once(|| {
        let level = std::env::var("CLTAP_LOG").ok().and_then(|level| level.parse().ok());
        _ = tracing::subscriber::set_global_default(Lines(level.unwrap_or(LevelFilter::INFO)));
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

/// Runs our own code, which must never unwind into C. A panic ends recording.
#[inline(always)]
pub fn guard<T>(work: impl FnOnce() -> T) -> Option<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).map_err(|_| stop_recording()).ok()
}

#[cold]
fn stop_recording() {
    if let Some(recording) =
        crate::process::existing().and_then(|process| process.recording.as_ref())
    {
        recording.sink.stop(cltap_trace::Stop::Fault, None);
    }
}
