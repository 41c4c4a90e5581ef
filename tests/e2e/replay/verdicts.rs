//! A replay passes, or blames the driver, only with evidence.

use super::*;

#[test]
fn a_crash_on_a_pointer_that_was_not_translated_is_not_the_drivers() {
    for sandbox in [Sandbox::pocl(), Sandbox::quirk("one-shot-handler")] {
        capture(&sandbox, "replay/pointers", "disguised").exits(0);
        for command in ["replay t.cltap", "reduce t.cltap --crash -o r"] {
            let ran = sandbox.cltap(command).run().exits(2).never_says("the driver");
            ran.says("on a pointer of the recorded process that cltap did not translate");
        }
    }
}

#[test]
fn with_svm_a_null_access_is_the_drivers_and_a_crash_with_no_address_is_no_verdict() {
    let sandbox = Sandbox::pocl();
    capture(&sandbox, "replay/pointers", "end").exits(0);
    let replay = format!("replay {}", sandbox.path("t.cltap").display());
    Sandbox::quirk("thread-crash").cltap(&replay).run().exits(1).says("the driver crashed");
    let trapped = sandbox.env(BIASED.0, "-DTRAP").cltap(&replay).run().exits(2);
    trapped.says("no address is known").never_says("the driver");
}

#[test]
fn a_difference_is_no_verdict_where_calls_are_missing() {
    let sandbox = Sandbox::quirk("");
    capture(&sandbox, "replay/unread", "vendor").exits(0);
    sandbox.cltap("replay t.cltap").run().exits(0).says("calls clAddQUIRK");
    let biased = sandbox.env(BIASED.0, BIASED.1);
    biased.cltap("replay t.cltap").run().exits(2).says("differs, but the program calls clAddQUIRK");
    build_export(&biased, "t.cltap");
    run_export(&biased, &biased, "").exits(2).says("calls clAddQUIRK");
}

fn replay_built_with(sandbox: &Sandbox, flag: &str) -> Ran {
    sandbox.cltap("replay t.cltap").env(BIASED.0, flag).run()
}

#[test]
fn addresses_that_a_kernel_stores_are_named_and_hide_no_difference() {
    for (mode, function) in [("read", "clEnqueueReadBuffer"), ("unread", "clEnqueueNDRangeKernel")]
    {
        let sandbox = Sandbox::pocl();
        capture(&sandbox, "replay/addresses", mode).exits(0);
        let call = format!("#{} {function}", last(&sandbox, function));
        let replayed = sandbox.cltap("replay t.cltap").run().exits(2).never_says(EQUAL);
        replayed.says(&format!("{call} differs, but only in words that are addresses"));

        let wrong = replay_built_with(&sandbox, "-DWRONG_NUMBER=1").exits(1);
        wrong
            .says(&format!("difference at {call}"))
            .says("in 1 of 2 ulong elements, first at element 1");
        replay_built_with(&sandbox, "-DMASK=0").exits(1).never_says("addresses");
    }
}

#[test]
fn very_many_addresses_hide_no_later_difference() {
    let sandbox = Sandbox::pocl();
    capture(&sandbox, "replay/addresses", "many-reads").exits(0);
    let call = format!("#{} clEnqueueReadBuffer", last(&sandbox, "clEnqueueReadBuffer"));
    replay_built_with(&sandbox, "-DWRONG_NUMBER=1").exits(1).says(&format!("difference at {call}"));
}

#[test]
fn an_address_that_can_be_compared_must_be_right() {
    for mode in ["svm", "passed-through"] {
        let sandbox = Sandbox::pocl();
        capture(&sandbox, "replay/addresses", mode).exits(0);
        sandbox.cltap("replay t.cltap").run().exits(0).says(EQUAL);
        replay_built_with(&sandbox, "-DWRONG_ITEM=1").exits(1).never_says("addresses");
    }
}

#[test]
fn data_that_could_not_be_read_is_a_gap() {
    let sandbox = Sandbox::quirk("usm-migrates");
    capture(&sandbox, "replay/usm", "masked").exits(0);
    for command in ["replay t.cltap", "export t.cltap --format c -o case"] {
        sandbox.cltap(command).run().exits(2).says("USM that could not be read");
    }
}

