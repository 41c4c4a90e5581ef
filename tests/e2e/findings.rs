//! What users do with findings: exit statuses, suppressions, SARIF, and the explanations.

use std::fs;

use cltap_test_support::{Case, Sandbox, Value, cases, program, repository};

/// With a trace that has one warning, of the kernel `increment`.
fn with_warning() -> Sandbox {
    let sandbox = Sandbox::pocl();
    sandbox.trace("", &[&program("hazards/kernel_arg_race"), "overwritten"]).exits(1);
    sandbox
}

#[test]
fn fail_on_sets_the_exit_status() {
    for (name, mode, on_error, on_warning) in [
        ("hazards/leak", "few", 0, 0),
        ("hazards/leak", "growing", 0, 1),
        ("hazards/use_while_mapped", "read-while-writable", 1, 1),
    ] {
        let (sandbox, command) = (Sandbox::pocl(), [&program(name), mode]);
        sandbox.trace("", &command).exits(0);
        sandbox.trace("--fail-on error", &command).exits(on_error);
        sandbox.trace("--fail-on warning", &command).exits(on_warning);
        for format in ["text", "json", "sarif"] {
            let check =
                |options| sandbox.cltap(&format!("check t.cltap --format {format} {options}"));
            check("").run().exits(on_error);
            check("--fail-on warning").run().exits(on_warning);
        }
    }
    let bad_usage = Sandbox::pocl().trace("--fail-on warning", &[&program("hazards/leak")]);
    bad_usage.exits(2);
}

#[test]
fn suppressions_hide_what_matches_all_their_keys() {
    let sandbox = with_warning();
    for (entry, hides) in [
        ("id = 'kernel-arg-race'", true),
        ("id = 'leak'", false),
        ("kernel = 'increment'", true),
        ("kernel = 'incr'", false),
        ("module = 'kernel_arg'", true),
        ("module = 'libvendor'", false),
        ("id = 'kernel-arg-race'\nkernel = 'increment'\nmodule = 'kernel_arg_race'", true),
        ("id = 'kernel-arg-race'\nkernel = 'other'", false),
    ] {
        sandbox.write("cltap.toml", format!("[[suppress]]\n{entry}\n"));
        let check = sandbox.cltap("check t.cltap --fail-on warning").run().exits((!hides).into());
        assert_eq!(check.has("warning[kernel-arg-race]"), !hides, "{entry}: {check}");
        assert!(!hides || check.has(" suppressed"), "{entry}: {check}");
    }
    sandbox.write("cltap.toml", "suppress = ['leak']");
    let leaky = [&program("hazards/leak"), "growing"];
    sandbox.trace("--fail-on warning", &leaky).exits(0).never_says("[leak]");
    sandbox.write("cltap.toml", "suppress = ['leek']");
    sandbox.cltap("check t.cltap").run().exits(2).says("did you mean \"leak\"");
}

#[test]
fn sarif_has_rules_and_source_lines() {
    let sandbox = with_warning();
    let log = sandbox.cltap("check --format sarif t.cltap").run().exits(0).json();
    let (run, result) = (&log["runs"][0], &log["runs"][0]["results"][0]);
    let rule = &run["tool"]["driver"]["rules"][result["ruleIndex"].as_u64().unwrap() as usize];
    assert_eq!([&log["version"], &result["level"]], ["2.1.0", "warning"]);
    assert_eq!([&result["ruleId"], &rule["id"]], ["kernel-arg-race"; 2]);
    let source_line = |location: &Value| {
        let place = &location["physicalLocation"];
        let path =
            place["artifactLocation"]["uri"].as_str().unwrap().strip_prefix("file://").unwrap();
        let (_, name) = path.rsplit_once("/tests/").unwrap();
        let text = fs::read_to_string(repository().join("tests").join(name)).unwrap();
        text.lines()
            .nth(place["region"]["startLine"].as_u64().unwrap() as usize - 1)
            .unwrap()
            .to_owned()
    };
    assert!(source_line(&result["locations"][0]).contains("clEnqueueNDRangeKernel"));
    assert!(source_line(&result["relatedLocations"][0]).contains("clSetKernelArg"));

    let log = sandbox.cltap("check --format sarif missing.cltap").run().exits(2).json();
    assert_eq!(log["runs"][0]["invocations"][0]["executionSuccessful"], false);
}

#[test]
fn explain_knows_hazards_and_codes_in_any_spelling() {
    let sandbox = Sandbox::pocl();
    let explain = |name: &str| sandbox.cltap(&format!("explain {name}")).run();
    explain("").exits(0).says("unordered-access").says("-1022  CL_INVALID_D3D9_RESOURCE_AMD");
    explain("missing-flush").exits(0).says("clFlush").says("Workarounds: `flush-after-enqueue`");
    explain("-1022").exits(0).says("CL_INVALID_D3D9_RESOURCE_AMD").says("address-reuse");
    for spelling in ["CL_INVALID_VALUE", "invalid_value", "-30", "30", "4294967266"] {
        explain(spelling).exits(0).says("-30 CL_INVALID_VALUE\n");
    }
    explain("mising-flush").exits(2).says("did you mean \"missing-flush\"");
    explain("CL_INVALID_VALEU").exits(2).says("did you mean \"CL_INVALID_VALUE\"");
    explain("-73").exits(2).says("the nearest is -72");
}

/// A twin runs the same program, and finds the hazard absent, or only a note where the other has more.
#[test]
fn every_hazard_has_a_case_that_fires_and_a_twin_that_does_not() {
    let cases = cases();
    for id in cltap_hazards::HAZARDS.iter().map(|hazard| hazard.id) {
        let finds = |case: &Case, level| case.list("finds").contains(&&*format!("{level}:{id}"));
        let is_pair = |firing: &Case, twin: &Case| {
            let (is_alarm, is_absent) = (
                finds(firing, "error") || finds(firing, "warning"),
                twin.list("absent").contains(&id),
            );
            if is_alarm {
                is_absent || finds(twin, "note")
            } else {
                is_absent && finds(firing, "note")
            }
        };
        let has_twin = |firing: &Case| {
            cases.iter().any(|twin| twin.program == firing.program && is_pair(firing, twin))
        };
        assert!(cases.iter().any(has_twin), "no program has a case that finds {id} and a twin");
    }
}
