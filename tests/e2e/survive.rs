//! The trace survives what the process does, and the process survives what happens to the trace.

use std::fs;

use cltap_test_support::{Ran, Sandbox, Value, program};

fn run(sandbox: &Sandbox, options: &str, mode: &str) -> Ran {
    sandbox.trace(options, &[&program("scenes/survive"), mode])
}

/// The values of a trace's finished `clSetKernelArg` calls, which must count up without a gap.
#[track_caller]
pub fn counted(sandbox: &Sandbox, trace: &str) -> std::ops::Range<u64> {
    let dump = sandbox.cltap(&format!("dump {trace} --function clSetKernelArg")).run().exits(0);
    let value =
        |line: &str| line.split_once("arg_value=")?.1.split_once(") = CL_SUCCESS")?.0.parse().ok();
    let values: Vec<u64> = dump.stdout.lines().filter_map(value).collect();
    let range = values[0]..values[0] + values.len() as u64;
    assert!(values.into_iter().eq(range.clone()));
    range
}

#[track_caller]
fn all_counted(sandbox: &Sandbox) -> Vec<(u64, u64)> {
    let mut ranges: Vec<_> = sandbox
        .traces()
        .iter()
        .map(|trace| counted(sandbox, trace))
        .map(|r| (r.start, r.end))
        .collect();
    ranges.sort_unstable();
    ranges
}

fn unfinished(sandbox: &Sandbox) -> Vec<Value> {
    let calls = sandbox.calls("t.cltap --failed").into_iter();
    calls.filter(|call| call["finished"] == false).map(|call| call["function"].clone()).collect()
}

