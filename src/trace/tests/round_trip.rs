//! Seeded property tests: what is written is what is read, in every form of the file.

use std::fs;
use std::path::{Path, PathBuf};

use cltap_api::{Count, Element, Type, builtin, id};
use cltap_trace::{
    Call, Error, Memory, Note, Outcome, Reader, Rewriter, Sink, Step, Stop, Stream, Trace, pack,
};

/// Readable from `BASE` on.
struct Arena(Vec<u8>);
const BASE: u64 = 0x10000;

impl Memory for Arena {
    fn read(&self, address: u64, length: usize) -> Option<&[u8]> {
        self.0.get(address.checked_sub(BASE)? as usize..)?.get(..length)
    }
}

struct Recording {
    folder: tempfile::TempDir,
    sink: &'static Sink,
}

impl Recording {
    fn new(max_size: u64) -> Recording {
        let folder = tempfile::tempdir().unwrap();
        let sink =
            Sink::create(&folder.path().join("live"), max_size, Box::new(|_, _| {})).unwrap();
        Recording { folder, sink: Box::leak(Box::new(sink)) }
    }

    /// The file as it would be had the process been killed now.
    fn killed(&self) -> PathBuf {
        let copy = self.folder.path().join("killed");
        fs::copy(self.sink.path(), &copy).unwrap();
        copy
    }
}

fn drain(reader: &mut Reader, calls: &mut Vec<Call>) -> Result<(), Error> {
    while let Some(step) = reader.advance()? {
        if step == Step::Exit {
            calls.push(reader.call().clone());
        }
    }
    Ok(())
}

fn read(path: &Path) -> Result<Vec<Call>, Error> {
    let (mut reader, mut calls) = (Reader::new(Trace::open(path)?)?, Vec::new());
    drain(&mut reader, &mut calls)?;
    calls.extend(reader.open_calls().cloned());
    Ok(calls)
}

/// Random calls of every function on three streams, with good, null and wild pointers.
fn record_random(
    recording: &Recording,
    count: usize,
    mut between: impl FnMut(),
) -> (Arena, Vec<(usize, Vec<u64>)>) {
    let mut random = fastrand::Rng::with_seed(3);
    let arena = Arena((0..8192).map(|_| random.u8(..) & random.u8(..) & random.u8(..)).collect());
    let mut streams: Vec<_> = (1..4).map(|thread| Stream::new(recording.sink, thread)).collect();
    let mut expected = Vec::new();
    for caller in 0..count {
        let function = random.choice(&builtin().functions).unwrap();
        let mut argument = |ty| match ty {
            Type::Scalar(scalar) if scalar.is_address() => random.u64(..40) << 36,
            Type::Scalar(_) => random.u64(..12),
            _ => [0, 8, BASE + random.u64(..4096)][random.usize(..8).min(2)],
        };
        let args: Vec<_> = function.params.iter().map(|param| argument(param.shape.ty)).collect();
        let stream = &mut streams[random.usize(..3)];
        stream.enter(function.id, caller as u64, &args, &arena);
        if random.u8(..10) == 0 {
            stream.note(&Note::EventStatus { event: 1, status: -5 });
        }
        stream.exit(
            function.id,
            &args,
            Outcome { status: -(caller as i32 % 2), ..Outcome::default() },
            &arena,
        );
        expected.push((function.id, args));
        between();
    }
    (arena, expected)
}

fn assert_matches(calls: &[Call], arena: &Arena, expected: &[(usize, Vec<u64>)]) {
    assert_eq!(calls.len(), expected.len());
    for (position, (call, (id, args))) in calls.iter().zip(expected).enumerate() {
        assert_eq!(
            (call.function.id, call.caller, call.status),
            (*id, position as u64, -(position as i32 % 2))
        );
        let count_of = |count| match count {
            Count::Fixed(count) => usize::from(count),
            Count::Param(param) => args[usize::from(param)] as usize,
        };
        for (index, param) in
            call.function.params.iter().enumerate().filter(|(_, p)| p.shape.is_input())
        {
            let (arg, value) = (call.at(index), args[index]);
            match param.shape.ty {
                Type::Scalar(_) | Type::Callback(_) => assert_eq!(arg.number(), Some(value)),
                _ if value == 0 => assert!(arg.is_null()),
                _ if value < BASE => assert_eq!(arg.unread(), Some(value)),
                Type::Bytes(_, count) => {
                    assert_eq!(arg.bytes(), arena.read(value, count_of(count)))
                }
                Type::Text => assert_eq!(arg.bytes(), arena.text(value)),
                Type::Array(Element::Scalar(scalar), count) => {
                    let wanted =
                        (0..count_of(count)).map(|item| arena.item(value, item, scalar.width(8)));
                    assert!(arg.items().map(|item| item.number()).eq(wanted));
                }
                _ => assert!(arg.is_list() || arg.unread().is_some()),
            }
        }
    }
}

