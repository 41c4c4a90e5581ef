//! `generated-programs SECONDS FIRST_SEED DRIVER,... [OPTION...]` checks one seed after another on
//! each driver, legal and with a mistake. The options are the generator's.
//! `scripts/generated-programs` builds and runs this.

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use cltap_test_support::{Driver, Generated, Sandbox, mistakes_on, repository};

const USAGE: &str = "usage: generated-programs SECONDS FIRST_SEED DRIVER,... [OPTION...]";
const FAILED: &str = "FAILED";
const FAILS_ALONE: &str = "fails without cltap too";

fn main() -> ExitCode {
    let mut words = std::env::args().skip(1);
    let mut number = || words.next().and_then(|word| word.parse().ok()).expect(USAGE);
    let time = Duration::from_secs(number());
    let first_seed = number();
    let drivers: Vec<_> = words.next().expect(USAGE).split(',').map(Driver::named).collect();
    let options = words.collect::<Vec<_>>().join(" ");

    let start = Instant::now();
    let mut tally: BTreeMap<(&str, &str), u64> = BTreeMap::new();
    for seed in first_seed.. {
        for driver in &drivers {
            for outcome in outcomes(&Generated::new(driver, seed, &options)) {
                *tally.entry((driver.name(), outcome)).or_default() += 1;
            }
        }
        if start.elapsed() >= time {
            println!("seeds {first_seed} to {seed}, in {} s", start.elapsed().as_secs());
            break;
        }
    }
    for ((driver, outcome), count) in &tally {
        println!("{driver}: {outcome}: {count}");
    }
    if tally.keys().any(|(_, outcome)| *outcome == FAILED) {
        return ExitCode::FAILURE;
    }
    for name in drivers.iter().map(Driver::name) {
        if !tally.keys().any(|&(driver, outcome)| driver == name && outcome != FAILS_ALONE) {
            println!("{name}: no program works on it, so nothing was checked");
            return ExitCode::from(2);
        }
    }
    ExitCode::SUCCESS
}

fn outcomes(program: &Generated) -> Vec<&'static str> {
    let sandbox = program.driver.sandbox();
    let legal = match program.check(&sandbox) {
        Ok(verdicts) if verdicts.blind_spots().next().is_some() => "its blind spot is named",
        Ok(_) => "the checks hold",
        Err(_) if !program.is_steady_alone(&sandbox) => {
            println!("{}, seed {}: {FAILS_ALONE}", program.driver.name(), program.seed);
            return vec![FAILS_ALONE];
        }
        Err(evidence) => failure(program, &sandbox, "legal", &evidence),
    };

    let possible = mistakes_on(&program.driver);
    let hazard = possible[program.seed as usize % possible.len()];
    let sandbox = program.driver.sandbox();
    let mistaken = match program.check_mistake(&sandbox, hazard) {
        Ok(()) => "its mistake is named",
        Err(evidence) => failure(program, &sandbox, hazard, &evidence),
    };
    vec![legal, mistaken]
}

/// Prints the evidence, and keeps the traces.
fn failure(program: &Generated, sandbox: &Sandbox, kind: &str, evidence: &str) -> &'static str {
    let driver = program.driver.name().rsplit('/').next().unwrap_or_default();
    let folder = repository().join(format!("target/generated/{driver}-{}-{kind}", program.seed));
    sandbox.write("evidence.txt", evidence);
    let copy = r#"rm -rf "$KEPT" && mkdir -p "$KEPT" && cp -r . "$KEPT""#;
    sandbox.shell(copy).env("KEPT", &folder).run().exits(0);
    println!("{FAILED}: {}\n{evidence}", folder.display());
    FAILED
}
