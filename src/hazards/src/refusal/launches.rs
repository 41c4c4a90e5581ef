//! Launches: their sizes, and what their kernel needs of the device.

use super::Ground;
use super::arguments::{Argument, Takes, argument_count};
use super::prelude::*;
use super::transfers::aligned_sub_buffer;

pub const OF_LAUNCHES: Conditions = Conditions {
    applies_to: |function| function.role == Role::Launch,
    checks: &[
        all_set,
        dimensions,
        global_size,
        required_size,
        sides_of_group,
        items_in_group,
        whole_groups,
        kernels_own_limit,
        local_memory,
        bound_objects,
        constant_arguments,
        built_for_device,
    ],
};

/// Each costs a look through all answers.
const MAX_ARGUMENTS: usize = 256;

/// A task is one work-item. `None` if the driver is to choose.
fn local_size(refused: &Refused<'_>) -> Option<Vec<u64>> {
    if refused.has("work_dim") { refused.list("local_work_size") } else { Some(vec![1]) }
}

fn product(sizes: &[u64]) -> u64 {
    sizes.iter().fold(1, |all, &size| all.saturating_mul(size))
}

fn all_set(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    let kernel = refused.object("kernel").filter(|kernel| kernel.created.is_some())?;
    let args = &kernel.kernel()?.args;
    let is_unset = |&index: &u64| args.get(index as usize).is_none_or(Option::is_none);
    let Some(all) = argument_count(refused, kernel) else {
        let first = Argument::of(refused, kernel, (0..).find(is_unset)?);
        audit.suspect(Ground::Sequel, CL_INVALID_KERNEL_ARGS, format!("{first} has not been set"));
        return None;
    };
    let unset: Vec<_> = (0..all.min(MAX_ARGUMENTS as u64)).filter(is_unset).collect();
    if let [first, others @ ..] = &unset[..] {
        let text = format!("{} has not been set", Argument::of(refused, kernel, *first));
        let reason = audit.sequel(CL_INVALID_KERNEL_ARGS, text);
        for &other in others.iter().take(3) {
            reason.remark(format!("nor has {}", Argument::of(refused, kernel, other)));
        }
        if others.len() > 3 {
            reason.remark(format!("{} of its {all} arguments are unset", unset.len()));
        }
    }
    Some(())
}

fn dimensions(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    let dimensions = refused.number("work_dim").unwrap_or(1);
    if dimensions == 0 {
        audit.rule(CL_INVALID_WORK_DIMENSION, "work_dim is 0, and must be at least 1");
    }
    let (most, device) = refused.highest(CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS)?;
    if dimensions > most {
        let text = format!("work_dim is {dimensions}, and {device}'s limit is {most}");
        audit.limit(CL_INVALID_WORK_DIMENSION, text);
    }
    Some(())
}

fn global_size(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    if !refused.has("work_dim") {
        return Some(());
    }
    let global = refused.list("global_work_size");
    if global.as_ref().is_none_or(|global| global.contains(&0)) {
        let given = global.map_or("null".into(), |global| tuple(&global));
        let text = format!("global_work_size is {given}, and this driver takes no empty launch");
        let reason = audit.suspect(Ground::Limit, CL_INVALID_GLOBAL_WORK_SIZE, text);
        if refused.device()?.is_older_than("2.1") == Some(false) {
            reason.ground = Ground::NoneBroken;
            reason.remark(
                "since OpenCL 2.1, which the device claims, that is legal and does nothing",
            );
        }
        return None;
    }
    let global = global?;
    let (bits, device) = refused.highest(CL_DEVICE_ADDRESS_BITS)?;
    let largest = u64::MAX >> 64_u64.saturating_sub(bits).min(63);
    let offsets = refused.list("global_work_offset").unwrap_or_default();
    for (axis, &size) in global.iter().enumerate() {
        let offset = offsets.get(axis).copied().unwrap_or(0);
        let too_much = format!("more than the {bits}-bit size_t of {device} can hold");
        if size > largest {
            let text = format!("global_work_size[{axis}] is {}, {too_much}", count(size));
            audit.limit(CL_INVALID_GLOBAL_WORK_SIZE, text);
        } else if offset > largest - size {
            let text = format!(
                "the offset {offset} and the size {size} along axis {axis} make {too_much}"
            );
            audit.limit(CL_INVALID_GLOBAL_OFFSET, text);
        }
    }
    // Devices have limits on the number of work-groups that no query tells.
    let (&first, others) = global.split_first()?;
    let has_many = first > i32::MAX as u64 || others.iter().any(|&size| size > 65_535);
    (!has_many).then_some(())
}

