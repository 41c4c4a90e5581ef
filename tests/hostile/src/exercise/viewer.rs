//! Asks the viewer what its page would, and what only a confused page would. Never replays.

use std::collections::BTreeSet;
use std::sync::Arc;

use cltap_replay::Replayer;
use cltap_viewer::{Host, Viewer};
use serde_json::Value;

use super::{Specimen, dump_notes};

struct Page {
    viewer: Arc<Viewer>,
    random: fastrand::Rng,
    answered: BTreeSet<&'static str>,
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

impl Page {
    /// Gives null for a refusal, and for bytes that are no JSON.
    fn ask(&mut self, what: &'static str, query: String) -> Value {
        let answer = self.viewer.ask(&format!("api/{what}"), &query.replace('#', "%23"));
        let Ok(body) = answer else { return Value::Null };
        self.answered.insert(what);
        match what {
            "bytes" | "picture" => Value::Null,
            _ => serde_json::from_slice(&body).unwrap(),
        }
    }

    /// Mostly one from `low` to `high`, and now and then one at or past an edge.
    fn number(&mut self, low: u64, high: u64) -> u64 {
        match self.random.u8(..8) {
            0 => self.random.choice([0, high, high.saturating_add(1), 1 << 31, u64::MAX]).unwrap(),
            _ => self.random.u64(low..=high.max(low)),
        }
    }

    fn look_at_calls(&mut self, seq: u64, object: &str) {
        let filters = [
            String::new(),
            "errors=true".into(),
            "thread=1&function=clEnqueue*".into(),
            "kernel=*&text=mem".into(),
            format!("object={object}"),
            format!("follows={object}"),
        ];
        let (filter, back) = (self.random.choice(filters).unwrap(), self.random.bool());
        self.ask("calls", format!("from={seq}&count=50&back={back}&{filter}"));
        self.ask("call", format!("seq={seq}"));
        self.ask("state", format!("seq={seq}"));
    }

    fn look_at_data(&mut self, seq: u64) {
        let objects = self.ask("captures", format!("seq={seq}"))["objects"].take();
        let Some(object) = self.random.choice(items(&objects)).and_then(Value::as_str) else {
            return;
        };
        let pieces = self.ask("captures", format!("seq={seq}&object={object}"))["pieces"].take();
        let [Some(piece), Some(other)] = [(); 2].map(|()| self.random.choice(items(&pieces)))
        else {
            return;
        };
        let mut sources = format!("source={object}/{}", piece["number"]);
        let offset = self.number(0, 1024);
        self.ask("bytes", format!("{sources}&offset={offset}&length=256"));

        if self.random.bool() {
            sources += &format!("&against={object}/{}", other["number"]);
        }
        if self.random.bool() {
            sources += if self.random.bool() { "&way=read" } else { "&way=written" };
            for pitch in ["given_row", "given_slice", "used_row", "used_slice"] {
                sources += &format!("&{pitch}={}", self.number(1, 256));
            }
        }
        let (x, y, slice) = (self.number(0, 8), self.number(0, 8), self.number(0, 0));
        let place = format!("{sources}&x={x}&y={y}&slice={slice}&channels=RGBA&low=0&high=255");
        let step = self.number(1, 2);
        self.ask("picture", format!("{place}&width=16&height=16&step={step}"));
        self.ask("survey", place.clone());
        self.ask("pixel", place);
    }
}

/// The viewer's queries and the HTML report. Gives the queries that got an answer.
pub fn viewer(specimen: &Specimen) -> BTreeSet<&'static str> {
    let replayer = Arc::new(Replayer::new("never-run".into(), Vec::new()));
    let host = Host { suppressions: Vec::new(), replayer, describe_note: dump_notes::describe };
    if let Ok(report) = cltap_viewer::html_report(&[specimen.path()], &host) {
        assert!(!report.contains("<script"), "{report}");
    }
    let Ok(viewer) = Viewer::read(&specimen.path(), host) else { return BTreeSet::new() };
    // The same trace gets the same questions.
    let bytes = std::fs::read(specimen.path()).unwrap();
    let random = fastrand::Rng::with_seed(bytes.into_iter().map(u64::from).sum());
    let mut page = Page { viewer, random, answered: BTreeSet::new() };

    let status = page.ask("status", String::new());
    page.ask("findings", String::new());
    page.ask("marks", String::new());
    let number = |value: &Value| value.as_u64().unwrap_or(0);
    let ([first, last], duration) =
        ([0, 1].map(|end| number(&status["range"][end])), number(&status["duration"]));
    page.ask("timeline", format!("from=0&to={duration}&width=800"));
    page.ask("timeline", format!("from=0&to={}&width=1", u64::MAX));
    for kind in items(&status["kinds"]) {
        let object = format!("{}#{}", kind[0].as_str().unwrap(), page.number(1, number(&kind[1])));
        for what in ["objects", "lives", "source"] {
            page.ask(what, format!("object={object}"));
        }
        let (seq, from) = (page.number(first, last), page.number(0, duration));
        page.look_at_calls(seq, &object);
        page.look_at_data(seq);
        let (to, width) = (page.number(from, duration), page.number(1, 2000));
        page.ask("timeline", format!("from={from}&to={to}&width={width}"));
    }
    page.answered
}
