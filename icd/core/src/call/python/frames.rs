//! Reads a thread's frames, and the code that they run.
//!
//! Code is freed and its address used again, so it is known by what it holds, never by its address.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::interpreter::Interpreter;
use super::layout::{BYTES_CONTENT, HASH, LENGTH, OWNED_BY_INTERPRETER, STRING_FLAGS, TYPE};
use super::line_table;
use super::memory::{Memory, int, word};

/// Frames further out are not looked at.
const MAX_DEPTH: usize = 1024;
/// A longer name is cut.
const MAX_CHARACTERS: usize = 4096;
const MAX_TABLE_BYTES: usize = 64 << 20;

/// A frame that has begun to run.
#[derive(Clone, Copy)]
pub struct Frame {
    /// The addresses of four objects.
    code: usize,
    pub file: usize,
    pub name: usize,
    line_table: usize,
    first_line: i32,
    /// The instruction's index.
    instruction: usize,
}

/// A walk from the innermost frame outwards.
pub struct Frames<'a, M> {
    interpreter: &'a Interpreter,
    memory: M,
    next: usize,
    depth: usize,
}

impl<'a, M: Memory> Frames<'a, M> {
    #[inline(always)]
    pub fn of(state: usize, interpreter: &'a Interpreter, mut memory: M) -> Option<Self> {
        let mut steps = interpreter.layout.state.to_frame.iter();
        let next = steps.try_fold(state, |address, offset| memory.word(address + offset))?;
        Some(Frames { interpreter, memory, next, depth: 0 })
    }

    #[inline(always)]
    pub fn next(&mut self) -> Option<Frame> {
        let layout = self.interpreter.layout;
        while self.next != 0 && self.depth < MAX_DEPTH {
            self.depth += 1;
            let frame = self.next;
            let size = layout.frame.owner.map_or(layout.frame.instruction + 8, |owner| owner + 1);
            let bytes = self.memory.read(frame, size)?;
            self.next = word(bytes, layout.frame.previous);
            let is_interpreters =
                layout.frame.owner.is_some_and(|at| bytes[at] >= OWNED_BY_INTERPRETER);
            // Since 3.14, the low bits say how the reference is counted.
            let address = word(bytes, layout.frame.code) & !3;
            let position = word(bytes, layout.frame.instruction);
            // The position comes first, since it is what tells most calls apart.
            self.used_words(
                frame,
                [layout.frame.instruction, layout.frame.code, layout.frame.previous],
            );
            layout.frame.owner.into_iter().for_each(|at| self.memory.used(frame + at, 1));
            if is_interpreters || self.memory.word(address + TYPE)? != self.interpreter.code_type {
                continue;
            }
            let code = self.memory.read(address, layout.code.size)?;
            let (instruction, first) = match layout.code.instructions {
                Some([first, all]) => {
                    (position.wrapping_sub(address + all) as isize / 2, int(code, first))
                }
                None => (position as i32 as isize, 0),
            };
            let found = Frame {
                code: address,
                file: word(code, layout.code.file),
                name: word(code, layout.code.name),
                line_table: word(code, layout.code.line_table),
                first_line: int(code, layout.code.first_line),
                instruction: instruction as usize,
            };
            self.used_words(address, [layout.code.file]);
            layout
                .code
                .instructions
                .into_iter()
                .for_each(|[at, _]| self.memory.used(address + at, 4));
            if instruction >= first as isize {
                return Some(found);
            }
        }
        None
    }

    #[inline(always)]
    fn used_words<const N: usize>(&mut self, object: usize, fields: [usize; N]) {
        fields.into_iter().for_each(|at| self.memory.used(object + at, size_of::<usize>()));
    }

    /// The search's result depends on more than these frames.
    pub fn used_more(&mut self) {
        self.memory.used_more();
    }

    /// A string's characters, and the bytes that each takes. One of a subclass has none here.
    #[inline(always)]
    fn characters(&mut self, string: usize) -> Option<(&[u8], usize)> {
        const COMPACT: u8 = 0x20;
        const ASCII: u8 = 0x40;
        let head = self.memory.read(string, STRING_FLAGS + 1)?;
        let (length, flags) = (word(head, LENGTH).min(MAX_CHARACTERS), head[STRING_FLAGS]);
        self.used_words(string, [LENGTH]);
        self.memory.used(string + STRING_FLAGS, 1);
        let width = usize::from(flags >> 2 & 7);
        if flags & COMPACT == 0 || !matches!(width, 1 | 2 | 4) {
            return Some((&[], 1));
        }
        let start = self.interpreter.layout.characters[usize::from(flags & ASCII == 0)];
        Some((self.memory.all(string + start, length * width)?, width))
    }

    #[inline(always)]
    pub fn hash_of_text(&mut self, string: usize) -> Option<u64> {
        match self.memory.word(string + HASH)? {
            usize::MAX => {
                let (bytes, width) = self.characters(string)?;
                Some(xxh3_64_with_seed(bytes, width as u64))
            }
            hash => Some(hash as u64),
        }
    }

    pub fn text(&mut self, string: usize) -> Option<String> {
        let (bytes, width) = self.characters(string)?;
        let character = |bytes: &[u8]| {
            let mut number = [0; 4];
            number[..width].copy_from_slice(bytes);
            char::from_u32(u32::from_le_bytes(number)).unwrap_or(char::REPLACEMENT_CHARACTER)
        };
        Some(bytes.chunks(width).map(character).collect())
    }

    #[inline(always)]
    fn line_table(&mut self, frame: &Frame) -> Option<&[u8]> {
        let length = self.memory.word(frame.line_table + LENGTH)?;
        self.memory.all(frame.line_table + BYTES_CONTENT, length.min(MAX_TABLE_BYTES))
    }

    /// Frames of one file have the same line and function if they have the same of this.
    #[inline(always)]
    pub fn key(&mut self, frame: &Frame) -> Option<[u64; 4]> {
        let code = &self.interpreter.layout.code;
        self.used_words(frame.code, [code.name, code.line_table]);
        self.memory.used(frame.code + code.first_line, 4);
        // A script's table is long, but the compiler has hashed it already.
        let table = match self.memory.word(frame.line_table + HASH)? {
            usize::MAX => xxh3_64_with_seed(self.line_table(frame)?, 0),
            hash => hash as u64,
        };
        let name = self.hash_of_text(frame.name)?;
        Some([table, name, frame.first_line as u64, frame.instruction as u64])
    }

    pub fn line(&mut self, frame: &Frame) -> Option<u32> {
        let is_3_10 = self.interpreter.layout.minor == 10;
        let lines_below = if is_3_10 { line_table::step_in_3_10 } else { line_table::step };
        let step = lines_below(self.line_table(frame)?, frame.instruction);
        u32::try_from(i64::from(frame.first_line).saturating_add(step)).ok()
    }
}
