//! Columns of text that fit a terminal.

use std::fmt::Write;

use cltap_hazards::count;

use super::names::shorten;

const WIDTH: usize = 100;
/// A table shows this many rows, unless it is asked for in full.
const ROWS: usize = 12;

/// Cuts text in its middle: generated names differ at either end.
pub fn fit(text: &str, width: usize) -> String {
    let characters: Vec<_> = text.chars().collect();
    if characters.len() <= width {
        return text.into();
    }
    let kept = width.saturating_sub(2);
    let head = &characters[..kept - kept / 2];
    let tail = &characters[characters.len() - kept / 2..];
    head.iter().chain(&['.', '.']).chain(tail).collect()
}

/// Appends a blank line and a table, unless it has no rows. The first column is a name, and gives
/// way to the others, which are set right.
pub fn table(out: &mut String, titles: &[&str], mut rows: Vec<Vec<String>>, full: bool) {
    if rows.is_empty() {
        return;
    }
    let left_out = if full || rows.len() <= ROWS + 1 { 0 } else { rows.len() - ROWS };
    rows.truncate(rows.len() - left_out);
    rows.insert(0, titles.iter().map(|&title| title.into()).collect());
    let widest = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let mut widths: Vec<_> = (0..titles.len()).filter_map(widest).collect();
    let others: usize = widths[1..].iter().map(|width| width + 2).sum();
    let room = if full { usize::MAX } else { WIDTH.saturating_sub(others).max(12) };
    let names: Vec<_> = rows[1..].iter().map(|row| &*row[0]).collect();
    let names = shorten(&names, room - 2).into_iter().map(|name| format!("  {name}"));
    let names: Vec<_> = std::iter::once(fit(titles[0], room)).chain(names).collect();
    let longest = names.iter().map(|name| name.chars().count()).max();
    widths[0] = longest.unwrap_or(0).min(room).min(WIDTH);
    for (name, row) in names.iter().zip(&rows) {
        let mut line = format!("{name:0$}", widths[0]);
        for (cell, width) in row.iter().zip(&widths).skip(1) {
            _ = write!(line, "  {cell:>width$}");
        }
        out.extend(["\n", line.trim_end()]);
    }
    out.push('\n');
    if left_out > 0 {
        _ = writeln!(out, "  and {} more; --full lists them", count(left_out as u64));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_names_and_long_tables_are_shortened() {
        let row = |index| vec![format!("{}{index}", "é".repeat(300)), "1".into()];
        let mut out = String::new();
        table(&mut out, &["name", "calls"], (0..30).map(row).collect(), false);
        assert!(out.lines().all(|line| line.chars().count() <= WIDTH), "{out}");
        assert!(out.contains("é..é") && out.contains("é11      1\n  and 18 more"), "{out}");
    }
}
