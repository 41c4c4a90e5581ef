//! The 32-bit library. Running it needs a 32-bit Wine; `tests/fixtures` has a trace that it wrote.

use cltap_api::builtin;
use cltap_test_support::{Sandbox, repository};

/// Its imports and exports, as `objdump` lists them.
fn listing() -> String {
    let sandbox = Sandbox::pocl();
    let library = repository().join("target/i686-pc-windows-gnu/debug/cltap.dll");
    let objdump =
        sandbox.command("i686-w64-mingw32-objdump").args(["-p".as_ref(), library.as_os_str()]);
    objdump.run().exits(0).says("pei-i386").stdout
}

/// What it imports is loaded into every traced process. This debug build also imports a few
/// functions of COM that nothing calls, which a release's link-time optimisation drops.
#[test]
fn it_imports_no_graphics_library_and_asks_com_for_no_errors() {
    let listing = listing().to_lowercase();
    assert!(listing.contains("dll name: kernel32"), "{listing}");
    for library in ["d3d", "dxgi", "opengl", "gdi"] {
        assert!(!listing.contains(&format!("dll name: {library}")), "{library}");
    }
    assert!(!listing.contains("geterrorinfo"), "it was built without `windows_slim_errors`");
}

#[test]
fn it_exports_a_loaders_functions_and_a_layers_under_their_plain_names() {
    let listing = listing();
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
