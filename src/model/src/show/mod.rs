//! Calls as text and as JSON. One walk over the arguments serves both.

mod json;
mod kernel;
mod numbers;
mod text;
mod walk;

pub use json::{json_arguments, json_result, json_safe, json_string};
pub use kernel::demangled;
pub(crate) use kernel::kept_name;
pub use numbers::{duration, push_duration, push_number, push_seconds};
pub use text::{Style, argument_text, call_text, result_text};
pub use walk::push_flags;

/// Text from a trace, with whatever a terminal would act on escaped.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            ' '..='~' => safe.push(character),
            _ => safe.extend(character.escape_debug()),
        }
    }
    safe
}

/// A name is repeated at each use, so a longer one is cut.
pub(crate) const MAX_NAME_BYTES: usize = 1024;

/// [`printable`] for a name.
pub(crate) fn short_name(name: &str) -> String {
    let end = (0..=name.len().min(MAX_NAME_BYTES)).rfind(|&end| name.is_char_boundary(end));
    printable(&name[..end.unwrap_or(0)])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_controls_and_keeps_letters() {
        assert_eq!(printable("é\x1b[2J\n\u{9b}\u{202e}\""), "é\\u{1b}[2J\\n\\u{9b}\\u{202e}\"");
        let mut json = String::new();
        json_string(&mut json, "é\x1b\u{9b}\u{202e}\"");
        assert_eq!(json, r#""é\u001b\u009b\u202e\"""#);
    }
}
