//! The 32-bit library. Running it needs a 32-bit Wine; `tests/fixtures` has a trace that it wrote.

use cltap_api::builtin;
use cltap_test_support::{Sandbox, repository};

#[test]
fn it_exports_a_loaders_functions_and_a_layers_under_their_plain_names() {
    let sandbox = Sandbox::pocl();
    let library = repository().join("target/i686-pc-windows-gnu/debug/cltap.dll");
    let listing =
        sandbox.command("i686-w64-mingw32-objdump").args(["-p".as_ref(), library.as_os_str()]);
    let listing = listing.run().exits(0).says("pei-i386").stdout;
    let exported = builtin().functions.iter().filter(|function| function.export.is_some());
    for name in exported
        .map(|function| &function.name[..])
        .chain(["clGetLayerInfo", "clInitLayerWithProperties"])
    {
        assert!(listing.contains(&format!("] {name}\n")), "{name}");
    }
    // A program that has only the system's DLLs can load it.
    assert!(!listing.contains("libgcc") && !listing.contains("winpthread"), "{listing}");
}
