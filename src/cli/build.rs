//! Builds the library that the command carries, since `cargo install` ships only executables.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

fn main() {
    let variable = |name| env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"));
    let (out, target) = (PathBuf::from(variable("OUT_DIR")), variable("TARGET"));
    let (profile, folder) =
        if variable("PROFILE") == "release" { ("library", "library") } else { ("dev", "debug") };
    // The outer build has locked its own folder. One beside it is shared by all such builds.
    let target_dir =
        out.ancestors().nth(4).expect("OUT_DIR is deep in the target folder").join("embedded");
    // `.cargo/config.toml` sets this flag and says why. It does not apply under `cargo install --git`
    // or with `RUSTFLAGS` set, so the flag is repeated here.
    let inherited = variable("CARGO_ENCODED_RUSTFLAGS");
    let mut flags: Vec<&str> = inherited.split_terminator('\x1f').collect();
    if target.contains("windows") {
        flags.push("--cfg=windows_slim_errors");
    }
    let status = Command::new(variable("CARGO"))
        .args([
            "build",
            "--package",
            "cltap-icd",
            "--profile",
            profile,
            "--target",
            &target,
            "--target-dir",
        ])
        .arg(&target_dir)
        .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"))
        // Under `cargo clippy`, this would lint the library instead of just building it.
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .stdout(std::io::stderr())
        .status()
        .expect("cargo runs");
    assert!(status.success(), "the library does not build");

    let built = target_dir.join(&target).join(folder);
    let name = if target.contains("windows") { "cltap.dll" } else { "libcltap.so" };
    let library = fs::read(built.join(name)).expect("the library was built");
    println!("cargo::rustc-env=CLTAP_LIBRARY_HASH={:032x}", xxhash_rust::xxh3::xxh3_128(&library));
    fs::write(out.join("library"), library).expect("OUT_DIR is writable");
    for source in [
        "../../icd",
        "../api",
        "../trace/src",
        "../model/src",
        "../hazards",
        "../config",
        "../sanitize",
        "../../Cargo.lock",
        "../../Cargo.toml",
    ] {
        println!("cargo::rerun-if-changed={source}");
    }
}
