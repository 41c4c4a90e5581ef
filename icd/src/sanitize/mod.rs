//! `--sanitize`: launches a twin with checks in place of each kernel, and notes what that reports.
//!
//! The program's own programs and kernels stay as they are, so its queries and its binaries do too.
//! `cltap-sanitize` writes the twins. Every call from here goes by [`Route::DIRECT`].
//!
//! [`Route::DIRECT`]: cltap_core::call::Route::DIRECT

mod allocations;
mod arguments;
mod cells;
mod contexts;
mod launch;
mod launches;
mod layout;
mod memories;
mod pages;
mod programs;
mod reports;
mod shadows;
mod twins;
mod unset;
mod variants;

use cltap_api::Kind;
use cltap_config::Settings;
use cltap_core::call::{Link, thread};
use cltap_core::state::Need;
use cltap_core::sys;
use cltap_sanitize::Clang;
use cltap_trace::Note;
use cltap_trace::sanitized::{Checks, Coverage, Gap, Sanitized};

pub const NEEDS: [Need; 5] = [
    Need::Commands,
    Need::Counts(Kind::Mem),
    Need::Counts(Kind::Program),
    Need::Counts(Kind::Kernel),
    Need::Counts(Kind::Sampler),
];

struct Sanitizer {
    checks: Checks,
    clang: Result<Clang, Gap>,
}

/// Outermost first.
pub fn links(settings: &Settings, checks: Checks) -> Vec<Link> {
    let path = settings.find_clang().inspect_err(|cause| tracing::error!("cltap: {cause}"));
    let clang = path.map(|path| Clang { path, run: sys::run_unseen }).map_err(|_| Gap::NoClang);
    let sanitizer = Box::leak(Box::new(Sanitizer { checks, clang }));
    let mut links = vec![
        Link::hook(contexts::Ends),
        Link::hook(programs::Programs(sanitizer)),
        Link::hook(arguments::Recorder),
        Link::hook(allocations::Recorder),
        Link::hook(reports::Waits),
        Link::hook(launches::Launches(sanitizer)),
    ];
    let has_blank_buffers = !settings.fixes.contains(&"zero-init");
    links.extend((checks.uninitialised && has_blank_buffers).then(|| Link::hook(unset::Writes)));
    links
}

/// Says that the checks are on, even if no kernel is ever launched.
pub fn first_note(checks: Checks) -> Note {
    Note::Sanitized(Box::new(Sanitized::Coverage(Coverage { checks, ..Coverage::default() })))
}

fn note(sanitized: Sanitized) {
    thread::note(&Note::Sanitized(Box::new(sanitized)));
}
