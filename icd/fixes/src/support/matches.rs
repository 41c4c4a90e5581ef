//! Keeps track of which of `cltap.toml`'s patterns have matched, so that the others can be named.

use std::sync::OnceLock;

use cltap_config::{Settings, launcher, patterns};
use cltap_core::call::{PerProcess, Process, log};
use cltap_core::sys;
use dashmap::DashSet;

use super::say_once;

static MATCHED: PerProcess<DashSet<String>> = PerProcess::new();

/// The pattern has matched. A launcher hears of it, since it speaks for all of a run's processes.
pub fn note_match(fix: &str, pattern: &str) {
    let key = patterns::key(fix, pattern);
    if MATCHED.contains(&key) {
        return;
    }
    if let Some(folder) = launcher::folder() {
        _ = std::fs::write(folder.join(&key), "");
    }
    MATCHED.insert(key);
}

pub fn name_unmatched_at_exit(settings: &Settings) {
    /// A forked child does not know what has matched in its parent, so it says nothing.
    static FIRST_PROCESS: OnceLock<u32> = OnceLock::new();
    extern "C" fn name_them() {
        let is_first = FIRST_PROCESS.get() == Some(&std::process::id());
        log::guard(|| {
            if is_first && let Some(process) = Process::existing() {
                for message in patterns::unmatched(&process.settings, |key| MATCHED.contains(key)) {
                    say_once(message);
                }
            }
        });
    }
    if !settings.fixes.is_empty() && launcher::folder().is_none() {
        FIRST_PROCESS.get_or_init(std::process::id);
        sys::at_exit(name_them);
    }
}
