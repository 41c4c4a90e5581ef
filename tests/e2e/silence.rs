//! A healthy program gets two lines, and a finding is printed once.

use cltap_test_support::{Ran, Sandbox, program};

#[track_caller]
fn assert_silent(report: &str, ran: &Ran) {
    let is_silent = report.lines().count() == 2 && report.contains(": no findings");
    assert!(is_silent && !report.contains("--notes"), "{ran}");
}

#[test]
fn a_healthy_program_gets_two_lines_with_any_number_of_processes() {
    let healthy = program("hazards/notes_in_trouble");
    for processes in ["1", "2", "5"] {
        let sandbox = Sandbox::quirk("");
        let script = "for i in $(seq $1); do $0 healthy; done";
        let ran = sandbox.trace("", &["sh", "-c", script, &healthy, processes]).exits(0);
        assert_silent(&ran.stderr, &ran);
        let check = sandbox.cltap("check").args(sandbox.traces()).run().exits(0);
        assert_silent(&check.stdout, &check);
    }
}

#[test]
fn checks_inside_kernels_add_no_line_when_all_is_checked() {
    let ran = Sandbox::pocl().trace("--sanitize", &[&program("timing/known_work")]).exits(0);
    assert_silent(&ran.stderr, &ran);
    ran.says("kernel launches for bounds");
}

#[test]
fn notes_are_printed_on_request_and_are_always_in_json() {
    let sandbox = Sandbox::quirk("").env("PROGRAM", program("hazards/notes_in_trouble"));
    let by_hand = |options| format!(r#"eval "$("$CLTAP" env {options})"; "$PROGRAM" healthy"#);
    let quiet = sandbox.shell(&by_hand("")).run().exits(0);
    assert_silent(&quiet.stderr, &quiet);
    for script in [
        r#""$CLTAP" run --notes --capture -o t.cltap "$PROGRAM" healthy"#,
        r#""$CLTAP" check --notes t.cltap"#,
        r#"CLTAP_NOTES=1 "$CLTAP" check t.cltap"#,
        r#""$CLTAP" replay --notes -o again.cltap t.cltap"#,
        &by_hand("--notes"),
    ] {
        sandbox.shell(script).run().exits(0).says("note[cross-thread-release]");
    }
    sandbox.cltap("replay -o again.cltap t.cltap").run().exits(0).never_says("note[");
    assert!(sandbox.findings().contains(&"note:cross-thread-release".into()));
}

/// The program goes on only once the file `go` exists.
fn released_after(sandbox: &Sandbox, script: &str, printed: &str) -> Ran {
    let job = sandbox.cltap("run -o t.cltap -- sh -c").args([script, &program("scenes/pausing")]);
    let mut running = job.start();
    running.await_text(printed);
    sandbox.write("go", "");
    running.finish().exits(0)
}

#[test]
fn the_end_adds_only_the_count_to_what_was_printed_live() {
    let sandbox = Sandbox::quirk("zombie-memory");
    let ran = released_after(&sandbox, "exec $0", "error[use-after-release]");
    assert_eq!(ran.stderr.matches("is used after its last release").count(), 1, "{ran}");
    ran.says("update: use-after-release at #7: 3 times in all\n").says("cltap: 1 error;");

    let sandbox = Sandbox::quirk("zombie-memory");
    let ran = released_after(&sandbox, "$0 & $0; wait", "error[use-after-release]");
    assert_eq!(ran.stderr.matches("is used after its last release").count(), 1, "{ran}");
    ran.says("update: use-after-release at #7: 6 times in all; in 2 of 2 processes: t.");
}
