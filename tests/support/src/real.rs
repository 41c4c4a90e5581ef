//! Programs that we did not write, from Debian's packages.

use std::collections::BTreeMap;
use std::fs;

use crate::{Sandbox, repository};

fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(Into::into).collect()
}

/// Debian's interpreter, which has Debian's modules.
fn python(script: &str) -> Vec<String> {
    let script = repository().join("tests/programs/python").join(script);
    vec!["/usr/bin/python3".into(), script.display().to_string()]
}

/// The command of `ffmpeg`, `opencv`, `pyopencl` or `clblast`. Each prints the same on every run.
pub fn real_program(name: &str) -> Vec<String> {
    match name {
        "ffmpeg" => words(
            "ffmpeg -v error -init_hw_device opencl=cl:0.0 -filter_hw_device cl \
             -f lavfi -i testsrc=size=320x180:rate=5:duration=1 \
             -vf format=yuv420p,hwupload,avgblur_opencl=3,hwdownload,format=yuv420p -f framemd5 -",
        ),
        "opencv" => [words("env OPENCV_OPENCL_DEVICE=:CPU:"), python("opencv_filters.py")].concat(),
        "pyopencl" => python("pyopencl_arrays.py"),
        "clblast" => words("clblast_test_xaxpy -q"),
        _ => panic!("no real program is called {name}"),
    }
}

/// Where piglit keeps its `bin` and `tests`.
pub fn piglit_folder() -> String {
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
