//! Turns callers' addresses into functions, files and lines, where the program's files are at hand.

use std::fmt;
use std::sync::Arc;

use addr2line::Loader;
use cltap_trace::note::Module;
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
    files: FxHashMap<String, Option<Loader>>,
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
            let module = program.module_at(caller)?;
            let file = self.files.entry(module.path.clone()).or_insert_with(|| load(module));
            let offset = caller.wrapping_sub(module.bias);
            let in_module = format!("{}+{offset:#x}", file_name(&module.path));
            // The byte before a return address is in the call itself.
            let frames = file.as_ref().map(|file| {
                look_up(file, file.relative_address_base().wrapping_add(offset).wrapping_sub(1))
            });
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
                None => frames.push(format!("{address:#x}")),
            }
        }
        frames
    }
}

/// A rebuilt file would give wrong lines, and a stranger's trace may name any path.
fn load(module: &Module) -> Option<Loader> {
    let file = module.file();
    let metadata = std::fs::metadata(&file).ok().filter(std::fs::Metadata::is_file)?;
    (Module::stamp(&metadata) == (module.file_size, module.modified_ns))
        .then(|| Loader::new(&file).ok())?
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
    // A stripped file lists only exported functions, and the nearest may not be the right one.
    let symbol = || {
        let name =
            file.find_symbol(address).filter(|_| file.get_section_range(b".symtab").is_some());
        name.map(|name| printable(&addr2line::demangle_auto(name.into(), None)))
    };
    let (function, source) = frames.pop().unwrap_or_default();
    frames.push((function.or_else(symbol), source));
    frames
}
