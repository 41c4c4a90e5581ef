//! `--fail-on` passes only what was checked to its end.

use cltap_test_support::{Sandbox, program};

fn sandbox() -> Sandbox {
    Sandbox::pocl()
        .env("PROGRAM", program("scenes/linked_platforms"))
        .env("SURVIVE", program("scenes/survive"))
}

#[test]
fn a_run_that_was_not_checked_to_its_end_has_no_verdict() {
    let sandbox = sandbox();
    let run = |rest: &str| sandbox.shell(&format!(r#""$CLTAP" run --fail-on error {rest}"#)).run();
    run("$PROGRAM").exits(0);
    run("sh -c 'exit 7'").exits(7);
    for (rest, why) in [
        ("true", "nothing was checked"),
        ("-o absent/t.cltap $PROGRAM", "nothing was checked"),
        ("--no-record $PROGRAM", "recording is off"),
        ("sh -c '$PROGRAM; CLTAP_RECORD=0 $PROGRAM'", "1 of 2 processes went unrecorded"),
        ("sh -c '$PROGRAM; CLTAP_STALL=soon $PROGRAM'", "1 of 2 processes went unrecorded"),
        ("-o t.cltap --capture --max-size 200K $SURVIVE many", "t.cltap: only a part"),
        ("sh -c '$PROGRAM; sleep 1000 &'", "has left sleep (pid "),
    ] {
        run(rest).exits(2).says(why);
    }
    for format in ["text", "json", "sarif"] {
        sandbox
            .cltap(&format!("check t.cltap --format {format}"))
            .run()
            .exits(2)
            .says("no verdict");
    }
    sandbox.write("cltap.toml", "record = false");
    run("$PROGRAM").exits(2).says("recording is off");
}

#[test]
fn a_run_with_more_objects_than_its_checkpoint_holds_never_passes() {
    let sandbox = sandbox().env("CROWDED", program("scenes/crowded_run"));
    // A `run` that keeps up with the program checks every call, and needs no checkpoint.
    let unwatched = "kill -STOP $PPID; $CROWDED leaked-buffers; kill -CONT $PPID";
    let run = || sandbox.trace("--fail-on error --max-size 256K", &["sh", "-c", unwatched]);
    // The first of the two is among the dropped calls.
    run().exits(1).says("while the write was pending (2 times)");
    sandbox.write("cltap.toml", "suppress = ['host-memory-changed']");
    run().exits(2).says("had no room for some live objects").says("no verdict for --fail-on");
}

#[test]
fn a_process_that_runs_on_has_no_verdict() {
    let sandbox = sandbox().env("CLTAP_STALL", 1000);
    let script = r#"mkfifo said
        "$CLTAP" run -o t.cltap --fail-on error sh -c '$SURVIVE kill >said & read ready <said'
        echo "run: $?"; "$CLTAP" check t.cltap; echo "check: $?""#;
    let ran = sandbox.shell(script).run().says("run: 2").says("check: 2");
    assert_eq!(ran.stderr.matches("the process is still running").count(), 2, "{ran}");
}

#[test]
fn a_workaround_is_not_credited_with_a_run_that_was_not_checked() {
    let sandbox = sandbox().env("CLTAP_CAPTURE", 1).env("CLTAP_MAX_SIZE", "200K");
    let search = r#""$CLTAP" try-fixes --only zero-init --repeat 1 $SURVIVE many"#;
    sandbox.shell(search).run().exits(1).says("only a part of the process was checked");
}

#[test]
fn a_daemon_is_named_and_its_later_calls_go_where_the_run_said() {
    let sandbox = sandbox();
    let script = r#"mkfifo go done
        "$CLTAP" run -o t.cltap sh -c '(read word <go; $PROGRAM; echo >done) &'
        echo "run: $?"; echo >go; read word <done"#;
    let ran =
        sandbox.shell(script).run().exits(0).says("run: 0").never_says("nothing was recorded");
    ran.says("has left sh (pid ").says("in or beside t.cltap");
    assert_eq!(sandbox.traces(), ["t.cltap"]);
    assert_eq!(sandbox.calls("t.cltap --function clCreateBuffer").len(), 1);
}
