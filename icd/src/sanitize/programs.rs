//! What each program was made from.

use std::sync::{Arc, Mutex};

use cltap_api::cl::*;
use cltap_api::{Function, Kind, Role, arg, id};
use cltap_core::call::{Call, Hook, Object, PerProcess, lock, log};
use cltap_core::state::new_ticket;
use cltap_core::state::objects::{self, Tag};
use cltap_sanitize::{Source, Text};
use cltap_trace::sanitized::{Gap, Sanitized};
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_128;

use super::{Sanitizer, contexts, note, twins};

/// How to build a program again.
pub struct Recipe {
    pub compilations: Vec<Arc<Compilation>>,
    /// `None` where one source was built in one step.
    pub link_options: Option<String>,
}

pub struct Compilation {
    pub source: Source,
    /// By device, for a source that includes files: those may be gone by the first launch.
    pub early_texts: FxHashMap<u64, Result<Text, Gap>>,
}

static SOURCES: Tag<Arc<[u8]>> = Tag::new();
static RECIPES: Tag<Recipes> = Tag::new();
/// By the digest of each binary that the program has asked for.
static BINARIES: PerProcess<Mutex<FxHashMap<u128, Arc<Recipe>>>> = PerProcess::new();

/// By device, since each may have been built with other options.
#[derive(Clone)]
pub struct Recipes {
    by_device: FxHashMap<u64, Result<Arc<Recipe>, Gap>>,
    otherwise: Gap,
}

impl Recipes {
    fn none(otherwise: Gap) -> Recipes {
        Recipes { by_device: FxHashMap::default(), otherwise }
    }
}

pub fn recipe(program: u64, device: u64) -> Result<Arc<Recipe>, Gap> {
    let mut recipes = RECIPES.get(program).ok_or(Gap::NoSource)?;
    recipes.by_device.remove(&device).unwrap_or(Err(recipes.otherwise))
}

pub fn forget(program: u64) {
    SOURCES.take(program);
    RECIPES.take(program);
}

pub struct Programs(pub &'static Sanitizer);

impl Hook for Programs {
    /// For a build that has been taken in, what the program had before.
    type Kept = Option<Recipes>;

    fn wants(&self, function: &Function) -> bool {
        function.makes(Kind::Program)
            || function.role == Role::Build
            || function.id == id::clGetProgramInfo
    }

    /// Ahead of the build, whose callback may launch a kernel.
    fn before(&self, call: &mut Call<'_>) -> Option<Recipes> {
        // A driver should refuse to build a program again while it has kernels, which may be in use.
        let is_idle = compiles(call) && objects::get(call.at(0))?.children == 0;
        is_idle.then(|| log::guard_rare(|| self.take_in_compilation(call))?)?
    }

    fn after(&self, call: &mut Call<'_>, earlier: Option<Recipes>) {
        let has_compiled = call.succeeded()
            || [CL_BUILD_PROGRAM_FAILURE, CL_COMPILE_PROGRAM_FAILURE].contains(&call.status());
        match earlier {
            Some(earlier) if !has_compiled => {
                _ = call.subject().map(|program| RECIPES.put(program, earlier))
            }
            None if compiles(call) && has_compiled => {
                _ = log::guard_rare(|| self.take_in_compilation(call))
            }
            _ => {}
        }
        if call.asks_for(CL_PROGRAM_BINARIES) && call.succeeded() {
            remember_binaries(call);
        }
        let Some(program) = call.made().filter(|_| call.succeeded()) else { return };
        let recipes = match call.id() {
            id::clCreateProgramWithSource => {
                call.source_text().map(|text| SOURCES.put(program, text.into()));
                return;
            }
            id::clCreateProgramWithBinary => of_binaries(call),
            id::clLinkProgram => of_link(call, program),
            _ if call.function().has(arg::il) => Recipes::none(Gap::Il),
            _ => Recipes::none(Gap::NoSource),
        };
        RECIPES.put(program, recipes);
    }
}

fn compiles(call: &Call<'_>) -> bool {
    [id::clBuildProgram, id::clCompileProgram].contains(&call.id())
}

impl Programs {
    /// Gives what the program had before.
    fn take_in_compilation(&self, call: &Call<'_>) -> Option<Recipes> {
        let program = call.subject()?;
        let text = SOURCES.get(program.handle())?.to_vec();
        let context = program.context()?;
        let listed: Vec<_> = call.items(arg::device_list).collect();
        let mut devices = program.devices();
        devices.retain(|device| listed.is_empty() || listed.contains(&device.handle()));
        contexts::forget_program(context.handle(), program.handle());

        let source = Source {
            ticket: new_ticket(),
            text,
            options: options_of(call),
            headers: headers_of(call),
        };
        note(Sanitized::Source { ticket: source.ticket });
        let early = devices.iter().filter(|_| source.may_include_files());
        let preprocess = |&device: &Object<'_>| {
            (device.handle(), twins::preprocess(self.0, context, device, &source))
        };
        let early_texts = early.map(preprocess).collect();
        let compilations = vec![Arc::new(Compilation { source, early_texts })];
        let recipe = Arc::new(Recipe { compilations, link_options: None });
        let earlier = RECIPES.get(program.handle()).unwrap_or(Recipes::none(Gap::NoSource));
        let mut recipes = earlier.clone();
        recipes
            .by_device
            .extend(devices.iter().map(|device| (device.handle(), Ok(recipe.clone()))));
        RECIPES.put(program, recipes);
        Some(earlier)
    }
}

