//! The command line.

use crate::recorders::Recorder;
use crate::sections;
use clap::builder::PossibleValuesParser;
use std::num::NonZeroU64;
use std::path::PathBuf;

/// Measures cltap against its targets and against other recorders
///
/// Traces go under TMPDIR and are deleted. The exit status is 1 if a run failed; a missed target or
/// an absent tool shows in the table only.
#[derive(clap::Parser)]
pub struct Options {
    /// Sections to run [default: all]
    #[arg(value_parser = PossibleValuesParser::new(sections::ALL.iter().map(|section| section.name)))]
    pub sections: Vec<String>,
    /// Recorders to compare with an untraced run. `calls`, `fixes` and `settings` take every attach
    /// mode named, and the other sections the first
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "auto,layer,icd,preload,dropin,lttng,chrome"
    )]
    pub recorders: Vec<Recorder>,
    /// The cltap command [default: the one beside this program]
    #[arg(long, value_name = "PATH")]
    pub cltap: Option<PathBuf>,
    /// The libOpenCL.so of Intel's Intercept Layer, for the `chrome` recorder
    #[arg(long, value_name = "PATH")]
    pub intercept_layer: Option<PathBuf>,
    /// Where `kernels` keeps its captures of real programs. Any that is there is reused, also on a
    /// machine without the program [default: kernel-captures, beside this program]
    #[arg(long, value_name = "FOLDER")]
    pub kernel_captures: Option<PathBuf>,
    /// Each timing is the best of this many runs
    #[arg(long, default_value = "3")]
    pub rounds: NonZeroU64,
    /// Calls on each thread in `calls`, `fixes` and `size`, and of the large capture in `commands`.
    /// `settings` makes fewer
    #[arg(long, default_value = "400000")]
    pub calls: NonZeroU64,
    /// Launches in `launches`
    #[arg(long, default_value = "50000")]
    pub launches: NonZeroU64,
    /// Transfers each way in `transfers`
    #[arg(long, default_value = "2000")]
    pub transfers: NonZeroU64,
    /// The size of each transfer
    #[arg(long, default_value = "4194304")]
    pub transfer_bytes: NonZeroU64,
    /// Frames each way in `pitch`
    #[arg(long, default_value = "500")]
    pub frames: NonZeroU64,
    /// New data in the largest capture of `capture`; TMPDIR needs room for it
    #[arg(long, default_value = "2000000000")]
    pub capture_bytes: NonZeroU64,
    /// Calls of the long run in `memory`
    #[arg(long, default_value = "20000000")]
    pub long_calls: NonZeroU64,
    /// How long `polling` polls
    #[arg(long, default_value = "5")]
    pub poll_seconds: NonZeroU64,
    /// Calls of the large traces in `check` and `reading`
    #[arg(long, default_value = "4000000")]
    pub check_calls: NonZeroU64,
    /// Calls of each trace in `viewer`
    #[arg(long, value_delimiter = ',', default_value = "10000000")]
    pub view_calls: Vec<NonZeroU64>,
    /// Live objects in `check`
    #[arg(long, default_value = "1000000")]
    pub objects: NonZeroU64,
    /// Queues in `check`
    #[arg(long, default_value = "64")]
    pub queues: NonZeroU64,
}
