//! `cltap try-fixes`.

use cltap_test_support::{Ran, Sandbox, program};

fn try_fixes(sandbox: &Sandbox, options: &str, command: &[&str]) -> Ran {
    sandbox.cltap(&format!("try-fixes {options} --")).args(command).run()
}

fn rows(ran: &Ran) -> Vec<&str> {
    let lines = ran.stdout.lines().skip(1).take_while(|line| !line.is_empty());
    lines.filter_map(|line| line.split("  ").next()).collect()
}

#[test]
fn tries_what_the_findings_suggest_first_and_prints_a_line_that_works() {
    let sandbox = Sandbox::quirk("deferred-write");
    let ran = try_fixes(&sandbox, "", &[&program("field/5b_write_source_changed"), "non-blocking"]);
    let ran = ran.exits(0).says("exited with status 1; host-memory-changed");
    assert!(ran.stderr.lines().next().unwrap().contains("many times"), "{ran}");
    assert_eq!(rows(&ran), ["none", "snapshot-writes"]);
    assert_eq!(sandbox.traces(), [""; 0]);
    let line = ran.stdout.lines().last().unwrap().trim();
    assert!(line.starts_with("cltap run --fix snapshot-writes -- "), "{ran}");
    sandbox.shell(&line.replacen("cltap", "$CLTAP", 1)).run().exits(0);
}

#[test]
fn finds_a_pair_that_nothing_suggests() {
    let sandbox = Sandbox::quirk("dirty-memory,tight-memory");
    let options = "--repeat 1 --only zero-init,safe-exit,pad-buffers,serialize-calls";
    let ran = try_fixes(&sandbox, options, &[&program("fixes/two_bugs")]);
    ran.exits(0).says("killed by SIGSEGV").says("cltap run --fix pad-buffers,zero-init -- ");
}

#[test]
fn a_check_judges_the_output_and_the_status() {
    let sandbox = Sandbox::quirk("dx9-unadvertised");
    let job = sandbox.cltap("try-fixes --check");
    let check = "grep -q 'no DX9' && test $CLTAP_STATUS = 0";
    let ran = job.args([check, "--", &program("field/4_unadvertised_dx9_sharing"), "d3d9ex"]).run();
    ran.exits(0).says("the check failed").says("cltap run --fix hide-unadvertised -- ");
}

#[test]
fn says_when_no_workaround_is_needed_or_none_can_help() {
    let sandbox = Sandbox::pocl();
    let ran = try_fixes(&sandbox, "", &[&program("legal/reference_counts")]);
    assert_eq!(rows(&ran.exits(0).says("succeeds with no workaround")), ["none"]);
    try_fixes(&sandbox, "", &["true"]).exits(2).says("made no OpenCL call");
    try_fixes(&sandbox, "", &["./missing"]).exits(2).says("cannot run ./missing");
    try_fixes(&sandbox, "--only zero-int", &["true"]).exits(2).says("did you mean \"zero-init\"");
}

#[test]
fn ends_a_run_and_its_children_at_the_time_limit() {
    let sandbox = Sandbox::pocl();
    let script = "flock held sleep 1000 & wait";
    let ran = try_fixes(&sandbox, "--timeout 0.5 --only zero-init", &["sh", "-c", script]);
    assert_eq!(rows(&ran.exits(1).says("took longer than 500ms")), ["none", "zero-init"]);
    sandbox.shell("flock held true").run().exits(0);
}

#[test]
fn an_interrupt_ends_the_program_too() {
    let sandbox = Sandbox::pocl();
    let script = "flock held sh -c 'touch started; exec sleep 1000'";
    let running = sandbox.cltap("try-fixes -- sh -c").args([script]).start();
    sandbox.shell("until test -e started; do sleep 0.01; done").run();
    running.signal_group(libc::SIGINT);
    running.finish().exits(130);
    sandbox.shell("flock held true").run().exits(0);
}
