//! The way between the program's memory and an image or a rect: a path of places, and a command
//! for each step. A read takes the path backwards.

use std::sync::Arc;

use cltap_api::cl::*;
use cltap_api::{Arguments, Extent, id};

use super::layout::{Layout, copy_rows};
use super::staging::{Lease, Staging};
use super::{INVALID, Pass, UNKNOWN_LAYOUT, ask};
use crate::driver::Alive;
use crate::fixes::support::{Chain, Scratch};
use crate::hook::Call;

/// An upload takes the gaps between rows along, unless that multiplies its size by more than this.
const MAX_DILUTION: u64 = 2;
/// Below this size a second pass over the rows costs less than trying the driver on their layout.
const MIN_IMAGE_VIEW_BYTES: u64 = 64 << 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    ToDevice,
    ToHost,
}

#[derive(Clone, Copy)]
pub enum Place {
    /// The offset is an address.
    Host(Extent),
    Buffer(u64, Extent),
    Image {
        mem: u64,
        origin: [usize; 3],
        region: [usize; 3],
    },
}

impl Place {
    /// The part of a memory object that a transfer or a map names, if it lies within the object.
    pub fn named_by(call: &Call<'_>) -> Result<Place, Pass> {
        let mem = call.args[1];
        let part = call.function.regions.iter().find(|region| region.base == 1).ok_or(INVALID)?;
        if part.row.is_some() {
            let extent = part.extent(call).filter(Extent::is_valid_rect).ok_or(INVALID)?;
            let size = ask::<usize>(mem, CL_MEM_SIZE).filter(|_| call.image(1).is_none());
            let fits = size.is_some_and(|size| extent.span().end <= size as u64);
            return fits.then_some(Place::Buffer(mem, extent)).ok_or(INVALID);
        }
        let image = call.image(1).ok_or(UNKNOWN_LAYOUT)?;
        if call.thread.process.images.is_mipmapped(mem) {
            return Err(Pass::Cannot("the image has mip levels"));
        }
        let triple = |param: Option<usize>| param.and_then(|at| call.triple(at)).ok_or(INVALID);
        let (origin, region) = (triple(part.origin)?, triple(part.region)?);
        let fits = |axis: usize| {
            region[axis] != 0 && origin[axis].saturating_add(region[axis]) <= image.size[axis]
        };
        let [origin, region] = [origin, region].map(|triple| triple.map(|value| value as usize));
        let outside = Pass::Cannot("its region is not within the image");
        (0..3).all(fits).then_some(Place::Image { mem, origin, region }).ok_or(outside)
    }
}

pub struct Transfer {
    pub direction: Direction,
    /// The offset is an address.
    pub host: Extent,
    pub place: Place,
}

impl Transfer {
    /// The host's padded rows as an image, which saves the pass that packs them.
    fn image_view(&self, chain: &Chain, lease: &Lease<'_>) -> Option<Place> {
        let (Place::Image { mem, region, .. }, host) = (self.place, &self.host) else {
            return None;
        };
        let pixel = host.width / region[0] as u64;
        if host.is_packed()
            || host.bytes() < MIN_IMAGE_VIEW_BYTES
            || !host.offset.is_multiple_of(pixel)
            || !host.row_pitch.is_multiple_of(pixel)
            || ask(mem, CL_MEM_TYPE) != Some(CL_MEM_OBJECT_IMAGE2D)
        {
            return None;
        }
        // SAFETY: the program vouches for its image.
        let format = unsafe { Alive::new(mem) }.ask(id::clGetImageInfo, CL_IMAGE_FORMAT).value()?;
        let mem = lease.image_view(chain, format, region[0] as u64, host)?;
        Some(Place::Image { mem, origin: [0; 3], region })
    }

