//! The regions that reads, writes, copies, fills and maps touch.

use cltap_api::{Image, Region, Use};

use super::Ground;
use super::images::{format_in_words, has_images, size_in_words};
use super::pitches::{Pitches, has_slices};
use super::prelude::*;

pub const OF_TRANSFERS: Conditions = Conditions {
    applies_to: |function| !function.regions.is_empty(),
    checks: &[regions, host_access, pattern, same_format, overlap],
};

fn name_of<'a>(refused: &Refused<'a>, param: usize) -> &'a str {
    &refused.call.function.params[param].name
}

/// `offset 4`, or `region {16, 16, 1}`.
fn quoted(refused: &Refused<'_>, param: Option<usize>) -> Option<String> {
    let name = name_of(refused, param?);
    let value = refused.number(name).map(|number| number.to_string());
    Some(format!("{name} {}", value.or_else(|| Some(tuple(&refused.list(name)?)))?))
}

fn regions(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    for region in &refused.call.function.regions {
        let is_mem = refused.call.function.params[region.base].shape.kind() == Some(Kind::Mem);
        let outcomes = [
            sides(refused, audit, region),
            pitches(refused, audit, region),
            if is_mem { inside(refused, audit, region) } else { Some(()) },
        ];
        if outcomes.contains(&None) {
            audit.doubt();
        }
    }
    Some(())
}

fn sides(refused: &Refused<'_>, audit: &mut Audit, region: &Region) -> Option<()> {
    if let Some(param) = region.region {
        if refused.call.at(param).numbers::<3>()?.contains(&0) {
            let given = quoted(refused, Some(param))?;
            audit.rule(
                CL_INVALID_VALUE,
                format!("{given} has a 0; an axis that is not used takes 1"),
            );
        }
    } else if refused.call.at(region.size?).number()? == 0 {
        let ground =
            if refused.call.function.role == Role::Map { Ground::Rule } else { Ground::Disputed };
        audit.suspect(ground, CL_INVALID_VALUE, "size is 0, and this driver needs at least 1");
    }
    Some(())
}

fn pitches(refused: &Refused<'_>, audit: &mut Audit, region: &Region) -> Option<()> {
    let (Some(row), Some(slice)) = (region.row, region.slice) else { return Some(()) };
    let [row_name, slice_name] = [row, slice].map(|param| name_of(refused, param));
    let given = [refused.number(row_name)?, refused.number(slice_name)?];
    let size = refused.call.at(region.region?).numbers()?;
    let image = match region.pixels {
        Some(param) => Some(Image { size, ..**refused.object_at(param)?.mem()?.image.as_ref()? }),
        None => None,
    };
    let pitches = Pitches { names: [row_name, slice_name], given };
    let text = match image {
        Some(image) if given[1] != 0 && !has_slices(&image) => {
            Some(format!("{slice_name} is {}, and must be 0 for an image without slices", given[1]))
        }
        Some(image) => pitches.too_small_for(&image),
        None => pitches.too_small(size[0], size[1]).or_else(|| pitches.uneven(size[0])),
    };
    if let Some(text) = text {
        audit.rule(CL_INVALID_VALUE, text);
    }
    Some(())
}

