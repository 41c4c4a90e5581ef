//! The conditions that follow from any function's signature: handles, lists and property lists.

use cltap_api::{Count, Element, Group, Param, Scalar, Type, names, properties};
use cltap_model::Handle;
use cltap_trace::Call;

use super::Ground;
use super::prelude::*;

pub const OF_ANY_CALL: Conditions = Conditions {
    applies_to: |_| true,
    checks: &[
        nulls,
        stale,
        one_context,
        own_devices,
        lists,
        pointers,
        callback,
        flags,
        property_list,
    ],
};

/// A list may be far longer than any driver would take.
const MAX_HANDLES: usize = 1024;

fn inputs<'a>(refused: &Refused<'a>) -> impl Iterator<Item = (usize, &'a Param)> {
    refused.call.function.params.iter().enumerate().filter(|(_, param)| param.shape.is_input())
}

/// Each with its parameter's name. A kernel's argument has conditions of its own.
fn handles<'a>(refused: &Refused<'a>) -> impl Iterator<Item = (&'a str, &'a Handle)> {
    let params = &refused.call.function.params;
    let all = refused.view.model.frame().all.iter().take(MAX_HANDLES);
    all.filter(|handle| handle.kind != Kind::Svm).filter_map(|handle| {
        let param = params.get(handle.param).filter(|param| param.shape.is_input())?;
        (param.name != "arg_value").then_some((param.name.as_str(), handle))
    })
}

fn error_for(param: &str, kind: Kind) -> Option<i32> {
    match param {
        "event_wait_list" => Some(CL_INVALID_EVENT_WAIT_LIST),
        "image_desc" => Some(CL_INVALID_IMAGE_DESCRIPTOR),
        _ => names::invalid_handle(kind),
    }
}

fn nulls(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    for (index, Param { name, shape }) in inputs(refused) {
        let arg = refused.call.at(index);
        let Some(kind) = shape.kind() else { continue };
        let Some(error) = error_for(name, kind) else { continue };
        // A loader may pick a platform, a kernel's only device goes without saying, and so does the
        // queue of a command buffer.
        let is_optional = kind == Kind::Platform
            || (index > 0 && refused.name().starts_with("clGetKernel"))
            || (kind == Kind::Queue && refused.has("command_buffer"));
        if let Some(position) = arg.items().position(|item| item.number() == Some(0)) {
            audit.sequel(error, format!("{name}[{position}] is null"));
        } else if arg.number() == Some(0) && is_optional {
            audit.suspect(Ground::Rule, error, format!("{name} is null"));
        } else if arg.number() == Some(0) {
            audit.sequel(error, format!("{name} is null"));
        }
    }
    Some(())
}

/// What an address is, where it is no live object of this kind.
pub fn impostor(refused: &Refused<'_>, kind: Kind, address: u64) -> String {
    let objects = &refused.view.model.objects;
    let others = Kind::ALL.iter().filter(|other| ![kind, Kind::Svm].contains(&other.0));
    let mut others = others.filter_map(|other| objects.get(objects.find(other.0, address)?));
    match others.find(|other| !other.is_dead()) {
        Some(other) => format!("{}, which is no {}", other.id, noun(kind)),
        None => format!("{address:#x}, which no call has returned as a {}", noun(kind)),
    }
}

fn noun(kind: Kind) -> &'static str {
    match kind {
        Kind::Mem => "memory object",
        Kind::Event => "valid event",
        _ => kind.name(),
    }
}

fn stale(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    for (name, handle) in handles(refused) {
        let error = error_for(name, handle.kind)?;
        let Some(object) = handle.object.and_then(|id| refused.get(id)) else {
            // The trace may have missed its creation.
            let what = impostor(refused, handle.kind, handle.address);
            audit.suspect(Ground::Rule, error, format!("{name} has {what}"));
            continue;
        };
        let id = object.id;
        let released = format!("{name} has {id}, which was released");
        if object.is_dead() {
            audit.rule(error, released).call(object.released, format!("{id} was released"));
        } else if object.created.is_some() && object.references == 0 {
            let reason = audit.suspect(Ground::Rule, error, released);
            reason.call(object.released, format!("{id} was released"));
        } else if object.created.is_none() && id.kind > Kind::Device {
            audit.doubt();
        }
    }
    Some(())
}

