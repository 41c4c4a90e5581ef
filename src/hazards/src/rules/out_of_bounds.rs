use cltap_trace::sanitized::Problem;

use super::prelude::*;
use crate::in_kernel::{self, Scene, tuple, verb};
use crate::words::{count, plural, signed};

pub static HAZARD: Hazard = Hazard {
    id: "out-of-bounds",
    summary: "A kernel reads or writes outside its memory",
    explanation: "\
With `--sanitize`, an error when a kernel leaves the buffer, sub-buffer, allocation or array that its
pointer came from, uses a null pointer, or writes outside an image or reads there without a sampler.

    out[i] = in[i] + in[i + 1];    // the last work-item reads past the end

Bytes outside are not written, and read as zeros. Without the checks the access reaches whatever lies
there, which differs by driver and by run, and may crash a CPU driver or reset a GPU. A read whose value
goes unused is reported too, since it can fault all the same.",
    fixes: &[],
    is_symptom: false,
    rule: || Box::new(OutOfBounds),
};

struct OutOfBounds;

impl Rule for OutOfBounds {
    fn wants(&self, topic: Topic<'_>) -> bool {
        matches!(topic, Topic::Note)
    }

    fn observe(&mut self, cx: &mut Context<'_>, change: &Change<'_>) {
        use Problem::*;
        let Some(fault) = in_kernel::fault_in(change) else { return };
        if !matches!(
            fault.problem,
            Outside { .. } | Wild { .. } | Null | BadIndex { .. } | OutsideImage { .. }
        ) {
            return;
        }
        in_kernel::report(cx, Error, fault, None, |finding, scene| {
            let (action, memory) = (scene.action(), scene.memory());
            let (what, label) = match &fault.problem {
                &Outside { offset } => {
                    let size = fault.memory.as_ref().and_then(|memory| memory.size).unwrap_or(0);
                    (
                        format!("{action} {} {memory}", side(offset, size, fault.size)),
                        position(scene, offset, size, fault.size),
                    )
                }
                &BadIndex { index, length } => {
                    let side = if index < 0 { "before the start" } else { "past the end" };
                    let name = fault.memory.as_ref().map_or("", |memory| &memory.name);
                    let index_of_whole = fault
                        .place
                        .expression
                        .strip_prefix(name)
                        .and_then(|rest| rest.strip_prefix('['));
                    let part = if index_of_whole
                        .is_some_and(|rest| !rest.contains("][") && !rest.contains("]."))
                    {
                        ""
                    } else {
                        "an array in "
                    };
                    let last = count(length.saturating_sub(1));
                    (
                        format!("{action} {side} of {part}{memory}"),
                        format!("index {}, where the last is {last}", signed(index)),
                    )
                }
                OutsideImage { pixel, size } => (
                    format!("{} outside the image {memory}", verb(fault.access)),
                    format!("pixel {}, where the size is {}", tuple(pixel), tuple(size)),
                ),
                Wild { address } => {
                    (format!("{action} outside all of its memory"), format!("address {address:#x}"))
                }
                _ if fault.memory.is_some() => {
                    (format!("{action} through {memory}, which is null"), "a null pointer".into())
                }
                _ => (format!("{action} through a null pointer"), "a null pointer".into()),
            };
            finding.says(format!("kernel {} {what}", scene.kernel));
            scene.line(finding, &fault.place, format!("{label}; {}", scene.who()));
            finding.cause(Fault::Program.in_words("the program"));
        });
    }
}

fn side(offset: i64, memory_size: u64, access_size: u64) -> String {
    match u64::try_from(offset).map(|offset| offset.checked_sub(memory_size)) {
        Err(_) if offset.unsigned_abs() == access_size => "just before the start of".into(),
        Err(_) => format!("at {} before the start of", plural(offset.unsigned_abs(), "byte")),
        Ok(None) => "across the end of".into(),
        Ok(Some(0)) => "just past the end of".into(),
        Ok(Some(distance)) => format!("at {} past the end of", plural(distance, "byte")),
    }
}

fn position(scene: &Scene<'_>, offset: i64, memory_size: u64, access_size: u64) -> String {
    let elements = scene.index_at(offset).map_or(memory_size, |_| memory_size / access_size);
    match elements.checked_sub(1) {
        Some(last) => format!("{}, where the last is {}", scene.position(offset), count(last)),
        None => scene.position(offset),
    }
}
