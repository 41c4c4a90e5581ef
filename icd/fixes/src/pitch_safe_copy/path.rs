//! The way between the program's memory and an image or a rect: a path of places, and a command
//! for each step. A read takes the path backwards.

use cltap_api::cl::*;
use cltap_api::{Extent, calls, nulls};
use cltap_core::call::{Call, Object, address_of};
use cltap_core::state::{self, gates, host_writes, objects};

use super::layout::{Layout, copy_rows};
use super::staging::{Lease, Staging};
use super::trials::{self, Lent};
use super::{INVALID, Pass, UNKNOWN_LAYOUT};
use crate::support::{Chain, Direction, Pixels, Scratch};

/// An upload takes the gaps between rows along, unless that multiplies its size by more than this.
const MAX_DILUTION: u64 = 2;
/// Below this size a second pass over the rows costs less than trying the driver on their layout.
const MIN_IMAGE_VIEW_BYTES: u64 = 64 << 10;

/// A part of a buffer or of an image.
#[derive(Clone, Copy)]
pub enum Part {
    Rect(Extent),
    Pixels(Pixels),
}

impl Part {
    /// The memory object and the part that a transfer or a map names, if that lies within it.
    pub fn named_by<'a>(call: &Call<'a>) -> Result<(Object<'a>, Part), Pass> {
        let named = call.function().mem_regions().next().ok_or(INVALID)?;
        let mem = call.object_at(named.base).ok_or(INVALID)?;
        let image = objects::image(mem.handle());
        if named.row.is_some() {
            let rect = state::extent(call, named).filter(Extent::is_valid_rect).ok_or(INVALID)?;
            let fits = image.is_none() && mem.size() >= Some(rect.span().end);
            return if fits { Ok((mem, Part::Rect(rect))) } else { Err(INVALID) };
        }
        let image = image.ok_or(UNKNOWN_LAYOUT)?;
        if objects::mem(mem.handle()).is_some_and(|known| known.is_mipmapped) {
            return Err(Pass::Cannot("the image has mip levels"));
        }
        let origin = named.origin.and_then(|param| state::triple(call, param)).ok_or(INVALID)?;
        let region = named.region.and_then(|param| state::triple(call, param)).ok_or(INVALID)?;
        let fits = |axis: usize| {
            region[axis] != 0 && origin[axis].saturating_add(region[axis]) <= image.size[axis]
        };
        if !(0..3).all(fits) {
            return Err(Pass::Cannot("its region is not within the image"));
        }
        let [origin, region] = [origin, region].map(|triple| triple.map(|value| value as usize));
        Ok((mem, Part::Pixels(Pixels { origin, region })))
    }
}

/// A stop on a path. Its object is the transfer's own, or one that the chain keeps.
#[derive(Clone, Copy)]
enum Place {
    /// The offset is an address.
    Host(Extent),
    Buffer(u64, Extent),
    Image(u64, Pixels),
}

pub struct Transfer<'a> {
    pub direction: Direction,
    /// The offset is an address.
    pub host: Extent,
    pub mem: Object<'a>,
    pub part: Part,
}

