//! Which variant of its kernel's twin a launch takes.

use std::sync::Arc;

use cltap_api::cl::{CL_KERNEL_LOCAL_MEM_SIZE, CL_KERNEL_WORK_GROUP_SIZE};
use cltap_core::call::Object;
use cltap_sanitize::{Cells, Parameter, Twin, Variant};
use cltap_trace::sanitized::Gap;

use super::arguments::Arguments;
use super::layout::Shape;
use super::memories::{self, Memory};
use super::twins::{Target, Twins, Written};

/// A GPU has enough registers for a work-group of this size, whatever the kernel.
const SAFE_GROUP_SIZE: u64 = 256;
/// Drivers pad each piece of local memory to at most this.
const LOCAL_ALIGNMENT: u64 = 128;

pub struct Choice {
    /// It has been built.
    pub written: Arc<Written>,
    /// By parameter.
    pub memories: Vec<Memory>,
    /// For each work-group.
    pub local_cells: u64,
    /// See [`Variant::swapped_axis`].
    pub swapped_axis: Option<usize>,
}

pub struct Request<'a> {
    pub target: Target<'a>,
    pub kernel: Object<'a>,
    pub name: &'a str,
    pub shape: &'a Shape,
    pub arguments: &'a Arguments,
}

pub fn choose(
    twins: &Twins,
    Request { target, kernel, name, shape, arguments }: Request<'_>,
) -> Result<Choice, Gap> {
    let plain = twins.written(target, name, &twins.plain)?;
    let memories = memories::of(&plain.twin.parameters, arguments)?;
    let is_local = |(parameter, _): &(&Parameter, _)| **parameter == Parameter::Local;
    let local_arguments = plain.twin.parameters.iter().zip(&memories).filter(is_local);
    let given_bytes = local_arguments.map(|(_, memory)| memory.size()).fold(0, u64::saturating_add);
    let has_room = |bytes| {
        plain.twin.local_cells.is_none()
            || local_bytes_with_shadow(&plain.twin, bytes) <= twins.local_memory
    };

    // The kernel's own figures save most second builds.
    let own_bytes =
        kernel.work_group_info(target.device, CL_KERNEL_LOCAL_MEM_SIZE).value().unwrap_or(0);
    let may_swap_axes = twins.is_pocl && twins.plain.is_cpu && plain.twin.may_swap_axes;
    let mut variant = Variant {
        aliases: aliases(&plain.twin, &memories, twins.plain.checks.races),
        has_odd_pointers: memories.iter().any(|memory| memory.is_odd),
        is_local_shadow_global: !has_room(given_bytes.max(own_bytes)),
        group_size: shape
            .local
            .clone()
            .filter(|_| !twins.plain.is_cpu && shape.group_size() > Some(SAFE_GROUP_SIZE)),
        swapped_axis: may_swap_axes.then(|| shape.first_long_axis()).flatten(),
        ..twins.plain.clone()
    };
    loop {
        let written = if variant == twins.plain {
            plain.clone()
        } else {
            twins.written(target, name, &variant)?
        };
        let built = twins.built(&written, target, name)?;
        let bytes = given_bytes.saturating_add(built.local_bytes);
        let own_limit =
            || kernel.work_group_info(target.device, CL_KERNEL_WORK_GROUP_SIZE).value::<usize>();
        let needs_fitting =
            |size| size > built.max_group_size && Some(size as usize) <= own_limit();
        if !variant.is_local_shadow_global && !has_room(bytes) {
            variant.is_local_shadow_global = true;
        } else if variant.group_size.is_none() && shape.group_size().is_some_and(needs_fitting) {
            variant.group_size = shape.local.clone();
        } else {
            return Ok(Choice {
                local_cells: local_cells(&written.twin, bytes),
                swapped_axis: variant.swapped_axis,
                written,
                memories,
            });
        }
    }
}

fn local_cells(twin: &Twin, bytes: u64) -> u64 {
    // Each object ends in a part of a piece, and one cell is for barriers.
    let count =
        |cells: Cells| cells.count(bytes).saturating_add(twin.local_objects * cells.per_piece + 1);
    twin.local_cells.map_or(0, count)
}

fn local_bytes_with_shadow(twin: &Twin, bytes: u64) -> u64 {
    let padding = (twin.local_objects + 1) * LOCAL_ALIGNMENT;
    local_cells(twin, bytes)
        .saturating_mul(Cells::BYTES)
        .saturating_add(bytes)
        .saturating_add(padding)
}

/// See [`Variant::aliases`].
fn aliases(twin: &Twin, memories: &[Memory], has_races: bool) -> Vec<u32> {
    let is_written =
        |index: usize| matches!(twin.parameters[index], Parameter::Buffer { is_written: true, .. });
    let meets_written = |index: usize| {
        (0..memories.len())
            .any(|other| is_written(other) && memories[other].overlaps(&memories[index]))
    };
    (0..memories.len())
        .filter(|&index| has_races && !is_written(index) && meets_written(index))
        .map(|index| index as u32)
        .collect()
}
