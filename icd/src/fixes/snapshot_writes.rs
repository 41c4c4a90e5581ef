//! Gives the driver a private copy of a non-blocking write's source.
//!
//! For a program that refills or frees the source before the write is complete. That works on
//! drivers that copy at once, and uploads the wrong bytes on those that do not. The copy is taken
//! in the call and freed when the write has ended, so each pending write costs its size in memory.
//!
//! A source that a command may still write is left alone, since its bytes are not there yet: the
//! target of a pending read or map, SVM, and the memory of `CL_MEM_USE_HOST_PTR` objects. A program
//! that fills a source only after it has enqueued the write, behind a user event, must not use this.

use cltap_api::{Function, Use};

use super::support::staging;
use super::support::{self, cannot_apply};
use crate::hook::{Call, Hook};

pub struct SnapshotWrites;

impl Hook for SnapshotWrites {
    fn wants(&self, function: &Function) -> bool {
        function.enqueues && support::host_region(function, Use::Reads).is_some()
    }

    fn around(&self, call: &mut Call<'_>) {
        let source = support::host_region(call.function, Use::Reads).filter(|_| !call.blocks());
        let Some(source) = source else { return call.forward() };
        let copy = match staging::host_extent(call, source) {
            None => Err("the size or the pitches of its source are not valid"),
            Some(host) if support::may_be_written(&host.span()) => {
                Err("a command may still write its source")
            }
            Some(host) => staging::gather(&host).ok_or("its source cannot be copied"),
        };
        match copy {
            Ok(copy) => {
                staging::redirect(call, source, &copy);
                if let Some(event) = support::forward_for_event(call, Call::forward_shown) {
                    support::after_end(support::queue_of(call), event, |_| drop(copy));
                }
            }
            Err(reason) => {
                cannot_apply(call, "snapshot-writes", reason);
                call.forward();
            }
        }
    }
}
