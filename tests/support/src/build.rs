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

/// The folder of the executables that cargo built with the running test or benchmark.
pub fn target() -> PathBuf {
    let this = std::env::current_exe().unwrap();
    this.ancestors().skip(1).find(|folder| !folder.ends_with("deps")).unwrap().into()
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
        let files = ["tests/generator", "tests/loader", "tests/programs", "tests/quirk"]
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

/// Makes `output` by way of a file called `name`: a DLL carries its file's name, which programs
/// that link it then import.
pub fn run_compiler(compiler: &str, name: &str, sources: &[PathBuf], flags: &str, output: &Path) {
    let folder = tempfile::tempdir_in(output.parent().unwrap()).unwrap();
    let named = folder.path().join(Path::new(name).file_name().unwrap());
    let mut cc = Command::new(compiler);
    let standard = if compiler == "c++" { "-std=c++17" } else { "-std=c11" };
    cc.args([standard, "-g", "-O1", "-Wall", "-Wextra", "-Werror", "-o"]).arg(&named).args(sources);
    let result = cc.args(flags.split_whitespace()).output();
    let result = result.unwrap_or_else(|error| panic!("{compiler}: {error}"));
    assert!(result.status.success(), "{}", String::from_utf8_lossy(&result.stderr));
    fs::rename(named, output).unwrap();
}

pub fn compile_with(compiler: &str, name: &str, sources: &[PathBuf], flags: &str) -> String {
    built(name, sources, |output| run_compiler(compiler, name, sources, flags, output))
}

pub fn source_of(program: &str) -> PathBuf {
    repository().join(format!("tests/programs/{program}.c"))
}

/// What a program's `// libs:` line asks for.
pub fn libraries_of(program: &str) -> String {
    let text = fs::read_to_string(source_of(program));
    let text = text.unwrap_or_else(|error| panic!("{program}: {error}"));
    text.lines().find_map(|line| line.strip_prefix("// libs:")).unwrap_or_default().into()
}

/// The executable of `tests/programs/NAME.c`, such as `legal/user_event_gate`.
pub fn program(name: &str) -> String {
    let flags = format!("{} -lOpenCL -lpthread -ldl", libraries_of(name));
    compile_with("cc", name, &[source_of(name)], &flags)
}

/// The quirk driver's C files for `linux` or `windows`.
pub fn quirk_sources(system: &str) -> Vec<PathBuf> {
    let root = repository().join("tests/quirk");
    let mut sources = files_under(&root);
    sources.retain(|path| {
        path.extension().is_some_and(|extension| extension == "c")
            && path.parent().is_some_and(|folder| folder == root || folder.ends_with(system))
    });
    sources
}

pub fn quirk_driver() -> String {
    compile_with("cc", "libquirk.so", &quirk_sources("linux"), "-shared -fPIC -ldl -lpthread")
}
