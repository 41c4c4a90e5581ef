//! The library's imports run one way. Crate boundaries hold most of that, and these tests the rest.

use std::fs;

use cltap_test_support::{files_under, repository};

/// The files of a folder whose code has this word in it, by their paths from the repository.
fn files_that_name(folder: &str, word: &str) -> Vec<String> {
    let files = files_under(&repository().join(folder));
    assert!(!files.is_empty(), "{folder} has moved");
    let has_word = |file: &std::path::PathBuf| {
        let source = fs::read_to_string(file).unwrap();
        let mut code = source.lines().filter(|line| !line.trim_start().starts_with("//"));
        code.any(|line| line.contains(word))
    };
    let paths = files.into_iter().filter(has_word);
    paths.map(|file| file.strip_prefix(repository()).unwrap().display().to_string()).collect()
}

fn assert_does_not_use(folder: &str, modules: &[&str]) {
    assert_eq!(files_that_name(folder, "super::super"), [""; 0], "name it from `crate`");
    for module in modules {
        // The second and third are for `use crate::{first, second}`.
        for path in [format!("crate::{module}"), format!("{{{module},"), format!(" {module}}};")] {
            assert_eq!(files_that_name(folder, &path), [""; 0], "{folder} uses {module}");
        }
    }
}

#[test]
fn each_layer_of_the_core_uses_only_those_below_it() {
    assert_does_not_use("icd/core/src/sys", &["call", "state"]);
    assert_does_not_use("icd/core/src/call", &["state"]);
}

#[test]
fn observers_capture_and_kernel_checks_use_neither_each_other_nor_the_entry_points() {
    assert_does_not_use("icd/src/observe", &["capture", "sanitize", "attach"]);
    assert_does_not_use("icd/src/capture", &["observe", "sanitize", "attach"]);
    assert_does_not_use("icd/src/sanitize", &["observe", "capture", "attach"]);
}

#[test]
fn only_the_file_that_assembles_the_hooks_uses_them() {
    for hooks in ["cltap_fixes", "observe::", "capture::", "sanitize::"] {
        assert_eq!(files_that_name("icd/src/attach", hooks), ["icd/src/attach/hooks.rs"]);
    }
    for folder in ["icd/src/observe", "icd/src/capture", "icd/src/sanitize"] {
        assert_eq!(files_that_name(folder, "cltap_fixes"), [""; 0]);
    }
}