/// For a region of a memory object.
fn inside(refused: &Refused<'_>, audit: &mut Audit, region: &Region) -> Option<()> {
    let (object, name) = (refused.object_at(region.base)?, name_of(refused, region.base));
    let (id, mem) = (object.id, object.mem()?);
    let given = [region.at, region.origin, region.size, region.region].into_iter();
    let given = given.filter_map(|param| quoted(refused, param)).collect::<Vec<_>>().join(" and ");
    match (name.ends_with("image"), &mem.image) {
        (true, Some(image)) => {
            inside_image(refused, audit, region, (id, mem, image), &given)?;
            has_images(refused, audit)?;
        }
        (true, None) => {
            mem.size.filter(|_| mem.surface.is_none())?;
            audit.rule(CL_INVALID_MEM_OBJECT, format!("{name} is {id}, which is a buffer"));
        }
        (false, Some(_)) => {
            _ = audit.rule(CL_INVALID_MEM_OBJECT, format!("{name} is {id}, which is an image"))
        }
        (false, None) => {
            let (end, size) =
                (refused.view.model.extent(refused.call, region)?.span().end, mem.size?);
            if end > size {
                let text = format!("{given} reach past the end of {id}, which has {}", bytes(size));
                let reason = audit.rule(CL_INVALID_VALUE, text);
                if region.size.is_none() {
                    reason.remark(format!("they need {}", bytes(end)));
                }
                reason.call(object.created, format!("{id} was made"));
            }
            aligned_sub_buffer(refused, audit, object)?;
        }
    }
    // What is shared must also be acquired, and a device may lack another's formats and sizes.
    let context = refused.get(object.context?)?;
    let has_one_device =
        matches!(&context.detail, cltap_model::Detail::Context { devices } if devices.len() == 1);
    let is_plain = mem.surface.is_none() && mem.flags & !super::buffers::CORE_FLAGS == 0;
    (is_plain && (mem.image.is_none() || has_one_device)).then_some(())
}

fn inside_image(
    refused: &Refused<'_>,
    audit: &mut Audit,
    region: &Region,
    (id, mem, image): (ObjectId, &Mem, &Image),
    given: &str,
) -> Option<()> {
    // An origin then has the mip level after its last axis.
    if mem.size? > image.whole()?.bytes() {
        return None;
    }
    let origin = refused.call.at(region.origin?).numbers::<3>()?;
    let size = refused.call.at(region.region?).numbers::<3>()?;
    let Some(axis) =
        (0..3).find(|&axis| origin[axis].saturating_add(size[axis]) > image.size[axis])
    else {
        return Some(());
    };
    let text = format!("{given} are no box inside {id}, which is {}", size_in_words(image));
    let reason = audit.rule(CL_INVALID_VALUE, text);
    if axis >= image.axes() {
        reason.remark("along an axis that the image lacks, the origin must be 0 and the region 1");
    }
    Some(())
}

/// A sub-buffer is made if it suits one device of its context, and may not suit the queue's.
pub fn aligned_sub_buffer(refused: &Refused<'_>, audit: &mut Audit, object: &Object) -> Option<()> {
    let Some(origin) = object.mem().filter(|mem| mem.image.is_none()).map(|mem| mem.offset) else {
        return Some(());
    };
    let device = refused.device()?;
    let alignment = device.alignment()?;
    if !origin.is_multiple_of(alignment) {
        let text = format!(
            "the origin of the sub-buffer {}, {origin}, is not a multiple of {device}'s alignment, {alignment} bytes",
            object.id
        );
        audit.suspect(Ground::Limit, CL_MISALIGNED_SUB_BUFFER_OFFSET, text);
    }
    Some(())
}

fn host_access(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    let function = refused.call.function;
    let map_flags = refused.number("map_flags").unwrap_or(0);
    let has_host_side = refused.has("ptr");
    for region in function.mem_regions() {
        let reads = (has_host_side && region.usage == Use::Reads) || map_flags & CL_MAP_READ != 0;
        let writes = (has_host_side && region.usage == Use::Writes)
            || map_flags & (CL_MAP_WRITE | CL_MAP_WRITE_INVALIDATE_REGION) != 0;
        let object = refused.object_at(region.base)?;
        // A sub-buffer or an image can only narrow what its parent allows.
        let inherited =
            object.parent.and_then(|id| refused.get(id)?.mem()).map_or(0, |it| it.flags);
        for (does, verb, flag) in
            [(reads, "read", CL_MEM_HOST_WRITE_ONLY), (writes, "write", CL_MEM_HOST_READ_ONLY)]
        {
            let forbidding = (object.mem()?.flags | inherited) & (flag | CL_MEM_HOST_NO_ACCESS);
            if does && forbidding != 0 {
                let (id, flag) = (object.id, flag_names("mem", forbidding));
                let reason = audit.rule(
                    CL_INVALID_OPERATION,
                    format!("the host may not {verb} {id}, which has {flag}"),
                );
                reason.call(object.created, format!("{id} was made"));
            }
        }
    }
    Some(())
}

