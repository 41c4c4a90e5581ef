//! Platforms, devices and contexts, and the features that a device may lack.

use cltap_api::Group;
use cltap_trace::answers::{Question, Value};

use super::Ground;
use super::handles::{impostor, properties_of, unnamed_bits};
use super::prelude::*;

pub const OF_DEVICE_LISTS: Conditions = Conditions {
    applies_to: |function| {
        function.param("device_type").is_some() || function.name == "clGetPlatformIDs"
    },
    checks: &[any_platform, device_type],
};

pub const OF_CONTEXTS: Conditions =
    Conditions { applies_to: |function| function.makes(Kind::Context), checks: &[platform] };

pub const OF_SUB_DEVICES: Conditions = Conditions {
    applies_to: |function| function.name == "clCreateSubDevices",
    checks: &[partition],
};

pub const OF_OPTIONAL_FEATURES: Conditions =
    Conditions { applies_to: |_| true, checks: &[feature] };

fn any_platform(_: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    let text = "the loader has found no driver that it can load";
    audit.suspect(Ground::Installation, CL_PLATFORM_NOT_FOUND_KHR, text);
    Some(())
}

fn device_type(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    let wanted = refused.number("device_type")?;
    let name = flag_names("device_type", wanted);
    if wanted == 0
        || (wanted != CL_DEVICE_TYPE_ALL
            && unnamed_bits(Group::from_name("device_type"), wanted) != 0)
    {
        for error in [CL_INVALID_DEVICE_TYPE, CL_DEVICE_NOT_FOUND] {
            audit.suspect(
                Ground::Rule,
                error,
                format!("device_type is {name}, which is no type of device"),
            );
        }
    }
    let text = format!("the driver does not know the device type {name}");
    audit.suspect(Ground::Limit, CL_INVALID_DEVICE_TYPE, text);
    let program = &refused.view.model.program;
    let handle = refused
        .number("platform")
        .or_else(|| refused.arg("properties").property(CL_CONTEXT_PLATFORM as u64));
    let platform = handle.and_then(|handle| program.platforms.get(&handle));
    let whose = platform.map_or("the default platform".into(), |platform| {
        format!("the platform {:?}", platform.name)
    });
    let types = handle.and_then(|handle| refused.numbers_of(handle, Question::DeviceTypes));
    let has = match types
        .map(|types| types.iter().fold(0, |all, one| all | one) & !CL_DEVICE_TYPE_DEFAULT)
    {
        Some(0) => "; it has none at all".into(),
        Some(all) if all & wanted == 0 => format!("; it has {}", flag_names("device_type", all)),
        _ => String::new(),
    };
    let reason = audit.suspect(
        Ground::Installation,
        CL_DEVICE_NOT_FOUND,
        format!("{whose} has no device of {name}{has}"),
    );
    let others = program.platforms.values().filter(|other| Some(other.handle) != handle);
    for other in others.take(4).filter(|_| platform.is_some()) {
        reason.remark(format!("there is also the platform {:?}", other.name));
    }
    Some(())
}

fn platform(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    let model = refused.view.model;
    let named = refused.arg("properties").property(CL_CONTEXT_PLATFORM as u64);
    match named {
        Some(0) => _ = audit.sequel(CL_INVALID_PLATFORM, "CL_CONTEXT_PLATFORM is null"),
        Some(handle) if !model.program.platforms.contains_key(&handle) => {
            let text =
                format!("CL_CONTEXT_PLATFORM is {}", impostor(refused, Kind::Platform, handle));
            audit.rule(CL_INVALID_PLATFORM, text);
        }
        None if refused.has("device_type") => {
            let text = "properties has no CL_CONTEXT_PLATFORM, and the loader picks none by itself";
            audit.suspect(Ground::Circumstance, CL_INVALID_PLATFORM, text);
        }
        _ => {}
    }
    let mut ours = named;
    for handle in refused.list("devices")? {
        let (id, theirs) = (
            model.objects.find(Kind::Device, handle)?,
            model.program.devices.get(&handle)?.platform,
        );
        if *ours.get_or_insert(theirs) != theirs {
            let [ours, theirs] =
                [ours?, theirs].map(|handle| Some(&model.program.platforms.get(&handle)?.name));
            let text =
                format!("{id} is of the platform {:?}, and the context is of {:?}", theirs?, ours?);
            audit.rule(CL_INVALID_DEVICE, text);
            break;
        }
    }
    Some(())
}

