//! `cltap doctor` on a sound driver, on each of the quirk driver's bugs, and on broken drivers.

use std::collections::BTreeSet;

use cltap_test_support::{MODES, POCL, Sandbox};
use serde_json::Value;

fn examine(sandbox: &Sandbox, options: &str) -> Value {
    let doctor = sandbox.cltap(&format!("doctor --format json {options}"));
    doctor.env("LIBGL_ALWAYS_SOFTWARE", "1").run().exits(0).json()
}

fn probes(report: &Value) -> &[Value] {
    report["drivers"][0]["platforms"][0]["devices"][0]["probes"].as_array().unwrap()
}

fn with_result<'a>(report: &'a Value, result: &str) -> BTreeSet<&'a str> {
    let matching = probes(report).iter().filter(|probe| probe["result"] == result);
    matching.map(|probe| probe["probe"].as_str().unwrap()).collect()
}

/// Checks that the probe found a bug, and what it says.
#[track_caller]
fn assert_bug(report: &Value, name: &str, detail: &str, fix: &str) {
    let probe = probes(report).iter().find(|probe| probe["probe"] == name).unwrap();
    let says = probe["detail"].as_str().unwrap().contains(detail);
    assert!(probe["result"] == "bug" && says && probe["fixes"][0] == fix, "{probe}");
}

#[test]
fn a_sound_driver_passes_and_every_attach_mode_works() {
    let report = examine(&Sandbox::quirk(""), "");
    assert!(report["loader"]["path"].as_str().unwrap().contains("libOpenCL.so"));
    for (attach, mode) in report["attach"].as_array().unwrap().iter().zip(MODES) {
        assert!(attach["mode"] == mode && attach["works"] == true, "{attach}");
    }
    assert_eq!(with_result(&report, "ok").len(), probes(&report).len(), "{report:#}");
}

#[test]
fn finds_wrong_pitches_on_just_the_routes_that_have_them() {
    let routes = [
        [
            ("pitch-create", "image-create"),
            ("pitch-read", "image-read"),
            ("pitch-rect-write", "rect-write"),
        ],
        [
            ("pitch-write", "image-write"),
            ("pitch-map", "image-map"),
            ("pitch-rect-read", "rect-read"),
        ],
    ];
    for (bugs, sound) in [(routes[0], routes[1]), (routes[1], routes[0])] {
        let has_slices = bugs == routes[1];
        let more = if has_slices { ",pitch-slices" } else { "" };
        let report = examine(&Sandbox::quirk(&(bugs.map(|bug| bug.0).join(",") + more)), "");
        if has_slices {
            let detail = "100×11×3 RGBA8: slices lie 4,444 bytes apart, not 4,848";
            assert_bug(&report, "image-use-host", detail, "pitch-safe-copy");
        } else {
            assert!(with_result(&report, "ok").contains("image-use-host"));
        }
        for (_, probe) in bugs {
            let detail = "960×16 RGBA8: rows lie 4,096 bytes apart, not 3,840";
            assert_bug(&report, probe, detail, "pitch-safe-copy");
        }
        assert!(sound.iter().all(|route| with_result(&report, "ok").contains(route.1)));
    }
}

#[test]
fn finds_crashes_early_waits_stray_pointers_and_bad_sharing() {
    let report =
        examine(&Sandbox::quirk("cross-thread-crash,dx9-unadvertised,gl-wrong-device"), "");
    assert_bug(&report, "gl-thread-release", "was killed by SIGSEGV", "owner-thread-release");
    assert_bug(&report, "unadvertised-pointers", "cl_khr_dx9_media_sharing", "hide-unadvertised");
    assert_bug(&report, "gl-round-trip", "a write never gets there", "interop-copy");

    let report = examine(&Sandbox::quirk("early-wait,acquire-hangs"), "");
    assert_bug(&report, "finish-waits", "clFinish returned", "stall-timeout");
    assert_bug(&report, "event-waits", "clWaitForEvents returned", "stall-timeout");
    assert_bug(&report, "gl-acquire", "an acquire is still", "interop-copy");
}

#[test]
fn shares_with_wgl_on_windows() {
    let examine =
        |bugs| Sandbox::wine(bugs).cltap_exe("doctor --format json").run().exits(0).json();
    let report = examine("");
    let passed = with_result(&report, "ok");
    assert!(
        ["gl-acquire", "gl-round-trip", "gl-thread-release"]
            .iter()
            .all(|name| passed.contains(name)),
        "{report}"
    );
    assert_bug(
        &examine("gl-wrong-device"),
        "gl-round-trip",
        "a write never gets there",
        "interop-copy",
    );
}

#[test]
fn names_broken_drivers_and_goes_on_to_the_sound_one() {
    let sandbox = Sandbox::with_drivers(&[POCL, "libmissing.so", "libm.so.6", "./crashes.so"]);
    sandbox
        .write("crashes.c", "void *clGetExtensionFunctionAddress(char *s) { __builtin_trap(); }");
    sandbox.shell("cc -shared -fPIC crashes.c -o crashes.so").run().exits(0);
    sandbox
        .cltap("doctor")
        .run()
        .exits(0)
        .says("broken: it cannot be loaded: libmissing.so: cannot open shared object file")
        .says("broken: it is no ICD")
        .says("broken: a program that loads it was killed by SIG")
        .says("platform: Portable Computing Language")
        .says("ok       image-create")
        .says("skipped  gl-acquire            the device has no GL sharing")
        .says("3 broken drivers")
        .says("1 device, 0 bugs")
        .never_says("FAILED");
}

#[test]
fn gives_up_on_a_driver_that_hangs() {
    let sandbox = Sandbox::with_drivers(&["./hangs.so"]);
    sandbox.write(
        "hangs.c",
        "int pause(void); void *clGetExtensionFunctionAddress(char *s) { for (;;) pause(); }",
    );
    sandbox.shell("cc -shared -fPIC hangs.c -o hangs.so").run().exits(0);
    let report = examine(&sandbox, "--time-limit 1");
    assert_eq!(report["drivers"][0]["problem"], "a program that loads it hung for 1 s");
    assert_eq!(report["attach"][0]["problem"], "a program hung for 1 s");
}
