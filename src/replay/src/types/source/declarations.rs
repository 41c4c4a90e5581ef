//! The types and the functions of a preprocessed source.

use std::ops::Range;

use cltap_api::{Number, NumberKind, number_of_type};
use rustc_hash::FxHashMap;

use super::Fuel;
use super::tokens::{Token, is_name};

const QUALIFIERS: [&str; 11] = [
    "const",
    "volatile",
    "restrict",
    "global",
    "local",
    "constant",
    "private",
    "generic",
    "read_only",
    "write_only",
    "read_write",
];

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Type {
    /// All that it is made of, or points to: a scalar, a vector's components, or a struct's fields.
    pub number: Option<Number>,
    pub pointers: usize,
    /// What it points to is.
    pub is_const: bool,
}

pub struct Function {
    pub parameters: Vec<Range<usize>>,
    pub body: Range<usize>,
}

#[derive(Default)]
pub struct Declarations {
    tokens: Vec<Token>,
    /// For each bracket, the position of the other.
    partners: Vec<usize>,
    /// Typedefs, and tags after `struct `.
    types: FxHashMap<Token, Type>,
    /// `None` for a name that has several bodies.
    functions: FxHashMap<Token, Option<Function>>,
}

pub fn is_qualifier(word: &str) -> bool {
    QUALIFIERS.contains(&word.trim_matches('_'))
}

/// Of words such as `unsigned short int`.
fn integer_named(words: &[&str]) -> Option<Number> {
    let is_size = |word: &&&str| !["signed", "unsigned", "int"].contains(word);
    let number = match words.iter().filter(is_size).collect::<Vec<_>>()[..] {
        [] if !words.is_empty() => number_of_type("int")?,
        [&size @ ("char" | "short" | "long")] => number_of_type(size)?,
        _ => return None,
    };
    let kind = if words.contains(&"unsigned") { NumberKind::Unsigned } else { number.kind };
    Some(Number { kind, ..number })
}

fn without_attributes(tokens: Vec<Token>) -> Vec<Token> {
    let mut kept = Vec::with_capacity(tokens.len());
    let mut depth = None;
    for token in tokens {
        depth = match (depth, &*token) {
            (None, "__attribute__" | "__attribute" | "_Pragma") => Some(0_usize),
            (Some(depth), "(") => Some(depth + 1),
            (Some(0 | 1), ")") | (Some(0), _) => None,
            (Some(depth), ")") => Some(depth - 1),
            (Some(depth), _) => Some(depth),
            (None, _) => {
                kept.push(token);
                None
            }
        };
    }
    kept
}

fn partners(tokens: &[Token]) -> Option<Vec<usize>> {
    let mut partners: Vec<_> = (0..tokens.len()).collect();
    let mut open = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        match &**token {
            "(" => open.push((at, ")")),
            "[" => open.push((at, "]")),
            "{" => open.push((at, "}")),
            close @ (")" | "]" | "}") => partners.swap(at, open.pop().filter(|o| o.1 == close)?.0),
            _ => {}
        }
    }
    open.is_empty().then_some(partners)
}

impl Declarations {
    pub fn read(tokens: Vec<Token>, fuel: &Fuel) -> Option<Declarations> {
        fuel.keep(tokens.len())?;
        let tokens = without_attributes(tokens);
        let mut unit = Declarations { partners: partners(&tokens)?, tokens, ..Default::default() };
        for at in 0..unit.tokens.len() {
            match unit.at(at) {
                "typedef" => unit.take_typedef(at + 1, fuel)?,
                "struct" | "union" if unit.at(at + 2) == "{" => {
                    let number = unit.number_in_fields(at + 2, fuel, 0);
                    let tag = format!("struct {}", unit.at(at + 1));
                    unit.define(tag.into(), Type { number, ..Type::default() });
                }
                _ => {}
            }
        }
        let mut at = 0;
        while at < unit.tokens.len() {
            let after = unit.after(at);
            if unit.at(at) == "(" && unit.at(after) == "{" && is_name(unit.before(at)) {
                let parameters = unit.split(at + 1..after - 1, ",");
                let new = Function { parameters, body: after..unit.after(after) };
                let name = unit.tokens[at - 1].clone();
                unit.functions.entry(name).and_modify(|old| *old = None).or_insert(Some(new));
            }
            at = after;
        }
        Some(unit)
    }

    /// Empty outside the source.
    pub fn at(&self, at: usize) -> &str {
        self.tokens.get(at).map_or("", |token| token)
    }

    pub fn before(&self, at: usize) -> &str {
        self.at(at.wrapping_sub(1))
    }

    /// The position after this token, or after all that it opens.
    pub fn after(&self, at: usize) -> usize {
        self.partners.get(at).map_or(at, |&partner| partner.max(at)) + 1
    }

    /// The position of the token before this one, or of what that closes.
    pub fn back(&self, at: usize) -> usize {
        let last = at.saturating_sub(1);
        self.partners.get(last).map_or(last, |&partner| partner.min(last))
    }

    /// `Some(None)` for a function with several bodies.
    pub fn function(&self, name: &str) -> Option<Option<&Function>> {
        self.functions.get(name).map(Option::as_ref)
    }