impl Transfer<'_> {
    /// [`Transfer::enqueue`] in place of this call's command.
    ///
    /// # Safety
    /// As there.
    pub unsafe fn enqueue_for(&self, call: &Call<'_>, chain: &mut Chain<'_>) -> Result<(), i32> {
        let is_awaited = self.direction == Direction::ToDevice
            && (gates::is_gated(call) || host_writes::may_be_written(&self.host.span()));
        // SAFETY: the caller vouches for the host's memory.
        unsafe { self.enqueue(chain, call.blocks(), is_awaited) }
    }

    /// `is_awaited` says that an upload's bytes may change before its turn comes.
    ///
    /// # Safety
    /// The host's rows must have the part's shape, and last until the chain has ended.
    pub unsafe fn enqueue(
        &self,
        chain: &mut Chain<'_>,
        blocks: bool,
        is_awaited: bool,
    ) -> Result<(), i32> {
        let staging = Staging::of(chain.context()?);
        let mut lease = staging.lease();
        // SAFETY: the caller vouches for the host's memory.
        let mut path = unsafe { self.path(chain, &mut lease, is_awaited) }?;
        let is_read = self.direction == Direction::ToHost;
        if is_read {
            path.reverse();
        }
        let repacks_at_once = if is_read { blocks } else { !is_awaited };
        for step in path.windows(2) {
            let (Place::Host(from), Place::Host(to)) = (step[0], step[1]) else {
                // SAFETY: each place was checked against its object, or made to fit.
                unsafe { copy(chain, step[0], step[1], blocks) }?;
                continue;
            };
            // SAFETY: the caller vouches for one side, and the chain keeps the other.
            let repack = move || unsafe { copy_rows(&from, &to) };
            if !repacks_at_once {
                chain.on_host(repack)?;
                continue;
            }
            if is_read {
                chain.wait()?;
            }
            repack();
        }
        Ok(())
    }

    /// From the host to the memory object.
    ///
    /// # Safety
    /// As for [`Transfer::enqueue`].
    unsafe fn path(
        &self,
        chain: &mut Chain<'_>,
        lease: &mut Lease<'_>,
        is_awaited: bool,
    ) -> Result<Vec<Place>, i32> {
        let image_type = objects::image(self.mem.handle()).map(|image| image.image_type);
        if let (Some(CL_MEM_OBJECT_IMAGE1D_ARRAY), Part::Pixels(pixels)) = (image_type, self.part) {
            // NVIDIA's driver accepts a copy from a 1D array to a buffer, and then fails the queue.
            return Ok(vec![Place::Host(self.host), Place::Image(self.mem.handle(), pixels)]);
        }
        let packed = self.host.packed_at(0);
        // SAFETY: the caller vouches for the host's memory.
        let mut path = unsafe {
            if is_awaited && !lease.staging.works_in_host_memory {
                let buffer = lease.buffer(chain, packed.bytes())?;
                fill_in_turn(chain, buffer, self.host)?;
                vec![Place::Buffer(buffer, packed)]
            } else if let Some(view) = self.view(chain, lease.staging) {
                vec![view]
            } else {
                self.path_from_plain_memory(chain, lease)?
            }
        };
        match self.part {
            Part::Rect(rect) => path.push(Place::Buffer(self.mem.handle(), rect)),
            Part::Pixels(pixels) => {
                // A copy between a buffer and an image takes only packed rows.
                if matches!(path.last(), Some(Place::Buffer(_, rows)) if !rows.is_packed()) {
                    path.push(Place::Buffer(lease.buffer(chain, packed.bytes())?, packed));
                }
                path.push(Place::Image(self.mem.handle(), pixels));
            }
        }
        Ok(path)
    }

    /// Whether a plain read or write can move rows that lie like these to or from the part.
    fn is_one_run(&self, rows: &Extent) -> bool {
        rows.is_packed() && matches!(self.part, Part::Rect(rect) if rect.is_packed())
    }

    /// The start of a path where the driver moves bytes between the host and a buffer.
    fn path_from_plain_memory(
        &self,
        chain: &Chain<'_>,
        lease: &mut Lease<'_>,
    ) -> Result<Vec<Place>, i32> {
        let mut path = vec![Place::Host(self.host)];
        let mut rows = self.host.at(0);
        // A read must leave the gaps alone.
        let carries_gaps = self.direction == Direction::ToDevice
            && rows.as_rect().is_some()
            && rows.size() / MAX_DILUTION <= rows.bytes();
        if !rows.is_packed() && !carries_gaps {
            let scratch = Scratch::new(rows.bytes())?;
            path.push(Place::Host(rows.packed_at(scratch.address())));
            chain.keep(scratch);
            rows = rows.packed_at(0);
        }
        if !self.is_one_run(&rows) {
            // Room for the last row's and slice's gaps too, which a driver's bounds check may count.
            let slices = if rows.slices > 1 { rows.slices * rows.slice_pitch } else { 0 };
            let size = slices.max(rows.size() + (rows.row_pitch - rows.width));
            path.push(Place::Buffer(lease.buffer(chain, size)?, rows));
        }
        Ok(path)
    }

    /// An object that is the host's memory itself, where the device allows that and it saves a copy.
    ///
    /// # Safety
    /// As for [`Transfer::enqueue`].
    unsafe fn view(&self, chain: &Chain<'_>, staging: &Staging) -> Option<Place> {
        if !staging.works_in_host_memory || self.is_one_run(&self.host) {
            return None;
        }
        // SAFETY: the memory lasts until the chain has ended, and then nothing uses a view.
        unsafe {
            if let Some(image) = self.image_view(chain, staging) {
                return Some(image);
            }
            let buffer = trials::buffer_view(chain.route(), chain.context().ok()?, &self.host)?;
            Some(Place::Buffer(chain.keep_object(buffer), self.host.at(0)))
        }
    }

    /// The host's padded rows as an image, which saves the pass that packs them.
    ///
    /// # Safety
    /// As for [`Transfer::enqueue`].
    unsafe fn image_view(&self, chain: &Chain<'_>, staging: &Staging) -> Option<Place> {
        let Part::Pixels(Pixels { region, .. }) = self.part else { return None };
        let host = &self.host;
        let width = region[0] as u64;
        let pixel = host.width / width;
        if host.is_packed()
            || host.bytes() < MIN_IMAGE_VIEW_BYTES
            || !host.offset.is_multiple_of(pixel)
            || !host.row_pitch.is_multiple_of(pixel)
            || objects::image(self.mem.handle())?.image_type != CL_MEM_OBJECT_IMAGE2D
        {
            return None;
        }
        let context = chain.context().ok()?;
        let format = self.mem.image_info(CL_IMAGE_FORMAT).value()?;
        let lent = staging.lend_rows(context, format, host)?;
        if lent != Lent::InPlace {
            return None;
        }
        // SAFETY: the rows last. The driver takes no copy, so it leaves the last one's gap alone.
        let view = unsafe { trials::image_view(chain.route(), context, format, width, host) }?;
        Some(Place::Image(chain.keep_object(view), Pixels { origin: [0; 3], region }))
    }
}

