//! Reads `cltap.toml`.

use std::fs;
use std::path::Path;

use cltap_hazards::{HAZARDS, Suppression};
use toml::de::DeTable;

use crate::item::{self, Fault, Item};
use crate::{Error, KEYS, Settings, known, sections, typos};

pub fn read(path: &Path, settings: &mut Settings) -> Result<(), Error> {
    let mut read = || {
        let absolute = std::path::absolute(path).map_err(|error| error.to_string())?;
        let bytes = fs::read(path).map_err(|error| error.to_string())?;
        apply(&bytes, absolute.parent().unwrap_or(&absolute), settings)?;
        settings.file = Some(absolute);
        Ok(())
    };
    read().map_err(|cause| Error { source_name: path.display().to_string(), cause })
}

fn apply(bytes: &[u8], folder: &Path, settings: &mut Settings) -> Result<(), String> {
    // This heeds a byte order mark: Windows PowerShell's `>` writes UTF-16.
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    let located = |Fault { offset, cause }| {
        let line = 1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
        format!("line {line}: {cause}")
    };
    if let Some(offset) = text.find(|c| c == '\0' || is_malformed && c == '\u{fffd}') {
        return Err(located(Fault { offset, cause: "this is not UTF-8; save it as that".into() }));
    }
    let table = DeTable::parse(&text).map_err(|error| located(typos::explain(&text, &error)))?;
    let take = |item: Item<'_>| {
        match item.which(KEYS.iter().chain(sections::NAMES).chain(&["suppress"]).copied())? {
            "suppress" => {
                settings.suppress =
                    item.list().into_iter().map(suppression).collect::<Result<_, _>>()?
            }
            name if sections::NAMES.contains(&name) => {
                settings.sections.read(name, item, folder)?
            }
            "output" => settings.output = Some(item.path()?),
            key => settings.set(key, item.as_flag()?.as_ref()).map_err(|e| item.fault(e))?,
        }
        Ok(())
    };
    item::items_of(table.get_ref()).into_iter().try_for_each(take).map_err(located)
}

fn suppression(item: Item<'_>) -> item::Result<Suppression> {
    let id = |item: Item<'_>| {
        let id = known("hazard", &item.text()?, HAZARDS.iter().map(|hazard| hazard.id));
        id.map(String::from).map_err(|unknown| item.fault(unknown))
    };
    // A plain id is short for a table with just that.
    if item.as_str().is_some() {
        return Ok(Suppression { id: Some(id(item)?), ..Suppression::default() });
    }
    let fields = item.fields(["id", "kernel", "module"].into_iter())?;
    if fields.all().is_empty() {
        return Err(item.fault("an entry needs an id, a kernel or a module"));
    }
    let module = fields.pattern("module")?;
    if module.as_ref().is_some_and(|name| name.contains(['/', '\\'])) {
        return Err(fields.require("module")?.fault("give the file's name without its folder"));
    }
    Ok(Suppression {
        id: fields.get("id").map(id).transpose()?,
        kernel: fields.pattern("kernel")?,
        module,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sections::{LocalSize, Replacement};

    const SECTIONS: &str = "\
        [[local_size]]\nkernel = 'blur*'\nsize = [8, 0x10]\n[[local_size]]\nsize = 'auto'\n\
        [replace-source]\ncontains = 'blur'\nfile = 'blur.cl'\n\
        [override-info]\nCL_DEVICE_NAME = 'x'\nCL_DEVICE_IMAGE_SUPPORT = true\n\
        CL_DEVICE_TYPE = 'CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_DEFAULT'\n\
        [pad-buffers]\nbytes = '1KiB'\n[build-options]\nadd = ['-w', '-DA']\n";

    fn parsed(text: impl AsRef<[u8]>) -> Result<Settings, String> {
        let mut settings = Settings::default();
        apply(text.as_ref(), Path::new("/here"), &mut settings).map(|()| settings)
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
            ("[replace-source]\ncontains = 'x'\nfile = \"a\\blur.cl\"", "line 3: file: "),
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
    fn reads_the_sections_of_workarounds() {
        let sections = parsed(SECTIONS).unwrap().sections;
        let rule =
            |kernel: &str, size: &[usize]| LocalSize { kernel: kernel.into(), size: size.into() };
        assert_eq!(sections.local_size, [rule("blur*", &[8, 16]), rule("*", &[])]);
        let file = Replacement::File("/here/blur.cl".into());
        assert_eq!(sections.replace_source[0].replacement, file);
        let answers = [
            (0x102B, b"x\0".into()),
            (0x1016, 1_u32.to_ne_bytes().into()),
            (0x1000, 5_u64.to_ne_bytes().into()),
        ];
        assert_eq!(sections.override_info[0].answers, answers);
        assert_eq!((sections.padding, &*sections.build_options[0].add), (Some(1024), "-w -DA"));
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
            ("[device-filter]\nhide = ['gpu', '']", "line 2: hide: the text is empty"),
            ("[build-options]\ncontains = ''\nadd = '-w'", "line 2: contains: the text is empty"),
            ("[local-size]\nkernel = ''\nsize = 1", "line 2: kernel: the text is empty"),
            ("[override-info]\ndevice = ''", "line 2: device: the text is empty"),
            ("[device-filter]", "line 1: device-filter: the section needs"),
            ("stall = -1", "line 1: stall: \"-1\" is not a positive number"),
            ("\nstall = 'x", "line 2"),
            ("fix = ['zero-int']", r#"did you mean "zero-init"?"#),
            ("[device-filters]", r#"did you mean "device-filter"?"#),
            ("[override-info]\ncl_device_name = ''", r#"did you mean "CL_DEVICE_NAME"?"#),
            ("[override-info]\nCL_DEVICE_NAME = 1", "line 2: CL_DEVICE_NAME: expected a string"),
            ("[override-info]\nCL_DEVICE_TYPE = 'gpu'", r#"did you mean "CL_DEVICE_TYPE_GPU"?"#),
            ("[override-info]\nCL_DEVICE_VENDOR_ID = 0x100000000", "too large"),
            ("[[local-size]]\nsize = 1\n[[local-size]]", "line 3: local-size: the key \"size\""),
            ("[local-size]\nsize = [8, 0]", "line 2: size: expected \"auto\""),
            ("[replace-source]\ncontains = 'x'", "line 1: replace-source: an entry needs"),
        ] {
            assert!(parsed(text).unwrap_err().contains(wanted), "{text}: {:?}", parsed(text));
        }
    }

    #[test]
    fn a_damaged_file_is_read_or_refused_with_a_line() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..300 {
            let mut text = SECTIONS.as_bytes().to_vec();
            let at = random.usize(..text.len());
            text[at] = *random.choice(b"[]='\n-9x.,").unwrap();
            if let Err(cause) = parsed(text) {
                assert!(cause.contains("line "), "{cause}");
            }
        }
    }
}
