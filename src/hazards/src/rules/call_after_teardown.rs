use super::exit_with_work_pending::aftermath;
use super::prelude::*;

pub static HAZARD: Hazard = Hazard {
    id: "call-after-teardown",
    summary: "A call comes so late in the exit that the driver may be gone",
    explanation:
        "\
Exit handlers and destructors run newest first. One that was registered before the program's first
context, as a C++ global's destructor is, therefore runs after the driver's own.

    static cl::Context context;                    // released after the driver has shut down
    int main() { context = cl::Context(CL_DEVICE_TYPE_DEFAULT); }

Many drivers bear it, so it is a note. It is an error when the process went on to crash or hang.
Handlers that are registered after the first context run in time and are not reported.

Release OpenCL objects before `main` returns, or not at all, and join the threads that call OpenCL.",
    fixes: &["safe-exit"],
    is_symptom: false,
    rule: || Box::new(CallAfterTeardown),
};

struct CallAfterTeardown;

impl Rule for CallAfterTeardown {
    fn end(&mut self, cx: &mut Context<'_>) {
        let program = &cx.view.model.program;
        let (Some((first, times)), Some((thread, _))) = (program.late_calls, program.exiting)
        else {
            return;
        };
        let (severity, then) = aftermath(cx.view);
        cx.report_times(times, severity, first, |finding, _| {
            let name = &first.function.name;
            let (whence, advice) = if first.thread == thread {
                (
                    "an exit handler or a global's destructor",
                    "release OpenCL objects before main returns, or not at all",
                )
            } else {
                ("a thread that was still running", "join that thread before exiting")
            };
            finding
                .says(format!(
                    "the process called {name} after the driver's teardown had begun{then}"
                ))
                .call(first, format!("{name} was called from {whence}"))
                .cause(Fault::Program.in_words(
                    "the program; nothing promises that a driver works after its exit \
                     handlers",
                ))
                .advise(advice);
        });
    }
}
