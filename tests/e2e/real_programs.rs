//! Programs that we did not write behave the same traced, and raise no false alarm.

use cltap_test_support::{MODES, Sandbox, piglit_verdicts, real_program};

#[test]
fn piglit_gives_the_same_verdicts_in_every_mode() {
    let sandbox = Sandbox::pocl();
    let untraced = piglit_verdicts(&sandbox, None);
    assert!(
        untraced.values().filter(|(_, verdict)| verdict.contains("pass")).count() > 30,
        "{untraced:?}"
    );
    for mode in MODES {
        assert_eq!(piglit_verdicts(&sandbox, Some(&format!("--via {mode}"))), untraced, "{mode}");
        // One test only lists platforms, which a loader does without its ICDs.
        assert_eq!(sandbox.traces().len(), untraced.len() - usize::from(mode == "icd"), "{mode}");
    }
}

fn behaves_the_same(name: &str) {
    let (sandbox, command) = (Sandbox::pocl(), real_program(name));
    let untraced = sandbox.command(&command[0]).args(&command[1..]).run().exits(0);
    let traced = sandbox.cltap("run -o t.cltap --").args(&command).run().exits(0);
    assert!(!untraced.stdout.is_empty());
    assert_eq!(traced.stdout, untraced.stdout);
    assert!(!sandbox.calls("t.cltap --function clEnqueueNDRangeKernel").is_empty(), "{traced}");
    assert_eq!(sandbox.alarms(), [""; 0], "{traced}");
}

#[test]
fn ffmpeg() {
    behaves_the_same("ffmpeg");
}

#[test]
fn opencv() {
    behaves_the_same("opencv");
}

#[test]
fn pyopencl() {
    behaves_the_same("pyopencl");
}

#[test]
fn clblast() {
    behaves_the_same("clblast");
}
