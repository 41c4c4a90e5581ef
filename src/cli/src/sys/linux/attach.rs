//! The ways into a Linux program.

use std::ffi::{OsStr, OsString};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use anyhow::Result;
use cltap_config::vendors::ICD_FILE_NAME;
use cltap_config::{LOADER_NAME, launcher};

use super::vendors_folder;
use crate::attach::{Loader, Variables, Via, extended};
use crate::library::Unpacked;

pub const LIBRARY_NAME: &str = "libcltap.so";
/// Beside the unpacked library, registers only it. The CUDA toolkit's loader needs the slash.
const VENDORS: &str = "vendors/";
/// Has it under the loader's names.
const DROP_IN: &str = "dropin";

/// The content of the file that registers `library`.
pub fn icd_file(library: &Path) -> Vec<u8> {
    [library.as_os_str().as_encoded_bytes(), b"\n"].concat()
}

/// Completes the folder `draft`, whose library will be at `library`.
pub fn add_ways_in(draft: &Path, library: &Path) -> io::Result<()> {
    fs::create_dir(draft.join(VENDORS))?;
    fs::write(draft.join(VENDORS).join(ICD_FILE_NAME), icd_file(library))?;
    fs::create_dir(draft.join(DROP_IN))?;
    let link = |name| symlink(Path::new("..").join(LIBRARY_NAME), draft.join(DROP_IN).join(name));
    [LOADER_NAME, "libOpenCL.so"].into_iter().try_for_each(link)
}

pub fn has_ways_in(folder: &Path) -> bool {
    folder.join(DROP_IN).join(LOADER_NAME).exists()
        && folder.join(VENDORS).join(ICD_FILE_NAME).exists()
}

/// `auto` is a layer and an ICD at once, and preloaded too if the loader has no layers.
pub fn attach(via: Via, unpacked: &Unpacked) -> Result<Variables> {
    let library = [unpacked.library()];
    let loader = matches!(via, Via::Auto | Via::Dropin).then(Loader::find).flatten();
    let mut variables = Vec::new();
    if matches!(via, Via::Auto | Via::Layer) {
        // ocl-icd cuts this list to its first entry in the environment that children inherit.
        variables.push(extended("OPENCL_LAYERS", &library, true));
    }
    if matches!(via, Via::Auto | Via::Icd) {
        let is_ours = |setting: &OsString| Path::new(setting).parent().is_some_and(has_ways_in);
        let theirs = match env::var_os("OCL_ICD_VENDORS") {
            Some(setting) if is_ours(&setting) => launcher::var(launcher::VENDORS),
            setting => setting,
        };
        // A cache that cannot be written to still has the plain folder.
        let ours = vendors_folder::standing_for(theirs.as_deref(), unpacked)
            .unwrap_or_else(|_| unpacked.folder.join(VENDORS));
        variables.extend(theirs.map(|setting| (launcher::VENDORS.into(), setting)));
        variables.push(("OCL_ICD_VENDORS".into(), ours.into()));
    }
    // LeakSanitizer guesses the size of a library's thread-local block from its address, and crashes
    // on one address in 256. With cltap's allocations, a program may come to have that one.
    let mut sanitizer_options = vec!["intercept_tls_get_addr=0"];
    // An ICD never sees the calls that the loader answers, or crashes in, itself.
    if via == Via::Preload
        || (via == Via::Auto && loader.as_ref().is_some_and(|loader| !loader.has_layers))
    {
        variables.push(extended("LD_PRELOAD", &library, false));
        // A program built with AddressSanitizer would refuse to start behind a preload.
        sanitizer_options.push("verify_asan_link_order=0");
    }
    variables.push(extended("ASAN_OPTIONS", &sanitizer_options, true));
    if via == Via::Dropin {
        variables.push(extended("LD_LIBRARY_PATH", &[unpacked.folder.join(DROP_IN)], true));
        variables.extend(loader.map(|loader| (launcher::LOADER.into(), loader.path.into())));
    }
    Ok(variables)
}

/// The variables under which a loader sees this driver alone; an empty one is to be removed.
pub fn isolate(folder: &Path, library: &OsStr) -> io::Result<Variables> {
    fs::write(folder.join("driver.icd"), icd_file(library.as_ref()))?;
    // The CUDA toolkit's loader needs the trailing slash.
    let only = ("OCL_ICD_VENDORS".into(), folder.join("").into());
    let others = ["OCL_ICD_FILENAMES", "OPENCL_LAYERS"].map(|name| (name.into(), OsString::new()));
    Ok([only].into_iter().chain(others).collect())
}

fn on_path(program: &Path) -> PathBuf {
    let folders =
        env::var_os("PATH").filter(|_| program.components().count() == 1).unwrap_or_default();
    env::split_paths(&folders)
        .map(|folder| folder.join(program))
        .find(|path| path.is_file())
        .unwrap_or(program.into())
}

/// What may have kept the library out of a program, to follow "or", and whether that is certain.
pub fn why_unreached(program: &Path, via: Via) -> (String, bool) {
    let mode = on_path(program).metadata().map_or(0, |metadata| metadata.mode());
    if mode & (libc::S_ISUID | libc::S_ISGID) != 0 {
        return (
            format!("{} is set-user-id, so it ignores cltap's variables", program.display()),
            true,
        );
    }
    let guess = match via {
        Via::Preload => {
            "it opens the loader with dlopen, which bypasses a preload; leave --via out"
        }
        Via::Dropin => "it finds its loader by path, which bypasses a drop-in; leave --via out",
        Via::Layer => "it has its own loader without layers; leave --via out",
        Via::Auto | Via::Icd => {
            "it cleared its environment (as sudo does), or it links a driver directly (try --via preload)"
        }
    };
    (guess.into(), false)
}
