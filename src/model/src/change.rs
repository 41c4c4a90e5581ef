//! What the model tells its observer.

use cltap_api::Function;
use cltap_trace::{Call, Note};

use crate::{Command, Model, Object};

/// Enough of a call to point to it later.
#[derive(Clone, Copy, Debug)]
pub struct CallRef {
    pub seq: u64,
    pub thread: u32,
    pub function: &'static Function,
    pub caller: u64,
    pub stack: u32,
}

impl From<&Call> for CallRef {
    #[inline]
    fn from(call: &Call) -> CallRef {
        CallRef {
            seq: call.seq,
            thread: call.thread,
            function: call.function,
            caller: call.caller,
            stack: call.stack,
        }
    }
}

/// How a command stops being pending.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finish {
    /// It is over: its status says so, or a wait or a later command implies it.
    Over,
    /// It ended with this negative status.
    Failed(i32),
    /// Its enqueue failed, so it never was.
    Refused,
    /// The model stops following it: too many are pending, or nothing can reach it any more.
    Forgotten,
}

/// Calls that cltap made for a workaround cause none of these.
#[derive(Clone, Copy)]
pub enum Change<'a> {
    /// [`crate::Program::threads`] has grown, for the call that is entered next.
    NewThread,
    /// A call or a callback begins. Its handles are resolved, and it has had no effect yet.
    Enter(&'a Call),
    /// A call or a callback has returned, and has had all its effects.
    Exit(&'a Call),
    /// A call will never return: the program jumped out of it.
    Abandoned(&'a Call),
    /// A note has been taken in; the call is the one that it was written in.
    Note(&'a Note, Option<&'a Call>),
    /// `replaces` had the same address, and is about to be forgotten.
    Created { call: &'a Call, object: &'a Object, replaces: Option<&'a Object> },
    /// The program's count has reached zero, on entry to `call`.
    Released { call: &'a Call, object: &'a Object },
    /// `call` releases an object whose count is already zero.
    OverReleased { call: &'a Call, object: &'a Object },
    /// `call` is given a dead object, or launches a kernel that has one as this argument.
    DeadUse { call: &'a Call, object: &'a Object, argument: Option<u32> },
    /// An enqueue has returned success. A blocking one's command has not been finished yet.
    Enqueued { call: &'a Call, command: &'a Command },
    /// A pending command's status was seen and differs from the last one seen.
    Progressed(&'a Command),
    /// The command is about to leave the model; those before it have left already.
    Finished(&'a Command, Finish),
}

pub trait Observer {
    /// Without this the model is faster: kernels have no arguments, and launches touch nothing.
    const NEEDS_KERNEL_ARGUMENTS: bool = true;

    fn observe(&mut self, model: &Model, change: Change<'_>);
}

impl Observer for () {
    #[inline]
    fn observe(&mut self, _: &Model, _: Change<'_>) {}
}
