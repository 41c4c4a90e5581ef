//! The macros that a device's compiler defines, as far as a source depends on them.
//!
//! No query lists them. So the driver builds a probe that has a kernel for each name that is
//! defined and for each bit of its value, and the kernels' names are the answer.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use cltap_trace::sanitized::Gap;

pub const GENERIC_POINTERS: &str = "__opencl_c_generic_address_space";

/// clang has values of its own for these, so the device's are needed wherever they stand.
const PREDEFINED: [&str; 2] = ["__OPENCL_C_VERSION__", "__ENDIAN_LITTLE__"];
/// The preprocessor answers these itself.
const OPERATORS: [&str; 6] =
    ["defined", "__LINE__", "__FILE__", "__COUNTER__", "__VA_ARGS__", "__INCLUDE_LEVEL__"];

type Definitions = [(String, String)];

/// The names that conditions depend on.
#[derive(Default)]
pub struct Names {
    /// With whether the value counts too.
    tested: BTreeMap<String, bool>,
    /// The same for the names in the bodies of each macro.
    bodies: BTreeMap<String, Vec<(String, bool)>>,
}

impl Names {
    pub fn add(&mut self, name: &str) {
        self.tested.entry(name.into()).or_default();
    }

    pub fn scan_definitions(&mut self, definitions: &Definitions) {
        for (name, value) in definitions {
            self.scan(&format!("#define {name} {value}"));
        }
    }

    /// A directive in a branch that is not taken only adds needless names.
    pub fn scan(&mut self, text: &str) {
        for name in PREDEFINED.into_iter().filter(|name| text.contains(name)) {
            self.tested.insert(name.into(), true);
        }
        let joined = text.replace("\\\r\n", "").replace("\\\n", "");
        let code = without_comments(joined.trim_start_matches('\u{feff}'));
        for line in code.lines().filter_map(|line| line.trim_start().strip_prefix('#')) {
            let mut names = names_in(line).into_iter();
            match names.next().unwrap_or_default().0.as_str() {
                "ifdef" | "ifndef" => names.take(1).for_each(|name| self.add(&name.0)),
                "if" | "elif" => {
                    for (name, is_value) in names {
                        *self.tested.entry(name).or_default() |= is_value;
                    }
                }
                "define" => {
                    let name = names.next().unwrap_or_default().0;
                    self.bodies.entry(name).or_default().extend(names);
                }
                _ => {}
            }
        }
    }

    /// The tested names and those that they expand to, but for what the options define.
    fn all(&self, definitions: &Definitions) -> BTreeMap<&str, bool> {
        let mut all = BTreeMap::new();
        let mut waiting: Vec<_> = self.tested.iter().map(|(name, &is)| (&**name, is)).collect();
        while let Some((name, is_value)) = waiting.pop() {
            let was_value = all.entry(name).or_insert(false);
            if is_value && !std::mem::replace(was_value, true) {
                let body = self.bodies.get(name).into_iter().flatten();
                waiting.extend(body.map(|(name, is_value)| (&**name, *is_value)));
            }
        }
        let is_operator = |name: &str| OPERATORS.contains(&name) || name.starts_with("__has_");
        let is_given = |name: &str| definitions.iter().any(|definition| definition.0 == name);
        all.retain(|name, _| !is_operator(name) && !is_given(name));
        all
    }
}

fn without_comments(mut rest: &str) -> String {
    let mut kept = String::new();
    while let Some(start) = rest.find(['/', '"', '\'']) {
        kept += &rest[..start];
        rest = &rest[start..];
        let length = if rest.starts_with("//") {
            rest.find('\n').unwrap_or(rest.len())
        } else if let Some(comment) = rest.strip_prefix("/*") {
            comment.find("*/").map_or(rest.len(), |end| end + "/**/".len())
        } else if rest.starts_with('/') {
            1
        } else {
            literal_length(rest)
        };
        kept.push(' ');
        rest = &rest[length..];
    }
    kept + rest
}

/// Of the literal that the text starts with. One that is not closed ends with its line.
fn literal_length(text: &str) -> usize {
    let (bytes, mut length) = (text.as_bytes(), 1);
    while length < bytes.len() && bytes[length] != b'\n' {
        if bytes[length] == bytes[0] {
            return length + 1;
        }
        length += if bytes[length] == b'\\' { 2 } else { 1 };
    }
    length.min(bytes.len())
}

/// Each with whether it stands for its value, as it does except after `defined`.
fn names_in(line: &str) -> Vec<(String, bool)> {
    let words = line.split(|c| !is_in_name(c));
    let words = words.filter(|word| word.starts_with(|first: char| !first.is_ascii_digit()));
    let mut before = "";
    words.map(|word| (word.into(), std::mem::replace(&mut before, word) != "defined")).collect()
}

fn is_in_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

#[derive(Clone, Copy, PartialEq)]
enum Answer {
    Undefined,
    Defined,
    Value(u64),
    Negative(i64),
}

/// What one device has answered, under one set of options.
#[derive(Clone, Default)]
pub struct Macros(BTreeMap<String, Answer>);

impl Macros {
    pub(super) fn has(&self, name: &str) -> bool {
        self.0.get(name).is_some_and(|answer| *answer != Answer::Undefined)
    }

