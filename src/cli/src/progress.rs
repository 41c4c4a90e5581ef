//! The progress bar of work on traces. It shows only on a terminal, once a second has passed.

use std::io::{self, IsTerminal};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

const QUIET: Duration = Duration::from_secs(1);
const REDRAW: Duration = Duration::from_millis(100);

/// Bytes of traces that have been worked through.
#[derive(Default)]
pub struct Progress(AtomicU64);

impl Progress {
    /// One pass over one trace: give it the bytes read so far.
    pub fn meter(&self) -> impl FnMut(u64) + use<'_> {
        let mut reached = 0;
        move |bytes| {
            self.0.fetch_add(bytes.saturating_sub(reached), Ordering::Relaxed);
            reached = reached.max(bytes);
        }
    }
}

pub fn size_of_files(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> u64 {
    paths.into_iter().filter_map(|path| path.as_ref().metadata().ok()).map(|file| file.len()).sum()
}

/// Does `work`, which goes through `total` bytes and must print nothing to the terminal.
pub fn show<R>(doing: &'static str, total: u64, work: impl FnOnce(&Progress) -> R) -> R {
    let progress = &Progress::default();
    if !io::stderr().is_terminal() {
        return work(progress);
    }
    let (working, done) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let mut pause = QUIET;
            let mut bar = None;
            while done.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                let bar = bar.get_or_insert_with(|| new_bar(doing, total));
                bar.set_position(progress.0.load(Ordering::Relaxed).min(total));
                pause = REDRAW;
            }
        });
        // Dropping it, on any way out, ends the thread.
        let _working = working;
        work(progress)
    })
}

fn new_bar(doing: &'static str, total: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("cltap: {msg} [{wide_bar}] {percent:>3}%");
    let style = style.expect("the template is valid").progress_chars("=> ");
    ProgressBar::new(total)
        .with_style(style)
        .with_message(doing)
        .with_finish(ProgressFinish::AndClear)
}
