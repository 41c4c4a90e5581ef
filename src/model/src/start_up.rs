//! The loader's starting of drivers, which comes before any recorded call.

use cltap_trace::{Note, Reader};

use crate::CallRef;
use crate::show::short_name;

#[derive(Clone, Default)]
pub struct StartUp {
    /// The driver that is being started.
    pub current: Option<DriverStart>,
    has_begun: bool,
    pub has_platform: bool,
}

#[derive(Clone)]
pub struct DriverStart {
    /// Safe to print.
    pub driver: String,
    /// The program's call as it would be recorded. Nearly all begin with `clGetPlatformIDs`.
    pub call: CallRef,
    pub since: u64,
}

impl StartUp {
    /// Whether drivers were started, and each has returned.
    pub fn is_over(&self) -> bool {
        self.has_begun && self.current.is_none()
    }

    /// `seq` is the number of the latest call.
    pub(crate) fn take_in(&mut self, note: &Note, reader: &Reader, seq: u64) {
        match note {
            Note::DriverStarts(start) => {
                self.has_begun = true;
                self.current = reader.trace().api().function("clGetPlatformIDs").map(|function| {
                    let thread = reader.thread();
                    let seq = seq.saturating_add(1);
                    let call = CallRef { seq, thread, function, caller: start.caller, stack: 0 };
                    DriverStart { driver: short_name(&start.driver), call, since: reader.time() }
                });
            }
            Note::DriverStarted { has_platform } => {
                self.current = None;
                self.has_platform |= has_platform;
            }
            _ => {}
        }
    }
}
