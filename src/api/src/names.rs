//! Names of errors, enumerants and flags, and the types of queries.

use std::sync::LazyLock;

use crate::cl::*;
use crate::types::{Group, Kind, NAMES, Scalar};

/// The type of a query's answer or a property's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Info {
    One(Scalar),
    Many(Scalar),
    Text,
    Properties,
    /// An array of `cl_name_version`.
    NameVersions,
}

#[derive(Debug)]
pub struct Constant {
    pub name: &'static str,
    pub value: i64,
    pub info: Option<Info>,
}

/// Each group's constants, by value.
static GROUPS: LazyLock<Vec<Vec<Constant>>> = LazyLock::new(|| {
    let group = |section: &'static str| {
        let mut constants: Vec<_> = section.lines().skip(1).filter_map(constant).collect();
        constants.sort_by_key(|constant| constant.value);
        constants
    };
    NAMES.split("\n[").skip(1).map(group).collect()
});

static TOKENS: LazyLock<Group> = LazyLock::new(|| Group::from_name("token"));

fn constant(line: &'static str) -> Option<Constant> {
    let mut words = line.split(' ');
    let (name, value) = (words.next()?, words.next()?);
    let value = match value.strip_prefix("0x") {
        Some(digits) => i64::from_str_radix(digits, 16).ok()?,
        None => value.parse().ok()?,
    };
    let info = words.next().and_then(|ty| match (ty, ty.strip_suffix("[]")) {
        ("text", _) => Some(Info::Text),
        ("properties", _) => Some(Info::Properties),
        ("name_versions", _) => Some(Info::NameVersions),
        (_, Some(item)) => Scalar::from_name(item).map(Info::Many),
        (_, None) => Scalar::from_name(ty).map(Info::One),
    });
    Some(Constant { name, value, info })
}

impl Group {
    /// The group's constants, in rising order of value.
    pub fn constants(self) -> &'static [Constant] {
        GROUPS.get(usize::from(self.0)).map_or(&[], Vec::as_slice)
    }

    pub fn find(self, value: i64) -> Option<&'static Constant> {
        let constants = self.constants();
        constants.binary_search_by_key(&value, |c| c.value).ok().map(|index| &constants[index])
    }
}

pub fn token(value: u64) -> Option<&'static Constant> {
    TOKENS.find(value.try_into().ok()?)
}

pub fn error(code: i32) -> Option<&'static str> {
    Group::ERROR.find(code.into()).map(|constant| constant.name)
}

/// The error for a handle of this kind that is not valid.
pub fn invalid_handle(kind: Kind) -> Option<i32> {
    Some(match kind {
        Kind::Platform => CL_INVALID_PLATFORM,
        Kind::Device => CL_INVALID_DEVICE,
        Kind::Context => CL_INVALID_CONTEXT,
        Kind::Queue => CL_INVALID_COMMAND_QUEUE,
        Kind::Mem => CL_INVALID_MEM_OBJECT,
        Kind::Sampler => CL_INVALID_SAMPLER,
        Kind::Program => CL_INVALID_PROGRAM,
        Kind::Kernel => CL_INVALID_KERNEL,
        Kind::Event => CL_INVALID_EVENT,
        Kind::Semaphore => CL_INVALID_SEMAPHORE_KHR,
        Kind::CommandBuffer => CL_INVALID_COMMAND_BUFFER_KHR,
        Kind::MutableCommand | Kind::Accelerator | Kind::Svm => return None,
    })
}

/// An error code as people quote it: `-5 CL_OUT_OF_RESOURCES`.
pub fn describe_error(code: i32) -> String {
    error(code).map_or_else(|| code.to_string(), |name| format!("{code} {name}"))
}

/// An execution status: `CL_RUNNING`, or the error that ended the command.
pub fn describe_status(status: i32) -> String {
    Group::STATUS.find(status.into()).map_or_else(|| describe_error(status), |c| c.name.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_and_type_is_understood() {
        for line in NAMES.lines().filter(|line| line.starts_with(['C', 'G'])) {
            let parsed = constant(line).expect(line);
            assert_eq!(parsed.info.is_some(), line.split(' ').count() == 3, "{line}");
        }
        for text in [NAMES, crate::DESCRIPTION] {
            for (_, rest) in text.match_indices('<').map(|(at, _)| text.split_at(at + 1)) {
                let name = rest.split('>').next().unwrap();
                let known = Group::from_name(name) != Group::UNNAMED;
                assert!(known || crate::builtin().function(name).is_some(), "{name}");
            }
        }
    }

    #[test]
    fn names_errors_statuses_and_tokens() {
        assert_eq!(describe_error(-1022), "-1022 CL_INVALID_D3D9_RESOURCE_AMD");
        assert_eq!(describe_error(-9999), "-9999");
        assert_eq!(describe_status(1), "CL_RUNNING");
        let name = token(crate::cl::CL_DEVICE_NAME.into()).unwrap();
        assert_eq!((name.name, name.info), ("CL_DEVICE_NAME", Some(Info::Text)));
    }
}
