//! Every way in records each call once, under loaders with layers and without.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use cltap_test_support::{MODES, POCL, Sandbox, compile_with, program, repository};

const DRIVERS: [&str; 3] =
    [POCL, "libRusticlOpenCL.so.1", "/usr/lib/oclgrind/liboclgrind-rt-icd.so"];
const PER_PLATFORM: [&str; 6] = [
    "clGetPlatformInfo",
    "clGetDeviceIDs",
    "clCreateContext",
    "clCreateBuffer",
    "clReleaseMemObject",
    "clReleaseContext",
];

fn three_platforms() -> Sandbox {
    Sandbox::with_drivers(&DRIVERS).env("RUSTICL_ENABLE", "llvmpipe")
}

fn system_loader() -> String {
    format!("/usr/lib/{}-linux-gnu/libOpenCL.so.1", std::env::consts::ARCH)
}

/// A copy of the system's loader that does not know the variable which names layers.
fn loader_without_layers(sandbox: &Sandbox) -> String {
    let mut loader = fs::read(system_loader()).unwrap();
    for at in memchr::memmem::find_iter(&loader.clone(), b"OPENCL_LAYERS\0") {
        loader[at] = b'X';
    }
    fs::create_dir(sandbox.path("old")).unwrap();
    sandbox.write("old/libOpenCL.so.1", loader);
    sandbox.path("old/libOpenCL.so.1").display().to_string()
}

#[track_caller]
fn assert_each_call_once(sandbox: &Sandbox, trace: &str, platforms: usize) {
    let mut calls = sandbox.calls(trace);
    // A loader answers these itself, so an ICD need not see them.
    calls.retain(|call| {
        call["function"] != "clGetPlatformIDs"
            && call["function"] != "clGetExtensionFunctionAddress"
    });
    let names: Vec<_> = calls.iter().map(|call| call["function"].as_str().unwrap()).collect();
    assert_eq!(names, PER_PLATFORM.repeat(platforms));
    assert!(
        calls
            .iter()
            .all(|call| call["caller"].as_str().unwrap().starts_with("main (every_platform.c:")),
        "{calls:?}"
    );
}

#[track_caller]
fn assert_recorded(sandbox: &Sandbox, mode: &str, command: &[&str]) {
    let untraced = sandbox.command(command[0]).args(&command[1..]).run().exits(0);
    let traced = sandbox
        .trace(&format!("--via {mode}"), command)
        .exits(0)
        .never_says("no version information");
    assert_eq!(
        (traced.stdout.as_str(), untraced.stdout.lines().count()),
        (untraced.stdout.as_str(), 3),
        "{mode}"
    );
    assert_eq!(sandbox.traces(), ["t.cltap"], "{traced}");
    assert_each_call_once(sandbox, "t.cltap", 3);
}

#[test]
fn a_linked_program_on_several_platforms() {
    let sandbox = three_platforms();
    MODES
        .iter()
        .for_each(|mode| assert_recorded(&sandbox, mode, &[&program("scenes/linked_platforms")]));
}

#[test]
fn a_program_that_opens_the_loader() {
    let (sandbox, opener) = (three_platforms(), program("scenes/every_platform"));
    assert_recorded(&sandbox, "auto", &[&opener, "libOpenCL.so.1"]);
    assert_recorded(&sandbox, "dropin", &[&opener, "libOpenCL.so.1"]);
    assert_recorded(&sandbox, "auto", &[&opener, &system_loader()]);
    assert_recorded(&sandbox, "auto", &[&opener, &loader_without_layers(&sandbox)]);
    sandbox
        .trace("--via preload", &[&opener, "libOpenCL.so.1"])
        .exits(0)
        .says("dlopen, which bypasses a preload");
}

#[test]
fn a_loader_without_layers() {
    let (sandbox, linked) = (three_platforms(), program("scenes/linked_platforms"));
    loader_without_layers(&sandbox);
    let folder = sandbox.path("old");
    let sandbox = sandbox.env("LD_LIBRARY_PATH", folder.display());
    assert_recorded(&sandbox, "auto", &[&program("scenes/every_platform"), "libOpenCL.so.1"]);
    assert_recorded(&sandbox, "auto", &[&linked]);
    assert_eq!(sandbox.calls("t.cltap --function clGetPlatformIDs").len(), 1);
    sandbox.trace("--via layer", &[&linked]).exits(0).says("has no layer support");
}

