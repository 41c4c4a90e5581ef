//! Hooks: what the library does about a call besides recording it.
//!
//! The entry record holds what the program asked and the exit record what it got; hooks run between
//! the two. They must hold no lock across a call to the driver, which may call back into the API.

use std::marker::PhantomData;

use cltap_api::{
    Blocks, Count, Element, FUNCTIONS, Function, Returns, Role, Type, builtin, invoke,
};
use cltap_trace::{Memory, Note, Outcome};

use crate::bypass::Alarm;
use crate::log::guard;
use crate::thread::Thread;

/// The most parameters that a function has, and the spare word that `entry` adds.
pub const MAX_ARGS: usize = 17;
const POINTER: usize = size_of::<usize>();

/// Looks at a call before and after. A thread can be cancelled while it blocks in the driver, and
/// only this kind of hook lets that unwinding pass; so whatever is on by default for a call that
/// blocks must be one.
#[allow(unused_variables, reason = "the defaults name their parameters")]
pub trait Watch: Sync {
    fn wants(&self, function: &Function) -> bool;
    fn before(&self, call: &mut Call<'_>) {}
    fn after(&self, call: &mut Call<'_>) {}
    /// See [`Hook::only_queries`].
    fn only_queries(&self, _: &Function) -> Option<&'static [u32]> {
        None
    }
}

/// Takes a call over. It may change the arguments and [`Call::forward`] it, or answer it itself.
pub trait Hook: Sync {
    fn wants(&self, function: &Function) -> bool;
    fn around(&self, call: &mut Call<'_>);
    /// For a `clGet*Info` function that it wants, the only queries that it acts on.
    fn only_queries(&self, _: &Function) -> Option<&'static [u32]> {
        None
    }
    /// For a function that it wants, the alarm without which it would only forward the call.
    fn sleeps_until(&self, _: &Function) -> Option<Alarm> {
        None
    }
}

/// Keeps every function off the short path that those without hooks take.
pub struct NoShortcut;

impl Watch for NoShortcut {
    fn wants(&self, function: &Function) -> bool {
        function.hot
    }
}

#[derive(Clone, Copy)]
pub enum Link {
    Watch(&'static dyn Watch),
    Hook(&'static dyn Hook),
}

/// A link with its position among all links.
pub type Ranked = (usize, Link);

/// Each function's share of `links`, in their order.
pub fn chains(links: &[Link]) -> [Vec<Ranked>; FUNCTIONS] {
    std::array::from_fn(|id| {
        let wants = |(_, link): &Ranked| match link {
            Link::Watch(watch) => watch.wants(&builtin().functions[id]),
            Link::Hook(hook) => hook.wants(&builtin().functions[id]),
        };
        links.iter().copied().enumerate().filter(wants).collect()
    })
}

/// A call on its way to the driver, or a callback on its way to the program.
pub struct Call<'a> {
    pub thread: &'static Thread,
    pub function: &'static Function,
    /// What a hook changes here is undone when it returns. `errcode_ret` is never null, nor is the
    /// count of an output that is asked for.
    pub args: [u64; MAX_ARGS],
    /// The function's own return value: a status, a handle or a pointer.
    pub returned: u64,
    /// The real function.
    pub target: usize,
    /// The running hook's rank, and the hooks after it.
    pub rank: usize,
    pub rest: &'static [Ranked],
    pub reached_target: bool,
    /// The caller itself wants the command's event; a hook may have asked for one of its own.
    pub asked_for_event: bool,
    /// Room for an event that a watch asks for and the program does not.
    pub own_event: usize,
    /// The parameter that receives an output's count.
    counted_by: Option<usize>,
    lent: PhantomData<&'a mut [u64; 2]>,
}

impl<'a> Call<'a> {
    /// `lent` stands in for outputs that the program does not ask for and the trace needs.
    ///
    /// # Safety
    /// `target` must be `function`, and `given` valid arguments for it.
    #[inline(always)]
    pub unsafe fn new(
        thread: &'static Thread,
        function: &'static Function,
        target: usize,
        given: &[u64],
        rest: &'static [Ranked],
        lent: &'a mut [u64; 2],
    ) -> Call<'a> {
        let mut args = [0; MAX_ARGS];
        args[..given.len()].copy_from_slice(given);
        let counted = function.counted_output.filter(|&(output, _)| args[output] != 0);
        if let Some((output, _)) = counted
            && let Type::Array(_, Count::Param(room)) | Type::Bytes(_, Count::Param(room)) =
                function.params[output].shape.ty
        {
            // For a driver that leaves the count alone.
            lent[1] = args[usize::from(room)];
        }
        let counted_by = counted.map(|(_, count)| count);
        for (param, place) in [function.errcode, counted_by].into_iter().zip(lent) {
            if let Some(param) = param.filter(|&param| args[param] == 0) {
                args[param] = std::ptr::from_mut(place) as u64;
            }
        }
        Call {
            thread,
            function,
            args,
            returned: 0,
            target,
            rank: 0,
            rest,
            reached_target: false,
            asked_for_event: function.event.is_some_and(|param| args[param] != 0),
            own_event: 0,
            counted_by,
            lent: PhantomData,
        }
    }

