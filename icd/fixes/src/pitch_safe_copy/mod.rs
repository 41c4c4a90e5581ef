//! Moves image and rect data by a route that does not trust the driver's pitch arithmetic.

mod create;
mod layout;
mod maps;
mod path;
mod staging;
mod trials;

use cltap_api::cl::*;
use cltap_api::{Function, Kind, Role, Use, id};
use cltap_config::Description;
use cltap_core::call::{Call, Link, Object, Wrapper};
use cltap_core::state::{self, Need};

use self::layout::Layout;
use self::path::{Part, Transfer};
use crate::Fix;
use crate::support::{self, Chain, Direction};

const NAME: &str = "pitch-safe-copy";

pub const FIX: Fix = Fix {
    description: Description {
        name: NAME,
        summary: "Moves image and rect data by a route that does not trust the driver's pitch arithmetic.",
        explanation: "\
Try it when rows come back shifted or sheared (`pitch-mismatch`). The driver then moves only
unbroken runs of bytes between the host and a buffer, and copies within the device put the rows
in place. It covers:

- images created with `CL_MEM_COPY_HOST_PTR` or `CL_MEM_USE_HOST_PTR`;
- `clEnqueueReadImage`, `clEnqueueWriteImage` and `clEnqueueMapImage`, for 2D and 3D images and
  arrays;
- `clEnqueueReadBufferRect` and `clEnqueueWriteBufferRect`.

Wait lists, events and their queries work as before, and a non-blocking call does not block. A
single row has no pitch, and goes to the driver as it is.

Limits:

- It relies on `clEnqueueCopyBufferToImage`, `clEnqueueCopyImageToBuffer`, `clEnqueueCopyImage`
  and `clEnqueueCopyBufferRect`.
- A CPU device that works in host memory needs no extra copy, unless an image's host rows are
  padded. Even then a large 2D transfer needs none, if the driver passes a trial of that format
  and pitch.
- A `CL_MEM_USE_HOST_PTR` image stays so on such a device, unless its rows fail such a trial.
  Otherwise it is a copy, which maps and unmaps bring up to date.
- Oclgrind 21.10 ignores barriers in an out-of-order queue, with or without this workaround.
- A 1D array moves one layer at a time, since NVIDIA's driver fails its copies to buffers.
- A map copies the region out, and an unmap copies it back if it was mapped for writing.
- Planar and vendors' formats, mipmap levels, and images created inside a callback are left to
  the driver.
- Up to 256 MiB of staging buffers for each context, and as much host memory, is kept for reuse.",
        changes_code: false,
        section: None,
    },
    needs: &[
        Need::Commands,
        Need::Gates,
        Need::HostWrites,
        Need::Counts(Kind::Event),
        Need::Counts(Kind::Context),
    ],
    start: |_| Link::wrapper(PitchSafeCopy),
};

struct PitchSafeCopy;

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

/// The `cl_command_type` and the direction of a read or a write that has pitches.
fn pitched_transfer(function: &Function) -> Option<(u32, Direction)> {
    match function.id {
        id::clEnqueueReadImage => Some((CL_COMMAND_READ_IMAGE, Direction::ToHost)),
        id::clEnqueueWriteImage => Some((CL_COMMAND_WRITE_IMAGE, Direction::ToDevice)),
        id::clEnqueueReadBufferRect => Some((CL_COMMAND_READ_BUFFER_RECT, Direction::ToHost)),
        id::clEnqueueWriteBufferRect => Some((CL_COMMAND_WRITE_BUFFER_RECT, Direction::ToDevice)),
        _ => None,
    }
}

impl Wrapper for PitchSafeCopy {
    fn wants(&self, function: &Function) -> bool {
        use id::*;
        pitched_transfer(function).is_some()
            || create::FUNCTIONS.contains(&function.id)
            || staging::FUNCTIONS.contains(&function.id)
            || [clEnqueueMapImage, clEnqueueUnmapMemObject, clGetMemObjectInfo]
                .contains(&function.id)
    }

    fn only_queries(&self, function: &Function) -> Option<&'static [u32]> {
        match function.id {
            id::clGetContextInfo => Some(&[CL_CONTEXT_REFERENCE_COUNT]),
            _ => Some(&[CL_MEM_FLAGS, CL_MEM_HOST_PTR, CL_MEM_MAP_COUNT]),
        }
    }

    fn around(&self, call: &mut Call<'_>) {
        let outcome = match pitched_transfer(call.function()) {
            Some((command_type, direction)) => transfer(call, command_type, direction),
            None if call.role() == Role::Map => maps::map(call),
            None if call.role() == Role::Unmap => maps::unmap(call),
            None if create::FUNCTIONS.contains(&call.id()) => create::create(call),
            None if call.id() == id::clGetMemObjectInfo => return maps::describe(call),
            None => return staging::follow_context(call),
        };
        let Err(pass) = outcome else { return };
        call.forward();
        if let Pass::Cannot(reason) = pass
            && call.succeeded()
        {
            support::cannot_apply(call, NAME, reason);
        }
    }
}

fn transfer(call: &mut Call<'_>, command_type: u32, direction: Direction) -> Result<(), Pass> {
    let usage = if direction == Direction::ToHost { Use::Writes } else { Use::Reads };
    let region = call.function().host_region(usage).ok_or(INVALID)?;
    let host = state::extent(call, region).ok_or(UNKNOWN_LAYOUT)?;
    if host.rows <= 1 && host.slices <= 1 {
        return Err(Pass::Needless);
    }
    let (mem, part) = Part::named_by(call)?;
    let is_valid = match part {
        Part::Pixels(_) => host.is_orderly(),
        Part::Rect(_) => host.is_valid_rect(),
    };
    let address = call.at(region.base);
    if !is_valid || address == 0 || !host_may(mem, direction) {
        return Err(INVALID);
    }
    let mut chain = Chain::instead_of(call).ok_or(INVALID)?;
    let transfer = Transfer { direction, host: host.moved_by(address), mem, part };
    // SAFETY: the program lends these bytes until its command ends.
    unsafe { transfer.enqueue_for(call, &mut chain) }?;
    let outcome = chain.finish(call, command_type);
    call.answer(outcome);
    Ok(())
}

/// Copies within the device would get past these flags.
fn host_may(mem: Object<'_>, direction: Direction) -> bool {
    let other_way = match direction {
        Direction::ToHost => CL_MEM_HOST_WRITE_ONLY,
        Direction::ToDevice => CL_MEM_HOST_READ_ONLY,
    };
    mem.flags().is_some_and(|flags| flags & (other_way | CL_MEM_HOST_NO_ACCESS) == 0)
}