fn required_size(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    let kernel = refused.object("kernel")?;
    let required = refused.device()?.numbers_for(kernel, CL_KERNEL_COMPILE_WORK_GROUP_SIZE)?;
    if product(required) == 0 {
        return Some(());
    }
    let name = refused.view.name(kernel.id);
    let has = format!("{name} has reqd_work_group_size {}", tuple(required));
    let Some(local) = local_size(refused) else {
        let text = format!("local_work_size is null, and {has}");
        audit.suspect(Ground::Disputed, CL_INVALID_WORK_GROUP_SIZE, text);
        return Some(());
    };
    let padded = local.iter().chain(std::iter::repeat(&1));
    if padded.zip(required).any(|(given, required)| given != required) {
        let text = format!("local_work_size is {}, and {has}", tuple(&local));
        audit.rule(CL_INVALID_WORK_GROUP_SIZE, text);
    }
    Some(())
}

fn sides_of_group(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    let Some(local) = local_size(refused) else { return Some(()) };
    if local.contains(&0) {
        let text =
            format!("local_work_size {} has a 0; null lets the driver choose", tuple(&local));
        audit.rule(CL_INVALID_WORK_GROUP_SIZE, text);
    }
    let device = refused.device()?;
    let limits = device.numbers(CL_DEVICE_MAX_WORK_ITEM_SIZES)?;
    if let Some(axis) = local.iter().zip(limits).position(|(side, limit)| side > limit) {
        audit.limit(
            CL_INVALID_WORK_ITEM_SIZE,
            format!(
                "local_work_size[{axis}] is {}, and {device}'s limit along that axis is {} \
                 (CL_DEVICE_MAX_WORK_ITEM_SIZES)",
                local[axis], limits[axis]
            ),
        );
    }
    Some(())
}

fn group_of(local: &[u64]) -> String {
    format!("local_work_size {} makes {} work-items a group", tuple(local), product(local))
}

fn items_in_group(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    let Some(local) = local_size(refused) else { return Some(()) };
    let (most, device) = refused.highest(CL_DEVICE_MAX_WORK_GROUP_SIZE)?;
    if product(&local) > most {
        let group = group_of(&local);
        let text =
            format!("{group}, and {device}'s limit is {most} (CL_DEVICE_MAX_WORK_GROUP_SIZE)");
        audit.limit(CL_INVALID_WORK_GROUP_SIZE, text);
    }
    Some(())
}

fn whole_groups(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    let Some(local) = refused.list("local_work_size") else { return Some(()) };
    let global = refused.list("global_work_size")?;
    let round_up = |(all, &group): (&u64, _)| all.checked_next_multiple_of(group);
    let rounded: Vec<_> = global.iter().zip(&local).map(round_up).collect::<Option<_>>()?;
    if rounded != global {
        let [local, global, rounded] = [&local, &global, &rounded].map(|sizes| tuple(sizes));
        // With OpenCL C 2.0, some devices take a smaller last group.
        audit.suspect(
            Ground::Rule,
            CL_INVALID_WORK_GROUP_SIZE,
            format!(
                "local_work_size {local} does not divide global_work_size {global}; the next that \
                 it divides is {rounded}"
            ),
        );
    }
    Some(())
}

