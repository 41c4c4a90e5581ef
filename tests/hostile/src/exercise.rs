//! Reads a trace as the commands do. Errors are fine; these panic on what must never happen.

#[path = "../../../src/cli/src/dump/notes.rs"]
mod dump_notes;
mod perfetto;
mod viewer;

use std::fs;
use std::path::{Path, PathBuf};

use cltap_hazards::Checker;
use cltap_model::Model;
use cltap_model::show::{self, Style};
use cltap_replay::{Plan, extract};
use cltap_stats::{Profiled, Tally};
use cltap_trace::{Call, Data, Error, Note, Reader, Step, Trace};

pub use self::perfetto::perfetto;
pub use self::viewer::viewer;
use crate::Anatomy;

/// The trace's file, alone in a folder.
pub struct Specimen(tempfile::TempDir);

impl Specimen {
    pub fn new(anatomy: &Anatomy) -> Specimen {
        let specimen = Specimen(tempfile::tempdir().unwrap());
        fs::write(specimen.path(), anatomy.assemble()).unwrap();
        specimen
    }

    pub fn path(&self) -> PathBuf {
        self.0.path().join("trace")
    }

    fn reader(&self) -> Result<Reader, Error> {
        Reader::new(Trace::open(&self.path())?)
    }
}

#[track_caller]
pub fn assert_printable(text: &str) {
    let is_bad =
        |character: char| (character.is_control() && character != '\n') || character == '\u{202e}';
    assert!(!text.contains(is_bad), "a terminal would act on {text:?}");
}

fn steps(specimen: &Specimen) -> Result<u64, Error> {
    let (mut reader, data) = (specimen.reader()?, Data::open(&specimen.path())?);
    let mut steps = 0;
    while let Some(step) = reader.advance()? {
        steps += 1;
        if let (Step::Note, Note::Captured(captured)) = (step, reader.note()) {
            _ = captured.content().map(|content| data.bytes(content, 16 << 30));
        }
        if steps % 64 == 0 {
            _ = reader.pause().resume().and_then(|mut copy| copy.advance());
        }
    }
    Ok(steps)
}

/// Every record and all data, then `strip` and `pack`.
pub fn reader(specimen: &Specimen) {
    steps(specimen).err().iter().for_each(|error| assert_printable(&error.to_string()));
    _ = cltap_replay::strip(&specimen.path(), &tempfile::tempfile().unwrap());
    _ = cltap_trace::pack(&specimen.path());
    _ = steps(specimen);
}

/// `dump`, `check` and `stats`.
pub fn model(specimen: &Specimen) {
    let Ok(reader) = specimen.reader() else { return };
    dump(reader.clone());

    let mut checker = Checker::reading(reader.clone(), &[]);
    while checker.work() {}
    assert_printable(&checker.announce());
    _ = checker.condense(100);
    let report = checker.finish(|_| {});
    assert_printable(&(report.findings_text_and_tally(true).0 + &report.summary().join("\n")));

    let (mut sum, (tally, _)) = (Tally::default(), Tally::of(reader, "trace", |_| {}));
    sum.merge(tally);
    serde_json::to_string(&sum.summary()).unwrap();
}

fn dump(mut reader: Reader) {
    let (mut model, mut profiled) = (Model::default(), Profiled::default());
    while let Ok(Some(step)) = reader.advance() {
        model.apply(&reader, step, &mut ());
        match step {
            Step::Exit | Step::Abandon => show_call(&model, &reader, reader.call()),
            Step::Note => {
                let timed = |seq, times| _ = dump_notes::describe_times(seq, times);
                profiled.take_in(&reader, &model, |call, _| call.seq, timed);
                assert_printable(&dump_notes::describe(reader.note(), &model, 1).concat());
            }
            Step::Enter | Step::Gap => {}
        }
    }
    reader.open_calls().for_each(|call| show_call(&model, &reader, call));
}

fn show_call(model: &Model, reader: &Reader, call: &Call) {
    let mut text = String::from("{\"args\": ");
    show::json_arguments(&mut text, model, reader.trace(), call);
    text.push(',');
    show::json_result(&mut text, model, reader.trace(), call);
    text.push('}');
    serde_json::from_str::<serde::de::IgnoredAny>(&text).unwrap_or_else(|e| panic!("{e}: {text}"));
    for style in [Style::Brief, Style::Full] {
        show::call_text(&mut text, model, reader.trace(), call, style);
    }
    assert_printable(&text);
}

/// `export --format c` and `extract`. Gives whether a C program came of it.
pub fn c_export(specimen: &Specimen) -> bool {
    let (trace, around) = (specimen.path(), specimen.0.path().join("a/b"));
    fs::create_dir_all(&around).unwrap();
    let output = around.join("out");
    let exported = Plan::open(&trace).and_then(|plan| cltap_replay::c::export(&plan, &output));
    if exported.is_ok() {
        let source = fs::read_to_string(output.join("main.c")).unwrap();
        assert!(!source.lines().any(|line| line.trim().starts_with("#error")), "{source}");
        assert_printable(&(source + &fs::read_to_string(output.join("report.txt")).unwrap()));
    }
    for error in exported.as_ref().err().into_iter().chain(&extract::code(&trace, &output).err()) {
        assert_printable(&error.to_string());
    }
    let entries = |folder: &Path| fs::read_dir(folder).unwrap().count();
    let found = [entries(specimen.0.path()), entries(around.parent().unwrap()), entries(&around)];
    assert_eq!(found, [2, 1, output.exists().into()], "a file is outside the output");
    exported.is_ok()
}
