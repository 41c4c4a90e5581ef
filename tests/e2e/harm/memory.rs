//! The library reads no memory that the driver would not, and takes little of a thread's stack.

use cltap_test_support::{MODES, Ran, program};

use super::{on_inline_driver, runs_as_alone};

#[test]
fn a_page_that_has_gone_gets_the_drivers_error() {
    let (sandbox, program) = (on_inline_driver(), program("harm/page_gone"));
    for place in ["sizes", "events", "argument"] {
        sandbox.command(&program).args([place]).run().exits(0);
        sandbox.trace("", &[&program, place]).exits(0).says("done");
    }
}

#[test]
fn device_usm_may_be_the_host_pointer_of_a_transfer() {
    let sandbox = on_inline_driver();
    for options in ["", "--capture", "--verify"] {
        for object in ["buffer", "image"] {
            runs_as_alone(&sandbox, options, &[&program("harm/device_usm"), object]);
        }
    }
}

/// The bytes that each step of `harm/stack_use` took.
fn stack_use(ran: Ran) -> Vec<(String, i64)> {
    let step = |line: &str| {
        let (name, bytes) = line.split_once(' ').unwrap();
        (name.to_owned(), bytes.parse().unwrap())
    };
    ran.exits(0).stdout.lines().map(step).collect()
}

#[test]
#[cfg_attr(debug_assertions, ignore = "only an optimised library has the frames that users get")]
fn cltap_adds_at_most_4_kib_to_a_threads_stack() {
    let (sandbox, program) = (on_inline_driver(), program("harm/stack_use"));
    let alone = stack_use(sandbox.command(&program).run());
    assert_eq!(alone.len(), 9);
    let mut too_deep = Vec::new();
    for via in MODES {
        let traced = stack_use(sandbox.trace(&format!("--via {via}"), &[&program]));
        assert_eq!(traced.len(), alone.len());
        for ((step, without), (_, with)) in alone.iter().zip(traced) {
            if with - without > 4096 {
                too_deep.push(format!("--via {via} adds {} bytes to {step}", with - without));
            }
        }
    }
    assert!(too_deep.is_empty(), "{}", too_deep.join("\n"));
}

#[test]
#[cfg_attr(debug_assertions, ignore = "only an optimised library has the frames that users get")]
fn a_thread_with_16_kib_of_stack_can_make_every_call() {
    for via in MODES {
        runs_as_alone(
            &on_inline_driver(),
            &format!("--via {via}"),
            &[&program("harm/small_stack")],
        );
    }
}
