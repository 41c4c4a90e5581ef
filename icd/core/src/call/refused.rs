//! Shows a call that has failed to the process's `on_refusal`.

use cltap_api::cl::CL_INVALID_VALUE;
use cltap_api::{arg, builtin};

use super::chain::Spare;
use super::log::guard_rare;
use super::{Call, Route, Thread, output_to};

impl Thread {
    /// For the open call, which has `args` and has just failed.
    #[cold]
    #[inline(never)]
    pub(super) fn refused(&'static self, id: usize, args: &[u64], status: i32) {
        let Some(look) = self.process.on_refusal.get() else { return };
        // A note would break up a run of polls that wait for the error to go.
        let is_poll = builtin().functions[id].poll && status != CL_INVALID_VALUE;
        if is_poll || cltap_trace::other_threads_were_killed() {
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

impl Call<'_> {
    /// For a `clGet*Info` of the dispatch table: the size of its answer, if the driver has one.
    pub fn ask_again_for_size(&self) -> Option<usize> {
        self.function.slot?;
        let mut size = 0_usize;
        let mut words = self.args;
        words[arg::param_value_size.position_in(self.function)?] = 0;
        words[arg::param_value.position_in(self.function)?] = 0;
        words[arg::param_value_size_ret.position_in(self.function)?] = output_to(&mut size);
        // SAFETY: the inputs are those that the driver has just had, and the output is ours.
        unsafe { Route::DIRECT.call_words(self.id(), None, &mut words) }.ok()?;
        Some(size)
    }
}