#[test]
fn a_crash_leaves_every_call_and_the_fatal_one_unfinished() {
    let sandbox = Sandbox::pocl().env("PROGRAM", program("scenes/survive"));
    let named = "error[crash-in-call]: SIGSEGV killed the process inside clSetKernelArg";
    run(&sandbox, "", "segv")
        .exits(139)
        .says(named)
        .says("arg_value points to memory that cannot be read");
    assert_eq!(
        (counted(&sandbox, "t.cltap"), unfinished(&sandbox)),
        (0..1000, vec!["clSetKernelArg".into()])
    );
    sandbox.trace("", &["sh", "-c", r#""$PROGRAM" segv; exit $?"#]).exits(139).says(named);

    sandbox.shell(r#"eval "$("$CLTAP" env -o hand.cltap)"; "$PROGRAM" segv"#).run().exits(139);
    sandbox.cltap("check hand.cltap").run().exits(1).says("ended abruptly inside clSetKernelArg");
}

#[test]
fn killing_the_program_and_cltap_with_it_loses_nothing() {
    let sandbox = Sandbox::pocl();
    let mut running =
        sandbox.cltap("run -o t.cltap --").args([&program("scenes/survive"), "kill"]).start();
    running.await_text("ready");
    while unfinished(&sandbox).is_empty() {}
    running.signal_group(libc::SIGKILL);
    running.finish().exits(137);
    assert_eq!(
        (counted(&sandbox, "t.cltap"), unfinished(&sandbox)),
        (0..1000, vec!["clWaitForEvents".into()])
    );
}

#[test]
fn each_process_has_its_own_whole_trace() {
    for (mode, expected) in [
        ("fork", [(0, 21_000), (1000, 31_000)]),
        ("exec", [(0, 1000); 2]),
        ("system", [(0, 1000), (0, 2000)]),
    ] {
        let sandbox = Sandbox::pocl();
        run(&sandbox, "", mode).exits(0).never_says("error[");
        assert_eq!(all_counted(&sandbox), expected, "{mode}");
        assert_eq!(counted(&sandbox, "t.cltap").start, 0, "the first process takes the name");
    }
    let sandbox = Sandbox::pocl().env("PROGRAM", program("scenes/survive"));
    sandbox
        .trace(
            "",
            &[
                "sh",
                "-c",
                r#"for n in 1 2 3 4 5 6; do "$PROGRAM" plain & "$PROGRAM" plain; wait; done"#,
            ],
        )
        .exits(0);
    assert_eq!(all_counted(&sandbox), [(0, 1000); 12]);
}

#[test]
fn busy_and_short_lived_threads_keep_every_call() {
    let sandbox = Sandbox::pocl();
    run(&sandbox, "", "threads").exits(0).says("on 205 threads");
    let dump = sandbox.cltap("dump t.cltap --function clSetKernelArg").run();
    assert_eq!(dump.stdout.lines().count(), 1000 + 4 * 20_000 + 200 * 10);
    assert_eq!(sandbox.alarms(), [""; 0]);
}

#[test]
fn busy_polling_folds_and_keeps_its_count() {
    let sandbox = Sandbox::pocl();
    run(&sandbox, "--stall 1000", "poll").exits(0);
    let calls = sandbox.calls("t.cltap --function clGetEventInfo,clFlush");
    assert_eq!(calls.iter().map(|call| call["repeat"].as_u64().unwrap()).sum::<u64>(), 600_000);
    assert!(calls.len() < 3000, "{}", calls.len());
}

#[test]
fn recording_stops_with_one_message_and_the_program_runs_on() {
    let sandbox = Sandbox::pocl().env("PROGRAM", program("scenes/survive"));
    // Warms the driver's cache, which the limit on file size would also hit.
    run(&sandbox, "", "plain").exits(0);
    for (script, message) in [
        (r#""$CLTAP" run -o t.cltap "$PROGRAM" full-disk"#, "No space left on device"),
        (
            r#""$CLTAP" run -o t.cltap --capture --max-size 200K "$PROGRAM" many"#,
            "has reached its size limit",
        ),
    ] {
        let ran = sandbox.shell(script).run().exits(0).says("done").says(message);
        assert_eq!(ran.stderr.matches("recording stopped").count(), 1, "{ran}");
        assert!((5000..20_000).contains(&counted(&sandbox, "t.cltap").end));
        sandbox.cltap("check t.cltap").run().exits(2).says("later calls are missing");
    }
    let ran = sandbox
        .shell(r#""$CLTAP" run -o absent/t.cltap "$PROGRAM" plain"#)
        .run()
        .exits(0)
        .says("done");
    assert_eq!(ran.stderr.lines().count(), 1, "{ran}");
    ran.says("cannot create the trace").says("No such file");
}

#[test]
fn a_program_that_takes_over_our_descriptor_keeps_its_file_and_its_trace() {
    let sandbox = Sandbox::pocl();
    run(&sandbox, "", "closes-files").exits(0);
    assert_eq!(
        (counted(&sandbox, "t.cltap"), fs::read(sandbox.path("own.txt")).unwrap().len()),
        (0..100_000, 0)
    );
}

#[test]
fn leaving_a_call_sideways_loses_no_later_call() {
    for (mode, abandoned) in [("jumps", "clGetKernelInfo"), ("cancels", "clWaitForEvents")] {
        let sandbox = Sandbox::pocl();
        run(&sandbox, "", mode).exits(0).never_says("error[");
        assert_eq!(
            (counted(&sandbox, "t.cltap"), unfinished(&sandbox)),
            (0..2000, vec![abandoned.into()]),
            "{mode}"
        );
    }
    let sandbox = Sandbox::pocl();
    run(&sandbox, "", "exits-in-handler").exits(libc::SIGSEGV);
    assert_eq!(sandbox.calls("t.cltap --function clReleaseKernel").len(), 1);
}

#[test]
fn ctrl_c_reaches_the_program_and_still_gives_a_report() {
    let sandbox = Sandbox::pocl();
    for (mode, to_group, status) in
        [("interrupted", true, 41), ("interrupted", false, 41), ("kill", true, 130)]
    {
        let mut running =
            sandbox.cltap("run -o t.cltap --").args([&program("scenes/survive"), mode]).start();
        running.await_text("ready");
        // SAFETY: no preconditions.
        unsafe { libc::kill(if to_group { -running.pid() } else { running.pid() }, libc::SIGINT) };
        running.finish().exits(status).says("the trace is t.cltap").never_says("error[");
    }
}
