//! What is said about a Windows program: where its calls are, and commands to paste.

use std::fs;

use cltap_test_support::{
    Ran, Sandbox, cltap_exe, compile_for_windows, repository, windows_loader, windows_path,
    windows_program,
};

/// Runs the rest of the first line that has `lead`, as cmd would if it were typed.
fn paste(sandbox: &Sandbox, text: &str, lead: &str) -> Ran {
    let line = text.lines().find_map(|line| Some(line.split_once(lead)?.1)).expect(text);
    let cltap = windows_path(cltap_exe());
    sandbox.write("pasted.bat", format!("@\"{cltap}\" {line}\r\n"));
    sandbox.windows("cmd").args(["/c", "pasted.bat"]).run()
}

#[test]
fn a_pdb_gives_lines_on_both_systems() {
    let sandbox = Sandbox::wine("no-sharing");
    for name in ["player.exe", "symbols.pdb"] {
        fs::copy(repository().join("tests/fixtures/pdb").join(name), sandbox.path(name)).unwrap();
    }
    sandbox.trace("--stacks", &[r".\player.exe"]).exits(0);
    for dump in [sandbox.cltap_exe("dump --full t.cltap"), sandbox.cltap("dump --full t.cltap")] {
        dump.run().says("video::has_device (player.cpp:9)").says("Player::open (player.cpp:17)");
    }
    sandbox.write("symbols.pdb", "Microsoft C/C++ MSF 7.00");
    sandbox
        .cltap("dump --full t.cltap")
        .run()
        .exits(0)
        .says("player.exe+0x1056")
        .never_says(".cpp");
}

#[test]
fn coff_symbols_name_functions() {
    let sandbox = Sandbox::wine("no-sharing");
    let (source, flags) = (
        repository().join("tests/programs/windows/plain_calls.c"),
        format!("-g0 {}", windows_loader()),
    );
    sandbox
        .trace("", &[&windows_path(compile_for_windows("no_lines.exe", &[source], &flags))])
        .exits(0);
    sandbox.cltap_exe("dump --full t.cltap").run().says("main (no_lines.exe+0x");
}

#[test]
fn suggested_commands_work_in_cmd() {
    let sandbox = Sandbox::wine("stale-address");
    let built = windows_program("windows/1b_surface_address_reused");
    let program = r".\a b&c (x86).exe";
    fs::copy(&built, sandbox.path(&program[2..])).unwrap();
    sandbox.trace("", &[program]).exits(1);
    let suggested = format!("cltap run --fix interop-copy -- \"{program}\"\n");
    let report = sandbox.cltap("check t.cltap").run().says(&suggested);
    paste(&sandbox, &report.stdout, "try:   cltap ").exits(0);

    fs::copy(&built, sandbox.path("%OS%.exe")).unwrap();
    let search = sandbox.cltap_exe("try-fixes --repeat 1 --fix interop-copy --");
    search
        .args([r".\%OS%.exe"])
        .run()
        .exits(0)
        .says("cltap run --fix interop-copy -- PROGRAM ...\n");
}

#[test]
fn an_export_builds_and_runs_as_it_says() {
    let sandbox = Sandbox::wine("no-sharing");
    sandbox.trace("--capture", &[&windows_path(windows_program("windows/plain_calls"))]).exits(0);
    let build = "gcc main.c support.c -lOpenCL -lpthread";
    sandbox.cltap_exe("export --format c -o case t.cltap").run().exits(0).says(build);
    assert!(fs::read_to_string(sandbox.path("case/report.txt")).unwrap().contains(r".\a.exe"));
    fs::copy(windows_loader(), sandbox.path("OpenCL.dll")).unwrap();
    let flags = "-Wall -Wextra -Werror -idirafter /usr/include -L.. -Wl,-Bstatic";
    let build = build.replace("-lpthread", &format!("{flags} -lpthread"));
    sandbox.shell(&format!("cd case && x86_64-w64-mingw32-{build} && wine a.exe")).run().exits(0);
}
