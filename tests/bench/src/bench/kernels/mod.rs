//! The kernels that `--sanitize` is timed on, and the proof that a run checked them.

pub mod ours;
pub mod real;

use crate::process::Finished;
use anyhow::{Context, Result, ensure};
use std::io;

pub const BOUNDS: &str = "--sanitize=bounds";
pub const ALL_CHECKS: &str = "--sanitize";

/// Has cltap log the steps of a build, and keeps PoCL and NVIDIA from reusing an earlier one.
const COLD_BUILD: [(&str, &str); 3] =
    [("CLTAP_LOG", "debug"), ("POCL_KERNEL_CACHE", "0"), ("CUDA_CACHE_DISABLE", "1")];

/// What building a checked kernel took.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Build {
    pub rewriting_ns: f64,
    pub driver_ns: f64,
}

impl Build {
    fn from_log(log: &str) -> Result<Self> {
        let step_ns = |step: &str| -> Result<f64> {
            let start = format!("cltap: {step} took ");
            let times = log.lines().filter_map(|line| line.split_once(&start));
            let times: Vec<f64> = times
                .map(|(_, time)| time.trim_end_matches(" s").parse())
                .collect::<Result<_, _>>()?;
            ensure!(!times.is_empty(), "cltap logged no time for {step}:\n{log}");
            Ok(times.iter().sum::<f64>() * 1e9)
        };
        Ok(Self {
            rewriting_ns: step_ns("preprocessing")? + step_ns("parsing")? + step_ns("rewriting")?,
            driver_ns: step_ns("the driver's build")?,
        })
    }
}

/// What a run of `cltap run --sanitize` said. A kernel that ran unchecked would look fastest.
fn checked_log(finished: &Finished) -> Result<String> {
    let log = io::read_to_string(&finished.stderr)?;
    ensure_all_checked(&log).map(|()| log)
}

fn ensure_all_checked(log: &str) -> Result<()> {
    let counts = log.lines().find_map(|line| {
        line.strip_prefix("cltap: checked ")?.split_once(" kernel launch")?.0.split_once(" of ")
    });
    let (checked, all) = counts.with_context(|| format!("no launch was checked:\n{log}"))?;
    ensure!(checked == all && all != "0", "{checked} of {all} launches were checked:\n{log}");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_counts_only_if_every_launch_was_checked() {
        assert!(ensure_all_checked("cltap: checked 1,024 of 1,024 kernel launches for").is_ok());
        assert!(ensure_all_checked("cltap: checked 2 of 3 kernel launches for bounds").is_err());
        assert!(ensure_all_checked("cltap: checked 0 of 0 kernel launches").is_err());
        assert!(ensure_all_checked("cltap: no findings").is_err());
    }

    #[test]
    fn the_drivers_build_is_no_part_of_rewriting() {
        let log = "cltap: preprocessing took 0.250 s\ncltap: parsing took 0.500 s\n\
            cltap: rewriting took 0.250 s\ncltap: the driver's build took 2.000 s\n";
        assert_eq!(Build::from_log(log).unwrap(), Build { rewriting_ns: 1e9, driver_ns: 2e9 });
        assert!(Build::from_log("cltap: parsing took 0.500 s").is_err());
    }
}
