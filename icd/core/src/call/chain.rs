//! A call on its way down the chain of hooks. [`super::inputs`] reads its arguments, and
//! [`super::outputs`] reads and changes what it gives back.

use std::mem::replace;

use cltap_api::{Arg, Count, Function, Role, Type, Word, invoke};
use cltap_trace::{BY_CLTAP, Note};
use smallvec::SmallVec;

use super::hook::Ranked;
use super::{Process, Route, Thread, callbacks, output_to};
use crate::sys;

/// The most parameters that a function has, and the spare word that an entry point adds.
pub(super) const MAX_ARGS: usize = 17;

/// What a release does to the program's references.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Release {
    /// The object's references are not counted.
    #[default]
    Unknown,
    NotLast,
    Last,
    /// The program had none left.
    Surplus,
}

/// Room for outputs that the program does not ask for, and the trace or a hook needs.
#[derive(Default)]
pub(super) struct Spare {
    errcode: u64,
    count: u64,
    pub event: usize,
}

/// A call to the driver, or a callback to the program. It lasts for `'a`, and its maker vouches for
/// its handles and pointers for that long.
pub struct Call<'a> {
    pub(super) thread: &'static Thread,
    pub(super) function: &'static Function,
    /// `errcode_ret` is never null, nor is the count of an output that is asked for.
    pub(super) args: [u64; MAX_ARGS],
    /// The function's own return value: a status, a handle or a pointer.
    pub(super) returned: u64,
    pub(super) is_answered: bool,
    /// Its outputs of handles have been written, if it has succeeded.
    pub(super) has_outputs: bool,
    /// Where the command's event is to take the place of one in its wait list: that place, and the
    /// handle that was there.
    pub(super) replaced_wait: Option<(u64, u64)>,
    /// The real function.
    pub(super) target: usize,
    /// The running hook's rank, and the hooks after it.
    rank: usize,
    rest: &'static [Ranked],
    /// The old values of changed arguments. Those from `own_changes` on are the running hook's.
    changes: SmallVec<[(usize, u64); 4]>,
    own_changes: usize,
    /// The parameter that receives an output's count.
    pub(super) counted_by: Option<usize>,
    /// The program made the call, and asked for its command's event.
    pub(super) event_is_programs: bool,
    /// Set by the table of objects, which has the first hook.
    pub release: Release,
    /// The driver writes to it through addresses, so it is not a reference.
    pub(super) spare: *mut Spare,
    lasts: std::marker::PhantomData<&'a mut Spare>,
}

