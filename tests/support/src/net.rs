//! The five checks that must hold for any legal program; `docs/reliability.md` describes them.

use std::fmt;
use std::time::Duration;

use crate::build::{compile_with, repository};
use crate::{Driver, Job, Ran, Sandbox};

/// The checks, in the order of [`Verdicts`].
pub const CHECKS: [&str; 5] = ["same", "quiet", "replay", "export", "diff"];

const FAILS_ALONE: &str = "the program fails without cltap";

/// A legal program.
#[derive(Clone)]
pub struct Subject {
    pub command: Vec<String>,
    /// The part of its standard output that is the same on every run.
    pub steady_output: fn(&str) -> String,
    /// Why two runs make different calls or data, if they do.
    pub varies: Option<String>,
    /// A hazard that the program really has, and how we know. Only that one may be reported.
    pub true_alarm: Option<(&'static str, &'static str)>,
    /// A kernel whose results matter. By default, the last one launched.
    pub kernel_to_spoil: Option<String>,
    /// More options of `cltap run`, under each of which it must also be the same and quiet.
    pub also_under: Vec<String>,
    /// Any one command that takes longer hangs.
    pub time_limit: Duration,
}

impl Subject {
    pub fn new(command: impl IntoIterator<Item = impl Into<String>>) -> Subject {
        Subject {
            command: command.into_iter().map(Into::into).collect(),
            steady_output: str::to_owned,
            varies: None,
            true_alarm: None,
            kernel_to_spoil: None,
            also_under: Vec::new(),
            time_limit: crate::job::LIMIT,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Holds,
    /// cltap stopped with status 2, and these are its words.
    BlindSpot(String),
    /// The check cannot apply, for this reason.
    Inapplicable(String),
    Fails(String),
}

impl From<Result<(), Verdict>> for Verdict {
    fn from(result: Result<(), Verdict>) -> Verdict {
        result.err().unwrap_or(Verdict::Holds)
    }
}

pub struct Verdicts(pub [Verdict; 5]);

impl Verdicts {
    pub fn has_failure(&self) -> bool {
        self.0.iter().any(|verdict| matches!(verdict, Verdict::Fails(_)))
    }

    /// Every check that the driver allows holds: none is a blind spot, and none does not apply.
    pub fn all_hold_on(&self, driver: &Driver) -> bool {
        let checks = if driver.runs_commands() { 5 } else { 2 };
        self.0[..checks].iter().all(|verdict| *verdict == Verdict::Holds)
    }

    /// Whether the program does not work on the driver even without cltap.
    pub fn fails_alone(&self) -> bool {
        matches!(&self.0[0], Verdict::Fails(evidence) if evidence.starts_with(FAILS_ALONE))
    }

    pub fn blind_spots(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|verdict| match verdict {
            Verdict::BlindSpot(words) => Some(words.as_str()),
            _ => None,
        })
    }
}

impl fmt::Display for Verdicts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (check, verdict) in CHECKS.iter().zip(&self.0) {
            match verdict {
                Verdict::Holds => writeln!(f, "{check}: holds")?,
                Verdict::BlindSpot(words) => writeln!(f, "{check}: blind spot: {words}")?,
                Verdict::Inapplicable(why) => writeln!(f, "{check}: does not apply: {why}")?,
                Verdict::Fails(evidence) => writeln!(f, "{check}: FAILS: {evidence}")?,
            }
        }
        Ok(())
    }
}

/// Runs the checks in a sandbox of `driver`. The first capture stays there as `first.cltap`.
pub fn five_checks(driver: &Driver, sandbox: &Sandbox, subject: &Subject) -> Verdicts {
    let net = Net { sandbox, subject };
    // This run also fills the program's caches, so that the traced runs are alike.
    let alone = net.run(sandbox.command(&subject.command[0]).args(&subject.command[1..]));

    let mut runs = vec![("default.cltap".to_owned(), ""), ("first.cltap".to_owned(), "--capture")];
    for (index, options) in subject.also_under.iter().enumerate() {
        runs.push((format!("also{index}.cltap"), options));
    }
    let traced: Vec<Ran> = runs.iter().map(|(trace, options)| net.trace(trace, options)).collect();
    let same = traced.iter().try_for_each(|ran| net.behaves_the_same(&alone, ran)).into();
    let quiet = runs.iter().try_for_each(|(trace, _)| net.is_quiet(trace));
    let quiet = quiet.and_then(|()| net.says_little(&traced[0])).into();

    if !driver.runs_commands() {
        let no_data = Verdict::Inapplicable("the driver runs no command".into());
        return Verdicts([same, quiet, no_data.clone(), no_data.clone(), no_data]);
    }
    Verdicts([same, quiet, net.replays().into(), net.exports().into(), net.repeats().into()])
}

struct Net<'a> {
    sandbox: &'a Sandbox,
    subject: &'a Subject,
}

