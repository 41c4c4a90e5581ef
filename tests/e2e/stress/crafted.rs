//! Traces that are built to do harm, given to every command that reads one.

use std::time::Duration;

use cltap_api::{Extent, id};
use cltap_hostile::exercise::assert_printable;
use cltap_hostile::{Anatomy, CLIMB, Chunk, ESCAPE, FIRST_CHUNK, Item, Layer, Patch, Record, What};
use cltap_test_support::{Ran, Sandbox, Value, json};
use cltap_trace::{Captured, Content, Note};

use super::mutated::SEEDS;
use super::names_in;

const READERS: [&str; 13] = [
    "dump t",
    "dump t --format jsonl",
    "check t",
    "stats t",
    "diff t t",
    "strip t -o a/b/out",
    "extract t -o a/b/out",
    "export t --format c -o a/b/out",
    "export t --format perfetto -o a/b/out",
    "export t --format html -o a/b/out",
    "replay t",
    "reduce t --crash -o a/b/out",
    "view t --no-open",
];

/// Runs each command under a cap on memory and on processor time, and gives it to `judge`.
fn give_to_every_command(file: &[u8], judge: impl Fn(&str, Ran)) {
    let sandbox = Sandbox::pocl();
    sandbox.write("t", file);
    for command in READERS.into_iter().chain(["pack t"]) {
        let script = format!(
            r#"rm -rf a; mkdir -p a/b; ulimit -d 1048576; ulimit -t 20; exec "$CLTAP" {command}"#
        );
        let running = sandbox.shell(&script).start();
        // The viewer shows its errors in the page, and serves on.
        let ran = match command.starts_with("view") {
            true => running.finish_within(Duration::from_millis(150)),
            false => running.finish(),
        };
        let ran = ran.never_says("panicked");
        assert!(matches!(ran.status, None | Some(0..=2)), "{ran}");
        assert_printable(&format!("{}{}", ran.stdout, ran.stderr));
        assert_eq!(
            [".", "a"].map(|folder| names_in(&sandbox.path(folder)).join(" ")),
            ["a t vendors", "b"]
        );
        assert!(names_in(&sandbox.path("a/b")).iter().all(|name| name == "out"));
        if ran.status.is_some() && command != "pack t" {
            judge(command, ran);
        }
    }
}

#[track_caller]
fn all_refuse(file: &[u8], cause: &str) {
    give_to_every_command(file, |_, ran| _ = ran.exits(2).says(cause));
}

/// A packed capture with no calls.
fn blank() -> Anatomy {
    Anatomy { is_packed: true, records: SEEDS[0].records[..1].into(), ..Anatomy::default() }
}

fn encoded(what: What) -> Vec<u8> {
    let mut bytes = Vec::new();
    what.write(&mut bytes, 0);
    bytes
}

/// The blank trace, with these chunks of records after its own.
fn followed_by(bodies: impl IntoIterator<Item = (Vec<u8>, usize)>) -> Vec<u8> {
    let (anatomy, mut chunks) = (blank(), blank().chunks());
    for (body, times) in bodies {
        let Chunk { thread, start, stored, size } = anatomy.chunk(1, u32::MAX.into(), &body);
        chunks.extend((0..times).map(|_| Chunk { thread, start, stored: stored.clone(), size }));
    }
    anatomy.file_with(&chunks)
}

fn with_checkpoint(edit: impl FnOnce(&mut Value)) -> Vec<u8> {
    let mut bookmark = json!({"seq": 1, "ticks": 0, "last": null, "threads": [], "notes": []});
    edit(&mut bookmark);
    Anatomy { checkpoint: serde_json::from_value(bookmark).unwrap(), ..blank() }.assemble()
}

fn thread(chunks: Value, open_calls: Value) -> Value {
    json!([{"number": 1, "chunks": chunks, "position": 0, "recent": vec![0; 128], "ticks": 0,
        "next": null, "open_calls": open_calls}])
}

#[test]
fn huge_lengths() {
    let patched = |layer, place, number: u64| {
        let patch = Patch { layer, place, bytes: number.to_le_bytes().into() };
        Anatomy { patches: vec![patch], ..blank() }.assemble()
    };
    all_refuse(&patched(Layer::Header, 5 * 8, u64::MAX), "function descriptions (1 MiB)");
    all_refuse(&patched(Layer::Header, 16 * 8, u64::MAX - 1), "cut off");
    all_refuse(&patched(Layer::ChunkHeaders, 4, u64::MAX), "bad chunk header");
    let wait = [Item::Word(1), Item::Number(1), Item::Number(u64::MAX)];
    let entry = encoded(What::Call(8 + id::clWaitForEvents as u64, wait.into()));
    all_refuse(&followed_by([(entry, 1)]), "bad record");
}

#[test]
fn compression_bombs() {
    let notes = encoded(What::Note(Note::KernelName { kernel: 1, name: " ".repeat(1 << 20) }));
    // Thousands of times its size, in chunks that are each within the limit.
    all_refuse(&followed_by([(notes, 1000)]), "limit on expansion");
    let mut anatomy = blank();
    anatomy.checkpoint = Some(Default::default());
    anatomy.checkpoint.as_mut().unwrap().notes =
        vec![Note::Thread { system_id: 0, name: " ".repeat(1 << 20) }; 40];
    all_refuse(&anatomy.assemble(), "limit on expansion");
}

