//! The reasons for refused calls and failed builds, on real drivers.

use cltap_test_support::{Driver, POCL, Sandbox, program};

/// Each subject of the program, and how many of its calls a driver refuses at least.
const SUBJECTS: [(&str, usize); 7] = [
    ("launches", 5),
    ("arguments", 6),
    ("buffers", 8),
    ("images", 5),
    ("transfers", 7),
    ("programs", 4),
    ("others", 5),
];

fn gives_each_reason(driver: Driver) {
    for (subject, least) in SUBJECTS {
        let sandbox = driver.sandbox();
        let ran = sandbox.trace("", &[&program("scenes/refusals"), subject]).exits(0);
        let expected: Vec<_> = ran.stdout.lines().collect();
        assert!(expected.len() >= least, "{subject}: only {expected:?} were refused");
        let report = sandbox.cltap("check --format json t.cltap").run().json();
        let findings = report["findings"].as_array().unwrap().iter();
        let said: Vec<_> = findings.map(|finding| finding["message"].as_str().unwrap()).collect();
        for reason in expected {
            assert!(
                said.iter().any(|message| message.contains(reason)),
                "no {reason:?} in {said:#?}"
            );
        }
        assert!(!said.iter().any(|message| message.contains("meets every")), "{said:#?}");
        assert!(!sandbox.alarms().contains(&"warning:call-failed".into()), "{subject}");
    }
}

#[test]
fn each_refusal_of_pocl_has_its_reason() {
    gives_each_reason(Driver::Pocl);
}

#[test]
fn each_refusal_of_intel_s_gpu_driver_has_its_reason() {
    gives_each_reason(Driver::IntelGpu);
}

#[test]
fn a_failed_build_shows_its_lines_through_directives_and_headers() {
    let source =
        "#include \"taps.h\"\n#line 40 \"blur.cl\"\nkernel void k(void) {\n\tint x = second;\n}";
    for driver in [Driver::Pocl, Driver::Rusticl, Driver::IntelGpu] {
        let sandbox = driver.sandbox();
        sandbox.write("taps.h", "// taps\nvoid f(void) { first = 1; }\n");
        let options = format!("-D N=3 -I {}", sandbox.path("").display());
        sandbox.trace("", &[&program("scenes/failed_build"), source, &options]).exits(1);
        // The trace has all that it needs.
        std::fs::remove_file(sandbox.path("taps.h")).unwrap();
        sandbox
            .cltap("check t.cltap")
            .run()
            .says("warning[call-failed]: clBuildProgram returned -11 CL_BUILD_PROGRAM_FAILURE: use of")
            .says("taps.h:2   void f(void) { first = 1; }")
            .says("  blur.cl:41   int x = second;\n                       ^ use of undeclared identifier")
            .says("options: -D N=3 -I ");

        sandbox.cltap("strip t.cltap -o s.cltap").run().exits(0);
        sandbox.cltap("check --notes s.cltap").run().says("returned -11").never_says("second");
    }
}

#[test]
fn a_build_with_a_callback_shows_its_errors_too() {
    let command = [&program("scenes/failed_build"), "kernel void k() { oops; }", "", "callback"];
    Sandbox::pocl().trace("", &command).exits(1).says("program#1:1   kernel void k() { oops; }");
}

#[test]
fn a_released_kernel_is_asked_nothing() {
    let command = [&program("scenes/stale_refusal"), "released"];
    let ran = Sandbox::pocl().trace("--notes", &command).exits(0);
    // With the driver's answers, it would give the number of arguments.
    ran.says("kernel#1<increment> has no argument 9");
}

#[test]
fn oclgrind_s_word_on_a_refusal_reaches_the_program() {
    let command = [&program("scenes/stale_refusal"), "notified"];
    Driver::Oclgrind.sandbox().trace("", &command).exits(0).says("notified");
}

#[test]
fn a_process_that_a_script_starts_gives_up_too() {
    let script = format!("{} tidies-up; true", program("hazards/giving_up"));
    let ran = Sandbox::pocl().trace("", &["sh", "-c", &script]).exits(0);
    ran.says("warning[call-failed]: clCreateBuffer").says("exited with status 1");
}

#[test]
fn names_the_file_whose_driver_is_missing() {
    let missing = "vendors/0.icd names libgone.so.1, and it cannot be loaded";
    for via in ["auto", "layer", "preload"] {
        let sandbox = Sandbox::with_drivers(&["libgone.so.1"]);
        sandbox
            .trace(&format!("--via {via}"), &[&program("hazards/giving_up"), "exits"])
            .says(missing);
    }
    // The driver is there, and the program's environment keeps it from loading.
    let sandbox = Sandbox::pocl();
    sandbox.write("libhwloc.so.15", "not a library");
    let script = format!("LD_LIBRARY_PATH=. {} exits", program("hazards/giving_up"));
    sandbox.trace("", &["sh", "-c", &script]).says("though a driver loads outside it");
    // Another driver works, and has no such device.
    let wants_gpu = "import pyopencl as cl; cl.Context(dev_type=cl.device_type.GPU)";
    let sandbox = Sandbox::with_drivers(&["libgone.so.1", POCL]);
    let ran = sandbox.trace("", &["/usr/bin/python3", "-c", wants_gpu]).exits(1);
    ran.says("has no device of CL_DEVICE_TYPE_GPU").says(missing);
}
