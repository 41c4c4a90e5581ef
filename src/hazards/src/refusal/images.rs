//! The creation of images and samplers.

use cltap_api::{ChannelType, Image, ImageDescription};
use cltap_model::new_image;
use cltap_trace::answers::Question;

use super::Ground;
use super::handles::properties_of;
use super::pitches::{Pitches, has_slices};
use super::prelude::*;

pub const OF_IMAGES: Conditions = Conditions {
    applies_to: |function| function.name.starts_with("clCreateImage"),
    checks: &[given, has_images, valid_format, supported_format, shape, sizes, pitches, source],
};

pub const OF_SAMPLERS: Conditions = Conditions {
    applies_to: |function| function.makes(Kind::Sampler),
    checks: &[has_images, modes],
};

/// `64 × 48`, along the axes that it has.
pub fn size_in_words(image: &Image) -> String {
    image.size[..image.axes()].iter().map(u64::to_string).collect::<Vec<_>>().join(" × ")
}

pub fn format_in_words([order, ty]: [u32; 2]) -> String {
    format!("{{{}, {}}}", token_name(order), token_name(ty))
}

fn asked(refused: &Refused<'_>) -> Option<(ImageDescription, Image)> {
    let description = new_image::description(refused.call)?;
    Some((description, description.image(new_image::format(refused.call)?)))
}

fn given(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    if refused.arg("image_format").is_null() {
        audit.rule(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, "image_format is null");
    }
    if refused.arg("image_desc").is_null() {
        audit.rule(CL_INVALID_IMAGE_DESCRIPTOR, "image_desc is null");
    }
    Some(())
}

pub fn has_images(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    if let (0, device) = refused.highest(CL_DEVICE_IMAGE_SUPPORT)? {
        audit.limit(
            CL_INVALID_OPERATION,
            format!("{device} has no images (CL_DEVICE_IMAGE_SUPPORT)"),
        );
    }
    Some(())
}

fn valid_format(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    let [order, ty] = new_image::format(refused.call)?;
    let is_packed = matches!(ChannelType::of(ty), Some(ChannelType::Packed { .. }));
    let is_rgb = [CL_RGB, CL_RGBx].contains(&order);
    let is_byte = [CL_UNORM_INT8, CL_SNORM_INT8, CL_SIGNED_INT8, CL_UNSIGNED_INT8].contains(&ty);
    let is_integer = (CL_SIGNED_INT8..=CL_UNSIGNED_INT32).contains(&ty);
    let [order_name, type_name] = [order, ty].map(token_name);
    // Extensions add orders, types and pairs of them.
    let text = match order {
        _ if order_name.starts_with("0x") || (CL_SNORM_INT8..=CL_FLOAT).contains(&order) => {
            format!("image_channel_order is {order_name}, which is no channel order")
        }
        _ if type_name.starts_with("0x") || (CL_R..=CL_ABGR).contains(&ty) => {
            format!("image_channel_data_type is {type_name}, which is no channel type")
        }
        _ if is_rgb && !is_packed => {
            format!(
                "{order_name} goes only with packed types, and not with {type_name}; CL_RGBA does"
            )
        }
        CL_ARGB | CL_BGRA | CL_ABGR if !is_byte => {
            format!(
                "{order_name} goes only with 8-bit types, and not with {type_name}; CL_RGBA does"
            )
        }
        CL_INTENSITY | CL_LUMINANCE if is_integer || is_packed => {
            format!(
                "{order_name} goes only with normalised and floating types, and not with {type_name}"
            )
        }
        _ if is_packed && !is_rgb && ty != CL_UNORM_INT_101010_2 => {
            format!("{type_name} goes only with CL_RGB and CL_RGBx, and not with {order_name}")
        }
        _ => return Some(()),
    };
    audit.suspect(Ground::Rule, CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, text);
    Some(())
}

/// Lower is nearer: the same type of channel, then no channel lost, then the fewest added.
fn distance(wanted: &Image, other: [u32; 2]) -> (bool, bool, usize, bool, usize) {
    let other = Image { channel_order: other[0], channel_type: other[1], ..*wanted };
    let channels = |image: &Image| image.channels().map_or(4, str::len);
    let width =
        |image: &Image| ChannelType::of(image.channel_type).map_or(0, |ty| ty.number().bytes);
    (
        channels(&other) < channels(wanted),
        other.channel_type != wanted.channel_type,
        channels(&other).abs_diff(channels(wanted)),
        other.channel_order != wanted.channel_order
            && ![CL_R, CL_RG, CL_RGBA].contains(&other.channel_order),
        width(&other).wrapping_sub(width(wanted)),
    )
}

