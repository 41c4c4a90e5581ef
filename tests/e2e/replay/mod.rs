//! Captures: replayed, compared, reduced, exported as C, and taken apart.

mod elements;
mod numbers;
mod verdicts;

use std::fs;

use cltap_test_support::{Driver, POCL, Ran, Sandbox, program};

const EQUAL: &str = "all equal to the recording";
const OCLGRIND: &str = "/usr/lib/oclgrind/liboclgrind-rt-icd.so";
/// PoCL adds these to every build, which makes another "driver" of it.
const BIASED: (&str, &str) = ("POCL_EXTRA_BUILD_FLAGS", "-DBIAS=0.5f");

fn capture(sandbox: &Sandbox, name: &str, args: &str) -> Ran {
    let program = program(name);
    sandbox.cltap(&format!("run --capture -o t.cltap -- {program} {args}")).run()
}

fn build_export(sandbox: &Sandbox, trace: &str) {
    sandbox.cltap(&format!("export {trace} --format c -o case")).run().exits(0);
    sandbox.shell("cd case && cc -Wall -Wextra -Werror *.c -lOpenCL -lpthread").run().exits(0);
}

/// Runs the program that was exported in `home`, on `drivers`.
fn run_export(drivers: &Sandbox, home: &Sandbox, args: &str) -> Ran {
    drivers.shell(&format!("cd {} && ./a.out {args}", home.path("case").display())).run()
}

fn replays_and_exports(sandbox: &Sandbox) {
    sandbox.cltap("replay t.cltap").run().exits(0).says(EQUAL).says("and compared");
    build_export(sandbox, "t.cltap");
    run_export(sandbox, sandbox, "").exits(0).says("PASS");
}

/// The C library fills new memory with a byte of our choice, which a replay will not find there.
fn dirty_pocl() -> Sandbox {
    Sandbox::pocl().env("MALLOC_PERTURB_", 77)
}

fn each_mode(name: &str, modes: &str) {
    for mode in modes.split(' ') {
        let sandbox = Sandbox::pocl();
        capture(&sandbox, name, mode).exits(0);
        replays_and_exports(&sandbox);
    }
}

/// The number of the last call to `function`.
fn last(sandbox: &Sandbox, function: &str) -> u64 {
    let calls = sandbox.calls(&format!("t.cltap --function {function}"));
    calls.last().unwrap()["seq"].as_u64().unwrap()
}

#[test]
fn every_route_of_data_is_followed() {
    each_mode("replay/routes", "rects maps host-pointer refresh relay svm threads binary unset");
}

#[test]
fn callbacks_need_no_user_data() {
    each_mode("replay/callbacks", "event every-status refused destructors svm-free svm-pool");
}

#[test]
fn a_capture_asks_nothing_of_an_event_in_its_callback() {
    // rusticl would never answer.
    let sandbox = Driver::Rusticl.sandbox();
    capture(&sandbox, "replay/callbacks", "event").exits(0);
    replays_and_exports(&sandbox);
}

#[test]
fn a_read_is_taken_when_a_later_command_is_over_though_its_own_status_lags() {
    let sandbox = Sandbox::quirk("late-status");
    capture(&sandbox, "replay/learning", "later").exits(0);
    sandbox.cltap("replay t.cltap").run().exits(0).says("compared 2 reads");
}

#[test]
fn a_capture_asks_nothing_in_a_destructor_callback() {
    // Intel's driver calls it while it starts the read, and would never answer.
    capture(&Driver::IntelGpu.sandbox(), "replay/callbacks", "gated-destructor").exits(0);
    each_mode("replay/callbacks", "gated-destructor");
}

#[test]
fn an_object_outlives_those_that_other_threads_use_while_it_is_made() {
    each_mode("replay/overtaken", "");
}

#[test]
fn a_read_that_has_not_arrived_is_not_taken_on_a_waits_word() {
    let (early, pocl) = (Sandbox::quirk("early-wait"), Sandbox::pocl());
    capture(&early, "replay/learning", "unconfirmed").exits(0);
    fs::copy(early.path("t.cltap"), pocl.path("t.cltap")).unwrap();
    replays_and_exports(&pocl);
}

#[test]
fn a_callback_inside_a_wait_needs_no_second_thread() {
    // Oclgrind runs kernels and callbacks inside the wait, and is not thread-safe.
    let sandbox = Sandbox::with_drivers(&[OCLGRIND]);
    capture(&sandbox, "replay/callbacks", "in-wait").exits(0);
    replays_and_exports(&sandbox);
    assert!(!fs::read_to_string(sandbox.path("case/main.c")).unwrap().contains("on_thread"));
}

