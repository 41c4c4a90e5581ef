//! Works on many traces at once.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Mutex;
use std::thread;

use cltap_hazards::{describe_dropped, describe_state};
use cltap_trace::Reader;

use crate::{COULD_NOT, say};

/// `work` on each item, on every core, with the results in the items' order.
pub fn map<T: Send, R: Send>(items: Vec<T>, work: impl Fn(T) -> R + Sync) -> Vec<R> {
    if items.len() < 2 {
        return items.into_iter().map(work).collect();
    }
    let workers = thread::available_parallelism().map_or(1, usize::from).min(items.len());
    let queue = Mutex::new(items.into_iter().enumerate());
    let next = || queue.lock().ok()?.next();
    let worker = || {
        std::iter::from_fn(next).map(|(position, item)| (position, work(item))).collect::<Vec<_>>()
    };
    let mut results: Vec<_> = thread::scope(|scope| {
        let workers: Vec<_> = (0..workers).map(|_| scope.spawn(worker)).collect();
        workers
            .into_iter()
            .flat_map(|worker| {
                worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            })
            .collect()
    });
    results.sort_by_key(|result| result.0);
    results.into_iter().map(|result| result.1).collect()
}

pub fn what_is_missing(reader: &Reader) -> Vec<String> {
    describe_dropped(reader)
        .into_iter()
        .chain(describe_state(reader.trace()).map(Into::into))
        .collect()
}

/// Says which of the traces could not be read, and why others are incomplete.
pub fn tell_outcomes(
    paths: &[PathBuf],
    outcomes: Vec<Result<Vec<String>, cltap_trace::Error>>,
) -> ExitCode {
    let status = if outcomes.iter().any(Result::is_err) { COULD_NOT } else { 0 };
    for (path, outcome) in paths.iter().zip(outcomes) {
        match outcome {
            Ok(missing) => {
                for what in missing.iter() {
                    say(format_args!("{}: {what}", path.display()));
                }
            }
            Err(error) => say(format_args!("{}: {error}", path.display())),
        }
    }
    status.into()
}
