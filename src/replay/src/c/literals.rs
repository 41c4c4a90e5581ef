//! Numbers, text and types as C spells them. Whatever comes from a trace passes through here.

use cltap_api::names::{self, Constant};
use cltap_api::{Kind, Scalar};

/// A string literal that holds nothing that a compiler would act on.
pub fn string(bytes: &[u8]) -> String {
    let escape = |&byte: &u8| match byte {
        b'"' | b'\\' | b'?' => format!("\\{}", byte as char),
        b' '..=b'~' => (byte as char).into(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", bytes.iter().map(escape).collect::<String>())
}

pub fn number(value: u64) -> String {
    if value > i32::MAX as u64 { format!("{value:#x}ull") } else { value.to_string() }
}

/// An extension's name may be missing from the reader's headers.
fn named(constant: &Constant) -> String {
    const VENDORS: [&str; 9] = ["KHR", "EXT", "INTEL", "AMD", "NV", "ARM", "IMG", "QCOM", "APPLE"];
    let Constant { name, value, .. } = constant;
    let is_core = name.starts_with("CL_") && !name.split('_').any(|word| VENDORS.contains(&word));
    if is_core { (*name).into() } else { format!("{value} /* {name} */") }
}

pub fn scalar(scalar: Scalar, value: u64) -> String {
    let signed = i64::from(value as i32);
    match scalar {
        Scalar::Bool if value <= 1 => ["CL_FALSE", "CL_TRUE"][value as usize].into(),
        Scalar::Int => signed.to_string(),
        Scalar::Token => names::token(value).map_or_else(|| number(value), named),
        Scalar::Enum(group) => group.find(signed).map_or_else(|| signed.to_string(), named),
        Scalar::Flags(group) => {
            let is_set =
                |flag: &&Constant| flag.value.count_ones() == 1 && value & flag.value as u64 != 0;
            let flags: Vec<_> = group.constants().iter().filter(is_set).collect();
            let rest = flags.iter().fold(value, |rest, flag| rest & !(flag.value as u64));
            let rest = (rest != 0 || flags.is_empty()).then(|| number(rest));
            flags.into_iter().map(named).chain(rest).collect::<Vec<_>>().join(" | ")
        }
        _ if scalar.width(8) == 4 => number(value & 0xffff_ffff),
        _ => number(value),
    }
}

/// A pointer to untyped bytes, as the likeliest type of their size.
pub fn bytes(bytes: &[u8]) -> String {
    if let Ok(four) = bytes.try_into() {
        let integer = i32::from_le_bytes(four);
        let float = f32::from_le_bytes(four);
        return if (1e-12..1e12).contains(&float.abs()) {
            format!("&(cl_float){{{float:?}f}}")
        } else {
            format!("&(cl_int){{{integer}}}")
        };
    } else if let Ok(eight) = bytes.try_into() {
        return format!("&(cl_ulong){{{}}}", number(u64::from_le_bytes(eight)));
    }
    let items: Vec<_> = bytes.iter().map(u8::to_string).collect();
    array("unsigned char", &items)
}

pub fn array(item_type: &str, items: &[String]) -> String {
    format!("({item_type}[]){{{}}}", if items.is_empty() { "0".into() } else { items.join(", ") })
}

pub fn type_of(scalar: Scalar) -> &'static str {
    match scalar {
        Scalar::Int | Scalar::Enum(_) => "cl_int",
        Scalar::Uint | Scalar::Bool | Scalar::Version | Scalar::Token => "cl_uint",
        Scalar::Ulong | Scalar::Flags(_) => "cl_ulong",
        Scalar::Size => "size_t",
        Scalar::Handle(Kind::Platform) => "cl_platform_id",
        Scalar::Handle(Kind::Device) => "cl_device_id",
        Scalar::Handle(Kind::Context) => "cl_context",
        Scalar::Handle(Kind::Queue) => "cl_command_queue",
        Scalar::Handle(Kind::Mem) => "cl_mem",
        Scalar::Handle(Kind::Sampler) => "cl_sampler",
        Scalar::Handle(Kind::Program) => "cl_program",
        Scalar::Handle(Kind::Kernel) => "cl_kernel",
        Scalar::Handle(Kind::Event) => "cl_event",
        Scalar::Handle(_) | Scalar::Pointer => "void *",
    }
}

/// `start(arguments)end`, broken between arguments where it grows too long.
pub fn invocation(start: &str, arguments: &[String], end: &str) -> String {
    const WIDTH: usize = 92;
    let mut text = format!("{start}(");
    let mut line_start = 0;
    for (index, argument) in arguments.iter().enumerate() {
        text += if index == 0 { "" } else { "," };
        if text.len() - line_start + argument.len() > WIDTH {
            line_start = text.len();
            text += "\n    ";
        } else if index != 0 {
            text += " ";
        }
        text += argument;
    }
    text + ")" + end
}

#[cfg(test)]
mod tests {
    use cltap_api::Group;

    use super::*;

    #[test]
    fn text_from_a_trace_stays_a_string() {
        assert_eq!(string(b"\");\n??/\\\x001"), r#""\");\012\?\?/\\\0001""#);
    }

    #[test]
    fn flags_keep_the_bits_that_have_no_name() {
        let flags = Scalar::Flags(Group::from_name("mem"));
        assert_eq!(
            scalar(flags, 0x24 | 1 << 60),
            "CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR | 0x1000000000000000ull"
        );
        assert_eq!(scalar(flags, 0), "0");
    }
}
