//! What the library holds keeps neither a thread, a forked child nor an object waiting.

use cltap_test_support::{Driver, program};

use super::{on_inline_driver, runs_as_alone};

#[test]
fn a_released_buffer_is_destroyed_with_no_further_call() {
    for driver in [Driver::Pocl, Driver::Rusticl] {
        for options in ["", "--profile", "--fix snapshot-writes", "--fix stall-timeout"] {
            let sandbox = driver.sandbox();
            runs_as_alone(&sandbox, options, &[&program("harm/awaits_destructor")]);
            // The callback may have run on a thread of the library's.
            let calls = sandbox.calls("t.cltap");
            assert!(calls.iter().all(|call| call["thread"].as_u64().unwrap() < 9), "{calls:?}");
        }
    }
}

#[test]
fn serialize_calls_covers_the_calls_of_profile() {
    let program = program("harm/one_at_a_time");
    on_inline_driver().trace("--fix serialize-calls --profile", &[&program]).exits(0).says("done");
}

#[test]
fn a_child_forked_during_another_threads_call_can_make_its_own() {
    let program = program("harm/forks_meanwhile");
    on_inline_driver().command(&program).run().exits(0);
    for options in ["", "--capture --profile", "--fix serialize-calls --stall 100"] {
        on_inline_driver().trace(options, &[&program]).exits(0).says("done, with forks");
    }
}

#[test]
fn a_handler_of_a_fork_can_make_its_processs_first_call() {
    let program = program("harm/fork_handlers");
    for handler in ["prepare", "parent"] {
        let sandbox = on_inline_driver();
        sandbox.command(&program).args([handler]).run().exits(0);
        sandbox.trace("", &[&program, handler]).exits(0).says("done");
        assert_eq!(sandbox.traces().len(), 2, "{handler}");
    }
}

#[test]
fn the_programs_own_handlers_of_a_fork_may_make_calls() {
    for options in ["", "--capture"] {
        let sandbox = on_inline_driver();
        runs_as_alone(&sandbox, options, &[&program("harm/calls_in_fork")]);
        // Before the fork, after it, and at the end.
        assert_eq!(sandbox.calls("t.cltap --function clFinish").len(), 3);
    }
}

#[test]
fn a_release_that_is_not_the_last_asks_about_no_command() {
    let program = program("harm/wrappers");
    runs_as_alone(&on_inline_driver(), "--profile", &[&program]);
}

#[test]
fn a_wait_for_a_later_event_lets_go_of_the_librarys_own() {
    for options in ["--verify", "--profile"] {
        let ran = on_inline_driver().trace(options, &[&program("harm/waits_for_marker")]);
        ran.exits(0).says("events given back: 1");
    }
}
