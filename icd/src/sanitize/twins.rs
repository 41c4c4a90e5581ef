//! Has twins written and built, each at its first launch.

use std::ffi::CString;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use cltap_api::cl::*;
use cltap_api::names::describe_error;
use cltap_api::{calls, nulls};
use cltap_core::call::{Object, PerProcess, Route, address_of, in_callback, lock, log};
use cltap_core::state::Reference;
use cltap_sanitize::{Device, Macros, Source, Text, Twin, TwinSource, Unit, Variant, first_error};
use cltap_trace::sanitized::Gap;
use rustc_hash::FxHashMap;

use super::Sanitizer;
use super::programs::{Compilation, Recipe};

/// Those of one program, on one device.
pub struct Twins {
    sanitizer: &'static Sanitizer,
    recipe: Arc<Recipe>,
    /// The variant for a launch with nothing special about it.
    pub plain: Variant,
    pub is_pocl: bool,
    /// The device's, in bytes.
    pub local_memory: u64,
    units: OnceLock<Result<Vec<Unit>, Gap>>,
    /// By kernel.
    written: Mutex<FxHashMap<(String, Variant), Outcome>>,
}

type Outcome = Result<Arc<Written>, Gap>;

pub struct Written {
    pub twin: Arc<Twin>,
    built: OnceLock<Result<Built, Gap>>,
}

pub struct Built {
    program: Reference,
    name: CString,
    /// Of its own variables.
    pub local_bytes: u64,
    pub max_group_size: u64,
    /// Kernels that no thread is launching.
    idle: Mutex<Vec<Reference>>,
}

/// Where twins are built.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub context: Object<'a>,
    pub device: Object<'a>,
}

/// Runs a compiler, which takes much stack.
fn slow<T>(step: &str, work: impl FnOnce() -> Result<T, Gap>) -> Result<T, Gap> {
    let began = Instant::now();
    let outcome =
        log::guard_rare(work).unwrap_or_else(|| Err(Gap::Trouble(format!("a fault in {step}"))));
    tracing::debug!("cltap: {step} took {:.3} s", began.elapsed().as_secs_f64());
    outcome
}

fn once<T>(
    cell: &OnceLock<Result<T, Gap>>,
    make: impl FnOnce() -> Result<T, Gap>,
) -> Result<&T, Gap> {
    // There the driver may hold locks that a build needs.
    if in_callback() && cell.get().is_none() {
        return Err(Gap::InCallback);
    }
    cell.get_or_init(make).as_ref().map_err(Gap::clone)
}

impl Twins {
    pub fn new(sanitizer: &'static Sanitizer, recipe: Arc<Recipe>, device: Object<'_>) -> Twins {
        let plain = Variant {
            checks: sanitizer.checks,
            is_cpu: device.is_cpu(),
            has_long_atomics: has_extension(device, "cl_khr_int64_base_atomics"),
            has_loop_limit: device
                .info(CL_DEVICE_NAME)
                .text()
                .is_some_and(|name| name.starts_with("llvmpipe")),
            ..Variant::default()
        };
        let local_memory = device.info(CL_DEVICE_LOCAL_MEM_SIZE).value().unwrap_or(0);
        Twins {
            sanitizer,
            recipe,
            plain,
            is_pocl: device
                .info(CL_DEVICE_VERSION)
                .text()
                .is_some_and(|version| version.to_lowercase().contains("pocl")),
            local_memory,
            units: OnceLock::new(),
            written: Mutex::default(),
        }
    }