#[test]
fn any_way_of_learning_that_a_command_is_over_is_waited_for() {
    each_mode("replay/learning", "destructor times");
}

#[test]
fn pointers_in_data_are_translated() {
    each_mode("replay/pointers", "pattern end freed");
}

#[test]
fn usm_that_the_host_uses_is_followed() {
    for (quirk, mode) in [("usm-migrates", "shared"), ("usm", "device")] {
        let sandbox = Sandbox::quirk(quirk);
        capture(&sandbox, "replay/usm", mode).exits(0);
        replays_and_exports(&sandbox);
        let biased = sandbox.env(BIASED.0, BIASED.1);
        biased.cltap("replay t.cltap").run().exits(1).says("difference at");
        run_export(&biased, &biased, "").exits(1);
    }
}

#[test]
fn a_padded_pixel_has_the_size_that_its_driver_gives_it() {
    // Oclgrind stores no padding channel, so the arguments alone would ask for twice the bytes.
    let sandbox = Sandbox::with_drivers(&[OCLGRIND]);
    capture(&sandbox, "hazards/pitch_mismatch", "padding-channel").exits(0);
    replays_and_exports(&sandbox);
    let made = last(&sandbox, "clCreateImage");
    let sent = sandbox.path(&format!("case/data/1_sent_{made}.bin"));
    assert_eq!(fs::metadata(sent).unwrap().len(), 200 * 60 * 4);
}

#[test]
fn a_capture_survives_sigkill() {
    let sandbox = Sandbox::pocl();
    capture(&sandbox, "replay/routes", "killed").exits(137);
    replays_and_exports(&sandbox);
}

#[test]
fn included_headers_come_along() {
    let sandbox = Sandbox::pocl();
    fs::create_dir_all(sandbox.path("inc/sub")).unwrap();
    sandbox.write("inc/scale.h", "#include \"sub/eleven.h\"\n");
    sandbox.write("inc/sub/eleven.h", "#define SCALE 11\n");
    capture(&sandbox, "replay/routes", "header").exits(0);
    fs::remove_dir_all(sandbox.path("inc")).unwrap();
    replays_and_exports(&sandbox);
    sandbox.cltap("extract t.cltap -o out").run().exits(0).says("sub/eleven.h").says(".options");
}

#[test]
fn mapped_pitches_are_translated() {
    // rusticl pads the rows of a mapped image, and PoCL does not.
    let sandbox =
        Sandbox::with_drivers(&[POCL, "libRusticlOpenCL.so.1"]).env("RUSTICL_ENABLE", "llvmpipe");
    let pocl = Sandbox::pocl();
    capture(&pocl, "replay/routes", "maps").exits(0);
    let replay = format!("replay {} --device llvmpipe -o t.cltap", pocl.path("t.cltap").display());
    sandbox.cltap(&replay).run().exits(0).says(EQUAL).says("recorded on");
    let pitch = |sandbox: &Sandbox| {
        sandbox.calls("t.cltap --function clEnqueueMapImage")[0]["args"]["image_row_pitch"].clone()
    };
    assert_ne!(pitch(&sandbox), pitch(&pocl));
    build_export(&pocl, "t.cltap");
    run_export(&sandbox, &pocl, "llvmpipe").exits(0).says("llvmpipe");
}

#[test]
fn shared_surfaces_become_plain_objects() {
    for (name, args) in
        [("field/1a_release_on_another_thread", "other-thread"), ("legal/gl_buffer_round_trip", "")]
    {
        let (quirk, pocl) = (Sandbox::quirk(""), Sandbox::pocl());
        capture(&quirk, name, args).exits(0);
        fs::copy(quirk.path("t.cltap"), pocl.path("t.cltap")).unwrap();
        replays_and_exports(&pocl);
    }
}

#[test]
fn refusals_name_their_cause() {
    let sandbox = Sandbox::pocl();
    sandbox.trace("", &[&program("replay/routes"), "rects"]).exits(0);
    for command in
        ["replay t.cltap", "reduce t.cltap --crash -o r", "export t.cltap --format c -o c"]
    {
        sandbox.cltap(command).run().exits(2).says("--capture");
    }
    capture(&sandbox, "replay/routes", "rects").exits(0);
    sandbox.write("notes.txt", "mine");
    for (command, cause) in [
        ("replay t.cltap --device nonesuch", "there are:"),
        ("replay t.cltap -o notes.txt", "not a trace"),
        ("replay t.cltap -o t.cltap", "an input of this command"),
        ("replay t.cltap --save mem#9=x", "mem#9"),
        ("export t.cltap --format c -o .", "neither empty"),
        ("reduce t.cltap --crash -o r", "no crash"),
        ("reduce t.cltap --hazard pitch-mismach -o r", "pitch-mismatch"),
        ("reduce t.cltap --difference -o r", "two devices"),
    ] {
        sandbox.cltap(command).run().exits(2).says(cause);
    }
}

