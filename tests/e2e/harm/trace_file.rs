//! What happens to the trace's file and descriptor does not reach the program's own.

use std::fs;

use cltap_test_support::{Ran, Sandbox, program};
use cltap_trace::Trace;

use super::on_inline_driver;
use crate::survive::counted;

const CALLS: u64 = 30_000;

/// Runs `harm/trace_file` after the shell's command `first`, and checks that its own file is untouched.
fn run(sandbox: &Sandbox, first: &str, options: &str, arguments: &str) -> Ran {
    let own = vec![b'x'; 1 << 20];
    sandbox.write("own.txt", &own);
    let program = program("harm/trace_file");
    let script = format!("{first}\n\"$CLTAP\" run -o t.cltap {options} '{program}' {arguments}");
    let ran = sandbox.shell(&script).run();
    assert!(fs::read(sandbox.path("own.txt")).unwrap() == own, "its file has changed: {ran}");
    ran
}

#[test]
fn the_descriptor_is_past_the_limit_on_open_files() {
    let sandbox = on_inline_driver();
    run(&sandbox, "ulimit -Sn 512", "", "takes-at-write").exits(0).says("with no takeover");
    assert_eq!(counted(&sandbox, "t.cltap"), 0..CALLS);
}

#[test]
fn a_descriptor_that_is_taken_between_its_check_and_its_use_gets_no_bytes() {
    let sandbox = on_inline_driver();
    let take = |options| {
        let ran = run(&sandbox, "ulimit -n 512", options, "takes-at-map");
        ran.exits(0).says("with takeovers").never_says("recording stopped");
        counted(&sandbox, "t.cltap")
    };
    assert_eq!(take(""), 0..CALLS);
    assert_eq!(take("--max-size 200K").end, CALLS);
}

#[test]
fn recording_stops_before_a_copy_on_write_file_system_is_full() {
    let sandbox = on_inline_driver();
    let ran = run(&sandbox, "export COPY_ON_WRITE=1", "", "plain").exits(0).says("done");
    ran.says("recording stopped").says("copy-on-write file system is nearly full");
    sandbox.cltap("check t.cltap").run().exits(2).says("later calls are missing");
}

#[test]
fn a_child_forked_during_a_write_records_and_does_not_keep_the_trace_live() {
    let sandbox = on_inline_driver();
    // The child lives until `running` is dropped.
    let script = r#""$CLTAP" run -o t.cltap "$0" fork; echo ended with $?; exec sleep 1000"#;
    let mut running = sandbox.shell(script).args([program("harm/trace_file")]).start();
    running.await_text("ended with").says("ended with 0");
    let traces = sandbox.traces();
    let is_live = |name: &String| Trace::open(&sandbox.path(name)).unwrap().is_live();
    assert_eq!(traces.iter().map(is_live).collect::<Vec<_>>(), [true, false], "{traces:?}");
    assert_eq!(counted(&sandbox, "t.cltap"), 0..CALLS);
}

#[test]
fn a_truncated_trace_is_named_as_the_cause_of_the_crash() {
    // To nothing, into the header and into the first chunk; at once, and when `run` is following it.
    let first_chunk = (192 + cltap_api::DESCRIPTION.len()).next_multiple_of(4096);
    for length in [0, 100, first_chunk] {
        for pause_ms in [0, 200] {
            let ran = run(&on_inline_driver(), "", "", &format!("truncates {length} {pause_ms}"));
            let ran = ran.exits(135).says("t.cltap was truncated while it was being written");
            let ran = ran.says("raise the SIGBUS").never_says("error[").never_says("no findings;");
            ran.never_says("still running").never_says("still being written");
        }
    }
}
