use cltap_trace::sanitized::Problem;

use super::prelude::*;
use crate::in_kernel;
use crate::words::signed;

pub static HAZARD: Hazard = Hazard {
    id: "misaligned-access",
    summary: "A kernel accesses memory at an address that its type does not allow",
    explanation: "\
With `--sanitize`, an error when a pointer to global, constant or local memory is not a multiple of
its type's alignment. In OpenCL C that is the type's size, also for a vector.

    float4 four = *(global float4 *)(floats + 1);    // vload4(0, floats + 1) is legal

CPUs often let it pass, or crash only once the compiler uses a vector instruction. GPUs fault, or
round the address down. Under the checks the access happens in a way that every device allows,
unless it is an atomic or a copy. It is a warning where only a variable's own start is at fault, since
that may be aligned by luck.",
    fixes: &[],
    is_symptom: false,
    rule: || Box::new(MisalignedAccess),
};

struct MisalignedAccess;

impl Rule for MisalignedAccess {
    fn wants(&self, topic: Topic<'_>) -> bool {
        matches!(topic, Topic::Note)
    }

    fn observe(&mut self, cx: &mut Context<'_>, change: &Change<'_>) {
        let Some(fault) = in_kernel::fault_in(change) else { return };
        let Problem::Misaligned { offset, alignment } = fault.problem else { return };
        // Where a variable starts is the compiler's choice, and may be luckier without the checks.
        let is_variable = fault
            .memory
            .as_ref()
            .is_some_and(|memory| memory.argument.is_none() && memory.address == 0);
        let is_luck = is_variable && (offset as u64).is_multiple_of(alignment);
        in_kernel::report(
            cx,
            if is_luck { Warning } else { Error },
            fault,
            None,
            |finding, scene| {
                let (kernel, action, memory) = (&scene.kernel, scene.action(), scene.memory());
                finding.says(format!("kernel {kernel} {action} of {memory} at an address that is no multiple of {alignment}"));
                scene.line(
                    finding,
                    &fault.place,
                    format!("byte {}; {}", signed(offset), scene.who()),
                );
                finding.cause(Fault::Program.in_words("the program"));
                if is_luck {
                    finding.advise(format!(
                        "declare the variable with __attribute__((aligned({alignment})))"
                    ));
                }
                finding.advise("use vload and vstore, which need only their elements' alignment, or align the memory");
            },
        );
    }
}
