//! Follows programs from their sources to their kernels, and tells what those do with their arguments.

use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::Arc;

use cltap_api::{Kind, Role};
use cltap_model::{Model, Object, ObjectId};
use cltap_trace::{Call, Captured, Content, Data};
use rustc_hash::FxHashMap;

use super::source::{Argument, Fuel, Reading, Unit};

const MAX_HEADER_BYTES: u64 = 16 << 20;
/// A linked program of more units counts as one without a source.
const MAX_UNITS: usize = 256;

/// A unit is read at its first launch.
struct Compiled {
    unit: Unit,
    reading: OnceCell<Option<Reading>>,
}

/// As in [`Captured::Headers`].
type Headers = (Vec<String>, Vec<(String, Content)>);
type Arguments = Rc<[(Argument, Arc<str>)]>;

pub struct Kernels {
    data: Data,
    fuel: Fuel,
    sources: FxHashMap<ObjectId, Rc<str>>,
    built: FxHashMap<ObjectId, Built>,
    /// What notes have told, by the calls that are open.
    headers: FxHashMap<u64, Headers>,
    /// What the driver has told, by the kernel's handle.
    told: FxHashMap<u64, Vec<String>>,
}

#[derive(Default)]
struct Built {
    units: Vec<Rc<Compiled>>,
    /// By the kernel's name.
    arguments: FxHashMap<Arc<str>, Arguments>,
}

impl Kernels {
    pub fn new(data: Data) -> Kernels {
        Kernels {
            data,
            fuel: Fuel::default(),
            sources: FxHashMap::default(),
            built: FxHashMap::default(),
            headers: FxHashMap::default(),
            told: FxHashMap::default(),
        }
    }

    pub fn take_note(&mut self, seq: u64, note: &Captured) {
        match note {
            Captured::Headers { folders, files } => {
                self.headers.insert(seq, (folders.clone(), files.clone()));
            }
            Captured::ArgumentTypes { kernel, types } => {
                _ = self.told.insert(*kernel, types.clone())
            }
            _ => {}
        }
    }

    /// Takes in a call that has returned.
    pub fn take_call(&mut self, model: &Model, call: &Call) {
        let frame = model.frame();
        let programs =
            |name| call.function.param(name).into_iter().flat_map(|at| frame.objects(at));
        let made = frame.returned().filter(|id| id.kind == Kind::Program);
        if let Some(program) = made.filter(|_| call.function.name == "clCreateProgramWithSource") {
            let source: String =
                call.arg("strings").items().filter_map(|part| part.text()).collect();
            self.sources.insert(program, source.replace('\0', "").into());
        } else if let Some(linked) = made.filter(|_| call.function.role == Role::Build) {
            let inputs = programs("input_programs").filter_map(|input| self.built.get(&input));
            let units =
                inputs.flat_map(|input| input.units.iter().cloned()).take(MAX_UNITS).collect();
            self.built.insert(linked, Built { units, ..Built::default() });
        } else if call.function.role == Role::Build
            && let Some(program) = frame.first(Kind::Program)
        {
            let names = call.arg("header_include_names").items();
            let embedded = names.zip(programs("input_headers")).filter_map(|(name, header)| {
                Some((name.text()?.into_owned(), self.sources.get(&header)?.clone()))
            });
            let embedded = embedded.collect();
            let units = Vec::from_iter(self.compiled(program, call, embedded).map(Rc::new));
            self.built.insert(program, Built { units, ..Built::default() });
        }
    }

    fn compiled(
        &mut self,
        program: ObjectId,
        build: &Call,
        embedded: FxHashMap<String, Rc<str>>,
    ) -> Option<Compiled> {
        let (folders, captured) = self.headers.remove(&build.seq).unwrap_or_default();
        let source = self.sources.get(&program)?.clone();
        let mut files = FxHashMap::default();
        for (path, content) in captured {
            self.fuel.spend(usize::try_from(content.size()).ok()?)?;
            let bytes = self.data.bytes(&content, MAX_HEADER_BYTES).ok()?;
            files.insert(path, String::from_utf8_lossy(&bytes).into());
        }
        let options = build.arg("options").text().unwrap_or_default().into_owned();
        let unit = Unit { source, options, embedded, folders, files };
        Some(Compiled { unit, reading: OnceCell::new() })
    }

    /// Also gives words for where that comes from.
    pub fn argument(&mut self, kernel: &Object, index: usize) -> Option<(Argument, Arc<str>)> {
        let name = kernel.kernel()?.name.clone()?;
        let built = self.built.get_mut(&kernel.parent?)?;
        let arguments = built.arguments.entry(name).or_insert_with_key(|name| {
            let in_source = built.units.iter().find_map(|compiled| {
                let read = || Reading::of(&compiled.unit, &self.fuel);
                compiled.reading.get_or_init(read).as_ref()?.arguments(name, &self.fuel)
            });
            // A source that could not be followed may cast what the driver tells of.
            let told = || {
                let types = self.told.get(&kernel.address).filter(|_| built.units.is_empty())?;
                self.fuel.spend(types.iter().map(|text| 8 + text.len()).sum())?;
                Some(types.iter().map(|text| Argument::as_told(text)).collect())
            };
            let all: Vec<_> = in_source.or_else(told).unwrap_or_default();
            let basis = |index| format!("argument {index} of {name}").into();
            all.into_iter().enumerate().map(|(index, one)| (one, basis(index))).collect()
        });
        arguments.get(index).cloned()
    }
}
