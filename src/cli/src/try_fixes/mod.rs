//! `cltap try-fixes`: finds the fewest workarounds that make a program succeed.

mod search;
mod trial;

use std::ffi::OsString;
use std::io::{self, Write};
use std::num::NonZeroU32;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, anyhow};
use cltap_config::{Description, Settings};
use cltap_fixes::FIXES;
use cltap_hazards::SOME_PROGRAM;

use self::search::{Search, Tried};
use self::trial::{Interrupted, Runner};
use crate::attach::Via;
use crate::gate::FailOn;
use crate::options::fix_list;
use crate::{say, sys};

/// These hide many bugs at a high price, so they are tried after the others, in this order.
const LAST_RESORTS: [&str; 3] = ["serialize-calls", "finish-after-enqueue", "stall-timeout"];

/// Run a program many times, to find the fewest workarounds that make it succeed
///
/// A run succeeds if the program exits with 0 and a check of all of it finds no error. Exits with 0 if some run
/// succeeds, and with 1 if none does.
#[derive(clap::Args)]
pub struct Args {
    /// Judge each run by this shell command instead; it gets the program's output as its input, and
    /// the exit status as $CLTAP_STATUS
    #[arg(long, value_name = "COMMAND")]
    check: Option<OsString>,
    /// End a run that takes longer than this
    #[arg(long, value_name = "SECONDS", default_value = "120", value_parser = seconds)]
    timeout: Duration,
    /// End a run whose wait or other call makes no progress for this long [default: 10]
    #[arg(long, value_name = "SECONDS")]
    stall: Option<OsString>,
    /// How many runs in a row must succeed
    #[arg(long, value_name = "RUNS", default_value = "2")]
    repeat: NonZeroU32,
    /// Try only these workarounds
    #[arg(long, visible_alias = "only", value_name = "NAME,...")]
    fix: Vec<String>,
    /// Try every workaround alone, even after one has helped
    #[arg(long)]
    all: bool,
    /// The least severity of a finding that fails a run
    #[arg(long, value_enum, default_value = "error")]
    fail_on: FailOn,
    /// Probe actively in each run, as `run --verify` does
    #[arg(long)]
    verify: bool,
    /// How the library gets in
    #[arg(long, value_enum, default_value_t)]
    via: Via,
    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

fn seconds(text: &str) -> Result<Duration> {
    let time = Duration::try_from_secs_f64(text.parse()?).ok().filter(|time| !time.is_zero());
    time.ok_or_else(|| anyhow!("not a positive number of seconds"))
}

impl Args {
    /// The options of `run` that a run's outcome may depend on.
    fn run_options(&self, fixes: &[&str]) -> Vec<OsString> {
        let via = clap::ValueEnum::to_possible_value(&self.via).filter(|_| self.via != Via::Auto);
        let options = [
            ("--via", via.map(|via| via.get_name().into())),
            ("--stall", self.stall.clone()),
            ("--fix", Some(fix_list(fixes).into())),
        ];
        options
            .into_iter()
            .filter_map(|(name, value)| Some([name.into(), value?]))
            .flatten()
            .collect()
    }

    fn candidates(&self, settings: &Settings) -> Vec<&'static str> {
        let is_candidate = |fix: &&Description| {
            let needs_asking = !self.fix.is_empty() || fix.changes_code;
            !settings.lacks_section(fix) && (!needs_asking || settings.fixes.contains(&fix.name))
        };
        let candidates = FIXES.iter().copied().filter(is_candidate);
        let mut names: Vec<_> = candidates.map(|fix| fix.name).collect();
        names.sort_by_key(|name| LAST_RESORTS.iter().position(|last| last == name));
        names
    }
}

pub fn main(args: Args) -> Result<ExitCode> {
    let fixes = (!args.fix.is_empty()).then(|| ("fix", args.fix.join(",").into()));
    let stall = args.stall.clone().map(|stall| ("stall", stall));
    let settings = cltap_fixes::load_settings(&fixes.into_iter().chain(stall).collect::<Vec<_>>())?;
    settings.found_file().into_iter().for_each(say);
    let candidates = args.candidates(&settings);
    say(format_args!(
        "this runs {} many times, with whatever side effects it has: plain, then with {} alone and \
         together; each run gets no input and {:?} at most",
        args.command[0].display(),
        cltap_hazards::plural(candidates.len() as u64, "workaround"),
        args.timeout,
    ));
    let mut runner = Runner::new(&args, &settings);
    let mut search = Search::new(candidates, |fixes| runner.judge(fixes));
    let outcome = search.smallest(args.all);
    let mut text = table(&search.tried).into_bytes();
    match &outcome {
        Ok(Some(fixes)) if fixes.is_empty() => text.extend(b"\nIt succeeds with no workaround.\n"),
        Ok(Some(fixes)) => {
            text.extend(b"\nThe smallest set that makes it succeed:\n\n    cltap run ");
            let parts =
                [&args.run_options(fixes), &args.command].map(|words| sys::join_for_shell(words));
            let parts = parts.map(|part| part.unwrap_or_else(|| SOME_PROGRAM.into()));
            text.extend(parts.join(&b" -- "[..]));
            text.push(b'\n');
        }
        Ok(None) => text.extend(b"\nNo set that was tried makes it succeed.\n"),
        Err(_) => {}
    }
    io::stdout().write_all(&text)?;
    match outcome {
        Ok(found) => Ok(u8::from(found.is_none()).into()),
        Err(error) => {
            let Interrupted(signal) = error.downcast()?;
            sys::die_if_asked_by(signal);
            Ok((128 + signal as u8).into())
        }
    }
}

fn table(tried: &[Tried]) -> String {
    let width = tried.iter().map(|tried| tried.label.len()).fold("workarounds".len(), usize::max);
    let line = |[fixes, result, time, why]: [&str; 4]| {
        format!("{fixes:width$}  {result:6}  {time:>7}  {why}\n")
    };
    let rows = tried.iter().map(|Tried { label, verdict, .. }| {
        let time = format!("{:.1} s", verdict.time.as_secs_f64());
        line([label, if verdict.succeeded { "ok" } else { "failed" }, &time, &verdict.why])
    });
    let head = tried.first().map(|_| line(["workarounds", "result", "time", "what happened"]));
    head.into_iter().chain(rows).collect()
}
