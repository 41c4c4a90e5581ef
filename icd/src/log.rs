//! The library's own messages, on standard error, filtered by `CLTAP_LOG`.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use tracing::level_filters::LevelFilter;

pub fn init() {
    static INIT: Once = Once::new();
    INIT.call_once(|| {
        let level = std::env::var("CLTAP_LOG").ok().and_then(|level| level.parse().ok());
        let format = tracing_subscriber::fmt().without_time().with_level(false).with_target(false);
        _ = format
            .with_max_level(level.unwrap_or(LevelFilter::INFO))
            .with_writer(std::io::stderr)
            .try_init();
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
