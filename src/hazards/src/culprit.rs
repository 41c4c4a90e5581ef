//! Finds the argument that made a call fail, where the trace shows it.

use cltap_api::cl::*;
use cltap_api::{Kind, Region, Role, Scalar, Type, names};
use cltap_trace::{Arg, Call};

use crate::context::View;
use crate::count;

/// Errors that blame a handle of one kind.
const HANDLES: [(i32, Kind); 10] = [
    (CL_INVALID_PLATFORM, Kind::Platform),
    (CL_INVALID_DEVICE, Kind::Device),
    (CL_INVALID_CONTEXT, Kind::Context),
    (CL_INVALID_COMMAND_QUEUE, Kind::Queue),
    (CL_INVALID_MEM_OBJECT, Kind::Mem),
    (CL_INVALID_SAMPLER, Kind::Sampler),
    (CL_INVALID_PROGRAM, Kind::Program),
    (CL_INVALID_KERNEL, Kind::Kernel),
    (CL_INVALID_EVENT, Kind::Event),
    (CL_INVALID_EVENT_WAIT_LIST, Kind::Event),
];

/// Errors that blame a parameter of one name.
const PARAMS: [(i32, &str); 22] = [
    (CL_DEVICE_NOT_FOUND, "device_type"),
    (CL_INVALID_DEVICE_TYPE, "device_type"),
    (CL_INVALID_QUEUE_PROPERTIES, "properties"),
    (CL_INVALID_PROPERTY, "properties"),
    (CL_INVALID_HOST_PTR, "host_ptr"),
    (CL_IMAGE_FORMAT_NOT_SUPPORTED, "image_format"),
    (CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, "image_format"),
    (CL_INVALID_IMAGE_SIZE, "image_desc"),
    (CL_INVALID_IMAGE_DESCRIPTOR, "image_desc"),
    (CL_MISALIGNED_SUB_BUFFER_OFFSET, "buffer_create_info"),
    (CL_INVALID_BUILD_OPTIONS, "options"),
    (CL_INVALID_KERNEL_NAME, "kernel_name"),
    (CL_INVALID_ARG_INDEX, "arg_index"),
    (CL_INVALID_ARG_VALUE, "arg_value"),
    (CL_INVALID_ARG_SIZE, "arg_size"),
    (CL_INVALID_WORK_DIMENSION, "work_dim"),
    (CL_INVALID_WORK_GROUP_SIZE, "local_work_size"),
    (CL_INVALID_WORK_ITEM_SIZE, "local_work_size"),
    (CL_INVALID_GLOBAL_OFFSET, "global_work_offset"),
    (CL_INVALID_GLOBAL_WORK_SIZE, "global_work_size"),
    (CL_INVALID_BUFFER_SIZE, "size"),
    (CL_INVALID_MIP_LEVEL, "miplevel"),
];

/// What is wrong with the current call, which has failed.
pub fn culprit(view: View<'_>, call: &Call) -> Option<String> {
    let specific = match call.status {
        CL_INVALID_VALUE => {
            let mut regions = call.function.regions.iter();
            regions.find_map(|region| bad_region(view, call, region)).or_else(|| bad_query(call))
        }
        CL_INVALID_KERNEL_ARGS => unset_argument(view),
        CL_INVALID_WORK_GROUP_SIZE => uneven_groups(call),
        CL_INVALID_EVENT_WAIT_LIST => miscounted_wait_list(call),
        _ => None,
    };
    specific.or_else(|| bad_handle(view, call)).or_else(|| unreadable(call)).or_else(|| {
        let name = PARAMS.iter().find(|entry| entry.0 == call.status)?.1;
        let ty = call.function.params[call.function.param(name)?].shape.ty;
        let is_count = matches!(ty, Type::Scalar(Scalar::Uint | Scalar::Int | Scalar::Size));
        let is_sizes = name.contains("_work_") || ty == Type::Text;
        Some(match value(call.arg(name)).filter(|_| is_count || is_sizes) {
            Some(value) => format!("{name} is {value}"),
            None => format!("look at {name}"),
        })
    })
}

fn value(arg: Arg<'_>) -> Option<String> {
    let text = || Some(format!("{:.80?}", cltap_model::show::printable(&arg.text()?)));
    let list = || {
        let items: Option<Vec<_>> = arg.items().take(3).map(value).collect();
        items.filter(|_| arg.is_list()).map(|items| format!("{{{}}}", items.join(", ")))
    };
    let null = || arg.is_null().then(|| "null".into());
    arg.number().map(|number| number.to_string()).or_else(null).or_else(text).or_else(list)
}

