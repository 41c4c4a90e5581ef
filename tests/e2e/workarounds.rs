//! Workarounds work however the library gets in, alone and together, and make nothing worse.

use cltap_fixes::FIXES;
use cltap_test_support::{
    Case, MODES, POCL, Plain, Sandbox, cases, piglit_verdicts, program, real_program,
};

/// Gives each workaround that takes values something to do that changes no result.
const HARMLESS: &str = r#"
build-options = { add = "-DUNUSED" }
device-filter = { first = "cpu" }
local-size = { kernel = "increment", size = "auto" }
override-info = { CL_DEVICE_MAX_CLOCK_FREQUENCY = 1000 }
replace-source = { contains = "kernel void increment", with = "kernel  void increment" }
"#;

fn all_fixes() -> String {
    FIXES.iter().map(|fix| fix.name).collect::<Vec<_>>().join(",")
}

/// What `cltap env` exports, for runs with no launcher and no trace.
fn shipping_variables(sandbox: &Sandbox, options: &str) -> Vec<(String, String)> {
    let exports = sandbox.cltap(&format!("env --no-record {options}")).run().exits(0).stdout;
    let words = shlex::split(&exports).unwrap();
    words
        .iter()
        .filter_map(|word| word.split_once('='))
        .map(|(k, v)| (k.into(), v.into()))
        .collect()
}

fn legal_cases() -> Vec<Case> {
    cases().into_iter().filter(|case| case.program.starts_with("legal/")).collect()
}

fn status_of(case: &Case, key: &str) -> Option<i32> {
    case.outcome(key).and_then(|outcome| match outcome {
        Plain::Exits(status) => Some(status),
        _ => None,
    })
}

/// The cases in which a workaround changes the outcome.
fn cures() -> Vec<Case> {
    let is_cure =
        |case: &Case| case.words("options").contains(&"--fix") && case.outcome("traced").is_some();
    cases().into_iter().filter(|case| is_cure(case) && !case.is_for_windows()).collect()
}

#[test]
fn each_workaround_has_a_case_that_it_cures() {
    let cures = cures();
    for fix in FIXES.iter() {
        assert!(cures.iter().any(|case| case.words("options").contains(&fix.name)), "{}", fix.name);
    }
}

/// The cases take turns at the modes; `tests/cases.rs` runs each under a launcher too.
#[test]
fn cures_need_no_launcher_and_no_trace() {
    // A loader answers for GL itself, so that an ICD alone cannot provide it.
    let cures = cures().into_iter().filter(|case| !case.words("options").contains(&"interop-copy"));
    for (case, mode) in cures.zip(MODES.iter().cycle()) {
        let (sandbox, options) = (case.sandbox(), case.words("options").join(" "));
        let variables = shipping_variables(&sandbox, &format!("--via {mode} {options}"));
        let ran =
            sandbox.command(&program(&case.program)).args(case.words("args")).envs(variables).run();
        assert_eq!(ran.status, status_of(&case, "traced"), "--via {mode} {options}: {ran}");
        assert_eq!(sandbox.traces(), [""; 0]);
    }
}

/// Every legal program meets every workaround alone. Four tests share the programs, so that they
/// run side by side.
fn run_legal_programs_with_single_workarounds(quarter: usize) {
    for case in legal_cases().into_iter().skip(quarter).step_by(4) {
        let (sandbox, executable) = (case.sandbox(), program(&case.program));
        sandbox.write("cltap.toml", HARMLESS);
        // A workaround that gave up on a deadlock after the usual time would pass unnoticed.
        let variables = shipping_variables(&sandbox, "--stall 1000");
        for fix in FIXES.iter() {
            let job = sandbox.command(&executable).args(case.words("args")).envs(variables.clone());
            let ran = job.env("CLTAP_FIX", fix.name).run().never_says("fault in cltap");
            assert_eq!(ran.status, status_of(&case, "plain").or(Some(0)), "{}: {ran}", fix.name);
        }
    }
}

#[test]
fn legal_programs_pass_with_each_workaround_first_quarter() {
    run_legal_programs_with_single_workarounds(0);
}

#[test]
fn legal_programs_pass_with_each_workaround_second_quarter() {
    run_legal_programs_with_single_workarounds(1);
}

#[test]
fn legal_programs_pass_with_each_workaround_third_quarter() {
    run_legal_programs_with_single_workarounds(2);
}

#[test]
fn legal_programs_pass_with_each_workaround_fourth_quarter() {
    run_legal_programs_with_single_workarounds(3);
}

