//! The printed result: each figure beside its target, and then the tables of docs/performance.md.

use crate::figure::Figure;
use std::fmt::{self, Write};

pub const MIB: f64 = 1024.0 * 1024.0;

#[derive(Clone, Copy)]
pub enum Unit {
    Nanoseconds,
    Bytes,
    Ratio,
    CallsPerSecond,
}

/// With two digits that count, or three from 1.0 to 1.99, where targets for ratios lie.
fn rounded(value: f64) -> String {
    let decimals = match value.abs() {
        0.0 | 10.0.. => 0,
        2.0.. => 1,
        0.1.. => 2,
        _ => 3,
    };
    let text = format!("{value:.decimals$}");
    if decimals == 0 { text } else { text.trim_end_matches('0').trim_end_matches('.').into() }
}

impl Unit {
    /// As the documentation has it.
    pub fn brief(self, value: f64) -> String {
        let (scale, unit) = match (self, value.abs()) {
            (Self::Nanoseconds, ..1e3) => (1.0, " ns"),
            (Self::Nanoseconds, ..1e6) => (1e3, " µs"),
            (Self::Nanoseconds, ..1e9) => (1e6, " ms"),
            (Self::Nanoseconds, _) => (1e9, " s"),
            (Self::Bytes, ..1024.0) => (1.0, " B"),
            (Self::Bytes, ..MIB) => (1024.0, " KiB"),
            (Self::Bytes, _) => (MIB, " MiB"),
            (Self::Ratio, _) => (1.0, ""),
            (Self::CallsPerSecond, _) => (1e6, " M/s"),
        };
        rounded(value / scale) + unit
    }

    fn cell(self, figure: &Figure) -> String {
        figure.as_ref().map_or("not measured".into(), |&value| self.brief(value))
    }

    fn show(self, value: f64) -> String {
        match (self, value.abs()) {
            (Self::Nanoseconds, ..1e4) => format!("{value:.1} ns"),
            (Self::Nanoseconds, ..1e6) => format!("{:.2} µs", value / 1e3),
            (Self::Nanoseconds, _) => format!("{:.2} ms", value / 1e6),
            (Self::Bytes, ..1024.0) => format!("{value:.1} B"),
            (Self::Bytes, ..MIB) => format!("{:.1} KiB", value / 1024.0),
            (Self::Bytes, _) => format!("{:.1} MiB", value / MIB),
            (Self::Ratio, _) => format!("{value:.3} x"),
            (Self::CallsPerSecond, _) => format!("{:.2} M/s", value / 1e6),
        }
    }
}

#[derive(Clone, Copy)]
pub enum Target {
    AtMost(f64),
    AtLeast(f64),
}

enum Line {
    Heading(String),
    Row { label: String, figure: Figure, unit: Unit, target: Option<Target> },
}

#[derive(Default)]
pub struct Table {
    lines: Vec<Line>,
    section: &'static str,
    /// Markdown: the rows that are [`Table::listed`], and the grids.
    listed: String,
    grids: String,
}

impl Table {
    pub fn begin(&mut self, section: &'static str) {
        self.section = section;
    }

    /// Also puts the last row in the documentation's table, under this name.
    pub fn listed(&mut self, name: impl fmt::Display) {
        let Some(Line::Row { figure, unit, target, .. }) = self.lines.last() else { return };
        let goal = match *target {
            Some(Target::AtMost(limit)) => format!("≤ {} ", unit.brief(limit)),
            Some(Target::AtLeast(limit)) => format!("≥ {} ", unit.brief(limit)),
            None => String::new(),
        };
        let bold = if verdict(figure, *target) == MISSED { "**" } else { "" };
        let (section, value) = (self.section, unit.cell(figure));
        _ = writeln!(self.listed, "| `{section}` | {name} | {goal}| {bold}{value}{bold} |");
    }

    /// [`Table::listed`], if `is_listed`.
    pub fn listed_if(&mut self, is_listed: bool, name: impl fmt::Display) {
        if is_listed {
            self.listed(name);
        }
    }

