//! Speed and memory of `cltap check` on large traces, beside babeltrace2's decoding.

use crate::figure::{Figure, Measured, best_of, ratio};
use crate::harness::Harness;
use crate::recorders::{Recorder, Recording, decode_ns};
use crate::table::Target::{AtLeast, AtMost};
use crate::table::{MIB, Table, Unit};
use std::cell::Cell;

/// Each trace has a twin this many times smaller. If time is linear in the size, a call costs the
/// same in both; if it is quadratic, this many times more in the larger.
const SHRINK: u64 = 4;

/// A recorded trace and the most memory that reading it has taken.
struct Subject {
    recorder: Recorder,
    recording: Measured<Recording>,
    peak_bytes: Cell<f64>,
}

impl Subject {
    fn new(harness: &Harness, recorder: Recorder, mode: &str) -> Self {
        let recording = harness.record(recorder, mode);
        Self { recorder, recording, peak_bytes: 0.0.into() }
    }

    fn seconds_a_call(&self, harness: &Harness) -> Figure {
        let recording = self.recording.as_ref()?;
        let wall_ns = if self.recorder.is_cltap() {
            let finished = harness.attempt(harness.cltap()?.check(recording))?;
            self.peak_bytes.set(self.peak_bytes.get().max(finished.peak_resident_bytes));
            finished.wall_ns
        } else {
            harness.attempt(decode_ns(recording))?
        };
        Ok(wall_ns / 1e9 / recording.outcome.calls as f64)
    }
}

pub fn measure(harness: &Harness, table: &mut Table) {
    let options = harness.options;
    let (calls, objects, queues) =
        (options.check_calls.get(), options.objects.get(), options.queues);

    table.heading(format!("check: a mix of {calls} calls"));
    scale(harness, table, "mix --calls", calls, None);

    table.heading(format!("check: {objects} live objects"));
    scale(
        harness,
        table,
        "objects --objects",
        objects,
        Some(format!("with {objects} live objects")),
    );

    // The model follows no more than 200,000, so larger runs have no more pending.
    let commands = objects.min(200_000);
    table.heading(format!("check: {commands} pending commands"));
    scale(
        harness,
        table,
        "pending --commands",
        commands,
        Some(format!("with {commands} pending commands")),
    );

    table.heading(format!("check: {calls} calls on {queues} queues that wait on each other"));
    scale(
        harness,
        table,
        &format!("queues --queues {queues} --calls"),
        calls,
        Some(format!("on {queues} queues that wait on each other")),
    );
}

/// Checks the traces of `mode` at `size` and at a fraction of it. The targets for speed and memory
/// are for the typical trace; those with an `oddity` need only stay linear.
fn scale(harness: &Harness, table: &mut Table, mode: &str, size: u64, oddity: Option<String>) {
    let (typical, title) = (oddity.is_none(), oddity.unwrap_or("on a mix".into()));
    let [large, small] = [size, size.div_ceil(SHRINK)].map(|size| format!("{mode} {size}"));
    let via = harness.attach_mode();
    let mut subjects = vec![Subject::new(harness, via, &large), Subject::new(harness, via, &small)];
    if typical {
        subjects.push(Subject::new(harness, Recorder::Lttng, &small));
    }
    let rounds = harness.options.rounds.get();
    let times = best_of(rounds, &subjects, |subject| subject.seconds_a_call(harness));
    let rate = |index: usize| ratio(&Ok(1.0), &times[index]);
    let peak = |index: usize| times[index].clone().map(|_| subjects[index].peak_bytes.get());

    table
        .row("cltap check, calls", &rate(0), Unit::CallsPerSecond, typical.then_some(AtLeast(10e6)))
        .listed(format!("calls {title}"));
    if typical {
        table.row("babeltrace2 decoding only, calls", &rate(2), Unit::CallsPerSecond, None);
        table
            .row("cltap check / babeltrace2", &ratio(&rate(0), &rate(2)), Unit::Ratio, AtLeast(5.0))
            .listed("over babeltrace2's decoding alone");
    }
    let growth = ratio(&times[0], &times[1]);
    table
        .row(
            format!("time a call, this size / 1/{SHRINK} of it"),
            &growth,
            Unit::Ratio,
            AtMost(2.0),
        )
        .listed(format!("time a call, over that at 1/{SHRINK} of the size"));
    table
        .row("peak memory", &peak(0), Unit::Bytes, typical.then_some(AtMost(256.0 * MIB)))
        .listed("peak memory");
    table.row(format!("peak memory at 1/{SHRINK} of the size"), &peak(1), Unit::Bytes, None);
}
