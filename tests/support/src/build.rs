//! Compiles the C programs and the quirk driver on demand.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::SystemTime;

pub const POCL: &str = "libpocl.so.2";

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

/// The folder of the executables that cargo built with the running test.
pub fn target() -> PathBuf {
    std::env::current_exe().unwrap().ancestors().nth(2).unwrap().into()
}

pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = entries
        .flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] })
        .collect();
    files.sort();
    files
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}

/// A file that `make` writes, once for all tests until one of `sources` or a C header changes.
pub fn built(name: &str, sources: &[PathBuf], make: impl FnOnce(&Path)) -> String {
    static HEADERS: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
        let files = ["tests/programs", "tests/quirk"]
            .into_iter()
            .flat_map(|folder| files_under(&repository().join(folder)));
        files.filter(|path| path.extension().is_some_and(|extension| extension == "h")).collect()
    });
    let path = target().join("test-programs").join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let lock = File::create(path.with_extension("lock")).unwrap();
    lock.lock().unwrap();
    if modified(&path).is_none_or(|built| {
        sources.iter().chain(&*HEADERS).any(|source| modified(source) > Some(built))
    }) {
        let draft = path.with_extension("draft");
        make(&draft);
        fs::rename(draft, &path).unwrap();
    }
    path.to_str().unwrap().into()
}

fn compile(name: &str, sources: &[PathBuf], flags: &str) -> String {
    built(name, sources, |output| {
        let mut cc = Command::new("cc");
        cc.args(["-std=c11", "-g", "-O1", "-Wall", "-Wextra", "-Werror", "-o"])
            .arg(output)
            .args(sources);
        let result = cc.args(flags.split_whitespace()).output().expect("cc is installed");
        assert!(result.status.success(), "{}", String::from_utf8_lossy(&result.stderr));
    })
}

/// The executable of `tests/programs/NAME.c`, such as `legal/user_event_gate`.
pub fn program(name: &str) -> String {
    let source = repository().join(format!("tests/programs/{name}.c"));
    let text = fs::read_to_string(&source).unwrap_or_else(|error| panic!("{name}: {error}"));
    let libraries = text.lines().find_map(|line| line.strip_prefix("// libs:")).unwrap_or_default();
    compile(name, &[source], &format!("{libraries} -lOpenCL -lpthread -ldl"))
}

pub fn quirk_driver() -> String {
    let mut sources = files_under(&repository().join("tests/quirk"));
    sources.retain(|path| path.extension().is_some_and(|extension| extension == "c"));
    compile("libquirk.so", &sources, "-shared -fPIC -ldl -lpthread")
}
