//! Shows a call that has failed to the process's `on_refusal`.

use cltap_api::builtin;

use super::chain::Spare;
use super::log::guard_rare;
use super::{Call, Thread};

impl Thread {
    /// For the open call, which has `args` and has just failed.
    #[cold]
    #[inline(never)]
    pub(super) fn refused(&'static self, id: usize, args: &[u64], status: i32) {
        let Some(look) = self.process.on_refusal.get() else { return };
        if cltap_trace::other_threads_were_killed() {
            return;
        }
        guard_rare(|| {
            let mut spare = Spare::default();
            // SAFETY: the call is never forwarded, and its arguments are still the program's.
            let mut call = unsafe { Call::new(self, &builtin().functions[id], 0, &[], &mut spare) };
            call.args[..args.len()].copy_from_slice(args);
            look(&call, status);
        });
    }
}
