//! Works out the condition of an `#if`. A value is `None` where it depends on the driver.

use super::Fuel;
use super::macros::Macros;
use super::tokens::{Token, is_name};

const MAX_DEPTH: usize = 64;

/// From the loosest.
const OPERATORS: [&[&str]; 10] = [
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<", ">", "<=", ">="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

/// Whether a compiler may define it by itself.
fn may_be_predefined(name: &str) -> bool {
    let starts =
        ["_", "cl_", "cles_", "CL_", "CLK_", "FP_", "M_", "FLT_", "DBL_", "HALF_", "POCL_"];
    let limits =
        ["CHAR_", "SCHAR_", "UCHAR_", "SHRT_", "USHRT_", "INT_", "UINT_", "LONG_", "ULONG_"];
    starts.iter().chain(&limits).any(|start| name.starts_with(start))
        || ["NULL", "NAN", "INFINITY", "MAXFLOAT", "HUGE_VAL", "HUGE_VALF"].contains(&name)
}

pub fn is_defined(name: &str, macros: &Macros) -> Option<bool> {
    if macros.has(name) { Some(true) } else { (!may_be_predefined(name)).then_some(false) }
}

pub fn holds(condition: &[Token], macros: &Macros, fuel: &Fuel) -> Option<bool> {
    let mut resolved = Vec::<Token>::new();
    let mut tokens = condition.iter();
    while let Some(token) = tokens.next() {
        if &**token != "defined" {
            resolved.push(token.clone());
            continue;
        }
        let mut name = tokens.next()?;
        if &**name == "(" {
            name = tokens.next()?;
            tokens.next();
        }
        resolved
            .push(is_defined(name, macros).map_or("__", |is| if is { "1" } else { "0" }).into());
    }
    let expanded = macros.expand(&resolved, fuel)?;
    let mut parser = Parser { rest: &expanded, is_broken: false };
    let value = parser.conditional(0);
    value.filter(|_| parser.rest.is_empty() && !parser.is_broken).map(|value| value != 0)
}

struct Parser<'a> {
    rest: &'a [Token],
    is_broken: bool,
}

impl Parser<'_> {
    fn take(&mut self, wanted: &[&'static str]) -> Option<&'static str> {
        let next = self.rest.first()?;
        let found = wanted.iter().copied().find(|one| *one == &**next)?;
        self.rest = &self.rest[1..];
        Some(found)
    }

    fn conditional(&mut self, depth: usize) -> Option<i64> {
        let condition = self.binary(0, depth);
        if self.is_broken || self.take(&["?"]).is_none() {
            return condition;
        }
        let then = self.conditional(depth + 1);
        self.is_broken |= self.take(&[":"]).is_none();
        let otherwise = self.conditional(depth + 1);
        if condition? != 0 { then } else { otherwise }
    }

    fn binary(&mut self, level: usize, depth: usize) -> Option<i64> {
        let Some(operators) = OPERATORS.get(level) else { return self.unary(depth) };
        let mut left = self.binary(level + 1, depth);
        while let Some(operator) = self.take(operators) {
            left = apply(operator, left, self.binary(level + 1, depth));
        }
        left
    }

    fn unary(&mut self, depth: usize) -> Option<i64> {
        let token = self.rest.split_off_first().filter(|_| depth < MAX_DEPTH);
        self.is_broken |= token.is_none();
        match &**token? {
            "!" => Some((self.unary(depth + 1)? == 0).into()),
            "~" => Some(!self.unary(depth + 1)?),
            "-" => self.unary(depth + 1)?.checked_neg(),
            "+" => self.unary(depth + 1),
            "(" => {
                let value = self.conditional(depth + 1);
                self.is_broken |= self.take(&[")"]).is_none();
                value
            }
            "true" | "defined" => None,
            name if is_name(name) => (!may_be_predefined(name)).then_some(0),
            number => integer(number),
        }
    }
}

fn integer(text: &str) -> Option<i64> {
    let digits = text.trim_end_matches(['u', 'U', 'l', 'L']);
    match digits.strip_prefix("0x").or(digits.strip_prefix("0X")) {
        Some(hex) => i64::from_str_radix(hex, 16).ok(),
        None => i64::from_str_radix(digits, if digits.starts_with('0') { 8 } else { 10 }).ok(),
    }
}

fn apply(operator: &str, left: Option<i64>, right: Option<i64>) -> Option<i64> {
    let truths = [left, right].map(|side| side.map(|value| value != 0));
    match operator {
        "||" if truths.contains(&Some(true)) => return Some(1),
        "&&" if truths.contains(&Some(false)) => return Some(0),
        _ => {}
    }
    let (a, b) = (left?, right?);
    match operator {
        "||" => Some(0),
        "&&" => Some(1),
        "|" => Some(a | b),
        "^" => Some(a ^ b),
        "&" => Some(a & b),
        "==" => Some((a == b).into()),
        "!=" => Some((a != b).into()),
        "<" => Some((a < b).into()),
        ">" => Some((a > b).into()),
        "<=" => Some((a <= b).into()),
        ">=" => Some((a >= b).into()),
        "<<" => a.checked_shl(b.try_into().ok()?),
        ">>" => a.checked_shr(b.try_into().ok()?),
        "+" => a.checked_add(b),
        "-" => a.checked_sub(b),
        "*" => a.checked_mul(b),
        "/" => a.checked_div(b),
        _ => a.checked_rem(b),
    }
}
