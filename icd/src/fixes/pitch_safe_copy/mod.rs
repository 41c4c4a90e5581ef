//! Moves image and rect data by a route that does not trust the driver's pitch arithmetic.
//!
//! Try it when rows come back shifted or sheared (`pitch-mismatch`). The driver then moves only
//! unbroken runs of bytes between the host and a buffer, and copies within the device put the rows
//! in place. It covers:
//!
//! - images created with `CL_MEM_COPY_HOST_PTR` or `CL_MEM_USE_HOST_PTR`;
//! - `clEnqueueReadImage`, `clEnqueueWriteImage` and `clEnqueueMapImage`, for 2D and 3D images and
//!   arrays;
//! - `clEnqueueReadBufferRect` and `clEnqueueWriteBufferRect`.
//!
//! Wait lists, events and their queries work as before, and a non-blocking call does not block. A
//! single row has no pitch, and goes to the driver as it is.
//!
//! Limits:
//!
//! - It relies on `clEnqueueCopyBufferToImage`, `clEnqueueCopyImageToBuffer`, `clEnqueueCopyImage`
//!   and `clEnqueueCopyBufferRect`.
//! - A CPU device that works in host memory needs no extra copy, unless an image's host rows are
//!   padded. Even then a large 2D transfer needs none, if the driver passes a trial of that format
//!   and pitch.
//! - A `CL_MEM_USE_HOST_PTR` image stays so on such a device, unless its rows fail such a trial.
//!   Otherwise it is a copy, which maps and unmaps bring up to date.
//! - Oclgrind 21.10 ignores barriers in an out-of-order queue, with or without this workaround.
//! - NVIDIA's driver refuses copies between buffers and 1D arrays, so those go to it as they are.
//! - A map copies the region out, and an unmap copies it back if it was mapped for writing.
//! - Planar and vendors' formats, mipmap levels, and images created inside a callback are left to
//!   the driver.
//! - Up to 256 MiB of staging buffers for each context, and as much host memory, is kept for reuse.

mod create;
mod layout;
mod maps;
mod probes;
mod route;
mod staging;

use cltap_api::cl::*;
use cltap_api::{Extent, Function, Role, Use, id};

use self::layout::Layout;
use self::route::{Direction, Place, Transfer};
use super::support::{self, Chain};
use crate::driver::Alive;
use crate::hook::{Call, Hook};

const NAME: &str = "pitch-safe-copy";

#[derive(Default)]
pub struct PitchSafeCopy {
    contexts: staging::Contexts,
}

/// Why a call goes to the driver as it is.
enum Pass {
    /// No pitch comes into it.
    Needless,
    /// Told to the user only if the driver takes the call: else the fault is the program's.
    Cannot(&'static str),
}

const INVALID: Pass = Pass::Cannot("its arguments are outside the specification");
const UNKNOWN_LAYOUT: Pass = Pass::Cannot("cltap does not know the layout of the image's pixels");

impl From<i32> for Pass {
    fn from(_: i32) -> Pass {
        Pass::Cannot("the driver refused the other route")
    }
}

const TRANSFERS: [(usize, u32, Direction); 4] = [
    (id::clEnqueueReadImage, CL_COMMAND_READ_IMAGE, Direction::ToHost),
    (id::clEnqueueWriteImage, CL_COMMAND_WRITE_IMAGE, Direction::ToDevice),
    (id::clEnqueueReadBufferRect, CL_COMMAND_READ_BUFFER_RECT, Direction::ToHost),
    (id::clEnqueueWriteBufferRect, CL_COMMAND_WRITE_BUFFER_RECT, Direction::ToDevice),
];

impl Hook for PitchSafeCopy {
    fn wants(&self, function: &Function) -> bool {
        use id::*;
        TRANSFERS.iter().any(|transfer| transfer.0 == function.id)
            || create::FUNCTIONS.contains(&function.id)
            || staging::FUNCTIONS.contains(&function.id)
            || [clEnqueueMapImage, clEnqueueUnmapMemObject, clGetMemObjectInfo]
                .contains(&function.id)
    }

    fn only_queries(&self, _: &Function) -> Option<&'static [u32]> {
        Some(&[CL_MEM_FLAGS, CL_MEM_HOST_PTR, CL_MEM_MAP_COUNT])
    }

    fn around(&self, call: &mut Call<'_>) {
        let (id, asked) = (call.function.id, call.args);
        let outcome = match TRANSFERS.iter().find(|transfer| transfer.0 == id) {
            Some(&(_, command_type, direction)) => self.transfer(call, command_type, direction),
            None if call.function.role == Role::Map => self.map(call),
            None if call.function.role == Role::Unmap => self.unmap(call),
            None if create::FUNCTIONS.contains(&id) => self.create(call),
            None if id == id::clGetMemObjectInfo => return maps::describe(call),
            None => return self.contexts.follow(call),
        };
        if let Err(pass) = outcome {
            call.args = asked;
            call.forward();
            if let (Pass::Cannot(reason), true) = (pass, call.succeeded()) {
                support::cannot_apply(call, NAME, reason);
            }
        }
    }
}

impl PitchSafeCopy {
    fn transfer(
        &self,
        call: &mut Call<'_>,
        command_type: u32,
        direction: Direction,
    ) -> Result<(), Pass> {
        let usage = if direction == Direction::ToHost { Use::Writes } else { Use::Reads };
        let region = support::host_region(call.function, usage).ok_or(INVALID)?;
        let host = region.extent(call).ok_or(UNKNOWN_LAYOUT)?;
        if host.rows <= 1 && host.slices <= 1 {
            return Err(Pass::Needless);
        }
        let place = Place::named_by(call)?;
        let valid = match place {
            Place::Image { .. } => host.is_orderly(),
            _ => host.is_valid_rect(),
        };
        if !valid || call.args[region.base] == 0 || !host_may(call.args[1], direction) {
            return Err(INVALID);
        }
        let mut chain = Chain::instead_of(call).ok_or(INVALID)?;
        let host = host.moved_by(call.args[region.base]);
        self.enqueue(call, &mut chain, Transfer { direction, host, place })?;
        let outcome = chain.finish(call, command_type);
        call.answer(outcome.map(|()| 0));
        Ok(())
    }

    fn enqueue(&self, call: &Call<'_>, chain: &mut Chain, transfer: Transfer) -> Result<(), i32> {
        let staging = self.contexts.get(chain.context().ok_or(CL_INVALID_COMMAND_QUEUE)?, call);
        let awaited =
            |host: &Extent| support::is_gated(call) || support::may_be_written(&host.span());
        transfer.enqueue(chain, &staging, call.blocks(), awaited)
    }
}

/// A query of a memory object that the program has named.
fn ask<T: crate::driver::Plain>(mem: u64, name: u32) -> Option<T> {
    // SAFETY: the program vouches for it.
    (mem != 0).then(|| unsafe { Alive::new(mem) })?.ask(id::clGetMemObjectInfo, name).value()
}

/// Copies within the device would get past these flags.
fn host_may(mem: u64, direction: Direction) -> bool {
    let other_way = match direction {
        Direction::ToHost => CL_MEM_HOST_WRITE_ONLY,
        Direction::ToDevice => CL_MEM_HOST_READ_ONLY,
    };
    ask(mem, CL_MEM_FLAGS)
        .is_some_and(|flags: u64| flags & (other_way | CL_MEM_HOST_NO_ACCESS) == 0)
}