fn bad_handle(view: View<'_>, call: &Call) -> Option<String> {
    let kind = HANDLES.iter().find(|entry| entry.0 == call.status)?.1;
    let params = &call.function.params;
    let mut handles = view.model.frame().all.iter().filter(|handle| handle.kind == kind);
    let stale = handles.find_map(|handle| {
        let name = &params.get(handle.param)?.name;
        match handle.object.and_then(|id| view.model.objects.get(id)) {
            Some(object) => {
                object.is_dead().then(|| format!("{name} has {}, which was released", object.id))
            }
            None => Some(format!("{name} has {:#x}, which no call returned", handle.address)),
        }
    });
    stale.or_else(|| {
        let is_null = |&index: &usize| {
            params[index].shape.ty == Type::Scalar(Scalar::Handle(kind))
                && call.at(index).number() == Some(0)
        };
        (0..params.len()).find(is_null).map(|index| format!("{} is null", params[index].name))
    })
}

pub fn unreadable(call: &Call) -> Option<String> {
    let mut params = call.function.params.iter().enumerate();
    let (_, param) = params.find(|&(index, _)| call.at(index).unread().is_some())?;
    Some(format!("{} points to memory that cannot be read", param.name))
}

fn bad_region(view: View<'_>, call: &Call, region: &Region) -> Option<String> {
    let name = |param: usize| &call.function.params[param].name;
    let quoted =
        |param: Option<usize>| Some(format!("{} {}", name(param?), value(call.at(param?))?));
    if call.at(region.base).number() == Some(0) {
        return Some(format!("{} is null", name(region.base)));
    }
    let object = view.model.objects.get(view.model.frame().object(region.base)?)?;
    let id = object.id;
    let mem = object.mem().filter(|_| object.id.kind == Kind::Mem)?;
    let given = [region.at, region.origin, region.size, region.region].into_iter();
    let given = given.filter_map(quoted).collect::<Vec<_>>().join(" and ");
    if let Some(image) = &mem.image {
        let origin = call.at(region.origin?).numbers::<3>()?;
        let size = call.at(region.region?).numbers::<3>()?;
        let [width, height, depth] = image.size;
        let fits = |axis: usize| {
            size[axis] != 0 && origin[axis].saturating_add(size[axis]) <= image.size[axis]
        };
        if (0..3).all(fits) {
            return None;
        }
        return Some(format!(
            "{given} are no box inside {id}, which is {width} × {height} × {depth}"
        ));
    }
    match (view.model.extent(call, region)?, mem.size?) {
        (extent, _) if extent.bytes() == 0 => Some(format!("{given} cover no bytes")),
        (extent, size) => (extent.span().end > size).then(|| {
            format!("{given} reach past the end of {id}, which has {} bytes", count(size))
        }),
    }
}

fn bad_query(call: &Call) -> Option<String> {
    let token = call.arg("param_name").number()?;
    let name = names::token(token).map_or_else(|| format!("{token:#x}"), |token| token.name.into());
    Some(match call.arg("param_value_size").number()? {
        0 => format!("the driver does not know param_name {name} here"),
        size => format!("param_name {name} is unknown here, or needs more than {size} bytes"),
    })
}

fn unset_argument(view: View<'_>) -> Option<String> {
    let id = view.model.frame().first(Kind::Kernel)?;
    let args = &view.model.objects.get(id)?.kernel()?.args;
    let index = args.iter().position(Option::is_none).unwrap_or(args.len());
    Some(format!("argument {index} of {} has not been set", view.name(id)))
}

fn uneven_groups(call: &Call) -> Option<String> {
    let global = call.arg("global_work_size");
    let local = call.arg("local_work_size");
    let is_uneven = |(all, group): (Arg<'_>, Arg<'_>)| {
        all.number().zip(group.number()).is_some_and(|(all, group)| !all.is_multiple_of(group))
    };
    if call.function.role != Role::Launch || !global.items().zip(local.items()).any(is_uneven) {
        return None;
    }
    Some(format!(
        "local_work_size {} does not divide global_work_size {}",
        value(local)?,
        value(global)?
    ))
}

fn miscounted_wait_list(call: &Call) -> Option<String> {
    let number = call.arg("num_events_in_wait_list").number()?;
    match (number, call.arg("event_wait_list").is_null()) {
        (0, false) => Some("event_wait_list is not null, though its count is 0".into()),
        (1.., true) => Some(format!("event_wait_list is null, though its count is {number}")),
        _ => None,
    }
}
