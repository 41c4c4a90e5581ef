//! The launches whose buffers `--verify` reads back, for the rules about what it finds.

use cltap_model::{CallRef, Model, ObjectId};
use cltap_trace::note::Stray;

use crate::context::{Context, Site};
use crate::tickets::Tickets;
use crate::{Finding, Severity};

struct Launch {
    call: CallRef,
    kernel: ObjectId,
    kernel_name: String,
    /// Each argument's index, with the buffer that owns its bytes and the call that made that.
    buffers: Vec<(u32, ObjectId, Option<CallRef>)>,
}

#[derive(Default)]
pub struct VerifiedLaunches(Tickets<Launch>);

impl VerifiedLaunches {
    /// Remembers the current call, if it is a launch.
    pub fn add(&mut self, cx: &Context<'_>, ticket: u64) -> Option<()> {
        let model: &Model = cx.model;
        let command = model.commands.get(model.frame().command?)?;
        let kernel = command.kernel?;
        let buffers = command.accesses.iter().filter_map(|access| {
            Some((access.argument?, access.storage?, model.objects.get(access.storage?)?.created))
        });
        let launch = Launch {
            call: command.call,
            kernel,
            kernel_name: cx.name(kernel),
            buffers: buffers.collect(),
        };
        self.0.insert(ticket, launch);
        Some(())
    }

    /// Reports an error at the launch. `describe` gets the names of the kernel and the buffer.
    pub fn report(
        &self,
        cx: &mut Context<'_>,
        stray: &Stray,
        describe: impl FnOnce(&mut Finding, &str, ObjectId),
    ) -> Option<()> {
        let launch = self.0.get(stray.ticket)?;
        let &(index, buffer, created) =
            launch.buffers.iter().find(|buffer| buffer.0 == stray.argument)?;
        cx.report(
            Severity::Error,
            Site::from(launch.call).with_kernel(Some(launch.kernel)),
            |finding, _| {
                let function = &launch.call.function.name;
                let kernel = &launch.kernel_name;
                finding.call(
                    launch.call,
                    format!("{function} gave {kernel} the bytes of {buffer} as argument {index}"),
                );
                if let Some(created) = created {
                    let size = crate::plural(stray.size, "byte");
                    finding.call(
                        created,
                        format!("{} made {buffer}, of {size}", created.function.name),
                    );
                }
                describe(finding, kernel, buffer);
            },
        );
        Some(())
    }
}
