//! `cltap dump`.

mod filter;
mod in_order;
mod line;
pub mod notes;

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use cltap_hazards::describe_ending;
use cltap_model::Model;
use cltap_model::show::Style;
use cltap_stats::Profiled;
use cltap_trace::{Call, Error, Note, Reader, Step, Trace};
use rustc_hash::FxHashMap;

use self::filter::Filter;
use self::in_order::InOrder;
use self::line::{Format, Lines};
use crate::{parallel, progress, say, sys};

/// Print a trace's calls with their arguments and results
#[derive(clap::Args)]
pub struct Args {
    /// The trace
    file: PathBuf,
    /// The form of the output
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Do not shorten long strings and lists in text
    #[arg(long)]
    full: bool,
    #[command(flatten)]
    filter: Filter,
}

/// A call that has more notes than this shows only the first.
const MAX_NOTES: usize = 4096;
const MAX_TIMES: usize = 1 << 20;

#[derive(Default)]
struct Observed {
    notes: Vec<Note>,
    /// A line for each command whose device times the call has collected.
    times: Vec<String>,
}

struct Dump<W> {
    filter: Filter,
    lines: Lines,
    output: InOrder<W>,
    /// The notes of open calls, which read better once their objects have names.
    notes: FxHashMap<u64, Observed>,
    /// With each command's call.
    profiled: Profiled<u64>,
    text: String,
    /// Whether to show what belongs to no call.
    narrates: bool,
}

pub fn main(args: Args) -> Result<ExitCode> {
    let name = || args.file.display().to_string();
    let mut reader = Trace::open(&args.file).and_then(Reader::new).with_context(name)?;
    let mut model = Model::default();
    let filter = args.filter.for_api(reader.trace().api())?;
    let mut dump = Dump {
        narrates: args.format == Format::Text && filter.is_empty(),
        filter,
        lines: Lines::new(args.format, if args.full { Style::Full } else { Style::Brief }),
        output: InOrder::new(
            BufWriter::with_capacity(1 << 16, io::stdout().lock()),
            reader.resumed_after() + 1,
        ),
        notes: FxHashMap::default(),
        profiled: Profiled::default(),
        text: String::new(),
    };
    let size = reader.trace().file_size();
    // A bar would get in the way of whatever else shows the lines.
    let damage = if sys::stdout_is_file() {
        progress::show("dumping", size, |p| dump.read(&mut reader, &mut model, p.meter()))
    } else {
        dump.read(&mut reader, &mut model, |_| {})
    }?;
    reader.open_calls().try_for_each(|call| dump.call(&reader, &model, call))?;
    if let Some(start) = model.start_up.current.as_ref().filter(|_| dump.narrates) {
        let (thread, driver) = (start.call.thread, &start.driver);
        let line = format!(
            "-- t{thread} has the loader start the driver {driver}, which has not returned\n"
        );
        dump.output.aside(&line)?;
    }
    if let Some(ending) = reader.trace().ending().filter(|_| dump.narrates && damage.is_none()) {
        dump.output.aside(&format!("-- the process {}\n", describe_ending(ending)))?;
    }
    dump.output.into_inner().flush()?;
    for state in parallel::what_is_missing(&reader) {
        say(format_args!("{}: {state}", name()));
    }
    damage.map_or(Ok(ExitCode::SUCCESS), |error| Err(error).with_context(name))
}

impl<W: Write> Dump<W> {
    /// Gives the damage that ended it early.
    fn read(
        &mut self,
        reader: &mut Reader,
        model: &mut Model,
        mut progress: impl FnMut(u64),
    ) -> io::Result<Option<Error>> {
        let mut reported = 0;
        // Calls that were open where a trace resumes come before its first chunk, with old numbers.
        while reported == 0
            || !self.filter.ends_before(self.output.next_to_print(), model)
            || self.output.awaits_any()
        {
            let step = match reader.advance() {
                Ok(Some(step)) => step,
                end => return Ok(end.err()),
            };
            model.apply(reader, step, &mut ());
            self.step(reader, model, step)?;
            if reader.progress() != reported {
                reported = reader.progress();
                progress(reported);
            }
        }
        Ok(None)
    }

    #[inline]
    fn step(&mut self, reader: &Reader, model: &Model, step: Step) -> io::Result<()> {
        match step {
            Step::Enter => self.output.expect(reader.call().seq),
            Step::Exit | Step::Abandon => self.call(reader, model, reader.call()),
            Step::Note => self.note(reader, model),
            Step::Gap => Ok(()),
        }
    }

    fn note(&mut self, reader: &Reader, model: &Model) -> io::Result<()> {
        let note = reader.note();
        let mut times = Vec::new();
        let timed = |seq, of_command| times.push(notes::describe_times(seq, of_command));
        self.profiled.take_in(reader, model, |call, _| model.numbering.number(call.seq), timed);
        match reader.enclosing_call() {
            _ if matches!(note, Note::Profiled { .. }) => {}
            Some(call) => {
                let observed = self.notes.entry(call.seq).or_default();
                if observed.notes.len() < MAX_NOTES {
                    observed.notes.push(note.clone());
                }
                observed.times.extend(times.into_iter().take(MAX_TIMES - observed.times.len()));
            }
            None if self.narrates => {
                let text = notes::describe(note, model, reader.thread()).into_iter().chain(times);
                self.output.aside(&text.map(|line| format!("-- {line}\n")).collect::<String>())?;
            }
            None => {}
        }
        Ok(())
    }

    #[inline]
    fn call(&mut self, reader: &Reader, model: &Model, call: &Call) -> io::Result<()> {
        let noted = if self.notes.is_empty() { None } else { self.notes.remove(&call.seq) };
        self.text.clear();
        if self.filter.admits(call, model) {
            let observed = noted.map_or_else(Vec::new, |Observed { notes, times }| {
                let lines = notes.iter().flat_map(|note| notes::describe(note, model, call.thread));
                lines.chain(times).collect()
            });
            self.lines.write(&mut self.text, model, reader.trace(), call, &observed);
        }
        self.output.provide(call.seq, &self.text)
    }
}