#[test]
fn a_crash_is_reduced() {
    let (pocl, crashing) = (Sandbox::pocl(), Sandbox::quirk("thread-crash"));
    capture(&pocl, "replay/pipeline", "3").exits(0);
    let reduce = format!("reduce {} --crash -o t.cltap", pocl.path("t.cltap").display());
    crashing.cltap(&reduce).run().exits(0);
    assert!(crashing.calls("t.cltap").len() <= 12);
    crashing.cltap("replay t.cltap").run().exits(1).says("the driver crashed");
}

#[test]
fn a_garbled_image_becomes_a_small_test_case() {
    let (quirk, pocl) = (Sandbox::quirk("pitch-create"), Sandbox::pocl());
    capture(&quirk, "replay/pipeline", "2000 image").says("pitch-mismatch");
    assert!(last(&quirk, "clReleaseContext") > 10_000);
    quirk.cltap("reduce t.cltap --hazard pitch-mismatch -o small.cltap").run().exits(0);
    assert!(quirk.calls("small.cltap").len() <= 12);
    quirk.cltap("check small.cltap").run().exits(1).says("pitch-mismatch");

    quirk.cltap("replay small.cltap").run().exits(0).says("does not give back what was uploaded");
    let fixed = quirk.cltap("replay small.cltap --fix pitch-safe-copy").run();
    fixed.exits(1).says("pixel (0, 1)").says("the replay gives back what was uploaded");

    build_export(&quirk, "small.cltap");
    run_export(&quirk, &quirk, "").exits(1).says("clEnqueueReadImage").says("pixel 0 of row 1");
    run_export(&pocl, &quirk, "").exits(0);
    let report = fs::read_to_string(quirk.path("case/report.txt")).unwrap();
    ["Device:", "Driver:", "Expected:", "Actual:"]
        .iter()
        .for_each(|field| assert!(report.contains(field)));
}

#[test]
fn a_reduction_keeps_threads_only_where_the_hazard_needs_them() {
    let sandbox = Sandbox::quirk("");
    capture(&sandbox, "hazards/cross_thread_release", "other-thread").exits(0);
    sandbox.cltap("reduce t.cltap --hazard cross-thread-release -o r.cltap").run().exits(0);
    build_export(&sandbox, "r.cltap");
    assert!(fs::read_to_string(sandbox.path("case/main.c")).unwrap().contains("on_thread(2"));
    run_export(&sandbox, &sandbox, "").exits(0);
}

#[test]
fn a_source_that_changes_in_flight_does_so_in_a_replay() {
    let sandbox = Sandbox::quirk("deferred-write");
    capture(&sandbox, "field/5b_write_source_changed", "non-blocking").says("host-memory-changed");
    sandbox.cltap("reduce t.cltap --hazard host-memory-changed -o r.cltap").run().exits(0);
    sandbox.cltap("check r.cltap").run().exits(1).says("host-memory-changed");
}

#[test]
fn diff_finds_the_first_kernel_that_differs() {
    let sandbox = Sandbox::pocl();
    let run = |trace: &str, rounds| {
        sandbox
            .cltap(&format!("run --capture -o {trace} -- {} {rounds}", program("replay/pipeline")))
    };
    run("t.cltap", 6).run().exits(0);
    run("biased.cltap", 6).env(BIASED.0, BIASED.1).run().exits(0);
    run("longer.cltap", 7).run().exits(0);
    let diff =
        sandbox.cltap("diff t.cltap biased.cltap").run().exits(1).says("first at element 100");
    let kernel = diff.stdout.lines().skip_while(|line| !line.starts_with("first kernel")).nth(1);
    assert!(kernel.unwrap().contains("<shade>"), "{diff}");
    sandbox.cltap("diff t.cltap biased.cltap --tolerance 0.01").run().exits(0);
    sandbox.cltap("diff t.cltap longer.cltap").run().exits(1).says("only one trace has");

    sandbox.cltap("replay biased.cltap --tolerance 0.01").run().exits(0);
    sandbox
        .cltap("replay biased.cltap -o again.cltap")
        .run()
        .exits(1)
        .says("mem#5 differs in 156 of 256 float elements");
    sandbox.cltap("diff t.cltap again.cltap").run().exits(0).says("no difference");
}