fn one_context(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    let context_of = |(_, handle): (_, &Handle)| {
        let object = refused.get(handle.object?).filter(|object| !object.is_dead())?;
        let is_context = object.id.kind == Kind::Context;
        Some((object.id, if is_context { object.id } else { object.context? }))
    };
    let mut members = handles(refused).filter_map(context_of);
    if let Some((first, ours)) = members.next()
        && let Some((stranger, theirs)) = members.find(|member| member.1 != ours)
    {
        let rest = if first == ours { String::new() } else { format!(" like {first}") };
        let text = format!("{stranger} belongs to {theirs}, and not to {ours}{rest}");
        audit.suspect(Ground::Rule, CL_INVALID_CONTEXT, text);
    }
    Some(())
}

/// A call on a context or a program may name only its devices.
fn own_devices(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    let is_owner = |object: &&Object| [Kind::Context, Kind::Program].contains(&object.id.kind);
    let Some(owner) = refused.object_at(0).filter(is_owner) else { return Some(()) };
    let listed = owner.context.map_or(Some(owner), |context| refused.get(context));
    let mut own: Vec<_> = refused.devices().iter().map(|device| device.handle).collect();
    if let Some(cltap_model::Detail::Context { devices }) = listed.map(|context| &context.detail)
        && own.is_empty()
    {
        own.extend(devices.iter().filter_map(|&id| Some(refused.get(id)?.address)));
    }
    for (_, handle) in handles(refused).filter(|(_, handle)| handle.kind == Kind::Device) {
        if own.is_empty() {
            return None;
        } else if !own.contains(&handle.address) {
            // Some drivers take a sub-device of one of them.
            let text = format!("{} is not a device of {}", handle.object?, owner.id);
            audit.suspect(Ground::Rule, CL_INVALID_DEVICE, text);
        }
    }
    Some(())
}

/// A list and its count are both there, or neither is.
fn lists(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    /// Where these functions have a list, it must have something in it.
    const NEED_ITEMS: [&str; 8] = [
        "devices",
        "strings",
        "event_list",
        "input_programs",
        "binaries",
        "queues",
        "sema_objects",
        "mem_objects",
    ];
    let params = &refused.call.function.params;
    for (index, Param { name, shape }) in params.iter().enumerate() {
        let Type::Array(element, Count::Param(counter)) = shape.ty else { continue };
        let counter_name = &params.get(usize::from(counter))?.name;
        let (list, number) = (refused.call.at(index), refused.call.at(counter.into()).number()?);
        let is_optional = matches!(element, Element::Scalar(Scalar::Size))
            && refused.name() != "clCreateProgramWithBinary";
        if is_optional || !shape.is_input() {
            continue;
        }
        let is_wait_list = name == "event_wait_list";
        let error = if is_wait_list { CL_INVALID_EVENT_WAIT_LIST } else { CL_INVALID_VALUE };
        let may_be_empty = matches!(refused.call.function.role, Role::Acquire | Role::Unacquire);
        match (number, list.is_null()) {
            (1.., true) => {
                audit.rule(error, format!("{name} is null, though {counter_name} is {number}"))
            }
            (0, _) if NEED_ITEMS.contains(&name.as_str()) && !may_be_empty => {
                audit.rule(error, format!("{counter_name} is 0, and must be at least 1"))
            }
            (0, false) => {
                audit.rule(error, format!("{name} is not null, though {counter_name} is 0"))
            }
            _ => continue,
        };
    }
    Some(())
}

pub fn unreadable(call: &Call) -> Option<String> {
    let mut params = call.function.params.iter().enumerate();
    let (_, param) = params.find(|&(index, _)| call.at(index).unread().is_some())?;
    Some(format!("{} points to memory that cannot be read", param.name))
}

