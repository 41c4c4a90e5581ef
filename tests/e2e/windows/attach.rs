//! The ways in.

use std::fs;

use cltap_test_support::{Sandbox, cltap_exe, drive_c, windows_loader, windows_path};

use super::{has_every_call, life, opener, plugin, times};

const SYSTEM_LOADER: &str = r"C:\windows\system32\opencl.dll";

/// Puts the library where a user would: beside a copy of the program.
fn with_library_beside(sandbox: &Sandbox, program: &str) -> String {
    let refusal = sandbox.cltap_exe("env --via dropin").run().exits(2).stderr;
    let library = refusal.split_once("copy C:\\").unwrap().1.split_once(" beside").unwrap().0;
    fs::copy(drive_c().join(library.replace('\\', "/")), sandbox.path("OpenCL.dll")).unwrap();
    fs::copy(program, sandbox.path("program.exe")).unwrap();
    "program.exe".into()
}

fn registry(sandbox: &Sandbox) -> String {
    let query =
        |view| sandbox.windows("reg").args(["query", r"HKLM\SOFTWARE\Khronos", "/s", view]).run();
    ["/reg:64", "/reg:32"].map(|view| query(view).stdout).concat()
}

#[test]
fn run_leaves_nothing_beside_the_program_and_keeps_the_trace_private() {
    use std::os::unix::fs::PermissionsExt;
    let sandbox = Sandbox::wine("");
    fs::create_dir(sandbox.path("my programs é")).unwrap();
    fs::copy(life(), sandbox.path("my programs é/life.exe")).unwrap();
    let before = registry(&sandbox);
    sandbox
        .trace("", &[r"my programs é\life.exe", "return", "with-kernel"])
        .exits(0)
        .says("exited with status 0");
    has_every_call(&sandbox, "t.cltap");
    assert_eq!(times(&sandbox, "t.cltap", "clRetainEvent"), 1);
    assert_eq!(sandbox.alarms(), [""; 0]);
    assert_eq!(fs::read_dir(sandbox.path("my programs é")).unwrap().count(), 1);
    assert_eq!(registry(&sandbox), before);
    // Wine gives the group whatever it gives the user.
    assert_eq!(sandbox.path("t.cltap").metadata().unwrap().permissions().mode() & 0o007, 0);
}

#[test]
fn run_reaches_a_loader_that_is_opened_by_name_or_lies_beside_the_program() {
    let sandbox = Sandbox::wine("");
    sandbox.trace("", &[&opener(), "opencl"]).exits(0).says("platforms: 1");
    assert_eq!(times(&sandbox, "t.cltap", "clGetDeviceIDs"), 1);
    sandbox.trace("", &[&opener(), &windows_path(plugin())]).exits(0);
    assert_eq!(times(&sandbox, "t.cltap", "clCreateContext"), 1);

    fs::copy(life(), sandbox.path("program.exe")).unwrap();
    fs::copy(windows_loader(), sandbox.path("OpenCL.dll")).unwrap();
    let run =
        sandbox.cltap_exe("run -o t.cltap -- program.exe return").env("WINEDEBUG", "-all,+loaddll");
    run.run().exits(0).never_says(r"system32\\OpenCL.dll");
    has_every_call(&sandbox, "t.cltap");
}

#[test]
fn a_users_name_may_have_any_letters() {
    let sandbox = Sandbox::wine("");
    fs::create_dir(sandbox.path("用户 é")).unwrap();
    let script = format!(
        "set LOCALAPPDATA={}&& {} run -o t.cltap -- {} return",
        windows_path(sandbox.path("用户 é")),
        windows_path(cltap_exe()),
        life()
    );
    sandbox.windows("cmd").args(["/c", &script]).run().exits(0);
    has_every_call(&sandbox, "t.cltap");
    assert!(sandbox.path("用户 é/cltap").is_dir());
}

