//! A program that is clean under a sanitizer or valgrind stays so, however cltap gets in.

use cltap_test_support::{MODES, Sandbox, compile_with, program, repository};

use super::on_inline_driver;

fn stays_clean(command: &[&str]) {
    let sandbox = on_inline_driver();
    sandbox.command(command[0]).args(&command[1..]).run().exits(0);
    for via in MODES {
        let ran = sandbox.trace(&format!("--via {via}"), command).exits(0).says("done");
        ran.never_says("Sanitizer").never_says("sigprocmask").never_says("error[");
        assert_eq!(sandbox.calls("t.cltap --function clReleaseContext").len(), 4, "{via}");
    }
}

fn built_with(sanitizer: &str, name: &str) -> String {
    let source = repository().join(format!("tests/programs/harm/{name}.c"));
    let flags = format!("-fsanitize={sanitizer} -lOpenCL -lpthread");
    compile_with("cc", &format!("harm/{name}-{sanitizer}"), &[source], &flags)
}

#[test]
fn address_sanitizer_finds_nothing() {
    stays_clean(&[&built_with("address", "clean"), "lasting"]);
}

#[test]
fn leak_sanitizer_finds_nothing() {
    stays_clean(&[&built_with("leak", "clean"), "lasting"]);
}

#[test]
fn thread_sanitizer_finds_nothing() {
    // GCC 12's runtime cannot start if the kernel scatters mappings widely.
    stays_clean(&["setarch", "-R", &built_with("thread", "clean")]);
}

/// It must not take the start of clang for a fork.
#[test]
fn thread_sanitizer_lets_kernels_be_checked() {
    let source = repository().join("tests/programs/scenes/sanitized.c");
    let scene = compile_with("cc", "sanitized-thread", &[source], "-fsanitize=thread -lOpenCL");
    let kernel =
        "kernel void shift(global int *in, global int *out) { out[get_global_id(0)] = 7; }";
    // It has doubts about PoCL itself.
    let sandbox = Sandbox::pocl().env("TSAN_OPTIONS", "report_bugs=0");
    let ran = sandbox.trace("--sanitize", &["setarch", "-R", &scene, "threads", kernel]);
    ran.exits(0).says("checked 20 of 20");
}

#[test]
fn valgrind_finds_nothing() {
    // Any thread that runs until the exit, as drivers' do, counts as a possible leak.
    let leaks = ["--leak-check=full", "--errors-for-leak-kinds=definite"];
    let valgrind = ["valgrind", "-q", "--error-exitcode=9"];
    stays_clean(&[&valgrind[..], &leaks, &[&program("harm/clean")]].concat());
}

#[test]
fn the_programs_own_mistakes_are_still_found() {
    let sandbox = on_inline_driver();
    let leak = "12345 byte(s) leaked in 1 allocation";
    sandbox.trace("", &[&built_with("address", "unclean")]).exits(1).says(leak);
    let threads = ["setarch", "-R", &built_with("thread", "unclean")];
    sandbox.trace("", &threads).exits(66).says("Location is global 'unguarded'");
    let valgrind = ["valgrind", "-q", "--error-exitcode=9", &program("harm/unclean")];
    sandbox
        .trace("", &valgrind)
        .exits(9)
        .says("depends on uninitialised value")
        .says("make_mistakes");
}

#[test]
fn leak_sanitizer_does_not_guess_at_thread_local_blocks() {
    let sandbox = on_inline_driver().env("ASAN_OPTIONS", "verbosity=2:detect_leaks=0");
    let ran = sandbox.trace("", &[&built_with("address", "clean")]).exits(0);
    ran.says("AddressSanitizer Init done").never_says("__tls_get_addr: ");
}
