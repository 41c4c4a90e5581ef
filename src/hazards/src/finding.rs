//! A finding, and how it reads.

use std::fmt::{self, Write};

use cltap_model::{CallRef, Program};
use serde::Serialize;

use crate::words::count;
use crate::{Announced, Cause};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub enum Severity {
    /// Legal, and worth knowing.
    #[default]
    Note,
    /// Known to break on some drivers, or very likely a bug.
    Warning,
    /// It broke the rules, or it went wrong in this run.
    Error,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["note", "warning", "error"][*self as usize])
    }
}

/// One call's part in a finding.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Evidence {
    pub call: u64,
    pub thread: u32,
    pub function: &'static str,
    pub text: String,
    /// Where the call was made, as far as the program's symbols tell.
    pub place: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
    /// With `--stacks`: `place`, and then its callers.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(feature = "typescript", ts(as = "Option<Vec<String>>", optional))]
    pub stack: Vec<String>,
    /// The line that `text` is about, if that is in the kernel which the call launches.
    #[serde(flatten)]
    #[cfg_attr(feature = "typescript", ts(skip))]
    pub in_kernel: Option<KernelLine>,
    #[serde(skip)]
    pub(crate) caller: u64,
    #[serde(skip)]
    pub(crate) stack_number: u32,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct KernelLine {
    pub kernel: String,
    /// A header, what `#line` names, or else the program, such as `program#1`.
    pub kernel_file: String,
    pub kernel_line: u32,
    pub kernel_text: String,
    /// The first character of `kernel_text` that is meant, from 0, and how many are.
    pub kernel_mark: Option<(u32, u32)>,
}

impl KernelLine {
    /// On one line.
    pub fn with_label(&self, label: &str) -> String {
        format!("{}:{}: {} ({label})", self.kernel_file, self.kernel_line, self.kernel_text)
    }

    /// On two lines, the second of which points into the first.
    pub fn excerpt(&self, label: &str) -> [String; 2] {
        let lead = format!("{}:{}   ", self.kernel_file, self.kernel_line);
        let (start, length) = self.kernel_mark.unwrap_or((0, 1));
        let indent = " ".repeat(lead.chars().count() + start as usize);
        [lead + &self.kernel_text, format!("{indent}{} {label}", "^".repeat(length as usize))]
    }
}

/// All text in it is safe to print.
#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Finding {
    pub id: &'static str,
    pub severity: Severity,
    pub message: String,
    /// How often it happened; the details are the first time's.
    pub count: u64,
    /// The calls of `evidence`, in order.
    pub calls: Vec<u64>,
    pub fixes: Vec<&'static str>,
    /// The workaround that kept this bug of the program's from the driver.
    pub worked_around_by: Option<&'static str>,
    /// Whose fault it is by the specification, or that the trace cannot tell.
    #[cfg_attr(feature = "typescript", ts(as = "String"))]
    pub cause: Cause,
    /// For a note of a failed call: the cause, if the program has not expected the failure.
    #[serde(skip)]
    pub cause_if_unexpected: Option<Cause>,
    /// What to change in the program.
    pub advice: Option<String>,
    pub evidence: Vec<Evidence>,
    /// Lines that belong to no call.
    pub remarks: Vec<String>,
    /// What [`crate::Checker::announce`] has given of it.
    #[serde(skip)]
    pub announced: Option<Announced>,
    /// A note that is printed unasked: it bears on an error or a warning, or tells of a hang.
    #[serde(skip)]
    pub(crate) comes_forward: bool,
    /// [`Finding::wording`], if a checkpoint gave it.
    #[serde(skip)]
    pub(crate) kept_wording: Option<u64>,
}

impl Finding {
    /// Adds a call and what it did. The first is where the hazard showed.
    pub(crate) fn call(
        &mut self,
        call: impl Into<CallRef>,
        text: impl Into<String>,
    ) -> &mut Finding {
        let CallRef { seq, thread, function, caller, stack } = call.into();
        let function = function.name.as_str();
        let text = text.into();
        self.evidence.push(Evidence {
            call: seq,
            thread,
            function,
            text,
            place: None,
            file: None,
            line: None,
            stack: Vec::new(),
            in_kernel: None,
            caller,
            stack_number: stack,
        });
        if let Err(position) = self.calls.binary_search(&seq) {
            self.calls.insert(position, seq);
        }
        self
    }

