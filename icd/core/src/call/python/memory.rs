//! Two ways to read the interpreter's memory.
//!
//! A thread's frames stand still while it is in a call, with the lock or without. But the main
//! thread frees them when it ends the interpreter, and waits for no thread that lacks the lock.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::interpreter::Interpreter;
use super::trails::Trail;
use crate::sys;

pub trait Memory {
    fn read(&mut self, address: usize, length: usize) -> Option<&[u8]>;

    /// Says which bytes of what was just read the search depends on.
    fn used(&mut self, _address: usize, _length: usize) {}

    /// The search depends on more than it reads.
    fn used_more(&mut self) {}

    /// [`Memory::read`], where every byte counts.
    #[inline(always)]
    fn all(&mut self, address: usize, length: usize) -> Option<&[u8]> {
        self.read(address, length)?;
        self.used(address, length);
        self.read(address, length)
    }

    #[inline(always)]
    fn word(&mut self, address: usize) -> Option<usize> {
        Some(word(self.all(address, size_of::<usize>())?, 0))
    }
}

#[inline(always)]
pub fn word(bytes: &[u8], at: usize) -> usize {
    usize::from_ne_bytes(*bytes[at..].first_chunk().expect("the field was read"))
}

#[inline(always)]
pub fn int(bytes: &[u8], at: usize) -> i32 {
    i32::from_ne_bytes(*bytes[at..].first_chunk().expect("the field was read"))
}

/// Plain loads, which leave a trail.
pub struct Lasting<'a>(&'a mut Trail);

impl Lasting<'_> {
    /// # Safety
    /// It must be given only what the calling thread's state leads to, and that thread must have
    /// the interpreter's lock or be its main thread.
    pub unsafe fn new(trail: &mut Trail) -> Lasting<'_> {
        Lasting(trail)
    }
}

impl Memory for Lasting<'_> {
    fn used(&mut self, address: usize, length: usize) {
        // SAFETY: they were just read.
        unsafe { self.0.add(address, length) };
    }

    fn used_more(&mut self) {
        self.0.mark_partial();
    }

    #[inline(always)]
    fn read(&mut self, address: usize, length: usize) -> Option<&[u8]> {
        let is_null = address < 4096;
        // SAFETY: `new` has the reason.
        (!is_null).then(|| unsafe { std::slice::from_raw_parts(address as *const u8, length) })
    }
}

/// Copies that the kernel makes, so memory that is gone gives nothing. Calls read much the same as
/// those before them, so one system call fetches all that was needed lately.
#[derive(Default)]
pub struct Copies {
    /// Addresses and lengths, in the order of `bytes`.
    pieces: Vec<(u64, usize)>,
    places: FxHashMap<(usize, usize), Range<usize>>,
    bytes: Vec<u8>,
    age: u32,
}

/// [`Copies`] during one call.
pub struct Copying<'a> {
    copies: &'a mut Copies,
    interpreter: &'a Interpreter,
}

impl Copies {
    pub fn refresh<'a>(&'a mut self, interpreter: &'a Interpreter) -> Copying<'a> {
        const MAX_AGE: u32 = 1024;
        const MAX_PIECES: usize = 512;
        self.age += 1;
        let is_worth_it = self.age < MAX_AGE && self.pieces.len() < MAX_PIECES;
        if !(is_worth_it && copy(interpreter, &self.pieces, &mut self.bytes)) {
            *self = Copies::default();
        }
        Copying { copies: self, interpreter }
    }
}

impl Memory for Copying<'_> {
    fn read(&mut self, address: usize, length: usize) -> Option<&[u8]> {
        let Copies { pieces, places, bytes, .. } = &mut *self.copies;
        if let Some(place) = places.get(&(address, length)) {
            return Some(&bytes[place.clone()]);
        }
        let (piece, start) = ((address as u64, length), bytes.len());
        bytes.resize(start + length, 0);
        if !copy(self.interpreter, &[piece], &mut bytes[start..]) {
            bytes.truncate(start);
            return None;
        }
        pieces.push(piece);
        places.insert((address, length), start..bytes.len());
        Some(&bytes[start..])
    }
}

/// Nothing is freed before the interpreter says that it is ending, so a copy is good if it has
/// not said so afterwards.
fn copy(interpreter: &Interpreter, pieces: &[(u64, usize)], into: &mut [u8]) -> bool {
    sys::gather(pieces.iter().copied(), into) && !interpreter.is_ending()
}
