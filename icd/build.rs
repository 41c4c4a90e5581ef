//! Link options that the ways of attaching rely on.

use std::env;
use std::path::Path;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=versions.map");
    println!("cargo::rustc-check-cfg=cfg(symbol_versions)");
    if env::var("CARGO_CFG_TARGET_OS").as_deref() != Ok("linux") {
        return;
    }
    // Loaders unload an ICD that reports no platform, and ours has patched the others by then.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-Bsymbolic-functions");
    // Only lld takes a version script beside rustc's own. Without versions, a drop-in still works,
    // but the dynamic linker prints warnings.
    if links_with_lld() == Some(true) {
        println!("cargo::rustc-cfg=symbol_versions");
        println!(
            "cargo::rustc-cdylib-link-arg=-Wl,--version-script={}/versions.map",
            env!("CARGO_MANIFEST_DIR")
        );
    }
}

fn links_with_lld() -> Option<bool> {
    let target = env::var("TARGET").ok().filter(|target| target == "x86_64-unknown-linux-gnu")?;
    let sysroot = Command::new(env::var_os("RUSTC")?).arg("--print=sysroot").output().ok()?.stdout;
    let tools = Path::new(str::from_utf8(&sysroot).ok()?.trim()).join("lib/rustlib").join(target);
    Some(tools.join("bin/gcc-ld/ld.lld").exists())
}
