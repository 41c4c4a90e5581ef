//! The trace survives however a Windows process ends, and the process ends as it would have.

use cltap_test_support::{Sandbox, WINE_CRASH, windows_path};

use super::{has_every_call, life, plugin, times};

#[test]
fn terminate_process_loses_nothing() {
    let sandbox = Sandbox::wine("");
    sandbox.trace("", &[&life(), "terminate"]).exits(77).says("exited with status 77");
    has_every_call(&sandbox, "t.cltap");
}

#[test]
fn a_crash_is_named_with_its_call_and_its_line() {
    let sandbox = Sandbox::wine("");
    sandbox
        .trace("", &[&life(), "crash"])
        .exits(WINE_CRASH)
        .says("error[crash-in-call]: an access violation (0xC0000005) killed the process inside clGetPlatformInfo")
        .says("at main (windows_life.c:");
    has_every_call(&sandbox, "t.cltap");
    assert_eq!(sandbox.alarms(), ["error:crash-in-call"]);
}

#[test]
fn a_stalled_program_is_reported_and_ended() {
    let sandbox = Sandbox::wine("");
    sandbox
        .trace("--stall 0.5 --on-stall kill", &[&life(), "stall"])
        .exits(124)
        .says("error[stalled-command]");
    has_every_call(&sandbox, "t.cltap");
}

#[test]
fn short_lived_threads_each_keep_their_calls() {
    let sandbox = Sandbox::wine("");
    sandbox.trace("", &[&life(), "threads"]).exits(0).says("301 threads");
    assert_eq!(times(&sandbox, "t.cltap", "clSetKernelArg"), 4000);
}

#[test]
fn calls_from_a_dll_that_is_unloaded_at_exit_are_the_main_threads() {
    let sandbox = Sandbox::wine("");
    sandbox.trace("", &[&life(), "plugin", &windows_path(plugin())]).exits(0);
    assert_eq!(times(&sandbox, "t.cltap --thread 1", "clRetainDevice"), 50_000);
}

#[test]
fn an_exit_that_kills_a_thread_inside_the_library_neither_hangs_nor_loses_calls() {
    let sandbox = Sandbox::wine("");
    sandbox.trace("", &[&life(), "busy-exit", &windows_path(plugin())]).exits(0);
    assert_eq!(times(&sandbox, "t.cltap", "clRetainDevice"), 50_000);
}

#[test]
fn an_exit_just_after_the_first_wait_kills_no_thread_that_is_starting() {
    let ran = Sandbox::wine("").trace("", &[&life(), "first-wait"]);
    ran.exits(0).says("threads started by the exit: 1");
}

#[test]
fn the_flight_recorder_keeps_the_newest_calls() {
    let sandbox = Sandbox::wine("");
    sandbox.trace("--max-size 4MiB", &[&life(), "many"]).exits(0).says("oldest calls make room");
    assert_eq!(times(&sandbox, "t.cltap", "clReleaseContext"), 1);
}
