//! Direct3D programs under Wine, beyond what their cases say.

use cltap_test_support::{Sandbox, windows_path, windows_program};

/// The loader's own stubs for these functions jump through slots that this driver leaves empty.
#[test]
fn an_installed_library_shares_with_no_launcher_and_no_trace() {
    let sandbox =
        Sandbox::wine_alone("no-sharing").env("CLTAP_FIX", "interop-copy").env("CLTAP_RECORD", 0);
    for (via, program) in [("icd", "d3d11_sharing"), ("layer", "d3d10_sharing")] {
        let program = windows_program(&format!("windows/{program}"));
        sandbox.cltap_exe(&format!("install --prefix installed --via {via}")).run().exits(0);
        let ran = sandbox.windows(program).run();
        sandbox.cltap_exe("uninstall --prefix installed").run().exits(0);
        ran.exits(0).says("sharing works");
    }
    assert_eq!(sandbox.traces(), [""; 0]);
}

#[test]
fn a_capture_with_direct3d_surfaces_replays_on_linux() {
    let program = windows_path(windows_program("windows/1b_surface_address_reused"));
    for (bugs, fix) in [("", ""), ("no-sharing", "--fix interop-copy")] {
        let sandbox = Sandbox::wine(bugs);
        sandbox.trace(&format!("--capture {fix}"), &[&program]).exits(0);
        let replayed = sandbox.cltap("replay t.cltap").run().exits(0);
        replayed.says("all equal to the recording").says(", and compared ");
    }
}
