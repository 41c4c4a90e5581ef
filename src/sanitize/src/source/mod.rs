//! From a program's source and options to preprocessed text.

mod clang;
mod macros;
mod options;
mod text;

use std::collections::BTreeMap;
use std::path::{Component, Path};
use std::{fs, io};

pub(crate) use clang::Run;
pub use clang::{Clang, first_error};
use cltap_trace::private;
use cltap_trace::sanitized::Gap;
pub use macros::Macros;
use macros::Names;
use options::Options;
pub use options::definitions_in;
pub use text::Text;

const MAX_HEADER_BYTES: u64 = 64 << 20;

/// What one call of `clBuildProgram` or `clCompileProgram` compiles.
pub struct Source {
    /// What places in it are to carry.
    pub ticket: u64,
    pub text: Vec<u8>,
    pub options: String,
    /// The names and texts of the headers that are given as programs.
    pub headers: Vec<(String, Vec<u8>)>,
}

impl Source {
    /// Whether it may read files, which can change once the build is over.
    pub fn may_include_files(&self) -> bool {
        let has_word = |text: &[u8]| text.windows(7).any(|word| word == b"include");
        has_word(&self.text) || has_word(self.options.as_bytes())
    }

    /// Sources with the same such options can share their [`Macros`].
    pub fn options_for_driver(&self) -> String {
        Options::parse(&self.options).for_driver.join(" ")
    }
}

/// What parsing must know of a device.
pub struct Device {
    pub address_bits: u32,
    pub has_doubles: bool,
    pub is_nvidia: bool,
}

/// Expands the source with the answers that the device's own compiler gives to each `#if`.
///
/// `kernel_names` builds a source on the device with some options, and gives its
/// `CL_PROGRAM_KERNEL_NAMES`.
pub fn preprocess(
    clang: &Clang,
    source: &Source,
    device: &Device,
    macros: &mut Macros,
    kernel_names: impl Fn(&str, &str) -> Result<String, Gap>,
) -> Result<Text, Gap> {
    let options = Options::parse(&source.options);
    let run = Run::new(clang)?;
    let headers = run.folder().join("headers");
    write_headers(&source.headers, &headers).map_err(clang::trouble)?;
    let main = String::from_utf8_lossy(&source.text).into_owned();
    let mut names = Names::default();
    names.scan_definitions(&options.definitions);
    names.scan(&main);
    if options.standard == "CL3.0" {
        names.add(macros::GENERIC_POINTERS);
    }
    let ask = |probe: &str| kernel_names(probe, &options.for_driver.join(" "));
    macros.learn(&names, &options.definitions, ask)?;

    // Each header may test further names, whose answers may lead to further headers.
    let (mut files, opened) = (BTreeMap::new(), run.folder().join("opened"));
    loop {
        let mut arguments = options.for_parser();
        arguments.extend(["-E", "-H", "-undef", "-cl-no-stdinc", "-nostdinc"].map(String::from));
        arguments.extend(["-I".into(), headers.to_string_lossy().into()]);
        arguments.extend(["-MD", "-MV", "-MF", &opened.to_string_lossy()].map(String::from));
        arguments.extend(options.for_preprocessor());
        let prelude = macros.prelude(&names, &options.definitions);
        let output = run.with_prelude(&prelude, &arguments, &source.text)?;
        let mut text = Text::from_output(&output.bytes)?;
        for file in
            text::included_files(&output.log).filter(|file| Path::new(file) != run.prelude())
        {
            files.entry(file).or_insert_with_key(|file| {
                let is_plain =
                    fs::metadata(file).is_ok_and(|it| it.is_file() && it.len() < MAX_HEADER_BYTES);
                let bytes = is_plain.then(|| fs::read(file).ok()).flatten().unwrap_or_default();
                let content = String::from_utf8_lossy(&bytes).into_owned();
                names.scan(&content);
                content
            });
        }
        macros.learn(&names, &options.definitions, ask)?;
        if macros.prelude(&names, &options.definitions) == prelude {
            output.error.map_or(Ok(()), Err)?;
            // Only the lines of a file that clang has read may go into findings.
            let opened = options::split(&fs::read_to_string(&opened).unwrap_or_default());
            let tidy = |name: &str| name.replace('\\', "/").trim_start_matches("./").to_owned();
            files.retain(|file, _| opened.iter().any(|one| tidy(one) == tidy(file)));
            text.take_originals(source.ticket, main, files, &headers);
            text.has_generic_pointers = options.standard == "CL2.0"
                || (options.standard == "CL3.0" && macros.has(macros::GENERIC_POINTERS));
            text.for_parser = parser_arguments(&text, &options, device);
            text.options = options.for_twin();
            return Ok(text);
        }
    }
}

fn write_headers(headers: &[(String, Vec<u8>)], folder: &Path) -> io::Result<()> {
    // Of two with one name, the first counts.
    for (name, text) in headers.iter().rev() {
        let stays_inside = |part| matches!(part, Component::Normal(_) | Component::CurDir);
        if !Path::new(name).components().all(stays_inside) {
            return Err(io::Error::other(format!("the header's name {name:?} is not a plain one")));
        }
        let path = folder.join(name);
        private::folders(path.parent().unwrap_or(folder))?;
        fs::write(path, text)?;
    }
    Ok(())
}

fn parser_arguments(text: &Text, options: &Options, device: &Device) -> Vec<String> {
    let code = &text.code;
    // Only NVIDIA's target knows the operands of its inline assembly.
    let target = match device.address_bits {
        32 => "spir",
        _ if device.is_nvidia && code.contains("asm") => "nvptx64-nvidia-nvcl",
        _ => "spir64",
    };
    let mut extensions = "-cl-ext=+all".to_owned();
    if !device.has_doubles {
        extensions += ",-cl_khr_fp64,-__opencl_c_fp64";
    }
    if !text.has_generic_pointers {
        extensions += ",-__opencl_c_generic_address_space,-__opencl_c_pipes";
        extensions += ",-__opencl_c_device_enqueue";
    }
    let mut arguments = options.for_parser();
    arguments.extend(["-target".into(), target.into(), "-Xclang".into(), extensions]);
    // Its value makes no difference to types.
    arguments.push("-D__OPENCL_VERSION__=300".into());
    // The whole header is slow, and only it has the vendors' functions.
    if code.contains("intel_") || code.contains("arm_") {
        arguments.extend(["-cl-no-stdinc", "-include", "opencl-c.h"].map(String::from));
    }
    arguments
}
