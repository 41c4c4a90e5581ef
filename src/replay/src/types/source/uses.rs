//! Follows a kernel's pointers to where they are used.
//!
//! A declaration alone may mislead: OpenCV passes every matrix as bytes, and casts. So a pointer is
//! followed through arithmetic, casts, variables and calls, and counts as what is read or written.

use std::ops::Range;

use cltap_api::{Number, NumberKind};
use rustc_hash::{FxHashMap, FxHashSet};

use super::declarations::{Declarations, Function, Type, is_qualifier};
use super::tokens::is_name;
use super::{Argument, Fuel};

const ASSIGNMENTS: [&str; 13] =
    ["=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>=", "++", "--"];
/// A pointer beside one of these is only tested.
const TESTS: [&str; 9] = ["==", "!=", "<", ">", "<=", ">=", "!", "&&", "||"];
/// A sum ends at these, as it does at tests and assignments.
const BOUNDS: [&str; 12] = ["", "(", ")", "[", "]", "{", "}", ",", ";", "?", ":", "return"];
/// Built-in functions that store a second result through a pointer.
const SECOND_RESULTS: [&str; 6] = ["fract", "frexp", "lgamma_r", "modf", "remquo", "sincos"];

/// A search for a name is cheap for each token, and a step that may read a type is dear.
const COMPARED_PER_FUEL: usize = 4;
const FUEL_PER_TYPE: usize = 32;

/// One for each parameter; `None` if the source has no such function.
pub fn arguments(unit: &Declarations, kernel: &str, fuel: &Fuel) -> Option<Vec<Argument>> {
    let Some(kernel) = unit.function(kernel)? else { return Some(Vec::new()) };
    fuel.keep(kernel.parameters.len())?;
    let each = kernel.parameters.iter().map(|range| argument(unit, kernel, range.clone(), fuel));
    Some(each.map(|found| found.unwrap_or(Argument::UNKNOWN)).collect())
}

fn argument(
    unit: &Declarations,
    kernel: &Function,
    tokens: Range<usize>,
    fuel: &Fuel,
) -> Option<Argument> {
    let (name, declared) = unit.parameter(tokens, fuel).filter(|one| one.1.pointers == 1)?;
    let pointer = Pointer { function: kernel, name: unit.at(name), number: declared.number };
    let mut follower = Follower {
        unit,
        fuel,
        left: Vec::new(),
        seen: FxHashSet::default(),
        assignees: FxHashMap::default(),
        found: Argument::UNUSED,
        has_converted: false,
    };
    follower.follow_later(pointer);
    let mut found = follower.follow_all().map_or(Argument::UNKNOWN, |()| follower.found);
    // Libraries move and mask data of any type as integers.
    let is_cast_to_integer = found.number != declared.number
        && found.number.is_some_and(|number| number.kind != NumberKind::Float);
    if is_cast_to_integer && !follower.has_converted {
        found.number = None;
    }
    if declared.is_const && found.number.is_none() {
        found.may_write = false;
    }
    Some(found)
}

/// A variable that may point into the argument's memory.
#[derive(Clone, Copy)]
struct Pointer<'a> {
    function: &'a Function,
    name: &'a str,
    number: Option<Number>,
}

/// An expression that does.
struct Value {
    tokens: Range<usize>,
    number: Option<Number>,
}

