//! The memory that a live call touches.

use cltap_api::{Arguments, Extent, Image, Region, Use, arg};

use super::objects;
use crate::call::Call;

/// The bytes of one of the function's regions, counted from the region's base.
pub fn extent(call: &Call<'_>, region: &Region) -> Option<Extent> {
    region.extent(&LiveArguments(call))
}

/// The addresses that the call reads or writes through a pointer.
pub fn host_bytes(call: &Call<'_>, usage: Use) -> Option<Extent> {
    let region = call.function().host_region(usage)?;
    Some(extent(call, region)?.moved_by(call.at(region.base)))
}

/// The addresses that a map has given to the program.
pub fn mapped_bytes(call: &Call<'_>) -> Option<Extent> {
    let region = call.function().regions.iter().find(|region| region.usage == Use::Maps)?;
    let mapped = extent(call, region)?;
    let base = call.at(region.base);
    Some(match objects::image(base) {
        Some(image) => image.in_host_memory(mapped, call.mapped_pitches()?).at(call.returned()),
        // SVM is mapped where it lies.
        None if call.returned() == 0 => mapped.moved_by(base),
        None => mapped.at(call.returned()),
    })
}

/// The addresses that a new memory object takes its bytes from. Before the call is forwarded, that
/// is wrong for an image whose [`Call::driver_sizes_pixels`].
pub fn initial_bytes(call: &Call<'_>) -> Option<Extent> {
    let address = call.get(arg::host_ptr);
    if !call.function().has(arg::image_format) {
        return Some(Extent::linear(address, call.get(arg::size)));
    }
    let (asked, pitches) = call.asked_image()?;
    let image = objects::image(call.returned()).unwrap_or(asked);
    Some(image.in_host_memory(image.whole()?, pitches).at(address))
}

/// The three numbers of an origin or a region.
pub fn triple(call: &Call<'_>, param: usize) -> Option<[u64; 3]> {
    let mut items = call.items_at(param);
    Some([items.next()?, items.next()?, items.next()?])
}

struct LiveArguments<'c, 'a>(&'c Call<'a>);

impl Arguments for LiveArguments<'_, '_> {
    fn scalar(&self, param: usize) -> Option<u64> {
        Some(self.0.at(param))
    }

    fn triple(&self, param: usize) -> Option<[u64; 3]> {
        triple(self.0, param)
    }

    fn image(&self, param: usize) -> Option<Image> {
        objects::image(self.0.at(param))
    }

    fn fourth(&self, origin: usize, image: usize) -> Option<u64> {
        if !objects::has_long_origin(self.0.at(image)) {
            return Some(0);
        }
        self.0.field_at(origin, 3, size_of::<usize>())
    }
}
