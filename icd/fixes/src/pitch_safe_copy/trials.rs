//! What a driver does with host memory. No query tells, so these try it, outside the trace.

use std::time::{Duration, Instant};

use cltap_api::cl::*;
use cltap_api::{Extent, Image, calls, nulls};
use cltap_core::call::{Object, Route, address_of, output_to, thread};
use cltap_core::state::Reference;

use super::layout::Layout;

/// Views must have the flags that were tried: Intel's CPU runtime takes a copy of a large,
/// unaligned buffer if it is `CL_MEM_READ_ONLY`, and only then.
const VIEW_FLAGS: u64 = CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR;

/// A buffer over the span of these rows, whose offset is an address.
///
/// # Safety
/// That memory must last as long as commands use the buffer.
pub unsafe fn buffer_view(route: Route, context: Object<'_>, host: &Extent) -> Option<Reference> {
    let view = calls::clCreateBuffer {
        context: context.handle(),
        flags: VIEW_FLAGS,
        size: host.size(),
        host_ptr: host.offset,
        ..nulls()
    };
    // SAFETY: the context is alive, and the caller vouches for the memory.
    unsafe { Reference::create(route, view) }.ok()
}

/// An image over these rows, each of `image_width` pixels. It is 3D if they have slices.
///
/// # Safety
/// As for [`buffer_view`].
pub unsafe fn image_view(
    route: Route,
    context: Object<'_>,
    format: [u32; 2],
    image_width: u64,
    host: &Extent,
) -> Option<Reference> {
    let flat = calls::clCreateImage2D {
        context: context.handle(),
        flags: VIEW_FLAGS,
        image_format: address_of(&format),
        image_width,
        image_height: host.rows,
        image_row_pitch: host.row_pitch,
        host_ptr: host.offset,
        ..nulls()
    };
    if host.slices == 1 {
        // SAFETY: the context is alive, the format is ours, and the caller vouches for the memory.
        return unsafe { Reference::create(route, flat) }.ok();
    }
    let deep = calls::clCreateImage3D {
        context: flat.context,
        flags: flat.flags,
        image_format: flat.image_format,
        image_width,
        image_height: host.rows,
        image_depth: host.slices,
        image_row_pitch: host.row_pitch,
        image_slice_pitch: host.slice_pitch,
        host_ptr: host.offset,
        ..nulls()
    };
    // SAFETY: the context is alive, the format is ours, and the caller vouches for the memory.
    unsafe { Reference::create(route, deep) }.ok()
}

/// The queue of a trial. Make it after the trial's host memory, and before its other objects.
struct TrialQueue(Reference);

impl TrialQueue {
    /// `None` unless the context's only device is a CPU.
    fn new(context: Object<'_>) -> Option<TrialQueue> {
        match context.devices()[..] {
            [device] if device.is_cpu() => {
                Reference::new_queue(Route::DIRECT, context, device).ok().map(TrialQueue)
            }
            _ => None,
        }
    }

    /// Reads the buffer's first bytes. It serves as a wait too, since some drivers' return early.
    fn read(&self, buffer: &Reference, into: &mut [u8]) -> Result<u64, i32> {
        let read = calls::clEnqueueReadBuffer {
            command_queue: self.0.handle(),
            buffer: buffer.handle(),
            blocking_read: true,
            size: into.len() as u64,
            ptr: output_to(into),
            ..nulls()
        };
        // SAFETY: both objects are held, and the read is over before `into` is.
        unsafe { Route::DIRECT.call(read) }
    }
}

impl Drop for TrialQueue {
    /// PoCL's threads let go of a command's objects a moment after it has ended, and of its queue
    /// last. Until then, the program would see them in its context's reference count.
    fn drop(&mut self) {
        let references = self.0.object().info(CL_QUEUE_REFERENCE_COUNT);
        let deadline = Instant::now() + Duration::from_millis(200);
        while references.value::<u32>() > Some(1) && Instant::now() < deadline {
            thread::sleep(Duration::from_micros(50));
        }
    }
}

