//! The seeded programs of `tests/generator`, and what cltap must say of them.

use std::time::Duration;

use crate::build::{compile_with, files_under, repository};
use crate::{Driver, Sandbox, Subject, Verdicts, five_checks};

/// The hazards that the generator can commit.
const MISTAKES: [&str; 8] = [
    "unordered-access",
    "missing-flush",
    "use-after-release",
    "freed-in-flight",
    "host-memory-changed",
    "use-while-mapped",
    "uninitialised-read",
    "wrong-context",
];

pub fn mistakes_on(driver: &Driver) -> Vec<&'static str> {
    let has_svm = !matches!(driver, Driver::Rusticl | Driver::Oclgrind);
    MISTAKES.into_iter().filter(|&hazard| has_svm || hazard != "freed-in-flight").collect()
}

/// Whether a mistake can lead to this other hazard. Nothing else may be said to be wrong.
fn may_end_in(mistake: &str, hazard: &str) -> bool {
    match hazard {
        "crash-in-call" | "crash-outside-call" | "stalled-command" => true,
        // These hand the device memory that is gone.
        "command-failed" => ["freed-in-flight", "use-after-release"].contains(&mistake),
        _ => false,
    }
}

/// Each seed also runs under one of these.
const OTHER_OPTIONS: [&str; 5] =
    ["--verify", "--profile", "--via icd", "--via preload", "--capture --verify --profile"];

/// A program takes a fraction of a second, or a few with a cold kernel cache.
const TIME_LIMIT: Duration = Duration::from_secs(60);

/// One program, on one driver.
pub struct Generated {
    pub driver: Driver,
    pub seed: u64,
    /// Options of the generator.
    pub options: Vec<String>,
}

impl Generated {
    pub fn new(driver: &Driver, seed: u64, options: &str) -> Generated {
        let options = options.split_whitespace().map(Into::into).collect();
        Generated { driver: driver.clone(), seed, options }
    }

    pub fn command(&self) -> Vec<String> {
        let mut sources = files_under(&repository().join("tests/generator"));
        sources.retain(|path| path.extension().is_some_and(|extension| extension == "c"));
        let mut command = vec![compile_with("cc", "generator", &sources, "-lOpenCL -lpthread")];
        if !self.driver.runs_commands() {
            command.push("--no-data".into());
        }
        command.extend(self.options.clone());
        command.push(self.seed.to_string());
        command
    }

    /// The five checks. A blind spot fails too, unless the program says that it has that one.
    pub fn check(&self, sandbox: &Sandbox) -> Result<Verdicts, String> {
        let mut subject = Subject::new(self.command());
        let mut options = OTHER_OPTIONS.to_vec();
        // `--verify` judges data.
        options.retain(|option| self.driver.runs_commands() || !option.contains("--verify"));
        subject.also_under = vec![options[self.seed as usize % options.len()].into()];
        subject.time_limit = TIME_LIMIT;
        let verdicts = five_checks(&self.driver, sandbox, &subject);
        if verdicts.has_failure() {
            return Err(verdicts.to_string());
        }
        for words in verdicts.blind_spots() {
            if !self.announced_blind_spots(sandbox).iter().any(|what| words.contains(what)) {
                return Err(verdicts.to_string());
            }
        }
        Ok(verdicts)
    }

    fn announced_blind_spots(&self, sandbox: &Sandbox) -> Vec<String> {
        let command = self.command();
        let alone = sandbox.command(&command[0]).args(&command[1..]).run();
        let announced = alone.stderr.lines();
        announced
            .filter_map(|line| line.strip_prefix("no capture holds "))
            .map(Into::into)
            .collect()
    }

    /// With one mistake in it, the program must get that hazard, and no verdict against the driver.
    pub fn check_mistake(&self, sandbox: &Sandbox, hazard: &str) -> Result<(), String> {
        let mut command = self.command();
        command.extend(["--mistake".into(), hazard.into()]);
        let traced = sandbox.cltap("run -o t.cltap --stall 20 --on-stall kill --");
        let traced = traced.args(command).run();

        let report = sandbox.cltap("check --format json t.cltap").run().json();
        let findings = report["findings"].as_array().expect("a report lists its findings");
        let alarms: Vec<_> = findings.iter().filter(|found| found["severity"] != "note").collect();
        if !alarms.iter().any(|alarm| alarm["id"] == hazard) {
            return Err(format!("no {hazard}: {traced}"));
        }
        for alarm in alarms {
            let (id, cause) = (alarm["id"].as_str().unwrap(), alarm["cause"].as_str().unwrap());
            if id != hazard && !may_end_in(hazard, id) {
                return Err(format!("{id} beside {hazard}: {traced}"));
            }
            if cause.starts_with("the driver") || cause.starts_with("likely the driver") {
                return Err(format!("{id} blames the driver for {hazard}: {traced}"));
            }
        }
        Ok(())
    }

    /// Whether the driver runs it to its end, with the same results each time, without cltap.
    pub fn is_steady_alone(&self, sandbox: &Sandbox) -> bool {
        let command = self.command();
        let run = || {
            let running = sandbox.command(&command[0]).args(&command[1..]).start();
            running.finish_within(TIME_LIMIT)
        };
        let first = run();
        let is_alike = |ran: crate::Ran| ran.status == Some(0) && ran.stdout == first.stdout;
        first.status == Some(0) && (0..10).all(|_| is_alike(run()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_use_of_freed_memory_excuses_a_failed_command() {
        let excused = MISTAKES.iter().filter(|mistake| may_end_in(mistake, "command-failed"));
        assert!(excused.eq(&["use-after-release", "freed-in-flight"]));
    }
}
