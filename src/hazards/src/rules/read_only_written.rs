use cltap_trace::Note as Seen;

use super::prelude::*;
use crate::count;
use crate::verified::VerifiedLaunches;

pub static HAZARD: Hazard = Hazard {
    id: "read-only-written",
    summary: "A kernel writes to a `CL_MEM_READ_ONLY` buffer",
    explanation: "\
With `--verify`, an error when a buffer that was created with `CL_MEM_READ_ONLY` differs after a
launch from what it was before. The result is undefined: many drivers keep the write, and one that
caches the buffer on several devices loses it.

    cl_mem data = clCreateBuffer(context, CL_MEM_READ_ONLY, ...);
    kernel void increment(global int *data) { data[get_global_id(0)]++; }

The flag binds only kernels: writes, copies, fills and maps are legal. A launch is not checked while
one of those may run beside it, nor is a `CL_MEM_USE_HOST_PTR` buffer.",
    fixes: &[],
    is_symptom: false,
    rule: || Box::<ReadOnlyWritten>::default(),
};

#[derive(Default)]
struct ReadOnlyWritten(VerifiedLaunches);

impl Rule for ReadOnlyWritten {
    fn wants(&self, topic: Topic<'_>) -> bool {
        matches!(topic, Topic::Note)
    }

    fn observe(&mut self, cx: &mut Context<'_>, &change: &Change<'_>) {
        match change {
            Change::Note(&Seen::Probed { ticket }, Some(_)) => self.0.add(cx, ticket),
            Change::Note(Seen::ReadOnlyWritten(stray), _) => {
                self.0.report(cx, stray, |finding, kernel, buffer| {
                    let [first, last] = [stray.first, stray.last].map(count);
                    finding.says(format!(
                        "{kernel} wrote to the read-only {buffer}, changing bytes {first} to {last}"
                    ));
                    finding.cause(Fault::Program.in_words(
                        "the program; writing to a CL_MEM_READ_ONLY buffer in a kernel is \
                     undefined",
                    ));
                    finding.advise(format!(
                        "create {buffer} with CL_MEM_READ_WRITE, or declare the argument const"
                    ));
                })
            }
            _ => None,
        };
    }
}
