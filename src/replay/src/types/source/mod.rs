//! What a kernel's source says of the memory behind its arguments.
//!
//! No compiler runs, since `diff` only reads, and its traces come from strangers. So this knows just
//! enough of OpenCL C, and gives no type where it meets more.

mod conditions;
mod declarations;
mod macros;
mod preprocess;
mod tokens;
mod uses;

#[cfg(test)]
mod tests;

use std::cell::Cell;
use std::rc::Rc;

use cltap_api::Number;
use rustc_hash::FxHashMap;

use self::declarations::Declarations;
use self::preprocess::Outcome;

/// Only the driver knows its own macros. So a source that tests them is read several times, with
/// these as the answers in turn, and only what is the same each time counts.
const GUESSES: [[bool; 2]; 4] = [[false, false], [true, true], [false, true], [true, false]];

/// What a compiler is given.
#[derive(Default)]
pub struct Unit {
    pub source: Rc<str>,
    pub options: String,
    /// The headers that are programs, by name.
    pub embedded: FxHashMap<String, Rc<str>>,
    /// Where to look among the `files`.
    pub folders: Vec<String>,
    pub files: FxHashMap<String, Rc<str>>,
}

/// What a kernel does with the memory behind one argument.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Argument {
    /// All that it takes that memory for.
    pub number: Option<Number>,
    pub may_read: bool,
    pub may_write: bool,
}

impl Argument {
    pub const UNKNOWN: Argument = Argument { number: None, may_read: true, may_write: true };
    const UNUSED: Argument = Argument { number: None, may_read: false, may_write: false };

    /// By a driver's name for its type. Programs pass anything as bytes, and cast it.
    pub fn as_told(text: &str) -> Argument {
        let tokens = tokens::lines(text).next().unwrap_or_default();
        let ty = Declarations::default().type_of(&tokens).filter(|ty| ty.pointers == 1);
        let number = ty.and_then(|ty| ty.number).filter(|number| number.bytes > 1);
        Argument { number, may_read: true, may_write: ty.is_none_or(|ty| !ty.is_const) }
    }

    /// For a kernel that does both.
    fn and(self, other: Argument) -> Argument {
        match (self, other) {
            (Argument::UNUSED, only) | (only, Argument::UNUSED) => only,
            _ => Argument {
                number: self.number.filter(|_| self.number == other.number),
                may_read: self.may_read || other.may_read,
                may_write: self.may_write || other.may_write,
            },
        }
    }
}

/// Bounds the time and the memory for all of a trace's sources, in bytes and tokens.
pub struct Fuel(Cell<usize>);

impl Default for Fuel {
    fn default() -> Fuel {
        Fuel(Cell::new(1 << 26))
    }
}

impl Fuel {
    pub fn spend(&self, amount: usize) -> Option<()> {
        self.0.set(self.0.get().saturating_sub(amount));
        (self.0.get() != 0).then_some(())
    }

    /// Tokens that stay in memory cost more.
    fn keep(&self, tokens: usize) -> Option<()> {
        self.spend(8 * tokens)
    }
}

/// A unit's declarations, under each guess that it compiles with.
pub struct Reading(Vec<Declarations>);

impl Reading {
    pub fn of(unit: &Unit, fuel: &Fuel) -> Option<Reading> {
        let mut all = Vec::new();
        for guesses in GUESSES {
            let Outcome { tokens, guessed } = preprocess::preprocess(unit, guesses, fuel)?;
            if let Some(tokens) = tokens {
                all.push(Declarations::read(tokens, fuel)?);
            }
            if !guessed {
                break;
            }
        }
        Some(Reading(all))
    }

    /// `None` if it has no such kernel.
    pub fn arguments(&self, kernel: &str, fuel: &Fuel) -> Option<Vec<Argument>> {
        let each = self.0.iter().filter_map(|unit| uses::arguments(unit, kernel, fuel));
        each.reduce(|ours, theirs| match ours.len() == theirs.len() {
            true => ours.into_iter().zip(theirs).map(|(a, b)| a.and(b)).collect(),
            false => Vec::new(),
        })
    }
}
