//! The built-in types of OpenCL C.

/// The bytes of a built-in scalar or vector type, such as `uint2`.
pub fn size_of_type(name: &str) -> Option<usize> {
    let scalar = name.trim_end_matches(|c: char| c.is_ascii_digit());
    let items = match &name[scalar.len()..] {
        "" => 1,
        "3" => 4,
        items @ ("2" | "4" | "8" | "16") => items.parse().ok()?,
        _ => return None,
    };
    match scalar {
        "char" | "uchar" => Some(items),
        "short" | "ushort" | "half" => Some(2 * items),
        "int" | "uint" | "float" => Some(4 * items),
        "long" | "ulong" | "double" => Some(8 * items),
        _ => None,
    }
}
