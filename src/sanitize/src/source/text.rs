//! Preprocessed text, and where each of its lines came from.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use cltap_trace::sanitized::{Gap, Place};

/// clang's name for the source itself.
const MAIN: &str = "<stdin>";
/// A place shows this much of a long line on each side of the access, and of the access.
const CONTEXT: usize = 60;

#[derive(Clone, Default)]
pub struct Text {
    /// Without line markers.
    pub(crate) code: String,
    pub(crate) for_parser: Vec<String>,
    pub(crate) has_generic_pointers: bool,
    /// For the driver.
    pub(crate) options: String,
    ticket: u64,
    lines: Vec<Line>,
    files: Vec<File>,
}

#[derive(Clone)]
struct Line {
    start: usize,
    file: usize,
    number: u32,
}

#[derive(Clone)]
struct File {
    name: String,
    /// Its lines as the user wrote them, unless `#line` has renumbered them.
    lines: Vec<String>,
}

impl Text {
    pub(super) fn from_output(output: &[u8]) -> Result<Text, Gap> {
        let output = str::from_utf8(output)
            .map_err(|_| Gap::Unsupported("a literal that is not UTF-8".into()))?;
        let mut text = Text::default();
        let (mut file, mut number) = (text.file_named(MAIN), 1);
        for line in output.lines() {
            if let Some((first, name)) = line_marker(line) {
                (file, number) = (text.file_named(&name), first);
                continue;
            }
            if !line.trim().is_empty() && !unrolls_by_macro(line) {
                text.lines.push(Line { start: text.code.len(), file, number });
                text.code.extend([line, "\n"]);
            }
            number = number.saturating_add(1);
        }
        Ok(text)
    }

    fn file_named(&mut self, name: &str) -> usize {
        self.files.iter().position(|file| file.name == name).unwrap_or_else(|| {
            self.files.push(File { name: name.into(), lines: Vec::new() });
            self.files.len() - 1
        })
    }

    /// `headers` is the folder of those that the program gave as programs.
    pub(super) fn take_originals(
        &mut self,
        ticket: u64,
        main: String,
        mut files: BTreeMap<String, String>,
        headers: &Path,
    ) {
        self.ticket = ticket;
        files.insert(MAIN.into(), main);
        for file in &mut self.files {
            let content = files.get(&file.name).map_or("", String::as_str);
            if !content.lines().any(renumbers) {
                file.lines = content.lines().map(String::from).collect();
            }
            let path = Path::new(&file.name);
            let name = path.strip_prefix(headers).or(path.strip_prefix(".")).unwrap_or(path);
            file.name = name.to_string_lossy().into();
        }
    }

    /// Where these bytes of the code start in the user's source.
    pub(crate) fn place(&self, range: Range<usize>) -> Place {
        let position = self.lines.partition_point(|line| line.start <= range.start);
        let Some(line) = self.lines.get(position.saturating_sub(1)) else {
            return Place::default();
        };
        let file = &self.files[line.file];
        let expanded = self.code[line.start..].lines().next().unwrap_or_default();
        let written = file.lines.get((line.number as usize).wrapping_sub(1));
        let shown = tidy(written.map_or(expanded, String::as_str));
        let expression = &self.code[range.clone()];
        let wanted = without_spaces(expression.lines().next().unwrap_or_default());
        let earlier = without_spaces(&self.code[line.start..range.start]);
        let mark = find(&shown, &wanted, occurrences(&earlier, &wanted).count());
        let (text, mark) = excerpt(&shown, mark);
        let words: Vec<_> = expression.split_whitespace().collect();
        Place {
            source: self.ticket,
            file: (file.name != MAIN).then(|| file.name.clone()),
            line: line.number,
            text,
            mark,
            expression: excerpt(&tidy(&words.join(" ")), None).0,
        }
    }
}

/// Of the log of `clang -H`, which also has those that a source names in line markers of its own.
pub fn included_files(log: &str) -> impl Iterator<Item = String> {
    let name = |line: &str| {
        Some(unescape(line.strip_prefix('.')?.trim_start_matches('.').strip_prefix(' ')?))
    };
    log.lines().filter_map(name)
}

/// Reads `# 12 "file" 1`.
fn line_marker(line: &str) -> Option<(u32, String)> {
    let (number, rest) = line.strip_prefix("# ")?.split_once(" \"")?;
    Some((number.parse().ok()?, unescape(rest.rsplit_once('"')?.0)))
}