    /// Adds a line of the kernel that `launch` runs, and what happened there.
    pub(crate) fn in_kernel(
        &mut self,
        launch: CallRef,
        line: KernelLine,
        text: String,
    ) -> &mut Finding {
        if let Some(evidence) = self.call(launch, text).evidence.last_mut() {
            evidence.in_kernel = Some(line);
        }
        self
    }

    pub(crate) fn says(&mut self, message: impl Into<String>) -> &mut Finding {
        self.message = message.into();
        self
    }

    pub(crate) fn remark(&mut self, text: impl Into<String>) -> &mut Finding {
        self.remarks.push(text.into());
        self
    }

    pub(crate) fn cause(&mut self, cause: Cause) -> &mut Finding {
        self.cause = cause;
        self
    }

    pub(crate) fn advise(&mut self, advice: impl Into<String>) -> &mut Finding {
        self.advice = Some(advice.into());
        self
    }

    /// Replaces the hazard's usual workarounds.
    pub(crate) fn fixes(&mut self, fixes: &[&'static str]) -> &mut Finding {
        self.fixes = fixes.into();
        self
    }

    /// Says so if `fix` has shielded the driver; the bug is in the program all the same.
    pub(crate) fn is_contained_by(&mut self, fix: &'static str, program: &Program) -> &mut Finding {
        if program.is_mended_by(fix) {
            self.worked_around_by = Some(fix);
            self.remark(format!("{fix} kept this from the driver in this run"));
        }
        self
    }

    /// Whether it is printed without `--notes`, and while the program runs.
    pub fn is_urgent(&self) -> bool {
        self.severity > Severity::Note || self.comes_forward
    }

    /// The call in which the hazard showed.
    pub(crate) fn shown_in(&self) -> Option<u64> {
        self.evidence.first().map(|first| first.call)
    }

    /// How other lines name it: `leak at #12`.
    pub(crate) fn reference(&self) -> String {
        self.shown_in().map_or(self.id.into(), |call| format!("{} at #{call}", self.id))
    }

    pub fn headline(&self) -> String {
        let times =
            if self.count > 1 { format!(" ({} times)", count(self.count)) } else { String::new() };
        format!("{}[{}]: {}{times}", self.severity, self.id, self.message)
    }

    /// The whole finding, or what has changed since it was announced. `command` is the program's
    /// command line, quoted for a shell.
    pub fn text(&self, command: &str) -> String {
        if let Some(announced) = &self.announced {
            return announced.update(self, None, command);
        }
        self.headline() + "\n" + &self.details(command)
    }

    /// The lines below the headline.
    pub(crate) fn details(&self, command: &str) -> String {
        let mut out = String::new();
        let width = self.calls.last().map_or(0, |last| last.to_string().len());
        for Evidence { call, thread, text, place, stack, in_kernel, .. } in &self.evidence {
            if let Some(line) = in_kernel {
                _ = writeln!(out, "  {}", line.excerpt(text).join("\n  "));
                continue;
            }
            let lead = format!("  #{call:<width$}  thread {thread}  ");
            _ = writeln!(out, "{lead}{text}");
            if let Some(place) = place {
                _ = writeln!(out, "{:1$}at {place}", "", lead.len());
            }
            for frame in stack.iter().skip(1) {
                _ = writeln!(out, "{:1$}by {frame}", "", lead.len());
            }
        }
        for remark in &self.remarks {
            _ = writeln!(out, "  {remark}");
        }
        if !self.cause.text.is_empty() {
            _ = writeln!(out, "  cause: {}", self.cause);
        }
        let fixes = self.fixes.iter().map(|fix| format!("cltap run --fix {fix} -- {command}"));
        for (index, way) in self.advice.iter().cloned().chain(fixes).enumerate() {
            _ = writeln!(out, "  {}   {way}", if index == 0 { "try:" } else { "or: " });
        }
        out
    }
}