#[test]
fn calls_that_never_return() {
    let entry = encoded(What::Call(8 + id::clUnloadCompiler as u64, vec![Item::Word(1)]));
    all_refuse(&followed_by([(entry.repeat(70_000), 1)]), "limit on calls inside each other");
}

#[test]
fn short_records_that_each_cost_much() {
    use Item::{Bytes, Number, Text, Word};
    let call = |id: usize, inputs: &[Item], returned: Option<u64>| {
        let entry = What::Call(8 + id as u64, [&[Word(1)], inputs].concat());
        [encoded(entry), encoded(What::Call(0, returned.map(Word).into_iter().collect()))].concat()
    };
    let mut records = call(id::clCreateKernel, &[Word(7), Text("k".into())], Some(8));
    records.extend(call(
        id::clSetKernelArg,
        &[Word(8), Number(4095), Number(1), Bytes(vec![0])],
        None,
    ));
    records.extend((9..10_000).flat_map(|clone| call(id::clCloneKernel, &[Word(8)], Some(clone))));
    // A command that has no use for kernels' arguments may read it all.
    give_to_every_command(&followed_by([(records, 1)]), |command, ran| {
        if command == "check t" {
            ran.exits(2).says("limit on the work");
        }
    });
}

#[test]
fn cycles() {
    let place =
        Patch { layer: Layer::ChunkHeaders, place: 40, bytes: FIRST_CHUNK.to_le_bytes().into() };
    all_refuse(&Anatomy { patches: vec![place], ..blank() }.assemble(), "chunks are out of order");

    let itself = json!({"List": 1_u64 << 32 | 5});
    let call = json!([{"seq": 1, "function": id::clCreateKernel, "caller": 0, "stack": 0, "start": 0,
        "values": ["Null", itself, "Null", "Null", "Null", itself], "bytes": []}]);
    all_refuse(
        &with_checkpoint(|mark| mark["threads"] = thread(json!([]), call)),
        "bad checkpoint",
    );

    let first = json!({"offset": FIRST_CHUNK, "serial": 1});
    let again = thread(json!(vec![&first; 1000]), json!([]));
    let edit = |mark: &mut Value| (mark["threads"], mark["last"]) = (again, first);
    all_refuse(&with_checkpoint(edit), "bad checkpoint");
}

/// A capture whose program comes with a binary that has these runs of the data.
fn with_binary(runs: Value) -> Vec<u8> {
    let mut anatomy = SEEDS[6].clone();
    let content: Content = serde_json::from_value(json!({"runs": runs, "digest": 1})).unwrap();
    let is_creation = |record: &Record| matches!(record.what, What::Call(op, _) if op == 8 + id::clCreateProgramWithSource as u64);
    let at = anatomy.records.iter().position(is_creation).unwrap();
    let what = What::Note(Note::Captured(Captured::Code { content }.into()));
    anatomy.records.insert(at + 1, Record { what, ..anatomy.records[at].clone() });
    anatomy.is_packed = true;
    anatomy.data_size = anatomy.data_size.max(Content::PIECE as u32);
    anatomy.assemble()
}

#[test]
fn data_that_is_not_there() {
    give_to_every_command(&with_binary(json!([[0, 15_u64 << 30]])), |command, ran| {
        if command.starts_with("extract") {
            ran.exits(2).says("captured data that it does not hold");
        }
    });
}

#[test]
fn one_piece_of_data_that_stands_for_gigabytes() {
    let file = with_binary(json!(vec![[0, Content::PIECE]; 60_000]));
    give_to_every_command(&file, |command, ran| {
        if command.starts_with("extract") {
            ran.exits(2).says("limit on captured data");
        }
    });
}

#[test]
fn reads_that_differ_and_stand_for_gigabytes() {
    let sandbox = Sandbox::pocl();
    for digest in [1, 2] {
        let runs = vec![[0, Content::PIECE]; 60_000];
        let huge: Content =
            serde_json::from_value(json!({"runs": runs, "digest": digest})).unwrap();
        let mut anatomy = SEEDS[6].clone();
        let first_read = anatomy.records.iter_mut().find_map(|record| match &mut record.what {
            What::Note(Note::Captured(captured)) => match &mut **captured {
                Captured::Loaded { extent, content, .. } => Some((extent, content)),
                _ => None,
            },
            _ => None,
        });
        let (extent, content) = first_read.unwrap();
        (*extent, *content) = (Extent::linear(extent.offset, huge.size()), huge);
        anatomy.is_packed = true;
        anatomy.data_size = anatomy.data_size.max(Content::PIECE as u32);
        sandbox.write(&format!("t{digest}"), anatomy.assemble());
    }
    sandbox.cltap("diff t1 t2").run().exits(2).says("limit on captured data");
}

#[test]
fn escapes_and_paths_that_climb() {
    for (seed, path) in [(6, CLIMB), (4, "/tmp/cltap-climbed"), (13, "")] {
        let mut anatomy = SEEDS[seed].clone();
        anatomy.taint(ESCAPE);
        let is_build = |record: &Record| matches!(record.what, What::Call(op, _) if op == 8 + id::clBuildProgram as u64);
        if let Some(at) = anatomy.records.iter().position(is_build) {
            let (folders, files) = (vec![path.into()], vec![(path.into(), Content::default())]);
            let what = What::Note(Note::Captured(Captured::Headers { folders, files }.into()));
            anatomy.records.insert(at + 1, Record { what, ..anatomy.records[at].clone() });
        }
        give_to_every_command(&anatomy.assemble(), |_, _| {});
    }
    assert!(!std::path::Path::new("/tmp/cltap-climbed").exists());
}
