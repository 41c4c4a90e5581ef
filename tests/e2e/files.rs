//! Names of traces, settings, and files that are not what they should be.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;

use cltap_test_support::{Sandbox, program};

#[test]
fn traces_are_private_and_never_overwrite_by_accident() {
    let (sandbox, linked) = (Sandbox::pocl().env("RANK", 7), program("scenes/linked_platforms"));
    for options in ["", "", "-o r%q{RANK}.cltap", "-o r%q{RANK}.cltap"] {
        sandbox.cltap(&format!("run {options} --")).args([&linked]).run().exits(0);
    }
    assert_eq!(
        sandbox.traces(),
        ["linked_platforms-2.cltap", "linked_platforms.cltap", "r7.cltap"]
    );
    assert_eq!(sandbox.path("r7.cltap").metadata().unwrap().permissions().mode() & 0o777, 0o600);

    sandbox.write("main.c", "int main;");
    sandbox
        .cltap("run -o main.c --")
        .args([&linked])
        .run()
        .exits(2)
        .says("is not a trace; not overwriting");
    sandbox.cltap("run -o %q{ABSENT} --").args([&linked]).run().exits(2).says("ABSENT is not set");
    let odd = std::ffi::OsStr::from_bytes(b"a b\xff.%p");
    sandbox.cltap("run -o").args([odd]).args([&linked]).run().exits(0).says("the trace is a b");
}

#[test]
fn a_flag_beats_a_variable_which_beats_the_file() {
    let (sandbox, linked) = (Sandbox::pocl(), program("scenes/linked_platforms"));
    sandbox.write("cltap.toml", "output = 'file.cltap'");
    let run = |options: &str, variable: &str| {
        sandbox
            .cltap(&format!("run {options} --"))
            .args([&linked])
            .env("CLTAP_OUTPUT", variable)
            .run()
    };
    run("", "").says("the trace is file.cltap");
    run("", "variable.cltap").says("the trace is variable.cltap");
    run("-o flag.cltap", "variable.cltap").says("the trace is flag.cltap");
    run("--max-size lots", "").exits(2).says("--max-size: \"lots\" is not a size");
    sandbox.write("cltap.toml", "max_sise = '1M'");
    run("", "")
        .exits(2)
        .says(r#"cltap.toml: line 1: unknown key "max-sise"; did you mean "max-size"?"#);
}

#[test]
fn a_cut_trace_reads_up_to_the_cut_and_other_files_are_refused() {
    let sandbox = Sandbox::pocl();
    sandbox.trace("", &[&program("scenes/survive"), "threads"]).exits(0);
    let mut whole = fs::read(sandbox.path("t.cltap")).unwrap();
    sandbox.write("cut", &whole[..whole.len() / 2]);
    assert!(
        sandbox.cltap("dump cut").run().exits(0).says("cut off").stdout.lines().count() > 10_000
    );
    sandbox.cltap("check cut").run().exits(2).says("cut off");

    sandbox.write("start", &whole[..60]);
    sandbox.write("empty", "");
    let middle = whole.len() / 2;
    whole[middle..middle + 64].fill(0x55);
    sandbox.write("damaged", &whole);
    whole[8] = 99;
    sandbox.write("newer", &whole);
    sandbox.shell("mkfifo pipe").run().exits(0);
    for (file, message) in [
        ("start", "cut off before its first call"),
        ("empty", "not a cltap trace (the file is empty)"),
        ("damaged", "the trace is damaged"),
        ("newer", "format version 99"),
        ("vendors", "it is a folder"),
        ("vendors/0.icd", "does not begin with cltap's signature"),
        ("pipe", "not a regular file"),
        ("absent", "No such file"),
    ] {
        for command in ["dump", "check"] {
            sandbox
                .cltap(command)
                .args([file])
                .run()
                .exits(2)
                .says(&format!("cltap: {file}: "))
                .says(message);
        }
    }
}

#[test]
fn the_library_finds_a_home_without_a_usable_cache() {
    let sandbox = Sandbox::pocl().env("PROGRAM", program("scenes/linked_platforms"));
    let script = r#"mkdir tmp 'a cache'; unset HOME XDG_RUNTIME_DIR
        XDG_CACHE_HOME="$PWD/a cache" TMPDIR="$PWD/tmp" "$CLTAP" run --via preload "$PROGRAM" && ls tmp/*/*"#;
    sandbox.shell(script).run().exits(0).says("the trace is").says("libcltap.so");
}
