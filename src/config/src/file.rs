//! Reads `cltap.toml`.

use std::fs;
use std::path::Path;

use cltap_hazards::{HAZARDS, Suppression};
use serde::Deserialize;
use toml::de::DeTable;

use crate::item::{self, Fault, Item};
use crate::{Description, Error, FilePath, KEYS, Pattern, Settings, Unknown, known, typos};

pub fn read(path: &Path, fixes: &[&Description], settings: &mut Settings) -> Result<(), Error> {
    let named = |cause: String| Error { source_name: path.display().to_string(), cause };
    let absolute = std::path::absolute(path).map_err(|error| named(error.to_string()))?;
    let bytes = fs::read(path).map_err(|error| named(error.to_string()))?;
    settings.file = Some(absolute);
    apply(&bytes, fixes, settings).map_err(named)
}

pub fn apply(bytes: &[u8], fixes: &[&Description], settings: &mut Settings) -> Result<(), String> {
    // This heeds a byte order mark: Windows PowerShell's `>` writes UTF-16.
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    let located = |Fault { offset, cause }| {
        let before = text.bytes().take(offset.unwrap_or(0));
        let line = 1 + before.filter(|&byte| byte == b'\n').count();
        format!("line {line}: {cause}")
    };
    if let Some(offset) = text.find(|c| c == '\0' || is_malformed && c == '\u{fffd}') {
        let cause = "this is not UTF-8; save it as that".into();
        return Err(located(Fault { offset: Some(offset), cause }));
    }
    let table = DeTable::parse(&text).map_err(|error| located(typos::explain(&text, &error)))?;
    for item in item::items_of(table.get_ref()) {
        apply_item(item, fixes, settings).map_err(located)?;
    }
    settings.tables.sort_by_key(|table| table.fix);
    Ok(())
}

fn apply_item(item: Item<'_>, fixes: &[&Description], settings: &mut Settings) -> item::Result<()> {
    let sections = fixes.iter().filter(|fix| fix.section.is_some()).map(|fix| fix.name);
    let keys: Vec<_> = KEYS.iter().copied().chain(sections).chain(["suppress"]).collect();
    let key = item.which(&keys)?;
    let fix = fixes.iter().find(|fix| fix.name == key);
    if let Some(section) = fix.and_then(|fix| fix.section.as_ref()) {
        // Of two spellings of one section, the last counts.
        settings.tables.retain(|table| table.fix != key);
        settings.tables.extend(section.read(key, item)?);
    } else if key == "suppress" {
        settings.suppress = item.list().into_iter().map(suppression).collect::<Result<_, _>>()?;
    } else if key == "output" {
        settings.output = Some(item.read::<FilePath>()?.0);
    } else if key == "clang" {
        let path = item.read::<FilePath>()?;
        // A bare name is looked for on the path.
        settings.clang =
            Some(if path.0.components().count() > 1 { settings.resolve(&path) } else { path.0 });
    } else {
        settings.set(key, item.as_flag()?.as_ref(), fixes).map_err(|cause| item.fault(cause))?;
    }
    Ok(())
}

/// A `[[suppress]]` table.
#[derive(Deserialize)]
struct Suppress {
    id: Option<HazardId>,
    kernel: Option<Pattern>,
    module: Option<ModuleName>,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct HazardId(String);

impl TryFrom<String> for HazardId {
    type Error = Unknown;

    fn try_from(id: String) -> Result<HazardId, Unknown> {
        known("hazard", &id, HAZARDS.iter().map(|hazard| hazard.id))?;
        Ok(HazardId(id))
    }
}

#[derive(Deserialize)]
#[serde(try_from = "Pattern")]
struct ModuleName(String);

impl TryFrom<Pattern> for ModuleName {
    type Error = &'static str;

