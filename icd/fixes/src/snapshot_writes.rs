//! Gives the driver a private copy of a non-blocking write's source.

use cltap_api::{Function, Region, Use};
use cltap_config::Description;
use cltap_core::call::{Call, Link, Wrapper};
use cltap_core::state::{self, Need, commands, host_writes};

use crate::Fix;
use crate::support::{Scratch, cannot_apply, staging};

const NAME: &str = "snapshot-writes";

pub const FIX: Fix = Fix {
    description: Description {
        name: NAME,
        summary: "Gives the driver a private copy of a non-blocking write's source.",
        explanation: "\
For a program that refills or frees the source before the write is complete. That works on
drivers that copy at once, and uploads the wrong bytes on those that do not. The copy is taken
in the call and freed when the write has ended, so each pending write costs its size in memory.

A source that a command may still write is left alone, since its bytes are not there yet: the
target of a pending read or map, SVM, and the memory of `CL_MEM_USE_HOST_PTR` objects. A program
that fills a source only after it has enqueued the write, behind a user event, must not use this.",
        changes_code: false,
        section: None,
    },
    needs: &[Need::Commands, Need::HostWrites],
    start: |_| Link::wrapper(SnapshotWrites),
};

struct SnapshotWrites;

impl Wrapper for SnapshotWrites {
    fn wants(&self, function: &Function) -> bool {
        function.enqueues && function.host_region(Use::Reads).is_some()
    }

    fn around(&self, call: &mut Call<'_>) {
        let source = call.function().host_region(Use::Reads).filter(|_| !call.blocks());
        let Some(source) = source else { return call.forward() };
        match copy_of(call, source) {
            Ok(copy) => {
                // SAFETY: the copy has the source's size, and is kept until the command has ended.
                unsafe { staging::redirect(call, source, &copy) };
                if let Some(event) = state::forward_for_event(call, Call::forward_shown) {
                    commands::after_end(state::queue_handle(call), event, |_| drop(copy));
                }
            }
            Err(reason) => {
                cannot_apply(call, NAME, reason);
                call.forward();
            }
        }
    }
}

fn copy_of(call: &Call<'_>, source: &Region) -> Result<Scratch, &'static str> {
    let host = staging::host_extent(call, source)
        .ok_or("the size or the pitches of its source are not valid")?;
    if host_writes::may_be_written(&host.span()) {
        return Err("a command may still write its source");
    }
    staging::gather(&host).ok_or("its source cannot be copied")
}
