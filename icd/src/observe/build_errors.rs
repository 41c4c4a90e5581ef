//! Finds the source lines of a failed build's errors, while its headers are still there.

use std::fs;

use cltap_model::build_log::{self, SHOWN_ERRORS};
use cltap_trace::answers::BuildError;

const MAX_HEADER_BYTES: u64 = 16 << 20;

/// `headers` are the names and texts that `clCompileProgram` was given.
pub fn find(log: &str, source: &str, headers: &[(String, String)]) -> Vec<BuildError> {
    let errors = build_log::errors(log).take(SHOWN_ERRORS);
    errors.map(|error| with_source_line(error, source, headers)).collect()
}

fn with_source_line(
    mut error: BuildError,
    source: &str,
    headers: &[(String, String)],
) -> BuildError {
    let Some(name) = error.file.take() else { return error };
    let given = headers.iter().find(|header| name.ends_with(&header.0));
    let is_directed = numbered(source).any(|line| line.file.as_ref() == Some(&name));
    let (file, text) = if is_directed {
        (Some(name.clone()), source.into())
    } else if is_drivers_name_for_source(&name) {
        (None, source.into())
    } else if let Some((name, text)) = given {
        (Some(name.clone()), text.clone())
    } else {
        (Some(name.clone()), read(&name).unwrap_or_default())
    };
    let visible = |text: &str| text.split_whitespace().collect::<String>();
    let quote = error.text.as_deref().map(visible);
    // Compilers cut a long line short.
    let fits = |line: &Line<'_>| {
        quote
            .as_ref()
            .map_or(line.is_sure, |quote| visible(line.text).contains(quote.trim_matches('.')))
    };
    let directed_to = is_directed.then_some(name);
    let is_meant = |line: &Line<'_>| {
        line.number == error.line && line.file == directed_to && !line.text.trim().is_empty()
    };
    let mut meant: Vec<_> = numbered(&text).filter(is_meant).filter(fits).collect();
    meant.dedup_by_key(|line| line.text);
    // NVIDIA's compiler, which quotes its lines, numbers them without regard to `#line`.
    if meant.is_empty() && quote.is_some() {
        meant.extend(numbered(&text).filter(|line| line.position == error.line).filter(fits));
    }
    match &meant[..] {
        [line] => BuildError {
            file: line.file.clone().or(file),
            line: line.number,
            text: Some(line.text.into()),
            ..error
        },
        // In a quote, tabs have moved the column.
        _ => BuildError { file, column: 0, ..error },
    }
}

fn read(path: &str) -> Option<String> {
    fs::metadata(path).ok().filter(|file| file.is_file() && file.len() <= MAX_HEADER_BYTES)?;
    Some(String::from_utf8_lossy(&fs::read(path).ok()?).into())
}

fn is_drivers_name_for_source(name: &str) -> bool {
    const NAMES: [&str; 6] =
        ["input.cl", "<kernel>", "<source>", "<program source>", "<stdin>", "BC-src-code"];
    /// Those of PoCL's and AMD's temporary files.
    const BEGINNINGS: [&str; 3] = ["tempfile_", "CompileSource", "OCL"];
    let file = name.rsplit(['/', '\\']).next().unwrap_or(name);
    let is_temporary =
        BEGINNINGS.iter().any(|start| file.starts_with(start)) && !file.ends_with(".h");
    // Intel's drivers give the program's number.
    NAMES.contains(&name) || is_temporary || name.parse::<u64>().is_ok()
}

/// The number and the file's name in `#line 7 "a.cl"`, or in a preprocessor's `# 7 "a.cl"`.
fn directive(line: &str) -> Option<(u32, Option<String>)> {
    let rest = line.trim_start().strip_prefix('#')?.trim_start();
    let number = rest.strip_prefix("line").unwrap_or(rest).split_whitespace().next()?;
    let name = rest.split('"').nth(1).map(|name| name.replace("\\\\", "\\"));
    Some((number.parse().ok()?, name))
}

struct Line<'a> {
    text: &'a str,
    /// From 1.
    position: u32,
    /// As the directives before it have them.
    number: u32,
    file: Option<String>,
    /// No `#if` may have hidden one of those directives.
    is_sure: bool,
}

/// The lines that are no directives.
fn numbered(text: &str) -> impl Iterator<Item = Line<'_>> {
    let (mut next, mut file) = (1_u32, None);
    let (mut depth, mut is_sure) = (0_u32, true);
    (1..).zip(text.lines()).filter_map(move |(position, text)| {
        match text.trim_start().strip_prefix('#').map(str::trim_start) {
            Some(rest) if rest.starts_with("if") => depth += 1,
            Some(rest) if rest.starts_with("endif") => depth = depth.saturating_sub(1),
            _ => {}
        }
        if let Some((number, name)) = directive(text) {
            is_sure &= depth == 0;
            next = number;
            file = name.or(file.take());
            return None;
        }
        let number = next;
        next = next.saturating_add(1);
        Some(Line { text, position, number, file: file.clone(), is_sure })
    })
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
    fn a_quoted_line_tells_how_the_compiler_counts() {
        let log = "<kernel>:3:2: error: no\n        x = 1;\n        ^";
        let error = find(log, "#line 2 \"a.cl\"\ny;\n\tx = 1;\nz;", &[]).remove(0);
        assert_eq!((error.file, error.line, error.column), (Some("a.cl".into()), 3, 2));
        let error = find(log, "#line 1\ny;\n\tx = 1;\nz;", &[]).remove(0);
        assert_eq!((error.line, error.text), (2, Some("\tx = 1;".into())));
    }

    #[test]
    fn a_line_that_could_be_either_of_two_is_not_shown() {
        assert_eq!(found("input.cl:1", "a\n#line 1\nb"), (None, None));
        assert_eq!(found("input.cl:4", "#if 0\n#line 2\n#endif\na\nb"), (None, None));
        assert_eq!(found("named_by_a_header.cl:1", "#include <g.h>").1, None);
    }
}
