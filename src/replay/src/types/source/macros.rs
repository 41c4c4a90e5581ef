//! Defines and expands macros.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Fuel;
use super::tokens::{self, PARAMETERS, Token};

/// Of macros within each other's arguments.
const MAX_DEPTH: usize = 48;
/// In one expansion, or in one unit.
pub const MAX_TOKENS: usize = 1 << 22;

struct Macro {
    parameters: Option<Vec<Token>>,
    /// Its last parameter takes all arguments that are left.
    is_variadic: bool,
    body: Vec<Token>,
}

#[derive(Default)]
pub struct Macros(FxHashMap<Token, Rc<Macro>>);

/// What is yet to be scanned.
enum Pending {
    Token(Token),
    /// From here on, this macro may be expanded again.
    EndOf(Token),
}

struct Expansion<'a> {
    macros: &'a Macros,
    fuel: &'a Fuel,
    active: FxHashSet<Token>,
}

impl Macros {
    /// `line` is what follows `#define`.
    pub fn define(&mut self, line: &[Token], fuel: &Fuel) -> Option<()> {
        fuel.keep(line.len())?;
        let (name, rest) = line.split_first()?;
        let mut new = Macro { parameters: None, is_variadic: false, body: rest.to_vec() };
        if rest.first().is_some_and(|first| &**first == PARAMETERS) {
            let end = rest.iter().position(|token| &**token == ")")?;
            let list = &rest[1..end];
            let name_of = |parameter: &[Token]| match parameter.first() {
                Some(dots) if &**dots == "..." => Some("__VA_ARGS__".into()),
                name => name.cloned(),
            };
            new.parameters =
                Some(list.split(|token| &**token == ",").filter_map(name_of).collect());
            new.is_variadic = list.last().is_some_and(|last| &**last == "...");
            new.body.drain(..=end);
        }
        self.0.insert(name.clone(), Rc::new(new));
        Some(())
    }

    pub fn undefine(&mut self, name: &str) {
        self.0.remove(name);
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn expand(&self, tokens: &[Token], fuel: &Fuel) -> Option<Vec<Token>> {
        Expansion { macros: self, fuel, active: FxHashSet::default() }.expand(tokens, 0)
    }
}

impl Expansion<'_> {
    fn expand(&mut self, tokens: &[Token], depth: usize) -> Option<Vec<Token>> {
        let mut pending: Vec<_> = tokens.iter().rev().cloned().map(Pending::Token).collect();
        let mut expanded = Vec::new();
        while let Some(token) = self.next(&mut pending) {
            self.fuel.spend(1)?;
            if depth > MAX_DEPTH || pending.len() + expanded.len() > MAX_TOKENS >> depth.min(6) {
                return None;
            }
            let known = self.macros.0.get(&token).filter(|_| !self.active.contains(&token));
            let arguments = match known {
                Some(known) if known.parameters.is_none() => Some(Vec::new()),
                Some(known) => self.arguments(known, &mut pending),
                None => None,
            };
            let Some((known, arguments)) = known.zip(arguments) else {
                expanded.push(token);
                continue;
            };
            let body = self.substitute(known, &arguments, depth)?;
            self.active.insert(token.clone());
            pending.push(Pending::EndOf(token));
            pending.extend(body.into_iter().rev().map(Pending::Token));
        }
        Some(expanded)
    }

    fn next(&mut self, pending: &mut Vec<Pending>) -> Option<Token> {
        loop {
            match pending.pop()? {
                Pending::Token(token) => return Some(token),
                Pending::EndOf(name) => _ = self.active.remove(&name),
            }
        }
    }

    /// `None` unless a list of them comes next.
    fn arguments(&mut self, known: &Macro, pending: &mut Vec<Pending>) -> Option<Vec<Vec<Token>>> {
        let first = self.next(pending)?;
        if &*first != "(" {
            pending.push(Pending::Token(first));
            return None;
        }
        let most = known.parameters.as_ref().filter(|_| known.is_variadic).map_or(0, Vec::len);
        let mut arguments = vec![Vec::new()];
        let mut depth = 0_usize;
        loop {
            self.fuel.spend(1)?;
            let token = self.next(pending)?;
            match &*token {
                ")" if depth == 0 => return Some(arguments),
                "," if depth == 0 && arguments.len() != most => {
                    arguments.push(Vec::new());
                    continue;
                }
                "(" => depth += 1,
                ")" => depth -= 1,
                _ => {}
            }
            arguments.last_mut()?.push(token);
        }
    }

    fn substitute(
        &mut self,
        known: &Macro,
        arguments: &[Vec<Token>],
        depth: usize,
    ) -> Option<Vec<Token>> {
        let parameters = known.parameters.as_deref().unwrap_or_default();
        let is = |at: usize, text: &str| known.body.get(at).is_some_and(|token| &**token == text);
        let mut body = Vec::<Token>::new();
        // Whether the latest operand of a `##` had no tokens.
        let mut was_empty = false;
        for (at, token) in known.body.iter().enumerate().filter(|(_, token)| &***token != "##") {
            self.fuel.spend(1 + parameters.len() / 8)?;
            let before = at.wrapping_sub(1);
            let index = parameters.iter().position(|parameter| parameter == token);
            let mut new = match index.map(|index| arguments.get(index).map_or(&[][..], |a| a)) {
                None => vec![token.clone()],
                // What a string says has no bearing on types.
                Some(_) if is(before, "#") => vec![body.pop().map(|_| "\"\"".into())?],
                Some(argument) if is(before, "##") || is(at + 1, "##") => argument.to_vec(),
                Some(argument) => self.expand(argument, depth + 1)?,
            };
            self.fuel.spend(new.len())?;
            let pastes = is(before, "##") && !was_empty;
            was_empty = new.is_empty() && !pastes;
            if pastes && let Some(right) = new.first_mut() {
                let left = body.pop_if(|left| &**left != ",").unwrap_or_default();
                self.fuel.spend(left.len() + right.len())?;
                *right = tokens::token(&format!("{left}{right}"));
            }
            body.extend(new);
            if body.len() > MAX_TOKENS >> depth.min(6) {
                return None;
            }
        }
        Some(body)
    }
}