    fn try_from(name: Pattern) -> Result<ModuleName, Self::Error> {
        if name.contains(['/', '\\']) {
            return Err("give the file's name without its folder");
        }
        Ok(ModuleName(name.to_string()))
    }
}

fn suppression(item: Item<'_>) -> item::Result<Suppression> {
    // A plain id is short for a table with just that.
    if item.is_string() {
        return Ok(Suppression { id: Some(item.read::<HazardId>()?.0), ..Suppression::default() });
    }
    let Suppress { id, kernel, module } = item.read()?;
    if id.is_none() && kernel.is_none() && module.is_none() {
        return Err(item.fault("an entry needs an id, a kernel or a module"));
    }
    Ok(Suppression {
        id: id.map(|id| id.0),
        kernel: kernel.map(|kernel| kernel.to_string()),
        module: module.map(|module| module.0),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(text: impl AsRef<[u8]>) -> Result<Settings, String> {
        Settings::parse(text.as_ref(), Path::new("/here/cltap.toml"), &[])
    }

    #[test]
    fn reads_a_file_as_windows_saves_it() {
        let settings = parsed(
            "\u{feff}max_size = \"1 MiB\"\r\nstall = 0.5\r\n[[suppress]]\r\nkernel = 'blur'\r\n",
        )
        .unwrap();
        assert_eq!((settings.max_size, settings.stall.as_millis()), (1 << 20, 500));
        assert_eq!(
            settings.suppress,
            [Suppression { kernel: Some("blur".into()), ..Suppression::default() }]
        );
    }

    #[test]
    fn reads_utf_16_with_its_mark() {
        let text = "\u{feff}output = 'C:\\größe\\new.cltap'\r\n";
        for order in [u16::to_le_bytes, u16::to_be_bytes] {
            let bytes: Vec<u8> = text.encode_utf16().flat_map(order).collect();
            assert_eq!(parsed(&bytes).unwrap().output, Some(r"C:\größe\new.cltap".into()));
            assert_eq!(
                parsed(&bytes[2..]).unwrap_err(),
                "line 1: this is not UTF-8; save it as that"
            );
        }
        assert!(
            parsed(b"\noutput = 'gr\xf6\xdfe'")
                .unwrap_err()
                .starts_with("line 2: this is not UTF-8")
        );
    }

    #[test]
    fn names_what_pasting_and_editors_leave_behind() {
        for (text, wanted) in [
            ("```toml\nstall = 5\n```\n", "line 1: this is a Markdown code fence"),
            ("stall = 5\r\n  ```\r\n", "line 2: this is a Markdown code fence"),
            ("\nstall\u{a0}= 5", "line 2: column 6 has U+00A0, a no-break space"),
            ("stall = 5\u{200b}", "line 1: column 10 has U+200B, an invisible character"),
            ("stall = 5\rverify = true\r", "line 1: lines end in a bare carriage return"),
            ("# note\rverify = true\r", "line 1: lines end in a bare carriage return"),
            ("fix = \u{201c}zero-init\u{201d}", "line 1: column 7 has U+201C, a curly quote"),
            ("max\u{2013}size = '1G'", "line 1: column 4 has U+2013, a typographic dash"),
            (r#"output = "C:\Users\me""#, "put a Windows path in single quotes"),
            (r#"output = "C:\temp\new""#, "put a Windows path in single quotes"),
            // Only the fault is named, and not what a string or a comment may hold.
            ("output = 'a\u{a0}b' x # \u{2019}", "line 1: unexpected key or value"),
            ("stall = \x1b[2J", r"\u{1b}"),
        ] {
            let cause = parsed(text).unwrap_err();
            assert!(
                cause.contains(wanted) && !cause.contains(char::is_control),
                "{text:?}: {cause}"
            );
        }
    }

    #[test]
    fn names_the_line_the_cause_and_the_nearest_valid_name() {
        for (text, wanted) in [
            ("\u{feff}\r\nstal = 1", r#"line 2: unknown key "stal"; did you mean "stall"?"#),
            (
                "suppress = [\n'adress-reuse']",
                r#"line 2: suppress: unknown hazard "adress-reuse"; did you mean "address-reuse"?"#,
            ),
            (
                "[[suppress]]\nkernal = 'x'",
                r#"line 2: unknown key "kernal"; did you mean "kernel"?"#,
            ),
            ("[[suppress]]\nmodule = ''", "line 2: module: the text is empty"),
            ("[[suppress]]\nkernel = ' '", "line 2: kernel: the text is empty"),
            ("[[suppress]]\nmodule = '/usr/lib/libx.so'", "line 2: module: give the file's name"),
            ("stall = -1", "line 1: stall: \"-1\" is not a positive number"),
            ("\nstall = 'x", "line 2"),
        ] {
            assert!(parsed(text).unwrap_err().contains(wanted), "{text}: {:?}", parsed(text));
        }
    }
}
