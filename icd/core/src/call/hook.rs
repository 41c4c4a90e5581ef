//! What the library does about a call besides recording it.
//!
//! The entry record holds what the program asked, and the exit record what it got. Hooks run between
//! the two. They hold no lock across a call to the driver, which may call back into the API.

use cltap_api::Function;
use cltap_trace::NoCancellation;

use super::log::guard;
use super::{Alarm, Call};

/// Acts before and after a call. None of its code is on the stack while the call is forwarded, so a
/// C++ exception, a `longjmp` or a thread's cancellation passes through. That does not hold for
/// calls of the hook's own, or one that it forwards again. All but workarounds are this.
#[allow(unused_variables, reason = "the defaults name their parameters")]
pub trait Hook: Sync + 'static {
    /// What [`Hook::before`] leaves for [`Hook::after`]. It is dropped if the call is unwound.
    type Kept: Default;

    fn wants(&self, function: &Function) -> bool;

    /// It may change the arguments, or answer the call so that it goes no further.
    fn before(&self, call: &mut Call<'_>) -> Self::Kept {
        Self::Kept::default()
    }

    fn after(&self, call: &mut Call<'_>, kept: Self::Kept) {}

    /// Runs before one of the program's callbacks is even recorded.
    fn ahead_of_callback(&self, callback: &Call<'_>) {}

    /// For a `clGet*Info` function that it wants, the only queries that it acts on.
    fn only_queries(&self, function: &Function) -> Option<&'static [u32]> {
        None
    }

    /// For a function that it wants, the alarm without which it would do nothing.
    fn sleeps_until(&self, function: &Function) -> Option<&'static Alarm> {
        None
    }
}

/// Takes a call over, as a workaround does: it may [`Call::forward`] it any number of times. A
/// cancellation waits until it has returned, and an exception through it ends the process.
#[allow(unused_variables, reason = "the defaults name their parameters")]
pub trait Wrapper: Sync + 'static {
    fn wants(&self, function: &Function) -> bool;

    fn around(&self, call: &mut Call<'_>);

    /// See [`Hook::only_queries`].
    fn only_queries(&self, function: &Function) -> Option<&'static [u32]> {
        None
    }

    /// See [`Hook::sleeps_until`].
    fn sleeps_until(&self, function: &Function) -> Option<&'static Alarm> {
        None
    }
}

/// A [`Hook`] or a [`Wrapper`], as a link of the chain that calls pass down.
#[derive(Clone, Copy)]
pub struct Link(pub(super) &'static dyn AnyLink);

/// A link with its position among all links.
pub(super) type Ranked = (usize, Link);

impl Link {
    pub fn hook(hook: impl Hook) -> Link {
        Link(Box::leak(Box::new(AsHook(hook))))
    }

    pub fn wrapper(wrapper: impl Wrapper) -> Link {
        Link(Box::leak(Box::new(AsWrapper(wrapper))))
    }
}

pub(super) trait AnyLink: Sync {
    fn wants(&self, function: &Function) -> bool;
    fn pass(&self, call: &mut Call<'_>);
    fn ahead_of_callback(&self, _: &Call<'_>) {}
    fn only_queries(&self, function: &Function) -> Option<&'static [u32]>;
    fn sleeps_until(&self, function: &Function) -> Option<&'static Alarm>;
}

struct AsHook<H>(H);

impl<H: Hook> AsHook<H> {
    // Out of line, so that the hook's locals are off the stack while the driver runs.
    #[inline(never)]
    fn before(&self, call: &mut Call<'_>) -> Option<H::Kept> {
        guard(|| self.0.before(call))
    }

    #[inline(never)]
    fn after(&self, call: &mut Call<'_>, kept: H::Kept) {
        guard(|| self.0.after(call, kept));
    }
}

impl<H: Hook> AnyLink for AsHook<H> {
    fn wants(&self, function: &Function) -> bool {
        self.0.wants(function)
    }

    fn pass(&self, call: &mut Call<'_>) {
        // The hook's locks, and the driver's, may be held by a thread that is gone.
        let kept = if cltap_trace::other_threads_were_killed() { None } else { self.before(call) };
        let Some(kept) = kept else {
            call.undo_changes();
            return call.forward();
        };
        if !call.is_answered {
            call.forward();
        }
        self.after(call, kept);
    }

    fn ahead_of_callback(&self, callback: &Call<'_>) {
        guard(|| self.0.ahead_of_callback(callback));
    }

    fn only_queries(&self, function: &Function) -> Option<&'static [u32]> {
        self.0.only_queries(function)
    }

    fn sleeps_until(&self, function: &Function) -> Option<&'static Alarm> {
        self.0.sleeps_until(function)
    }
}

struct AsWrapper<W>(W);

impl<W: Wrapper> AnyLink for AsWrapper<W> {
    fn wants(&self, function: &Function) -> bool {
        self.0.wants(function)
    }

    fn pass(&self, call: &mut Call<'_>) {
        // The cheapest calls have no cancellation point.
        let _uncancelled = (!call.function().hot).then(NoCancellation::begin);
        let has_panicked = guard(|| self.0.around(call)).is_none();
        if has_panicked && !call.is_answered {
            call.undo_changes();
            call.forward();
        }
    }

    fn only_queries(&self, function: &Function) -> Option<&'static [u32]> {
        self.0.only_queries(function)
    }

    fn sleeps_until(&self, function: &Function) -> Option<&'static Alarm> {
        self.0.sleeps_until(function)
    }
}
