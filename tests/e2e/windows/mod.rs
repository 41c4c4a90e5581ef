//! `cltap.exe` and the Windows libraries, under Wine.

mod attach;
mod commands;
mod endings;
mod narrow;

use cltap_test_support::{
    Sandbox, compile_for_windows, repository, windows_loader, windows_program,
};

fn life() -> String {
    windows_program("scenes/windows_life")
}

/// Does not link the loader.
fn opener() -> String {
    windows_program("scenes/windows_opens")
}

fn plugin() -> String {
    let source = repository().join("tests/programs/scenes/windows_plugin.c");
    compile_for_windows("plugin.dll", &[source], &format!("-shared {}", windows_loader()))
}

/// How often a trace has a call that returned.
#[track_caller]
fn times(sandbox: &Sandbox, trace: &str, function: &str) -> u64 {
    let calls = sandbox.calls(&format!("{trace} --function {function}"));
    calls
        .iter()
        .filter(|call| call["finished"] == true)
        .map(|call| call["repeat"].as_u64().unwrap())
        .sum()
}

/// Checks that the library ran, and recorded each of `life`'s numbered calls once, with its place.
#[track_caller]
fn has_every_call(sandbox: &Sandbox, trace: &str) {
    let dump = sandbox.cltap(&format!("dump {trace} --function clSetKernelArg")).run().exits(0);
    let value =
        |line: &str| line.split_once("arg_value=")?.1.split_once(')')?.0.parse::<u64>().ok();
    assert!(dump.stdout.lines().filter_map(value).eq(0..1000), "{dump}");
}