struct Follower<'a> {
    unit: &'a Declarations,
    fuel: &'a Fuel,
    left: Vec<Pointer<'a>>,
    /// All that have been in `left`: the start of the function's body, the name and the number.
    seen: FxHashSet<(usize, &'a str, Option<Number>)>,
    /// The variables that it has been assigned to, in the same way, and whether they are followed.
    assignees: FxHashMap<(usize, &'a str), bool>,
    found: Argument,
    /// Some value that it stores is converted or saturated, as only a number is.
    has_converted: bool,
}

impl<'a> Follower<'a> {
    fn follow_later(&mut self, pointer: Pointer<'a>) {
        if self.seen.insert((pointer.function.body.start, pointer.name, pointer.number)) {
            self.left.push(pointer);
        }
    }

    /// `None` where it has to give up.
    fn follow_all(&mut self) -> Option<()> {
        while let Some(Pointer { function, name, number }) = self.left.pop() {
            self.fuel.spend(function.body.len().div_ceil(COMPARED_PER_FUEL))?;
            for at in function.body.clone() {
                if self.unit.at(at) == name && ![".", "->"].contains(&self.unit.before(at)) {
                    let value = self.widest(Value { tokens: at..at + 1, number })?;
                    self.take_use(function, value)?;
                }
            }
        }
        Some(())
    }

    /// The whole expression around this one that is a pointer too.
    fn widest(&self, mut value: Value) -> Option<Value> {
        let unit = self.unit;
        loop {
            self.fuel.spend(FUEL_PER_TYPE)?;
            let Range { start, end } = value.tokens;
            value.tokens = match (unit.before(start), unit.at(end)) {
                ("&", "[" | "->") if self.is_prefix(start - 1) => {
                    start - 1..self.end_of_element(end)?
                }
                (_, "[" | "->") => return Some(value),
                (_, "++" | "--") => start..end + 1,
                ("++" | "--", _) => start - 1..end,
                (")", _) if self.cast_before(start).is_some() => {
                    let cast = self.cast_before(start)?;
                    value.number = cast.number.filter(|_| cast.pointers == 1);
                    unit.back(start)..end
                }
                ("*", _) => return Some(value),
                (_, "+" | "-") => start..self.end_of_sum(end)?,
                ("+", _) => self.start_of_sum(start)?..end,
                ("(", ")") if !is_name(unit.before(start - 1)) => start - 1..end + 1,
                _ => return Some(value),
            };
        }
    }

    /// Only a cast to a pointer.
    fn cast_before(&self, at: usize) -> Option<Type> {
        self.unit.type_in(self.unit.back(at) + 1..at - 1).filter(|ty| ty.pointers != 0)
    }

    /// Whether the `*` or the `&` here has no left operand.
    fn is_prefix(&self, at: usize) -> bool {
        let unit = self.unit;
        match unit.before(at) {
            "return" | "else" => true,
            ")" => {
                let cast = unit.type_in(unit.back(at) + 1..at - 1);
                cast.is_some_and(|ty| ty.number.is_some() || ty.pointers != 0)
                    || self.ends_head(at - 1)
            }
            "]" => false,
            word => !word.starts_with(|c: char| c.is_alphanumeric() || c == '_'),
        }
    }

    /// Whether a statement begins after the `)` here.
    fn ends_head(&self, at: usize) -> bool {
        ["if", "for", "while"].contains(&self.unit.before(self.unit.back(at + 1)))
    }

    fn is_bound(token: &str) -> bool {
        BOUNDS.contains(&token) || TESTS.contains(&token) || ASSIGNMENTS[..11].contains(&token)
    }

    fn end_of_sum(&self, mut at: usize) -> Option<usize> {
        while ["(", "["].contains(&self.unit.at(at)) || !Self::is_bound(self.unit.at(at)) {
            self.fuel.spend(1)?;
            at = self.unit.after(at);
        }
        Some(at)
    }

    fn start_of_sum(&self, mut at: usize) -> Option<usize> {
        while [")", "]"].contains(&self.unit.before(at)) || !Self::is_bound(self.unit.before(at)) {
            self.fuel.spend(1)?;
            at = self.unit.back(at);
        }
        Some(at)
    }

    /// Passes over indices and members.
    fn end_of_element(&self, mut at: usize) -> Option<usize> {
        loop {
            self.fuel.spend(1)?;
            at = match self.unit.at(at) {
                "[" => self.unit.after(at),
                "." | "->" => at + 2,
                _ => return Some(at),
            };
        }
    }

    fn take_use(&mut self, function: &'a Function, value: Value) -> Option<()> {
        let unit = self.unit;
        let Range { start, end } = value.tokens;
        match (unit.before(start), unit.at(end)) {
            (_, "[" | "->") => self.access(start..end, value.number)?,
            ("*", _) if self.is_prefix(start - 1) => self.access(start - 1..end, value.number)?,
            // It is cast to an integer, or to a type that is unknown.
            (")", _) if !self.ends_head(start - 1) => self.lose(),
            // The value of an assignment goes on.
            ("=" | "?" | "return", "=" | "+=" | "-=") => self.lose(),
            ("(", "=" | "+=" | "-=") if unit.before(start - 1) != "for" => self.lose(),
            // It is declared or changed.
            ("*", _) | (_, "=" | "+=" | "-=" | "?") => {}
            (before, after) if TESTS.contains(&before) || TESTS.contains(&after) => {}
            ("=", ";" | "," | ")") => self.assigned(function, start - 2)?,
            ("(" | ",", ")" | ",") => self.passed(start, value.number)?,
            (";" | "{" | "}" | ")" | "," | "else", ";" | "," | ")") => {}
            _ => self.lose(),
        }
        Some(())
    }

    fn add(&mut self, number: Option<Number>, may_read: bool, may_write: bool) {
        self.found = self.found.and(Argument { number, may_read, may_write });
    }

    /// It goes where it cannot be followed, and may be cast to anything there.
    fn lose(&mut self) {
        self.found = self.found.and(Argument::UNKNOWN);
    }

    /// These tokens, with any indices and members after them, are in the argument's memory.
    fn access(
        &mut self,
        Range { mut start, mut end }: Range<usize>,
        number: Option<Number>,
    ) -> Option<()> {
        let unit = self.unit;
        end = self.end_of_element(end)?;
        while (unit.before(start), unit.at(end)) == ("(", ")") && !is_name(unit.before(start - 1)) {
            (start, end) = (start - 1, self.end_of_element(end + 1)?);
        }
        // An address is taken, or a member that is an array is cast.
        let is_cast = unit.before(start) == ")" && self.cast_before(start).is_some();
        if is_cast || (unit.before(start) == "&" && self.is_prefix(start - 1)) {
            self.lose();
        } else {
            let writes =
                ASSIGNMENTS.contains(&unit.at(end)) || ["++", "--"].contains(&unit.before(start));
            self.add(number, unit.at(end) != "=", writes);
            if writes {
                self.look_for_conversion(end)?;
            }
        }
        Some(())
    }

    /// In the rest of this statement.
    fn look_for_conversion(&mut self, start: usize) -> Option<()> {
        let unit = self.unit;
        for token in (start..).map(|at| unit.at(at)).take_while(|token| !["", ";"].contains(token))
        {
            self.fuel.spend(1)?;
            self.has_converted |= token.starts_with("convert_") || token.ends_with("_sat");
        }
        Some(())
    }

    /// Goes on with the variable whose name is here.
    fn assigned(&mut self, function: &'a Function, at: usize) -> Option<()> {
        let name = self.unit.at(at);
        let key = (function.body.start, name);
        let is_variable = is_name(name) && ![".", "->"].contains(&self.unit.before(at));
        if is_variable && !self.assignees.contains_key(&key) {
            let is_followed = self.follow_declarations(function, name)?;
            self.assignees.insert(key, is_followed);
        }
        if !is_variable || !self.assignees[&key] {
            self.lose();
        }
        Some(())
    }

    /// Follows the name as each of its declarations has it. Tells whether any makes it a pointer.
    fn follow_declarations(&mut self, function: &'a Function, name: &'a str) -> Option<bool> {
        let unit = self.unit;
        let start = function.parameters.first().map_or(function.body.start, |first| first.start);
        let tokens = start..function.body.end;
        self.fuel.spend(tokens.len().div_ceil(COMPARED_PER_FUEL))?;
        let mut is_pointer = false;
        for place in tokens.filter(|&place| unit.at(place) == name) {
            self.fuel.spend(FUEL_PER_TYPE)?;
            if let Some(ty) = self.type_before(place).filter(|ty| ty.pointers != 0) {
                let number = ty.number.filter(|_| ty.pointers == 1);
                self.follow_later(Pointer { function, name, number });
                is_pointer = true;
            }
        }
        Some(is_pointer)
    }

    /// If the name here is being declared.
    fn type_before(&self, name: usize) -> Option<Type> {
        let is_part = |token: &str| token == "*" || is_name(token);
        let length = (0..name).rev().take(17).take_while(|&at| is_part(self.unit.at(at))).count();
        let start = name - length;
        // `n * p` is no declaration.
        let begins_with_type = |ty: &Type| ty.number.is_some() || is_qualifier(self.unit.at(start));
        self.unit.type_in(start..name).filter(begins_with_type)
    }

    /// The argument of a call, or a part of a statement's head, begins here.
    fn passed(&mut self, mut at: usize, number: Option<Number>) -> Option<()> {
        let unit = self.unit;
        let mut index = 0;
        while !["", "(", "[", "{", ";"].contains(&unit.before(at)) {
            self.fuel.spend(1)?;
            index += usize::from(unit.before(at) == ",");
            at = unit.back(at);
        }
        let callee = if unit.before(at) == "(" { unit.before(at - 1) } else { "" };
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| callee.starts_with(prefix));
        match unit.function(callee) {
            Some(function) => {
                let function = function?;
                let (name, ty) =
                    unit.parameter(function.parameters.get(index)?.clone(), self.fuel)?;
                let number = ty.number.filter(|_| ty.pointers == 1);
                self.follow_later(Pointer { function, name: unit.at(name), number });
            }
            None if unit.before(at) == ";" => {}
            None if ["if", "for", "while", "sizeof", "prefetch"].contains(&callee) => {}
            None if starts(&["vload"]) => self.add(number, true, false),
            None if starts(&["vstore"]) => {
                self.add(number, false, true);
                self.look_for_conversion(at)?;
            }
            None if starts(&["atom", "async_work_group"]) => self.add(number, true, true),
            None if SECOND_RESULTS.contains(&callee) => self.add(number, false, true),
            None => self.lose(),
        }
        Some(())
    }
}
