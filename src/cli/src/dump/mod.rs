//! `cltap dump`.

mod filter;
mod in_order;
mod line;
mod notes;

use std::collections::HashMap;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use cltap_hazards::{describe_ending, describe_state};
use cltap_model::Model;
use cltap_model::show::Style;
use cltap_trace::{Call, Note, Reader, Step, Trace};

use self::filter::Filter;
use self::in_order::InOrder;
use self::line::{Format, Lines};
use crate::say;

/// Print a trace's calls with their arguments and results
#[derive(clap::Args)]
pub struct Args {
    file: PathBuf,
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

struct Dump<W> {
    filter: Filter,
    lines: Lines,
    output: InOrder<W>,
    /// The notes of open calls, which read better once their objects have names.
    notes: HashMap<u64, Vec<Note>>,
    text: String,
    /// Whether to show what belongs to no call.
    narrates: bool,
}

pub fn main(args: Args) -> Result<ExitCode> {
    let name = || args.file.display().to_string();
    let mut reader = Trace::open(&args.file).and_then(Reader::new).with_context(name)?;
    let (mut model, filter) = (Model::default(), args.filter.for_api(reader.trace().api())?);
    let mut dump = Dump {
        narrates: args.format == Format::Text && filter.is_empty(),
        filter,
        lines: Lines::new(args.format, if args.full { Style::Full } else { Style::Brief }),
        output: InOrder::new(BufWriter::with_capacity(1 << 16, io::stdout().lock())),
        notes: HashMap::new(),
        text: String::new(),
    };
    let damage = loop {
        match reader.advance() {
            Ok(Some(step)) => {
                model.apply(&reader, step, &mut ());
                dump.step(&reader, &model, step)?;
                if dump.filter.ends_before(dump.output.next_to_print()) && !dump.output.awaits_any()
                {
                    break None;
                }
            }
            end => break end.err(),
        }
    };
    reader.open_calls().try_for_each(|call| dump.call(&reader, &model, call))?;
    if let Some(ending) = reader.trace().ending().filter(|_| dump.narrates && damage.is_none()) {
        dump.output.aside(&format!("-- the process {}\n", describe_ending(ending)))?;
    }
    dump.output.into_inner().flush()?;
    describe_state(reader.trace())
        .into_iter()
        .for_each(|state| say(format_args!("{}: {state}", name())));
    damage.map_or(Ok(ExitCode::SUCCESS), |error| Err(error).with_context(name))
}

impl<W: Write> Dump<W> {
    #[inline]
    fn step(&mut self, reader: &Reader, model: &Model, step: Step) -> io::Result<()> {
        match (step, reader.enclosing_call()) {
            (Step::Enter, _) => self.output.expect()?,
            (Step::Exit | Step::Abandon, _) => self.call(reader, model, reader.call())?,
            (Step::Note, Some(call)) => {
                let notes = self.notes.entry(call.seq).or_default();
                notes.extend((notes.len() < MAX_NOTES).then(|| reader.note().clone()));
            }
            (Step::Note, None) if self.narrates => {
                let text = notes::describe(reader.note(), model, reader.thread());
                self.output
                    .aside(&text.iter().map(|line| format!("-- {line}\n")).collect::<String>())?;
            }
            (Step::Note | Step::Gap, _) => {}
        }
        Ok(())
    }

    #[inline]
    fn call(&mut self, reader: &Reader, model: &Model, call: &Call) -> io::Result<()> {
        let notes = if self.notes.is_empty() {
            Vec::new()
        } else {
            self.notes.remove(&call.seq).unwrap_or_default()
        };
        self.text.clear();
        if self.filter.admits(call, model) {
            let observed: Vec<_> =
                notes.iter().flat_map(|note| notes::describe(note, model, call.thread)).collect();
            self.lines.write(&mut self.text, model, reader.trace(), call, &observed);
        }
        self.output.provide(call.seq, &self.text)
    }
}