fn partition(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    const EQUALLY: u64 = CL_DEVICE_PARTITION_EQUALLY as u64;
    const BY_COUNTS: u64 = CL_DEVICE_PARTITION_BY_COUNTS as u64;
    let Some(&(way, first)) = properties_of(refused).first() else {
        audit.rule(CL_INVALID_VALUE, "properties names no way to divide the device");
        return Some(());
    };
    let device = refused.device()?;
    let units = device.number(CL_DEVICE_MAX_COMPUTE_UNITS)?;
    if !device.numbers(CL_DEVICE_PARTITION_PROPERTIES)?.contains(&way) {
        let text = format!(
            "{device} cannot be divided by {} (CL_DEVICE_PARTITION_PROPERTIES)",
            token_name(way)
        );
        audit.limit(CL_INVALID_VALUE, text);
        return Some(());
    }
    let counts: Vec<_> =
        refused.list("properties")?.into_iter().skip(1).take_while(|&count| count != 0).collect();
    let (asked, made) = match way {
        EQUALLY => (first, units.checked_div(first).unwrap_or(0)),
        BY_COUNTS => {
            (counts.iter().fold(0, |all: u64, &one| all.saturating_add(one)), counts.len() as u64)
        }
        _ => return None,
    };
    let room = refused.number("num_devices")?;
    if let Some(negative) = counts.iter().map(|&count| count as i64).find(|&count| count < 0) {
        audit.rule(
            CL_INVALID_DEVICE_PARTITION_COUNT,
            format!("properties asks for {negative} compute units"),
        );
    } else if !(1..=units).contains(&asked) {
        let error = if way == EQUALLY {
            CL_DEVICE_PARTITION_FAILED
        } else {
            CL_INVALID_DEVICE_PARTITION_COUNT
        };
        audit.limit(
            error,
            format!(
                "properties asks for {}, and {device} has {units}",
                plural(asked, "compute unit")
            ),
        );
    } else if room < made && !refused.lacks_output("out_devices")? {
        audit.rule(
            CL_INVALID_VALUE,
            format!("num_devices is {room}, and this makes {}", plural(made, "sub-device")),
        );
    }
    Some(())
}

/// OpenCL 3.0 has every function, and refuses those whose feature the device lacks.
fn feature(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    if refused.name() == "clSetProgramReleaseCallback" {
        let text = "the driver has no destructors of program-scope variables, which this is for";
        audit.suspect(Ground::Limit, CL_INVALID_OPERATION, text);
    }
    let (query, what) = match refused.name() {
        name if name.contains("SVM") || name == "clSetKernelExecInfo" => {
            (CL_DEVICE_SVM_CAPABILITIES, "SVM")
        }
        "clCreatePipe" | "clGetPipeInfo" => (CL_DEVICE_PIPE_MAX_PACKET_SIZE, "pipes"),
        "clSetDefaultDeviceCommandQueue" => {
            (CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES, "queues on the device")
        }
        "clGetKernelSubGroupInfo" => (CL_DEVICE_MAX_NUM_SUB_GROUPS, "sub-groups"),
        "clCreateProgramWithIL" | "clSetProgramSpecializationConstant" => {
            (CL_DEVICE_IL_VERSION, "intermediate language")
        }
        "clBuildProgram" | "clCompileProgram"
            if refused.call.status == CL_COMPILER_NOT_AVAILABLE =>
        {
            (CL_DEVICE_COMPILER_AVAILABLE, "compiler")
        }
        _ => return Some(()),
    };
    let devices = refused.devices();
    let lacks = |device: &Device<'_>| match refused.answer(device.handle, Question::Info(query)) {
        Some(Value::Numbers(numbers)) => numbers.iter().all(|&number| number == 0),
        Some(Value::Text(text)) => text.is_empty(),
        None => true,
    };
    let device = devices.first()?;
    if devices.iter().all(lacks) {
        let error = if query == CL_DEVICE_COMPILER_AVAILABLE {
            CL_COMPILER_NOT_AVAILABLE
        } else {
            CL_INVALID_OPERATION
        };
        audit.limit(error, format!("{device} has no {what} ({})", token_name(query)));
    } else if refused.name() == "clSVMAlloc" {
        let (flags, offered) = (refused.number("flags")?, device.number(query)?);
        for (flag, needed) in [
            (CL_MEM_SVM_FINE_GRAIN_BUFFER, CL_DEVICE_SVM_FINE_GRAIN_BUFFER),
            (CL_MEM_SVM_ATOMICS, CL_DEVICE_SVM_ATOMICS),
        ] {
            if flags & flag != 0 && offered & needed == 0 {
                let text = format!("{device} lacks {}", flag_names("svm_capabilities", needed));
                audit.limit(CL_INVALID_VALUE, text);
            }
        }
    }
    Some(())
}