/// clang writes a byte that is not plain ASCII as three octal digits.
fn unescape(name: &str) -> String {
    let mut bytes = Vec::new();
    let mut rest = name;
    while let Some((before, after)) = rest.split_once('\\') {
        bytes.extend(before.bytes());
        let octal = after.get(..3).and_then(|digits| u8::from_str_radix(digits, 8).ok());
        bytes.extend(octal.or(after.bytes().next()));
        rest = after.get(if octal.is_some() { 3 } else { 1 }..).unwrap_or_default();
    }
    bytes.extend(rest.bytes());
    String::from_utf8_lossy(&bytes).into()
}

/// clang leaves the macros in a pragma as they are, and their definitions are gone. It is only a hint.
fn unrolls_by_macro(line: &str) -> bool {
    let Some(pragma) = line.trim_start().strip_prefix("#pragma ") else { return false };
    pragma.strip_prefix("unroll").is_some_and(|count| count.contains(char::is_alphabetic))
        || pragma.starts_with("clang loop")
}

fn renumbers(line: &str) -> bool {
    let directive = line.trim_start().strip_prefix('#').unwrap_or_default().trim_start();
    directive.starts_with("line") || directive.starts_with(|first: char| first.is_ascii_digit())
}

fn tidy(line: &str) -> Vec<char> {
    line.trim().chars().map(|one| if one.is_whitespace() { ' ' } else { one }).collect()
}

fn without_spaces(text: &str) -> Vec<char> {
    text.chars().filter(|one| !one.is_whitespace()).collect()
}

fn occurrences(text: &[char], wanted: &[char]) -> impl Iterator<Item = usize> {
    let windows = text.windows(wanted.len().max(1)).enumerate();
    windows.filter(move |window| window.1 == wanted).map(|window| window.0)
}

/// The characters of `line` that spell `wanted`, whatever the spaces, after `skipped` others that do.
fn find(line: &[char], wanted: &[char], skipped: usize) -> Option<Range<usize>> {
    let (positions, solid): (Vec<_>, Vec<_>) =
        line.iter().copied().enumerate().filter(|one| one.1 != ' ').unzip();
    let start = occurrences(&solid, wanted).nth(skipped)?;
    Some(positions[start]..positions[start + wanted.len() - 1] + 1)
}

/// Cuts a long line down to what is round the mark.
fn excerpt(line: &[char], mark: Option<Range<usize>>) -> (String, Option<(u32, u32)>) {
    let start = mark.as_ref().map_or(0, |mark| mark.start);
    let first = if line.len() > 2 * CONTEXT { start.saturating_sub(CONTEXT) } else { 0 };
    let end = line.len().min(start + 2 * CONTEXT);
    let lead = if first > 0 { "..." } else { "" };
    let tail = if end < line.len() { "..." } else { "" };
    let text = format!("{lead}{}{tail}", String::from_iter(&line[first..end]));
    let mark = mark.map(|mark| (start - first + lead.len(), mark.end.min(end) - start));
    (text, mark.map(|(start, length)| (start as u32, length as u32)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_place_marks_its_own_access_in_the_line_as_it_was_written() {
        let output = "# 1 \"<stdin>\"\n\n# 7 \"<stdin>\"\n x = a[i] + 2 * a[i] + b[4];\n";
        let mut text = Text::from_output(output.as_bytes()).unwrap();
        let written = "\n".repeat(6) + "\tx = a[i] + TWO * a[ i ] + b[N];\r\n";
        text.take_originals(1, written, BTreeMap::new(), Path::new("/headers"));
        let second = text.code.rfind("a[i]").unwrap();
        let place = text.place(second..second + 4);
        assert_eq!((place.line, place.mark), (7, Some((17, 6))));
        assert_eq!(place.text, "x = a[i] + TWO * a[ i ] + b[N];");
        let expanded = text.code.find("b[4]").unwrap();
        let place = text.place(expanded..expanded + 4);
        assert_eq!((place.mark, &*place.expression), (None, "b[4]"));
    }

    #[test]
    fn an_excerpt_keeps_the_start_of_the_mark() {
        let mut random = fastrand::Rng::with_seed(15);
        for _ in 0..2000 {
            let line: Vec<_> = (0..random.usize(1..400)).map(|_| random.alphabetic()).collect();
            let start = random.usize(..line.len());
            let end = random.usize(start + 1..=line.len());
            let (text, mark) = excerpt(&line, Some(start..end));
            let (first, length) = mark.map(|mark| (mark.0 as usize, mark.1 as usize)).unwrap();
            assert_eq!(text[first..][..length], String::from_iter(&line[start..][..length]));
            assert!(length > 0 && text.len() <= 3 * CONTEXT + 6);
        }
    }

    #[test]
    fn reads_the_names_in_line_markers() {
        let marker = line_marker(r#"# 3 "C:\\gr\303\266.h" 1"#);
        assert_eq!(marker, Some((3, r"C:\grö.h".into())));
    }
}
