//! Runs the program once, under a `cltap run` of its own that can be ended with all its processes.

use std::fs::{self, File};
use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, bail};
use cltap_config::{Settings, variable};
use cltap_hazards::{Report, describe_ending};
use cltap_model::show::printable;
use cltap_trace::Ending;
use cltap_trace::note::STALL_TIMEOUT;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::Args;
use super::search::{Verdict, label};
use crate::sys::{self, Limited};
use crate::{check, gate, say};

/// By this signal.
#[derive(Debug)]
pub struct Interrupted(pub i32);

impl std::fmt::Display for Interrupted {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("interrupted")
    }
}

impl std::error::Error for Interrupted {}

pub struct Runner<'a> {
    args: &'a Args,
    settings: &'a Settings,
    runs: u32,
}

impl<'a> Runner<'a> {
    pub fn new(args: &'a Args, settings: &'a Settings) -> Runner<'a> {
        Runner { args, settings, runs: 0 }
    }

    /// The verdict of the first run that fails, or else of the last.
    pub fn judge(&mut self, fixes: &[&'static str]) -> Result<Verdict> {
        let mut verdict = self.run(fixes)?;
        for done in 1..self.args.repeat.get() {
            if !verdict.succeeded {
                break;
            }
            verdict = self.run(fixes)?;
            if !verdict.succeeded {
                verdict.why +=
                    &format!(", after {}", cltap_hazards::plural(done.into(), "good run"));
            }
        }
        Ok(verdict)
    }

    fn run(&mut self, fixes: &[&'static str]) -> Result<Verdict> {
        self.runs += 1;
        let title = format!("run {}, with {}", self.runs, label(fixes));
        let scratch = cltap_trace::private::temporary_folder_in(&std::env::temp_dir())
            .context("cannot make a temporary folder")?;
        let [traces, output, log] =
            ["traces", "output", "log"].map(|name| scratch.path().join(name));
        fs::create_dir(&traces)?;
        // The workaround is to answer a stall, so the program must live to see that.
        let on_stall = if fixes.contains(&STALL_TIMEOUT) { "report" } else { "kill" };
        let mut run = Command::new(std::env::current_exe()?);
        run.arg("run").args(self.args.run_options(fixes)).args(["--on-stall", on_stall]);
        run.args(self.args.verify.then_some("--verify"))
            .arg("-o")
            .arg(cltap_config::escape(&traces).join("t"));
        run.arg("--").args(&self.args.command).env(variable("record"), "1");
        run.stdin(Stdio::null()).stdout(File::create(&output)?).stderr(File::create(&log)?);

        let began = Instant::now();
        let status = self.supervise(&mut run, &title)?;
        let (time, reports) = (began.elapsed(), self.reports(&traces)?);
        if self.runs == 1 && reports.is_empty() && status.is_some() {
            let log = String::from_utf8_lossy(&fs::read(log)?).into_owned();
            bail!(
                "{}",
                printable(log.lines().last().unwrap_or_default().trim_start_matches("cltap: "))
            );
        }
        let mut verdict = Verdict { time, ..self.by_status_and_findings(status, &reports) };
        if let Some((check, status)) = self.args.check.as_ref().zip(status) {
            let mut check = sys::shell(check);
            check.env("CLTAP_STATUS", status.to_string()).stdin(File::open(output)?);
            let ending = self.supervise(check.stdout(Stdio::null()), &title)?;
            if let Some(status @ (126 | 127 | 9009)) = ending.filter(|_| self.runs == 1) {
                bail!("the check cannot be run: its shell exited with status {status}");
            }
            verdict.succeeded = ending == Some(0);
            verdict.why +=
                if verdict.succeeded { "; the check passed" } else { "; the check failed" };
        }
        say(format_args!("{title}: {}", if verdict.succeeded { "ok" } else { "failed" }));
        Ok(verdict)
    }

    /// Gives the exit status as a shell would, or `None` after the time limit.
    fn supervise(&self, command: &mut Command, title: &str) -> Result<Option<i32>> {
        let bar = io::stderr().is_terminal().then(|| {
            let style = ProgressStyle::with_template("cltap: {msg}: {elapsed}");
            let bar = ProgressBar::no_length().with_style(style.expect("the template is valid"));
            bar.with_message(title.to_owned()).with_finish(ProgressFinish::AndClear)
        });
        match sys::run_limited(command, self.args.timeout, || {
            bar.iter().for_each(ProgressBar::tick)
        })? {
            Limited::Ended(ending) => Ok(ending.shell_status()),
            Limited::Interrupted(signal) => Err(Interrupted(signal).into()),
            Limited::TimedOut => Ok(None),
        }
    }

    fn reports(&self, folder: &Path) -> Result<Vec<Report>> {
        let mut paths =
            fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
        paths.sort();
        Ok(paths.iter().filter_map(|path| check::check(path, self.settings).ok()).collect())
    }

    fn by_status_and_findings(&self, status: Option<i32>, reports: &[Report]) -> Verdict {
        let findings = reports.iter().flat_map(|report| &report.findings);
        let mut faults = Vec::new();
        for finding in findings.clone().filter(|finding| finding.worked_around_by.is_none()) {
            if finding.severity >= self.args.fail_on.severity() && !faults.contains(&finding.id) {
                faults.push(finding.id);
            }
        }
        let ending = match status {
            None => format!("took longer than {:?}", self.args.timeout),
            Some(_) if reports.iter().any(|report| report.was_killed_for_stall) => "stalled".into(),
            Some(status) => describe_ending(Ending::from_shell_status(status)),
        };
        if status == Some(0) && faults.is_empty() {
            faults.extend(reports.is_empty().then_some("nothing was recorded"));
            faults.extend(reports.iter().find_map(gate::why_unproven));
        }
        Verdict {
            succeeded: status == Some(0) && faults.is_empty(),
            why: if faults.is_empty() {
                ending
            } else {
                format!("{ending}; {}", faults.join(", "))
            },
            suggested: findings.flat_map(|finding| finding.fixes.iter().copied()).collect(),
            ..Verdict::default()
        }
    }
}