impl<'a> Call<'a> {
    /// # Safety
    /// `target` must be `function`, and [`Call::take_arguments`] must come next. That is a step of
    /// its own so that the call is filled in where it lies, and not moved.
    #[inline(always)]
    pub(super) unsafe fn new(
        thread: &'static Thread,
        function: &'static Function,
        target: usize,
        hooks: &'static [Ranked],
        spare: &'a mut Spare,
    ) -> Call<'a> {
        Call {
            thread,
            function,
            args: [0; MAX_ARGS],
            returned: 0,
            is_answered: false,
            has_outputs: false,
            replaced_wait: None,
            target,
            rank: 0,
            rest: hooks,
            changes: SmallVec::new(),
            own_changes: 0,
            counted_by: None,
            event_is_programs: false,
            release: Release::Unknown,
            spare,
            lasts: std::marker::PhantomData,
        }
    }

    /// # Safety
    /// They must be valid for the function throughout `'a`.
    #[inline(always)]
    pub(super) unsafe fn take_arguments(&mut self, given: &[u64]) {
        let function = self.function;
        let args = &mut self.args;
        // SAFETY: it is the call's own, and the driver has yet to get an address in it.
        let spare = unsafe { &mut *self.spare };
        args[..given.len()].copy_from_slice(given);
        if let Some(errcode) = function.errcode.filter(|&param| args[param] == 0) {
            args[errcode] = output_to(&mut spare.errcode);
        }
        let counted = function.counted_output.filter(|&(output, _)| args[output] != 0);
        if let Some((output, count)) = counted.filter(|&(_, count)| args[count] == 0) {
            if let Type::Array(_, Count::Param(room)) | Type::Bytes(_, Count::Param(room)) =
                function.params[output].shape.ty
            {
                // For a driver that leaves the count alone.
                spare.count = args[usize::from(room)];
            }
            args[count] = output_to(&mut spare.count);
        }
        self.counted_by = counted.map(|(_, count)| count);
    }

    #[inline]
    pub fn function(&self) -> &'static Function {
        self.function
    }

    /// The function's, to compare with those of [`cltap_api::id`].
    #[inline]
    pub fn id(&self) -> usize {
        self.function.id
    }

    #[inline]
    pub fn role(&self) -> Role {
        self.function.role
    }

    /// The real function, for [`Route::call_at`].
    pub fn target(&self) -> usize {
        self.target
    }

    #[inline]
    pub fn thread(&self) -> &'static Thread {
        self.thread
    }

    #[inline]
    pub fn process(&self) -> &'static Process {
        self.thread.process
    }

    pub fn note(&self, note: &Note) {
        self.thread.note(note);
    }

    /// The way for calls that the running hook makes on the program's behalf.
    pub fn route(&self) -> Route {
        Route::after(self.rank)
    }

    /// Passes the call to the next hook, and in the end to the driver.
    pub fn forward(&mut self) {
        let is_spent = self.is_answered
            && matches!(self.role(), Role::Release | Role::Free)
            && self.succeeded();
        assert!(!is_spent, "a release is made once");
        self.is_answered = false;
        self.has_outputs = false;
        let links = self.rest;
        let Some((&(rank, link), rest)) = links.split_first() else { return self.reach_target() };
        let outer_rank = replace(&mut self.rank, rank);
        let outer_changes = replace(&mut self.own_changes, self.changes.len());
        self.rest = rest;
        link.0.pass(self);
        self.undo_changes();
        self.rank = outer_rank;
        self.own_changes = outer_changes;
        self.rest = links;
    }

    /// [`Call::forward`], with the arguments as they are now shown in the trace as cltap's call.
    pub fn forward_shown(&mut self) {
        let args = self.args;
        let mut spare = Spare::default();
        // SAFETY: these are this call's own target and arguments.
        let mut shown =
            unsafe { Call::new(self.thread, self.function, self.target, self.rest, &mut spare) };
        // SAFETY: they last as long as this call.
        unsafe { shown.take_arguments(&args) };
        shown.event_is_programs = self.event_is_programs;
        shown.replaced_wait = self.replaced_wait;
        shown.release = self.release;
        self.returned = self.thread.run(&mut shown, &args, BY_CLTAP);
        self.is_answered = true;
        self.has_outputs = shown.has_outputs;
    }

    fn reach_target(&mut self) {
        let args = &self.args[..self.function.params.len()];
        let _shown = sys::Visibility::shown();
        // SAFETY: `new` vouches for the target and the arguments, and `set` for changes to those.
        self.returned = unsafe {
            match self.function.role {
                Role::Callback => callbacks::run_programs(self.target, args),
                _ => invoke(self.function.id, self.target, args),
            }
        };
        self.is_answered = true;
        self.has_outputs = !self.hands_over_nothing();
        self.check_memory_anew();
    }

    /// Changes an argument, if the function has it, until the running hook is done.
    ///
    /// # Safety
    /// The arguments must be valid together whenever the call is read or forwarded with the change.
    pub unsafe fn set<T: Word>(&mut self, name: Arg<T>, value: T) {
        if let Some(param) = name.position_in(self.function) {
            // SAFETY: the caller vouches for the value.
            unsafe { self.set_at(param, value.into_word()) };
        }
    }

    /// [`Call::set`] for a parameter that the function's description gives by position.
    ///
    /// # Safety
    /// As there.
    pub unsafe fn set_at(&mut self, param: usize, value: u64) {
        self.changes.push((param, self.args[param]));
        self.args[param] = value;
    }

    /// An argument as it was before any hook changed it.
    pub fn as_given<T: Word>(&self, name: Arg<T>) -> T {
        let param = name.position_in(self.function);
        let first = self.changes.iter().find(|change| Some(change.0) == param);
        first.map_or_else(|| self.get(name), |change| T::from_word(change.1))
    }

    /// Gives the arguments the values that the running hook got.
    #[inline]
    pub fn undo_changes(&mut self) {
        while self.changes.len() > self.own_changes
            && let Some((param, value)) = self.changes.pop()
        {
            self.args[param] = value;
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_function_has_room_for_its_arguments_and_the_spare_word() {
        for function in &cltap_api::builtin().functions {
            assert!(function.params.len() < super::MAX_ARGS, "{}", function.name);
        }
    }
}