#[test]
fn results_are_all_that_there_is_to_compare_where_no_data_moves() {
    let sandbox = Sandbox::pocl();
    capture(&sandbox, "replay/callbacks", "no-data").exits(0);
    sandbox.cltap("replay t.cltap").run().exits(0).says("holds no data").says(EQUAL);
    build_export(&sandbox, "t.cltap");
    run_export(&sandbox, &sandbox, "").exits(0).says("PASS");
}

#[test]
fn what_cannot_be_captured_is_named() {
    for (mode, cause) in [("fine-grained", "fine-grained SVM"), ("native", "a native kernel")] {
        let sandbox = Sandbox::pocl();
        capture(&sandbox, "replay/routes", mode).exits(0);
        for command in ["replay t.cltap", "export t.cltap --format c -o case"] {
            sandbox.cltap(command).run().exits(2).says(cause).never_says(EQUAL);
        }
        sandbox.cltap("dump t.cltap").run().says("not captured");
    }
}

#[test]
fn a_drivers_crash_and_hang_are_outcomes() {
    let (pocl, crashing) = (Sandbox::pocl(), Sandbox::quirk("thread-crash"));
    capture(&pocl, "replay/pipeline", "0").exits(0);
    let replay = format!("replay {}", pocl.path("t.cltap").display());
    crashing.cltap(&replay).run().exits(1).says("the driver crashed").says("SIGSEGV");

    let endless = Sandbox::pocl().env(BIASED.0, "-DENDLESS");
    let hung = endless.cltap(&format!("{replay} --timeout 0.5")).run().exits(1);
    hung.says("the driver hung in #");
}

#[test]
fn a_crash_that_takes_cltaps_library_is_not_the_drivers() {
    let sandbox = Sandbox::pocl();
    capture(&sandbox, "replay/pipeline", "0").exits(0);
    sandbox.write("wild.toml", "[[build-options]]\nadd = \"-DWILD\"\n");
    for output in ["", "-o again.cltap"] {
        let replay = sandbox.cltap(&format!("replay t.cltap --fix build-options {output}"));
        let replayed = replay.env("CLTAP_CONFIG", "wild.toml").run().exits(2);
        replayed.says("and not without it").never_says("the driver");
    }

    let crashing = Sandbox::quirk("thread-crash");
    let replay = format!("replay {} -o again.cltap", sandbox.path("t.cltap").display());
    crashing.cltap(&replay).run().exits(1).says("the driver crashed");
}

#[test]
fn a_read_that_may_not_have_arrived_is_named() {
    let sandbox = Sandbox::pocl();
    capture(&sandbox, "replay/callbacks", "unchanged").exits(0);
    let note = format!("not compared: 1 read, from #{} on", last(&sandbox, "clEnqueueReadBuffer"));
    sandbox.cltap("replay t.cltap").run().exits(2).says(&note).never_says(EQUAL);
    sandbox.cltap("diff t.cltap t.cltap").run().exits(0).says(&note);
    sandbox.cltap("dump t.cltap").run().exits(0).says("not captured: a read");
    build_export(&sandbox, "t.cltap");
    assert!(fs::read_to_string(sandbox.path("case/report.txt")).unwrap().contains(&note));
}

#[test]
fn an_output_that_cannot_be_read_is_named() {
    let (sound, failing) = (Sandbox::pocl(), Sandbox::quirk("kernel-fails"));
    capture(&sound, "replay/unread", "buffer").exits(0);
    let replayed = failing.cltap(&format!("replay {}", sound.path("t.cltap").display())).run();
    replayed.exits(2).says("not compared: an output of #").never_says(EQUAL);
}

#[test]
fn a_hang_that_the_program_causes_is_not_the_drivers() {
    let (sandbox, stalled) = (Sandbox::pocl(), program("hazards/stalled_command"));
    sandbox.trace("--capture --stall 0.3 --on-stall kill", &[&stalled, "finish"]).exits(124);
    let place = format!("hung in #{} clFinish", last(&sandbox, "clFinish"));
    // On a busy machine, a short timeout can end the replay before it has come to that call.
    let run_to_the_hang = |command: &str| {
        let run = |seconds| sandbox.cltap(&format!("{command} --timeout {seconds}")).run();
        [0.5, 4.0].into_iter().map(run).find(|ran| ran.has(&place)).unwrap_or_else(|| run(30.0))
    };
    let replayed = run_to_the_hang("replay t.cltap").exits(1);
    replayed.says(&format!("the replay {place}")).says("stalled-command").never_says("the driver");
    let reduced = run_to_the_hang("reduce t.cltap --crash -o r").exits(2);
    reduced.says(&place).says("--hazard stalled-command");
}

