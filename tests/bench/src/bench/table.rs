//! The printed result: each figure beside its target.

use crate::figure::Figure;
use std::fmt;

pub const MIB: f64 = 1024.0 * 1024.0;

#[derive(Clone, Copy)]
pub enum Unit {
    Nanoseconds,
    Bytes,
    Ratio,
    CallsPerSecond,
}

impl Unit {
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
pub struct Table(Vec<Line>);

impl Table {
    pub fn heading(&mut self, text: impl Into<String>) {
        self.0.push(Line::Heading(text.into()));
    }

    pub fn row(
        &mut self,
        label: impl Into<String>,
        figure: &Figure,
        unit: Unit,
        target: impl Into<Option<Target>>,
    ) {
        self.0.push(Line::Row {
            label: label.into(),
            figure: figure.clone(),
            unit,
            target: target.into(),
        });
    }
}

fn verdict(figure: &Figure, target: Option<Target>) -> String {
    match (figure, target) {
        (Err(reason), _) => format!("not measured: {reason}"),
        (Ok(_), None) => String::new(),
        (Ok(value), Some(Target::AtMost(limit))) if *value <= limit => "met".into(),
        (Ok(value), Some(Target::AtLeast(limit))) if *value >= limit => "met".into(),
        (Ok(_), Some(_)) => "MISSED".into(),
    }
}

impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for line in &self.0 {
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
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::{Target::*, verdict};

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