/// It comes last, since NVIDIA's driver reports 256 for kernels that run in larger groups.
fn kernels_own_limit(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    let Some(local) = local_size(refused) else { return Some(()) };
    let (kernel, device) = (refused.object("kernel")?, refused.device()?);
    let most = device.number_for(kernel, CL_KERNEL_WORK_GROUP_SIZE)?;
    if product(&local) > most {
        let (group, name) = (group_of(&local), refused.view.name(kernel.id));
        let text = format!(
            "{group}, and {name}'s limit on {device} is {most} (CL_KERNEL_WORK_GROUP_SIZE)"
        );
        for error in [CL_INVALID_WORK_GROUP_SIZE, CL_OUT_OF_RESOURCES] {
            let reason = audit.suspect(Ground::Limit, error, text.clone());
            reason.remark("a kernel that needs many registers has a lower limit than its device");
        }
    }
    Some(())
}

fn local_memory(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    let (kernel, device) = (refused.object("kernel")?, refused.device()?);
    let needed = device.number_for(kernel, CL_KERNEL_LOCAL_MEM_SIZE)?;
    let room = device.number(CL_DEVICE_LOCAL_MEM_SIZE)?;
    if needed > room {
        audit.limit(
            CL_OUT_OF_RESOURCES,
            format!(
                "{} needs {} of local memory with its arguments, and {device} has {} \
                 (CL_DEVICE_LOCAL_MEM_SIZE)",
                refused.view.name(kernel.id),
                bytes(needed),
                bytes(room)
            ),
        );
    }
    Some(())
}

fn bound_objects(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    let (kernel, device) = (refused.object("kernel")?, refused.device()?);
    let room = device.number(CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE)?;
    let args = &kernel.kernel()?.args;
    for (index, arg) in (0..).zip(args).take(MAX_ARGUMENTS) {
        let Some(object) = arg.and_then(|arg| refused.get(arg.object?)) else { continue };
        let (id, argument) = (object.id, Argument::of(refused, kernel, index));
        let mem = object.mem().filter(|_| id.kind == Kind::Mem);
        let size = mem.and_then(|mem| mem.size).unwrap_or(0);
        if object.is_dead() {
            for error in [CL_INVALID_MEM_OBJECT, CL_INVALID_KERNEL_ARGS] {
                let text = format!("{argument} is {id}, which was released");
                audit
                    .suspect(Ground::Rule, error, text)
                    .call(object.released, format!("{id} was released"));
            }
        } else if argument.takes() == Takes::ConstantBuffer && size > room {
            let text = format!(
                "{argument} is {id} of {}, and {device}'s limit for constant memory is {} \
                 (CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE)",
                bytes(size),
                bytes(room)
            );
            audit.suspect(Ground::Limit, CL_OUT_OF_RESOURCES, text);
        }
        let is_plain_buffer = mem.is_some_and(|mem| mem.image.is_none() && mem.surface.is_none());
        if !is_plain_buffer || object.context != kernel.context {
            audit.doubt();
        }
        aligned_sub_buffer(refused, audit, object)?;
    }
    (args.len() <= MAX_ARGUMENTS).then_some(())
}

fn constant_arguments(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    let (kernel, (most, device)) =
        (refused.object("kernel")?, refused.highest(CL_DEVICE_MAX_CONSTANT_ARGS)?);
    let all = 0..argument_count(refused, kernel)?.min(MAX_ARGUMENTS as u64);
    let is_constant =
        |&index: &u64| Argument::of(refused, kernel, index).takes() == Takes::ConstantBuffer;
    let constant = all.filter(is_constant).count() as u64;
    if constant > most {
        let name = refused.view.name(kernel.id);
        let text = format!(
            "{name} has {constant} constant arguments, and {device}'s limit is {most} (CL_DEVICE_MAX_CONSTANT_ARGS)"
        );
        audit.suspect(Ground::Limit, CL_OUT_OF_RESOURCES, text);
    }
    Some(())
}

fn built_for_device(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    let (kernel, device) = (refused.object("kernel")?, refused.device()?);
    argument_count(refused, kernel)?;
    if device.number_for(kernel, CL_KERNEL_WORK_GROUP_SIZE).is_none() {
        let text = format!("{} was not built for {device}, which the queue is on", kernel.parent?);
        audit.suspect(Ground::Rule, CL_INVALID_PROGRAM_EXECUTABLE, text);
    }
    // Its build may have failed on just this device.
    (refused.call.status != CL_INVALID_PROGRAM_EXECUTABLE).then_some(())
}
