//! What a driver does with host memory. No query tells, so these try it, outside the trace.

use std::time::{Duration, Instant};

use cltap_api::cl::*;
use cltap_api::{Extent, Image, Kind, id};

use super::layout::Layout;
use crate::driver::{self, Alive};
use crate::fixes::support::Held;

/// Views must have the flags that were tried: Intel's CPU runtime takes a copy of a large,
/// unaligned buffer if it is `CL_MEM_READ_ONLY`, and only then.
pub const VIEW_FLAGS: u64 = CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR;

/// # Safety
/// `args` must be valid for the function `id`, which makes an object of this kind.
unsafe fn create(kind: Kind, id: usize, args: &[u64]) -> Option<Held> {
    // SAFETY: passed on, and the reference is then ours.
    unsafe { Some(Held::adopt(kind, driver::create(id, args)?)) }
}

/// The queue of a trial. Make it after the trial's host memory, and before its other objects.
struct TrialQueue(Held);

impl Drop for TrialQueue {
    /// PoCL's threads let go of a command's objects a moment after it has ended, and of its queue
    /// last. Until then, the program would see them in its context's reference count.
    fn drop(&mut self) {
        let references = || {
            self.0.object().ask(id::clGetCommandQueueInfo, CL_QUEUE_REFERENCE_COUNT).value::<u32>()
        };
        let deadline = Instant::now() + Duration::from_millis(200);
        while references() > Some(1) && Instant::now() < deadline {
            std::thread::sleep(Duration::from_micros(50));
        }
    }
}

fn queue_on_only_cpu(context: Alive) -> Option<TrialQueue> {
    let [device] = context.devices_of_context()[..] else {
        return None;
    };
    let kind = device.ask(id::clGetDeviceInfo, CL_DEVICE_TYPE).value::<u64>()?;
    let args = [context.handle(), device.handle(), 0, 0];
    // SAFETY: the device is the context's.
    let queue = || unsafe { create(Kind::Queue, id::clCreateCommandQueue, &args) };
    (kind & CL_DEVICE_TYPE_CPU != 0).then(queue)?.map(TrialQueue)
}

/// Whether a `CL_MEM_USE_HOST_PTR` buffer is the host's memory itself, however that is aligned.
pub fn works_in_host_memory(context: Alive) -> bool {
    // A driver may copy only large buffers.
    const HALF: usize = 32 << 10;
    let mut memory = vec![0_u8; 1 + 2 * HALF];
    let (half, odd) = (HALF as u64, memory.as_mut_ptr() as u64 + 1);
    let Some(queue) = queue_on_only_cpu(context) else { return false };
    // SAFETY: the objects are ours, and the memory outlives them.
    unsafe {
        let args = [context.handle(), VIEW_FLAGS, 2 * half, odd, 0];
        let Some(buffer) = create(Kind::Mem, id::clCreateBuffer, &args) else { return false };
        let (queue, buffer, mut first) = (queue.0.handle(), buffer.handle(), 0_u8);
        let copy = [queue, buffer, buffer, 0, half, half, 0, 0, 0];
        // A blocking read, since some drivers' waits return early.
        let wait = [queue, buffer, 1, 0, 1, (&raw mut first) as u64, 0, 0, 0];
        // Twice, since a driver may take its copy at the first use.
        [1, 2].into_iter().all(|value| {
            (odd as *mut u8).write_bytes(value, HALF);
            driver::call(id::clEnqueueCopyBuffer, &copy) == 0
                && driver::call(id::clEnqueueReadBuffer, &wait) == 0
                && ((odd + 2 * half - 1) as *const u8).read_volatile() == value
        })
    }
}

