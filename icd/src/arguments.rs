//! A live call's arguments, as [`cltap_api::Region::extent`] asks for them.

use cltap_api::cl::{
    CL_IMAGE_ARRAY_SIZE, CL_IMAGE_DEPTH, CL_IMAGE_ELEMENT_SIZE, CL_IMAGE_FORMAT, CL_IMAGE_HEIGHT,
    CL_IMAGE_WIDTH, CL_MEM_OBJECT_BUFFER, CL_MEM_TYPE,
};
use cltap_api::{Arguments, Function, Image, Role, id};
use cltap_trace::Memory;
use dashmap::DashMap;
use rustc_hash::FxBuildHasher;

use crate::driver::Alive;
use crate::fixes::support::{clear_tags, makes_mem};
use crate::hook::{Call, Watch};

/// Each image's format and size, asked for once, when it is made. So a transfer costs no question
/// to the driver, and a dead handle is harmless. An entry stays until its address is reused.
///
/// This is the innermost hook, which also sees the objects that other hooks make. So it is also where
/// a reused handle loses the workarounds' tags.
#[derive(Default)]
pub struct Images(DashMap<u64, Image, FxBuildHasher>);

impl Images {
    /// `None` for anything but an image.
    pub fn get(&self, mem: u64) -> Option<Image> {
        self.0.get(&mem).map(|image| *image)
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
            Some(image) => _ = self.0.insert(call.returned, image),
            None => _ = self.0.remove(&call.returned),
        }
    }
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
}