    pub(super) fn learn(
        &mut self,
        names: &Names,
        definitions: &Definitions,
        kernel_names: impl Fn(&str) -> Result<String, Gap>,
    ) -> Result<(), Gap> {
        let is_open = |&(name, is_value): &(&str, bool)| match self.0.get(name) {
            Some(answer) => is_value && *answer == Answer::Defined,
            None => true,
        };
        let open: Vec<_> = names.all(definitions).into_iter().filter(is_open).collect();
        if open.is_empty() {
            return Ok(());
        }
        // Such as `cl_khr_`, of `cl_khr_##name`. An extension's whole name has more parts.
        let is_start = |name: &str| {
            let parts: Vec<_> = name.split('_').filter(|part| !part.is_empty()).collect();
            let is_open_ended = name.ends_with('_') && matches!(parts[..], ["cl" | "opencl", ..]);
            is_open_ended || matches!(parts[..], ["cl"] | ["cl", _] | ["opencl", "c"])
        };
        if open.iter().any(|&(name, is_value)| is_value && is_start(name)) {
            return Err(Gap::Unsupported("an #if on an extension whose name is pasted".into()));
        }
        let kernels = kernel_names(&probe(&open))?;
        let kernels: BTreeSet<_> = kernels.split(';').map(str::trim).collect();
        for (number, (name, is_value)) in open.into_iter().enumerate() {
            let has = |suffix: &str| kernels.contains(&*format!("cltap_{number}_{suffix}"));
            let bits = (0..64).filter(|bit| has(&bit.to_string())).map(|bit| 1 << bit);
            let answer = match (has("defined"), is_value) {
                (false, _) => Answer::Undefined,
                (true, false) => Answer::Defined,
                (true, true) if has("negative") => Answer::Negative(bits.sum::<u64>() as i64),
                (true, true) => Answer::Value(bits.sum()),
            };
            self.0.insert(name.into(), answer);
        }
        Ok(())
    }

    /// Gives clang the device's answers.
    pub(super) fn prelude(&self, names: &Names, definitions: &Definitions) -> String {
        let mut text = function_like_macros();
        for name in names.all(definitions).into_keys() {
            // What a header tests is unknown until clang has found the header.
            _ = match self.0.get(name).copied().unwrap_or(Answer::Undefined) {
                Answer::Undefined if !is_clangs(name) => Ok(()),
                Answer::Undefined => writeln!(text, "#undef {name}"),
                // It stays in the text, for the driver to expand.
                Answer::Defined => writeln!(text, "#ifndef {name}\n#define {name} {name}\n#endif"),
                // So spelt, the limits of the integer types keep their types.
                Answer::Value(value) => writeln!(text, "#undef {name}\n#define {name} {value:#x}"),
                Answer::Negative(value) => {
                    writeln!(text, "#undef {name}\n#define {name} (-{} - 1)", !value)
                }
            };
        }
        text
    }
}

/// Whether clang may define it, even with `-undef`.
fn is_clangs(name: &str) -> bool {
    name.starts_with("__") || name.starts_with("CL_VERSION_")
}

fn probe(names: &[(&str, bool)]) -> String {
    let mut text = "kernel void cltap_probe(void) {}\n".to_owned();
    for (number, (name, is_value)) in names.iter().enumerate() {
        _ = writeln!(text, "#ifdef {name}\nkernel void cltap_{number}_defined(void) {{}}");
        if *is_value {
            _ = writeln!(text, "#if ({name} + 0) < 0");
            _ = writeln!(text, "kernel void cltap_{number}_negative(void) {{}}\n#endif");
        }
        for bit in (0..64).filter(|_| *is_value) {
            _ = writeln!(text, "#if ({name} + 0) >> {bit} & 1");
            _ = writeln!(text, "kernel void cltap_{number}_{bit}(void) {{}}\n#endif");
        }
        text += "#endif\n";
    }
    text
}

/// Those of OpenCL C. If the parser had to expand them, it could not tell where their uses end.
fn function_like_macros() -> String {
    let mut text = "#define ATOMIC_VAR_INIT(value) (value)\n".to_owned();
    for name in ["kernel_exec", "__kernel_exec"] {
        _ = writeln!(
            text,
            "#define {name}(size, type) __kernel \
             __attribute__((work_group_size_hint(size, 1, 1))) __attribute__((vec_type_hint(type)))"
        );
    }
    let numbers = "char uchar short ushort int uint long ulong half float double".split(' ');
    let vectors =
        numbers.flat_map(|one| ["", "2", "3", "4", "8", "16"].map(|n| one.to_owned() + n));
    let sizes = ["size_t", "ptrdiff_t", "intptr_t", "uintptr_t"].map(String::from);
    for name in vectors.chain(sizes) {
        _ = writeln!(text, "#define as_{name}(...) __builtin_astype((__VA_ARGS__), {name})");
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_names_that_conditions_depend_on() {
        let mut names = Names::default();
        let definitions = [("GIVEN".to_owned(), "BEHIND".to_owned())];
        names.scan_definitions(&definitions);
        names.scan(
            "# ifndef A // B\n#if defined(C) && D > 0x1F /* E */ \\\n || GIVEN\n\
             #define D (F + defined G)\n#define C H\n#ifdef GIVEN",
        );
        let expected =
            [("A", false), ("BEHIND", true), ("C", false), ("D", true), ("F", true), ("G", false)];
        assert_eq!(names.all(&definitions), expected.into());
    }

    #[test]
    fn kernel_names_spell_out_values() {
        let mut names = Names::default();
        names.scan("#if A > 1 && defined B && C");
        let mut macros = Macros::default();
        let kernels = "cltap_0_defined;cltap_0_0;cltap_0_2;cltap_1_defined";
        macros.learn(&names, &[], |_| Ok(kernels.into())).unwrap();
        let prelude = macros.prelude(&names, &[]);
        assert!(prelude.ends_with("#define A 0x5\n#ifndef B\n#define B B\n#endif\n"), "{prelude}");
        macros.learn(&names, &[], |_| panic!("all is known")).unwrap();
    }
}
