//! Folders, permissions and libraries.

use std::env;
use std::ffi::{CStr, CString, OsStr};
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

fn user() -> u32 {
    // SAFETY: no preconditions.
    unsafe { libc::geteuid() }
}

/// The best first. The shared ones are for a user without a home.
pub fn cache_folders() -> Vec<PathBuf> {
    let own = [("XDG_CACHE_HOME", "cltap"), ("HOME", ".cache/cltap"), ("XDG_RUNTIME_DIR", "cltap")];
    let own = own
        .into_iter()
        .filter_map(|(base, folder)| Some(Path::new(&env::var_os(base)?).join(folder)));
    let shared = [env::temp_dir(), "/var/tmp".into(), "/dev/shm".into()];
    own.chain(shared.map(|base| base.join(format!("cltap-{}", user())))).collect()
}

pub const MEMORY_FOLDER: Option<&str> = Some("/dev/shm");

/// Makes sure of a folder that only this user can change, and that libraries can be loaded from.
pub fn private_folder_for_code(path: &Path) -> io::Result<()> {
    if path.as_os_str().as_bytes().iter().any(|byte| b" :;$\n".contains(byte)) {
        return Err(io::Error::other("lists of libraries cannot hold this name"));
    }
    cltap_trace::private::folders(path)?;
    let link = path.symlink_metadata()?;
    let metadata = path.metadata()?;
    if link.uid() != user() || metadata.uid() != user() || metadata.mode() & 0o022 != 0 {
        return Err(io::Error::other("other users can change it"));
    }
    let name = CString::new(path.as_os_str().as_bytes())?;
    let mut system = MaybeUninit::<libc::statvfs>::zeroed();
    // SAFETY: the name is a C string, and zeros are a valid result.
    let flags = unsafe {
        libc::statvfs(name.as_ptr(), system.as_mut_ptr());
        system.assume_init().f_flag
    };
    if flags & libc::ST_NOEXEC != 0 {
        Err(io::Error::other("it is mounted noexec"))
    } else {
        Ok(())
    }
}

/// Makes a folder, and those above it, readable by all whatever the umask.
pub fn public_folder(path: &Path) -> io::Result<()> {
    let missing: Vec<_> = path.ancestors().take_while(|folder| !folder.exists()).collect();
    fs::create_dir_all(path)?;
    missing
        .into_iter()
        .try_for_each(|folder| fs::set_permissions(folder, Permissions::from_mode(0o755)))
}

/// Never leaves half a file, nor changes one that a running program has mapped.
pub fn replace_public_file(path: &Path, content: &[u8]) -> io::Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    draft.write_all(content)?;
    draft.as_file().set_permissions(Permissions::from_mode(0o644))?;
    draft.persist(path).map(drop).map_err(|failure| failure.error)
}

/// Where the dynamic linker finds the loader.
pub fn locate_loader() -> Option<PathBuf> {
    // SAFETY: loaders do nothing until they are called, and `dladdr` gives a C string on success.
    unsafe {
        let library = libloading::Library::new(cltap_config::LOADER_NAME).ok()?;
        let function = *library.get::<*const libc::c_void>("clGetPlatformIDs").ok()?;
        let mut info = MaybeUninit::<libc::Dl_info>::zeroed();
        let found = libc::dladdr(function, info.as_mut_ptr()) != 0;
        let path = found
            .then(|| OsStr::from_bytes(CStr::from_ptr(info.assume_init().dli_fname).to_bytes()))?;
        std::path::absolute(path).ok()
    }
}

/// The function that a program would get which links this library. The library stays loaded.
pub fn linked_symbol(library: &str, name: &str) -> Option<usize> {
    use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};
    // SAFETY: running its initialisers is the purpose, and only an address is taken.
    unsafe {
        std::mem::forget(Library::open(Some(library), RTLD_NOW | RTLD_GLOBAL).ok()?);
        Library::this().get::<usize>(name).ok().map(|symbol| *symbol)
    }
}

pub fn stdout_is_file() -> bool {
    let stdout = std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned().map(fs::File::from);
    stdout.and_then(|file| file.metadata()).is_ok_and(|metadata| metadata.is_file())
}
