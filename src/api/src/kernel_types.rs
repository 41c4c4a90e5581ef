//! The built-in types of OpenCL C.

use crate::Number;
use crate::NumberKind::{self, Float, Signed, Unsigned};

const SCALARS: [(&str, NumberKind, usize); 11] = [
    ("char", Signed, 1),
    ("uchar", Unsigned, 1),
    ("short", Signed, 2),
    ("ushort", Unsigned, 2),
    ("int", Signed, 4),
    ("uint", Unsigned, 4),
    ("long", Signed, 8),
    ("ulong", Unsigned, 8),
    ("half", Float, 2),
    ("float", Float, 4),
    ("double", Float, 8),
];

/// What a built-in scalar or vector type is made of, and for how many of those it has room.
fn layout_of(name: &str) -> Option<(Number, usize)> {
    let scalar = name.trim_end_matches(|c: char| c.is_ascii_digit());
    let items = match &name[scalar.len()..] {
        "" => 1,
        "3" => 4,
        items @ ("2" | "4" | "8" | "16") => items.parse().ok()?,
        _ => return None,
    };
    let &(_, kind, bytes) = SCALARS.iter().find(|row| row.0 == scalar)?;
    Some((Number { kind, bytes }, items))
}

/// The bytes of a built-in scalar or vector type, such as `uint2`.
pub fn size_of_type(name: &str) -> Option<usize> {
    layout_of(name).map(|(number, items)| number.bytes * items)
}

/// A built-in scalar type, or the components of a vector type.
pub fn number_of_type(name: &str) -> Option<Number> {
    layout_of(name).map(|(number, _)| number)
}

/// Such as `ushort`. Empty for a number that OpenCL C lacks.
pub fn type_name(number: Number) -> &'static str {
    let row = SCALARS.iter().find(|&&(_, kind, bytes)| Number { kind, bytes } == number);
    row.map_or("", |row| row.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_gives_a_size_and_a_number_that_leads_back_to_it() {
        for (name, ..) in SCALARS {
            assert_eq!(number_of_type(&format!("{name}16")).map(type_name), Some(name));
        }
        let sizes = ["half", "float3", "ulong16", "int5", "real"].map(size_of_type);
        assert_eq!(sizes, [Some(2), Some(16), Some(128), None, None]);
    }
}
