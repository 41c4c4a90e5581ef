//! A call that is ready to be made, on any thread.

use std::sync::atomic::AtomicBool;
use std::time::Duration;

use cltap_api::{Function, Returns, builtin, invoke};
use cltap_model::ObjectId;

use super::arena::Arena;
use super::progress::in_driver;
use crate::plan::{Call, Expected};

/// Between two looks at something that is awaited.
pub const PAUSE: Duration = Duration::from_micros(50);

/// A call with its arguments in place. One serves for many calls.
pub struct Prepared {
    pub seq: u64,
    pub function: &'static Function,
    pub result: Expected,
    /// See [`super::layout::Laid::whole`].
    pub whole: Option<Box<Call>>,
    pub target: usize,
    pub args: [u64; 16],
    pub arena: Arena,
    /// The objects that it makes, each with an output's address and its place there.
    pub made: Vec<(ObjectId, u64, usize)>,
    /// Set by its callback.
    pub signal: Option<&'static AtomicBool>,
    pub returned: u64,
    pub wants_event: bool,
    pub is_apart: bool,
}

impl Default for Prepared {
    fn default() -> Prepared {
        Prepared {
            seq: 0,
            function: &builtin().functions[0],
            result: Expected::Any,
            whole: None,
            target: 0,
            args: [0; 16],
            arena: Arena::default(),
            made: Vec::new(),
            signal: None,
            returned: 0,
            wants_event: false,
            is_apart: false,
        }
    }
}

impl Prepared {
    #[inline]
    pub fn invoke(&mut self) {
        loop {
            // SAFETY: the plan has checked every length and pointer, and `arena` holds the rest.
            self.returned =
                in_driver(|| unsafe { invoke(self.function.id, self.target, &self.args) });
            let polls = matches!(self.result, Expected::Ended(_)) && self.status() == 0;
            if !polls || self.output("param_value", 4) as i32 <= 0 {
                return;
            }
            std::thread::sleep(PAUSE);
        }
    }

    pub fn output(&self, name: &str, width: usize) -> u64 {
        self.output_at(self.function.param(name), width)
    }

    fn output_at(&self, param: Option<usize>, width: usize) -> u64 {
        param.map_or(0, |at| self.arena.item(self.args[at], 0, width))
    }

    #[inline]
    pub fn status(&self) -> i32 {
        match self.function.returns {
            Returns::Status => self.returned as i32,
            _ => self.output_at(self.function.errcode, 4) as i32,
        }
    }

    #[inline]
    pub fn succeeded(&self) -> bool {
        let gives_value = matches!(self.function.returns, Returns::Value(_));
        self.status() == 0 && (self.returned != 0 || !gives_value)
    }
}
