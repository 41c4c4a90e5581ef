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
            let (function, source) =
                file.as_ref().map(|file| look_up(file, offset.wrapping_sub(1))).unwrap_or_default();
            Some(Arc::new(Place { in_module, function, source }))
        };
        self.places.entry(caller).or_insert_with(find).clone()
    }
}

/// A rebuilt file would give wrong lines, and a stranger's trace may name any path.
fn load(module: &Module) -> Option<Loader> {
    let metadata = std::fs::metadata(&module.path).ok().filter(std::fs::Metadata::is_file)?;
    (Module::stamp(&metadata) == (module.file_size, module.modified_ns))
        .then(|| Loader::new(&module.path).ok())?
}

fn look_up(file: &Loader, address: u64) -> (Option<String>, Option<(String, u32)>) {
    let frame = file.find_frames(address).ok().and_then(|mut frames| frames.next().ok()?);
    let (function, location) =
        frame.map(|frame| (frame.function, frame.location)).unwrap_or_default();
    let function = function.and_then(|name| name.demangle().ok().map(|name| printable(&name)));
    let source = location.and_then(|location| Some((printable(location.file?), location.line?)));
    // A stripped file lists only exported functions, and the nearest may not be the right one.
    let symbol =
        || file.find_symbol(address).filter(|_| file.get_section_range(b".symtab").is_some());
    (
        function.or_else(|| {
            symbol().map(|name| printable(&addr2line::demangle_auto(name.into(), None)))
        }),
        source,
    )
}
