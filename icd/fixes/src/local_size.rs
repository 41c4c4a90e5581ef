//! Overrides the work-group sizes of kernels.

use cltap_api::cl::CL_KERNEL_FUNCTION_NAME;
use cltap_api::{Function, arg};
use cltap_config::{Description, Pattern, Section, SectionReader};
use cltap_core::call::{Call, Link, Wrapper, address_of};
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use wildmatch::WildMatch;

use crate::Fix;
use crate::support::{cannot_apply, note_match};

const NAME: &str = "local-size";

pub const FIX: Fix = Fix {
    description: Description {
        name: NAME,
        summary: "Overrides the work-group sizes of kernels.",
        explanation: "\
For a size that a device refuses or gets wrong. The first entry whose `kernel` matches applies;
`*` and `?` are wildcards, and `\"auto\"` leaves the choice to the driver.

```toml
[[local-size]]
kernel = \"blur*\"
size = [8, 8]
```

Where the driver refuses the new size, as when it does not divide the global one, the program's
own is used. A kernel that relies on its size, say for `local` memory, gives wrong results.",
        changes_code: false,
        section: Some(SectionReader::of::<Entry>()),
    },
    needs: &[],
    start: |settings| Link::wrapper(LocalSize::new(settings.section())),
};

/// A `[[local-size]]` table.
#[derive(Clone, Deserialize)]
pub struct Entry {
    /// A name, with `*` and `?` as wildcards.
    #[serde(default = "every_kernel")]
    pub kernel: Pattern,
    /// Empty leaves the choice to the driver.
    #[serde(deserialize_with = "read_size")]
    pub size: Vec<usize>,
}

impl Section for Entry {
    const REPEATS: bool = true;
    const IS_REQUIRED: bool = true;

    fn patterns(&self) -> Vec<(&Pattern, &'static str)> {
        vec![(&self.kernel, "kernel that was launched")]
    }
}

fn every_kernel() -> Pattern {
    Pattern::try_from("*".to_owned()).expect("the text is not empty")
}

fn read_size<'de, D: Deserializer<'de>>(value: D) -> Result<Vec<usize>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Written {
        Word(String),
        Number(usize),
        List(Vec<usize>),
    }
    match Written::deserialize(value) {
        Ok(Written::Word(word)) if word == "auto" => Ok(Vec::new()),
        Ok(Written::Number(width)) if width > 0 => Ok(vec![width]),
        Ok(Written::List(axes)) if (1..=3).contains(&axes.len()) && !axes.contains(&0) => Ok(axes),
        _ => Err(D::Error::custom(
            "expected \"auto\", or one to three positive numbers such as [8, 8]",
        )),
    }
}

/// Each entry with its kernel's pattern compiled.
struct LocalSize(Vec<(WildMatch, Entry)>);

impl LocalSize {
    fn new(entries: Vec<Entry>) -> LocalSize {
        LocalSize(entries.into_iter().map(|entry| (WildMatch::new(&entry.kernel), entry)).collect())
    }
}

impl Wrapper for LocalSize {
    fn wants(&self, function: &Function) -> bool {
        function.has(arg::local_work_size)
    }

    fn around(&self, call: &mut Call<'_>) {
        let kernel = call.object(arg::kernel);
        let name = kernel.and_then(|kernel| kernel.info(CL_KERNEL_FUNCTION_NAME).text());
        let name = name.unwrap_or_default();
        let Some((_, entry)) = self.0.iter().find(|(pattern, _)| pattern.matches(&name)) else {
            return call.forward();
        };
        note_match(NAME, &entry.kernel);
        let axes: [usize; 3] =
            std::array::from_fn(|axis| entry.size.get(axis).copied().unwrap_or(1));
        let unused_axes = axes.get(call.get(arg::work_dim) as usize..);
        if unused_axes.is_some_and(|unused| unused.iter().all(|&axis| axis == 1)) {
            let size = if entry.size.is_empty() { 0 } else { address_of(&axes) };
            // SAFETY: the launch has no more than three axes, and the array outlives the change.
            unsafe { call.set(arg::local_work_size, size) };
            call.forward_shown();
            call.undo_changes();
            if call.succeeded() {
                return;
            }
        }
        call.forward();
        if call.succeeded() {
            cannot_apply(call, NAME, &format!("the size does not suit a launch of {name}"));
        }
    }
}