/// `image`, as the driver stores its format.
pub fn as_stored(context: Alive, image: Image) -> Image {
    let element_size = || {
        let format = [image.channel_order, image.channel_type];
        let args = [context.handle(), CL_MEM_READ_ONLY, format.as_ptr() as u64, 1, 1, 0, 0, 0];
        // SAFETY: the format is ours, and the driver checks it.
        let sample = unsafe { create(Kind::Mem, id::clCreateImage2D, &args) }?;
        sample.object().ask(id::clGetImageInfo, CL_IMAGE_ELEMENT_SIZE).value::<usize>()
    };
    let stored = Image::driver_sizes_pixels(image.channel_order).then(element_size).flatten();
    stored.map_or(image, |size| image.stored_in(size as u64))
}

/// What a `CL_MEM_USE_HOST_PTR` image makes of the host's rows.
#[derive(Clone, Copy, PartialEq)]
pub enum Lent {
    /// It is those very rows.
    InPlace,
    Copied,
    /// It holds other bytes: Clover strides by a pitch of its own, even over packed rows.
    Misread,
}

/// For an image of this format, over rows that lie like these. It is 3D if they have slices. `None`
/// if that cannot be tried.
pub fn lend_rows(context: Alive, format: [u32; 2], rows: Extent) -> Option<Lent> {
    // Declared first, so that the driver has let go of it when it is freed.
    let mut memory = Vec::new();
    let queue = queue_on_only_cpu(context)?;
    let image = Image::new(CL_MEM_OBJECT_IMAGE2D, format, [1; 4]);
    let pixel = as_stored(context, image).pixel_size()?;
    // As badly aligned as is allowed, and with room for a driver that strides too far.
    let rows = Extent { offset: pixel, ..rows };
    let size = usize::try_from(rows.size().checked_mul(2)? + rows.row_pitch + 4096).ok()?;
    memory.try_reserve_exact(size).ok()?;
    memory.extend((0..size as u32).map(|at| (at.wrapping_mul(0x9E37_79B1) >> 24) as u8));
    let starts = (0..rows.slices).flat_map(|z| (0..rows.rows).map(move |y| rows.row_start(y, z)));
    let row = |start: u64| &memory[start as usize..][..rows.width as usize];
    let mut expected = starts.map(row).collect::<Vec<_>>().concat();
    let mut found = vec![0_u8; expected.len()];

    let context = context.handle();
    let (start, bytes, width) = (memory.as_mut_ptr(), rows.bytes(), rows.width / pixel);
    let (origin, region) = ([0_usize; 3], [width, rows.rows, rows.slices].map(|n| n as usize));
    let head = [context, VIEW_FLAGS, format.as_ptr() as u64, width, rows.rows];
    let (function, middle) = match rows.slices {
        1 => (id::clCreateImage2D, vec![rows.row_pitch]),
        depth => (id::clCreateImage3D, vec![depth, rows.row_pitch, rows.slice_pitch]),
    };
    // SAFETY: the objects are ours, and the memory outlives them.
    unsafe {
        let args = [&head[..], &middle, &[start as u64 + pixel, 0]].concat();
        let image = create(Kind::Mem, function, &args)?;
        let flat = create(Kind::Mem, id::clCreateBuffer, &[context, 0, bytes, 0, 0])?;
        let (queue, image, flat) = (queue.0.handle(), image.handle(), flat.handle());
        let copy = [queue, image, flat, origin.as_ptr() as u64, region.as_ptr() as u64, 0, 0, 0, 0];
        let mut holds = |expected: &[u8]| {
            let read = [queue, flat, 1, 0, bytes, found.as_mut_ptr() as u64, 0, 0, 0];
            driver::call(id::clEnqueueCopyImageToBuffer, &copy) == 0
                && driver::call(id::clEnqueueReadBuffer, &read) == 0
                && found == expected
        };
        if !holds(&expected) {
            return Some(Lent::Misread);
        }
        // Twice, as for a buffer.
        let follows = (0..2).all(|_| {
            (0..size).for_each(|at| *start.add(at) ^= u8::MAX);
            expected.iter_mut().for_each(|byte| *byte ^= u8::MAX);
            holds(&expected)
        });
        Some(if follows { Lent::InPlace } else { Lent::Copied })
    }
}
