//! Under CPython, a call's place is the user's own line.

use std::collections::BTreeSet;
use std::path::PathBuf;

use cltap_test_support::{Ran, Sandbox, Value, program, repository};

const DEBIANS: &str = "/usr/bin/python3";

/// Debian's, and those that `scripts/pythons` has installed.
fn pythons() -> Vec<String> {
    let installed = repository().join("target/pythons").read_dir().expect("run scripts/pythons");
    let path = |prefix: PathBuf| prefix.join("bin/python3").display().to_string();
    let mut pythons: Vec<_> = installed.map(|entry| path(entry.unwrap().path())).collect();
    pythons.push(DEBIANS.into());
    assert!(pythons.len() >= 3, "run scripts/pythons");
    pythons
}

fn script(name: &str) -> String {
    repository().join("tests/programs/python").join(name).display().to_string()
}

fn sandbox() -> Sandbox {
    Sandbox::quirk("zombie-memory")
        .env("PYTHONPATH", script("site-packages"))
        .env("PYTHONDONTWRITEBYTECODE", 1)
}

fn callers(sandbox: &Sandbox, trace: &str, function: &str) -> Vec<String> {
    let calls = sandbox.calls(&format!("{trace} --function {function}"));
    calls.iter().map(|call| call["caller"].as_str().unwrap_or_default().into()).collect()
}

/// The program has printed each call's number, and its place as Python itself gives it.
#[track_caller]
fn assert_places_are_pythons_own(sandbox: &Sandbox, ran: &Ran, at_least: usize) {
    let mut recorded = BTreeSet::new();
    for trace in sandbox.traces() {
        let dump = sandbox.cltap(&format!("dump {trace} --function clSetKernelArg")).run().exits(0);
        let place = |line: &str| {
            let (number, rest) = line.split_once("arg_value=")?.1.split_once(')')?;
            Some(format!("{number} {}", rest.split_once("> at ")?.1))
        };
        recorded.extend(dump.stdout.lines().filter_map(place));
    }
    let expected: BTreeSet<_> = ran.stdout.lines().map(String::from).collect();
    let differing: Vec<_> = expected.symmetric_difference(&recorded).take(10).collect();
    assert!(differing.is_empty() && expected.len() >= at_least, "{differing:?}");
}

#[test]
fn every_version_gives_the_lines_that_python_itself_does() {
    for python in pythons() {
        println!("{python}");
        let sandbox = sandbox();
        let ran = sandbox.trace("", &[&python, &script("lines.py")]).exits(0);
        assert_places_are_pythons_own(&sandbox, &ran, 800);
        // From a thread with no state, and from an exit handler after the interpreter's end.
        let calls = callers(&sandbox, "t.cltap", "clRetainKernel,clReleaseKernel");
        assert!(calls.len() == 2 && !calls.iter().any(|at| at.contains(".py:")), "{calls:?}");
    }
}

#[test]
fn the_interpreter_may_end_while_other_threads_make_calls() {
    for python in pythons() {
        let sandbox = sandbox();
        sandbox.trace("", &[&python, &script("daemons.py")]).exits(0);
        let callers = callers(&sandbox, "t.cltap", "clSetKernelArg");
        let from_python = callers.iter().filter(|&caller| caller == "work (daemons.py:10)").count();
        // Each thread may be in one call at the end.
        assert!(from_python >= 4 && from_python + 4 >= callers.len(), "{python}: {callers:?}");
    }
}

#[test]
fn an_embedded_interpreter_may_come_late_and_start_twice() {
    let sandbox = sandbox();
    let name = "import sysconfig; print(sysconfig.get_config_var('INSTSONAME'))";
    let library = sandbox.command(DEBIANS).args(["-c", name]).run().exits(0).stdout;
    let command = [&program("scenes/embeds_python"), library.trim()];
    let ran = sandbox.trace("", &command).exits(0);
    assert_places_are_pythons_own(&sandbox, &ran, 2);
    let native = callers(&sandbox, "t.cltap", "clFlush");
    assert!(native.len() == 5 && native.iter().all(|at| at.contains("embeds_python.c:")));
}

