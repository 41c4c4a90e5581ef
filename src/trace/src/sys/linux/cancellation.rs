//! Keeps `pthread_cancel` out of cltap's own code.

use std::ffi::c_int;
use std::marker::PhantomData;

const PTHREAD_CANCEL_DISABLE: c_int = 1;

unsafe extern "C" {
    fn pthread_setcancelstate(state: c_int, earlier: *mut c_int) -> c_int;
}

/// While this lasts, nothing that the thread calls is a cancellation point. A request stays pending
/// until the program's own next one. Guards nest.
#[must_use]
pub struct NoCancellation {
    earlier: c_int,
    on_this_thread: PhantomData<*const ()>,
}

impl NoCancellation {
    pub fn begin() -> NoCancellation {
        let mut earlier = 0;
        // SAFETY: the pointer is to a local.
        unsafe { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &mut earlier) };
        NoCancellation { earlier, on_this_thread: PhantomData }
    }
}

impl Drop for NoCancellation {
    fn drop(&mut self) {
        if self.earlier != PTHREAD_CANCEL_DISABLE {
            // SAFETY: the state is one that the C library gave, and the pointer is to a temporary.
            unsafe { pthread_setcancelstate(self.earlier, &mut 0) };
        }
    }
}
