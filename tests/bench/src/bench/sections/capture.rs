//! What `--capture` costs, and how long a replay takes.

use std::io::Write;
use std::process::Command;
use std::time::Instant;

use crate::figure::{Figure, best_of, minus, ratio};
use crate::harness::Harness;
use crate::process;
use crate::programs::FFMPEG;
use crate::recorders::{Recorder::Untraced, Recording};
use crate::table::Target::{AtLeast, AtMost};
use crate::table::{MIB, Table, Unit};

/// Uploads in a timed run: few enough that the page cache takes them in on both sides.
const UPLOADS: u64 = 200;

pub fn measure(harness: &Harness, table: &mut Table) {
    intake(harness, table);
    real_program(harness, table);
    let (bytes, launches) = (harness.options.transfer_bytes, harness.options.launches);
    replay(harness, table, "tiny launches", &format!("launch --launches {launches}"));
    replay(
        harness,
        table,
        "a mix of small calls",
        &format!("mix --calls {}", harness.options.calls),
    );
    replay(
        harness,
        table,
        "large uploads",
        &format!("upload --transfers {UPLOADS} --bytes {bytes}"),
    );
    memory(harness, table);
}

fn capture(harness: &Harness, mode: &str) -> Result<Recording, String> {
    harness.record_with(harness.attach_mode(), &["--capture"], mode)
}

fn plain_write_ns(bytes: usize) -> anyhow::Result<f64> {
    let (mut file, data) = (tempfile::tempfile()?, vec![1; bytes]);
    let start = Instant::now();
    (0..UPLOADS).try_for_each(|_| file.write_all(&data))?;
    Ok(start.elapsed().as_nanos() as f64 / UPLOADS as f64)
}

fn intake(harness: &Harness, table: &mut Table) {
    let bytes = harness.options.transfer_bytes;
    let mode = format!("upload --transfers {UPLOADS} --bytes {bytes}");
    let cases: [&dyn Fn() -> Figure; 4] = [
        &|| harness.attempt(plain_write_ns(bytes.get() as usize)),
        &|| Ok(harness.record(Untraced, &mode)?.outcome.step_ns),
        &|| Ok(capture(harness, &mode)?.outcome.step_ns),
        &|| Ok(capture(harness, &format!("{mode} --repeat"))?.outcome.step_ns),
    ];
    let times = best_of(harness.options.rounds.get(), &cases, |case| case());
    let [new, repeated] = [2, 3].map(|case| minus(&times[case], &times[1]));
    table.heading(format!("capture: taking in an upload of {bytes} bytes"));
    table.row("a plain write to a file", &times[0], Unit::Nanoseconds, None);
    table.row("new data adds", &new, Unit::Nanoseconds, None);
    table.row("repeated data adds", &repeated, Unit::Nanoseconds, None);
    table
        .row("speed: new / plain write", &ratio(&times[0], &new), Unit::Ratio, AtLeast(0.5))
        .listed("speed on new data, over a plain write to a file");
    table
        .row("speed: repeated / new", &ratio(&new, &repeated), Unit::Ratio, AtLeast(1.0))
        .listed("speed on repeated data, over new");
}

fn real_program(harness: &Harness, table: &mut Table) {
    let mut capture = Err(String::new());
    let times =
        best_of(
            harness.options.rounds.get(),
            &["plain", "capture", "replay"],
            |&case| match case {
                "plain" => FFMPEG.untraced(harness),
                "capture" => {
                    capture = FFMPEG.traced(harness, &["--capture"]);
                    Ok(capture.as_ref()?.0)
                }
                _ => Ok(harness
                    .attempt(harness.cltap()?.replay(capture.as_ref()?.1.path()))?
                    .wall_ns),
            },
        );
    table.heading(format!("capture: {}, from start to end", FFMPEG.title));
    table.row("untraced", &times[0], Unit::Nanoseconds, None);
    table
        .row("captured / untraced", &ratio(&times[1], &times[0]), Unit::Ratio, AtMost(1.25))
        .listed("ffmpeg's run, captured, over untraced");
    table
        .row("replayed / untraced", &ratio(&times[2], &times[0]), Unit::Ratio, AtMost(1.2))
        .listed("a replay of it, over untraced");
}

/// The workload does nothing but OpenCL work.
fn replay(harness: &Harness, table: &mut Table, title: &str, mode: &str) {
    let recording = capture(harness, mode);
    let times = best_of(harness.options.rounds.get(), &[false, true], |&replays| {
        let folder = recording.as_ref()?.folder.path();
        let finished = match replays {
            true => harness.cltap()?.replay(folder),
            false => process::run(Command::new(&harness.workload).args(mode.split(' '))),
        };
        Ok(harness.attempt(finished)?.wall_ns)
    });
    table.heading(format!("capture: replaying `{mode}`, from start to end"));
    table.row("untraced", &times[0], Unit::Nanoseconds, None);
    table
        .row("replayed / untraced", &ratio(&times[1], &times[0]), Unit::Ratio, AtMost(1.2))
        .listed(format!("a replay of {title}"));
}

fn memory(harness: &Harness, table: &mut Table) {
    let (total, bytes) = (harness.options.capture_bytes.get(), harness.options.transfer_bytes);
    let mode = format!("upload --transfers {} --bytes {bytes}", total.div_ceil(bytes.get()));
    let peak = |recording: &Recording| recording.outcome.peak_resident_bytes as f64;
    let own = harness.record(Untraced, &mode).map(|recording| peak(&recording));
    let recording = capture(harness, &mode);
    let recording = recording.as_ref().map_err(Clone::clone);
    let replayed = recording.clone().and_then(|recording| {
        Ok(harness.attempt(harness.cltap()?.replay(recording.folder.path()))?.peak_resident_bytes)
    });
    table.heading(format!("capture: peak memory with {total} bytes of new data"));
    let size = recording.clone().and_then(|recording| harness.attempt(recording.bytes()));
    table.row("the trace", &size, Unit::Bytes, AtLeast(total as f64));
    for (label, figure) in [("capturing adds", recording.map(peak)), ("replaying adds", replayed)] {
        table
            .row(label, &minus(&figure, &own), Unit::Bytes, AtMost(512.0 * MIB))
            .listed(format!("memory that {label} with {} GB of data", total as f64 / 1e9));
    }
}
