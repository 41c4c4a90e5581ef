//! Programs that we did not write, each with a small workload.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use crate::{Driver, Sandbox, Subject, Verdicts, built, five_checks, repository};

fn words(text: &str) -> Subject {
    Subject::new(text.split_whitespace())
}

/// Debian's interpreter, with Debian's modules and those that `scripts/real-programs` installs.
fn python(variables: &[&str], script: &str) -> Subject {
    let modules = format!("PYTHONPATH={}", repository().join("target/real-programs").display());
    let script = repository().join("tests/programs/real").join(script);
    let interpreter = [&modules, "/usr/bin/python3", script.to_str().unwrap()];
    Subject::new([&["env"], variables, &interpreter].concat())
}

/// ViennaCL is a library of headers.
fn viennacl() -> Subject {
    let sources = [repository().join("tests/programs/real/viennacl_solve.cpp")];
    Subject::new([built("real/viennacl_solve", &sources, |output| {
        let mut compiler = Command::new("c++");
        compiler.args(&sources).args(["-w", "-lOpenCL", "-o"]).arg(output);
        let result = compiler.output().expect("g++ is installed");
        assert!(result.status.success(), "{}", String::from_utf8_lossy(&result.stderr));
    })])
}

fn without_digits(text: &str) -> String {
    text.replace(|character: char| character.is_ascii_digit(), "")
}

fn without_luid(text: &str) -> String {
    text.split_inclusive('\n').filter(|line| !line.contains("Device LUID")).collect()
}

/// One of the tests in piglit's `execute` folder.
pub fn piglit_test(name: &str) -> Subject {
    let folder = piglit_folder();
    words(&format!("{folder}/bin/cl-program-tester {folder}/tests/cl/program/execute/{name}.cl"))
}

/// A program that `scripts/real-programs` installs.
fn real_subject(name: &str) -> Subject {
    match name {
        "clblast" => words("clblast_test_xaxpy -q"),
        "clfft" => words("clFFT-client -x 64 -y 16"),
        // Intel's driver leaves the LUID unset where there is none.
        "clinfo" => Subject { steady_output: without_luid, ..words("clinfo") },
        // It prints a time.
        "clpeak" => Subject { steady_output: without_digits, ..words("clpeak --kernel-latency") },
        "ffmpeg" => words(
            "ffmpeg -v error -init_hw_device opencl=cl:0.0 -filter_hw_device cl \
             -f lavfi -i testsrc=size=320x180:rate=5:duration=1 \
             -vf format=yuv420p,hwupload,avgblur_opencl=3,hwdownload,format=yuv420p -f framemd5 -",
        ),
        // Finds the three letters with this MD5. Fixed sizes keep it from tuning itself by the clock.
        "hashcat" => words(
            "env XDG_DATA_HOME=. hashcat --force --quiet --opencl-device-types 1,2 --potfile-disable \
             --restore-disable --logfile-disable --hwmon-disable -O -n 8 -u 8 -T 1 \
             -m 0 -a 3 900150983cd24fb0d6963f7d28e17f72 ?l?l?l",
        ),
        "opencv" => python(&["OPENCV_OPENCL_DEVICE=:ALL:0"], "opencv_filters.py"),
        "openmm" => Subject {
            true_alarm: Some((
                "uninitialised-read",
                "`setPositions` downloads the new position buffer, to keep charges that nothing has set",
            )),
            ..python(&[], "openmm_chain.py")
        },
        "piglit" => piglit_test("local-memory"),
        "pyclesperanto" => python(&[], "pyclesperanto_blobs.py"),
        "pyopencl" => python(&[], "pyopencl_arrays.py"),
        "silx" => python(&[], "silx_median.py"),
        "tinygrad" => python(&["DEV=CL"], "tinygrad_layers.py"),
        "viennacl" => viennacl(),
        _ => panic!("no real program is called {name}"),
    }
}

/// The five checks on one of the programs that `scripts/real-programs` installs.
pub fn check_real_program(driver: &Driver, name: &str) -> Verdicts {
    let mut subject = real_subject(name);
    if !driver.runs_commands() && name != "clinfo" {
        // The results that it prints are whatever was in memory.
        subject.steady_output = |text| format!("{} lines", text.lines().count());
    }
    five_checks(driver, &driver.sandbox(), &subject)
}

/// The command of such a program.
pub fn real_program(name: &str) -> Vec<String> {
    real_subject(name).command
}

/// Where piglit keeps its `bin` and `tests`.
fn piglit_folder() -> String {
    format!("/usr/lib/{}-linux-gnu/piglit", std::env::consts::ARCH)
}

/// Each of piglit's `cl-api-*` and `cl-custom-*` with its exit status and verdict. With `options`,
/// each runs under `cltap run`, and leaves a trace under its name.
pub fn piglit_verdicts(
    sandbox: &Sandbox,
    options: Option<&str>,
) -> BTreeMap<String, (Option<i32>, String)> {
    let folder = format!("{}/bin", piglit_folder());
    let names = fs::read_dir(&folder)
        .expect("piglit is installed")
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let verdict = |name: String| {
        let program = format!("{folder}/{name}");
        let ran = match options {
            Some(options) => {
                sandbox.cltap(&format!("run -o {name}.cltap {options} -- {program}")).run()
            }
            None => sandbox.command(&program).run(),
        };
        let verdict = ran
            .stdout
            .lines()
            .rfind(|line| line.starts_with("PIGLIT: {\"result"))
            .unwrap_or("none")
            .into();
        (name, (ran.never_says("fault in cltap").status, verdict))
    };
    names
        .filter(|name| name.starts_with("cl-api-") || name.starts_with("cl-custom-"))
        .map(verdict)
        .collect()
}