fn supported_format(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    let (_, image) = asked(refused)?;
    let context = refused.object("context")?;
    let numbers = refused.numbers_of(context.address, Question::ImageFormats)?;
    let formats = numbers.as_chunks::<2>().0.iter().map(|format| format.map(|token| token as u32));
    let [wanted, sort] = [format_in_words(image.format()), token_name(image.image_type)];
    let text = match formats
        .min_by_key(|&format| (format != image.format(), distance(&image, format)))
    {
        Some(nearest) if nearest == image.format() => return Some(()),
        Some(nearest) => {
            let nearest = format_in_words(nearest);
            format!(
                "{} has no {sort} of {wanted} with these flags; the nearest that it has is {nearest}",
                context.id
            )
        }
        None => format!("{} has no format at all for a {sort} with these flags", context.id),
    };
    audit.limit(CL_IMAGE_FORMAT_NOT_SUPPORTED, text);
    Some(())
}

fn shape(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    let description = new_image::description(refused.call)?;
    if !(CL_MEM_OBJECT_IMAGE2D..=CL_MEM_OBJECT_IMAGE1D_BUFFER).contains(&description.image_type) {
        let text = format!(
            "image_type is {}, which is no type of image",
            token_name(description.image_type)
        );
        audit.rule(CL_INVALID_IMAGE_DESCRIPTOR, text);
    }
    if description.samples != 0 {
        let text = format!("num_samples is {}, and must be 0", description.samples);
        audit.rule(CL_INVALID_IMAGE_DESCRIPTOR, text);
    }
    if description.mip_levels != 0 {
        let text = format!(
            "num_mip_levels is {}, which needs cl_khr_mipmap_image",
            description.mip_levels
        );
        audit.suspect(Ground::Limit, CL_INVALID_IMAGE_DESCRIPTOR, text);
    }
    Some(())
}

/// The fields that give an image of this type its size, each with the query for its limit.
fn sides(image_type: u32) -> &'static [(&'static str, u32)] {
    const WIDTH: (&str, u32) = ("image_width", CL_DEVICE_IMAGE2D_MAX_WIDTH);
    const HEIGHT: (&str, u32) = ("image_height", CL_DEVICE_IMAGE2D_MAX_HEIGHT);
    const LAYERS: (&str, u32) = ("image_array_size", CL_DEVICE_IMAGE_MAX_ARRAY_SIZE);
    match image_type {
        CL_MEM_OBJECT_IMAGE1D => &[WIDTH],
        CL_MEM_OBJECT_IMAGE1D_BUFFER => &[("image_width", CL_DEVICE_IMAGE_MAX_BUFFER_SIZE)],
        CL_MEM_OBJECT_IMAGE1D_ARRAY => &[WIDTH, LAYERS],
        CL_MEM_OBJECT_IMAGE2D => &[WIDTH, HEIGHT],
        CL_MEM_OBJECT_IMAGE2D_ARRAY => &[WIDTH, HEIGHT, LAYERS],
        CL_MEM_OBJECT_IMAGE3D => &[
            ("image_width", CL_DEVICE_IMAGE3D_MAX_WIDTH),
            ("image_height", CL_DEVICE_IMAGE3D_MAX_HEIGHT),
            ("image_depth", CL_DEVICE_IMAGE3D_MAX_DEPTH),
        ],
        _ => &[],
    }
}

fn sizes(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    let (description, image) = asked(refused)?;
    if refused.mem("image_desc").is_some_and(|(_, source)| source.image.is_some()) {
        // It has that image's sizes.
        return None;
    }
    let sides = sides(image.image_type).iter().zip(image.size);
    for ((name, _), _) in sides.clone().filter(|side| side.1 == 0) {
        audit.rule(CL_INVALID_IMAGE_SIZE, format!("{name} is 0, and must be at least 1"));
    }
    if refused.name() == "clCreateImage3D" && description.depth == 1 {
        audit.rule(CL_INVALID_IMAGE_SIZE, "image_depth is 1, and clCreateImage3D needs at least 2");
    }
    for (&(name, limit), size) in sides {
        let (most, device) = refused.highest(limit)?;
        if size > most {
            let text =
                format!("{name} is {size}, and {device}'s limit is {most} ({})", token_name(limit));
            audit.limit(CL_INVALID_IMAGE_SIZE, text);
        }
    }
    let ((most, device), all) =
        (refused.highest(CL_DEVICE_MAX_MEM_ALLOC_SIZE)?, image.whole()?.bytes());
    if all > most {
        let text = format!(
            "the image takes {}, and {device}'s limit for one allocation is {}",
            bytes(all),
            bytes(most)
        );
        audit.limit(CL_INVALID_IMAGE_SIZE, text);
    }
    Some(())
}

fn pitches(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    let (description, image) = asked(refused)?;
    let error =
        if refused.has("image_desc") { CL_INVALID_IMAGE_DESCRIPTOR } else { CL_INVALID_IMAGE_SIZE };
    let [row, slice] = description.pitches();
    let (pixel, packed) = (image.pixel_size()?, image.whole()?.width);
    let given = [row, if has_slices(&image) { slice } else { 0 }];
    let pitches = Pitches { names: ["image_row_pitch", "image_slice_pitch"], given };
    let has_memory = refused.number("host_ptr")? != 0 || description.mem_object != 0;
    let text = if [row, slice] != [0; 2] && !has_memory {
        Some(format!("the pitches are {row} and {slice}, and must be 0 without a host_ptr"))
    } else if row >= packed && !row.is_multiple_of(pixel) {
        Some(format!("image_row_pitch, {row}, is not a multiple of a pixel's {}", bytes(pixel)))
    } else {
        pitches.too_small_for(&image).or_else(|| pitches.uneven(packed))
    };
    if let Some(text) = text {
        audit.rule(error, text);
    }
    Some(())
}

