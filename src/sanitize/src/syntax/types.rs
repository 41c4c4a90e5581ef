//! What the checks need to know of a type, from the name that clang prints for it.
//! Sizes and offsets of structs are left to the driver's compiler.

use cltap_trace::sanitized::Space;
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scalar {
    /// In OpenCL C.
    pub name: &'static str,
    pub size: u64,
}

impl Scalar {
    pub fn is_float(self) -> bool {
        ["half", "float", "double"].contains(&self.name)
    }

    fn named(name: &str) -> Option<Scalar> {
        let (name, size) = match name {
            "bool" | "_Bool" => ("bool", 1),
            "char" | "signed char" => ("char", 1),
            "unsigned char" => ("uchar", 1),
            "short" => ("short", 2),
            "unsigned short" => ("ushort", 2),
            "half" | "__fp16" | "_Float16" => ("half", 2),
            "int" => ("int", 4),
            "unsigned int" => ("uint", 4),
            "float" => ("float", 4),
            "long" => ("long", 8),
            "unsigned long" => ("ulong", 8),
            "double" => ("double", 8),
            _ if name.starts_with("enum ") => ("int", 4),
            _ => return None,
        };
        Some(Scalar { name, size })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Shape {
    /// With its lanes, of which a scalar has one.
    Number(Scalar, u64),
    Pointer(Box<Type>),
    /// With its length, if it has one.
    Array(Option<u64>),
    /// A struct or a union, or what cannot be told from one.
    Record,
    /// Such as `image2d_t`.
    Image(String),
    /// `void`, an event, a sampler, and the like.
    Opaque,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Type {
    pub space: Space,
    pub is_volatile: bool,
    pub shape: Shape,
}

/// The type that each typedef names. `None` where scopes disagree.
pub type Typedefs = FxHashMap<Box<str>, Option<Box<str>>>;

const VECTOR: &str = "__attribute__((ext_vector_type(";

impl Type {
    pub fn parse(name: &str, typedefs: &Typedefs) -> Type {
        // The attribute stands at the very end, even of a pointer to a vector.
        match name.split_once(VECTOR) {
            Some((before, after)) => {
                let (lanes, rest) = after.split_once(")))").unwrap_or_default();
                Type::declarator(&[before, rest].concat(), lanes.parse().unwrap_or(1), typedefs)
            }
            None => Type::declarator(name, 1, typedefs),
        }
    }

    /// The outermost part of a type is written innermost: just round the last `*`.
    fn declarator(name: &str, lanes: u64, typedefs: &Typedefs) -> Type {
        let (pointee, rest) = name.rsplit_once('*').map_or((None, name), |(a, b)| (Some(a), b));
        let ends_words = |one: char| one == '[' || (one == ')' && pointee.is_some());
        let (words, after) = rest.split_at(rest.find(ends_words).unwrap_or(rest.len()));
        let mut parsed = Type::from_words(words, lanes, typedefs);
        if let Some(array) = after.strip_prefix('[') {
            parsed.shape = Shape::Array(array.split(']').next().and_then(|n| n.parse().ok()));
        } else if let Some(pointee) = pointee {
            let pointee = match (pointee.strip_suffix('('), after.strip_prefix(')')) {
                (Some(before), Some(after)) => [before, after].concat(),
                _ => [pointee, after].concat(),
            };
            parsed.shape = Shape::Pointer(Type::declarator(&pointee, lanes, typedefs).into());
        }
        parsed
    }

    fn from_words(words: &str, lanes: u64, typedefs: &Typedefs) -> Type {
        let (mut space, mut is_volatile, mut rest) = (None, false, Vec::new());
        for word in words.split_whitespace() {
            match word {
                "__global" => space = Some(Space::Global),
                "__constant" => space = Some(Space::Constant),
                "__local" => space = Some(Space::Local),
                "__private" => space = Some(Space::Private),
                "__generic" => space = Some(Space::Generic),
                "volatile" => is_volatile = true,
                "const" | "restrict" | "__restrict" => {}
                "__read_only" | "__write_only" | "__read_write" => {}
                _ => rest.push(word),
            }
        }
        let name = rest.join(" ");
        let atomic = name.strip_prefix("_Atomic(").and_then(|inner| inner.strip_suffix(')'));
        let name = atomic.unwrap_or(&name);
        let of_shape = |shape| Type { space: Space::Private, is_volatile, shape };
        let named = if let Some(scalar) = Scalar::named(name) {
            of_shape(Shape::Number(scalar, lanes))
        } else if name.starts_with("image") && name.ends_with("_t") && name.contains("d_") {
            of_shape(Shape::Image(name.into()))
        } else if OPAQUE.contains(&name) || name.contains("pipe ") {
            of_shape(Shape::Opaque)
        } else if let Some(Some(meaning)) = typedefs.get(name) {
            let mut meant = Type::parse(meaning, typedefs);
            if let (Shape::Number(scalar, _), 2..) = (&meant.shape, lanes) {
                meant.shape = Shape::Number(*scalar, lanes);
            }
            meant
        } else {
            of_shape(Shape::Record)
        };
        let is_volatile = is_volatile || named.is_volatile;
        Type { space: space.unwrap_or(named.space), is_volatile, shape: named.shape }
    }

    pub fn pointee(&self) -> Option<&Type> {
        if let Shape::Pointer(pointee) = &self.shape { Some(pointee) } else { None }
    }

    /// Whether its values name memory: it is a pointer or an image.
    pub fn names_memory(&self) -> bool {
        matches!(self.shape, Shape::Pointer(_) | Shape::Image(_))
    }

    /// In bytes.
    pub fn number_size(&self) -> Option<u64> {
        let Shape::Number(scalar, lanes) = self.shape else { return None };
        Some(scalar.size * lanes.next_power_of_two())
    }

    /// Such as `float4`.
    pub fn number_name(&self) -> Option<String> {
        match self.shape {
            Shape::Number(scalar, 1) => Some(scalar.name.into()),
            Shape::Number(scalar, lanes) => Some(format!("{}{lanes}", scalar.name)),
            _ => None,
        }
    }
}

const OPAQUE: [&str; 6] =
    ["void", "event_t", "clk_event_t", "queue_t", "reserve_id_t", "sampler_t"];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_clang_prints() {
        let typedefs =
            [("real4", "float __attribute__((ext_vector_type(4)))"), ("G", "__global int")];
        let typedefs = typedefs.map(|(name, meaning)| (name.into(), Some(meaning.into())));
        let typedefs = Typedefs::from_iter(typedefs);
        let parse = |name| Type::parse(name, &typedefs);
        let pointee = |name| parse(name).pointee().unwrap().clone();

        let vector = pointee("const __global real4 *restrict __private");
        assert_eq!((vector.space, vector.number_name()), (Space::Global, Some("float4".into())));
        assert_eq!(pointee("float __global * __attribute__((ext_vector_type(4)))"), vector);
        assert_eq!(pointee("G *").space, Space::Global);
        assert_eq!(parse("__local float[4][8]").shape, Shape::Array(Some(4)));
        assert_eq!(pointee("__local float (*__private)[8]").shape, Shape::Array(Some(8)));
        let pointers = parse("__global int *__local[2]");
        assert_eq!((pointers.space, pointers.shape), (Space::Local, Shape::Array(Some(2))));
        assert_eq!(pointee("volatile __local _Atomic(int) *").number_name().unwrap(), "int");
        assert_eq!(parse("__global struct (unnamed struct at <stdin>:1:9)").shape, Shape::Record);
        assert!(parse("__private __write_only image2d_t").names_memory());
    }
}