    /// Splits at the separators that are in no brackets, and leaves out what is empty.
    fn split(&self, range: Range<usize>, separator: &str) -> Vec<Range<usize>> {
        let mut parts = Vec::new();
        let (mut start, mut at) = (range.start, range.start);
        while at <= range.end {
            if at == range.end || self.at(at) == separator {
                parts.extend((start < at).then_some(start..at));
                start = at + 1;
            }
            at = if at == range.end { at + 1 } else { self.after(at) };
        }
        parts
    }

    /// A name with two meanings, in different scopes, has neither.
    fn define(&mut self, name: Token, new: Type) {
        let known = self.types.entry(name).or_insert(new);
        if *known != new {
            known.number = None;
        }
    }

    fn take_typedef(&mut self, start: usize, fuel: &Fuel) -> Option<()> {
        let mut end = start;
        while !["", ";", "}", ")", "]"].contains(&self.at(end)) {
            fuel.spend(1)?;
            end = self.after(end);
        }
        let declarators = self.split(start..end, ",");
        for (index, declarator) in declarators.into_iter().enumerate() {
            let Some((name, mut ty)) = self.declared(declarator, fuel, 0) else { continue };
            ty.number = ty.number.filter(|_| index == 0);
            self.define(self.tokens[name].clone(), ty);
        }
        Some(())
    }

    /// The position of the name that these tokens declare, and its type, without any array's bounds.
    fn declared(&self, range: Range<usize>, fuel: &Fuel, depth: usize) -> Option<(usize, Type)> {
        let mut end = range.end;
        while end > range.start && self.before(end) == "]" {
            fuel.spend(1)?;
            end = self.back(end);
        }
        let name = end.checked_sub(1).filter(|&at| at >= range.start && is_name(self.at(at)))?;
        let mut fields = range.start;
        while fields < name && self.at(fields) != "{" {
            fuel.spend(1)?;
            fields = self.after(fields);
        }
        let ty = if fields < name {
            fuel.spend(name - fields)?;
            let pointers = (self.after(fields)..name).filter(|&at| self.at(at) == "*").count();
            Type {
                number: self.number_in_fields(fields, fuel, depth + 1),
                pointers,
                is_const: false,
            }
        } else {
            self.type_in(range.start..name).unwrap_or_default()
        };
        Some((name, ty))
    }

    /// Of a parameter: the position of its name, and its type.
    pub fn parameter(&self, range: Range<usize>, fuel: &Fuel) -> Option<(usize, Type)> {
        let (name, ty) = self.declared(range.clone(), fuel, 0)?;
        Some((name, Type { pointers: ty.pointers + usize::from(name + 1 < range.end), ..ty }))
    }

    /// The one number that all fields between these braces are made of.
    fn number_in_fields(&self, open: usize, fuel: &Fuel, depth: usize) -> Option<Number> {
        let fields = open + 1..self.after(open) - 1;
        fuel.spend(fields.len()).filter(|()| depth < 16)?;
        let mut numbers = self.split(fields.clone(), ";").into_iter().map(|field| {
            let first = self.split(field, ",").into_iter().next()?;
            match self.before(first.end) {
                "}" => self.number_in_fields(self.back(first.end), fuel, depth + 1),
                _ => self.declared(first, fuel, depth).filter(|one| one.1.pointers == 0)?.1.number,
            }
        });
        let first = numbers.next()?;
        let has_pointer = fields.into_iter().any(|at| self.at(at) == "*");
        first.filter(|_| !has_pointer && numbers.all(|number| number == first))
    }

    pub fn type_in(&self, range: Range<usize>) -> Option<Type> {
        self.type_of(self.tokens.get(range)?)
    }

    /// `None` if these tokens cannot name a type.
    pub fn type_of(&self, tokens: &[Token]) -> Option<Type> {
        const MAX_TOKENS: usize = 16;
        if tokens.len() > MAX_TOKENS || !tokens.iter().all(|one| &**one == "*" || is_name(one)) {
            return None;
        }
        let stars = tokens.iter().filter(|token| &***token == "*").count();
        let mut parts = tokens.split(|token| &**token == "*");
        let specifiers: Vec<_> = parts.next()?.iter().map(|token| &**token).collect();
        if !parts.flatten().all(|word| is_qualifier(word)) {
            return None;
        }
        let words: Vec<_> = specifiers.iter().copied().filter(|word| !is_qualifier(word)).collect();
        let named = match words[..] {
            [] => return None,
            ["struct" | "union", tag] => self.types.get(&*format!("struct {tag}")).copied(),
            [name] => self.types.get(name).copied(),
            _ => None,
        };
        let built_in = || match words[..] {
            [name] => {
                number_of_type(name.trim_start_matches("atomic_")).or_else(|| integer_named(&words))
            }
            _ => integer_named(&words),
        };
        let named = named.unwrap_or_else(|| Type { number: built_in(), ..Type::default() });
        let is_const = |word: &&str| ["const", "constant"].contains(&word.trim_matches('_'));
        Some(Type {
            number: named.number,
            pointers: named.pointers + stars,
            is_const: named.is_const || (named.pointers == 0 && specifiers.iter().any(is_const)),
        })
    }
}