/// Pointers that may never be null.
fn pointers(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    const NEEDED: [&str; 17] = [
        "ptr",
        "pattern",
        "fill_color",
        "origin",
        "src_origin",
        "dst_origin",
        "buffer_origin",
        "host_origin",
        "region",
        "buffer_create_info",
        "kernel_name",
        "il",
        "src_ptr",
        "dst_ptr",
        "svm_ptr",
        "mapped_ptr",
        "user_func",
    ];
    for (index, Param { name, .. }) in inputs(refused) {
        let arg = refused.call.at(index);
        let is_null = arg.is_null() || arg.number() == Some(0);
        if is_null && NEEDED.contains(&name.as_str()) && refused.call.function.role != Role::Free {
            audit.rule(CL_INVALID_VALUE, format!("{name} is null"));
        }
        let is_texts = ["strings", "header_include_names"].contains(&name.as_str());
        if let Some(position) = arg.items().position(|item| is_texts && item.is_null()) {
            audit.rule(CL_INVALID_VALUE, format!("{name}[{position}] is null"));
        }
    }
    if let Some(text) = unreadable(refused.call) {
        // It may also be longer than a trace takes, or have a count that is itself the mistake.
        audit.suspect(Ground::Rule, CL_INVALID_VALUE, text);
    }
    Some(())
}

fn callback(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    if refused.number("pfn_notify") == Some(0) {
        if refused.name().ends_with("Callback") {
            audit.rule(CL_INVALID_VALUE, "pfn_notify is null");
        } else if refused.number("user_data")? != 0 {
            audit.rule(CL_INVALID_VALUE, "user_data is given without a pfn_notify");
        }
    }
    Some(())
}

/// The bits of a section of `names.txt` that have no name.
pub fn unnamed_bits(group: Group, flags: u64) -> u64 {
    let named = group.constants().iter().filter(|flag| flag.value.count_ones() == 1);
    named.fold(flags, |rest, flag| rest & !(flag.value as u64))
}

fn flags(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    for (index, Param { name, shape }) in inputs(refused) {
        let Type::Scalar(Scalar::Flags(group)) = shape.ty else { continue };
        let unnamed = unnamed_bits(group, refused.call.at(index).number()?);
        if unnamed != 0 && name != "device_type" {
            // A vendor may have a meaning for them.
            let text = format!("{name} has the bits {unnamed:#x}, which stand for no flag");
            audit.suspect(Ground::Rule, CL_INVALID_VALUE, text);
        }
    }
    Some(())
}

/// Each key of the call's property list, with its first value.
pub fn properties_of(refused: &Refused<'_>) -> Vec<(u64, u64)> {
    let params = inputs(refused);
    let mut lists = params.filter(|(_, param)| matches!(param.shape.ty, Type::Properties(_)));
    let Some(list) = lists.next().map(|(index, _)| refused.call.at(index)) else {
        return Vec::new();
    };
    let entry = |index| list.item(index).number();
    let first_value = |start| entry(start).unwrap_or(0);
    let all =
        properties::walk(entry).map(|property| (property.key, first_value(property.values.start)));
    all.take(MAX_HANDLES).collect()
}

fn property_list(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    let function = refused.call.function;
    let is_newer = function.makes(Kind::Context) || function.makes(Kind::Mem);
    let error = if is_newer { CL_INVALID_PROPERTY } else { CL_INVALID_VALUE };
    let keys: Vec<_> = properties_of(refused).into_iter().map(|property| property.0).collect();
    for (position, &key) in keys.iter().enumerate() {
        let name = token_name(key);
        let is_checked = [CL_CONTEXT_PLATFORM as u64, CL_QUEUE_PROPERTIES.into()].contains(&key);
        if keys[..position].contains(&key) {
            audit.rule(error, format!("properties has {name} twice"));
        } else if names::token(key).is_none() {
            for error in [CL_INVALID_PROPERTY, CL_INVALID_VALUE] {
                audit.suspect(
                    Ground::Rule,
                    error,
                    format!("properties has {name}, which is no property"),
                );
            }
        } else if function.makes(Kind::Mem) || (is_newer && !is_checked) {
            let text = format!("the driver does not take the property {name}, or its value");
            audit.suspect(Ground::Limit, error, text);
        } else if !is_checked {
            audit.doubt();
        }
    }
    Some(())
}
