//! Programs that we did not write pass the five checks. `scripts/real-programs` runs more of them.

use cltap_test_support::{
    Driver, MODES, Sandbox, check_real_program, five_checks, piglit_test, piglit_verdicts,
};

#[test]
fn piglit_gives_the_same_verdicts_in_every_mode() {
    let untraced = piglit_verdicts(&Sandbox::pocl(), None);
    assert!(
        untraced.values().filter(|(_, verdict)| verdict.contains("pass")).count() > 30,
        "{untraced:?}"
    );
    for mode in MODES {
        let sandbox = Sandbox::pocl();
        assert_eq!(piglit_verdicts(&sandbox, Some(&format!("--via {mode}"))), untraced, "{mode}");
        // One test only lists platforms, which a loader does without its ICDs.
        assert_eq!(sandbox.traces().len(), untraced.len() - usize::from(mode == "icd"), "{mode}");
    }
}

fn passes(driver: Driver, name: &str) {
    let verdicts = check_real_program(&driver, name);
    assert!(verdicts.all_hold_on(&driver), "{verdicts}");
}

macro_rules! tests {
    ($module:ident, $driver:ident: $($name:ident)*) => {
        mod $module {$(
            #[test]
            fn $name() {
                super::passes(super::Driver::$driver, stringify!($name));
            }
        )*}
    };
}

tests!(pocl, Pocl: clblast clfft ffmpeg opencv pyclesperanto pyopencl silx tinygrad viennacl);
tests!(rusticl, Rusticl: clfft piglit pyopencl);
tests!(oclgrind, Oclgrind: clfft piglit pyopencl);
tests!(intel_gpu, IntelGpu: clfft clinfo opencv pyopencl);

#[test]
fn piglits_kernels_pass_the_five_checks() {
    for name in ["image-read-2d", "local-memory", "calls-struct"] {
        let verdicts = five_checks(&Driver::Pocl, &Sandbox::pocl(), &piglit_test(name));
        assert!(verdicts.all_hold_on(&Driver::Pocl), "{name}: {verdicts}");
    }
}
