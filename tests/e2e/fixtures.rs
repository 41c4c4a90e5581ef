//! Traces that released versions wrote still read as they did. See `tests/fixtures/README.md`.

use std::fs;
use std::path::PathBuf;

use cltap_test_support::{Sandbox, Value, files_under, json, repository};

/// The calls at each end of a trace that are compared in full.
const ENDS: usize = 50;

fn fixtures() -> Vec<PathBuf> {
    let mut files = files_under(&repository().join("tests/fixtures"));
    files.retain(|file| file.extension().is_some_and(|extension| extension == "cltap"));
    assert!(files.len() >= 5);
    files
}

fn outline(sandbox: &Sandbox) -> Value {
    sandbox.cltap("dump --full t.cltap").run().exits(0).says(" on example: ");
    let mut calls = sandbox.calls("t.cltap");
    let count = calls.len();
    calls.drain(ENDS.min(count)..count.saturating_sub(ENDS).max(ENDS.min(count)));
    let report = sandbox.cltap("check --format json t.cltap").run().json();
    let brief = |f: &Value| json!([f["severity"], f["id"], f["count"], f["calls"]]);
    let findings: Vec<_> = report["findings"].as_array().unwrap().iter().map(brief).collect();
    let stats = sandbox.cltap("stats --format json t.cltap").run().exits(0).json();
    json!({"count": count, "findings": findings, "calls": calls, "stats": stats})
}

/// `actual` may have more keys.
fn assert_covers(actual: &Value, expected: &Value, place: &str) {
    match (actual, expected) {
        (Value::Object(_), Value::Object(fields)) => fields
            .iter()
            .for_each(|(key, value)| assert_covers(&actual[key], value, &format!("{place}.{key}"))),
        (Value::Array(ours), Value::Array(items)) if ours.len() == items.len() => {
            (items.iter().enumerate())
                .for_each(|(at, item)| assert_covers(&ours[at], item, &format!("{place}[{at}]")))
        }
        _ => assert_eq!(actual, expected, "{place}"),
    }
}

/// A line for each call, finding and part of the figures.
fn layout(outline: &Value) -> String {
    let block = |value: &Value| {
        let line = |key: String, value: &Value| format!("\n  {key}{value}");
        match value {
            Value::Array(items) => {
                let lines: Vec<_> = items.iter().map(|item| line(String::new(), item)).collect();
                format!("[{}]", lines.join(","))
            }
            Value::Object(fields) => {
                let lines: Vec<_> =
                    fields.iter().map(|f| line(format!("{:?}: ", f.0), f.1)).collect();
                format!("{{{}}}", lines.join(","))
            }
            _ => value.to_string(),
        }
    };
    let parts = ["count", "findings", "calls", "stats"];
    format!("{{{}}}\n", parts.map(|key| format!("{key:?}: {}", block(&outline[key]))).join(",\n "))
}

#[test]
fn every_fixture_reads_as_it_did() {
    let mut written = Vec::new();
    for fixture in fixtures() {
        let (sandbox, expected) = (Sandbox::pocl(), fixture.with_extension("json"));
        fs::copy(&fixture, sandbox.path("t.cltap")).unwrap();
        let actual = outline(&sandbox);
        let Ok(text) = fs::read(&expected) else {
            fs::write(&expected, layout(&actual)).unwrap();
            written.push(expected);
            continue;
        };
        let place = expected.display().to_string();
        assert_covers(&actual, &serde_json::from_slice(&text).unwrap(), &place);
        sandbox.cltap("export t.cltap --format html -o report.html").run().exits(0);
        if fixture.ends_with("captured.cltap") {
            sandbox.cltap("replay t.cltap").run().exits(0).says("2 reads");
        }
    }
    assert!(written.is_empty(), "read these new files, then run this again: {written:#?}");
}
