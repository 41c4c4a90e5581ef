//! Finds the source lines of a failed build's errors, while its headers are still there.

use std::fs;

use cltap_model::build_log::{self, SHOWN_ERRORS};
use cltap_trace::answers::BuildError;

const MAX_HEADER_BYTES: u64 = 16 << 20;

/// `headers` are the names and texts that `clCompileProgram` was given.
pub fn find(log: &str, source: &str, headers: &[(String, String)]) -> Vec<BuildError> {
    let mut errors: Vec<_> = build_log::errors(log).take(SHOWN_ERRORS).collect();
    for error in &mut errors {
        let Some(name) = error.file.take() else { continue };
        let given = headers.iter().find(|header| name.ends_with(&header.0));
        let (file, found) = if is_named_by_directive(source, &name) {
            (Some(name.clone()), line_in(source, Some(&name), error.line))
        } else if let Some((name, text)) = given {
            (Some(name.clone()), line_in(text, None, error.line))
        } else if let Some(text) = read(&name).filter(|text| text.trim() != source.trim()) {
            (Some(name), line_in(&text, None, error.line))
        } else if is_drivers_name_for_source(&name, source) {
            (None, line_in(source, None, error.line))
        } else {
            (Some(name), None)
        };
        error.file = file;
        // Compilers cut long lines short and expand tabs, which moves the column.
        if found.is_none() && error.text.is_some() {
            error.column = 0;
        }
        error.text = found.or(error.text.take());
    }
    errors
}

fn read(path: &str) -> Option<String> {
    fs::metadata(path).ok().filter(|file| file.is_file() && file.len() <= MAX_HEADER_BYTES)?;
    Some(String::from_utf8_lossy(&fs::read(path).ok()?).into())
}

/// Each driver has its own, such as `<kernel>`, `input.cl`, `1` or that of a temporary file.
fn is_drivers_name_for_source(name: &str, source: &str) -> bool {
    let file = name.rsplit(['/', '\\']).next().unwrap_or(name);
    let includes_it = |line: &str| line.contains("include") && line.contains(file);
    let is_header = file.contains('.') && (file.ends_with(".h") || source.lines().any(includes_it));
    !is_header && !["<command line>", "<built-in>", "<scratch space>"].contains(&name)
}

/// The number and the file's name in `#line 7 "a.cl"`, or in a preprocessor's `# 7 "a.cl"`.
fn directive(line: &str) -> Option<(u32, Option<String>)> {
    let rest = line.trim_start().strip_prefix('#')?.trim_start();
    let number = rest.strip_prefix("line").unwrap_or(rest).split_whitespace().next()?;
    let name = rest.split('"').nth(1).map(|name| name.replace("\\\\", "\\"));
    Some((number.parse().ok()?, name))
}

fn is_named_by_directive(source: &str, name: &str) -> bool {
    source.lines().filter_map(directive).any(|(_, named)| named.as_deref() == Some(name))
}

/// The line that a compiler counts as `wanted` of `file`, unless several different ones are.
fn line_in(text: &str, file: Option<&str>, wanted: u32) -> Option<String> {
    let (mut number, mut name) = (1_u32, None);
    let mut found = None;
    for line in text.lines() {
        if let Some((next, next_name)) = directive(line) {
            number = next;
            name = next_name.or(name);
            continue;
        }
        let is_wanted = number == wanted && name.as_deref() == file && !line.trim().is_empty();
        if is_wanted && found.replace(line).is_some_and(|other| other != line) {
            return None;
        }
        number = number.saturating_add(1);
    }
    found.map(Into::into)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(place: &str, source: &str) -> (Option<String>, Option<String>) {
        let headers = [("lib/given.h".to_owned(), "g1\ng2".to_owned())];
        let error = find(&format!("{place}:1: error: no"), source, &headers).remove(0);
        (error.file, error.text)
    }

    #[test]
    fn follows_directives_and_headers() {
        let some = |text: &str| Some(text.to_owned());
        let source = "a\nb\n#line 40\nc\n# 1 \"x.cl\"\nd\ne\n#line 9\nf\n#include \"gone.inc\"";
        assert_eq!(found("<kernel>:2", source), (None, some("b")));
        assert_eq!(found("1:40", source), (None, some("c")));
        assert_eq!(found("x.cl:2", source), (some("x.cl"), some("e")));
        assert_eq!(found("x.cl:9", source), (some("x.cl"), some("f")));
        assert_eq!(found("/t/lib/given.h:2", source), (some("lib/given.h"), some("g2")));
        assert_eq!(found("./gone.inc:1", source), (some("./gone.inc"), None));
        assert_eq!(found("<command line>:1", source), (some("<command line>"), None));
    }

    #[test]
    fn a_line_that_could_be_either_of_two_is_not_shown() {
        assert_eq!(found("input.cl:1", "a\n#line 1\nb"), (None, None));
    }
}
