//! Turns callers' addresses into functions, files and lines, where the program's files are at hand.

#[cfg(feature = "pdb")]
mod pdb;

use std::fmt;
use std::fs::Metadata;
use std::path::{Component, Path, PathBuf, Prefix};
use std::sync::Arc;

use addr2line::Loader;
use cltap_trace::note::Module;
use cltap_trace::python::{self, Python};
use rustc_hash::FxHashMap;

use crate::Program;
use crate::program::file_name;
use crate::show::printable;

/// Prints as `draw (render.cpp:212)`, or as much of that as is known. Safe to print.
#[derive(Debug)]
pub struct Place {
    /// Such as `player+0x1a2b`.
    pub in_module: String,
    pub function: Option<String>,
    /// The source file's path and the line.
    pub source: Option<(String, u32)>,
    /// Where the function was inlined, innermost first.
    inlined_at: Vec<Place>,
}

impl From<&Python> for Place {
    fn from(Python { file, line, function, .. }: &Python) -> Place {
        Place {
            in_module: String::new(),
            function: (!function.is_empty()).then(|| printable(function)),
            source: Some((printable(file), *line)),
            inlined_at: Vec::new(),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let source = self.source.as_ref().map(|(path, line)| format!("{}:{line}", file_name(path)));
        let spot = source.as_ref().unwrap_or(&self.in_module);
        match &self.function {
            Some(function) => write!(f, "{function} ({spot})"),
            None => f.write_str(spot),
        }
    }
}

#[derive(Default)]
pub struct Symbols {
    files: FxHashMap<String, Option<DebugInfo>>,
    places: FxHashMap<u64, Option<Arc<Place>>>,
}

impl Symbols {
    /// The place of the call that returns to `caller`.
    pub fn place(&mut self, program: &Program, caller: u64) -> Option<Arc<Place>> {
        const MAX_PLACES: usize = 1 << 18;
        if self.places.len() == MAX_PLACES {
            self.places.clear();
        }
        let find = || {
            if let Some(line) = program.python_line(caller) {
                return Some(Arc::new(line.into()));
            }
            let module = program.module_at(caller)?;
            let file =
                self.files.entry(module.path.clone()).or_insert_with(|| DebugInfo::load(module));
            let offset = python::address_of(caller).wrapping_sub(module.bias);
            let in_module = format!("{}+{offset:#x}", file_name(&module.path));
            // The byte before a return address is in the call itself.
            let frames = file.as_ref().map(|file| file.frames(offset.wrapping_sub(1)));
            let place = |(function, source), inlined_at| Place {
                in_module: in_module.clone(),
                function,
                source,
                inlined_at,
            };
            let mut frames = frames.into_iter().flatten();
            let innermost = frames.next().unwrap_or_default();
            Some(Arc::new(place(innermost, frames.map(|outer| place(outer, Vec::new())).collect())))
        };
        self.places.entry(caller).or_insert_with(find).clone()
    }

    /// The frames of a call's noted stack, inlined ones too, innermost first. Safe to print.
    pub fn stack(&mut self, program: &Program, number: u32) -> Vec<String> {
        let mut frames = Vec::new();
        for &address in program.stacks.get(&number).into_iter().flatten() {
            match self.place(program, address) {
                Some(place) => frames.extend(
                    std::iter::once(&*place).chain(&place.inlined_at).map(Place::to_string),
                ),
                None if python::line_of(address).is_some() => {
                    frames.push("a line of Python".into())
                }
                None => frames.push(format!("{address:#x}")),
            }
        }
        frames
    }
}

/// What a module's file tells of its code.
struct DebugInfo {
    file: Loader,
    #[cfg(feature = "pdb")]
    pdb: Option<pdb::Pdb>,
}

impl DebugInfo {
    fn load(module: &Module) -> Option<DebugInfo> {
        let path = find_file(module)?;
        Some(DebugInfo {
            file: Loader::new(&path).ok()?,
            #[cfg(feature = "pdb")]
            pdb: pdb::Pdb::of(&path),
        })
    }

    fn frames(&self, offset: u64) -> Vec<Frame> {
        #[cfg(feature = "pdb")]
        if let Some(frames) = self.pdb.as_ref().and_then(|pdb| pdb.look_up(offset)) {
            return frames;
        }
        look_up(&self.file, self.file.relative_address_base().wrapping_add(offset))
    }
}

/// The module's file, or else a copy in the current folder. A rebuilt one would give wrong lines.
fn find_file(module: &Module) -> Option<PathBuf> {
    const SECOND: u64 = 1_000_000_000;
    let recorded = module.file();
    // A copy from another machine may have lost the fraction of its time.
    let (path, unit) = match local_file(&recorded) {
        Some(_) => (recorded, 1),
        None => (file_name(&module.path).into(), SECOND),
    };
    let (size, modified_ns) = Module::stamp(&local_file(&path)?);
    (size == module.file_size && modified_ns / unit == module.modified_ns / unit).then_some(path)
}

/// A stranger's trace may name any path: a pipe, or a server that Windows would log in to.
fn local_file(path: &Path) -> Option<Metadata> {
    let is_local = match path.components().next()? {
        Component::Prefix(prefix) => {
            matches!(prefix.kind(), Prefix::Disk(_) | Prefix::VerbatimDisk(_))
        }
        // On Windows, `\??\UNC\server` starts like this too.
        Component::RootDir => path.is_absolute(),
        _ => true,
    };
    is_local.then(|| path.metadata().ok().filter(Metadata::is_file))?
}

/// A function's name, and a file and line in it.
type Frame = (Option<String>, Option<(String, u32)>);

/// The frames at an address: inlined ones, then the function that has the code.
fn look_up(file: &Loader, address: u64) -> Vec<Frame> {
    let mut found = file.find_frames(address).ok();
    let describe = |frame: addr2line::Frame<'_, _>| {
        let function =
            frame.function.and_then(|name| name.demangle().ok().map(|name| printable(&name)));
        (function, frame.location.and_then(|at| Some((printable(at.file?), at.line?))))
    };
    let mut frames: Vec<Frame> =
        std::iter::from_fn(|| found.as_mut()?.next().ok()?).map(describe).collect();
    let symbol = || {
        // A stripped ELF file lists only exported functions, and the nearest may not be the right
        // one. A PE file's exports are not among its symbols, but its sections may be.
        let has = |section: &[u8]| file.get_section_range(section).is_some();
        let name = file
            .find_symbol(address)
            .filter(|name| (has(b".symtab") || !has(b".dynsym")) && !name.starts_with('.'));
        name.map(|name| printable(&addr2line::demangle_auto(name.into(), None)))
    };
    let (function, source) = frames.pop().unwrap_or_default();
    frames.push((function.or_else(symbol), source));
    frames
}
