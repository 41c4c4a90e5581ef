//! Takes in each new object but an event. This is the innermost hook, which also sees the objects
//! that other hooks make. What it asks about a memory object saves asking at each transfer, and
//! makes a dead handle harmless.

use cltap_api::cl::*;
use cltap_api::{Function, Image, Kind, Role, arg, id};

use super::{Details, Entry, TABLE, change, change_or_add, get, read};
use crate::call::{Call, Hook, Object};

#[derive(Clone, Copy, Default)]
pub struct Mem {
    /// With an image's pixels packed tightly; `u64::MAX` if that is unknown.
    pub size: u64,
    pub flags: u64,
    /// The memory that `CL_MEM_USE_HOST_PTR` gave it, or 0.
    pub host_ptr: u64,
    pub image: Option<Image>,
    pub is_mipmapped: bool,
    pub is_pipe: bool,
    /// It has `CL_MEM_COPY_HOST_PTR` from the library, or from a parent that has.
    pub(super) has_added_copy_flag: bool,
}

/// Images are always described, and buffers while memory objects are counted.
pub fn mem(handle: u64) -> Option<Mem> {
    read(handle, |entry| match &entry.details {
        Details::Mem(mem) => Some(**mem),
        _ => None,
    })?
}

pub fn image(handle: u64) -> Option<Image> {
    mem(handle)?.image
}

/// Whether an origin in this image has a fourth number, its mip level.
pub fn has_long_origin(handle: u64) -> bool {
    mem(handle).is_some_and(|mem| mem.is_mipmapped && mem.image.is_some_and(|one| one.axes() == 3))
}

/// For a new object that the library, and not the program, has made with `CL_MEM_COPY_HOST_PTR`.
pub fn hide_copy_flag(object: Object<'_>) {
    let described = mem(object.handle()).unwrap_or_else(|| describe(object, 0));
    let hidden = Box::new(Mem { has_added_copy_flag: true, ..described });
    change_or_add(object, |entry| entry.details = Details::Mem(hidden));
}

/// For a buffer that the driver has made larger than the program asked.
pub fn set_size(buffer: u64, size: u64) {
    change(buffer, |entry| {
        if let Details::Mem(mem) = &mut entry.details {
            mem.size = size;
        }
    });
}

pub struct Births {
    pub describes_buffers: bool,
}

impl Hook for Births {
    type Kept = ();

    fn wants(&self, function: &Function) -> bool {
        let has_entries = |kind| ![Kind::Event, Kind::Device, Kind::Svm].contains(&kind);
        Kind::ALL.iter().any(|&(kind, _)| has_entries(kind) && function.makes(kind))
    }

    fn after(&self, call: &mut Call<'_>, (): ()) {
        for object in call.made_objects() {
            // A driver may give a second reference to an object, such as its default queue.
            let known = get(object.handle());
            if known.is_some_and(|known| known.kind == object.kind() && known.is_programs()) {
                continue;
            }
            let parent = parent_of(call);
            let details = match object.kind() {
                Kind::Mem => self.new_mem(call, object, parent).map(Box::new).map(Details::Mem),
                Kind::CommandBuffer => Some(Details::None),
                _ => None,
            };
            // Most objects need no entry until somebody counts or tags them.
            let stale = match details {
                Some(details) => {
                    let entry = Entry { details, ..Entry::new(object.kind(), parent) };
                    TABLE.entries.insert(object.handle(), entry)
                }
                None if known.is_some() => TABLE.entries.remove(&object.handle()).map(|old| old.1),
                None => None,
            };
            drop(stale);
        }
    }
}

/// The handle of the object that the call makes its objects from, or 0.
pub fn parent_of(call: &Call<'_>) -> u64 {
    if call.id() == id::clCloneKernel {
        return get(call.get(arg::source_kernel)).map_or(0, |source| source.parent);
    }
    let parent = call.image_source().or_else(|| call.queue()).or_else(|| call.subject());
    parent.map_or(0, Object::handle)
}

impl Births {
    fn new_mem(&self, call: &Call<'_>, object: Object<'_>, parent: u64) -> Option<Mem> {
        let may_be_image = call.role() == Role::Wrap || call.get(arg::image_format) != 0;
        let image = may_be_image.then(|| image_of(object)).flatten();
        let is_view = call.id() == id::clCreateSubBuffer || call.image_source().is_some();
        let has_added_copy_flag = is_view && mem(parent).is_some_and(|one| one.has_added_copy_flag);
        if image.is_none() && !self.describes_buffers && !has_added_copy_flag {
            return None;
        }
        let is_mipmapped = image.is_some() && has_mip_levels(call, object);
        if is_mipmapped {
            call.process().has_long_origin.get_or_init(|| has_long_origin);
        }
        let size = match image {
            Some(image) => image.whole().map_or(u64::MAX, |all| all.bytes()),
            None => call.get(arg::size),
        };
        let is_pipe = call.id() == id::clCreatePipe;
        let described = describe(object, size);
        let flags = described.flags | call.get(arg::flags);
        Some(Mem { flags, image, is_mipmapped, is_pipe, has_added_copy_flag, ..described })
    }
}

/// A `size` of 0 is asked for too.
fn describe(object: Object<'_>, size: u64) -> Mem {
    let size = if size == 0 { object.size().unwrap_or(u64::MAX) } else { size };
    let flags = object.flags().unwrap_or(0);
    let host_ptr = match flags & CL_MEM_USE_HOST_PTR {
        0 => 0,
        _ => object.info(CL_MEM_HOST_PTR).value::<usize>().unwrap_or(0) as u64,
    };
    Mem { size, flags, host_ptr, ..Mem::default() }
}

fn has_mip_levels(call: &Call<'_>, image: Object<'_>) -> bool {
    // A negative level asks for all of a GL texture's.
    if call.get(arg::miplevel) < 0 {
        return image.image_info(CL_IMAGE_NUM_MIP_LEVELS).value::<u32>() > Some(1);
    }
    call.image_description().is_some_and(|description| description.mip_levels > 1)
}

/// `None` for a buffer.
fn image_of(mem: Object<'_>) -> Option<Image> {
    let image_type =
        mem.info(CL_MEM_TYPE).value().filter(|&found| found != CL_MEM_OBJECT_BUFFER)?;
    let number = |name| mem.image_info(name).value::<usize>().unwrap_or(0) as u64;
    let size = [CL_IMAGE_WIDTH, CL_IMAGE_HEIGHT, CL_IMAGE_DEPTH, CL_IMAGE_ARRAY_SIZE].map(number);
    let image = Image::new(image_type, mem.image_info(CL_IMAGE_FORMAT).value()?, size);
    Some(image.stored_in(number(CL_IMAGE_ELEMENT_SIZE)))
}
