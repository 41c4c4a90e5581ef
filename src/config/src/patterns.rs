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
    let (sections, mut messages) = (&settings.sections, Vec::new());
    let mut check = |fix: &str, texts: &[String], what: &str| {
        let idle = texts
            .iter()
            .filter(|text| settings.fixes.contains(&fix) && !has_matched(&key(fix, text)));
        messages.extend(idle.map(|text| format!("{fix}: {text:?} matched no {what}")));
    };
    for entry in &sections.build_options {
        check("build-options", entry.contains.as_slice(), "source that was built");
        check("build-options", &entry.remove, "option of a build");
    }
    let filter = &sections.device_filter;
    for list in [&filter.only, &filter.hide, &filter.first] {
        check("device-filter", list, "device");
    }
    for entry in &sections.local_size {
        check("local-size", std::slice::from_ref(&entry.kernel), "kernel that was launched");
    }
    for entry in &sections.override_info {
        check("override-info", entry.device.as_slice(), "device that was asked for these values");
    }
    for entry in &sections.replace_source {
        check("replace-source", std::slice::from_ref(&entry.contains), "source of a program");
    }
    messages
}
