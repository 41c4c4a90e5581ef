//! The extensions that share with Direct3D.

mod dx9;
mod resources;

use std::thread::{self, ThreadId};

use cltap_api::cl::*;

pub use self::dx9::Dx9;
pub use self::resources::{D3D10, D3D11};
use super::backend::{Refusal, Shape, Surface};
use crate::driver::Alive;
use crate::fixes::support::queries;
use crate::hook::Call;
use crate::sys::direct3d::Way;

/// Answers a `clGetDeviceIDsFrom*` whose own arguments are good. A copy serves every device alike.
fn list_all_devices(call: &mut Call<'_>) -> Result<(), Refusal> {
    let [platform, room, list, count] =
        ["platform", "num_entries", "devices", "num_devices"].map(|name| call.get(name));
    if platform == 0 {
        return Err(CL_INVALID_PLATFORM.into());
    }
    let asks_for_nothing = list == 0 && count == 0;
    let has_no_room = list != 0 && room == 0;
    if asks_for_nothing || has_no_room {
        return Err(CL_INVALID_VALUE.into());
    }
    // SAFETY: OpenCL requires a platform, which never ends, a list with `room` places or none, and
    // a place for the count or none.
    unsafe {
        let devices = queries::devices_of(Alive::new(platform));
        let room = if list == 0 { 0 } else { room as usize };
        for (index, device) in devices.iter().take(room).enumerate() {
            (list as *mut usize).add(index).write_unaligned(device.handle() as usize);
        }
        if count != 0 {
            (count as *mut u32).write_unaligned(devices.len() as u32);
        }
        call.answer(if devices.is_empty() { Err(CL_DEVICE_NOT_FOUND) } else { Ok(0) });
    }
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
        let found = self.answers.iter().find(|(name, _)| u64::from(*name) == call.args[1]);
        let (_, answer) = found.ok_or(CL_INVALID_MEM_OBJECT)?;
        queries::answer_query(call, answer);
        Ok(())
    }

    unsafe fn read(&self, to: *mut u8) -> Result<(), Refusal> {
        // SAFETY: `to` has room for the shape's bytes, and the shape is the content's.
        unsafe { self.content.copy(Way::Out, to) }.ok_or(NO_COPY)
    }

    unsafe fn write(&self, from: *const u8) -> Result<(), Refusal> {
        // SAFETY: `from` holds the content's bytes, and a copy inwards only reads them.
        unsafe { self.content.copy(Way::In, from.cast_mut()) }.ok_or(NO_COPY)
    }
}
