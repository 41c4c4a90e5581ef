//! Images made from host memory: the driver makes an empty one, which is then filled.

use cltap_api::cl::*;
use cltap_api::{Extent, Image, id};
use cltap_trace::Memory;

use super::layout::Layout;
use super::maps::{self, Origin};
use super::probes::{self, Lent};
use super::route::{Direction, Place, Transfer};
use super::{INVALID, Pass, PitchSafeCopy, UNKNOWN_LAYOUT};
use crate::driver::Alive;
use crate::fixes::support::{self, Chain};
use crate::hook::Call;

pub const FUNCTIONS: [usize; 4] =
    [id::clCreateImage, id::clCreateImageWithProperties, id::clCreateImage2D, id::clCreateImage3D];

const FROM_HOST: u64 = CL_MEM_COPY_HOST_PTR | CL_MEM_USE_HOST_PTR;

fn description(call: &Call<'_>) -> Option<cl_image_desc> {
    if call.function.param("image_desc").is_some() {
        let bytes = call.thread.memory.read(call.get("image_desc"), size_of::<cl_image_desc>())?;
        // SAFETY: any bytes are a description.
        return Some(unsafe { bytes.as_ptr().cast::<cl_image_desc>().read_unaligned() });
    }
    let size = |name| call.get(name) as usize;
    let is_flat = call.function.id == id::clCreateImage2D;
    Some(cl_image_desc {
        image_type: if is_flat { CL_MEM_OBJECT_IMAGE2D } else { CL_MEM_OBJECT_IMAGE3D },
        image_width: size("image_width"),
        image_height: size("image_height"),
        image_depth: size("image_depth"),
        image_array_size: 0,
        image_row_pitch: size("image_row_pitch"),
        image_slice_pitch: size("image_slice_pitch"),
        num_mip_levels: 0,
        num_samples: 0,
        buffer: std::ptr::null_mut(),
    })
}

/// Where the image's pixels lie at `address`.
fn host_layout(image: &Image, desc: &cl_image_desc, address: u64) -> Result<Extent, Pass> {
    let (pixel, [width, rows, slices]) = (image.pixel_size().ok_or(UNKNOWN_LAYOUT)?, image.size);
    let width = width.saturating_mul(pixel);
    let or = |given: usize, least: u64| if given == 0 { least } else { given as u64 };
    let mut row_pitch = or(desc.image_row_pitch, width);
    let mut valid = row_pitch >= width && row_pitch.is_multiple_of(pixel);
    let mut slice_pitch = or(desc.image_slice_pitch, row_pitch.saturating_mul(rows));
    if image.image_type == CL_MEM_OBJECT_IMAGE1D_ARRAY {
        // Its layers lie along y, a slice pitch apart.
        slice_pitch = or(desc.image_slice_pitch, row_pitch);
        valid &= slice_pitch.is_multiple_of(row_pitch);
        row_pitch = slice_pitch;
    }
    let host = Extent { offset: address, width, rows, slices, row_pitch, slice_pitch };
    (valid && host.is_orderly() && host.as_rect().is_some()).then_some(host).ok_or(INVALID)
}

impl PitchSafeCopy {
    pub(super) fn create(&self, call: &mut Call<'_>) -> Result<(), Pass> {
        let (flags, address) = (call.get("flags"), call.get("host_ptr"));
        if flags & FROM_HOST == 0 || address == 0 || call.args[0] == 0 {
            return Err(Pass::Needless);
        }
        let desc = description(call).ok_or(INVALID)?;
        let format = |field| call.thread.memory.item(call.get("image_format"), field, 4);
        let format = [format(0).ok_or(INVALID)? as u32, format(1).ok_or(INVALID)? as u32];
        let size = [desc.image_width, desc.image_height, desc.image_depth, desc.image_array_size];
        let image = Image::new(desc.image_type, format, size.map(|size| size as u64));
        if image.size[1..] == [1, 1] {
            return Err(Pass::Needless);
        }
        // SAFETY: the program vouches for its context, and the driver for what it has just made.
        let alive = |handle| unsafe { Alive::new(handle) };
        let image = probes::as_stored(alive(call.args[0]), image);
        let (host, is_used) =
            (host_layout(&image, &desc, address)?, flags & CL_MEM_USE_HOST_PTR != 0);
        let clashes = is_used && flags & (CL_MEM_COPY_HOST_PTR | CL_MEM_ALLOC_HOST_PTR) != 0;
        if clashes || !desc.buffer.is_null() || desc.num_mip_levels > 1 {
            return Err(INVALID);
        }
        let staging = self.contexts.get(alive(call.args[0]), call);

        let is_understood = || match staging.lend_rows(format, &host) {
            Some(Lent::Misread) => false,
            Some(Lent::Copied) => host.is_packed(),
            Some(Lent::InPlace) | None => true,
        };
        if is_used && staging.works_in_host_memory && is_understood() {
            // Nothing is moved, and programs come to rely on that.
            call.forward();
        } else if support::in_callback() {
            return Err(Pass::Cannot("filling the image would block a callback"));
        } else {
            let queue = staging.queue()?;
            let empty = cl_image_desc { image_row_pitch: 0, image_slice_pitch: 0, ..desc };
            call.set("image_desc", &raw const empty as u64);
            call.set("flags", flags & !FROM_HOST);
            for name in ["host_ptr", "image_row_pitch", "image_slice_pitch"] {
                call.set(name, 0);
            }
            call.forward_shown();
            if !call.succeeded() {
                return Err(call.status().into());
            }
            let (mem, region) = (call.returned, image.size.map(|size| size as usize));
            let place = Place::Image { mem, origin: [0; 3], region };
            let mut chain = Chain::on(call.below(), queue.object());
            let filled = Transfer { direction: Direction::ToDevice, host, place }
                .enqueue(&mut chain, &staging, true, |_| false)
                .and_then(|()| chain.wait());
            if filled.is_err() {
                // SAFETY: the program has not seen it.
                _ = unsafe { call.below().call(id::clReleaseMemObject, &[mem]) };
            }
            filled?;
        }
        if call.succeeded() {
            let origin = Origin { flags: flags & FROM_HOST, host: is_used.then_some(host) };
            maps::remember(alive(call.returned), origin);
        }
        Ok(())
    }
}