fn pattern(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    let Some(width) = refused.number("pattern_size") else { return Some(()) };
    if !width.is_power_of_two() || width > 128 {
        let text = format!("pattern_size is {width}, and must be a power of two up to 128");
        audit.suspect(Ground::Rule, CL_INVALID_VALUE, text);
        return Some(());
    }
    for name in ["offset", "size", "svm_ptr"] {
        if let Some(value) = refused.number(name).filter(|value| !value.is_multiple_of(width)) {
            audit.rule(
                CL_INVALID_VALUE,
                format!("{name}, {value}, is not a multiple of pattern_size, {width}"),
            );
        }
    }
    Some(())
}

fn same_format(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    if refused.has("src_image") && refused.has("dst_image") {
        let ((from, source), (to, target)) = (refused.mem("src_image")?, refused.mem("dst_image")?);
        let formats = [source.image.as_ref()?.format(), target.image.as_ref()?.format()];
        if formats[0] != formats[1] {
            let [ours, theirs] = formats.map(format_in_words);
            let text = format!("{from} is {ours}, and {to} is {theirs}; a copy converts nothing");
            audit.rule(CL_IMAGE_FORMAT_MISMATCH, text);
        }
    }
    Some(())
}

fn overlap(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    let [from, to] = &refused.call.function.regions[..] else { return Some(()) };
    let model = refused.view.model;
    if let (Some(source), Some(target)) = (refused.number("src_ptr"), refused.number("dst_ptr")) {
        let (apart, size) = (source.abs_diff(target), refused.number("size")?);
        if apart < size {
            let text =
                format!("src_ptr and dst_ptr are {} apart, and size is {size}", bytes(apart));
            audit.rule(CL_MEM_COPY_OVERLAP, text);
        }
        return Some(());
    } else if refused.has("ptr") {
        return Some(());
    }
    let access = |region: &Region| {
        let extent = model.extent(refused.call, region)?;
        model.objects.access(refused.object_at(region.base)?, Some(extent), region.usage, None)
    };
    let (source, target) = (access(from)?, access(to)?);
    if source.overlaps(&target) {
        let [source, target] = [&source, &target].map(|access| refused.view.access(access));
        audit.rule(
            CL_MEM_COPY_OVERLAP,
            format!("the source, {source}, overlaps the target, {target}"),
        );
    }
    let is_view_of = |[view, buffer]: [&cltap_model::Access; 2]| {
        let view = refused
            .get(view.object?)
            .filter(|view| view.mem().is_some_and(|mem| mem.image.is_some()))?;
        view.parent.filter(|&parent| Some(parent) == buffer.object).map(|parent| (view.id, parent))
    };
    if let Some((image, buffer)) = is_view_of([&source, &target]).or(is_view_of([&target, &source]))
    {
        audit.suspect(
            Ground::Rule,
            CL_INVALID_MEM_OBJECT,
            format!("{image} is an image of {buffer} itself"),
        );
    }
    let pitches = |extent: cltap_api::Extent| [extent.row_pitch, extent.slice_pitch];
    if from.row.is_some()
        && source.object == target.object
        && pitches(source.extent) != pitches(target.extent)
    {
        let [ours, theirs] = [source, target].map(|access| tuple(&pitches(access.extent)));
        let text = format!(
            "a copy within one buffer needs the same pitches on both sides, not {ours} and {theirs}"
        );
        audit.suspect(Ground::Rule, CL_INVALID_VALUE, text);
    }
    // Drivers may take boxes that interleave for overlapping.
    (source.storage != target.storage || from.size.is_some()).then_some(())
}
