use cltap_trace::sanitized::Problem;

use super::prelude::*;
use crate::in_kernel;

pub static HAZARD: Hazard = Hazard {
    id: "nan-origin",
    summary: "A kernel makes a NaN or an infinity out of finite inputs",
    explanation: "\
With `--sanitize=nan`, a warning at the first store of a NaN or an infinity to global memory or an
image, by a launch that has read none. Launches that only hand one on stay silent.

    out[i] = in[i] / total;    // total is 0

The line is that of the store, so the operation at fault is there or earlier. It is legal, and some
kernels store an infinity on purpose, as the start of a search for a minimum.",
    fixes: &[],
    is_symptom: false,
    rule: || Box::new(NanOrigin),
};

struct NanOrigin;

impl Rule for NanOrigin {
    fn wants(&self, topic: Topic<'_>) -> bool {
        matches!(topic, Topic::Note)
    }

    fn observe(&mut self, cx: &mut Context<'_>, change: &Change<'_>) {
        let Some(fault) = in_kernel::fault_in(change) else { return };
        let Problem::NotFinite { offset, is_nan } = fault.problem else { return };
        in_kernel::report(cx, Warning, fault, None, |finding, scene| {
            let value = if is_nan { "a NaN" } else { "an infinity" };
            finding.says(format!(
                "kernel {} stores {value} in {}, before it has read any",
                scene.kernel,
                scene.memory()
            ));
            let is_image = fault.memory.as_ref().is_some_and(|memory| memory.size.is_none());
            let position = if is_image { "a pixel".into() } else { scene.position(offset as i64) };
            scene.line(finding, &fault.place, format!("{position}; {}", scene.who()));
            finding.cause(
                Fault::LikelyProgram
                    .in_words("likely the program; some kernels store one on purpose"),
            );
            finding.advise("look for a division by zero, an overflow, or a root or a logarithm of a negative number");
        });
    }
}
