//! Images made from host memory: the driver makes an empty one, which is then filled.

use cltap_api::cl::*;
use cltap_api::{Extent, Image, ImageDescription, arg, calls, id};
use cltap_core::call::{Call, Object, address_of, in_callback};

use super::layout::Layout;
use super::path::{Part, Transfer};
use super::staging::Staging;
use super::trials::{self, Lent};
use super::{INVALID, Pass, UNKNOWN_LAYOUT, maps};
use crate::support::{Chain, Direction, Pixels};

pub const FUNCTIONS: [usize; 4] =
    [id::clCreateImage, id::clCreateImageWithProperties, id::clCreateImage2D, id::clCreateImage3D];

const FROM_HOST: u64 = CL_MEM_COPY_HOST_PTR | CL_MEM_USE_HOST_PTR;

pub fn create(call: &mut Call<'_>) -> Result<(), Pass> {
    let flags = call.get(arg::flags);
    let address = call.get(arg::host_ptr);
    let context = call.object(arg::context).ok_or(Pass::Needless)?;
    if flags & FROM_HOST == 0 || address == 0 {
        return Err(Pass::Needless);
    }
    let description = call.image_description().ok_or(INVALID)?;
    let (asked, pitches) = call.asked_image().ok_or(INVALID)?;
    if asked.size[1..] == [1, 1] {
        return Err(Pass::Needless);
    }
    let host = host_layout(&trials::as_stored(context, asked), pitches, address)?;
    let is_used = flags & CL_MEM_USE_HOST_PTR != 0;
    let clashes = is_used && flags & (CL_MEM_COPY_HOST_PTR | CL_MEM_ALLOC_HOST_PTR) != 0;
    if clashes || description.mem_object != 0 || description.mip_levels > 1 {
        return Err(INVALID);
    }

    if is_used && driver_can_use(context, asked.format(), &host) {
        // Nothing is moved, and programs come to rely on that.
        call.forward();
    } else if in_callback() {
        return Err(Pass::Cannot("filling the image would block a callback"));
    } else {
        let queue = Staging::of(context).queue(call.route(), context)?;
        let mem = create_empty(call, description)?;
        let region = asked.size.map(|size| size as usize);
        let part = Part::Pixels(Pixels { origin: [0; 3], region });
        let fill = Transfer { direction: Direction::ToDevice, host, mem, part };
        let mut chain = Chain::on(call.route(), queue.object());
        // SAFETY: the program lends the rows for this call, which waits for the chain.
        let filled = unsafe { fill.enqueue(&mut chain, true, false) }.and_then(|()| chain.wait());
        if filled.is_err() {
            // SAFETY: the program has not seen the image, so its reference is ours.
            _ = unsafe { call.route().call(calls::clReleaseMemObject { memobj: mem.handle() }) };
        }
        filled?;
    }
    if let Some(image) = call.made() {
        // SAFETY: OpenCL requires the memory of a `CL_MEM_USE_HOST_PTR` image to last as it does.
        unsafe { maps::remember(image, flags & FROM_HOST, host) };
    }
    Ok(())
}

/// Where the image's pixels lie at `address`.
fn host_layout(image: &Image, pitches: [u64; 2], address: u64) -> Result<Extent, Pass> {
    let pixel = image.pixel_size().ok_or(UNKNOWN_LAYOUT)?;
    let host = image.in_host_memory(image.whole().ok_or(UNKNOWN_LAYOUT)?, pitches).at(address);
    // In a 1D array, `host` has the slice pitch in its place.
    let row_pitch = if pitches[0] == 0 { host.width } else { pitches[0] };
    let is_valid = row_pitch >= host.width
        && row_pitch.is_multiple_of(pixel)
        && host.row_pitch.is_multiple_of(row_pitch)
        && host.is_orderly()
        && host.as_rect().is_some();
    if is_valid { Ok(host) } else { Err(INVALID) }
}

/// Whether the driver works in host memory, and finds an image's pixels in these rows.
fn driver_can_use(context: Object<'_>, format: [u32; 2], host: &Extent) -> bool {
    let staging = Staging::of(context);
    if !staging.works_in_host_memory {
        return false;
    }
    match staging.lend_rows(context, format, host) {
        Some(Lent::Misread) => false,
        Some(Lent::Copied) => host.is_packed(),
        Some(Lent::InPlace) | None => true,
    }
}

/// Forwards the call without its host memory.
fn create_empty<'a>(call: &mut Call<'a>, asked: ImageDescription) -> Result<Object<'a>, i32> {
    let description = ImageDescription { row_pitch: 0, slice_pitch: 0, ..asked }.to_cl();
    // SAFETY: an image with no host memory has no pitches, and the description outlives the change.
    unsafe {
        call.set(arg::image_desc, address_of(&description));
        call.set(arg::flags, call.get(arg::flags) & !FROM_HOST);
        for name in [arg::host_ptr, arg::image_row_pitch, arg::image_slice_pitch] {
            call.set(name, 0);
        }
    }
    call.forward_shown();
    call.undo_changes();
    call.made().ok_or(call.status())
}
