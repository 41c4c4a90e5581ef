//! The texts with which workarounds' sections pick sources, kernels and devices. One that matches
//! nothing is most likely a typo, and would otherwise look like a workaround that did not help.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::Settings;

/// Names a pattern alike in every process, and suits a file's name.
pub fn key(fix: &str, text: &str) -> String {
    let mut hasher = DefaultHasher::new();
    text.hash(&mut hasher);
    format!("{fix}-{:x}", hasher.finish())
}

/// A message for each pattern of the workarounds that are on, unless its [`key`] `has_matched`.
pub fn unmatched(settings: &Settings, has_matched: impl Fn(&str) -> bool) -> Vec<String> {
    let mut messages = Vec::new();
    for table in settings.tables.iter().filter(|table| settings.fixes.contains(&table.fix)) {
        for (text, what) in &table.patterns {
            if !has_matched(&key(table.fix, text)) {
                messages.push(format!("{}: {text:?} matched no {what}", table.fix));
            }
        }
    }
    messages
}
