use cltap_trace::Note as Seen;

use super::prelude::*;
use crate::count;
use crate::verified::VerifiedLaunches;

pub static HAZARD: Hazard = Hazard {
    id: "buffer-overrun",
    summary: "A kernel writes past the end of a buffer",
    explanation: "\
With `--verify`, an error when the guard bytes after a buffer have changed once a launch is over.
Without the guard, the write lands in whatever the driver put there.

    size_t global = round_up(count, 64);    // and the kernel does not check its id against count
    clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &global, ...);

The guard is 4 KiB long, and each buffer is reported once. Reads, writes before the start, writes
from a sub-buffer into its parent, and `CL_MEM_USE_HOST_PTR` buffers go unseen.",
    fixes: &["pad-buffers"],
    is_symptom: false,
    rule: || Box::<BufferOverrun>::default(),
};

#[derive(Default)]
struct BufferOverrun(VerifiedLaunches);

impl Rule for BufferOverrun {
    fn wants(&self, topic: Topic<'_>) -> bool {
        matches!(topic, Topic::Note)
    }

    fn observe(&mut self, cx: &mut Context<'_>, &change: &Change<'_>) {
        match change {
            Change::Note(&Seen::Probed { ticket }, Some(_)) => self.0.add(cx, ticket),
            Change::Note(Seen::Overrun(stray), _) => self.0.report(cx, stray, |finding, kernel, buffer| {
                let [first, last] = [stray.first, stray.last].map(|past| count(stray.size.saturating_add(past)));
                finding.says(format!("{kernel} wrote past the end of {buffer}, changing bytes {first} to {last}"));
                finding.cause(Fault::Program.in_words(
                    "the program; a kernel must stay within its buffers",
                ));
                finding.advise("check the work-item's id against the buffer's length, or make the buffer longer");
            }),
            _ => None,
        };
    }
}
