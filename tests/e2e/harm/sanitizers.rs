//! A program that is clean under a sanitizer or valgrind stays so, however cltap gets in.

use cltap_test_support::{compile_with, repository};

use super::on_inline_driver;

fn built_with(sanitizer: &str, name: &str) -> String {
    let source = repository().join(format!("tests/programs/harm/{name}.c"));
    let flags = format!("-fsanitize={sanitizer} -lOpenCL -lpthread");
    compile_with("cc", &format!("harm/{name}-{sanitizer}"), &[source], &flags)
}

#[test]
fn leak_sanitizer_does_not_guess_at_thread_local_blocks() {
    let sandbox = on_inline_driver().env("ASAN_OPTIONS", "verbosity=2:detect_leaks=0");
    let ran = sandbox.trace("", &[&built_with("address", "clean")]).exits(0);
    ran.says("AddressSanitizer Init done").never_says("__tls_get_addr: ");
}