#[test]
fn says_why_nothing_was_recorded() {
    Sandbox::pocl()
        .trace("", &["true"])
        .exits(0)
        .says("nothing was recorded: true made no OpenCL call");
    Sandbox::with_drivers(&[]).trace("", &["clinfo", "-l"]).says("no OpenCL driver is registered");
    Sandbox::pocl().trace("", &["./absent"]).exits(127).says("cannot run ./absent");
}

#[test]
fn attached_by_hand_it_writes_a_trace_and_prints_findings() {
    for mode in MODES {
        let sandbox =
            Sandbox::quirk("zombie-memory").env("PROGRAM", program("hazards/use_after_release"));
        let ran = sandbox
            .shell(&format!(r#"eval "$("$CLTAP" env --via {mode})" && "$PROGRAM" call"#))
            .run()
            .exits(0);
        assert_eq!(ran.stderr.matches("cause: the program").count(), 1, "{ran}");
        ran.says("error[use-after-release]");
        assert_eq!(sandbox.traces(), ["use_after_release.cltap"]);
        sandbox.cltap("pack use_after_release.cltap").run().exits(0);
        assert_eq!(sandbox.alarms(), ["error:use-after-release"]);
    }
}

#[test]
fn a_hang_is_reported_while_it_hangs() {
    let sandbox = Sandbox::pocl().env("PROGRAM", program("scenes/survive")).env("CLTAP_STALL", 0.3);
    for script in [
        r#"exec "$CLTAP" run "$PROGRAM" hangs"#,
        r#"eval "$("$CLTAP" env)"; exec "$PROGRAM" hangs"#,
    ] {
        sandbox.shell(script).start().await_text("error[stalled-command]");
    }
    sandbox
        .shell(r#""$CLTAP" run --on-stall kill sh -c '"$PROGRAM" hangs; sleep 1000'"#)
        .run()
        .exits(124);
    sandbox
        .shell(r#"eval "$("$CLTAP" env --on-stall kill)"; "$PROGRAM" hangs"#)
        .run()
        .exits(124)
        .says("stalled-command");
}

#[test]
fn a_bad_setting_by_hand_is_named_and_harms_nothing() {
    for mode in MODES {
        let sandbox = Sandbox::pocl().env("PROGRAM", program("scenes/linked_platforms"));
        let script =
            format!(r#"eval "$("$CLTAP" env --via {mode})" && CLTAP_STALL=soon "$PROGRAM""#);
        sandbox.shell(&script).run().exits(0).says("not recording: CLTAP_STALL").says("Portable");
    }
}

#[test]
fn install_records_every_program_and_uninstall_restores_the_folder() {
    let (sandbox, linked) = (three_platforms(), program("scenes/linked_platforms"));
    let listing = || {
        sandbox
            .shell("find vendors root -printf '%p %m\n' -type f -exec cat {} + | sort")
            .run()
            .stdout
    };
    let (before, untraced) = (listing(), sandbox.command(&linked).run().exits(0));
    for prefix in ["vendors", "vendors", "root"] {
        sandbox.shell(&format!(r#"umask 077; "$CLTAP" install --prefix {prefix}"#)).run().exits(0);
    }
    assert_eq!(
        sandbox.path("root/etc/OpenCL/vendors/cltap.icd").metadata().unwrap().permissions().mode()
            & 0o777,
        0o644
    );
    assert_eq!(sandbox.command(&linked).run().exits(0).stdout, untraced.stdout);
    assert_each_call_once(&sandbox, "linked_platforms.cltap", 3);
    fs::remove_file(sandbox.path("linked_platforms.cltap")).unwrap();
    // A run brings its own copy of the library, and the installed one stays out.
    for mode in MODES {
        assert_eq!(
            sandbox.trace(&format!("--via {mode}"), &[&linked]).exits(0).stdout,
            untraced.stdout
        );
        assert_eq!(sandbox.traces(), ["t.cltap"]);
        assert_each_call_once(&sandbox, "t.cltap", 3);
    }

    ["vendors", "root"]
        .iter()
        .for_each(|prefix| _ = sandbox.cltap("uninstall --prefix").args([prefix]).run().exits(0));
    assert_eq!(listing(), before);
}

#[test]
fn a_wrapper_that_keeps_only_the_vendors_variable_changes_nothing() {
    let sandbox = three_platforms().env("PROGRAM", program("scenes/linked_platforms"));
    let wrapped =
        r#"exec env -i RUSTICL_ENABLE=llvmpipe OCL_ICD_VENDORS="$OCL_ICD_VENDORS" "$PROGRAM""#;
    assert_recorded(&sandbox, "auto", &["sh", "-c", wrapped]);

    // The user's choice of drivers and the run's options hold behind it.
    fs::remove_file(sandbox.path("vendors/0.icd")).unwrap();
    let alone = sandbox.shell(wrapped).run().exits(0).stdout;
    let traced = sandbox.trace("--fail-on error --fix zero-init", &["sh", "-c", wrapped]).exits(0);
    assert_eq!((alone.lines().count(), &traced.stdout), (2, &alone));
    sandbox.cltap("dump t.cltap").run().says("(by cltap) clCreateBuffer");
    assert_eq!(sandbox.traces(), ["t.cltap"]);
    let by_hand = sandbox.shell(&format!(r#"eval "$("$CLTAP" env)"; {wrapped}"#)).run().exits(0);
    assert_eq!(by_hand.stdout, alone);
}

#[test]
fn a_driver_whose_table_holds_only_the_tags_of_icd_2() {
    let folder = repository().join("tests/loader/icd2");
    let build = |name, source, flags: &str| {
        compile_with("cc", name, &[folder.join(source)], &format!("-shared -fPIC {flags}"))
    };
    let versions = format!("-Wl,--version-script={}", folder.join("versions.map").display());
    let loader = build("icd2/libOpenCL.so.1", "loader.c", &versions);
    let (driver, linked) =
        (build("libicd2.so", "driver.c", ""), program("scenes/linked_platforms"));
    let libraries = loader.strip_suffix("libOpenCL.so.1").unwrap();
    let registered = Sandbox::with_drivers(&[&driver]);
    let added = Sandbox::with_drivers(&[]).env("OCL_ICD_FILENAMES", &driver);
    for sandbox in [registered, added].map(|sandbox| sandbox.env("LD_LIBRARY_PATH", libraries)) {
        for mode in MODES {
            let ran = sandbox.trace(&format!("--via {mode}"), &[&linked]).exits(0);
            assert_eq!(ran.says("Tagged (Second").stdout, "First\nSecond\n", "{mode}");
            assert_each_call_once(&sandbox, "t.cltap", 2);
        }
    }
    // The system's loader may be too old for it, and must then show the same platforms as alone.
    let sandbox = Sandbox::with_drivers(&[&driver, POCL]);
    let alone = sandbox.command(&linked).run().exits(0);
    assert_eq!(sandbox.trace("", &[&linked]).exits(0).stdout, alone.stdout);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn programs_of_32_bits_keep_their_drivers() {
    let source = [repository().join("tests/loader/narrow.c")];
    let build =
        |name: &str, flags| compile_with("cc", name, &source, &format!("-m32 -nostdlib {flags}"));
    let loader = build("narrow/loader", "/usr/lib32/libc.so.6");
    // One has the name of a 64-bit driver, as on a system with both builds; one is named by its path.
    build(&format!("narrow/{POCL}"), r#"-shared -fPIC -DNAME="named""#);
    let by_path = build("narrow/other.so", r#"-shared -fPIC -DNAME="placed""#);
    let each =
        r#"for icd in "$OCL_ICD_VENDORS"*.icd; do DRIVER=$(cat "$icd") $LOADER; done | sort"#;
    let sandbox = Sandbox::with_drivers(&[POCL, &by_path, DRIVERS[2]])
        .env("LD_LIBRARY_PATH", loader.strip_suffix("loader").unwrap())
        .env("LOADER", &loader);
    let (drivers, linked) = ("named\nplaced\n", program("scenes/linked_platforms"));
    let platforms = sandbox.command(&linked).run().exits(0).stdout;
    assert_eq!(sandbox.shell(each).run().stdout, drivers);
    assert_eq!(sandbox.trace("", &["sh", "-c", each]).stdout, drivers);
    for _ in 0..2 {
        sandbox.cltap("install --prefix vendors").run().exits(0);
        assert_eq!(sandbox.shell(each).run().stdout, drivers);
    }
    assert_eq!(sandbox.trace("", &["sh", "-c", each]).stdout, drivers);
    assert_eq!(sandbox.command(&linked).run().exits(0).stdout, platforms);
}
