//! How soon `cltap view` answers the page's questions on large traces, and its memory.

use crate::figure::Measured;
use crate::harness::Harness;
use crate::process::ensure_not_interrupted;
use crate::table::Target::AtMost;
use crate::table::{MIB, Table, Unit};
use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

/// Each action is timed at this many places in the trace, and the slowest counts.
const PLACES: u64 = 16;
const ACTIONS: [&str; 4] = ["a jump", "a step", "a zoom", "a filter's first page"];
const FILTERS: [&str; 5] =
    ["errors=true", "function=Wait", "thread=1", "object=mem%2340", "text=queue%239"];

struct Server {
    child: Child,
    host: String,
    token: String,
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

impl Server {
    fn start(mut command: Command) -> Result<Server> {
        let child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let (mut server, mut line) =
            (Server { child, host: String::new(), token: String::new() }, String::new());
        BufReader::new(server.child.stdout.take().context("no pipe")?).read_line(&mut line)?;
        let parts = line.trim().strip_prefix("http://").and_then(|rest| rest.split_once('/'));
        let (host, token) = parts.context("cltap view printed no address")?;
        (server.host, server.token) = (host.into(), token.into());
        Ok(server)
    }

    fn ask(&self, question: &str) -> Result<Value> {
        ensure_not_interrupted()?;
        let Server { host, token, .. } = self;
        let (mut stream, mut response) = (TcpStream::connect(host)?, String::new());
        stream.write_all(
            format!("GET /{token}api/{question} HTTP/1.1\r\nHost: {host}\r\n\r\n").as_bytes(),
        )?;
        stream.read_to_string(&mut response)?;
        ensure!(response.starts_with("HTTP/1.1 200"), "{question}: {response}");
        Ok(serde_json::from_str(response.split_once("\r\n\r\n").context("no body")?.1)?)
    }

    fn await_status(&self, is_ready: impl Fn(&Value) -> bool) -> Result<Value> {
        loop {
            let status = self.ask("status")?;
            ensure!(status["error"].is_null(), "{}", status["error"]);
            if is_ready(&status) {
                return Ok(status);
            }
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// Asks one after another what the page asks at once.
    fn time(&self, questions: &[String]) -> Result<f64> {
        let start = Instant::now();
        questions.iter().try_for_each(|question| self.ask(question).map(drop))?;
        Ok(start.elapsed().as_nanos() as f64)
    }

    fn peak_bytes(&self) -> Result<f64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id()))?;
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
        Ok(peak.context("no VmHWM")?.trim().parse::<f64>()? * 1024.0)
    }
}

struct Figures {
    first_screen: f64,
    whole: f64,
    actions: [f64; ACTIONS.len()],
    peak_bytes: f64,
}

fn list(filter: &str, seq: u64) -> [String; 2] {
    [true, false].map(|back| format!("calls?{filter}&from={seq}&count=100&back={back}"))
}

fn jump(seq: u64) -> Vec<String> {
    [list("", seq), [format!("call?seq={seq}"), format!("state?seq={seq}")]].concat()
}

/// The server, once it has answered what the first screen asks.
fn open(command: Command) -> Result<Server> {
    let server = Server::start(command)?;
    let status = server.await_status(|status| !status["range"].is_null())?;
    server.time(&jump(1))?;
    server.ask(&format!("timeline?from=0&to={}&width=1150", status["duration"]))?;
    Ok(server)
}

/// Its time, and the peak memory by then.
pub fn first_screen(command: Command) -> Result<(f64, f64)> {
    let start = Instant::now();
    let server = open(command)?;
    Ok((start.elapsed().as_nanos() as f64, server.peak_bytes()?))
}

fn figures(command: Command) -> Result<Figures> {
    let start = Instant::now();
    let server = open(command)?;
    let first_screen = start.elapsed().as_nanos() as f64;
    let status = server
        .await_status(|status| status["progress"].is_null() && status["checking"] == false)?;
    let whole = start.elapsed().as_nanos() as f64;

    let (calls, duration) =
        status["range"][1].as_u64().zip(status["duration"].as_u64()).context("no calls")?;
    let mut actions = [0.0_f64; ACTIONS.len()];
    for place in 0..PLACES {
        let (seq, length) = (1 + calls / PLACES * place, duration >> place);
        let from = (duration - length) / 2;
        let step = [format!("calls?from={}&count=1", seq + 1), format!("call?seq={}", seq + 1)];
        let zoom = [format!("timeline?from={from}&to={}&width=1150", from + length)];
        let [earlier, later] = list(FILTERS[place as usize % FILTERS.len()], seq);
        // The page shows a search's progress, so each direction is a page of its own.
        let filter = [if place % 2 == 0 { earlier } else { later }];
        for (slowest, questions) in actions.iter_mut().zip([&jump(seq)[..], &step, &zoom, &filter])
        {
            *slowest = slowest.max(server.time(questions)?);
        }
    }
    Ok(Figures { first_screen, whole, actions, peak_bytes: server.peak_bytes()? })
}

pub fn measure(harness: &Harness, table: &mut Table) {
    for calls in &harness.options.view_calls {
        table.heading(format!("viewer: the server on a mix of {calls} calls"));
        let measure = || -> Measured<Figures> {
            let recording =
                harness.record(harness.attach_mode(), &format!("mix --calls {calls}"))?;
            harness.attempt(figures(harness.cltap()?.view(&recording)))
        };
        let figures = measure();
        let figure = |pick: &dyn Fn(&Figures) -> f64| Ok(pick(figures.as_ref()?));
        table
            .row("first screen", &figure(&|f| f.first_screen), Unit::Nanoseconds, AtMost(1e9))
            .listed(format!(
                "the server's answer for the first screen of {} million calls",
                calls.get() as f64 / 1e6
            ));
        table
            .row("all indexed and checked", &figure(&|f| f.whole), Unit::Nanoseconds, None)
            .listed("everything indexed and checked");
        for (position, action) in ACTIONS.iter().enumerate() {
            let slowest = figure(&|f| f.actions[position]);
            table.row(format!("{action}, slowest"), &slowest, Unit::Nanoseconds, AtMost(1e8));
        }
        let slowest = figure(&|f| f.actions.into_iter().fold(0.0, f64::max));
        table
            .row("the slowest of those", &slowest, Unit::Nanoseconds, AtMost(1e8))
            .listed("its slowest jump, step, zoom or filter");
        table
            .row("peak memory", &figure(&|f| f.peak_bytes), Unit::Bytes, AtMost(512.0 * MIB))
            .listed("peak memory");
    }
}
