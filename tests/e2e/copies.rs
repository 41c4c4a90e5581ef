//! The workarounds that move data themselves: `interop-copy` and `pitch-safe-copy`. The cases of
//! `tests/programs/fixes` check their results; these check how they attach, and what they do.

use cltap_test_support::{MODES, Sandbox, program};

const PITCH_BUGS: &str =
    "pitch-create,pitch-write,pitch-read,pitch-map,pitch-rect-write,pitch-rect-read";
/// With this bug the quirk driver's device is a GPU, which gets the staged route.
const AS_A_GPU: &str = "gl-wrong-device";

/// How often cltap called a function.
fn own_calls(sandbox: &Sandbox, function: &str) -> usize {
    let calls = sandbox.calls(&format!("t.cltap --function {function}"));
    calls.iter().filter(|call| call["by_cltap"] == true).count()
}

/// In every mode: under the launcher, and by variables alone with recording off.
fn works_however_attached(sandbox: &Sandbox, fix: &str, command: &[&str]) {
    for mode in MODES {
        sandbox.trace(&format!("--via {mode} --fix {fix}"), command).exits(0);
        assert_eq!(sandbox.alarms(), [""; 0], "{mode}");
        std::fs::remove_file(sandbox.path("t.cltap")).unwrap();

        let script = format!("eval \"$($CLTAP env --via {mode})\"; exec {}", command.join(" "));
        let by_hand = sandbox.shell(&script).env("CLTAP_FIX", fix).env("CLTAP_RECORD", "0");
        by_hand.run().exits(0).never_says("cltap:");
        assert_eq!(sandbox.traces(), [""; 0], "{mode}");
    }
}

#[test]
fn pitches_are_mended_however_attached() {
    let sandbox = Sandbox::quirk(PITCH_BUGS).env("QUIRK_PITCH_ALIGN", 8);
    let command = [&program("fixes/pitch_property"), "4", "30"];
    sandbox.command(command[0]).args(&command[1..]).run().exits(1);
    works_however_attached(&sandbox, "pitch-safe-copy", &command);
}

/// Oclgrind ignores the pitches of a new image, stores no padding channel, and blocks in `clFlush`.
#[test]
fn pitches_are_mended_on_oclgrind() {
    let sandbox = Sandbox::with_drivers(&["/usr/lib/oclgrind/liboclgrind-rt-icd.so"]);
    let command = [&program("fixes/pitch_property"), "7", "200", "no-barriers"];
    sandbox.command(command[0]).args(&command[1..]).run().exits(1);
    sandbox.trace("--fix pitch-safe-copy", &command).exits(0).never_says("cannot apply");
}

#[test]
fn large_padded_rows_take_one_pass_in_host_memory() {
    let sandbox = Sandbox::quirk(PITCH_BUGS).env("QUIRK_PITCH_ALIGN", 8);
    sandbox.trace("--fix pitch-safe-copy", &[&program("fixes/pitch_edges"), "large"]).exits(0);
    assert_eq!(own_calls(&sandbox, "clEnqueue*"), 2, "one to write, and one to read");
}

#[test]
fn the_gradient_is_drawn_however_attached() {
    let command = [&*program("field/3_gl_on_another_adapter")];
    works_however_attached(&Sandbox::pocl(), "interop-copy", &command);
}

/// Rusticl's dispatch table has no OpenGL functions at all, and Oclgrind's has one of them past
/// the last function of its version.
#[test]
fn sharing_is_offered_whatever_the_dispatch_table_holds() {
    let command = [&program("fixes/gl_sharing_egl"), "errors"];
    for driver in ["libRusticlOpenCL.so.1", "/usr/lib/oclgrind/liboclgrind-rt-icd.so"] {
        let sandbox = Sandbox::with_drivers(&[driver]).env("RUSTICL_ENABLE", "llvmpipe");
        sandbox.trace("--via icd --fix interop-copy", &command).exits(0);
    }
}

#[test]
fn both_combine_with_the_other_workarounds_and_every_depth() {
    let others = "--fix interop-copy,pitch-safe-copy,guard-handles,safe-exit,defer-release,\
        owner-thread-release,hide-unadvertised,pad-buffers,zero-init,snapshot-writes,\
        in-order-queues,stall-timeout,finish-after-enqueue,flush-after-enqueue,serialize-calls";
    let depths = "--fix interop-copy,pitch-safe-copy --capture --verify --profile";
    let (pitches, sharing) = (program("fixes/pitch_property"), program("fixes/gl_sharing_egl"));
    for bugs in [PITCH_BUGS.into(), format!("{AS_A_GPU},{PITCH_BUGS}")] {
        let sandbox = Sandbox::quirk(&bugs).env("QUIRK_PITCH_ALIGN", 8);
        for options in [others, depths] {
            for command in [&[&pitches, "6", "40"][..], &[&sharing, "all"]] {
                let ran = sandbox.trace(options, command).exits(0);
                assert_eq!(sandbox.alarms(), [""; 0], "{ran}");
            }
        }
    }
}

#[test]
fn sharing_works_on_glx() {
    let (sandbox, glx) = (Sandbox::pocl(), program("fixes/gl_sharing_glx"));
    let run = format!("$CLTAP run --fail-on warning --fix interop-copy -- {glx} all");
    let script = format!("! {glx} all && {run} && {run} core");
    let ran = sandbox.command("xvfb-run").args(["-a", "sh", "-c", &script]).run();
    ran.exits(0).says("Compatibility Profile").says("Core Profile").never_says("cannot apply");
}

#[test]
fn only_the_copies_that_the_flags_need_are_made() {
    let sandbox = Sandbox::pocl();
    sandbox.trace("--fix interop-copy", &[&program("fixes/gl_sharing_egl"), "frames"]).exits(0);
    // Five frames, each with a read-only image and a write-only one.
    let copies = ["clEnqueueWriteImage", "clEnqueueReadImage"].map(|f| own_calls(&sandbox, f));
    assert_eq!(copies, [5, 5]);
    assert_eq!(sandbox.calls("t.cltap --function clEnqueueAcquireGLObjects").len(), 5);
}

#[test]
fn an_api_with_no_backend_is_forwarded_and_named_once() {
    let ran = Sandbox::quirk("")
        .trace("--fix interop-copy", &[&program("field/1b_surface_address_reused")])
        .exits(0);
    assert_eq!(ran.stderr.matches("interop-copy cannot apply").count(), 1, "{ran}");
}

#[test]
fn staging_is_reused_and_released() {
    let sandbox = Sandbox::quirk(AS_A_GPU);
    sandbox.trace("--fix pitch-safe-copy", &[&program("fixes/pitch_edges"), "burst"]).exits(0);
    assert_eq!(own_calls(&sandbox, "clEnqueueCopyImageToBuffer"), 100);
    let buffers = own_calls(&sandbox, "clCreateBuffer");
    assert!((1..=3).contains(&buffers), "{buffers} buffers");
    assert_eq!(own_calls(&sandbox, "clReleaseMemObject"), buffers);
    assert_eq!(own_calls(&sandbox, "clReleaseCommandQueue"), 1);
}

#[test]
fn a_device_that_works_in_host_memory_takes_one_pass() {
    let sandbox = Sandbox::pocl();
    let command = [&program("field/5a_image_rows_shifted"), "read"];
    sandbox.trace("--fix pitch-safe-copy", &command).exits(0);
    assert_eq!(own_calls(&sandbox, "clEnqueue*"), 2, "one to fill the image, and one to read it");
}
