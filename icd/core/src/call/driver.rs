//! The one gateway for the library's own calls to the driver.

use cltap_api::cl::{CL_INVALID_OPERATION, CL_OUT_OF_RESOURCES, CL_SUCCESS};
use cltap_api::{Function, Kind, Returns, Signature, arg, builtin, id, invoke};
use cltap_trace::{BY_CLTAP, NoCancellation};

use super::chain::Spare;
use super::turns::Turn;
use super::{Call, MAX_ARGS, Object, Release, WaitList, dispatch, output_to, thread};

/// The way that a call of ours takes. It may be kept, and used from any thread.
#[derive(Clone, Copy, PartialEq)]
pub struct Route {
    /// The rank of the hook that makes the call.
    after: Option<usize>,
}

impl Route {
    /// Past every hook, and unrecorded. The other routes are those of [`Call::route`]: the trace
    /// shows their calls as cltap's, and they pass the later hooks, so that workarounds combine.
    pub const DIRECT: Route = Route { after: None };

    pub(super) fn after(rank: usize) -> Route {
        Route { after: Some(rank) }
    }

    /// Calls a function of the dispatch table. Gives the handle or pointer that it returns, or its
    /// error; `errcode_ret` is filled in.
    ///
    /// # Safety
    /// The arguments must be valid, and the function no newer than their platform.
    pub unsafe fn call<S: Signature>(self, arguments: S) -> Result<u64, i32> {
        // SAFETY: the caller vouches for the arguments.
        unsafe { self.call_words(S::ID, None, &mut words_of(arguments)) }
    }

    /// [`Route::call`] for a function whose address is known, such as an extension's.
    ///
    /// # Safety
    /// As there, and `target` must be that function, or one with its parameters.
    pub unsafe fn call_at<S: Signature>(self, target: usize, arguments: S) -> Result<u64, i32> {
        // SAFETY: the caller vouches for the target and the arguments.
        unsafe { self.call_words(S::ID, Some(target), &mut words_of(arguments)) }
    }

    /// [`Route::call`] for a command, whose queue, wait list and event are filled in. Gives a new
    /// reference to its event, and what the function returns.
    ///
    /// # Safety
    /// As there, and the wait list must be valid.
    pub(crate) unsafe fn enqueue<S: Signature>(
        self,
        queue: Object<'_>,
        wait_list: WaitList,
        arguments: S,
    ) -> Result<(u64, u64), i32> {
        let function = &builtin().functions[S::ID];
        let mut words = words_of(arguments);
        let mut event = 0_usize;
        words[function.queue.ok_or(CL_INVALID_OPERATION)?] = queue.handle();
        words[function.event.ok_or(CL_INVALID_OPERATION)?] = output_to(&mut event);
        if let Some(list) = function.wait_list {
            words[list - 1] = wait_list.count.into();
            words[list] = wait_list.events;
        }
        // SAFETY: the caller vouches for all but the event's output, which is ours.
        let returned = unsafe { self.call_words(S::ID, None, &mut words) }?;
        if event == 0 { Err(CL_OUT_OF_RESOURCES) } else { Ok((event as u64, returned)) }
    }

    /// # Safety
    /// `words` must be valid arguments for the function `id`, and `target`, if given, be that.
    pub(crate) unsafe fn call_words(
        self,
        id: usize,
        target: Option<usize>,
        words: &mut [u64],
    ) -> Result<u64, i32> {
        let function = &builtin().functions[id];
        let target = target.or_else(|| dispatch::loader_function(id));
        // SAFETY: the caller vouches for the arguments, and for the function's version.
        let target = target.or_else(|| unsafe { dispatch::target(id, subject(function, words)) });
        let target = target.ok_or(CL_INVALID_OPERATION)?;
        let mut errcode = CL_SUCCESS;
        if let Some(param) = function.errcode {
            words[param] = output_to(&mut errcode);
        }
        // SAFETY: the target is that function.
        let returned = unsafe { self.send(function, target, words, Release::Unknown) }?;
        match function.returns {
            Returns::Status if returned as i32 != CL_SUCCESS => Err(returned as i32),
            Returns::Value(_) if errcode != CL_SUCCESS => Err(errcode),
            Returns::Value(_) if returned == 0 => Err(CL_OUT_OF_RESOURCES),
            _ => Ok(returned),
        }
    }