    /// `awaited` tells whether bytes on the host may change before the transfer's turn comes.
    pub fn enqueue(
        &self,
        chain: &mut Chain,
        staging: &Staging,
        blocking: bool,
        awaited: impl Fn(&Extent) -> bool,
    ) -> Result<(), i32> {
        let (mut path, mut lease) = (Vec::with_capacity(4), staging.lease());
        let mut layout = Extent { offset: 0, ..self.host };
        let is_one_run = matches!(self.place, Place::Buffer(_, extent) if extent.is_packed());
        let is_direct = |layout: &Extent| is_one_run && layout.is_packed();

        let is_awaited = self.direction == Direction::ToDevice && awaited(&self.host);
        if is_awaited && !staging.works_in_host_memory {
            layout = layout.packed_at(0);
            let buffer = lease.buffer(chain, layout.bytes())?;
            fill_in_turn(chain, buffer, self.host)?;
            path.push(Place::Buffer(buffer, layout));
        } else if let Some(view) = self.image_view(chain, &lease) {
            path.push(view);
            layout = layout.packed_at(0);
        } else if let Some(view) =
            (!is_direct(&layout)).then(|| lease.view(chain, &self.host)).flatten()
        {
            path.push(Place::Buffer(view, layout));
        } else {
            path.push(Place::Host(self.host));
            // A read must leave the gaps alone.
            let carries_gaps = self.direction == Direction::ToDevice
                && layout.as_rect().is_some()
                && layout.size() / MAX_DILUTION <= layout.bytes();
            if !layout.is_packed() && !carries_gaps {
                let scratch = Arc::new(Scratch::new(layout.bytes())?);
                path.push(Place::Host(layout.packed_at(scratch.address())));
                chain.keep(scratch);
                layout = layout.packed_at(0);
            }
            if !is_direct(&layout) {
                // Room for the last row's and slice's gaps too, which a driver's bounds check may count.
                let slices = if layout.slices > 1 { layout.slices * layout.slice_pitch } else { 0 };
                let size = slices.max(layout.size() + (layout.row_pitch - layout.width));
                path.push(Place::Buffer(lease.buffer(chain, size)?, layout));
            }
        }
        if matches!(self.place, Place::Image { .. }) && !layout.is_packed() {
            path.push(Place::Buffer(lease.buffer(chain, layout.bytes())?, layout.packed_at(0)));
        }
        path.push(self.place);

        let repacks_at_once = || match self.direction {
            Direction::ToDevice => !is_awaited,
            Direction::ToHost => blocking,
        };
        if self.direction == Direction::ToHost {
            path.reverse();
        }
        path.windows(2).try_for_each(|step| match (step[0], step[1]) {
            (Place::Host(from), Place::Host(to)) => {
                // SAFETY: one is the program's, for as long as the command runs, and the chain
                // keeps the other.
                let repack = move || unsafe { copy_rows(&from, &to) };
                if !repacks_at_once() {
                    return chain.on_host(repack);
                } else if self.direction == Direction::ToHost {
                    chain.wait()?;
                }
                repack();
                Ok(())
            }
            (from, to) => copy(chain, from, to, blocking.into()),
        })
    }
}

/// Packs the host's rows into `buffer` once the chain's turn has come. A write would not do: NVIDIA's
/// driver takes a small one's bytes when it is enqueued.
fn fill_in_turn(chain: &mut Chain, buffer: u64, host: Extent) -> Result<(), i32> {
    // SAFETY: the buffer has room for the rows, and stays mapped until they have been copied; the
    // program's memory lasts as long as its command.
    unsafe {
        let map = [buffer, 0, CL_MAP_WRITE, 0, host.bytes()];
        let mapped = chain.enqueue_giving(id::clEnqueueMapBuffer, &map)?.1;
        chain.on_host(move || copy_rows(&host, &host.packed_at(mapped)))?;
        chain.enqueue(id::clEnqueueUnmapMemObject, &[buffer, mapped]).map(drop)
    }
}

fn copy(chain: &mut Chain, from: Place, to: Place, blocking: u64) -> Result<(), i32> {
    use Place::*;
    let at = |triple: &[usize; 3]| triple.as_ptr() as u64;
    // SAFETY: each place was checked against its object, or made to fit.
    let enqueued = unsafe {
        match (from, to) {
            (Host(host), Buffer(mem, part)) => chain.enqueue(
                id::clEnqueueWriteBuffer,
                &[mem, blocking, part.offset, host.size(), host.offset],
            ),
            (Buffer(mem, part), Host(host)) => chain.enqueue(
                id::clEnqueueReadBuffer,
                &[mem, blocking, part.offset, host.size(), host.offset],
            ),
            (Buffer(buffer, _), Image { mem, origin, region }) => chain.enqueue(
                id::clEnqueueCopyBufferToImage,
                &[buffer, mem, 0, at(&origin), at(&region)],
            ),
            (Image { mem, origin, region }, Buffer(buffer, _)) => chain.enqueue(
                id::clEnqueueCopyImageToBuffer,
                &[mem, buffer, at(&origin), at(&region), 0],
            ),
            (Image { mem: source, origin: from, region }, Image { mem, origin, .. }) => chain
                .enqueue(
                    id::clEnqueueCopyImage,
                    &[source, mem, at(&from), at(&origin), at(&region)],
                ),
            // An image's slices need not lie a whole number of rows apart, as a rect's must.
            (Buffer(source, from), Buffer(target, to))
                if from.as_rect().and(to.as_rect()).is_none() =>
            {
                return (0..from.slices).try_for_each(|z| {
                    copy(
                        chain,
                        Buffer(source, from.slice(z)),
                        Buffer(target, to.slice(z)),
                        blocking,
                    )
                });
            }
            (Buffer(source, from), Buffer(target, to)) => {
                let region = [from.width, from.rows, from.slices].map(|size| size as usize);
                let (from, to) = from.as_rect().zip(to.as_rect()).ok_or(CL_INVALID_VALUE)?;
                let (origins, pitches) = ([at(&from.0), at(&to.0)], [from.1, from.2, to.1, to.2]);
                let args = [&[source, target][..], &origins, &[at(&region)], &pitches].concat();
                chain.enqueue(id::clEnqueueCopyBufferRect, &args)
            }
            _ => unreachable!("a path has a buffer between the host and an image"),
        }
    };
    enqueued.map(drop)
}
