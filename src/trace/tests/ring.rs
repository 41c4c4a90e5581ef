//! A seeded property test of the flight recorder: whenever the process dies, each thread's newest
//! calls are there without a gap, under their original numbers.

use std::fs;
use std::path::Path;

use cltap_api::id;
use cltap_trace::{Memory, Note, Outcome, Reader, Sink, Step, Stream, Trace, pack};

const LIMIT: u64 = 400 << 10;

struct Nothing;

impl Memory for Nothing {
    fn read(&self, _: u64, _: usize) -> Option<&[u8]> {
        None
    }
}

fn start(sink: &'static Sink) -> bool {
    let mut reader = Reader::new(Trace::open(sink.path()).unwrap()).unwrap();
    std::thread::spawn(move || {
        sink.prepare_checkpoints(|need| {
            reader.catch_up(false).unwrap();
            while reader.latest_chunk() <= need.past_chunk && reader.advance().unwrap().is_some() {}
            Some(reader.bookmark())
        });
    });
    true
}

/// Each call's caller is its number. Gives how many there are.
fn check_tail(trace: Trace, entered: u64) -> u64 {
    let mut reader = Reader::new(trace).unwrap();
    let mut last = reader.resumed_after();
    while let Some(step) = reader.advance().unwrap() {
        if step != Step::Note {
            assert_eq!(reader.call().seq, reader.call().caller);
            last += u64::from(step == Step::Enter && reader.call().seq > last);
        }
    }
    assert_eq!(last, entered);
    entered - reader.resumed_after()
}

fn flight_recorder(folder: &Path) -> &'static Sink {
    let mut sink = Sink::create(&folder.join("live"), LIMIT, Box::new(|_, _| {})).unwrap();
    sink.keep_newest(start);
    Box::leak(Box::new(sink))
}

#[test]
fn a_reader_begins_at_a_checkpoint_that_came_after_the_file_was_opened() {
    let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(7));
    let sink = flight_recorder(folder.path());
    let (mut stream, mut entered) = (Stream::new(sink, 1), 0);
    // The first time, the file has no checkpoint yet; then its checkpoint is out of date.
    for _ in 0..2 {
        let opened_before = Trace::open(sink.path()).unwrap();
        for _ in 0..LIMIT / 8 {
            entered += 1;
            stream.enter(id::clRetainEvent, entered, &[random.u64(..)], &Nothing);
            stream.exit(id::clRetainEvent, &[1], Outcome::default(), &Nothing);
        }
        assert!(check_tail(opened_before, entered) < LIMIT / 8);
    }
}

#[test]
fn the_tail_is_whole_at_any_moment() {
    let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(6));
    let sink = flight_recorder(folder.path());
    let mut threads: Vec<_> =
        (1..6).map(|number| (number, Stream::new(sink, number), false)).collect();
    let (mut entered, copy) = (0, folder.path().join("killed"));
    for turn in 1..=400_000 {
        // Some threads are busy and some nearly idle, in a call or outside one.
        let reach = [2, 2, 2, 3, 5][if random.u16(..500) == 0 { 4 } else { random.usize(..4) }];
        let (number, stream, is_open) = &mut threads[random.usize(..reach)];
        if std::mem::replace(is_open, !*is_open) {
            stream.exit(id::clRetainEvent, &[1], Outcome::default(), &Nothing);
            if random.u16(..2000) == 0 {
                *stream = Stream::new(sink, *number);
            }
        } else {
            entered += 1;
            stream.enter(id::clRetainEvent, entered, &[random.u64(..)], &Nothing);
        }
        if random.u32(..20_000) == 0 {
            stream.note(&Note::Thread { system_id: 0, name: "x".repeat(random.usize(..30_000)) });
        }
        if turn % 10_000 == 0 {
            assert!(fs::copy(sink.path(), &copy).unwrap() <= LIMIT && !sink.is_stopped());
            let open = || Trace::open(&copy).unwrap();
            let kept = check_tail(open(), entered);
            pack(&copy).unwrap();
            assert!(check_tail(open(), entered) == kept && kept >= entered.min(3000), "{kept}");
        }
    }
    assert!(Trace::open(&copy).unwrap().has_dropped());
}