/// For an image of a buffer.
fn source(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    let (description, image) = asked(refused)?;
    let sort = token_name(image.image_type);
    match (image.image_type, description.mem_object) {
        (CL_MEM_OBJECT_IMAGE1D_BUFFER, 0) => {
            audit.sequel(
                CL_INVALID_IMAGE_DESCRIPTOR,
                format!("mem_object is null, and a {sort} needs one"),
            );
        }
        (_, 0) => return Some(()),
        (CL_MEM_OBJECT_IMAGE1D_BUFFER | CL_MEM_OBJECT_IMAGE2D, _) => {}
        _ => {
            let text = format!("mem_object is given, and a {sort} takes none");
            audit.suspect(Ground::Rule, CL_INVALID_IMAGE_DESCRIPTOR, text);
        }
    }
    let (id, buffer) = refused.mem("image_desc").filter(|(_, source)| source.image.is_none())?;
    let rows = image.in_host_memory(image.whole()?, description.pitches());
    let needed = rows.row_pitch.saturating_mul(rows.rows);
    if needed > buffer.size? {
        let text =
            format!("the image takes {}, and {id} has {}", bytes(needed), bytes(buffer.size?));
        audit.rule(CL_INVALID_IMAGE_DESCRIPTOR, text);
    }
    if image.image_type == CL_MEM_OBJECT_IMAGE2D {
        let (pixels, device) = refused.highest(CL_DEVICE_IMAGE_PITCH_ALIGNMENT)?;
        let (pitch, alignment) = (rows.row_pitch, pixels.saturating_mul(image.pixel_size()?));
        let Some(next) = pitch.checked_next_multiple_of(alignment) else {
            let text =
                format!("{device} makes no 2D image of a buffer (cl_khr_image2d_from_buffer)");
            audit.limit(CL_INVALID_OPERATION, text);
            return None;
        };
        if next != pitch {
            audit.limit(
                CL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
                format!(
                    "the row pitch, {pitch}, is not a multiple of {device}'s {} \
                     (CL_DEVICE_IMAGE_PITCH_ALIGNMENT), or {alignment} bytes; the next is {next}",
                    plural(pixels, "pixel")
                ),
            );
        }
    }
    // The buffer's address has to be aligned too.
    None
}

fn modes(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    let listed = properties_of(refused);
    let value = |param, key: u32| {
        let property = listed.iter().find(|property| property.0 == u64::from(key));
        refused.number(param).or(property.map(|property| property.1))
    };
    let addressing =
        value("addressing_mode", CL_SAMPLER_ADDRESSING_MODE).unwrap_or(CL_ADDRESS_CLAMP.into());
    let filter = value("filter_mode", CL_SAMPLER_FILTER_MODE).unwrap_or(CL_FILTER_NEAREST.into());
    if !(CL_ADDRESS_NONE.into()..=CL_ADDRESS_MIRRORED_REPEAT.into()).contains(&addressing) {
        audit.rule(CL_INVALID_VALUE, format!("{} is no addressing mode", token_name(addressing)));
    }
    if !(CL_FILTER_NEAREST.into()..=CL_FILTER_LINEAR.into()).contains(&filter) {
        audit.rule(CL_INVALID_VALUE, format!("{} is no filter mode", token_name(filter)));
    }
    let is_normalised = value("normalized_coords", CL_SAMPLER_NORMALIZED_COORDS) != Some(0);
    if addressing >= CL_ADDRESS_REPEAT.into() && !is_normalised {
        let text = format!("{} needs normalised coordinates", token_name(addressing));
        audit.suspect(Ground::Rule, CL_INVALID_VALUE, text);
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nearest_format_loses_no_channel_and_keeps_the_type() {
        let offered = [
            [CL_R, CL_FLOAT],
            [CL_BGRA, CL_UNORM_INT8],
            [CL_RGBA, CL_UNORM_INT8],
            [CL_RGBA, CL_FLOAT],
            [CL_RGBA, CL_UNORM_INT16],
        ];
        for (wanted, nearest) in [
            ([CL_RGB, CL_UNORM_INT8], [CL_RGBA, CL_UNORM_INT8]),
            ([CL_RG, CL_FLOAT], [CL_RGBA, CL_FLOAT]),
            ([CL_INTENSITY, CL_FLOAT], [CL_R, CL_FLOAT]),
            ([CL_RGBA, CL_SNORM_INT16], [CL_RGBA, CL_UNORM_INT16]),
        ] {
            let wanted = Image::new(CL_MEM_OBJECT_IMAGE2D, wanted, [1; 4]);
            assert_eq!(
                offered.into_iter().min_by_key(|&other| distance(&wanted, other)),
                Some(nearest)
            );
        }
    }
}
