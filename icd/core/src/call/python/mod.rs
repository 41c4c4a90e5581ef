//! Under CPython, finds the line of Python that a call comes from.
//!
//! The thread reads its own frames, which needs neither the interpreter's lock nor its code.

mod frames;
mod interpreter;
mod layout;
mod line_table;
mod memory;
mod origin;
mod trails;

use std::ops::Range;
use std::sync::Mutex;

use cltap_trace::python::{self, MAX_LINES};
use cltap_trace::{MAX_FRAMES, Note};
use rustc_hash::FxHashMap;

use self::frames::{Frame, Frames};
pub use self::interpreter::Interpreter;
use self::interpreter::Known;
use self::memory::{Copies, Lasting, Memory};
use self::origin::Origin;
use self::trails::Trails;
use super::log::guard_rare;
use super::{Thread, lock};
use crate::sys::Module;

/// A table that a program can make grow for ever is emptied at this size.
const MAX_REMEMBERED: usize = 1 << 16;

/// What the process has learned.
#[derive(Default)]
pub struct Python {
    /// By a hash of the file's name.
    origins: Mutex<FxHashMap<u64, Origin>>,
    /// By file, line and function.
    numbers: Mutex<FxHashMap<(String, u32, String), u16>>,
}

/// What a thread has learned, and its buffers.
#[derive(Default)]
pub struct Recent {
    known: Known,
    copies: Copies,
    trails: Trails,
    tables: Tables,
}

#[derive(Default)]
struct Tables {
    /// As in [`Python`].
    origins: FxHashMap<u64, Origin>,
    /// By the hash of the file's name, and [`Frames::key`].
    numbers: FxHashMap<(u64, [u64; 4]), Option<u16>>,
    /// The package that has the code at a return address.
    bindings: FxHashMap<u64, Option<u64>>,
    /// Of the current call: its frames with their files' hashes, and their origins.
    frames: Vec<(Frame, u64)>,
    frames_origins: Vec<Origin>,
    /// With `--stacks`, their lines' numbers.
    stack: Vec<u16>,
}

/// The Python side of a call.
pub struct Lines<'a> {
    /// The number of the line that is its place.
    pub place: u16,
    /// With `--stacks`, the number of each frame's line, innermost first.
    pub stack: &'a [u16],
    /// Where the interpreter's own code is.
    pub interpreter: &'a Range<usize>,
}

impl Python {
    /// For the call that `thread` is making, which returns to `caller`. `recent` is the thread's own.
    pub fn lines<'a>(
        &'a self,
        thread: &Thread,
        recent: &'a mut Option<Box<Recent>>,
        caller: u64,
    ) -> Option<Lines<'a>> {
        let interpreter = Interpreter::found()?;
        let Recent { known, copies, trails, tables } = &mut **recent.get_or_insert_default();
        let state = interpreter.state(known)?;
        let search = Search { python: self, thread, minor: interpreter.layout.minor, tables };
        let place = if state.is_lasting {
            // SAFETY: that is what a lasting state means, and only its frames are read.
            unsafe { trails.find(state.address) }.or_else(|| {
                // SAFETY: as above.
                let memory = unsafe { Lasting::new(trails.begin()) };
                let place = search.run(Frames::of(state.address, interpreter, memory)?, caller)?;
                trails.end(state.address, place);
                Some(place)
            })
        } else {
            search.run(Frames::of(state.address, interpreter, copies.refresh(interpreter))?, caller)
        }?;
        Some(Lines { place, stack: &tables.stack, interpreter: &interpreter.range })
    }

    fn origin(&self, file: &str, hash: u64, minor: u8) -> Origin {
        let known = lock(&self.origins).get(&hash).copied();
        known.unwrap_or_else(|| {
            let origin = Origin::of(file, minor);
            remember(&mut lock(&self.origins), hash, origin)
        })
    }

    /// Notes the line if it is new.
    fn number(&self, thread: &Thread, place: (String, u32, String)) -> Option<u16> {
        let mut numbers = lock(&self.numbers);
        if let Some(&number) = numbers.get(&place) {
            return Some(number);
        }
        let number = Some(numbers.len() as u16 + 1).filter(|&number| number <= MAX_LINES)?;
        let (file, line, function) = place.clone();
        // With the lock held, so that no thread's record can use the number before its note.
        thread.note(&Note::Python(Box::new(python::Python { number, file, line, function })));
        numbers.insert(place, number);
        Some(number)
    }
}

