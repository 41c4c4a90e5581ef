//! Findings as SARIF 2.1.0, which code scanning services and editors read.

use std::fmt::Write;

use cltap_hazards::{Evidence, Finding, HAZARDS, Hazard, KernelChecks, Report, fold};
use serde_json::{Value, json};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

/// One run for all the traces. `failures` say why some could not be checked.
pub fn log(reports: &[(String, Report)], failures: &[String]) -> Value {
    let results = fold(reports.iter().map(|named| &named.1)).into_iter().map(|one| {
        let (trace, report) = &reports[one.reports[0]];
        let mut result = result(&one.finding, trace, report);
        result["properties"]["traces"] = one.reports.iter().map(|&i| &*reports[i].0).collect();
        result
    });
    let notification = |level, text: &str| json!({"level": level, "message": message(text)});
    let mut notifications: Vec<_> =
        failures.iter().map(|text| notification("error", text)).collect();
    for (trace, report) in reports {
        let gaps = report.kernel_checks.iter().filter(|checks| !checks.is_whole());
        let lines = gaps.flat_map(KernelChecks::summary);
        notifications
            .extend(lines.map(|line| notification("warning", &format!("{trace}: {line}"))));
    }
    json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "cltap",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": HAZARDS.iter().copied().map(rule).collect::<Value>(),
            }},
            "invocations": [{
                "executionSuccessful": failures.is_empty(),
                "toolExecutionNotifications": notifications,
            }],
            "results": results.collect::<Value>(),
        }],
    })
}

fn rule(hazard: &Hazard) -> Value {
    json!({
        "id": hazard.id,
        "shortDescription": {"text": hazard.summary},
        "help": {"text": hazard.explanation, "markdown": hazard.explanation},
    })
}

fn result(finding: &Finding, trace: &str, report: &Report) -> Value {
    let fixes =
        finding.fixes.iter().map(|fix| format!("cltap run --fix {fix} -- {}", report.command));
    let lines = [finding.message.clone()]
        .into_iter()
        .chain(finding.remarks.iter().cloned())
        .chain((!finding.cause.text.is_empty()).then(|| format!("Cause: {}", finding.cause)))
        .chain(finding.advice.iter().cloned().chain(fixes).map(|way| format!("Try: {way}")));
    let mut locations = finding.evidence.iter().enumerate().map(|(id, e)| location(id, e, trace));
    let first = locations.next().unwrap_or_else(|| json!({"physicalLocation": file(trace)}));
    json!({
        "ruleId": finding.id,
        "ruleIndex": HAZARDS.iter().position(|hazard| hazard.id == finding.id),
        "level": finding.severity,
        "message": message(&lines.collect::<Vec<_>>().join("\n")),
        "analysisTarget": {"uri": uri(trace)},
        "occurrenceCount": finding.count,
        "locations": [first],
        "relatedLocations": locations.collect::<Value>(),
        "properties": {"calls": finding.calls, "workarounds": finding.fixes},
    })
}

/// The call's source line, or the trace where the program has no symbols.
fn location(id: usize, evidence: &Evidence, trace: &str) -> Value {
    let Evidence { call, thread, in_kernel, .. } = evidence;
    let text =
        in_kernel.as_ref().map_or(evidence.text.clone(), |line| line.with_label(&evidence.text));
    // A source that the program gave as a string has no file to point to.
    let (path, line) = match in_kernel
        .as_ref()
        .filter(|line| !line.kernel_file.starts_with("program#"))
    {
        Some(line) => (Some(&line.kernel_file), Some(line.kernel_line)),
        // Nor has Python's `<string>`.
        None if evidence.file.as_ref().is_some_and(|file| file.starts_with('<')) => (None, None),
        None => (evidence.file.as_ref(), evidence.line),
    };
    let mut physical = file(path.map_or(trace, String::as_str));
    if let Some(line) = line.filter(|&line| line > 0) {
        physical["region"] = json!({"startLine": line});
    }
    let place = evidence.place.as_ref().map(|place| format!(", at {place}")).unwrap_or_default();
    json!({
        "id": id,
        "physicalLocation": physical,
        "message": message(&format!("#{call}, thread {thread}{place}: {text}")),
    })
}

fn file(path: &str) -> Value {
    json!({"artifactLocation": {"uri": uri(path)}})
}

/// In a message, braces would make placeholders and brackets links.
fn message(text: &str) -> Value {
    json!({"text": text.replace('{', "{{").replace('}', "}}").replace("](", "] (")})
}

/// Relative for a file under the current folder, which is how services match it to a repository.
fn uri(path: &str) -> String {
    let path = std::path::Path::new(path);
    let here = std::env::current_dir().unwrap_or_default();
    let path = path.strip_prefix(here).unwrap_or(path).to_string_lossy().replace('\\', "/");
    let (mut uri, rest) = match path.as_bytes() {
        [b'/', ..] => ("file://".to_owned(), &path[..]),
        [drive, b':', b'/', ..] if drive.is_ascii_alphabetic() => {
            (format!("file:///{}", &path[..2]), &path[2..])
        }
        _ => (String::new(), &path[..]),
    };
    for byte in rest.bytes() {
        if byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
            uri.push(byte.into())
        } else {
            _ = write!(uri, "%{byte:02X}");
        }
    }
    uri
}

#[test]
fn paths_become_uris() {
    assert_eq!(uri("/no where/é#.c"), "file:///no%20where/%C3%A9%23.c");
    assert_eq!(uri(r"C:\src\a.c"), "file:///C:/src/a.c");
    assert_eq!(uri("javascript:a.c"), "javascript%3Aa.c");
    assert_eq!(uri(std::env::current_dir().unwrap().join("a.c").to_str().unwrap()), "a.c");
}
