//! The types that a parameter can have.

use serde::{Deserialize, Serialize};

/// What sort of object a handle names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Kind {
    Platform,
    Device,
    Context,
    Queue,
    Mem,
    Sampler,
    Program,
    Kernel,
    Event,
    Semaphore,
    CommandBuffer,
    MutableCommand,
    Accelerator,
    /// An SVM or USM allocation. Its "handle" is any address inside it.
    Svm,
}

impl Kind {
    pub const ALL: [(Kind, &'static str); 14] = [
        (Kind::Platform, "platform"),
        (Kind::Device, "device"),
        (Kind::Context, "context"),
        (Kind::Queue, "queue"),
        (Kind::Mem, "mem"),
        (Kind::Sampler, "sampler"),
        (Kind::Program, "program"),
        (Kind::Kernel, "kernel"),
        (Kind::Event, "event"),
        (Kind::Semaphore, "semaphore"),
        (Kind::CommandBuffer, "command_buffer"),
        (Kind::MutableCommand, "mutable_command"),
        (Kind::Accelerator, "accelerator"),
        (Kind::Svm, "svm"),
    ];

    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }

    pub fn from_name(name: &str) -> Option<Kind> {
        Self::ALL.iter().find(|entry| entry.1 == name).map(|entry| entry.0)
    }
}

/// A section of `names.txt`, by position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Group(pub u8);

pub(crate) const NAMES: &str = include_str!("../names.txt");

impl Group {
    pub const ERROR: Group = Group(0);
    pub const STATUS: Group = Group(1);
    /// Stands for a group that this build does not know.
    pub const UNNAMED: Group = Group(u8::MAX);

    pub fn from_name(name: &str) -> Group {
        static SECTIONS: std::sync::LazyLock<Vec<&str>> = std::sync::LazyLock::new(|| {
            NAMES.lines().filter_map(|line| line.strip_prefix('[')?.strip_suffix(']')).collect()
        });
        let position = SECTIONS.iter().position(|section| *section == name);
        position.map_or(Group::UNNAMED, |index| Group(index as u8))
    }
}

/// A value that fits in a register. cltap holds each as a `u64`; 32-bit ones are zero-extended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    Uint,
    Int,
    Ulong,
    Size,
    Bool,
    Version,
    Pointer,
    /// One of the enumerants that are unique across the API.
    Token,
    Enum(Group),
    Flags(Group),
    Handle(Kind),
}

impl Scalar {
    /// Bytes in the memory of a process whose pointers have `pointer` bytes.
    pub const fn width(self, pointer: usize) -> usize {
        match self {
            Scalar::Ulong | Scalar::Flags(_) => 8,
            Scalar::Size | Scalar::Pointer | Scalar::Handle(_) => pointer,
            _ => 4,
        }
    }

    pub const fn is_address(self) -> bool {
        matches!(self, Scalar::Pointer | Scalar::Handle(_))
    }

    pub fn from_name(name: &str) -> Option<Scalar> {
        let group = |prefix| Some(Group::from_name(name.strip_prefix(prefix)?.strip_suffix('>')?));
        Some(match name {
            "uint" => Scalar::Uint,
            "int" => Scalar::Int,
            "ulong" => Scalar::Ulong,
            "size" => Scalar::Size,
            "bool" => Scalar::Bool,
            "version" => Scalar::Version,
            "ptr" => Scalar::Pointer,
            "token" => Scalar::Token,
            _ => (Kind::from_name(name).map(Scalar::Handle))
                .or_else(|| group("enum<").map(Scalar::Enum))
                .or_else(|| group("flags<").map(Scalar::Flags))?,
        })
    }
}

/// How many items a pointer points to. Parameters are given by position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Count {
    Fixed(u8),
    Param(u8),
}

/// The items of an array. Structs are given by position in [`crate::Api::structs`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    Scalar(Scalar),
    Struct(u8),
    StructPointer(u8),
    /// A string; this parameter, if any, may give each one's length.
    Text(Option<u8>),
}

/// What a run of bytes means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    Raw,
    /// A kernel argument, which may hold a handle.
    Argument,
    /// Typed by the token in this parameter.
    Info(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Scalar(Scalar),
    /// A pointer to the function of this id, followed by a `user_data` parameter.
    Callback(u16),
    Text,
    Bytes(Content, Count),
    Array(Element, Count),
    /// A zero-terminated property list whose entries are of this width.
    Properties(Scalar),
    /// `errcode_ret`; its value is the call's status.
    Errcode,
}

/// A [`Type`] reduced to what reading a value needs, so that one test tells the common cases apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Form {
    Number,
    Pointer,
    Handle(Kind),
    Bytes,
    /// The bytes of a kernel argument, which may be a handle.
    Argument,
    Numbers,
    Handles(Kind),
    /// A list of anything else.
    List(Element),
}

impl From<Type> for Form {
    fn from(ty: Type) -> Form {
        match ty {
            Type::Scalar(Scalar::Handle(kind)) => Form::Handle(kind),
            Type::Scalar(Scalar::Pointer) | Type::Callback(_) => Form::Pointer,
            Type::Scalar(_) => Form::Number,
            Type::Bytes(Content::Argument, _) => Form::Argument,
            Type::Text | Type::Bytes(..) | Type::Errcode => Form::Bytes,
            Type::Array(Element::Scalar(item), _) | Type::Properties(item) => match item {
                Scalar::Handle(kind) => Form::Handles(kind),
                Scalar::Pointer => Form::List(Element::Scalar(item)),
                _ => Form::Numbers,
            },
            Type::Array(element, _) => Form::List(element),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    In,
    /// Written by the driver; this parameter, if any, receives how many items there are.
    Out(Option<u8>),
    /// Like `Out`, and the handles are new references that the program must release.
    New(Option<u8>),
}

/// All that encoding needs to know of a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub ty: Type,
    pub flow: Flow,
}

impl Shape {
    pub const fn is_input(self) -> bool {
        matches!(self.flow, Flow::In)
    }

    /// The kind of its handle, or of its array's handles.
    pub const fn kind(self) -> Option<Kind> {
        match self.ty {
            Type::Scalar(Scalar::Handle(kind))
            | Type::Array(Element::Scalar(Scalar::Handle(kind)), _) => Some(kind),
            _ => None,
        }
    }

    /// The parameter that receives the number of items that the driver has for this one.
    pub const fn actual_count(self) -> Option<u8> {
        match self.flow {
            Flow::In => None,
            Flow::Out(actual) | Flow::New(actual) => actual,
        }
    }

    /// Bytes that the parameter itself takes in a call or a struct.
    pub const fn width(self, pointer: usize) -> usize {
        match self.ty {
            Type::Scalar(scalar) => scalar.width(pointer),
            _ => pointer,
        }
    }
}

/// A function's parameter or a struct's field, under the specification's name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Param {
    pub name: String,
    pub shape: Shape,
}