#[test]
fn the_library_works_beside_the_program() {
    let sandbox = Sandbox::wine("");
    let program = with_library_beside(&sandbox, &life());
    sandbox.windows(&program).args(["return"]).run().exits(0).says("1,010 calls in");
    has_every_call(&sandbox, "program.exe.cltap");
    // In a program that the preload does not reach, it hands over to the launcher's copy.
    sandbox.trace("", &["cmd", "/c", &program, "return"]).exits(0);
    has_every_call(&sandbox, "t.cltap");
    assert_eq!(sandbox.traces().len(), 2);
}

#[test]
fn the_first_call_may_come_under_the_loader_lock() {
    let sandbox = Sandbox::wine("");
    let program = with_library_beside(&sandbox, &opener());
    sandbox.windows(&program).args([windows_path(plugin())]).run().exits(0);
    assert_eq!(times(&sandbox, "program.exe.cltap", "clRetainDevice"), 50_000);
}

#[test]
fn install_registers_the_library_and_uninstall_restores_the_registry() {
    let sandbox = Sandbox::wine_alone("");
    let before = registry(&sandbox);
    assert!(before.contains("quirk.dll"));
    for (via, key) in [("icd", "Vendors"), ("layer", "Layers")] {
        sandbox.cltap_exe(&format!("install --prefix a/b --via {via}")).run().exits(0).says(key);
        assert_eq!(registry(&sandbox).matches(r"a\b\cltap.dll").count(), 1);
        let traced = |program: &str, name: &str, argument: &str| {
            sandbox
                .windows(program)
                .args([argument])
                .env("CLTAP_OUTPUT", format!("{via}-{name}.cltap"))
                .run()
                .exits(0)
        };
        traced(&life(), "linked", "return");
        has_every_call(&sandbox, &format!("{via}-linked.cltap"));
        traced(&opener(), "by-path", SYSTEM_LOADER).says("platforms: 1");
        assert_eq!(times(&sandbox, &format!("{via}-by-path.cltap"), "clGetDeviceIDs"), 1);
        // The installed copy stays out of a run.
        let others = sandbox.traces().len();
        sandbox
            .cltap_exe(&format!("run -o {via}.cltap --"))
            .args([&life(), "return"])
            .run()
            .exits(0);
        has_every_call(&sandbox, &format!("{via}.cltap"));
        assert_eq!(sandbox.traces().len(), others + 1);
    }
    sandbox.cltap_exe("uninstall --prefix a/b").run().exits(0);
    assert_eq!(registry(&sandbox), before);
    assert!(!sandbox.path("a").exists());
    sandbox.cltap_exe("uninstall --prefix a/b").run().exits(0).says("nothing to do");
}

#[test]
fn one_copy_reached_in_every_way_records_each_call_once() {
    let sandbox = Sandbox::wine_alone("");
    let program = with_library_beside(&sandbox, &life());
    for key in ["Vendors", "Layers"] {
        let (key, library) = (
            format!(r"HKLM\SOFTWARE\Khronos\OpenCL\{key}"),
            windows_path(sandbox.path("OpenCL.dll")),
        );
        sandbox
            .windows("reg")
            .args(["add", &key, "/v", &library, "/t", "REG_DWORD", "/d", "0"])
            .run()
            .exits(0);
    }
    sandbox.windows(&program).args(["return", "with-kernel"]).run().exits(0);
    has_every_call(&sandbox, "program.exe.cltap");
    for function in ["clGetPlatformIDs", "clCreateContext", "clRetainEvent"] {
        assert_eq!(times(&sandbox, "program.exe.cltap", function), 1, "{function}");
    }
    assert_eq!(times(&sandbox, "program.exe.cltap", "clGetPlatformInfo"), 0);
}

#[test]
fn a_run_that_cannot_reach_the_program_says_why() {
    let sandbox = Sandbox::wine("");
    sandbox
        .trace("", &[&opener(), SYSTEM_LOADER])
        .exits(0)
        .says("is elevated and also opens its loader by path");
    sandbox.trace("", &["no-such.exe"]).exits(127).says("cannot run no-such.exe");
    assert!(sandbox.traces().is_empty());
}