#[test]
fn an_installed_program_has_a_line_of_its_own() {
    let sandbox = sandbox();
    sandbox.trace("", &[DEBIANS, "-m", "application"]).exits(0);
    assert_eq!(callers(&sandbox, "t.cltap", "clSetKernelArg"), ["work (__main__.py:9)"]);

    // A console script only starts it.
    let version = "python3.$(python3 -c 'import sys; print(sys.version_info[1])')";
    let install =
        format!("mkdir -p bin lib/{version}; echo 'import application.__main__' > bin/go");
    sandbox.shell(&install).env("PATH", "/usr/bin:/bin").run().exits(0);
    sandbox.trace("", &[DEBIANS, "bin/go"]).exits(0);
    assert_eq!(callers(&sandbox, "t.cltap", "clSetKernelArg"), ["work (__main__.py:9)"]);
}

#[test]
fn a_package_outside_site_packages_is_installed_if_pip_has_left_its_record() {
    let sandbox = sandbox().env("PYTHONPATH", "libs");
    let copy = format!("cp -r '{}' libs", script("site-packages"));
    sandbox.shell(&copy).run().exits(0);
    let place = || {
        sandbox.trace("", &[DEBIANS, "-c", "import binding\nbinding.set_argument(1)"]).exits(0);
        callers(&sandbox, "t.cltap", "clSetKernelArg").concat()
    };
    assert!(place().starts_with("set_argument (__init__.py:"));
    std::fs::create_dir(sandbox.path("libs/Binding-1.0.dist-info")).unwrap();
    assert_eq!(place(), "<string>:2");
}

fn mistakes(sandbox: &Sandbox, trace: &str) -> Vec<Value> {
    let report = sandbox.cltap(&format!("check --format json {trace}")).run().json();
    let found =
        report["findings"].as_array().unwrap().iter().filter(|f| f["id"] == "use-after-release");
    found.map(|finding| finding["evidence"][0].clone()).collect()
}

fn places_of_mistakes(sandbox: &Sandbox, trace: &str) -> BTreeSet<String> {
    mistakes(sandbox, trace).iter().map(|at| at["place"].as_str().unwrap().into()).collect()
}

fn both_mistakes() -> BTreeSet<String> {
    ["work (mistakes.py:9)".into(), "work (mistakes.py:10)".into()].into()
}

#[test]
fn two_lines_are_two_findings_in_every_report() {
    let (sandbox, script) = (sandbox(), script("mistakes.py"));
    sandbox.trace("", &[DEBIANS, &script, "0"]);
    assert_eq!(places_of_mistakes(&sandbox, "t.cltap"), both_mistakes());
    assert_eq!(mistakes(&sandbox, "t.cltap")[0]["file"], script);

    let log = sandbox.cltap("check --format sarif t.cltap").run().json();
    let results = log["runs"][0]["results"].as_array().unwrap().iter();
    let found = results.filter(|result| result["ruleId"] == "use-after-release");
    let places: Vec<_> = found.map(|result| &result["locations"][0]["physicalLocation"]).collect();
    let lines = places.iter().map(|place| place["region"]["startLine"].as_u64().unwrap());
    assert_eq!(lines.collect::<BTreeSet<_>>(), [9, 10].into());
    assert!(places[0]["artifactLocation"]["uri"].as_str().unwrap().ends_with("python/mistakes.py"));

    sandbox.cltap("export t.cltap --format html -o report.html").run().exits(0);
    let report = std::fs::read_to_string(sandbox.path("report.html")).unwrap();
    assert!(report.contains("work (mistakes.py:10)"));

    sandbox.cltap("strip t.cltap -o shared.cltap").run().exits(0);
    let files: Vec<_> =
        mistakes(&sandbox, "shared.cltap").iter().map(|at| at["file"].clone()).collect();
    assert_eq!(files, ["mistakes.py"; 2]);

    // ctypes makes its calls from this library.
    sandbox.write("cltap.toml", "[[suppress]]\nmodule = 'libffi'");
    assert!(mistakes(&sandbox, "t.cltap").is_empty());
}

#[test]
fn lines_outlast_the_calls_that_the_size_limit_drops() {
    let sandbox = sandbox().env("CLTAP_MAX_SIZE", 256 << 10);
    sandbox.trace("", &[DEBIANS, &script("mistakes.py"), "40000"]);
    sandbox.cltap("dump t.cltap --function clFlush").run().says("were dropped at the size limit");
    assert_eq!(places_of_mistakes(&sandbox, "t.cltap"), both_mistakes());
    let callers = BTreeSet::from_iter(callers(&sandbox, "t.cltap", "clSetKernelArg"));
    assert_eq!(callers, ["work (mistakes.py:12)".into()].into());
    sandbox.write("cltap.toml", "[[suppress]]\nmodule = 'libffi'");
    assert!(mistakes(&sandbox, "t.cltap").is_empty());
}