    /// Starts a table of its own, with these titles between bars.
    pub fn grid(&mut self, titles: impl AsRef<str>) {
        let rule = "---|".repeat(titles.as_ref().split('|').count());
        _ = writeln!(self.grids, "\n| {} |\n|{rule}", titles.as_ref());
    }

    pub fn cells(&mut self, name: String, figures: &[(Figure, Unit)]) {
        let cells: Vec<_> = figures.iter().map(|(figure, unit)| unit.cell(figure)).collect();
        _ = writeln!(self.grids, "| {name} | {} |", cells.join(" | "));
    }

    pub fn heading(&mut self, text: impl Into<String>) {
        self.lines.push(Line::Heading(text.into()));
    }

    pub fn row(
        &mut self,
        label: impl Into<String>,
        figure: &Figure,
        unit: Unit,
        target: impl Into<Option<Target>>,
    ) -> &mut Table {
        self.lines.push(Line::Row {
            label: label.into(),
            figure: figure.clone(),
            unit,
            target: target.into(),
        });
        self
    }
}

const MISSED: &str = "MISSED";

fn verdict(figure: &Figure, target: Option<Target>) -> String {
    match (figure, target) {
        (Err(reason), _) => format!("not measured: {reason}"),
        (Ok(_), None) => String::new(),
        (Ok(value), Some(Target::AtMost(limit))) if *value <= limit => "met".into(),
        (Ok(value), Some(Target::AtLeast(limit))) if *value >= limit => "met".into(),
        (Ok(_), Some(_)) => MISSED.into(),
    }
}

impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for line in &self.lines {
            match line {
                Line::Heading(text) => writeln!(out, "\n{text}")?,
                Line::Row { label, figure, unit, target } => {
                    let value = figure.as_ref().map_or("-".into(), |&value| unit.show(value));
                    let goal = match *target {
                        Some(Target::AtMost(limit)) => format!("<= {}", unit.show(limit)),
                        Some(Target::AtLeast(limit)) => format!(">= {}", unit.show(limit)),
                        None => String::new(),
                    };
                    let verdict = verdict(figure, *target);
                    let row = format!("  {label:<44}{value:>12}  {goal:<14}{verdict}");
                    writeln!(out, "{}", row.trim_end())?;
                }
            }
        }
        if !self.listed.is_empty() {
            write!(
                out,
                "\n| Section | Figure | Target | Measured |\n|---|---|---|---|\n{}",
                self.listed
            )?;
        }
        out.write_str(&self.grids)
    }
}

#[cfg(test)]
mod tests {
    use super::{Table, Target::*, Unit, verdict};

    #[test]
    fn a_listed_row_is_bold_where_it_misses() {
        let mut table = Table::default();
        table.begin("calls");
        table.row("a", &Ok(1.026), Unit::Ratio, AtMost(1.02)).listed("one");
        table.row("b", &Ok(4.7e6), Unit::Nanoseconds, AtMost(20e6)).listed("two");
        table.row("c", &Err("absent".into()), Unit::Bytes, None).listed("three");
        assert_eq!(
            table.listed,
            "| `calls` | one | ≤ 1.02 | **1.03** |\n| `calls` | two | ≤ 20 ms | 4.7 ms |\n\
             | `calls` | three | | not measured |\n"
        );
    }

    #[test]
    fn only_a_measured_figure_can_meet_a_target() {
        assert_eq!(verdict(&Ok(2.0), Some(AtMost(2.0))), "met");
        assert_eq!(verdict(&Ok(2.1), Some(AtMost(2.0))), "MISSED");
        assert_eq!(verdict(&Ok(2.1), Some(AtLeast(2.0))), "met");
        assert_eq!(verdict(&Ok(1.9), Some(AtLeast(2.0))), "MISSED");
        assert_eq!(verdict(&Ok(f64::NAN), Some(AtMost(2.0))), "MISSED");
        assert_eq!(verdict(&Err("absent".into()), Some(AtMost(2.0))), "not measured: absent");
    }
}