#[test]
fn a_kernel_that_writes_nothing_is_not_taken_for_unset_memory() {
    let (sound, idle) = (Sandbox::pocl(), Sandbox::pocl().env(BIASED.0, "-DIDLE"));
    capture(&sound, "replay/pipeline", "0").exits(0);
    let replay = format!("replay {}", sound.path("t.cltap").display());
    idle.cltap(&replay).run().exits(1).says("mem#3 differs").says("as cltap had filled");
    build_export(&sound, "t.cltap");
    run_export(&idle, &sound, "").exits(1).says("clEnqueueReadBuffer");
}

#[test]
fn kernels_outputs_are_compared_where_nothing_is_read() {
    let biased = Sandbox::pocl().env(BIASED.0, BIASED.1);
    for mode in ["buffer", "image", "partly", "from-unset", "spare"] {
        let (dirty, sandbox) = (dirty_pocl(), Sandbox::pocl());
        capture(&dirty, "replay/unread", mode).exits(0);
        fs::copy(dirty.path("t.cltap"), sandbox.path("t.cltap")).unwrap();
        replays_and_exports(&sandbox);
        let replay = format!("replay {}", sandbox.path("t.cltap").display());
        let launch = sandbox.calls("t.cltap --function clEnqueueNDRangeKernel")[0]["seq"].clone();
        let place = format!("#{launch} clEnqueueNDRangeKernel");
        biased.cltap(&replay).run().exits(1).says(&format!("difference at {place}"));
        run_export(&biased, &sandbox, "").exits(1).says(&place);
        if mode == "buffer" {
            biased.cltap(&format!("{replay} -o again.cltap")).run().exits(1).says(&place);
            biased.cltap(&format!("{replay} --until {launch}")).run().exits(1).says(&place);
        }
    }
}

#[test]
fn the_unset_bytes_of_an_integer_that_is_partly_set_are_not_compared() {
    let (dirty, sandbox) = (dirty_pocl(), Sandbox::pocl());
    capture(&dirty, "replay/unread", "mask").exits(0);
    fs::copy(dirty.path("t.cltap"), sandbox.path("t.cltap")).unwrap();
    replays_and_exports(&sandbox);
}

#[test]
fn unset_memory_that_happens_to_match_is_no_evidence() {
    // New memory holds the same pattern in every process here.
    let sandbox = dirty_pocl();
    capture(&sandbox, "replay/unread", "idle").exits(0);
    sandbox.cltap("replay t.cltap").run().exits(2).says("no data was compared");
    build_export(&sandbox, "t.cltap");
    run_export(&sandbox, &sandbox, "").exits(2).never_says("PASS");
}

#[test]
fn a_replay_that_compares_nothing_is_no_success() {
    let sandbox = Sandbox::pocl();
    let dirty = dirty_pocl();
    for mode in ["only-unset", "copies-unset", "two-queues", "large"] {
        capture(&dirty, "replay/unread", mode).exits(0);
        fs::copy(dirty.path("t.cltap"), sandbox.path("t.cltap")).unwrap();
        sandbox
            .cltap("replay t.cltap")
            .run()
            .exits(2)
            .says("no data was compared")
            .never_says(EQUAL);
        build_export(&sandbox, "t.cltap");
        run_export(&sandbox, &sandbox, "").exits(2).never_says("PASS");
    }
    // The files that were asked for are written all the same.
    sandbox.cltap("replay t.cltap --save mem#1=saved -o again.cltap").run().exits(2);
    assert_eq!(fs::metadata(sandbox.path("saved")).unwrap().len(), 3 << 20);
    assert_eq!(sandbox.calls("again.cltap --function clEnqueueNDRangeKernel").len(), 1);

    sandbox.trace("--capture --verify", &[&program("replay/unread"), "large"]).exits(0);
    sandbox.cltap("replay t.cltap").run().exits(0).says("compared 1 kernel output:");
}
