//! The extensions that share with Direct3D.

mod dx9;
mod resources;

use std::thread::{self, ThreadId};

use cltap_api::arg;
use cltap_api::cl::*;
use cltap_core::call::{Call, Object};
use cltap_core::sys::Way;

pub use self::dx9::Dx9;
pub use self::resources::{D3D10, D3D11};
use super::backend::{Refusal, Shape, Surface};

/// Answers a `clGetDeviceIDsFrom*` whose own arguments are good. A copy serves every device alike.
fn list_all_devices(call: &mut Call<'_>) -> Result<(), Refusal> {
    let platform = call.object(arg::platform).ok_or(CL_INVALID_PLATFORM)?;
    let has_list = call.get(arg::devices) != 0;
    let asks_for_nothing = !has_list && call.get(arg::num_devices) == 0;
    let has_no_room = has_list && call.get(arg::num_entries) == 0;
    if asks_for_nothing || has_no_room {
        return Err(CL_INVALID_VALUE.into());
    }
    let devices: Vec<_> = platform.devices().into_iter().map(Object::handle).collect();
    // SAFETY: they are the platform's root devices, which never end.
    unsafe {
        call.fill_output(arg::devices, &devices);
        call.fill_output(arg::num_devices, &[devices.len() as u64]);
    }
    call.answer(if devices.is_empty() { Err(CL_DEVICE_NOT_FOUND) } else { Ok(()) });
    Ok(())
}

/// A plane or a subresource.
trait Content: Send + Sync {
    /// `None` if Direct3D refuses.
    ///
    /// # Safety
    /// `bytes` must be of its size, and writable for [`Way::Out`].
    unsafe fn copy(&self, way: Way, bytes: *mut u8) -> Option<()>;
}

struct Wrapped<C> {
    content: C,
    shape: Shape,
    /// The extension's queries, and their answers.
    answers: Vec<(u32, Vec<u8>)>,
    thread: ThreadId,
}

impl<C: Content + 'static> Wrapped<C> {
    fn boxed(content: C, shape: Shape, answers: Vec<(u32, Vec<u8>)>) -> Box<dyn Surface> {
        Box::new(Wrapped { content, shape, answers, thread: thread::current().id() })
    }
}

const NO_COPY: Refusal = Refusal::because(
    CL_OUT_OF_RESOURCES,
    "Direct3D refused a copy; the device may be lost, or the surface be of a kind with no way to it",
);

impl<C: Content> Surface for Wrapped<C> {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn belongs_to_this_thread(&self) -> bool {
        self.thread == thread::current().id()
    }

    fn describe(&self, call: &mut Call<'_>) -> Result<(), i32> {
        let found = self.answers.iter().find(|(name, _)| call.asks_for(*name));
        let (_, answer) = found.ok_or(CL_INVALID_MEM_OBJECT)?;
        call.answer_query(answer);
        Ok(())
    }

    unsafe fn copy(&self, way: Way, bytes: *mut u8) -> Result<(), Refusal> {
        // SAFETY: the caller vouches for the bytes, and the shape is the content's.
        unsafe { self.content.copy(way, bytes) }.ok_or(NO_COPY)
    }
}
