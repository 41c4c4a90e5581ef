use super::prelude::*;

pub static HAZARD: Hazard = Hazard {
    id: "use-after-fork",
    summary: "A forked child uses a driver that its parent started",
    explanation: "\
A warning. A child inherits the driver's memory, but none of its threads, and its locks as they
happened to be. Calls then fail or hang, even on new contexts. Listing the platforms is enough to
start a driver.

Fork before the first OpenCL call, or call `exec` in the child; both are legal. In Python, use
`multiprocessing.set_start_method(\"spawn\")`.",
    fixes: &[],
    is_symptom: false,
    rule: || Box::<UseAfterFork>::default(),
};

#[derive(Default)]
struct UseAfterFork {
    reported: bool,
}

impl Rule for UseAfterFork {
    /// A child that hangs needs to hear of it then.
    fn stalled(&mut self, cx: &mut Context<'_>, _: &Stall<'_>) {
        self.end(cx);
    }

    fn hung(&mut self, cx: &mut Context<'_>, _: &Hang<'_>, _: Sighting) {
        self.end(cx);
    }

    fn end(&mut self, cx: &mut Context<'_>) {
        let program = &cx.view.model.program;
        if let (Some(parent), Some(call)) = (program.process.forked_from, program.first_call)
            && !self.reported
        {
            self.reported = true;
            cx.report(Warning, call, |finding, _| {
                let child = program.process.pid;
                let name = &call.function.name;
                finding
                    .says(format!(
                        "a forked child (pid {child}) uses the driver that its parent \
                         (pid {parent}) started"
                    ))
                    .call(call, format!("{name} is the child's first call"))
                    .cause(
                        Fault::Program
                            .in_words("the program; a driver's threads do not survive a fork"),
                    )
                    .advise("fork before the first OpenCL call, or exec in the child");
            });
        }
    }
}
