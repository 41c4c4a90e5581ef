//! Makes allocations longer than the program asks for, and keeps that from showing: queries give
//! the size and flags that it chose, and a range that reaches into the padding is refused.

use cltap_api::cl::*;
use cltap_api::{Function, Role, id};
use cltap_trace::Memory;

use super::{Tags, Zeros, handles, mem_regions, queries};
use crate::driver::Alive;
use crate::hook::Call;

pub struct Padding {
    /// The sizes that the program asked for.
    sizes: Tags<u64>,
    /// The objects that have `CL_MEM_COPY_HOST_PTR` from us, or from a parent that has.
    copied: Tags<()>,
}

/// What to add to an allocation.
#[derive(Clone, Copy)]
pub enum Tail<'a> {
    Spare(u64),
    Filled(&'a [u8]),
}

impl Padding {
    pub const fn new() -> Padding {
        Padding { sizes: Tags::new(), copied: Tags::new() }
    }

    pub fn is_padded(&self, mem: u64) -> bool {
        self.sizes.get(mem).is_some()
    }

    /// Whether the function's calls must go through [`Padding::forward_hidden`].
    pub fn could_show_in(function: &Function) -> bool {
        mem_regions(function).next().is_some()
            || function.param("image_desc").is_some()
            || [id::clCreateSubBuffer, id::clGetMemObjectInfo].contains(&function.id)
    }

    pub fn forward_hidden(&'static self, call: &mut Call<'_>) {
        if self.reaches_into_padding(call) {
            return call.answer(Err(CL_INVALID_VALUE));
        }
        call.forward();
        if call.function.id == id::clGetMemObjectInfo {
            let mem = call.args[0];
            queries::amend(call, CL_MEM_SIZE, |size| {
                self.sizes.get(mem).map_or(size, |asked| asked as usize)
            });
            let added = || self.copied.get(mem).map_or(0, |()| CL_MEM_COPY_HOST_PTR);
            queries::amend(call, CL_MEM_FLAGS, |flags: u64| flags & !added());
        } else if super::makes_mem(call.function) && call.succeeded() {
            let parent = handles::image_source(call).map_or(call.args[0], |source| source.1);
            // SAFETY: the driver has just made it.
            self.copied
                .get(parent)
                .inspect(|()| self.copied.put(unsafe { Alive::new(call.returned) }, ()));
        }
    }

    /// Passes a call that makes a buffer or an SVM allocation to `forward`, with `tail` added. Where
    /// that cannot be, it forwards the call as it is, and gives the reason.
    pub fn allocate<'a>(
        &'static self,
        call: &mut Call<'a>,
        tail: Tail<'_>,
        forward: fn(&mut Call<'a>),
    ) -> Result<(), &'static str> {
        let (asked, size, source) = (call.args, call.get("size"), call.get("host_ptr"));
        let outcome = allocate_padded(call, size, tail, forward);
        call.args = asked;
        if outcome.is_err() {
            // Any error must be that of the program's own call.
            call.forward();
        } else if call.function.role != Role::Allocate {
            // SAFETY: the driver has just made it.
            let mem = unsafe { Alive::new(call.returned) };
            self.sizes.put(mem, size);
            if source == 0 && matches!(tail, Tail::Filled(_)) {
                self.copied.put(mem, ());
            }
        }
        outcome
    }

    fn reaches_into_padding(&self, call: &Call<'_>) -> bool {
        let is_beyond = |buffer: u64, end: &dyn Fn() -> Option<u64>| {
            self.sizes.get(buffer).is_some_and(|size| end() > Some(size))
        };
        if call.function.id == id::clCreateSubBuffer {
            let field = |index| call.thread.memory.item(call.args[3], index, size_of::<usize>());
            return is_beyond(call.args[0], &|| Some(field(0)?.saturating_add(field(1)?)));
        }
        mem_regions(call.function).any(|region| {
            is_beyond(call.args[region.base], &|| Some(region.extent(call)?.span().end))
        })
    }
}

fn allocate_padded<'a>(
    call: &mut Call<'a>,
    size: u64,
    tail: Tail<'_>,
    forward: fn(&mut Call<'a>),
) -> Result<(), &'static str> {
    const TOO_LARGE: &str = "the driver refuses the larger size";
    let (padding, fill) = match tail {
        Tail::Spare(bytes) => (bytes, &[][..]),
        Tail::Filled(fill) => (fill.len() as u64, fill),
    };
    let padded =
        size.checked_add(padding).filter(|&padded| size > 0 && padded <= usize::MAX as u64);
    let (padded, source, flags) =
        (padded.ok_or(TOO_LARGE)?, call.get("host_ptr"), call.get("flags"));
    let is_buffer = call.function.role != Role::Allocate;
    if is_buffer && flags & CL_MEM_USE_HOST_PTR != 0 {
        return Err("the buffer lies in the program's own memory");
    } else if is_buffer && super::has_properties(call) {
        return Err("the buffer has properties, and may be imported");
    } else if is_buffer && (flags & CL_MEM_COPY_HOST_PTR != 0) != (source != 0) {
        return Err("its flags and its host pointer disagree");
    }
    let mut copy = None;
    if source != 0 || !fill.is_empty() {
        let copy = copy.insert(Zeros::new(padded).ok_or(TOO_LARGE)?);
        let (contents, tail) = copy.bytes().split_at_mut(size as usize);
        if source != 0 && !crate::sys::gather([(source, contents.len())], contents) {
            return Err("its source cannot be read");
        }
        tail[..fill.len()].copy_from_slice(fill);
        call.set("flags", flags | CL_MEM_COPY_HOST_PTR);
        call.set("host_ptr", copy.address());
    }
    call.set("size", padded);
    forward(call);
    call.succeeded().then_some(()).ok_or(TOO_LARGE)
}
