//! Legal programs from the specification's corners, captured, replayed and exported.

use cltap_test_support::{Sandbox, program};

fn capture(sandbox: &Sandbox, name: &str, args: &str) {
    let program = program(name);
    sandbox.cltap(&format!("run --capture -o t.cltap -- {program} {args}")).run().exits(0);
    assert_eq!(sandbox.alarms(), [""; 0]);
}

/// Replays the capture in `home` on `drivers`, and runs its C export there.
fn replays_and_exports(drivers: &Sandbox, home: &Sandbox) {
    let trace = home.path("t.cltap");
    let trace = trace.display();
    let replayed = drivers.cltap(&format!("replay {trace}")).run().exits(0);
    replayed.says("and compared").says("all equal to the recording");
    drivers.cltap(&format!("export {trace} --format c -o case")).run().exits(0);
    drivers.shell("cd case && cc *.c -lOpenCL -lpthread && ./a.out").run().exits(0).says("PASS");
}

#[test]
fn kernels_of_a_program_replay_on_a_driver_that_orders_them_otherwise() {
    let home = Sandbox::quirk("reversed-kernels");
    capture(&home, "legal/kernels_in_program", "legal");
    replays_and_exports(&Sandbox::pocl(), &home);
}

#[test]
fn memory_that_a_free_s_callback_takes_replays() {
    for mode in ["frees", "pool"] {
        let sandbox = Sandbox::pocl();
        capture(&sandbox, "legal/svm_free_callback", mode);
        replays_and_exports(&sandbox, &sandbox);
    }
}

#[test]
fn completion_without_a_wait_replays() {
    for mode in ["profiling", "destructor"] {
        let sandbox = Sandbox::pocl();
        capture(&sandbox, "legal/completion_without_waits", mode);
        replays_and_exports(&sandbox, &sandbox);
    }
}

#[test]
fn mip_levels_replay() {
    for mode in ["levels", "flat-levels"] {
        let sandbox = Sandbox::quirk("mipmaps");
        capture(&sandbox, "hazards/image_parts", mode);
        replays_and_exports(&sandbox, &sandbox);
    }
}

#[test]
fn a_number_that_equals_a_handle_replays_as_that_number() {
    let sandbox = Sandbox::pocl();
    capture(&sandbox, "legal/number_like_a_handle", "plain");
    replays_and_exports(&sandbox, &sandbox);
}
