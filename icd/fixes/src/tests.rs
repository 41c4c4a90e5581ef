//! The workarounds' descriptions, and their sections of `cltap.toml`.

use std::path::Path;

use super::*;

const SECTIONS: &str = "\
    [[local_size]]\nkernel = 'blur*'\nsize = [8, 0x10]\n[[local_size]]\nsize = 'auto'\n\
    [replace-source]\ncontains = 'blur'\nfile = 'blur.cl'\n\
    [override-info]\nCL_DEVICE_NAME = 'x'\nCL_DEVICE_IMAGE_SUPPORT = true\n\
    CL_DEVICE_TYPE = 'CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_DEFAULT'\n\
    [pad-buffers]\nbytes = '1KiB'\n[build-options]\nadd = ['-w', '-DA']\n";

fn parsed(text: impl AsRef<[u8]>) -> Result<Settings, String> {
    Settings::parse(text.as_ref(), Path::new("/here/cltap.toml"), &FIXES)
}

#[test]
fn hazards_name_only_workarounds_that_exist() {
    for hazard in cltap_hazards::HAZARDS {
        for name in hazard.fixes {
            assert!(FIXES.iter().any(|fix| fix.name == *name), "{}: {name}", hazard.id);
        }
    }
}

#[test]
fn reads_the_sections_of_workarounds() {
    let settings = parsed(SECTIONS).unwrap();
    let sizes = settings.section::<local_size::Entry>();
    let sizes: Vec<_> = sizes.iter().map(|entry| (&*entry.kernel, &entry.size[..])).collect();
    assert_eq!(sizes, [("blur*", &[8, 16][..]), ("*", &[][..])]);
    let file = settings.section::<replace_source::Entry>().remove(0).file.unwrap();
    assert_eq!(settings.resolve(&file), Path::new("/here/blur.cl"));
    let answers = [
        (0x102B, b"x\0".into()),
        (0x1016, 1_u32.to_ne_bytes().into()),
        (0x1000, 5_u64.to_ne_bytes().into()),
    ];
    assert_eq!(settings.section::<override_info::Entry>()[0].answers, answers);
    assert_eq!(settings.section::<pad_buffers::Entry>()[0].bytes.0, 1024);
    assert_eq!(settings.section::<build_options::Entry>()[0].added_options(), "-w -DA");
}

#[test]
fn one_item_stands_for_a_list_and_a_number_for_a_size() {
    let settings = parsed(
        "pad_buffers.bytes = 64\nlocal-size.size = 4\n\
         [override-info]\nadd_extensions = 'cl_x'\nCL_DEVICE_MAX_WORK_ITEM_SIZES = 2",
    )
    .unwrap();
    assert_eq!(settings.section::<pad_buffers::Entry>()[0].bytes.0, 64);
    assert_eq!(settings.section::<local_size::Entry>()[0].size, [4]);
    let entry = settings.section::<override_info::Entry>().remove(0);
    assert_eq!(entry.add_extensions, ["cl_x"]);
    assert_eq!(entry.answers, [(0x1005, 2_usize.to_ne_bytes().into())]);
}

#[test]
fn names_the_line_the_cause_and_the_nearest_valid_name() {
    for (text, wanted) in [
        ("[device-filter]\nhide = ['gpu', '']", "line 2: hide: the text is empty"),
        ("[device-filter]\nhide = ['gpu',\n1]", "line 3: hide: expected a string, found integer"),
        ("[build-options]\ncontains = ''\nadd = '-w'", "line 2: contains: the text is empty"),
        ("[local-size]\nkernel = ''\nsize = 1", "line 2: kernel: the text is empty"),
        ("[override-info]\ndevice = ''", "line 2: device: the text is empty"),
        ("[device-filter]", "line 1: device-filter: the section needs"),
        ("fix = ['zero-int']", r#"did you mean "zero-init"?"#),
        ("[device-filters]", r#"did you mean "device-filter"?"#),
        ("[override-info]\ncl_device_name = ''", r#"did you mean "CL_DEVICE_NAME"?"#),
        ("[override-info]\nCL_DEVICE_NAME = 1", "line 2: CL_DEVICE_NAME: expected a string"),
        ("[override-info]\nCL_DEVICE_TYPE = 'gpu'", r#"did you mean "CL_DEVICE_TYPE_GPU"?"#),
        ("[override-info]\nCL_DEVICE_VENDOR_ID = 0x100000000", "too large"),
        ("[[local-size]]\nsize = 1\n[[local-size]]", "line 3: local-size: the key \"size\""),
        ("[local-size]\nsize = [8, 0]", "line 2: size: expected \"auto\""),
        ("[pad-buffers]\nbytes = 'many'", "line 2: bytes: expected a size"),
        ("[replace-source]\ncontains = 'x'", "line 1: replace-source: an entry needs"),
        ("[replace-source]\ncontains = 'x'\nfile = \"a\\blur.cl\"", "line 3: file: "),
    ] {
        let cause = parsed(text).unwrap_err();
        assert!(cause.contains(wanted) && !cause.contains(char::is_control), "{text}: {cause}");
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
