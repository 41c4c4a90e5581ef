//! The creation of queues.

use cltap_api::Group;

use super::Ground;
use super::handles::{properties_of, unnamed_bits};
use super::prelude::*;

pub const OF_QUEUES: Conditions =
    Conditions { applies_to: |function| function.makes(Kind::Queue), checks: &[valid, supported] };

const ON_DEVICE: u64 = CL_QUEUE_ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT;

fn property(refused: &Refused<'_>, key: u32) -> Option<u64> {
    properties_of(refused)
        .into_iter()
        .find(|property| property.0 == u64::from(key))
        .map(|property| property.1)
}

fn asked(refused: &Refused<'_>) -> u64 {
    refused.number("properties").or_else(|| property(refused, CL_QUEUE_PROPERTIES)).unwrap_or(0)
}

fn valid(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    let flags = asked(refused);
    let unnamed = unnamed_bits(Group::from_name("queue"), flags);
    let is_on_device = flags & CL_QUEUE_ON_DEVICE != 0;
    let text = if unnamed != 0 {
        format!("the properties have the bits {unnamed:#x}, which stand for no flag")
    } else if flags & ON_DEVICE != 0 && refused.name() == "clCreateCommandQueue" {
        "a queue on the device needs clCreateCommandQueueWithProperties".into()
    } else if flags & ON_DEVICE == CL_QUEUE_ON_DEVICE_DEFAULT {
        "CL_QUEUE_ON_DEVICE_DEFAULT needs CL_QUEUE_ON_DEVICE".into()
    } else if is_on_device && flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0 {
        "CL_QUEUE_ON_DEVICE needs CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE".into()
    } else if !is_on_device && property(refused, CL_QUEUE_SIZE).is_some() {
        "CL_QUEUE_SIZE is only for a queue with CL_QUEUE_ON_DEVICE".into()
    } else {
        return Some(());
    };
    audit.rule(CL_INVALID_VALUE, text);
    Some(())
}

fn supported(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    let handle = refused.number("device")?;
    let device = refused.devices().into_iter().find(|device| device.handle == handle)?;
    let flags = asked(refused);
    let is_on_device = flags & CL_QUEUE_ON_DEVICE != 0;
    let query = if is_on_device {
        CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES
    } else {
        CL_DEVICE_QUEUE_ON_HOST_PROPERTIES
    };
    let offered = device.number(query).unwrap_or(0);
    let lacking = flags & !ON_DEVICE & !offered;
    if is_on_device && offered == 0 {
        audit.limit(CL_INVALID_QUEUE_PROPERTIES, format!("{device} has no queues on the device"));
    } else if lacking != 0 {
        let [lacking, offered] = [lacking, offered].map(|flags| flag_names("queue", flags));
        let text = format!("{device} has no queues with {lacking}; it offers {offered}");
        audit.suspect(Ground::Limit, CL_INVALID_QUEUE_PROPERTIES, text);
    }
    if let Some(size) = property(refused, CL_QUEUE_SIZE).filter(|_| is_on_device) {
        let most = device.number(CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE)?;
        if size > most {
            audit.limit(
                CL_INVALID_VALUE,
                format!("CL_QUEUE_SIZE is {size}, and {device}'s limit is {most}"),
            );
        }
    }
    // A device has room for few of its own.
    (!is_on_device).then_some(())
}