    pub fn written(
        &self,
        target: Target<'_>,
        kernel: &str,
        variant: &Variant,
    ) -> Result<Arc<Written>, Gap> {
        let key = (kernel.to_owned(), variant.clone());
        if let Some(written) = lock(&self.written).get(&key) {
            return written.clone();
        }
        let sanitizer = self.sanitizer;
        let parse = |compilation: &Arc<Compilation>| {
            let text = compilation.early_texts.get(&target.device.handle()).cloned();
            let text = text.unwrap_or_else(|| {
                preprocess(sanitizer, target.context, target.device, &compilation.source)
            })?;
            slow("parsing", || Unit::parse(sanitizer.clang.as_ref().map_err(Gap::clone)?, text))
        };
        let units: Vec<_> =
            once(&self.units, || self.recipe.compilations.iter().map(parse).collect())?
                .iter()
                .collect();
        let twin = slow("rewriting", || Twin::of(&units, kernel, variant));
        let written =
            twin.map(|twin| Arc::new(Written { twin: twin.into(), built: OnceLock::new() }));
        lock(&self.written).entry(key).or_insert(written).clone()
    }

    pub fn built<'w>(
        &self,
        written: &'w Written,
        target: Target<'_>,
        kernel: &str,
    ) -> Result<&'w Built, Gap> {
        let build = || {
            let program = match (&written.twin.sources[..], &self.recipe.link_options) {
                ([TwinSource { text, options }], None) => target.build(text, options)?,
                (sources, options) => {
                    target.link(sources, options.as_deref().unwrap_or_default())?
                }
            };
            let mut built = Built {
                program,
                name: c_text(kernel),
                local_bytes: 0,
                max_group_size: 0,
                idle: Mutex::default(),
            };
            let kernel = built.take_kernel().map_err(refused)?;
            let ask = |name| kernel.object().work_group_info(target.device, name);
            // PoCL 5 always says 0.
            let local_bytes = ask(CL_KERNEL_LOCAL_MEM_SIZE).value().filter(|&bytes| bytes != 0);
            built.local_bytes = local_bytes.unwrap_or(written.twin.likely_local_bytes);
            built.max_group_size =
                ask(CL_KERNEL_WORK_GROUP_SIZE).value::<usize>().unwrap_or(0) as u64;
            lock(&built.idle).push(kernel);
            Ok(built)
        };
        once(&written.built, || slow("the driver's build", build))
    }
}

impl Built {
    pub fn take_kernel(&self) -> Result<Reference, i32> {
        if let Some(kernel) = lock(&self.idle).pop() {
            return Ok(kernel);
        }
        let (program, kernel_name) = (self.program.handle(), self.name.as_ptr() as u64);
        // SAFETY: the program is held, and the name is a C string.
        unsafe {
            Reference::create(
                Route::DIRECT,
                calls::clCreateKernel { program, kernel_name, ..nulls() },
            )
        }
    }
}

impl Written {
    /// For a kernel from [`Built::take_kernel`].
    pub fn give_back(&self, kernel: Reference) {
        if let Some(Ok(built)) = self.built.get() {
            lock(&built.idle).push(kernel);
        }
    }
}

pub fn preprocess(
    sanitizer: &Sanitizer,
    context: Object<'_>,
    device: Object<'_>,
    source: &Source,
) -> Result<Text, Gap> {
    /// By the device's name and version, which outlast a sub-device's handle, and by options.
    static MACROS: PerProcess<Mutex<FxHashMap<[String; 3], Macros>>> = PerProcess::new();
    let clang = sanitizer.clang.as_ref().map_err(Gap::clone)?;
    if device.version() < Some((1, 2)) {
        return Err(Gap::OldPlatform);
    } else if in_callback() {
        return Err(Gap::InCallback);
    }
    let text = |name| device.info(name).text().unwrap_or_default();
    let traits = Device {
        address_bits: device.info(CL_DEVICE_ADDRESS_BITS).value().unwrap_or(64),
        has_doubles: has_extension(device, "cl_khr_fp64"),
        is_nvidia: has_extension(device, "cl_nv_compiler_options"),
    };
    let kernel_names = |probe: &str, options: &str| {
        let program = Target { context, device }.build(probe, options)?;
        program.object().info(CL_PROGRAM_KERNEL_NAMES).text().ok_or(refused(CL_INVALID_VALUE))
    };
    let key = [text(CL_DEVICE_NAME), text(CL_DEVICE_VERSION), source.options_for_driver()];
    let mut macros = lock(&MACROS).get(&key).cloned().unwrap_or_default();
    let text = slow("preprocessing", || {
        cltap_sanitize::preprocess(clang, source, &traits, &mut macros, kernel_names)
    });
    lock(&MACROS).insert(key, macros);
    text
}