#[test]
fn live_crashed_and_packed_files_read_alike() {
    let recording = Recording::new(u64::MAX);
    let mut follower = Reader::new(Trace::open(recording.sink.path()).unwrap()).unwrap();
    let (mut followed, mut random) = (Vec::new(), fastrand::Rng::with_seed(4));
    let mut follow = || {
        follower.catch_up(false).unwrap();
        drain(&mut follower, &mut followed).unwrap();
        assert!(follower.trace().is_live());
    };
    let (arena, expected) =
        record_random(&recording, 20_000, || _ = (random.u8(..) == 0).then(&mut follow));
    follow();
    assert_matches(&followed, &arena, &expected);
    assert!(matches!(pack(recording.sink.path()), Err(Error::Live)));

    let path = recording.killed();
    assert_matches(&read(&path).unwrap(), &arena, &expected);
    assert!(pack(&path).unwrap() < fs::metadata(recording.sink.path()).unwrap().len());
    assert_matches(&read(&path).unwrap(), &arena, &expected);
}

#[test]
fn a_cut_file_reads_up_to_the_cut_and_a_damaged_one_never_panics() {
    let recording = Recording::new(u64::MAX);
    let (_, expected) = record_random(&recording, 1500, || {});
    let (path, mut random) = (recording.killed(), fastrand::Rng::with_seed(5));
    let raw = fs::read(&path).unwrap();
    pack(&path).unwrap();
    for whole in [raw, fs::read(&path).unwrap()] {
        let mut most = 0;
        for length in (1..whole.len()).step_by(whole.len() / 60) {
            fs::write(&path, &whole[..length]).unwrap();
            let calls = match read(&path) {
                Err(Error::CutInHeader) => continue,
                calls => calls.unwrap(),
            };
            assert!(Trace::open(&path).unwrap().is_cut());
            assert!(calls.iter().all(|call| expected[call.caller as usize].0 == call.function.id));
            assert!(calls.len() >= most);
            most = calls.len();
        }
        assert!(most > expected.len() / 2);
        for _ in 0..100 {
            let mut damaged = whole.clone();
            let reach = random.usize(128..whole.len());
            damaged[random.usize(..reach)] ^= random.u8(1..);
            fs::write(&path, damaged).unwrap();
            assert!(read(&path).is_err() || Trace::open(&path).is_ok());
        }
    }
}

#[test]
fn a_trace_that_compresses_like_a_bomb_is_padded_and_stays_readable() {
    let recording = Recording::new(u64::MAX);
    let mut stream = Stream::new(recording.sink, 1);
    (0..100).for_each(|_| stream.note(&Note::KernelName { kernel: 1, name: "k".repeat(100_000) }));
    let (path, copy) = (recording.killed(), recording.folder.path().join("copy"));
    assert!((150_000..250_000).contains(&pack(&path).unwrap()));

    let (file, trace) = (fs::File::create(&copy).unwrap(), Trace::open(&path).unwrap());
    let mut rewriter = Rewriter::new(&trace, &file).unwrap();
    let mut reader = Reader::new(trace).unwrap();
    while reader.advance().unwrap().is_some() {
        rewriter.note(&reader, Some(reader.note().clone())).unwrap();
    }
    rewriter.finish().unwrap();
    let mut reader = Reader::new(Trace::open(&copy).unwrap()).unwrap();
    assert_eq!(std::iter::from_fn(|| reader.advance().unwrap()).count(), 100);
}

#[test]
fn polls_fold_without_losing_a_call_and_the_one_in_progress_survives() {
    let recording = Recording::new(u64::MAX);
    let (mut stream, mut arena) = (Stream::new(recording.sink, 1), Arena(vec![3, 0, 0, 0]));
    let args = |event| [event, 0x11d3, 4, BASE, 0];
    for turn in 0..30_000 {
        arena.0[0] = if turn < 20_000 { 3 } else { 1 };
        stream.enter(id::clGetEventInfo, 1, &args(turn % 3 + 1), &arena);
        stream.exit(id::clGetEventInfo, &args(turn % 3 + 1), Outcome::default(), &arena);
    }
    stream.enter(id::clGetEventInfo, 1, &args(1), &arena);
    let calls = read(&recording.killed()).unwrap();
    let polls_that_saw = |status| -> u32 {
        calls
            .iter()
            .filter(|call| call.at(3).bytes_as_number() == Some(status))
            .map(|call| call.repeat)
            .sum()
    };
    assert_eq!((polls_that_saw(3), polls_that_saw(1)), (20_000, 10_000));
    assert!(calls.len() < 1000 && calls.last().unwrap().end.is_none());
}

#[test]
fn the_size_limit_stops_recording_and_leaves_an_unbroken_prefix() {
    let recording = Recording::new(200_000);
    let (arena, expected) = record_random(&recording, 20_000, || {});
    let path = recording.killed();
    let mut calls = read(&path).unwrap();
    calls.retain(|call| call.end.is_some());
    assert_eq!(Trace::open(&path).unwrap().stop(), Some(Stop::SizeLimit));
    assert!(calls.len() > 500 && fs::metadata(path).unwrap().len() <= 200_000);
    assert_matches(&calls, &arena, &expected[..calls.len()]);
}
