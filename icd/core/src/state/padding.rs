//! Makes allocations longer than the program asks for, and keeps that from showing: queries give
//! the size and flags that it chose, and a range that reaches into the padding is refused.

use cltap_api::cl::*;
use cltap_api::{Function, Role, arg, id};

use super::objects::{self, Tag};
use super::{Zeros, extent};
use crate::call::Call;

pub struct Padding {
    /// The sizes that the program asked for.
    sizes: Tag<u64>,
}

/// What to add to an allocation. A filled tail needs [`super::Need::AddedFlags`].
#[derive(Clone, Copy)]
pub enum Tail<'a> {
    Spare(u64),
    Filled(&'a [u8]),
}

/// A call whose arguments ask for padding. It must be kept until [`Padding::finish`].
pub struct Padded {
    asked_size: u64,
    adds_copy_flag: bool,
    _contents: Option<Zeros>,
}

const TOO_LARGE: &str = "the driver refuses the larger size";

impl Padding {
    #[allow(clippy::new_without_default, reason = "it is only for statics")]
    pub const fn new() -> Padding {
        Padding { sizes: Tag::new() }
    }

    /// The size that the program asked for, if the buffer is padded.
    pub fn asked_size(&'static self, mem: u64) -> Option<u64> {
        self.sizes.get(mem)
    }

    /// Whether the function's calls need [`Padding::refuses`] and [`Padding::hide`].
    pub fn could_show_in(function: &Function) -> bool {
        function.mem_regions().next().is_some()
            || [id::clCreateSubBuffer, id::clGetMemObjectInfo].contains(&function.id)
    }

    /// Answers a call that reaches into the padding with an error, and gives whether it did.
    pub fn refuses(&'static self, call: &mut Call<'_>) -> bool {
        let is_refused = self.reaches_into_padding(call);
        if is_refused {
            call.answer(Err(CL_INVALID_VALUE));
        }
        is_refused
    }

    /// For a call that has been forwarded.
    pub fn hide(&'static self, call: &mut Call<'_>) {
        let mem = call.get(arg::memobj);
        call.amend_answer(CL_MEM_SIZE, |size| {
            self.sizes.get(mem).map_or(size, |asked| asked as usize)
        });
    }

    /// Adds `tail` to a call that makes a buffer or an SVM allocation, or gives the reason why not.
    ///
    /// # Safety
    /// What it gives must be kept while the call has the changed arguments.
    pub unsafe fn pad(call: &mut Call<'_>, tail: Tail<'_>) -> Result<Padded, &'static str> {
        let (padding, fill) = match tail {
            Tail::Spare(bytes) => (bytes, &[][..]),
            Tail::Filled(fill) => (fill.len() as u64, fill),
        };
        let size = call.get(arg::size);
        let source = call.get(arg::host_ptr);
        let flags = call.get(arg::flags);
        let fits = |&padded: &u64| size > 0 && padded <= usize::MAX as u64;
        let padded = size.checked_add(padding).filter(fits).ok_or(TOO_LARGE)?;
        let is_buffer = call.role() != Role::Allocate;
        if is_buffer && flags & CL_MEM_USE_HOST_PTR != 0 {
            return Err("the buffer lies in the program's own memory");
        } else if is_buffer && call.has_properties() {
            return Err("the buffer has properties, and may be imported");
        } else if is_buffer && (flags & CL_MEM_COPY_HOST_PTR != 0) != (source != 0) {
            return Err("its flags and its host pointer disagree");
        }
        let mut contents = None;
        if source != 0 || !fill.is_empty() {
            let copy = contents.insert(Zeros::new(padded).ok_or(TOO_LARGE)?);
            let (head, tail) = copy.bytes().split_at_mut(size as usize);
            if source != 0 && !crate::sys::gather([(source, head.len())], head) {
                return Err("its source cannot be read");
            }
            tail[..fill.len()].copy_from_slice(fill);
        }
        // SAFETY: the contents are of the new size, and the caller keeps them.
        unsafe {
            call.set(arg::size, padded);
            if let Some(contents) = &contents {
                call.set(arg::flags, flags | CL_MEM_COPY_HOST_PTR);
                call.set(arg::host_ptr, contents.address());
            }
        }
        let adds_copy_flag = source == 0 && !fill.is_empty();
        Ok(Padded { asked_size: size, adds_copy_flag, _contents: contents })
    }

    /// For a padded call that has been forwarded. If the driver has refused it, this forwards the
    /// program's own call, since any error must be that one's.
    pub fn finish(&'static self, call: &mut Call<'_>, padded: Padded) -> Result<(), &'static str> {
        call.undo_changes();
        if !call.succeeded() {
            call.forward();
            return Err(TOO_LARGE);
        }
        if let Some(mem) = call.made() {
            self.sizes.put(mem, padded.asked_size);
            objects::set_size(mem.handle(), padded.asked_size);
            if padded.adds_copy_flag {
                objects::hide_copy_flag(mem);
            }
        }
        Ok(())
    }

    fn reaches_into_padding(&'static self, call: &Call<'_>) -> bool {
        let is_beyond = |buffer: u64, end: &dyn Fn() -> Option<u64>| {
            self.sizes.get(buffer).is_some_and(|size| end() > Some(size))
        };
        if call.id() == id::clCreateSubBuffer {
            let field = |index| call.field(arg::buffer_create_info, index, size_of::<usize>());
            return is_beyond(call.get(arg::buffer), &|| Some(field(0)?.saturating_add(field(1)?)));
        }
        let mut regions = call.function().mem_regions();
        regions.any(|region| {
            is_beyond(call.at(region.base), &|| Some(extent(call, region)?.span().end))
        })
    }
}
