//! Exceptions, `longjmp` and cancellation pass through the library, and it is no cancellation point.

use cltap_test_support::{MODES, compile_with, program, repository};

use super::{on_inline_driver, runs_as_alone};

fn leaves_callbacks_by(how: &str) {
    let source = repository().join("tests/programs/harm/leaves_callback.cpp");
    let program = compile_with("c++", "harm/leaves_callback", &[source], "-lOpenCL");
    let sandbox = on_inline_driver();
    let ways = MODES.map(|via| format!("--via {via}"));
    for options in ways.iter().map(String::as_str).chain(["--capture --verify --profile --stacks"])
    {
        runs_as_alone(&sandbox, options, &[&program, how]);
        let later = sandbox.calls("t.cltap --function clWaitForEvents,clReleaseContext");
        let is_whole = later.len() == 2 && later.iter().all(|call| call["finished"] != false);
        assert!(is_whole, "{options}: {later:?}");
        // In the second, a callback has caught the exception of an inner call.
        let releases = sandbox.calls("t.cltap --function clReleaseMemObject");
        let returned: Vec<_> = releases.iter().map(|call| call["finished"] != false).collect();
        assert_eq!(returned, if how == "throw" { &[false, true][..] } else { &[false] });
    }
}

#[test]
fn an_exception_leaves_an_inline_callback() {
    leaves_callbacks_by("throw");
}

#[test]
fn longjmp_leaves_an_inline_callback() {
    leaves_callbacks_by("jump");
}

#[test]
fn a_pending_cancellation_outlasts_changes_of_chunk() {
    let sandbox = on_inline_driver();
    // At the limit there is a message, and then a wait for room or the end of recording.
    for options in ["", "--max-size 200K", "--max-size 100K"] {
        runs_as_alone(&sandbox, options, &[&program("harm/cancelled"), "cheap"]);
    }
}

#[test]
fn a_pending_cancellation_outlasts_every_kind_of_call() {
    let sandbox = on_inline_driver();
    for options in ["", "--capture", "--capture --max-size 200K", "--verify --profile --stacks"] {
        runs_as_alone(&sandbox, options, &[&program("harm/cancelled"), "pending"]);
    }
}

#[test]
fn a_pending_cancellation_outlasts_the_first_call() {
    let (sandbox, program) = (on_inline_driver(), program("harm/cancelled"));
    sandbox.command(&program).args(["first"]).run().exits(0);
    sandbox.trace("", &[&program, "first"]).exits(0).says("done");
    // Attached by hand, the library also prints where the trace is.
    let by_hand = r#"eval "$("$CLTAP" env -o hand.cltap)"; "$0" first"#;
    sandbox.shell(by_hand).args([&program]).run().exits(0).says("done");
}

#[test]
fn a_cancelled_wait_is_not_overdue() {
    runs_as_alone(&on_inline_driver(), "--stall 0.2", &[&program("harm/cancelled"), "wait"]);
}
