//! Splits a source into lines of tokens.

use std::rc::Rc;

pub type Token = Rc<str>;

/// Stands for the parenthesis that gives a new macro its parameters.
pub const PARAMETERS: &str = "#(";

/// Those that must stay whole, longest first.
const PUNCTUATORS: [&str; 23] = [
    "...", "<<=", ">>=", "##", "->", "++", "--", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||",
    "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=",
];

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

pub fn is_name(token: &str) -> bool {
    token.starts_with(|c: char| is_in_name(c) && !c.is_ascii_digit())
}

/// Only those that have any tokens.
pub fn lines(source: &str) -> impl Iterator<Item = Vec<Token>> + use<> {
    let source = source.replace("\\\r\n", "").replace("\\\n", "");
    let mut position = 0;
    std::iter::from_fn(move || {
        let mut line = Vec::<Token>::new();
        let mut follows_space = false;
        while position < source.len() {
            let rest = &source[position..];
            let piece = &rest[..length_of_first(rest)];
            position += piece.len();
            let is_comment = piece.starts_with("//") || piece.starts_with("/*");
            let is_space = is_comment || piece.starts_with(char::is_whitespace);
            let is_in_definition =
                matches!(&line[..], [hash, word, _] if &**hash == "#" && &**word == "define");
            match piece {
                "\n" if !line.is_empty() => break,
                "(" if is_in_definition && !follows_space => line.push(PARAMETERS.into()),
                _ if !is_space => line.push(token(piece)),
                _ => {}
            }
            follows_space = is_space;
        }
        (!line.is_empty()).then_some(line)
    })
}

/// A long one is cut, since a macro may repeat it without end.
pub fn token(text: &str) -> Token {
    const MAX_CHARACTERS: usize = 256;
    text[..text.char_indices().nth(MAX_CHARACTERS).map_or(text.len(), |cut| cut.0)].into()
}

/// Of a token, a comment or a character of space.
fn length_of_first(text: &str) -> usize {
    let up_to = |end: Option<usize>| end.unwrap_or(text.len());
    match text.chars().next() {
        None => 0,
        Some(_) if text.starts_with("//") => up_to(text.find('\n')),
        Some(_) if text.starts_with("/*") => up_to(text[2..].find("*/").map(|end| end + 4)),
        Some(quote @ ('"' | '\'')) => {
            let mut is_escaped = false;
            let mut inside = text.char_indices().skip(1);
            up_to(inside.find_map(|(at, c)| {
                let closes = c == quote && !is_escaped;
                is_escaped = c == '\\' && !is_escaped;
                if c == '\n' { Some(at) } else { closes.then_some(at + 1) }
            }))
        }
        Some('0'..='9') => up_to(text.find(|c| !is_in_name(c) && c != '.')),
        Some(first) if is_in_name(first) => up_to(text.find(|c| !is_in_name(c))),
        Some(first) => {
            let whole = PUNCTUATORS.iter().find(|punctuator| text.starts_with(**punctuator));
            whole.map_or(first.len_utf8(), |punctuator| punctuator.len())
        }
    }
}
