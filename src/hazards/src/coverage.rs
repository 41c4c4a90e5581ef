//! How much `--sanitize` has checked, in words.

use cltap_api::names::describe_error;
use cltap_trace::sanitized::{Coverage, Gap, KernelGap};
use serde::Serialize;

use crate::fold::some_of;
use crate::words::{count, plural};

/// A summary has a line for this many reasons.
const MAX_REASONS: usize = 20;

const CACHES: &str = "if that is a kernel cache, empty it or turn it off: PYOPENCL_NO_CACHE=1, \
OPENCV_OPENCL_CACHE_ENABLE=0, CLESPERANTO_NO_CACHE=1, or CACHELEVEL=0 for tinygrad";

/// What `--sanitize` has covered. All text in it is safe to print.
#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct KernelChecks {
    pub checks: Vec<&'static str>,
    pub launches: u64,
    pub checked: u64,
    /// Some checks did not run in these, or not to the end.
    pub partly_checked: u64,
    /// The trace ends before their reports.
    pub unfinished: u64,
    pub gaps: Vec<Unchecked>,
    /// Further gaps in launches, for which `gaps` has no room.
    pub unlisted: u64,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Unchecked {
    pub kernel: String,
    pub launches: u64,
    /// Other checks did run.
    pub is_partial: bool,
    pub why: String,
}

impl KernelChecks {
    pub(crate) fn of(coverage: &Coverage) -> KernelChecks {
        let unchecked = |KernelGap { kernel, gap, launches, is_partial }: KernelGap| Unchecked {
            kernel,
            launches,
            is_partial,
            why: why(&gap),
        };
        KernelChecks {
            checks: coverage.checks.names(),
            launches: coverage.launches,
            checked: coverage.checked,
            partly_checked: coverage.partly_checked,
            unfinished: coverage.pending,
            gaps: coverage.gaps.iter().cloned().map(unchecked).collect(),
            unlisted: coverage.unlisted,
        }
    }

    /// Of several processes.
    pub(crate) fn sum<'a>(mut all: impl Iterator<Item = &'a KernelChecks>) -> Option<KernelChecks> {
        let mut sum = all.next()?.clone();
        for more in all {
            sum.launches = sum.launches.saturating_add(more.launches);
            sum.checked = sum.checked.saturating_add(more.checked);
            sum.partly_checked = sum.partly_checked.saturating_add(more.partly_checked);
            sum.unfinished = sum.unfinished.saturating_add(more.unfinished);
            sum.unlisted = sum.unlisted.saturating_add(more.unlisted);
            sum.gaps.extend(more.gaps.iter().cloned());
        }
        Some(sum)
    }

    pub fn is_whole(&self) -> bool {
        self.checked == self.launches
    }

    pub fn summary(&self) -> Vec<String> {
        let launches = if self.launches == 1 { "launch" } else { "launches" };
        let (checked, all, checks) =
            (count(self.checked), count(self.launches), self.checks.join(", "));
        let mut lines = vec![format!("checked {checked} of {all} kernel {launches} for {checks}")];
        if self.partly_checked != 0 {
            lines[0] += &format!(", and {} more in part", count(self.partly_checked));
        }
        let mut reasons = Vec::<(&Unchecked, Vec<&str>)>::new();
        let mut unlisted = self.unlisted;
        for gap in &self.gaps {
            match reasons.iter().position(|reason| reason.0.why == gap.why) {
                Some(known) => reasons[known].1.push(&gap.kernel),
                None if reasons.len() < MAX_REASONS => reasons.push((gap, vec![&gap.kernel])),
                None => unlisted = unlisted.saturating_add(gap.launches),
            }
        }
        for (Unchecked { is_partial, why, .. }, mut kernels) in reasons {
            kernels.sort_unstable();
            kernels.dedup();
            let state = if *is_partial { "checked in part" } else { "not checked" };
            lines.push(format!("{state}: {}: {why}", names(&kernels)));
        }
        if self.unfinished != 0 {
            lines.push(format!(
                "not checked: {} whose end the trace does not show",
                count(self.unfinished)
            ));
        }
        if unlisted != 0 {
            lines.push(format!("not checked: {} for other reasons", plural(unlisted, "time")));
        }
        lines
    }
}

fn names(kernels: &[&str]) -> String {
    const MAX_NAMED: usize = 50;
    let shown = |&name: &&str| cltap_model::show::demangled(name).unwrap_or_else(|| name.into());
    if kernels.len() <= MAX_NAMED {
        return kernels.iter().map(shown).collect::<Vec<_>>().join(", ");
    }
    format!("{} (`cltap check --format json` lists them)", some_of(kernels.iter().map(shown)))
}

fn why(gap: &Gap) -> String {
    match gap {
        Gap::Binary => format!("built from a binary; {CACHES}"),
        Gap::Il => "built from IL, such as SPIR-V, and the checks need source".into(),
        Gap::NoSource => "cltap has not seen its source".into(),
        Gap::NoClang => "no clang was found".into(),
        Gap::Trouble(error) => format!("cltap could not add the checks: {error}"),
        Gap::ClangRefused(error) => format!("clang refused its source: {error}"),
        Gap::DriverRefused(error) => format!("the driver refused its source with checks: {error}"),
        Gap::Unsupported(what) => format!("the checks do not support {what}"),
        Gap::OldPlatform => "the checks need OpenCL 1.2".into(),
        Gap::CommandBuffer => "it is in a command buffer".into(),
        Gap::InCallback => "it was first needed in a callback, where cltap builds nothing".into(),
        Gap::UnknownArgument => "an argument has been released, or is of an unknown kind".into(),
        Gap::LaunchRefused(error) => {
            format!("the driver refused it with checks: {}", describe_error(*error))
        }
        Gap::NoReport => "its launch failed".into(),
        Gap::NoRoomForRaces => "no room for the shadow memory that finds races".into(),
        Gap::NoRoomForUnset => "no room for the shadow memory that finds unset bytes".into(),
        Gap::TooManyBarriers => "it passes more barriers than the checks can count".into(),
        Gap::TooManyPlaces => "it has faults at more places than a report holds".into(),
        Gap::UnknownFunction(name) => format!("what {name} does to memory is not seen"),
        Gap::OtherMemory => "it uses memory that no argument names".into(),
        Gap::SkippedAccesses => "it has bad addresses, which --sanitize=bounds would report".into(),
    }
}
