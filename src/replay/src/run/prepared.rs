//! A call that is ready to be made, on any thread.

use std::time::Duration;

use cltap_api::{Returns, invoke};

use super::marshal::Arena;
use crate::plan::{Call, Expected};

/// Between two looks at something that is awaited.
pub const PAUSE: Duration = Duration::from_micros(50);

/// A call with its arguments laid out.
pub struct Prepared {
    pub seq: u64,
    pub call: Box<Call>,
    pub target: usize,
    pub args: [u64; 16],
    pub arena: Arena,
    pub returned: u64,
    pub wants_event: bool,
    pub is_apart: bool,
}

impl Prepared {
    pub fn invoke(&mut self) {
        loop {
            // SAFETY: the plan has checked every length and pointer, and `arena` holds the rest.
            self.returned = unsafe { invoke(self.call.function.id, self.target, &self.args) };
            let polls = matches!(self.call.result, Expected::Ended(_)) && self.status() == 0;
            if !polls || self.output("param_value", 4) as i32 <= 0 {
                return;
            }
            std::thread::sleep(PAUSE);
        }
    }

    pub fn output(&self, name: &str, width: usize) -> u64 {
        self.call.function.param(name).map_or(0, |at| self.arena.item(self.args[at], 0, width))
    }

    pub fn status(&self) -> i32 {
        match self.call.function.returns {
            Returns::Status => self.returned as i32,
            _ => self.output("errcode_ret", 4) as i32,
        }
    }

    pub fn succeeded(&self) -> bool {
        let gives_value = matches!(self.call.function.returns, Returns::Value(_));
        self.status() == 0 && (self.returned != 0 || !gives_value)
    }
}
