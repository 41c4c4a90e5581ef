//! Seeded programs from `tests/generator`: legal ones pass the five checks, and one that breaks a
//! rule gets that hazard. `scripts/generated-programs` tries many more.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use cltap_api::{Function, Scalar, Type};
use cltap_test_support::{Driver, Generated, mistakes_on, repository};

const CAPTURABLE: &str = "images,svm,usm,sub-buffers,callbacks,user-events,out-of-order,\
    command-buffers,objects,queries,vendors";

fn checks_hold(driver: Driver, programs: &[(u64, &str)]) {
    for &(seed, options) in programs {
        let verdicts = Generated::new(&driver, seed, options).check(&driver.sandbox());
        let verdicts = verdicts.unwrap_or_else(|evidence| panic!("{evidence}"));
        assert!(verdicts.all_hold_on(&driver), "{verdicts}");
    }
}

#[test]
fn the_checks_hold_on_pocl() {
    let everything = format!("--groups {CAPTURABLE} --steps 240");
    let threads = "--groups threads,images,svm,sub-buffers,callbacks";
    checks_hold(Driver::Pocl, &[(4, &everything), (1, threads), (2, "--groups builds")]);
}

#[test]
fn the_checks_hold_on_rusticl() {
    checks_hold(Driver::Rusticl, &[(4, &format!("--groups {CAPTURABLE}"))]);
}

#[test]
fn the_checks_hold_on_oclgrind() {
    checks_hold(Driver::Oclgrind, &[(4, &format!("--groups {CAPTURABLE},threads"))]);
}

#[test]
fn the_checks_hold_on_intels_gpu_driver() {
    checks_hold(Driver::IntelGpu, &[(4, "--groups all --steps 240")]);
}

#[test]
fn what_no_capture_holds_is_named() {
    let program = Generated::new(&Driver::Pocl, 1, "--groups uncapturable");
    let verdicts = program.check(&Driver::Pocl.sandbox()).unwrap_or_else(|why| panic!("{why}"));
    assert_eq!(verdicts.blind_spots().count(), 2, "the replay and the export: {verdicts}");
}

#[test]
fn each_mistake_gets_its_hazard() {
    for (seed, hazard) in (1..).zip(mistakes_on(&Driver::Pocl)) {
        let program =
            Generated::new(&Driver::Pocl, seed, "--groups images,svm,callbacks --steps 60");
        let verdict = program.check_mistake(&Driver::Pocl.sandbox(), hazard);
        verdict.unwrap_or_else(|evidence| panic!("{evidence}"));
    }
}

/// For each function that was called, its parameters with whether each was null.
type Seen = BTreeMap<String, BTreeSet<(String, bool)>>;

fn calls_of_long_programs() -> Seen {
    let everything = format!("--groups {CAPTURABLE},uncapturable --steps 6000");
    // Builds are slow, so they have programs of their own. Intel's driver adds what PoCL lacks.
    let programs = [
        (Driver::Pocl, everything.as_str()),
        (Driver::Pocl, "--groups builds,callbacks --steps 1200"),
        (Driver::IntelGpu, "--groups objects,callbacks --steps 400"),
        (Driver::IntelGpu, "--groups usm,objects,queries,vendors --steps 2000"),
        (Driver::IntelGpu, "--groups builds --steps 400"),
    ];
    let mut seen = Seen::new();
    for (driver, options) in programs {
        let (sandbox, program) = (driver.sandbox(), Generated::new(&driver, 1, options));
        sandbox.cltap("run -o t.cltap --").args(program.command()).run().exits(0);
        assert_eq!(sandbox.alarms(), [""; 0], "{options} on {}", driver.name());
        for call in sandbox.calls("t.cltap") {
            let Some(function) = call["function"].as_str() else { continue };
            let nulls = seen.entry(function.into()).or_default();
            // A refused call has no outputs to show.
            if call["result"].is_null() || call["result"] == "CL_SUCCESS" {
                let arguments = call["args"].as_object().unwrap().iter();
                nulls.extend(arguments.map(|(name, value)| (name.clone(), value.is_null())));
            }
        }
    }
    seen
}

/// Pointers that may be null in most functions that have them. A trace does not show whether
/// `errcode_ret` was; the generator's `CREATE` passes it both ways.
const OPTIONAL: [&str; 21] = [
    "event",
    "event_wait_list",
    "pfn_notify",
    "pfn_free_func",
    "user_data",
    "properties",
    "host_ptr",
    "options",
    "device_list",
    "lengths",
    "binary_status",
    "input_headers",
    "param_value",
    "param_value_size_ret",
    "global_work_offset",
    "local_work_size",
    "image_slice_pitch",
    "sync_point",
    "sync_point_wait_list",
    "arg_value",
    "sizes",
];

/// A line for the function if nothing called it, and else one for each pointer that was never set
/// or, where it is optional, never null.
fn gaps_in(function: &Function, seen: &Seen) -> Vec<String> {
    let Some(arguments) = seen.get(&function.name) else { return vec![function.name.clone()] };
    let mut gaps = Vec::new();
    for param in &function.params {
        let is_pointer = match param.shape.ty {
            Type::Scalar(scalar) => scalar == Scalar::Pointer,
            _ => true,
        };
        let was = |null| arguments.contains(&(param.name.clone(), null));
        if is_pointer && was(true) && !was(false) {
            gaps.push(format!("{}: {} is always null", function.name, param.name));
        }
        if is_pointer && OPTIONAL.contains(&param.name.as_str()) && was(false) && !was(true) {
            gaps.push(format!("{}: {} is never null", function.name, param.name));
        }
    }
    gaps
}

#[test]
fn only_the_listed_functions_and_pointers_go_unexercised() {
    let seen = calls_of_long_programs();
    let functions = cltap_api::builtin().functions.iter();
    let gaps: BTreeSet<String> = functions.flat_map(|function| gaps_in(function, &seen)).collect();

    let list = fs::read_to_string(repository().join("tests/generator/unexercised.txt")).unwrap();
    let lines = list.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let listed: BTreeSet<String> = lines.map(Into::into).collect();
    let new: Vec<_> = gaps.difference(&listed).collect();
    let closed: Vec<_> = listed.difference(&gaps).collect();
    assert!(new.is_empty(), "give the generator steps for these: {new:#?}");
    assert!(closed.is_empty(), "take these out of unexercised.txt: {closed:#?}");
}
