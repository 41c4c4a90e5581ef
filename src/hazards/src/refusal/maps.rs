//! Maps and unmaps, beyond their regions.

use cltap_model::Pairing;

use super::Ground;
use super::pitches::has_slices;
use super::prelude::*;

pub const OF_MAPS: Conditions = Conditions {
    applies_to: |function| function.role == Role::Map,
    checks: &[flags, pitch_outputs, other_maps],
};

pub const OF_UNMAPS: Conditions = Conditions {
    applies_to: |function| function.param("mapped_ptr").is_some(),
    checks: &[is_mapped],
};

fn flags(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    let flags = refused.number("map_flags").or(refused.number("flags"))?;
    if flags & CL_MAP_WRITE_INVALIDATE_REGION != 0 && flags & (CL_MAP_READ | CL_MAP_WRITE) != 0 {
        let text = "CL_MAP_WRITE_INVALIDATE_REGION goes with neither CL_MAP_READ nor CL_MAP_WRITE";
        audit.rule(CL_INVALID_VALUE, text);
    }
    // The specification does not say what no flag at all means.
    (flags != 0).then_some(())
}

fn pitch_outputs(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    let Some((id, mem)) = refused.mem("image") else { return Some(()) };
    let image = mem.image.as_ref()?;
    if refused.lacks_output("image_row_pitch")? {
        audit.rule(CL_INVALID_VALUE, "image_row_pitch is null");
    } else if has_slices(image) && refused.lacks_output("image_slice_pitch")? {
        audit.rule(CL_INVALID_VALUE, format!("image_slice_pitch is null, and {id} has slices"));
    }
    Some(())
}

fn other_maps(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    const NEWEST: usize = 256;
    let (model, region) = (refused.view.model, refused.call.function.regions.first()?);
    let extent = model.extent(refused.call, region);
    let ours = model.objects.access(refused.object_at(region.base)?, extent, region.usage, None)?;
    let writes = cltap_model::maps_for_writing(refused.call);
    let mut open = model.maps.of_storage(ours.storage?, Pairing::LeavingMost).take(NEWEST);
    if let Some(map) = open.find(|map| (writes || map.is_writable) && map.access.overlaps(&ours)) {
        let theirs = refused.view.access(&map.access);
        let text =
            format!("a map of {theirs} is open, and maps may overlap only if both just read");
        audit
            .suspect(Ground::Rule, CL_INVALID_OPERATION, text)
            .call(Some(map.call), "that map".into());
    }
    Some(())
}

fn is_mapped(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    const NEWEST: usize = 256;
    let (id, pointer) = (refused.object("memobj")?.id, refused.number("mapped_ptr")?);
    let model = refused.view.model;
    if model.program.kept_partly {
        return None;
    } else if model.maps.newest_at(id, pointer).is_some() {
        return Some(());
    }
    let open = model.maps.of_storage(model.objects.storage_of(id)?, Pairing::Newest).take(NEWEST);
    let nearest = open
        .filter(|map| map.access.object == Some(id))
        .min_by_key(|map| map.pointer.abs_diff(pointer));
    let text = match nearest {
        Some(map) => {
            format!("mapped_ptr is {pointer:#x}, and {id} is mapped at {:#x}", map.pointer)
        }
        None => format!("{id} is not mapped"),
    };
    let reason = audit.suspect(Ground::Sequel, CL_INVALID_VALUE, text);
    reason.call(nearest.map(|map| map.call), "that map".into());
    Some(())
}
