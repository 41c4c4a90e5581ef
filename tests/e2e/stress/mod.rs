//! Many threads, kills, full disks, odd places and hostile traces; see `docs/reliability.md`.
//! The sizes are small unless `STRESS=full` is set.

mod crafted;
mod full_disk;
mod kills;
mod mutated;
mod places;
mod threads;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use cltap_test_support::{Sandbox, program};
use cltap_trace::{Reader, Step, Trace};

fn size<T>(quick: T, full: T) -> T {
    if std::env::var("STRESS").is_ok_and(|size| size == "full") { full } else { quick }
}

/// On PoCL, with `scenes/stress` as `$PROGRAM`.
fn sandbox() -> Sandbox {
    Sandbox::pocl().env("PROGRAM", program("scenes/stress"))
}

/// The numbers of each thread's returned calls, by its index. They must count up without a gap.
#[track_caller]
fn counted(trace: &Path) -> BTreeMap<u64, Range<u64>> {
    let mut reader = Reader::new(Trace::open(trace).unwrap()).unwrap();
    let mut ranges = BTreeMap::new();
    while let Some(step) = reader.advance().unwrap() {
        if step == Step::Exit
            && let call = reader.call()
            && call.function.id == cltap_api::id::clSetKernelArg
            && call.at(1).number() == Some(1)
        {
            let value = call.at(3).bytes_as_number().unwrap();
            let (index, number) = (value >> 32, value & 0xffff_ffff);
            let range = ranges.entry(index).or_insert(number..number);
            assert_eq!(number, range.end, "thread {index}");
            range.end += 1;
        }
    }
    ranges
}

#[track_caller]
fn assert_whole(trace: &Path, threads: u64, calls: u64) {
    assert!(counted(trace).into_iter().eq((0..threads).map(|index| (index, 0..calls))));
}

/// What a folder holds, hidden files included.
fn names_in(folder: &Path) -> Vec<String> {
    let name = |entry: std::fs::DirEntry| entry.file_name().to_string_lossy().into();
    let mut names: Vec<_> = folder.read_dir().unwrap().flatten().map(name).collect();
    names.sort();
    names
}

/// Waits for another process to bring something about.
#[track_caller]
pub fn await_that(mut holds: impl FnMut() -> bool) {
    let began = std::time::Instant::now();
    while !holds() {
        assert!(began.elapsed().as_secs() < 180, "it never happens");
        std::thread::sleep(std::time::Duration::from_micros(200));
    }
}
