//! Lists the workarounds with their explanations, which head their files in the library.

use std::path::Path;
use std::{env, fs};

const FOLDER: &str = "../../icd/src/fixes";

fn main() {
    println!("cargo::rerun-if-changed={FOLDER}");
    let mut fixes = Vec::new();
    for entry in fs::read_dir(FOLDER).expect("the library's sources are there") {
        let path = entry.expect("the folder can be read").path();
        let name = path.file_stem().unwrap_or_default().to_string_lossy().replace('_', "-");
        if name != "mod" && name != "support" {
            let source = fs::read_to_string(if path.is_dir() { path.join("mod.rs") } else { path })
                .expect("a workaround's source");
            let lines = source.lines().map_while(|line| line.strip_prefix("//!"));
            let text: String =
                lines.map(|line| format!("{}\n", line.strip_prefix(' ').unwrap_or(line))).collect();
            let (summary, explanation) =
                text.split_once("\n\n").expect("a summary, then an explanation");
            fixes.push((name, summary.replace('\n', " "), explanation.trim_end().to_owned()));
        }
    }
    fixes.sort();
    let entry = |(name, summary, explanation)| {
        format!("Fix {{ name: {name:?}, summary: {summary:?}, explanation: {explanation:?} }},")
    };
    let code = format!("&[{}]", fixes.into_iter().map(entry).collect::<String>());
    let out = env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    fs::write(Path::new(&out).join("fixes.rs"), code).expect("OUT_DIR is writable");
}
