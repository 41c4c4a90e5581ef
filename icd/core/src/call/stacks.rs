//! `--stacks`: gives each distinct call stack a number, which stands in the place of the caller.
//!
//! Unwinding is slow, so each stack is remembered with the places where its return addresses lie.
//! A return address fixes the size of its frame, and so the next one's place: if every place still
//! holds its address, the stack is the same.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU32, Ordering};

use cltap_trace::{MAX_FRAMES, MAX_STACKS, Note, STACK_MARK, python};
use dashmap::DashMap;
use rustc_hash::FxBuildHasher;

use super::Thread;
use super::caller::frames_above;
use super::log::guard_rare;
use super::python::Lines;
use crate::sys::{self, Module};

const MAX_REMEMBERED: usize = 1 << 16;
const PER_PLACE: usize = 32;

/// Each return address with its place on the stack, and the stack's number.
type Remembered = (Box<[(usize, usize)]>, u32);

/// A call's place on its thread's stack, its caller, and a hash of its lines of Python.
type Key = (usize, u64, u64);

#[derive(Default)]
pub struct Stacks {
    numbers: DashMap<Vec<u64>, u32, FxBuildHasher>,
    count: AtomicU32,
    remembered: DashMap<Key, Vec<Remembered>, FxBuildHasher>,
}

impl Stacks {
    /// What to record for a call from `caller`, whose arguments are at `anchor`.
    pub fn caller(
        &self,
        thread: &Thread,
        anchor: usize,
        caller: u64,
        lines: Option<&Lines<'_>>,
    ) -> Option<u64> {
        let of_lines = lines.map_or(0, |lines| FxBuildHasher.hash_one((lines.place, lines.stack)));
        let key = (anchor, caller, of_lines);
        let holds = |&(place, address): &(usize, usize)| {
            // SAFETY: the places before it have shown that a frame of this thread's is there.
            address == unsafe { (place as *const usize).read_volatile() }
        };
        let known = self.remembered.get(&key).and_then(|stacks| {
            let (_, number) = stacks.iter().find(|(places, _)| places.iter().all(holds))?;
            Some(*number)
        });
        let number = known.or_else(|| guard_rare(|| self.unwind(thread, key, lines))?)?;
        Some(STACK_MARK | u64::from(number))
    }

    #[cold]
    fn unwind(&self, thread: &Thread, key: Key, lines: Option<&Lines<'_>>) -> Option<u32> {
        let (anchor, caller, _) = key;
        let frames = frames_above(anchor, MAX_FRAMES, |_| true);
        let is_ours = |address| sys::own_range().contains(&address);
        let addresses =
            frames.iter().map(|frame| frame.address).skip_while(|&a| a as u64 != caller);
        let mut addresses: Vec<_> = addresses.filter(|&a| !is_ours(a)).map(|a| a as u64).collect();
        if let Some(lines) = lines {
            addresses = with_python(caller, &addresses, lines);
        }
        let known = self.numbers.get(&addresses).map(|number| *number);
        let number = known.or_else(|| self.add(thread, addresses))?;
        if let Some(places) = frames.iter().map(|f| Some((f.slot?, f.address))).collect() {
            if self.remembered.len() >= MAX_REMEMBERED {
                self.remembered.clear();
            }
            let mut stacks = self.remembered.entry(key).or_default();
            stacks.truncate(PER_PLACE - 1);
            stacks.insert(0, (places, number));
        }
        Some(number)
    }

    fn add(&self, thread: &Thread, frames: Vec<u64>) -> Option<u32> {
        if frames.is_empty() || self.count.load(Ordering::Relaxed) >= MAX_STACKS {
            return None;
        }
        let is_used =
            |module: &&Module| frames.iter().any(|&a| module.range.contains(&(a as usize)));
        sys::modules().iter().filter(is_used).for_each(|module| thread.note_module(module));
        let number = self.count.fetch_add(1, Ordering::Relaxed) + 1;
        // The note comes first, so that no thread's record can use the number before it.
        thread.note(&Note::Stack { number, frames: frames.clone() });
        self.numbers.insert(frames, number);
        Some(number)
    }
}

/// The call's place, then the native frames, with Python's ahead of the interpreter's own.
fn with_python(caller: u64, native: &[u64], lines: &Lines<'_>) -> Vec<u64> {
    let is_interpreters = |&address: &u64| lines.interpreter.contains(&(address as usize));
    let (inner, outer) =
        native.split_at(native.iter().position(is_interpreters).unwrap_or(native.len()));
    let mut frames = vec![python::caller(caller, lines.place)];
    frames.extend(inner);
    frames.extend(lines.stack.iter().map(|&number| python::caller(0, number)));
    frames.extend(outer);
    frames.truncate(MAX_FRAMES);
    frames
}
