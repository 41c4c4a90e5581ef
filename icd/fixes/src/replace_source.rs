//! Swaps the source of a program, or a part of it.

use cltap_api::cl::CL_PROGRAM_SOURCE;
use cltap_api::{Function, arg, id};
use cltap_config::{Description, FilePath, Pattern, Section, SectionReader};
use cltap_core::call::{Call, Link, Wrapper, address_of};
use encoding_rs::{Encoding, UTF_8};
use memchr::memmem;
use serde::Deserialize;

use crate::Fix;
use crate::support::{OwnText, cannot_apply, note_match};

const NAME: &str = "replace-source";

pub const FIX: Fix = Fix {
    description: Description {
        name: NAME,
        summary: "Swaps the source of a program, or a part of it.",
        explanation: "\
For a kernel that needs a change in a program that cannot be rebuilt. Each entry applies, in
order, to the sources that have the text of `contains`: `file` replaces the whole source, `with`
each occurrence of that text. A file's path starts from the folder of `cltap.toml`.

```toml
[[replace-source]]
contains = \"kernel void blur\"
file = \"blur.cl\"

[[replace-source]]
contains = \"native_sqrt\"
with = \"sqrt\"
```

The program's queries still give its own source. Binaries, cached ones too, and SPIR-V are not
replaced. A `cltap.toml` that merely lies in the working folder cannot switch this on.",
        changes_code: true,
        section: Some(SectionReader::of::<Entry>()),
    },
    needs: &[],
    start: |settings| Link::wrapper(ReplaceSource(settings.section())),
};

/// A `[[replace-source]]` table.
#[derive(Clone, Deserialize)]
pub struct Entry {
    contains: Pattern,
    /// Replaces the whole source.
    pub file: Option<FilePath>,
    /// Replaces each occurrence of the text.
    with: Option<String>,
}

impl Section for Entry {
    const REPEATS: bool = true;
    const IS_REQUIRED: bool = true;

    fn check(&self) -> Result<(), &'static str> {
        if self.file.is_some() == self.with.is_some() {
            return Err("an entry needs either \"file\" or \"with\"");
        }
        Ok(())
    }

    fn patterns(&self) -> Vec<(&Pattern, &'static str)> {
        vec![(&self.contains, "source of a program")]
    }
}

static OWN_SOURCE: OwnText = OwnText::for_query(CL_PROGRAM_SOURCE);

struct ReplaceSource(Vec<Entry>);

impl Wrapper for ReplaceSource {
    fn wants(&self, function: &Function) -> bool {
        [id::clCreateProgramWithSource, id::clGetProgramInfo].contains(&function.id)
    }

    fn only_queries(&self, _: &Function) -> Option<&'static [u32]> {
        Some(&[CL_PROGRAM_SOURCE])
    }

    fn around(&self, call: &mut Call<'_>) {
        if call.id() == id::clGetProgramInfo {
            return OWN_SOURCE.forward_query(call);
        }
        let Some(asked) = call.source_text() else { return call.forward() };
        let mut source = self.replace(call, asked.clone());
        if source == asked {
            return call.forward();
        }
        source.push(0);
        let strings = [source.as_ptr()];
        // SAFETY: it is a list of one C string, and both outlive the call's forwarding.
        unsafe {
            call.set(arg::count, 1);
            call.set(arg::strings, address_of(&strings));
            call.set(arg::lengths, 0);
        }
        call.forward_shown();
        if let Some(program) = call.made() {
            OWN_SOURCE.remember(program, &asked);
        }
    }
}

impl ReplaceSource {
    fn replace(&self, call: &Call<'_>, mut source: Vec<u8>) -> Vec<u8> {
        for entry in &self.0 {
            if memmem::find(&source, entry.contains.as_bytes()).is_none() {
                continue;
            }
            note_match(NAME, &entry.contains);
            if let Some(text) = &entry.with {
                source = replace_each(&source, &entry.contains, text);
            } else if let Some(file) = &entry.file {
                let path = call.process().settings.resolve(file);
                match std::fs::read(&path) {
                    Ok(text) => source = without_byte_order_mark(text),
                    Err(error) => {
                        cannot_apply(
                            call,
                            NAME,
                            &format!("cannot read {}: {error}", path.display()),
                        );
                    }
                }
            }
        }
        source
    }
}

/// As `str::replace`, for a source that need not be UTF-8.
fn replace_each(source: &[u8], old: &str, new: &str) -> Vec<u8> {
    let mut replaced = Vec::new();
    let mut copied_until = 0;
    for start in memmem::find_iter(source, old) {
        replaced.extend(&source[copied_until..start]);
        replaced.extend(new.bytes());
        copied_until = start + old.len();
    }
    replaced.extend(&source[copied_until..]);
    replaced
}

/// A file that has such a mark becomes UTF-8.
fn without_byte_order_mark(text: Vec<u8>) -> Vec<u8> {
    match Encoding::for_bom(&text) {
        Some(_) => UTF_8.decode(&text).0.as_bytes().into(),
        None => text,
    }
}
