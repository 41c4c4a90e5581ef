//! Kernels' names. SYCL names a kernel by a C++ type, mangled.

mod survey;

use std::fmt;

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};
use xxhash_rust::xxh3::xxh3_64;

use super::{MAX_NAME_BYTES, printable, short_name};

/// Templates make names long, and only a whole one can be demangled.
const MAX_MANGLED_BYTES: usize = 4 * MAX_NAME_BYTES;

/// The name to keep of a kernel, which patterns match. Safe to print.
pub(crate) fn kept_name(name: &str) -> String {
    let is_mangled = name.starts_with("_Z") && name.bytes().all(|byte| byte.is_ascii_graphic());
    match (is_mangled, name.len()) {
        (false, _) => short_name(name),
        (true, ..=MAX_MANGLED_BYTES) => name.into(),
        (true, _) => format!("{}..{}", &name[..MAX_NAME_BYTES], mark(name)),
    }
}

/// How to show a kernel's name, if it is mangled. Names that differ still do.
pub fn demangled(name: &str) -> Option<String> {
    let survey = survey::of(name).filter(|_| name.len() <= MAX_MANGLED_BYTES)?;
    let options = ParseOptions::default().recursion_limit(survey::MAX_DEPTH * 10);
    let symbol = Symbol::new_with_options(name.as_bytes(), &options).ok()?;
    let mut out = Limited::default();
    let outcome = symbol.structured_demangle(&mut out, &DemangleOptions::new().no_return_type());
    let text = printable(out.text.strip_prefix("typeinfo name for ").unwrap_or(&out.text));
    match outcome {
        Ok(()) if survey.has_hidden_number => Some(format!("{text} {}", mark(name))),
        Ok(()) => Some(text),
        Err(_) => out.is_full.then(|| format!("{text}..{}", mark(name))),
    }
}

/// Stands for what is not shown of a name.
fn mark(name: &str) -> String {
    format!("[{:08x}]", xxh3_64(name.as_bytes()) as u32)
}

/// References to earlier parts let a short name spell out to gigabytes.
#[derive(Default)]
struct Limited {
    text: String,
    is_full: bool,
}

impl fmt::Write for Limited {
    fn write_str(&mut self, part: &str) -> fmt::Result {
        self.is_full |= self.text.len() + part.len() > MAX_NAME_BYTES;
        if self.is_full {
            return Err(fmt::Error);
        }
        self.text.write_str(part)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sycls_names_are_demangled_and_others_are_not() {
        for (name, expected) in [
            ("_ZTSZ4mainE6vecadd", "main::vecadd"),
            (
                "_ZTSN4dpnp4sortIfSt4plusIfELi4ELb1EJEEE",
                "dpnp::sort<float, std::plus<float>, 4, true, >",
            ),
            ("_Z17__sycl_kernel_addPKfPf", "__sycl_kernel_add(float const*, float*)"),
            (
                "_ZTSZZ4mainENKUlRN4sycl3_V17handlerEE0_clES2_EUlNS0_2idILi1EEEE_",
                "main::{lambda(sycl::_V1::handler&)#2}::operator()(sycl::_V1::handler&) const\
                 ::{lambda(sycl::_V1::id<1>)#1}",
            ),
        ] {
            assert_eq!(demangled(name).as_deref(), Some(expected));
        }
        for name in ["", "blur", "_Z", "_Zoom", "_ZTS9short", "_ZTS1aIS9_E", "_ZTS1a1b"] {
            assert_eq!(demangled(name), None, "{name}");
        }
    }

    #[test]
    fn names_that_differ_where_nothing_is_shown_stay_apart() {
        let long = |parts: usize, last| format!("_ZTS1aI{}{last}E", "5inner".repeat(parts));
        for pair in [
            ["_ZTSZ4mainE1k".into(), "_ZTSZ4mainE1k_0".into()],
            [long(300, 'i'), long(300, 'f')],
            [long(3000, 'i'), long(3000, 'f')],
        ] {
            let kept = pair.map(|name: String| kept_name(&name));
            assert_eq!(
                kept,
                kept.clone().map(|name| kept_name(&name)),
                "a checkpoint keeps it again"
            );
            let [first, second] = kept.map(|name| demangled(&name).unwrap_or(name));
            assert!(first != second && second.len() < MAX_NAME_BYTES + 20, "{first}");
        }
    }

    /// Without the survey and the limit, most of these would not end.
    #[test]
    fn hostile_names_are_cut_or_left_alone() {
        let doubling = (0..30).map(|part| {
            let earlier = char::from_digit(part, 36).unwrap().to_ascii_uppercase();
            format!("NS_IS{earlier}_S{earlier}_EE")
        });
        let bomb = demangled(&format!("_ZTS1aI1b{}E", doubling.collect::<String>())).unwrap();
        assert!(bomb.starts_with("a<b, a<b, b>") && bomb.len() < MAX_NAME_BYTES + 20, "{bomb}");

        let nests = [
            "St1aI E",
            "StUl E_",
            "S_I E",
            "N1aI EE",
            "1aIL1aI E0EE",
            "Z1f E1a",
            "J E",
            "1aIXnw EE",
            "P ",
        ];
        let mut random = fastrand::Rng::with_seed(16);
        for _ in 0..500 {
            let few = random.choose_multiple(nests, 2);
            let mut name = String::from(random.choice(["i", "SZZ_", ""]).unwrap());
            for _ in 0..random.usize(..60) {
                let (open, close) = random.choice(&few).unwrap().split_once(' ').unwrap();
                name = format!("{open}{name}{close}");
            }
            let shown = demangled(&format!("_ZTS1aI{name}E")).unwrap_or_default();
            assert!(shown.len() < MAX_NAME_BYTES + 20);
        }
    }
}