/// One call's search for its lines.
struct Search<'a> {
    python: &'a Python,
    thread: &'a Thread,
    minor: u8,
    tables: &'a mut Tables,
}

impl Search<'_> {
    /// Gives the number of the place, and leaves the stack in the tables.
    #[inline(never)]
    fn run(mut self, mut frames: Frames<'_, impl Memory>, caller: u64) -> Option<u16> {
        let wants_all = self.thread.process.stacks.is_some();
        self.tables.frames.clear();
        self.tables.frames_origins.clear();
        self.tables.stack.clear();
        while let Some(frame) = frames.next() {
            let file = frames.hash_of_text(frame.file)?;
            let known = self.tables.origins.get(&file).copied();
            let origin = known.or_else(|| self.learn_origin(&mut frames, &frame, file))?;
            if origin == Origin::User && !wants_all {
                return self.number(&mut frames, &frame, file);
            }
            self.tables.frames.push((frame, file));
            self.tables.frames_origins.push(origin);
        }
        // The caller plays a part from here on, and a stack is more than a place.
        frames.used_more();
        let Tables { frames_origins, bindings, .. } = &mut *self.tables;
        let position = origin::place(frames_origins, || binding(bindings, caller))?;
        let (frame, file) = self.tables.frames[position];
        let place = self.number(&mut frames, &frame, file)?;
        if wants_all {
            for position in 0..self.tables.frames.len().min(MAX_FRAMES) {
                let (frame, file) = self.tables.frames[position];
                let number = self.number(&mut frames, &frame, file);
                self.tables.stack.extend(number);
            }
        }
        Some(place)
    }

    #[inline(always)]
    fn number(
        &mut self,
        frames: &mut Frames<'_, impl Memory>,
        frame: &Frame,
        file: u64,
    ) -> Option<u16> {
        let key = (file, frames.key(frame)?);
        match self.tables.numbers.get(&key) {
            Some(&number) => number,
            None => self.learn_number(frames, frame, key),
        }
    }

    #[cold]
    #[inline(never)]
    fn learn_origin(
        &mut self,
        frames: &mut Frames<'_, impl Memory>,
        frame: &Frame,
        file: u64,
    ) -> Option<Origin> {
        guard_rare(|| {
            let origin = self.python.origin(&frames.text(frame.file)?, file, self.minor);
            Some(remember(&mut self.tables.origins, file, origin))
        })?
    }

    #[cold]
    #[inline(never)]
    fn learn_number(
        &mut self,
        frames: &mut Frames<'_, impl Memory>,
        frame: &Frame,
        key: (u64, [u64; 4]),
    ) -> Option<u16> {
        guard_rare(|| {
            let name = frames.text(frame.name)?;
            let function = if name == "<module>" { String::new() } else { name };
            let place = (frames.text(frame.file)?, frames.line(frame)?, function);
            remember(&mut self.tables.numbers, key, self.python.number(self.thread, place))
        })?
    }
}

fn binding(known: &mut FxHashMap<u64, Option<u64>>, caller: u64) -> Option<u64> {
    if let Some(&package) = known.get(&caller) {
        return package;
    }
    let package = guard_rare(|| origin::package_of(&Module::at(caller as usize)?.path))?;
    remember(known, caller, package)
}

fn remember<K: std::hash::Hash + Eq, V: Copy>(table: &mut FxHashMap<K, V>, key: K, value: V) -> V {
    if table.len() >= MAX_REMEMBERED {
        table.clear();
    }
    table.insert(key, value);
    value
}
