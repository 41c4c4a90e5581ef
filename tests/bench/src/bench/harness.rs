//! What sections measure with: recorded runs, and timings of them side by side.

use crate::figure::{Figure, Measured, best_of, minus};
use crate::options::Options;
use crate::recorders::{self, Chrome, Cltap, Lttng, Recorder, Recording};
use crate::table::{Table, Unit};
use anyhow::{Context, Result};
use std::cell::{OnceCell, RefCell};
use std::path::PathBuf;

pub struct Harness<'a> {
    pub options: &'a Options,
    pub device: String,
    pub workload: PathBuf,
    cltap: Measured<Cltap>,
    chrome: Measured<Chrome>,
    lttng: OnceCell<Measured<Lttng>>,
    failures: RefCell<Vec<String>>,
}

impl<'a> Harness<'a> {
    pub fn new(options: &'a Options) -> Result<Self> {
        let this = std::env::current_exe()?;
        let workload = this.with_file_name("workload");
        // Also fills the driver's kernel cache, so that no measured run compiles.
        let first = recorders::untraced(&workload, "launch --launches 1")
            .context("the workload does not run untraced")?
            .outcome;
        let cltap = options.cltap.clone().unwrap_or(this.with_file_name("cltap"));
        Ok(Self {
            options,
            device: first.device,
            workload,
            cltap: Cltap::find(&cltap),
            chrome: Chrome::find(options.intercept_layer.as_deref(), first.loader),
            lttng: OnceCell::new(),
            failures: RefCell::default(),
        })
    }

    pub fn failures(&self) -> Vec<String> {
        self.failures.borrow().clone()
    }

    /// Keeps a failure for the end of the run, so that the other figures are still taken.
    pub fn attempt<T>(&self, result: Result<T>) -> Measured<T> {
        result.map_err(|error| {
            self.failures.borrow_mut().push(format!("{error:#}"));
            "a run failed".into()
        })
    }

    pub fn attach_modes(&self) -> impl Iterator<Item = Recorder> {
        self.options.recorders.iter().copied().filter(|recorder| recorder.is_cltap())
    }

    /// The attach mode of sections that measure only one.
    pub fn attach_mode(&self) -> Recorder {
        self.attach_modes().next().unwrap_or(Recorder::Auto)
    }

    pub fn cltap(&self) -> Measured<&Cltap> {
        self.ensure_chosen(self.attach_mode())?;
        Ok(self.cltap.as_ref()?)
    }

    fn lttng(&self) -> Measured<&Lttng> {
        let started = self.lttng.get_or_init(|| {
            Lttng::find_parts()?;
            self.attempt(Lttng::start(&self.workload))
        });
        Ok(started.as_ref()?)
    }

    fn ensure_chosen(&self, recorder: Recorder) -> Measured<()> {
        let chosen = recorder == Recorder::Untraced || self.options.recorders.contains(&recorder);
        chosen.then_some(()).ok_or(format!("{recorder} was not chosen"))
    }

    /// Runs `workload` once with the words of `mode`, and checks that the recorder kept up.
    pub fn record(&self, recorder: Recorder, mode: &str) -> Measured<Recording> {
        self.ensure_chosen(recorder)?;
        self.attempt(match recorder {
            Recorder::Untraced => recorders::untraced(&self.workload, mode),
            Recorder::Lttng => self.lttng()?.record(mode),
            Recorder::Chrome => self.chrome.as_ref()?.record(&self.workload, mode),
            via => return self.record_with(via, &[], mode),
        })
    }

    /// [`Harness::record`] under `cltap run OPTIONS`.
    pub fn record_with(&self, via: Recorder, options: &[&str], mode: &str) -> Measured<Recording> {
        self.attempt(self.cltap()?.record(via, options, &self.workload, mode))
    }

    /// [`Harness::record`] with device timing, which only cltap and the Intercept Layer have.
    pub fn profile(&self, recorder: Recorder, mode: &str) -> Measured<Recording> {
        self.ensure_chosen(recorder)?;
        self.attempt(match recorder {
            Recorder::Chrome => self.chrome.as_ref()?.time_devices(&self.workload, mode),
            via if via.is_cltap() => self.cltap()?.profile(via, &self.workload, mode),
            other => return self.record(other, mode),
        })
    }

    /// Times a step of `mode`, untraced and under each of `recorders`.
    pub fn compare(&self, mode: &str, recorders: &[Recorder]) -> Comparison {
        let recorders = [&[Recorder::Untraced], recorders].concat();
        let times = best_of(self.options.rounds.get(), &recorders, |&recorder| {
            Ok(self.record(recorder, mode)?.outcome.step_ns)
        });
        Comparison(recorders.into_iter().zip(times).collect())
    }
}

/// Each recorder's best time for a step.
pub struct Comparison(Vec<(Recorder, Figure)>);

impl Comparison {
    pub fn time(&self, recorder: Recorder) -> &Figure {
        let entry = self.0.iter().find(|(timed, _)| *timed == recorder);
        &entry.expect("a section asks only about recorders that it compared").1
    }

    pub fn added(&self, recorder: Recorder) -> Figure {
        minus(self.time(recorder), self.time(Recorder::Untraced))
    }

    /// The untraced time, then what each recorder adds to it.
    pub fn tabulate(&self, table: &mut Table) {
        table.row("untraced", self.time(Recorder::Untraced), Unit::Nanoseconds, None);
        for &(recorder, _) in &self.0[1..] {
            table.row(format!("{recorder} adds"), &self.added(recorder), Unit::Nanoseconds, None);
        }
    }
}
