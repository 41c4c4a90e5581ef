//! The server behind `cltap view`, and the HTML report.
//!
//! One pass over the trace cuts it into segments. Each has a checkpoint to read it again from, and
//! a summary of what it holds. A query reads only the segments that it needs, so the page can ask
//! for what is in view while the pass is still under way.

#![forbid(unsafe_code)]

mod analysis;
mod data;
mod filter;
mod index;
mod name;
mod query;
mod report;
mod row;
mod server;
mod span;
#[cfg(test)]
mod typescript;
mod walk;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard};

use cltap_hazards::Suppression;
use cltap_model::{Model, Symbols};
use cltap_replay::Replayer;
use cltap_trace::{Error, Note, Reader, Trace};

pub use report::html_report;
pub use server::Server;

/// What the viewer takes from the command that hosts it.
#[derive(Clone)]
pub struct Host {
    pub suppressions: Vec<Suppression>,
    pub replayer: Arc<Replayer>,
    /// A note of this thread, in lines.
    pub describe_note: fn(&Note, &Model, u32) -> Vec<String>,
}

/// An open trace, and all that has been worked out about it.
pub struct Viewer {
    path: PathBuf,
    host: Host,
    index: RwLock<index::Index>,
    analysis: analysis::Analysis,
    blobs: data::Blobs,
    replays: data::Replays,
    symbols: Mutex<Symbols>,
}

impl Viewer {
    fn new(path: &Path, host: Host) -> Viewer {
        Viewer {
            path: path.into(),
            host,
            index: RwLock::default(),
            analysis: analysis::Analysis::default(),
            blobs: data::Blobs::default(),
            replays: data::Replays::default(),
            symbols: Mutex::default(),
        }
    }

    /// Returns at once, and reads the trace in the background.
    pub fn open(path: &Path, host: Host) -> Result<Arc<Viewer>, Error> {
        let reader = Reader::new(Trace::open(path)?)?;
        let trace = Trace::open(path)?;
        let viewer = Arc::new(Viewer::new(path, host));
        let indexer = viewer.clone();
        let checker = viewer.clone();
        std::thread::spawn(move || indexer.follow_calls(reader));
        std::thread::spawn(move || checker.follow_findings(trace));
        Ok(viewer)
    }

    /// Reads all of a trace that has ended before it returns.
    pub fn read(path: &Path, host: Host) -> Result<Arc<Viewer>, Error> {
        let viewer = Viewer::new(path, host);
        viewer.follow_calls(Reader::new(Trace::open(path)?)?);
        viewer.follow_findings(Trace::open(path)?);
        Ok(Arc::new(viewer))
    }

    fn index(&self) -> RwLockReadGuard<'_, index::Index> {
        self.index.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn file_name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into()
    }

    /// The final form of a trace that was live: `cltap run` adds how the process ended.
    fn reopen(&self, ended: &Trace) -> Option<Trace> {
        const TRIES: usize = 10;
        let open = || Trace::open(&self.path).ok().filter(|new| new.started() == ended.started());
        for _ in 0..TRIES {
            if open()?.ending().is_some() {
                break;
            }
            std::thread::sleep(LIVE_PAUSE);
        }
        open()
    }
}

/// Between two looks at a trace that is still being written.
const LIVE_PAUSE: std::time::Duration = std::time::Duration::from_millis(200);

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
