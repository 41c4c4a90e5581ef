//! The memory behind each argument of a launch.

use std::ops::Range;

use cltap_api::Kind;
use cltap_api::cl::CL_MEM_OFFSET;
use cltap_core::call::Object;
use cltap_core::state::objects;
use cltap_sanitize::Parameter;
use cltap_trace::sanitized::Gap;

use super::allocations;
use super::arguments::{Argument, Arguments};

/// That of `long16`, the largest type.
const MAX_ALIGNMENT: u64 = 128;

/// A buffer, or a sub-buffer as a part of its parent.
#[derive(Clone, Copy)]
pub struct Part {
    pub buffer: u64,
    pub origin: u64,
    size: u64,
    host_ptr: u64,
}

impl Part {
    /// `None` for anything but a live buffer or sub-buffer.
    pub fn of(handle: u64) -> Option<Part> {
        let known = objects::get(handle).filter(|known| !known.is_dead())?;
        let objects::Mem { size, host_ptr, .. } =
            objects::mem(handle).filter(|mem| mem.image.is_none())?;
        if objects::mem(known.parent).is_none() {
            return Some(Part { buffer: handle, origin: 0, size, host_ptr });
        }
        // SAFETY: the program holds it.
        let origin =
            unsafe { Object::new(Kind::Mem, handle) }?.info(CL_MEM_OFFSET).value::<usize>()?;
        Some(Part { buffer: known.parent, origin: origin as u64, size, host_ptr })
    }
}

/// What a pointer argument may reach.
#[derive(Clone, Default)]
pub struct Memory {
    /// The buffer's handle or the allocation's address, which arguments with the same memory share.
    /// 0 for null, for local memory, and where it is unknown.
    pub storage: u64,
    /// Within that.
    pub range: Range<u64>,
    /// Of the pointer, from the range's start.
    pub offset: u64,
    pub is_buffer: bool,
    /// See `Variant::has_odd_pointers`.
    pub is_odd: bool,
    pub is_unknown: bool,
}

impl Memory {
    pub fn size(&self) -> u64 {
        self.range.end - self.range.start
    }

    pub fn overlaps(&self, other: &Memory) -> bool {
        let (one, two) = (&self.range, &other.range);
        self.storage != 0
            && self.storage == other.storage
            && one.start < two.end
            && two.start < one.end
    }
}

/// One for each parameter.
pub fn of(parameters: &[Parameter], arguments: &Arguments) -> Result<Vec<Memory>, Gap> {
    let memory = |(index, &parameter)| of_one(parameter, arguments.by_index.get(&index)?);
    let memories: Option<Vec<_>> = (0..).zip(parameters).map(memory).collect();
    let are_alive = arguments.named().all(|named| named.known().is_some());
    memories.filter(|_| are_alive).ok_or(Gap::UnknownArgument)
}

fn of_one(parameter: Parameter, argument: &Argument) -> Option<Memory> {
    let none = Memory::default();
    let is_odd = |address: u64, size: u64| match parameter {
        Parameter::Buffer { element_bytes: Some(bytes), .. } => {
            !(address | size).is_multiple_of(bytes)
        }
        _ => !address.is_multiple_of(MAX_ALIGNMENT),
    };
    Some(match (parameter, argument) {
        (Parameter::Value, Argument::Bytes(..))
        | (Parameter::Image, Argument::Bytes(_, Some(_))) => none,
        (Parameter::Local, &Argument::NoValue(size)) => Memory { range: 0..size, ..none },
        (Parameter::Buffer { .. }, Argument::NoValue(_) | Argument::Pointer { address: 0, .. }) => {
            none
        }
        (Parameter::Buffer { .. }, Argument::Bytes(bytes, None))
            if bytes.iter().all(|&byte| byte == 0) =>
        {
            none
        }
        (Parameter::Buffer { .. }, Argument::Bytes(_, Some(named))) => {
            let Part { buffer, origin, size, host_ptr } = Part::of(named.handle)?;
            let is_odd = is_odd(host_ptr, size);
            Memory {
                storage: buffer,
                range: origin..origin.checked_add(size)?,
                is_buffer: true,
                is_odd,
                ..none
            }
        }
        (Parameter::Buffer { .. }, &Argument::Pointer { address, .. }) => {
            let allocation = allocations::around(address);
            let is_odd = is_odd(address, allocation.as_ref().map_or(0, |bytes| bytes.end));
            match allocation {
                Some(Range { start, end }) => Memory {
                    storage: start,
                    range: 0..end - start,
                    offset: address - start,
                    is_odd,
                    ..none
                },
                // Such as the host's own memory, on a device that can reach all of it.
                None => {
                    Memory { range: 0..u64::MAX, offset: address, is_odd, is_unknown: true, ..none }
                }
            }
        }
        _ => return None,
    })
}