/// Packs the host's rows into `buffer` once the chain's turn has come. A write would not do: NVIDIA's
/// driver takes a small one's bytes when it is enqueued.
///
/// # Safety
/// The buffer must have room for the rows, and both last until the chain has ended.
unsafe fn fill_in_turn(chain: &mut Chain<'_>, buffer: u64, host: Extent) -> Result<u64, i32> {
    let size = host.bytes();
    let map = calls::clEnqueueMapBuffer { buffer, map_flags: CL_MAP_WRITE, size, ..nulls() };
    // SAFETY: the buffer has room for the rows, and stays mapped until they have been copied.
    unsafe {
        let mapped_ptr = chain.enqueue(map)?;
        chain.on_host(move || copy_rows(&host, &host.packed_at(mapped_ptr)))?;
        chain.enqueue(calls::clEnqueueUnmapMemObject { memobj: buffer, mapped_ptr, ..nulls() })
    }
}

/// # Safety
/// The places must be of one shape, and last until the chain has ended.
unsafe fn copy(chain: &mut Chain<'_>, from: Place, to: Place, blocks: bool) -> Result<u64, i32> {
    use Place::*;
    let direction = if matches!(from, Host(_)) { Direction::ToDevice } else { Direction::ToHost };
    // SAFETY: the caller vouches for the places, and the driver reads each triple before it returns.
    unsafe {
        match (from, to) {
            (Host(host), Buffer(buffer, rows)) | (Buffer(buffer, rows), Host(host)) => {
                let bytes = rows.offset..rows.offset + host.size();
                chain.move_bytes(direction, buffer, bytes, host.offset, blocks)
            }
            // Only for a 1D array, whose layers go one at a time, since a single row has no pitch.
            (Host(host), Image(image, mut layer)) | (Image(image, mut layer), Host(host)) => {
                layer.region[1] = 1;
                for row in 0..host.rows {
                    let waits = blocks && row + 1 == host.rows;
                    chain.move_pixels(direction, image, layer, host.row_start(row, 0), waits)?;
                    layer.origin[1] += 1;
                }
                Ok(0)
            }
            (Buffer(src_buffer, _), Image(dst_image, to)) => {
                chain.enqueue(calls::clEnqueueCopyBufferToImage {
                    src_buffer,
                    dst_image,
                    dst_origin: address_of(&to.origin),
                    region: address_of(&to.region),
                    ..nulls()
                })
            }
            (Image(src_image, from), Buffer(dst_buffer, _)) => {
                chain.enqueue(calls::clEnqueueCopyImageToBuffer {
                    src_image,
                    dst_buffer,
                    src_origin: address_of(&from.origin),
                    region: address_of(&from.region),
                    ..nulls()
                })
            }
            (Image(src_image, from), Image(dst_image, to)) => {
                chain.enqueue(calls::clEnqueueCopyImage {
                    src_image,
                    dst_image,
                    src_origin: address_of(&from.origin),
                    dst_origin: address_of(&to.origin),
                    region: address_of(&from.region),
                    ..nulls()
                })
            }
            (Buffer(source, from), Buffer(target, to)) => {
                copy_rect(chain, source, from, target, to)
            }
            (Host(_), Host(_)) => unreachable!("the caller copies on the host"),
        }
    }
}

/// # Safety
/// As for [`copy`].
unsafe fn copy_rect(
    chain: &mut Chain<'_>,
    src_buffer: u64,
    from: Extent,
    dst_buffer: u64,
    to: Extent,
) -> Result<u64, i32> {
    let (Some(source), Some(target)) = (from.as_rect(), to.as_rect()) else {
        // An image's slices need not lie a whole number of rows apart, as a rect's must.
        for z in 0..from.slices {
            // SAFETY: each slice lies within its place.
            unsafe { copy_rect(chain, src_buffer, from.slice(z), dst_buffer, to.slice(z)) }?;
        }
        return Ok(0);
    };
    let region = [from.width, from.rows, from.slices].map(|size| size as usize);
    let copy = calls::clEnqueueCopyBufferRect {
        src_buffer,
        dst_buffer,
        src_origin: address_of(&source.origin),
        dst_origin: address_of(&target.origin),
        region: address_of(&region),
        src_row_pitch: source.row_pitch,
        src_slice_pitch: source.slice_pitch,
        dst_row_pitch: target.row_pitch,
        dst_slice_pitch: target.slice_pitch,
        ..nulls()
    };
    // SAFETY: the caller vouches for the buffers, and the triples outlive the call.
    unsafe { chain.enqueue(copy) }
}
