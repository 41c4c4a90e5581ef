//! A `cltap.toml` that merely lies in the folder, and settings that match nothing.

use cltap_test_support::{Sandbox, program};

const UNDER_RUN: &str = r#""$CLTAP" run"#;
/// Without the `CLTAP_CONFIG` that `env` prints, the library finds the file itself.
const BY_HAND: &str = r#"eval "$(CLTAP_CONFIG= "$CLTAP" env | grep -v CLTAP_CONFIG)";"#;

fn sandbox() -> Sandbox {
    Sandbox::pocl().env("PROGRAM", program("scenes/linked_platforms"))
}

#[test]
fn one_line_names_the_file_and_the_workarounds() {
    let sandbox = sandbox();
    sandbox.write("cltap.toml", "fix = ['zero-init', 'pad-buffers']");
    for attach in [UNDER_RUN, BY_HAND] {
        let ran = sandbox.shell(&format!("{attach} $PROGRAM")).run().exits(0);
        let lines: Vec<_> = ran.stderr.lines().filter(|line| line.contains("cltap.toml")).collect();
        let file = sandbox.path("cltap.toml").canonicalize().unwrap();
        let line = format!(
            "using the settings in {}; workarounds: zero-init, pad-buffers",
            file.display()
        );
        assert_eq!(lines, [format!("cltap: {line}")]);
    }
    sandbox.cltap("check linked_platforms.cltap").run().says("using the settings in");
    sandbox.shell(r#"CLTAP_CONFIG=cltap.toml "$CLTAP" run $PROGRAM"#).run().never_says("using");
}

#[test]
fn a_file_that_nobody_named_cannot_write_outside_its_folder() {
    let sandbox = sandbox().env("UP", "..");
    sandbox.shell("mkdir project project/inner; ln -s .. project/link").run().exits(0);
    let in_project = |script: &str| sandbox.shell(&format!("cd project; {script}")).run();
    let absolute = sandbox.path("x.cltap");
    for output in
        ["../x.cltap", "link/x.cltap", "%q{UP}/x.cltap", "%p/x.cltap", absolute.to_str().unwrap()]
    {
        sandbox.write("project/cltap.toml", format!("output = '{output}'"));
        for (attach, status) in [(UNDER_RUN, 2), (BY_HAND, 0), (r#""$CLTAP" env &&"#, 2)] {
            in_project(&format!("{attach} $PROGRAM")).exits(status).says("out of this folder");
        }
        assert_eq!(sandbox.traces(), [""; 0], "{output}");
    }
    in_project(r#""$CLTAP" run -o own.cltap $PROGRAM"#).exits(0).says("the trace is own.cltap");
    in_project(r#"CLTAP_CONFIG=cltap.toml "$CLTAP" run $PROGRAM"#).exits(0);
    assert_eq!(sandbox.traces(), ["x.cltap"]);
    sandbox.write("project/cltap.toml", "output = 'inner/%p.cltap'");
    in_project(r#""$CLTAP" run $PROGRAM"#).exits(0).says("the trace is inner/");
}

#[test]
fn suppressions_take_wildcards() {
    let sandbox = Sandbox::pocl();
    sandbox.trace("", &[&program("hazards/kernel_arg_race"), "overwritten"]).exits(1);
    for (entry, status) in [
        ("kernel = 'incr*'", 0),
        ("kernel = 'in?rement'", 0),
        ("kernel = 'decr*'", 1),
        ("module = '*_arg_'", 0),
        ("module = '*.so'", 1),
        ("module = ''", 2),
    ] {
        sandbox.write("cltap.toml", format!("[[suppress]]\n{entry}"));
        sandbox.cltap("check t.cltap --fail-on warning").run().exits(status);
    }
}

#[test]
fn each_pattern_that_matches_nothing_is_named_once() {
    let sandbox = sandbox()
        .env("LAUNCHES", program("legal/stale_kernel_argument"))
        .env("CLTAP_FIX", "replace-source,build-options,local-size,device-filter,override-info");
    sandbox.write(
        "cltap.toml",
        "replace-source = [{ contains = 'kernel void', with = 'kernel  void' }, { contains = 'no text', with = '' }]
        build-options = [{ contains = 'kernel', add = '-w', remove = '-no-option' }, { contains = 'no source', add = '-w' }]
        local-size = [{ kernel = 'no_kernel*', size = 1 }, { kernel = '?*', size = 'auto' }]
        device-filter = { only = ['cpu', 'portable'], hide = 'no device' }
        override-info = { device = 'no vendor', CL_DEVICE_NAME = 'other' }",
    );
    // The first and the last process of the run match less than the second.
    for script in [
        format!("{UNDER_RUN} sh -c '$PROGRAM; $LAUNCHES; $PROGRAM'"),
        format!("{BY_HAND} $LAUNCHES"),
    ] {
        let ran = sandbox.shell(&script).run().exits(0);
        let lines = ran.stderr.lines().filter(|line| line.contains(" matched no "));
        let named: Vec<_> = lines.map(|line| line.split('"').nth(1).unwrap()).collect();
        let idle = ["-no-option", "no source", "no device", "no_kernel*", "no vendor", "no text"];
        assert_eq!(named, idle, "{ran}");
    }
}
