//! Keeps track of which of `cltap.toml`'s patterns have matched, so that the others can be named.

use std::sync::LazyLock;

use cltap_config::{Settings, launcher, patterns};
use dashmap::DashSet;

use super::say_once;
use crate::{log, process, sys};

static MATCHED: LazyLock<DashSet<String>> = LazyLock::new(DashSet::new);

/// Gives `has_matched` back. A launcher hears of it, since it speaks for all of a run's processes.
pub fn note_match(fix: &str, pattern: &str, has_matched: bool) -> bool {
    let key = has_matched.then(|| patterns::key(fix, pattern));
    if let Some(key) = key.filter(|key| !MATCHED.contains(key)) {
        _ = launcher::folder().map(|folder| std::fs::write(folder.join(&key), ""));
        MATCHED.insert(key);
    }
    has_matched
}

pub fn name_unmatched_at_exit(settings: &Settings) {
    extern "C" fn name_them() {
        log::guard(|| {
            let settings = &process::existing()?.settings;
            patterns::unmatched(settings, |key| MATCHED.contains(key))
                .into_iter()
                .for_each(say_once);
            Some(())
        });
    }
    if !settings.fixes.is_empty() && launcher::folder().is_none() {
        sys::at_exit(name_them);
    }
}
