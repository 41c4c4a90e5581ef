//! Calls that are no waits and hang, and leaks that never end, while they do.

use cltap_test_support::{Sandbox, program};

const UNDER_RUN: &str = r#"exec "$CLTAP" run -o t.cltap "$PROGRAM" $MODE"#;
const BY_HAND: &str = r#"eval "$("$CLTAP" env -o t.cltap)"; exec "$PROGRAM" $MODE"#;

fn with_hung_call(sandbox: Sandbox, mode: &str) -> Sandbox {
    sandbox.env("PROGRAM", program("hazards/hung_call")).env("MODE", mode).env("CLTAP_STALL", 0.5)
}

#[test]
fn a_killed_build_is_a_warning_and_counts_in_the_duration() {
    for script in [UNDER_RUN, BY_HAND] {
        let sandbox = with_hung_call(Sandbox::pocl(), "build").env("CLTAP_ON_STALL", "kill");
        let ran = sandbox.shell(script).run().exits(124);
        assert_eq!(ran.stderr.matches("options: -DWIDTH=4").count(), 1, "{ran}");
        assert_eq!(sandbox.alarms(), ["warning:stalled-command"]);
        sandbox.cltap("check t.cltap").run().exits(0);
        sandbox.cltap("strip t.cltap -o s.cltap").run().exits(0);
        for trace in ["t.cltap", "s.cltap"] {
            sandbox.cltap(&format!("check --fail-on warning {trace}")).run().exits(1);
            let stats = sandbox.cltap(&format!("stats --format json {trace}")).run().json();
            assert_eq!(stats["functions"][0]["name"], "clBuildProgram");
            // No call is given up on sooner.
            assert!(stats["functions"][0]["total_ns"].as_u64() >= Some(1_000_000_000), "{stats}");
            assert!(stats["duration_ns"].as_u64() >= Some(1_000_000_000), "{stats}");
        }
    }
}

#[test]
fn a_build_that_returns_after_its_report_leaves_nothing() {
    let sandbox = with_hung_call(Sandbox::pocl(), "build");
    let mut running = sandbox.shell(UNDER_RUN).start();
    running.await_text("note[stalled-command]: thread 1 has been in clBuildProgram");
    // The compiler may open its header more than once.
    let pipe = std::fs::OpenOptions::new().read(true).write(true).open(sandbox.path("pipe.h"));
    sandbox.write("plain.h", "");
    std::fs::rename(sandbox.path("plain.h"), sandbox.path("pipe.h")).unwrap();
    drop(pipe.unwrap());
    running.finish().exits(0).says("it did go on later").never_says("warning");
    assert_eq!(sandbox.findings(), [""; 0]);
}

#[test]
fn a_driver_that_hangs_as_it_loads_is_named_by_hand() {
    let sandbox = with_hung_call(Sandbox::quirk("constructor-hangs"), "legal");
    let mut running = sandbox.shell(BY_HAND).start();
    running.await_text("has the loader start the driver libquirk");
    running.signal_group(libc::SIGKILL);
    running.finish();
    assert_eq!(sandbox.alarms(), ["warning:stalled-command"]);
}

#[test]
fn a_hang_in_start_up_has_a_verdict_a_duration_and_the_runs_name() {
    let sandbox = with_hung_call(Sandbox::quirk("constructor-hangs"), "legal");
    let sandbox = sandbox.env("CLTAP_ON_STALL", "kill");
    sandbox.shell(UNDER_RUN).run().exits(124);
    assert_eq!(sandbox.traces(), ["t.cltap"]);
    sandbox.cltap("check t.cltap").run().exits(0).says("warning[stalled-command]");
    sandbox.cltap("dump t.cltap").run().exits(0).says("start the driver libquirk");
    let stats = sandbox.cltap("stats --format json t.cltap").run().json();
    assert!(stats["in_calls_ns"].as_u64() >= Some(1_000_000_000), "{stats}");
}

#[test]
fn a_driver_that_ends_the_process_as_it_loads_is_named() {
    for (bug, finding, death) in [
        ("constructor-crashes", "error:crash-in-call", "SIGABRT killed the process"),
        ("constructor-exits", "warning:crash-in-call", "the process exited"),
    ] {
        let sandbox = with_hung_call(Sandbox::quirk(bug), "legal");
        let ran = sandbox.shell(UNDER_RUN).run();
        ran.says(&format!("{death} while the driver libquirk")).says("cause: likely the driver");
        assert_eq!(sandbox.alarms(), [finding]);
    }
}

#[test]
fn a_replay_and_a_reduction_keep_a_hang() {
    let sandbox = Sandbox::quirk("context-hangs");
    let hung_call = program("hazards/hung_call");
    sandbox.trace("--capture --stall 0.5 --on-stall kill", &[&hung_call, "legal"]).exits(124);
    let replayed = sandbox.cltap("replay --timeout 1 t.cltap").run();
    replayed.exits(1).says("the driver hung in #3 clCreateContext");
    sandbox.cltap("reduce --hazard stalled-command --timeout 1 t.cltap -o r.cltap").run().exits(0);
    sandbox.cltap("check --fail-on warning r.cltap").run().exits(1).says("in clCreateContext for");
}

#[test]
fn time_in_the_programs_callback_is_no_hang() {
    let sandbox = with_hung_call(Sandbox::pocl(), "callback");
    sandbox.shell(UNDER_RUN).run().exits(0).never_says("stalled-command");
}

#[test]
fn time_for_which_the_process_is_stopped_is_no_hang() {
    let sandbox = with_hung_call(Sandbox::pocl(), "stops");
    // Behind a shell, the program stops and `cltap run` does not.
    sandbox
        .shell(r#""$CLTAP" run sh -c '"$PROGRAM" $MODE; exit $?'"#)
        .run()
        .exits(0)
        .never_says("stalled-command");
}

#[test]
fn a_leak_is_reported_once_while_it_grows() {
    let sandbox =
        Sandbox::pocl().env("PROGRAM", program("hazards/growing_leak")).env("MODE", "endless");
    let mut running = sandbox.shell(UNDER_RUN).start();
    running.await_text("queues from one clCreateCommandQueue call are unreleased so far");
    running.signal_group(libc::SIGTERM);
    let ran = running.finish();
    assert_eq!(ran.stderr.matches("create one and reuse it").count(), 1, "{ran}");
    assert_eq!(sandbox.alarms(), ["warning:leak"]);
}

#[test]
fn memory_is_reported_while_it_grows_but_not_a_pool_that_is_filled() {
    let sandbox =
        |mode| Sandbox::pocl().env("PROGRAM", program("hazards/growing_leak")).env("MODE", mode);
    let ran = sandbox("pool").shell(UNDER_RUN).run().exits(0);
    ran.says("no findings").never_says("[leak]");

    let endless = sandbox("endless-bytes");
    let mut running = endless.shell(UNDER_RUN).start();
    running.await_text("from one clCreateBuffer call are unreleased so far");
    running.signal_group(libc::SIGTERM);
    running.finish();
}
