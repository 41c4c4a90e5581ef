//! The errors in a compiler's log.

use cltap_trace::answers::BuildError;

/// How many of a log's errors are shown. Later ones mostly follow from the first.
pub const SHOWN_ERRORS: usize = 3;

/// The characters of a line that are read.
const MAX_LINE: usize = 2048;

/// Each has the file's name as the compiler gives it, and the source line if the log quotes it.
pub fn errors(log: &str) -> impl Iterator<Item = BuildError> {
    let lines: Vec<_> = log.lines().collect();
    let is_caret = |line: &&str| line.contains('^') && line.chars().all(|c| " \t~^|".contains(c));
    (0..lines.len()).filter_map(move |index| {
        let is_quote = lines.get(index + 1).is_some_and(is_caret);
        let line: String = lines[index].chars().take(MAX_LINE).collect();
        let mut error = parse(&line).filter(|_| !is_quote)?;
        if let Some(caret) = lines.get(index + 2).copied().filter(is_caret) {
            // Since clang 17, both lines begin with a margin.
            let margin = caret.find('|').map_or(0, |bar| bar + 2);
            error.text = lines[index + 1].get(margin..).map(Into::into);
        }
        Some(error)
    })
}

fn parse(line: &str) -> Option<BuildError> {
    let (before, after) = line.split_once("error: ").or_else(|| line.split_once("error   : "))?;
    let before = before.trim_end_matches("fatal ").trim_end_matches([':', ' ']);
    // clang puts the place first, and PoCL after the word.
    let in_front = || Some((place(before)?, after));
    let behind = || {
        let mut splits = after.match_indices(": ").map(|(at, _)| (&after[..at], &after[at + 2..]));
        splits.find_map(|(front, message)| Some((place(front)?, message)))
    };
    let (place, message) = in_front().or_else(behind).unwrap_or((BuildError::default(), after));
    Some(BuildError { message: message.trim().into(), ..place })
}

/// Reads `file:3:14`, which may go on with where a macro was spelt.
fn place(text: &str) -> Option<BuildError> {
    let text = text.split(" <Spelling=").next()?;
    let (rest, column) = text.rsplit_once(':')?;
    let (file, line) = rest.rsplit_once(':')?;
    let (line, column) = (line.parse().ok()?, column.parse().ok()?);
    Some(BuildError { file: Some(file.into()), line, column, ..BuildError::default() })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first(log: &str) -> (String, u32, u32, String, Option<String>) {
        let BuildError { message, file, line, column, text } = errors(log).next().unwrap();
        (file.unwrap_or_default(), line, column, message, text)
    }

    #[test]
    fn reads_the_logs_of_each_driver() {
        let quoted = Some("  x = 1;".to_owned());
        for (log, file, text) in [
            ("error: /c/tempfile_a.cl:2:3: no x: here\n", "/c/tempfile_a.cl", None),
            ("error: t.cl:2:3 <Spelling=<command line>:1:14>: no x: here", "t.cl", None),
            ("input.cl:2:3: error: no x: here\n", "input.cl", None),
            ("Compilation started\n1:2:3: error: no x: here\n  x = 1;\n  ^\n", "1", quoted.clone()),
            ("<kernel>:2:3: fatal error: no x: here\n  x = 1;\n  ^~\n", "<kernel>", quoted.clone()),
            (
                "C:\\a.h:2:3: error: no x: here\r\n    2 |   x = 1;\r\n      |   ^\r\n",
                "C:\\a.h",
                quoted,
            ),
        ] {
            assert_eq!(first(log), (file.into(), 2, 3, "no x: here".into(), text), "{log}");
        }
    }

    #[test]
    fn an_error_may_have_no_place_and_a_warning_is_none() {
        let log = "a.cl:1:1: warning: unused\nf(\"error: x\");\n^\nptxas error   : too much shared data\n1 error generated.";
        assert_eq!(errors(log).count(), 1);
        assert_eq!(first(log), (String::new(), 0, 0, "too much shared data".into(), None));
    }
}
