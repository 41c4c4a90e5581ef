//! One HTML file with the findings, their calls and their pictures. It has no script, and loads
//! nothing.

mod pictures;

use std::collections::BTreeSet;
use std::fmt::{self, Display, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use cltap_hazards::{Checker, Evidence, Finding, Report, Severity, count};
use cltap_model::show::duration;
use cltap_trace::{Reader, Trace};

use crate::analysis::Explained;
use crate::index::Index;
use crate::{Host, Viewer, lock};

/// Calls shown on each side of one that a finding names.
const CONTEXT: u64 = 3;
/// Further findings of a trace get their own words only.
const MAX_ILLUSTRATED: usize = 20;

/// Displays as text, whatever it holds.
struct Text<T>(T);

impl<T: Display> Display for Text<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.to_string().chars().try_for_each(|character| match character {
            '<' | '>' | '&' | '"' | '\'' => write!(f, "&#{};", u32::from(character)),
            _ => f.write_char(character),
        })
    }
}

pub fn html_report(paths: &[PathBuf], host: &Host) -> Result<String> {
    let mut out = format!(
        "<!doctype html>\n<html lang=en><meta charset=utf-8>\n<meta http-equiv=Content-Security-Policy \
         content=\"default-src 'none'; style-src 'unsafe-inline'; img-src data:\">\n\
         <meta name=viewport content=\"width=device-width\">\n<title>cltap report</title>\n\
         <style>{}</style>\n",
        include_str!("report.css")
    );
    for path in paths {
        let mut viewer = Viewer::new(path, host.clone());
        viewer.write_report(&mut out).with_context(|| path.display().to_string())?;
    }
    Ok(out)
}

impl Viewer {
    fn write_report(&mut self, out: &mut String) -> Result<()> {
        let mut checker = Checker::new(Trace::open(&self.path)?, &self.host.suppressions)?;
        let reader = Reader::new(Trace::open(&self.path)?)?;
        let mut checked = lock(&self.analysis.checked);
        std::thread::scope(|scope| {
            scope.spawn(|| self.index = Index::of(reader).into());
            checked.finish(Ok(checker.finish(|_| {})));
        });
        let (Some(report), None) = (&checked.report, &checked.error) else {
            bail!(checked.error.take().unwrap_or_default());
        };
        writeln!(out, "<h1>{}: {}</h1>", Text(self.file_name()), report.tally())?;
        for line in report.summary() {
            writeln!(out, "<p class=dim>{}</p>", Text(line))?;
        }
        for (position, explained) in checked.findings.iter().enumerate() {
            write_finding(out, explained, report)?;
            if position < MAX_ILLUSTRATED {
                if explained.finding.severity > Severity::Note {
                    self.write_pictures(out, &explained.finding)?;
                }
                self.write_calls(out, &explained.finding)?;
            }
            let id = explained.finding.id;
            let text = Text(explained.explanation);
            writeln!(
                out,
                "<details><summary>About {id}</summary><pre>{text}</pre></details></section>"
            )?;
        }
        Ok(())
    }

    fn write_calls(&self, out: &mut String, finding: &Finding) -> Result<()> {
        let around = |&seq: &u64| seq.saturating_sub(CONTEXT)..=seq.saturating_add(CONTEXT);
        let calls: BTreeSet<_> = finding.calls.iter().take(50).flat_map(around).collect();
        let open = if finding.severity > Severity::Note { " open" } else { "" };
        write!(out, "<details{open}><summary>The calls around it</summary><table class=calls>")?;
        let mut last = None;
        let index = self.index();
        for row in index.rows(calls)? {
            if last.is_some_and(|last| last + 1 < row.seq) {
                out.push_str("<tr><td>⋮");
            }
            last = Some(row.seq);
            let class = if finding.calls.contains(&row.seq) { " class=named" } else { "" };
            let seq = index.numbering.number(row.seq);
            let thread = row.thread;
            let time = duration(row.start);
            let text = Text(row.text);
            writeln!(out, "<tr{class}><td>#{seq}<td>t{thread}<td>{time}<td>{text}")?;
        }
        Ok(writeln!(out, "</table></details>")?)
    }
}

fn write_finding(out: &mut String, explained: &Explained, report: &Report) -> fmt::Result {
    let Finding { id, severity, message, evidence, remarks, cause, advice, .. } =
        &explained.finding;
    let times = Some(explained.finding.count).filter(|&times| times > 1);
    let times = times.map(|times| format!(" ({} times)", count(times))).unwrap_or_default();
    writeln!(
        out,
        "<section class={severity}><h2><b>{severity}[{id}]</b> {}{times}</h2><table>",
        Text(message)
    )?;
    for Evidence { call, thread, text, place, in_kernel, .. } in evidence {
        if let Some(line) = in_kernel {
            write!(
                out,
                "<tr><td colspan=3><pre class=excerpt>{}</pre>",
                Text(line.excerpt(text).join("\n"))
            )?;
            continue;
        }
        let call = report.numbering.number(*call);
        write!(out, "<tr><td>#{call}<td>thread {thread}<td>{}", Text(text))?;
        if let Some(place) = place {
            write!(out, "<div class=dim>at {}</div>", Text(place))?;
        }
    }
    out.push_str("</table>\n");
    for remark in remarks {
        writeln!(out, "<p>{}</p>", Text(remark))?;
    }
    if !cause.text.is_empty() {
        writeln!(out, "<p><b>Cause:</b> {}</p>", Text(&cause.text))?;
    }
    if let Some(advice) = advice {
        writeln!(out, "<p><b>Try:</b> {}</p>", Text(advice))?;
    }
    for fix in &explained.workarounds {
        let name = fix.name;
        let command = Text(&report.command);
        let summary = Text(fix.summary);
        write!(out, "<p><b>Try:</b> <code>cltap run --fix {name} -- {command}</code>")?;
        writeln!(out, "<br><span class=dim>{summary}</span></p>")?;
    }
    Ok(())
}