    /// Passes the call to the next hook, and in the end to the driver.
    pub fn forward(&mut self) {
        let (outer, links, args) = (self.rank, self.rest, self.args);
        let Some((&(rank, link), rest)) = links.split_first() else {
            self.reached_target = true;
            let args = &self.args[..self.function.params.len()];
            // SAFETY: `new` vouches for the target, and hooks for their changes to the arguments.
            self.returned = unsafe {
                match self.function.role {
                    Role::Callback => crate::observe::run_program_callback(self.target, args),
                    _ => invoke(self.function.id, self.target, args),
                }
            };
            return;
        };
        (self.rank, self.rest) = (rank, rest);
        match link {
            // Its locks, and the driver's, may be held by a thread that is gone.
            Link::Watch(_) if cltap_trace::other_threads_were_killed() => self.forward(),
            Link::Watch(watch) => {
                guard(|| watch.before(self));
                self.forward();
                guard(|| watch.after(self));
            }
            Link::Hook(hook) if guard(|| hook.around(self)).is_some() || self.reached_target => {}
            Link::Hook(_) => {
                (self.args, self.rest) = (args, rest);
                self.forward();
            }
        }
        (self.rank, self.args, self.rest) = (outer, args, links);
    }

    /// The argument with this name in the specification; 0 if there is none.
    pub fn get(&self, name: &str) -> u64 {
        self.function.param(name).map_or(0, |param| self.args[param])
    }

    /// The handles or numbers in an array argument; of an output, those that the driver gave.
    /// Empty if it cannot be read.
    pub fn items(&self, param: usize) -> impl Iterator<Item = u64> + use<> {
        let (shape, array, memory) =
            (self.function.params[param].shape, self.args[param], &self.thread.memory);
        let (width, room) = match shape.ty {
            Type::Array(Element::Scalar(item), Count::Fixed(count)) => {
                (item.width(POINTER), count.into())
            }
            Type::Array(Element::Scalar(item), Count::Param(count)) => {
                (item.width(POINTER), self.args[usize::from(count)])
            }
            _ => (0, 0),
        };
        let count =
            shape.actual_count().and_then(|_| self.actual_count()).unwrap_or(room).min(room);
        (0..if array == 0 { 0 } else { count as usize })
            .map_while(move |index| memory.item(array, index, width))
    }

    pub fn blocks(&self) -> bool {
        match self.function.blocks {
            Blocks::Never => false,
            Blocks::Always => true,
            Blocks::If(param) => self.args[param] != 0,
        }
    }

    /// The error code, once the call has been forwarded.
    pub fn status(&self) -> i32 {
        match (self.function.returns, self.function.errcode) {
            (Returns::Status, _) => self.returned as i32,
            // Some drivers leave `errcode_ret` alone on success. A failed link gives a program too.
            (_, Some(_)) if self.returned != 0 && self.function.role != Role::Build => 0,
            (_, Some(errcode)) => {
                self.thread.memory.item(self.args[errcode], 0, 4).unwrap_or(0) as i32
            }
            (_, None) => 0,
        }
    }

    pub fn succeeded(&self) -> bool {
        self.status() == 0
            && (self.returned != 0 || !matches!(self.function.returns, Returns::Value(_)))
    }

    fn actual_count(&self) -> Option<u64> {
        let param = self.counted_by?;
        let Type::Array(Element::Scalar(count), _) = self.function.params[param].shape.ty else {
            return None;
        };
        self.thread.memory.item(self.args[param], 0, count.width(POINTER))
    }

    pub fn outcome(&self) -> Outcome {
        Outcome {
            status: self.status(),
            returned: self.returned,
            actual_count: self.actual_count(),
        }
    }

    pub fn note(&self, note: &Note) {
        self.thread.note(note);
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