#[test]
fn a_difference_in_a_kernels_output_is_reduced() {
    let both = Sandbox::with_drivers(&[POCL, OCLGRIND]).env("OCLGRIND_BUILD_OPTIONS", BIASED.1);
    let pocl = Sandbox::pocl();
    capture(&pocl, "replay/unread", "buffer").exits(0);
    let trace = pocl.path("t.cltap").display().to_string();
    both.cltap(&format!("reduce {trace} --difference --device oclgrind -o t.cltap")).run().exits(0);
    both.cltap("replay t.cltap").run().exits(0);
    both.cltap("replay t.cltap --device oclgrind").run().exits(1).says("after the kernel");
}

#[test]
fn opencl_1_2_stands_in_for_later_functions_and_its_driver_is_heard() {
    let (pocl, old) = (Sandbox::pocl(), Sandbox::with_drivers(&[OCLGRIND]));
    capture(&pocl, "replay/newer_functions", "").exits(0);
    let replay = format!("replay {}", pocl.path("t.cltap").display());
    old.cltap(&replay).run().exits(0).says(EQUAL).never_says("messages");
    build_export(&pocl, "t.cltap");
    run_export(&old, &pocl, "").exits(0).says("Oclgrind");
    let wrapped = old.shell(&format!("oclgrind --build-options -DSTRAY $CLTAP {replay}")).run();
    wrapped.exits(0).says("on Oclgrind").says("Invalid read of size 4");

    capture(&pocl, "replay/routes", "svm").exits(0);
    old.cltap(&replay).run().exits(2).says("does not have clSVMAlloc");
    build_export(&pocl, "t.cltap");
    run_export(&old, &pocl, "").exits(2).says("needs OpenCL 2.0");
}

#[test]
fn diff_compares_results_without_captures() {
    let (good, bad) = (Sandbox::quirk(""), Sandbox::quirk("stale-address"));
    let command = program("field/1b_surface_address_reused");
    good.trace("", &[&command]).exits(0);
    bad.trace("", &[&command]).exits(1);
    let diff = good.cltap(&format!("diff t.cltap {}", bad.path("t.cltap").display())).run();
    let diff = diff.exits(1).says("-1022").says("data was not compared");
    assert!(diff.stdout.starts_with("first difference in results"), "{diff}");
}

#[test]
fn a_difference_between_two_devices_is_reduced() {
    let (pocl, both) = (Sandbox::pocl(), Sandbox::with_drivers(&[POCL, OCLGRIND]));
    let both = both.env("OCLGRIND_BUILD_OPTIONS", BIASED.1);
    capture(&pocl, "replay/pipeline", "6").exits(0);
    let reduce = format!(
        "reduce {} --difference --device oclgrind -o t.cltap",
        pocl.path("t.cltap").display()
    );
    both.cltap(&reduce).run().exits(0);
    assert_eq!(both.calls("t.cltap --function clEnqueueNDRangeKernel").len(), 3);
    build_export(&both, "t.cltap");
    run_export(&both, &both, "").exits(0);
    run_export(&both, &both, "Oclgrind").exits(1).says("first at element 100");
}

#[test]
fn any_object_at_any_call_is_written_out() {
    let sandbox = Sandbox::pocl();
    capture(&sandbox, "replay/pipeline", "0 image").exits(0);
    let (launch, read) =
        (last(&sandbox, "clEnqueueNDRangeKernel"), last(&sandbox, "clEnqueueReadImage"));
    let saves = "--save mem#3=shaded.npy --type f32 --save mem#1=image.png --save program#1=binary";
    sandbox.cltap(&format!("replay t.cltap --until {} {saves}", launch - 1)).run().exits(0);
    for format in ["raw", "npy", "png"] {
        sandbox
            .cltap(&format!("extract t.cltap --call {read} --format {format} -o out"))
            .run()
            .exits(0);
    }
    let script = format!(
        "import cv2, numpy as n\n\
         assert (n.load('shaded.npy') == n.arange(256, dtype='f4')).all()\n\
         stem = 'out/call_{read}.mem_1.received.'\n\
         pixels = n.load(stem + 'npy')\n\
         assert pixels.shape == (540, 960, 4) and pixels.tobytes() == open(stem + 'raw', 'rb').read()\n\
         for name in ['image.png', stem + 'png']: assert (cv2.imread(name, -1)[..., [2, 1, 0, 3]] == pixels).all()"
    );
    sandbox.command("/usr/bin/python3").args(["-c", &script]).run().exits(0);
    assert!(fs::metadata(sandbox.path("binary")).unwrap().len() > 100);
    sandbox.cltap("extract t.cltap -o out").run().exits(0);
    assert!(
        fs::read_to_string(sandbox.path("out/program_1.cl")).unwrap().contains("kernel void shade")
    );
}
