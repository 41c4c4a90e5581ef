//! Follows a source's directives.

use std::rc::Rc;

use super::macros::{MAX_TOKENS, Macros};
use super::tokens::{Token, lines};
use super::{Fuel, Unit, conditions};

const MAX_INCLUDE_DEPTH: usize = 32;
const MAX_FILE_BYTES: usize = 4 << 20;
const MAX_OPTION_BYTES: usize = 64 << 10;

pub struct Outcome {
    /// `None` if it met an `#error`.
    pub tokens: Option<Vec<Token>>,
    /// Some condition depended on the driver.
    pub guessed: bool,
}

/// Of an `#if` that has not ended.
#[derive(Clone, Copy, PartialEq)]
enum Branch {
    Taken,
    /// A later one may be.
    NoneYet,
    Past,
}

struct Preprocessor<'a> {
    unit: &'a Unit,
    fuel: &'a Fuel,
    macros: Macros,
    guesses: [bool; 2],
    guessed: usize,
    has_error: bool,
    /// Files that have `#pragma once`.
    done: Vec<String>,
    /// Text since the macros last changed.
    unexpanded: Vec<Token>,
    tokens: Vec<Token>,
}

/// Conditions that depend on the driver get the `guesses` in turn. `None` if the source needs a file
/// that is missing, or is malformed or too large.
pub fn preprocess(unit: &Unit, guesses: [bool; 2], fuel: &Fuel) -> Option<Outcome> {
    let mut state = Preprocessor {
        unit,
        fuel,
        macros: Macros::default(),
        guesses,
        guessed: 0,
        has_error: false,
        done: Vec::new(),
        unexpanded: Vec::new(),
        tokens: Vec::new(),
    };
    fuel.spend(unit.options.len()).filter(|()| unit.options.len() <= MAX_OPTION_BYTES)?;
    for (name, value) in cltap_sanitize::definitions_in(&unit.options) {
        state.file(&format!("#define {name} {value}"), "", 0)?;
    }
    state.file(&unit.source, "", 0)?;
    state.expand()?;
    Some(Outcome {
        tokens: (!state.has_error).then_some(state.tokens),
        guessed: state.guessed != 0,
    })
}

impl Preprocessor<'_> {
    fn file(&mut self, text: &str, path: &str, depth: usize) -> Option<()> {
        self.fuel.spend(1 + text.len() / 4).filter(|()| text.len() <= MAX_FILE_BYTES)?;
        let mut open = Vec::new();
        for line in lines(text) {
            let is_live = open.last().is_none_or(|&branch| branch == Branch::Taken);
            let (directive, rest) = match &line[..] {
                [hash, directive, rest @ ..] if &**hash == "#" => (&**directive, rest),
                [hash] if &**hash == "#" => continue,
                _ => ("", &line[..]),
            };
            match directive {
                "if" | "ifdef" | "ifndef" if is_live => open.push(self.branch(directive, rest)?),
                "if" | "ifdef" | "ifndef" => open.push(Branch::Past),
                "elif" | "else" => {
                    let is_open = open.pop()? == Branch::NoneYet;
                    open.push(if is_open { self.branch(directive, rest)? } else { Branch::Past });
                }
                "endif" => _ = open.pop()?,
                _ if !is_live => {}
                "" if self.unexpanded.len() > MAX_TOKENS => return None,
                "" => self.unexpanded.extend_from_slice(rest),
                "define" => self.expand().and_then(|()| self.macros.define(rest, self.fuel))?,
                "undef" => {
                    self.expand()?;
                    self.macros.undefine(rest.first()?);
                }
                "include" if depth < MAX_INCLUDE_DEPTH => self.include(rest, path, depth)?,
                "include" => return None,
                "pragma" if rest.concat() == "once" => self.done.push(path.into()),
                "error" => self.has_error = true,
                _ => {}
            }
        }
        Some(())
    }

    fn branch(&mut self, directive: &str, condition: &[Token]) -> Option<Branch> {
        let holds = match directive {
            "else" => Some(true),
            "ifdef" => conditions::is_defined(condition.first()?, &self.macros),
            "ifndef" => conditions::is_defined(condition.first()?, &self.macros).map(|is| !is),
            _ => conditions::holds(condition, &self.macros, self.fuel),
        };
        let holds = holds.unwrap_or_else(|| {
            self.guessed += 1;
            self.guesses[self.guessed % 2]
        });
        Some(if holds { Branch::Taken } else { Branch::NoneYet })
    }

    fn expand(&mut self) -> Option<()> {
        let text = std::mem::take(&mut self.unexpanded);
        self.tokens.extend(self.macros.expand(&text, self.fuel)?);
        (self.tokens.len() <= MAX_TOKENS).then_some(())
    }

    fn include(&mut self, name: &[Token], from: &str, depth: usize) -> Option<()> {
        let name = name.concat();
        let name = name.trim_matches(['"', '<', '>']);
        self.fuel.spend(8 * (self.unit.folders.len() + self.done.len()))?;
        let (path, text) = self.find(name, from)?;
        if self.done.contains(&path) { Some(()) } else { self.file(&text, &path, depth + 1) }
    }

    fn find(&self, name: &str, from: &str) -> Option<(String, Rc<str>)> {
        if let Some(text) = self.unit.embedded.get(name) {
            return Some((name.into(), text.clone()));
        }
        let beside = (!from.is_empty()).then(|| from.rsplit_once('/').map_or("", |parts| parts.0));
        let mut folders = beside.into_iter().chain(self.unit.folders.iter().map(String::as_str));
        folders.find_map(|folder| {
            self.fuel.spend(folder.len() + name.len())?;
            let path = joined(folder, name);
            self.unit.files.get(&path).cloned().map(|text| (path, text))
        })
    }
}

/// Without `.` and `..`, as a capture names its files.
fn joined(folder: &str, name: &str) -> String {
    let mut parts = Vec::new();
    for part in folder.split('/').chain(name.split('/')) {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop(),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}
