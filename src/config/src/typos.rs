//! Words for a syntax error. The parser says what it expected, which is no help where the cause
//! cannot be seen, as in text from a web page or a word processor.

use crate::item::Fault;

pub const BACKSLASH: &str = "a backslash starts an escape, so put a Windows path in single quotes";

pub fn explain(text: &str, error: &toml::de::Error) -> Fault {
    let span = error.span().unwrap_or_default();
    let start =
        text.bytes().take(span.start).rposition(|byte| byte == b'\n').map_or(0, |at| at + 1);
    let line = text[start..].lines().next().unwrap_or_default();
    let stray = line.char_indices().zip(1..).find_map(|((at, character), column)| {
        let kind = lookalike(character).filter(|_| (span.start..=span.end).contains(&(start + at)));
        Some(format!("column {column} has U+{:04X}, {}", u32::from(character), kind?))
    });
    let cause = if line.contains('\r') {
        "lines end in a bare carriage return; save the file with LF or CRLF".into()
    } else if ["```", "~~~"].iter().any(|fence| line.trim_start().starts_with(fence)) {
        "this is a Markdown code fence; keep only what stands between the fences".into()
    } else if let Some(stray) = stray {
        stray
    } else if text.bytes().take(span.end).skip(start).any(|byte| byte == b'\\') {
        format!("{}; {BACKSLASH}", error.message())
    } else {
        format!("{}, in {:?}", error.message(), line.trim().chars().take(80).collect::<String>())
    };
    Fault { offset: Some(span.start), cause }
}

fn lookalike(character: char) -> Option<&'static str> {
    Some(match character {
        '\u{a0}' | '\u{202f}' => "a no-break space; type a plain one",
        '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' => {
            "an invisible character; delete it"
        }
        '\u{2018}'..='\u{201f}' => "a curly quote; type a straight one",
        '\u{2010}'..='\u{2015}' | '\u{2212}' => "a typographic dash; type a plain one",
        _ if character.is_whitespace() && !character.is_ascii() => {
            "an unusual space; type a plain one"
        }
        _ => return None,
    })
}