impl Net<'_> {
    /// A hang is a verdict here, so it does not end the test.
    fn run(&self, job: Job) -> Ran {
        job.start().finish_within(self.subject.time_limit)
    }

    fn cltap(&self, words: &str) -> Ran {
        self.run(self.sandbox.cltap(words))
    }

    fn trace(&self, trace: &str, options: &str) -> Ran {
        let words = format!("run -o {trace} {options} --");
        self.run(self.sandbox.cltap(&words).args(&self.subject.command))
    }

    fn behaves_the_same(&self, alone: &Ran, traced: &Ran) -> Result<(), Verdict> {
        require(alone.status == Some(0), FAILS_ALONE, alone)?;
        require(traced.status == alone.status, "another exit status", traced)?;
        require(!traced.has("fault in cltap"), "a fault in cltap", traced)?;
        let output = |ran: &Ran| (self.subject.steady_output)(&ran.stdout);
        require(output(traced) == output(alone), &format!("alone, {alone}\nbut"), traced)
    }

    fn is_quiet(&self, trace: &str) -> Result<(), Verdict> {
        let checked = self.cltap(&format!("check --fail-on warning {trace}"));
        if let Some((hazard, proof)) = self.subject.true_alarm
            && checked.status == Some(1)
            && self.sandbox.alarms().iter().all(|alarm| alarm.ends_with(&format!(":{hazard}")))
        {
            return Err(Verdict::Inapplicable(format!("`{hazard}` is right: {proof}")));
        }
        require(checked.status == Some(0), "an error or a warning", &checked)
    }

    /// A run with default settings, and `check` on its trace.
    fn says_little(&self, traced: &Ran) -> Result<(), Verdict> {
        let own_lines = traced.stderr.lines().filter(|line| line.starts_with("cltap: ")).count();
        // A busy machine can make a long wait of any kernel, which is reported while it lasts.
        let has_finding = traced.stderr.replace("note[stalled-command]", "").contains("note[");
        require((1..=2).contains(&own_lines) && !has_finding, "more than a summary", traced)?;
        let checked = self.cltap("check default.cltap");
        require(checked.stdout.lines().count() <= 2, "more than a summary", &checked)
    }

    fn replays(&self) -> Result<(), Verdict> {
        let replayed = self.cltap("replay first.cltap");
        require_success(&replayed)?;
        require(replayed.has("all equal to the recording"), "no verdict", &replayed)?;

        let Some(kernel) = self.subject.kernel_to_spoil.clone().or_else(|| self.last_launched())
        else {
            return Err(Verdict::Inapplicable("equal, but there is no kernel to spoil".into()));
        };
        let layer = repository().join("tests/spoil/layer.c");
        let layer = compile_with("cc", "libspoil.so", &[layer], "-shared -fPIC");
        let replay = self.sandbox.cltap("replay first.cltap");
        let spoilt = self.run(replay.env("OPENCL_LAYERS", layer).env("SPOIL_KERNEL", &kernel));
        let is_noticed = spoilt.status == Some(1) && spoilt.has("difference at");
        require(is_noticed, &format!("no difference with {kernel} spoilt"), &spoilt)
    }

    fn last_launched(&self) -> Option<String> {
        let launches = self.sandbox.calls("first.cltap --function clEnqueueNDRangeKernel");
        let last = launches.iter().rfind(|launch| launch["result"] == "CL_SUCCESS")?;
        Some(last["kernel_name"].as_str().expect("a launch names its kernel").into())
    }

    fn exports(&self) -> Result<(), Verdict> {
        require_success(&self.cltap("export first.cltap --format c -o case"))?;
        let build = "cd case && cc -Wall -Wextra -Werror *.c -lOpenCL -lpthread";
        let built = self.run(self.sandbox.shell(build));
        require(built.status == Some(0), "the export does not build", &built)?;
        let ran = self.run(self.sandbox.shell("cd case && ./a.out"));
        require_success(&ran)?;
        require(ran.has("PASS"), "no verdict", &ran)
    }

    fn repeats(&self) -> Result<(), Verdict> {
        if let Some(why) = &self.subject.varies {
            return Err(Verdict::Inapplicable(why.clone()));
        }
        self.trace("second.cltap", "--capture");
        let compared = self.cltap("diff first.cltap second.cltap");
        require(compared.status == Some(0), "two runs differ", &compared)
    }
}

fn require(holds: bool, otherwise: &str, evidence: &Ran) -> Result<(), Verdict> {
    if holds { Ok(()) } else { Err(Verdict::Fails(format!("{otherwise}: {evidence}"))) }
}

fn require_success(ran: &Ran) -> Result<(), Verdict> {
    if ran.status == Some(2) {
        // An exported program has its verdict as the last line of its output.
        let words = if ran.stderr.is_empty() { ran.stdout.lines().last() } else { None };
        return Err(Verdict::BlindSpot(words.unwrap_or(ran.stderr.trim()).into()));
    }
    require(ran.status == Some(0), "it does not pass", ran)
}