fn has_extension(device: Object<'_>, extension: &str) -> bool {
    device
        .info(CL_DEVICE_EXTENSIONS)
        .text()
        .is_some_and(|all| all.split(' ').any(|one| one == extension))
}

fn c_text(text: &str) -> CString {
    CString::new(text).unwrap_or_default()
}

fn refused(error: i32) -> Gap {
    Gap::DriverRefused(describe_error(error))
}

impl Target<'_> {
    fn create(self, text: &str) -> Result<Reference, Gap> {
        tracing::trace!("cltap: building:\n{text}");
        let text = c_text(text);
        let strings = [text.as_ptr()];
        let (context, strings) = (self.context.handle(), address_of(&strings));
        let create = calls::clCreateProgramWithSource { context, count: 1, strings, ..nulls() };
        // SAFETY: the context is alive, and the list has one C string.
        unsafe { Reference::create(Route::DIRECT, create) }.map_err(refused)
    }

    /// Gives the program, or the first error of its log.
    fn judge(self, program: Reference, outcome: Result<u64, i32>) -> Result<Reference, Gap> {
        let Err(error) = outcome else { return Ok(program) };
        let log = program.object().build_info(self.device, CL_PROGRAM_BUILD_LOG).text();
        let log = log.filter(|log| !log.trim().is_empty()).ok_or(refused(error))?;
        tracing::debug!("cltap: the driver refuses a twin:\n{log}");
        Err(Gap::DriverRefused(first_error(&log)))
    }

    fn build(self, text: &str, options: &str) -> Result<Reference, Gap> {
        let (program, options, devices) =
            (self.create(text)?, c_text(options), [self.device.handle() as usize]);
        let build = calls::clBuildProgram {
            program: program.handle(),
            num_devices: 1,
            device_list: address_of(&devices),
            options: options.as_ptr() as u64,
            ..nulls()
        };
        // SAFETY: the objects are alive, and the options are a C string.
        self.judge(program, unsafe { Route::DIRECT.call(build) })
    }

    fn compile(self, TwinSource { text, options }: &TwinSource) -> Result<Reference, Gap> {
        let (program, options, devices) =
            (self.create(text)?, c_text(options), [self.device.handle() as usize]);
        let compile = calls::clCompileProgram {
            program: program.handle(),
            num_devices: 1,
            device_list: address_of(&devices),
            options: options.as_ptr() as u64,
            ..nulls()
        };
        // SAFETY: as for a build, and the program itself has linked on this platform.
        self.judge(program, unsafe { Route::DIRECT.call(compile) })
    }

    fn link(self, sources: &[TwinSource], options: &str) -> Result<Reference, Gap> {
        let compiled: Vec<_> =
            sources.iter().map(|source| self.compile(source)).collect::<Result<_, _>>()?;
        let inputs: Vec<_> = compiled.iter().map(|program| program.handle() as usize).collect();
        let (options, devices) = (c_text(options), [self.device.handle() as usize]);
        let link = calls::clLinkProgram {
            context: self.context.handle(),
            num_devices: 1,
            device_list: address_of(&devices),
            options: options.as_ptr() as u64,
            num_input_programs: inputs.len() as u32,
            input_programs: address_of(&inputs[..]),
            ..nulls()
        };
        // SAFETY: as for a compilation.
        unsafe { Reference::create(Route::DIRECT, link) }.map_err(refused)
    }
}