#[test]
fn legal_programs_pass_with_all_workarounds_and_raise_no_alarm() {
    for (case, mode) in legal_cases().iter().zip(MODES.iter().cycle()) {
        let (sandbox, executable) = (case.sandbox(), program(&case.program));
        sandbox.write("cltap.toml", HARMLESS);
        let options = format!("--via {mode} --stall 1000 --fail-on warning --fix {}", all_fixes());
        let ran =
            sandbox.trace(&options, &[vec![executable.as_str()], case.words("args")].concat());
        ran.exits(status_of(case, "plain").unwrap_or(0)).never_says("fault in cltap");
    }
}

#[test]
fn piglit_and_ffmpeg_get_no_worse_with_all_workarounds() {
    let sandbox = Sandbox::pocl();
    sandbox.write("cltap.toml", HARMLESS);
    let options = format!("--no-record --fix {}", all_fixes());
    let (plain, fixed) =
        (piglit_verdicts(&sandbox, None), piglit_verdicts(&sandbox, Some(&options)));
    let passed: Vec<_> =
        plain.iter().filter(|(_, (_, verdict))| verdict.contains("pass")).collect();
    assert!(passed.len() > 30, "{plain:?}");
    passed.into_iter().for_each(|(name, verdict)| assert_eq!(&fixed[name], verdict, "{name}"));

    let ffmpeg = real_program("ffmpeg");
    let plain = sandbox.command(&ffmpeg[0]).args(&ffmpeg[1..]).run().exits(0);
    let fixed = sandbox.cltap(&format!("run {options} --")).args(&ffmpeg).run().exits(0);
    assert!(!plain.stdout.is_empty() && fixed.stdout == plain.stdout, "{fixed}");
}

#[test]
fn the_trace_has_what_was_asked_and_what_was_done() {
    let sandbox = Sandbox::quirk("dirty-memory,tight-memory");
    sandbox.trace("--fix pad-buffers", &[&program("fixes/pad_buffers"), "near"]).exits(0);
    let calls = sandbox.calls("t.cltap --function clCreateBuffer");
    let sizes: Vec<_> = calls
        .iter()
        .map(|call| (call["by_cltap"] == true, call["args"]["size"].as_u64()))
        .collect();
    assert_eq!(sizes, [(false, Some(1024)), (true, Some(1024 + (16 << 10)))]);

    sandbox.trace("--fix guard-handles", &[&program("fixes/guard_handles"), "reused"]).exits(0);
    sandbox.cltap("dump t.cltap").run().says("guard-handles: dropped a surplus release");
}

#[test]
fn device_filter_picks_a_platform_in_every_mode() {
    let drivers = [POCL, "/usr/lib/oclgrind/liboclgrind-rt-icd.so"];
    let sandbox = Sandbox::with_drivers(&drivers).env("OCL_ICD_PLATFORM_SORT", "none");
    for (rule, name) in [("first = 'portable'", "pthread"), ("hide = 'portable'", "Oclgrind")] {
        sandbox.write("cltap.toml", format!("[device-filter]\n{rule}"));
        for mode in MODES {
            let options = format!("--via {mode} --fix device-filter");
            sandbox.trace(&options, &[&program("fixes/device_filter"), name, "1"]).exits(0);
        }
    }
}

#[test]
fn a_file_in_the_working_folder_cannot_change_code_unasked() {
    let (sandbox, executable) = (Sandbox::pocl(), program("fixes/kernel_changes"));
    let by_hand = shipping_variables(&sandbox, "");
    let eight = "\u{feff}kernel void answer(global int *data) { data[get_global_id(0)] = 8; }";
    sandbox.write("eight.cl", eight.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    sandbox.write(
        "cltap.toml",
        "\u{feff}fix = ['replace-source', 'build-options']\r\n\
         [replace-source]\r\ncontains = 'void answer'\r\nfile = 'eight.cl'\r\n\
         [build-options]\r\nadd = '-DRIGHT'\r\nremove = '-DWRONG'\r\n",
    );
    let attached = || sandbox.command(&executable).envs(by_hand.clone());
    sandbox.trace("", &[&executable]).exits(1).says("replace-source stays off");
    attached().run().exits(1).says("build-options stays off");
    let unasked = sandbox.cltap("try-fixes --repeat 1 --").args([&executable]).run().exits(1);
    unasked.never_says("replace-source").never_says("build-options");

    sandbox.trace("--fix replace-source", &[&executable]).exits(0).never_says("stays off");
    attached().env("CLTAP_FIX", "replace-source").run().exits(0);
    attached().env("CLTAP_CONFIG", "cltap.toml").run().exits(0);
}