/// Whether a `CL_MEM_USE_HOST_PTR` buffer is the host's memory itself, however that is aligned.
pub fn works_in_host_memory(context: Object<'_>) -> bool {
    // A driver may copy only large buffers.
    const HALF: usize = 32 << 10;
    let mut memory = vec![0_u8; 1 + 2 * HALF];
    let odd_start = memory[1..].as_mut_ptr();
    let Some(queue) = TrialQueue::new(context) else { return false };
    let host = Extent::linear(odd_start as u64, 2 * HALF as u64);
    // SAFETY: the memory outlives the buffer.
    let Some(buffer) = (unsafe { buffer_view(Route::DIRECT, context, &host) }) else {
        return false;
    };
    // Twice, since a driver may take its copy at the first use.
    for value in [1, 2] {
        let first_half_to_second = calls::clEnqueueCopyBuffer {
            command_queue: queue.0.handle(),
            src_buffer: buffer.handle(),
            dst_buffer: buffer.handle(),
            dst_offset: HALF as u64,
            size: HALF as u64,
            ..nulls()
        };
        // SAFETY: both objects are held, and both halves lie in `memory`.
        let last_byte = unsafe {
            odd_start.write_bytes(value, HALF);
            let copied = Route::DIRECT.call(first_half_to_second);
            let ended = copied.and_then(|_| queue.read(&buffer, &mut [0]));
            ended.map(|_| odd_start.add(2 * HALF - 1).read_volatile())
        };
        if last_byte != Ok(value) {
            return false;
        }
    }
    true
}

/// `image`, as the driver stores its format.
pub fn as_stored(context: Object<'_>, image: Image) -> Image {
    if !Image::driver_sizes_pixels(image.channel_order) {
        return image;
    }
    let format = image.format();
    let one_pixel = calls::clCreateImage2D {
        context: context.handle(),
        flags: CL_MEM_READ_ONLY,
        image_format: address_of(&format),
        image_width: 1,
        image_height: 1,
        ..nulls()
    };
    // SAFETY: the context is alive, and the format is ours.
    let Ok(sample) = (unsafe { Reference::create(Route::DIRECT, one_pixel) }) else { return image };
    let element_size = sample.object().image_info(CL_IMAGE_ELEMENT_SIZE).value::<usize>();
    element_size.map_or(image, |size| image.stored_in(size as u64))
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

/// For an image of this format, over rows that lie like these. `None` if that cannot be tried.
pub fn lend_rows(context: Object<'_>, format: [u32; 2], rows: Extent) -> Option<Lent> {
    // Declared first, so that the driver has let go of it when it is freed.
    let mut memory = Vec::new();
    let queue = TrialQueue::new(context)?;
    let pixel =
        as_stored(context, Image::new(CL_MEM_OBJECT_IMAGE2D, format, [1; 4])).pixel_size()?;
    // As badly aligned as is allowed, and with room for a driver that strides too far.
    let rows = rows.at(pixel);
    let size = usize::try_from(rows.size().checked_mul(2)? + rows.row_pitch + 4096).ok()?;
    memory.try_reserve_exact(size).ok()?;
    memory.extend((0..size as u32).map(|at| (at.wrapping_mul(0x9E37_79B1) >> 24) as u8));
    let mut expected = Vec::new();
    for run in rows.runs() {
        expected.extend_from_slice(&memory[run.start as usize..run.end as usize]);
    }

    let start = memory.as_mut_ptr();
    let width = rows.width / pixel;
    let host = rows.moved_by(start as u64);
    // SAFETY: the memory outlives the image.
    let image = unsafe { image_view(Route::DIRECT, context, format, width, &host) }?;
    let packed = Reference::new_buffer(Route::DIRECT, context, rows.bytes()).ok()?;
    let origin = [0_usize; 3];
    let region = [width, rows.rows, rows.slices].map(|size| size as usize);
    let read_image = || {
        let copy = calls::clEnqueueCopyImageToBuffer {
            command_queue: queue.0.handle(),
            src_image: image.handle(),
            dst_buffer: packed.handle(),
            src_origin: address_of(&origin),
            region: address_of(&region),
            ..nulls()
        };
        // SAFETY: the objects are held, and the region is the whole image.
        unsafe { Route::DIRECT.call(copy) }.ok()?;
        let mut found = vec![0; rows.bytes() as usize];
        queue.read(&packed, &mut found).ok()?;
        Some(found)
    };
    if read_image().as_ref() != Some(&expected) {
        return Some(Lent::Misread);
    }
    // Twice, as for a buffer.
    for _ in 0..2 {
        // SAFETY: these are the bytes of `memory`, and no command is using them.
        let lent = unsafe { std::slice::from_raw_parts_mut(start, size) };
        for byte in lent.iter_mut().chain(&mut expected) {
            *byte ^= u8::MAX;
        }
        if read_image().as_ref() != Some(&expected) {
            return Some(Lent::Copied);
        }
    }
    Some(Lent::InPlace)
}
