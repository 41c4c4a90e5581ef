//! A live call's arguments, as [`cltap_api::Region::extent`] asks for them.

use std::sync::atomic::{AtomicBool, Ordering};

use cltap_api::cl::{
    CL_IMAGE_ARRAY_SIZE, CL_IMAGE_DEPTH, CL_IMAGE_ELEMENT_SIZE, CL_IMAGE_FORMAT, CL_IMAGE_HEIGHT,
    CL_IMAGE_NUM_MIP_LEVELS, CL_IMAGE_WIDTH, CL_MEM_OBJECT_BUFFER, CL_MEM_TYPE,
};
use cltap_api::{Arguments, Count, Element, Function, Image, Role, Scalar, Shape, Type, id};
use cltap_trace::Memory;
use dashmap::{DashMap, DashSet};
use rustc_hash::FxBuildHasher;

use crate::driver::Alive;
use crate::fixes::support::handles::image_description;
use crate::fixes::support::{clear_tags, makes_mem};
use crate::hook::{Call, Watch};

/// Each image's format and size, asked for once, when it is made. So a transfer costs no question
/// to the driver, and a dead handle is harmless. An entry stays until its address is reused.
///
/// This is the innermost hook, which also sees the objects that other hooks make. So it is also where
/// a reused handle loses the workarounds' tags.
#[derive(Default)]
pub struct Images {
    all: DashMap<u64, Image, FxBuildHasher>,
    mipmapped: DashSet<u64, FxBuildHasher>,
    /// Few programs make a mipmapped image, and the others pay only for this.
    had_mipmapped: AtomicBool,
}

impl Images {
    /// `None` for anything but an image.
    pub fn get(&self, mem: u64) -> Option<Image> {
        self.all.get(&mem).map(|image| *image)
    }

    #[inline]
    pub fn had_mipmapped(&self) -> bool {
        self.had_mipmapped.load(Ordering::Relaxed)
    }

    pub fn is_mipmapped(&self, mem: u64) -> bool {
        self.had_mipmapped() && self.mipmapped.contains(&mem)
    }

    /// Whether an origin in this image has a fourth number, its mip level. Otherwise the program's
    /// array may end after three.
    fn has_long_origin(&self, mem: u64) -> bool {
        self.is_mipmapped(mem) && self.get(mem).is_some_and(|image| image.axes() == 3)
    }

    /// The shapes to record a call with, if an origin among `args` has a fourth number.
    #[cold]
    pub fn shapes_with_levels(&self, function: &Function, args: &[u64]) -> Option<Vec<Shape>> {
        let mut shapes = None;
        for region in &function.regions {
            if let Some(origin) = region.origin.filter(|_| self.has_long_origin(args[region.base]))
            {
                let shapes = shapes.get_or_insert_with(|| cltap_api::SHAPES[function.id].to_vec());
                shapes[origin].ty = Type::Array(Element::Scalar(Scalar::Size), Count::Fixed(4));
            }
        }
        shapes
    }
}

impl Watch for Images {
    fn wants(&self, function: &Function) -> bool {
        makes_mem(function)
    }

    fn after(&self, call: &mut Call<'_>) {
        clear_tags(call.returned);
        let may_be_image = call.function.role == Role::Wrap || call.get("image_format") != 0;
        // SAFETY: the driver has just made it.
        let made = (may_be_image && call.succeeded()).then(|| unsafe { Alive::new(call.returned) });
        match made.and_then(image_of) {
            Some(image) => _ = self.all.insert(call.returned, image),
            None => _ = self.all.remove(&call.returned),
        }
        if made.is_some_and(|image| has_mip_levels(call, image)) {
            self.mipmapped.insert(call.returned);
            self.had_mipmapped.store(true, Ordering::Relaxed);
        } else if self.had_mipmapped() {
            self.mipmapped.remove(&call.returned);
        }
    }
}

/// Of the image that the call has made.
fn has_mip_levels(call: &Call<'_>, image: Alive) -> bool {
    // A negative level asks for all of a GL texture's.
    if (call.get("miplevel") as i32) < 0 {
        return image.ask(id::clGetImageInfo, CL_IMAGE_NUM_MIP_LEVELS).value::<u32>() > Some(1);
    }
    image_description(call).is_some_and(|description| description.num_mip_levels > 1)
}

/// `None` for a buffer.
fn image_of(mem: Alive) -> Option<Image> {
    let image_type = mem
        .ask(id::clGetMemObjectInfo, CL_MEM_TYPE)
        .value()
        .filter(|&found| found != CL_MEM_OBJECT_BUFFER)?;
    let size = [CL_IMAGE_WIDTH, CL_IMAGE_HEIGHT, CL_IMAGE_DEPTH, CL_IMAGE_ARRAY_SIZE]
        .map(|name| mem.ask(id::clGetImageInfo, name).value::<usize>().unwrap_or(0) as u64);
    let image = Image::new(image_type, mem.ask(id::clGetImageInfo, CL_IMAGE_FORMAT).value()?, size);
    let element_size = mem.ask(id::clGetImageInfo, CL_IMAGE_ELEMENT_SIZE).value::<usize>();
    Some(image.stored_in(element_size.unwrap_or(0) as u64))
}

impl Call<'_> {
    /// Whether it creates an image whose layout is known only once the driver has made it.
    pub fn driver_sizes_pixels(&self) -> bool {
        let order = self.thread.memory.item(self.get("image_format"), 0, 4);
        order.is_some_and(|order| Image::driver_sizes_pixels(order as u32))
    }
}

impl Arguments for Call<'_> {
    fn scalar(&self, param: usize) -> Option<u64> {
        Some(self.args[param])
    }

    fn triple(&self, param: usize) -> Option<[u64; 3]> {
        let mut items = self.items(param);
        Some([items.next()?, items.next()?, items.next()?])
    }

    fn image(&self, param: usize) -> Option<Image> {
        self.thread.process.images.get(self.args[param])
    }

    fn fourth(&self, origin: usize, image: usize) -> Option<u64> {
        if !self.thread.process.images.has_long_origin(self.args[image]) {
            return Some(0);
        }
        self.thread.memory.item(self.args[origin], 3, size_of::<usize>())
    }
}
