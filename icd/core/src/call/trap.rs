//! `--trap`: stops in the debugger at a call with a given number, or at the first that fails.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use cltap_api::names::describe_error;
use cltap_api::{Function, Returns, Role, Scalar};
use cltap_config::TrapAt;

use super::Call;
use crate::sys;

pub struct Trap {
    at: TrapAt,
    /// Counts calls as a trace numbers them.
    calls: AtomicU64,
    sprung: AtomicBool,
}

impl Trap {
    pub fn new(at: TrapAt) -> Trap {
        Trap { at, calls: AtomicU64::new(0), sprung: AtomicBool::new(false) }
    }

    /// Gives the call's number. A poll has none until it is known not to fold into an earlier one.
    pub fn entered(&self, function: &Function) -> Option<u64> {
        (!function.poll).then(|| self.number(function, "is about to begin"))
    }

    pub fn returned(&self, call: &Call<'_>, number: Option<u64>, by_cltap: bool) {
        let function = call.function;
        let mut was_folded = false;
        call.thread.record(|stream| was_folded = function.poll && stream.folded_last_poll());
        if was_folded {
            return;
        }
        let number = number.unwrap_or_else(|| self.number(function, "has returned"));
        let makes_nothing =
            matches!(function.returns, Returns::Value(Scalar::Handle(_))) && call.returned == 0;
        let failed = (call.status() != 0 || makes_nothing) && function.role != Role::Callback;
        if self.at == TrapAt::FirstFailure && failed && !by_cltap {
            let error =
                if call.status() == 0 { "null".into() } else { describe_error(call.status()) };
            self.spring(number, function, &format!("has failed with {error}"));
        }
    }

    fn number(&self, function: &Function, state: &str) -> u64 {
        let number = self.calls.fetch_add(1, Ordering::Relaxed) + 1;
        if self.at == TrapAt::Call(number) {
            self.spring(number, function, state);
        }
        number
    }

    #[cold]
    fn spring(&self, number: u64, function: &Function, state: &str) {
        if self.sprung.swap(true, Ordering::Relaxed) {
            return;
        }
        let _uncancelled = cltap_trace::NoCancellation::begin();
        tracing::warn!("cltap: trap: call #{number}, {}, {state}", function.name);
        if !sys::break_into_debugger() {
            tracing::warn!(
                "cltap: no debugger is attached, so the program runs on; start it as `gdb --args PROGRAM`"
            );
        }
    }
}
