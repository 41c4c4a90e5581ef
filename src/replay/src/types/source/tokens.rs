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

pub fn lines(source: &str) -> Vec<Vec<Token>> {
    let source = source.replace("\\\r\n", "").replace("\\\n", "");
    let mut lines = Vec::new();
    let mut line = Vec::<Token>::new();
    let mut follows_space = false;
    let mut rest = source.as_str();
    while !rest.is_empty() {
        let (piece, after) = rest.split_at(length_of_first(rest));
        rest = after;
        let is_space = piece.starts_with(char::is_whitespace)
            || piece.starts_with("//")
            || piece.starts_with("/*");
        let is_in_definition =
            matches!(&line[..], [hash, word, _] if &**hash == "#" && &**word == "define");
        match piece {
            "\n" if !line.is_empty() => lines.push(std::mem::take(&mut line)),
            "(" if is_in_definition && !follows_space => line.push(PARAMETERS.into()),
            _ if !is_space => line.push(piece.into()),
            _ => {}
        }
        follows_space = is_space;
    }
    lines.push(line);
    lines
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