#[test]
fn stacks_have_the_frames_of_both_languages() {
    let sandbox = sandbox();
    sandbox.trace("--stacks", &[DEBIANS, &script("mistakes.py"), "0"]);
    let calls = sandbox.calls("t.cltap --function clCreateBuffer");
    assert_eq!(calls.len(), 2);
    for (call, line) in calls.iter().zip([9, 10]) {
        let stack = call["stack"].as_array().unwrap().iter().map(|frame| frame.as_str().unwrap());
        let stack: Vec<_> = stack.collect();
        let place = &*format!("work (mistakes.py:{line})");
        let python: Vec<_> = stack.iter().copied().filter(|frame| frame.contains(".py:")).collect();
        assert_eq!(python, [place, "release_twice (__init__.py:30)", place, "mistakes.py:15"]);
        assert!(call["caller"] == place && stack[0] == place, "{stack:?}");
        assert!(stack[1].contains("ffi") && stack.last().unwrap().contains("python3"), "{stack:?}");
    }
}

#[test]
fn the_setting_brings_native_places_back() {
    let sandbox = sandbox().env("CLTAP_PYTHON_LINES", 0);
    sandbox.trace("", &[DEBIANS, &script("mistakes.py"), "2"]);
    let callers = callers(&sandbox, "t.cltap", "clSetKernelArg");
    assert!(callers.len() == 2 && callers.iter().all(|at| at.contains("ffi")), "{callers:?}");
}

#[test]
fn pyopencl_and_opencv_have_the_users_lines() {
    let sandbox = Sandbox::pocl().env("OPENCV_OPENCL_DEVICE", ":ALL:");
    let source = "import cv2, numpy, pyopencl as cl, pyopencl.array\n\
        queue = cl.CommandQueue(cl.create_some_context(False))\n\
        cl.array.to_device(queue, numpy.arange(8)) * 2\n\
        queue.finish()\n\
        cv2.flip(cv2.UMat(numpy.zeros((8, 8), 'u1')), 1).get()\n";
    sandbox.write("both.py", source);
    sandbox.trace("", &[DEBIANS, "both.py"]).exits(0);
    assert_eq!(callers(&sandbox, "t.cltap", "clEnqueueNDRangeKernel"), ["both.py:3", "both.py:5"]);
}

#[test]
fn sycls_kernels_are_shown_demangled_and_matched_as_they_are() {
    let sandbox = Sandbox::pocl();
    let source = "import pyopencl as cl\n\
        queue = cl.CommandQueue(cl.create_some_context(False))\n\
        part = 'NS_40' + 'x' * 40 + 'E'\n\
        names = [f'_ZTSN3lib3sumI{part}{type}{part}EE' for type in 'fd']\n\
        source = ''.join(f'kernel void {name}(global int *v) {{ v[1] = 7; }}' for name in names)\n\
        for kernel in cl.Program(queue.context, source).build().all_kernels():\n \
        kernel(queue, (1,), None, cl.Buffer(queue.context, 0, 4)).wait()\n";
    sandbox.write("sycl.py", source);
    sandbox.trace("--verify", &[DEBIANS, "sycl.py"]).says("<lib::sum<lib::xxx");
    let part = format!("lib::{}", "x".repeat(40));
    let shown = format!("lib::sum<{part}, float, {part}>");
    sandbox.cltap("dump t.cltap").run().exits(0).says(&format!("<{shown}>, work_dim=1"));
    let launches = sandbox.calls("t.cltap --function clEnqueueNDRangeKernel");
    let launch = launches.iter().find(|launch| launch["demangled_name"] == shown).unwrap();
    assert!(launch["kernel_name"].as_str().unwrap().starts_with("_ZTSN3lib3sumI"));
    let stats = sandbox.cltap("stats t.cltap").run().exits(0);
    stats.says("  sum<xxx").says("float").says("double").never_says("_ZTS");

    assert_eq!(sandbox.alarms(), ["error:buffer-overrun"; 2]);
    sandbox.write("cltap.toml", "[[suppress]]\nkernel = '_ZTSN3lib3sumI*EfNS_*'");
    assert_eq!(sandbox.alarms(), ["error:buffer-overrun"]);
}
