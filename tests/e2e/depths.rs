//! What `--verify` leaves alone, whole call stacks, the trap, and what looking at a context's adapter leaves alone.

use cltap_test_support::{MODES, Sandbox, cases, program};
use serde_json::Value;

/// The functions of a stack, up to `main`.
fn functions(stack: &Value) -> String {
    let names = stack
        .as_array()
        .unwrap()
        .iter()
        .map(|frame| frame.as_str().unwrap().split(' ').next().unwrap());
    let names = names.collect::<Vec<_>>().join(" ");
    names.split_inclusive("main").next().unwrap().into()
}

#[test]
fn each_call_has_its_own_stack_with_inlined_frames() {
    for via in MODES {
        let sandbox = Sandbox::pocl();
        sandbox.trace(&format!("--stacks --via {via}"), &[&program("scenes/nested")]).exits(0);
        let retains = sandbox.calls("t.cltap --function clRetainMemObject");
        let paths: Vec<_> = retains.iter().map(|call| functions(&call["stack"])).collect();
        assert_eq!(
            paths,
            ["upload inlined first_path main", "upload second_path main"].repeat(3),
            "{via}"
        );
        assert!(retains.iter().all(|call| call["caller"] == "upload (nested.c:8)"));
    }
}

#[test]
fn findings_and_dumps_show_stacks_only_when_they_were_recorded() {
    let (sandbox, nested) = (Sandbox::pocl(), program("scenes/nested"));
    sandbox.trace("--stacks", &[&nested]).says("by inlined (nested.c:14)");
    sandbox.cltap("dump t.cltap").run().says("by first_path (nested.c:19)");
    let report = sandbox.cltap("check --format json t.cltap").run().json();
    assert_eq!(report["findings"][0]["id"], "host-memory-changed");
    assert_eq!(
        functions(&report["findings"][0]["evidence"][0]["stack"]),
        "upload inlined first_path main"
    );

    sandbox.trace("", &[&nested]).says("at upload (nested.c:9)").never_says("by inlined");
    assert!(sandbox.calls("t.cltap").iter().all(|call| call.get("stack").is_none()));
}

#[test]
fn the_trap_stops_gdb_in_the_call_that_dump_gives_that_number() {
    let (sandbox, nested) = (Sandbox::pocl(), program("scenes/nested"));
    let gdb = ["gdb", "-nx", "-batch", "-ex", "run", "-ex", "bt", "-ex", "continue", &nested];
    sandbox.trace("", &[&nested]).exits(0);
    let number = &sandbox.calls("t.cltap --function clRetainMemObject")[1]["seq"];
    sandbox
        .trace(&format!("--trap {number}"), &gdb)
        .says(&format!("call #{number}, clRetainMemObject, is about to begin"))
        .says("SIGTRAP")
        .says("in second_path")
        .says("exited normally");
}

#[test]
fn the_trap_takes_the_first_failure_and_counts_folded_polls_once() {
    let sandbox = Sandbox::pocl();
    sandbox.write("cltap.toml", "trap = 'failure'");
    let ran = sandbox.trace("", &[&program("scenes/nested")]).exits(0);
    assert!(sandbox.calls("t.cltap").iter().any(|call| call["repeat"].as_u64() > Some(1)));
    let number = &sandbox.calls("t.cltap --function clGetDeviceInfo")[0]["seq"];
    ran.says(&format!("call #{number}, clGetDeviceInfo, has failed with -30 CL_INVALID_VALUE"))
        .says("no debugger is attached")
        .never_says("clGetContextInfo, has failed");
    sandbox.trace("--trap first", &["true"]).exits(2).says("neither a call's number nor");
}

#[test]
fn a_program_without_gl_gets_none() {
    let sandbox = Sandbox::pocl();
    let command = ["env", "LD_DEBUG=files", &program("scenes/nested")];
    sandbox.trace("", &command).says("libcltap.so").never_says("libEGL").never_says("libGL");
}

#[test]
fn no_legal_pattern_breaks_or_is_flagged_under_verify() {
    let is_plain = |case: &cltap_test_support::Case| case.words("options").is_empty();
    for case in
        cases().into_iter().filter(|case| case.program.starts_with("legal/")).filter(is_plain)
    {
        let (sandbox, executable) = (case.sandbox(), program(&case.program));
        let command = [vec![executable.as_str()], case.words("args")].concat();
        let ran = sandbox.trace("--verify", &command).exits(0).never_says("fault in cltap");
        assert!(sandbox.alarms().is_empty(), "{ran}");
    }
}