    /// # Safety
    /// `target` must be `function`, and `words` valid for it.
    #[inline]
    unsafe fn send(
        self,
        function: &'static Function,
        target: usize,
        words: &[u64],
        release: Release,
    ) -> Result<u64, i32> {
        let _uncancelled = NoCancellation::begin();
        if let Some(rank) = self.after {
            // SAFETY: the caller vouches for the target and the arguments.
            return unsafe { send_to_hooks(rank, function, target, words, release) };
        }
        let _turn = Turn::take(false);
        // A sanitizer must see all of the driver's work, or it misses what orders it.
        let _shown = crate::sys::Visibility::shown();
        // SAFETY: the caller vouches for the target and the arguments.
        Ok(unsafe { invoke(function.id, target, words) })
    }
}

/// Passes a call to the hooks after this rank.
///
/// # Safety
/// As for [`Route::send`].
#[inline(never)]
unsafe fn send_to_hooks(
    rank: usize,
    function: &'static Function,
    target: usize,
    words: &[u64],
    release: Release,
) -> Result<u64, i32> {
    let thread = thread::current_for_call().ok_or(CL_INVALID_OPERATION)?;
    let hooks = &thread.process.chains[function.id];
    let later_hooks = &hooks[hooks.partition_point(|hook| hook.0 <= rank)..];
    let mut spare = Spare::default();
    // SAFETY: the caller vouches for the target and the arguments.
    let mut call = unsafe { Call::new(thread, function, target, later_hooks, &mut spare) };
    // SAFETY: the caller vouches for them.
    unsafe { call.take_arguments(words) };
    call.release = release;
    Ok(thread.run(&mut call, words, BY_CLTAP))
}

fn words_of(arguments: impl Signature) -> [u64; MAX_ARGS] {
    let mut words = [0; MAX_ARGS];
    arguments.store(&mut words);
    words
}

/// An object whose driver the call is for.
///
/// # Safety
/// `words` must be valid for `function`.
unsafe fn subject<'a>(function: &Function, words: &[u64]) -> Option<Object<'a>> {
    // SAFETY: the caller vouches for the handles, and a list of ours is never empty.
    unsafe {
        let first_listed = |param: usize| *(words[param] as *const usize) as u64;
        match function.id {
            id::clWaitForEvents => Object::new(Kind::Event, first_listed(1)),
            id::clCreateContext => Object::new(Kind::Device, first_listed(2)),
            _ => Object::new(function.params.first()?.shape.kind()?, words[0]),
        }
    }
}

/// A release or a free of the program's, which a workaround answers now and makes later.
pub struct Postponed {
    route: Route,
    function: &'static Function,
    target: usize,
    args: [u64; 4],
    release: Release,
}

impl Call<'_> {
    /// # Safety
    /// The call must be a release or a free that is answered without being forwarded. A free's
    /// context must be alive when it is made.
    pub unsafe fn postpone(&self) -> Postponed {
        let mut args = std::array::from_fn(|param| self.args[param]);
        // A list of properties would be gone by then.
        if let Some(param) = arg::properties.position_in(self.function) {
            args[param] = 0;
        }
        let Call { function, target, release, .. } = *self;
        Postponed { route: self.route(), function, target, args, release }
    }
}

impl Postponed {
    pub fn make(self) {
        // SAFETY: the program's reference, or its memory, has not been given back yet.
        _ = unsafe { self.route.send(self.function, self.target, &self.args, self.release) };
    }
}
