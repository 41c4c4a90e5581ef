//! Whose a file is, and which frame of a stack is the place of its call.

use std::hash::BuildHasher;
use std::path::Path;

use rustc_hash::FxBuildHasher;

/// A folder with more entries is no folder of packages, and would be slow to read.
const MAX_ENTRIES: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    User,
    /// Source that came as a string: the user's after `python -c`, and otherwise generated.
    Text,
    /// With a hash of the package's name.
    Package(u64),
    /// A script in an installation's `bin`, which may do no more than start a package.
    Launcher,
    /// The standard library, or generated code.
    Plumbing,
}

impl Origin {
    /// Of the file with this path or name, under Python 3.`minor`.
    pub fn of(file: &str, minor: u8) -> Origin {
        if file == "<string>" || file == "<script>" {
            return Origin::Text;
        }
        if file.is_empty() || file.starts_with('<') {
            let is_typed = ["<stdin", "<python-input", "<ipython-input", "<console", "<input"];
            let is_typed = is_typed.iter().any(|start| file.starts_with(start));
            return if is_typed { Origin::User } else { Origin::Plumbing };
        }
        let is_standard = ["lib", "lib64"].iter().any(|lib| {
            file.contains(&format!("/{lib}/python3.{minor}/"))
                || file.contains(&format!("/{lib}/python3{minor}.zip/"))
        });
        match package_of(Path::new(file)) {
            Some(package) => Origin::Package(package),
            None if is_standard => Origin::Plumbing,
            None if is_launcher(Path::new(file), minor) => Origin::Launcher,
            None => Origin::User,
        }
    }
}

/// The installed package that has this module or library.
pub fn package_of(file: &Path) -> Option<u64> {
    let is_for_packages =
        |folder: &Path| folder.ends_with("site-packages") || folder.ends_with("dist-packages");
    let in_usual_place = file.ancestors().find(|top| top.parent().is_some_and(is_for_packages));
    let top = in_usual_place.or_else(|| package_elsewhere(file))?;
    // `name`, `name.py`, `name.libs` and `name.cpython-311.so` are one package.
    let name = top.file_name()?.as_encoded_bytes().split(|&byte| byte == b'.').next();
    Some(FxBuildHasher.hash_one(name))
}

/// `pip install --target` puts a package anywhere, with its `.dist-info` beside it.
fn package_elsewhere(file: &Path) -> Option<&Path> {
    let folders = file.ancestors().skip(1);
    let top = folders.filter(|folder| folder.join("__init__.py").exists()).last()?;
    let start = format!("{}-", top.file_name()?.to_str()?.to_lowercase());
    let mut beside = top.parent()?.read_dir().ok()?.take(MAX_ENTRIES).flatten();
    let is_its_record = |entry: std::fs::DirEntry| {
        let name = entry.file_name().to_string_lossy().to_lowercase();
        name.starts_with(&start) && name.ends_with(".dist-info")
    };
    beside.any(is_its_record).then_some(top)
}

/// Whether it lies in the `bin` of an installation.
fn is_launcher(file: &Path, minor: u8) -> bool {
    let prefix = file.parent().filter(|folder| folder.ends_with("bin")).and_then(Path::parent);
    prefix.is_some_and(|prefix| prefix.join(format!("lib/python3.{minor}")).is_dir())
}

/// The position of a call's place among frames that are innermost first. `binding` gives the
/// package whose native code made the call.
pub fn place(frames: &[Origin], binding: impl FnOnce() -> Option<u64>) -> Option<usize> {
    let first = |wanted| frames.iter().position(|&origin| origin == wanted);
    if let Some(users) = first(Origin::User) {
        return Some(users);
    }
    // `multiprocessing` starts its workers by `python -c` too, and goes straight to its own module.
    if *frames.last()? == Origin::Text && !frames.ends_with(&[Origin::Plumbing, Origin::Text]) {
        return first(Origin::Text);
    }
    // An installed program: the line that called into the binding says most.
    let binding = binding().map(Origin::Package);
    let beyond = frames.iter().rposition(|&origin| Some(origin) == binding).map_or(0, |at| at + 1);
    let package_from =
        |start| (start..frames.len()).find(|&at| matches!(frames[at], Origin::Package(_)));
    let is_script = |&at: &usize| matches!(frames[at], Origin::Text | Origin::Launcher);
    package_from(beyond)
        .or_else(|| (beyond..frames.len()).find(is_script))
        .or_else(|| package_from(0))
        .or(Some(0))
}

#[cfg(test)]
mod tests {
    use super::Origin::*;
    use super::*;

    #[test]
    fn files_are_told_apart() {
        let package = |file| package_of(Path::new(file)).map(Package).unwrap();
        let pyopencl = package("/usr/lib/python3/dist-packages/pyopencl/_cl.cpython-312.so");
        for (file, origin) in [
            ("/home/a/script.py", User),
            ("/home/a/my-site-packages/script.py", User),
            ("/no such place/bin/tool", User),
            ("<stdin>", User),
            ("<python-input-3>", User),
            ("<string>", Text),
            ("<frozen runpy>", Plumbing),
            ("<pyopencl invoker for 'sum'>", Plumbing),
            ("/opt/conda/lib/python3.12/threading.py", Plumbing),
            ("/usr/lib64/python312.zip/json/decoder.py", Plumbing),
            ("/home/a/.venv/lib/python3.12/site-packages/pyopencl/array.py", pyopencl),
            ("/opt/lib/python3.12/site-packages/pyopencl.libs/libOpenCL.so", pyopencl),
        ] {
            assert_eq!(Origin::of(file, 12), origin, "{file}");
        }
        assert_ne!(package("/lib/site-packages/six.py"), pyopencl);
    }

    #[test]
    fn the_place_is_the_users_line_or_else_the_call_into_the_binding() {
        let [binding, helper, program] = [1, 2, 3].map(Package);
        for (frames, expected) in [
            (&[binding, Plumbing, User, program, User][..], Some(2)),
            (&[binding, Text, User, Text], Some(2)),
            (&[binding, program, Text, Text], Some(2)),
            (&[binding, helper, binding, Text, program, helper, Plumbing], Some(4)),
            (&[program, helper, program, Plumbing], Some(0)),
            (&[binding, Text, Plumbing], Some(1)),
            (&[binding, program, Plumbing, Text], Some(1)),
            (&[binding, Plumbing, Text], Some(2)),
            (&[binding, Launcher], Some(1)),
            (&[binding, program, Launcher], Some(1)),
            (&[Plumbing, binding, binding, Plumbing], Some(1)),
            (&[Plumbing, Plumbing], Some(0)),
            (&[], None),
        ] {
            assert_eq!(place(frames, || Some(1)), expected, "{frames:?}");
        }
    }
}
