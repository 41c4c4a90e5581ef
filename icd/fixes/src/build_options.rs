//! Adds and removes compiler options.

use cltap_api::cl::{CL_PROGRAM_BUILD_OPTIONS, CL_PROGRAM_SOURCE};
use cltap_api::{Function, arg, id};
use cltap_config::{Description, Pattern, Section, SectionReader};
use cltap_core::call::{Call, Link, Wrapper, address_of};
use serde::Deserialize;

use crate::Fix;
use crate::support::{OwnText, note_match};

const NAME: &str = "build-options";

pub const FIX: Fix = Fix {
    description: Description {
        name: NAME,
        summary: "Adds and removes compiler options.",
        explanation: "\
For a compiler that miscompiles a kernel, or refuses an option. Every entry applies, in order;
with `contains`, only to programs whose source has that text.

```toml
[[build-options]]
contains = \"kernel void blur\"
add = \"-cl-opt-disable\"
remove = [\"-cl-fast-relaxed-math\"]
```

`remove` takes whole blank-separated words. The program's queries still give its own options.
Link options stay as they are, and a program that loads cached binaries compiles nothing. A
`cltap.toml` that merely lies in the working folder cannot switch this on.",
        changes_code: true,
        section: Some(SectionReader::of::<Entry>()),
    },
    needs: &[],
    start: |settings| Link::wrapper(BuildOptions(settings.section())),
};

/// A `[[build-options]]` table.
#[derive(Clone, Deserialize)]
pub struct Entry {
    /// Only for programs whose source has this text.
    contains: Option<Pattern>,
    #[serde(default)]
    add: Vec<String>,
    #[serde(default)]
    remove: Vec<Pattern>,
}

impl Entry {
    pub fn added_options(&self) -> String {
        self.add.join(" ")
    }
}

impl Section for Entry {
    const REPEATS: bool = true;
    const IS_REQUIRED: bool = true;

    fn check(&self) -> Result<(), &'static str> {
        if self.added_options().is_empty() && self.remove.is_empty() {
            return Err("an entry needs \"add\" or \"remove\"");
        }
        Ok(())
    }

    fn patterns(&self) -> Vec<(&Pattern, &'static str)> {
        let sources = self.contains.iter().map(|text| (text, "source that was built"));
        let options = self.remove.iter().map(|option| (option, "option of a build"));
        sources.chain(options).collect()
    }
}

static OWN_OPTIONS: OwnText = OwnText::for_query(CL_PROGRAM_BUILD_OPTIONS);

struct BuildOptions(Vec<Entry>);

impl Wrapper for BuildOptions {
    fn wants(&self, function: &Function) -> bool {
        [id::clBuildProgram, id::clCompileProgram, id::clGetProgramBuildInfo].contains(&function.id)
    }

    fn around(&self, call: &mut Call<'_>) {
        if call.id() == id::clGetProgramBuildInfo {
            return OWN_OPTIONS.forward_query(call);
        }
        let Some(program) = call.object(arg::program) else { return call.forward() };
        let source = program.info(CL_PROGRAM_SOURCE).text().unwrap_or_default();
        let asked = call.text(arg::options).unwrap_or_default();
        let mut options = asked.clone();
        for entry in &self.0 {
            match &entry.contains {
                Some(text) if source.contains(&**text) => note_match(NAME, text),
                Some(_) => continue,
                None => {}
            }
            options = edit(&options, entry);
        }
        if options == asked {
            OWN_OPTIONS.forget(program);
            return call.forward();
        }
        // Before, since the build's callback may ask.
        OWN_OPTIONS.remember(program, &asked);
        options.push(0);
        // SAFETY: it is a C string, which outlives the call's forwarding.
        unsafe { call.set(arg::options, address_of(&options[..])) };
        call.forward_shown();
    }
}

/// Keeps the blanks between the other words, which may be inside quotes.
fn edit(options: &[u8], entry: &Entry) -> Vec<u8> {
    let mut edited = Vec::new();
    for word in options.split_inclusive(u8::is_ascii_whitespace) {
        match entry.remove.iter().find(|unwanted| unwanted.as_bytes() == word.trim_ascii()) {
            Some(unwanted) => note_match(NAME, unwanted),
            None => edited.extend(word),
        }
    }
    let added = entry.added_options();
    if !added.is_empty() && !edited.is_empty() {
        edited.push(b' ');
    }
    edited.extend(added.bytes());
    edited
}