fn options_of(call: &Call<'_>) -> String {
    String::from_utf8_lossy(call.long_text(call.get(arg::options)).unwrap_or_default()).into()
}

fn headers_of(call: &Call<'_>) -> Vec<(String, Vec<u8>)> {
    let header = |(index, program)| {
        let name =
            call.long_text(call.field(arg::header_include_names, index, size_of::<usize>())?)?;
        Some((String::from_utf8_lossy(name).into(), SOURCES.get(program)?.to_vec()))
    };
    call.items(arg::input_headers).enumerate().filter_map(header).collect()
}

fn of_link(call: &Call<'_>, program: Object<'_>) -> Recipes {
    let for_device = |device: u64| {
        let mut compilations = Vec::new();
        for input in call.items(arg::input_programs) {
            compilations.extend(recipe(input, device)?.compilations.iter().cloned());
        }
        Ok(Arc::new(Recipe { compilations, link_options: Some(options_of(call)) }))
    };
    let devices = program.devices().into_iter().map(Object::handle);
    Recipes {
        by_device: devices.map(|one| (one, for_device(one))).collect(),
        otherwise: Gap::NoSource,
    }
}

fn of_binaries(call: &Call<'_>) -> Recipes {
    let binaries = call.items(arg::binaries).zip(call.items(arg::lengths));
    let mut recipes = Recipes::none(Gap::Binary);
    for (device, (address, length)) in call.items(arg::device_list).zip(binaries) {
        let digest = call.host_bytes(address, length).map(xxh3_128);
        let recipe = digest.and_then(|digest| lock(&BINARIES).get(&digest).cloned());
        recipes.by_device.insert(device, recipe.ok_or(Gap::Binary));
    }
    recipes
}

fn remember_binaries(call: &Call<'_>) -> Option<()> {
    let program = call.subject()?;
    let sizes = program.info(CL_PROGRAM_BINARY_SIZES).list::<usize>()?;
    for (index, (device, size)) in program.devices().into_iter().zip(sizes).enumerate() {
        let address = call.field(arg::param_value, index, size_of::<usize>())?;
        if let Some(binary) =
            call.host_bytes(address, size as u64).filter(|bytes| !bytes.is_empty())
            && let Ok(recipe) = recipe(program.handle(), device.handle())
        {
            lock(&BINARIES).insert(xxh3_128(binary), recipe);
        }
    }
    Some(())
}
