//! The OpenCL loader, and the device that a replay runs on.

use cltap_api::cl::*;
use cltap_api::names::describe_error;
use cltap_api::{FUNCTIONS, Function, Returns, builtin, id, invoke};
use cltap_config::launcher;
use cltap_model::show::printable;
use libloading::Library;

use super::Stopped;
use super::numbers::Numbers;
use super::progress::in_driver;
use crate::{Device, Plan, sys};

const MAX_LISTED: usize = 64;

pub struct Loader(&'static Library);

impl Loader {
    pub fn open() -> Stopped<Loader> {
        if let Some(runtime) = sys::preloaded_runtime() {
            return Ok(Loader(Box::leak(Box::new(runtime))));
        }
        // On Windows the library can be asked for directly, whatever the loader would ignore.
        let preloaded =
            std::env::var_os(launcher::PRELOAD).and(std::env::var_os(launcher::LIBRARY));
        let name = preloaded.unwrap_or(cltap_config::LOADER_NAME.into());
        // SAFETY: running the loader's initialisers is the purpose; it is never unloaded.
        let library = unsafe { Library::new(name) };
        let library = library.map_err(|error| format!("no OpenCL loader is installed: {error}"))?;
        Ok(Loader(Box::leak(Box::new(library))))
    }

    fn symbol(&self, id: usize) -> Option<usize> {
        // SAFETY: only the address is taken.
        unsafe { self.0.get::<usize>(&builtin().functions[id].name[..]) }.ok().map(|symbol| *symbol)
    }

    /// A call of the replay's own, to a core function. Arguments left off the end are 0.
    ///
    /// # Safety
    /// The arguments must be valid for the function.
    pub unsafe fn call(&self, id: usize, given: &[u64]) -> Stopped<u64> {
        let function = &builtin().functions[id];
        let target =
            self.symbol(id).ok_or_else(|| format!("the loader has no {}", function.name))?;
        let mut args = [0; 16];
        let mut errcode = 0_i32;
        args[..given.len()].copy_from_slice(given);
        if let Some(param) = function.errcode {
            args[param] = (&raw mut errcode) as u64;
        }
        // SAFETY: `target` is the loader's function `id`, the given arguments are valid for it, and
        // `errcode` outlives the call.
        let returned = in_driver(|| unsafe { invoke(id, target, &args) });
        let status = if function.returns == Returns::Status { returned as i32 } else { errcode };
        match status {
            0 => Ok(returned),
            error => Err(format!("{} gave {}", function.name, describe_error(error))),
        }
    }

    /// The answer of a `clGet*Info` function to the arguments before its size.
    ///
    /// # Safety
    /// The objects among them must be alive.
    pub unsafe fn query(&self, id: usize, leading: &[u64]) -> Stopped<Vec<u8>> {
        let mut size = 0_usize;
        // SAFETY: the objects in `leading` are alive, and `answer` has the size that is given.
        unsafe {
            self.call(id, &[leading, &[0, 0, (&raw mut size) as u64]].concat())?;
            let mut answer = vec![0; size];
            self.call(id, &[leading, &[size as u64, answer.as_mut_ptr() as u64]].concat())?;
            Ok(answer)
        }
    }

    /// # Safety
    /// As for [`Loader::query`].
    pub unsafe fn text(&self, id: usize, leading: &[u64]) -> String {
        // SAFETY: the objects in `leading` are alive.
        let bytes = unsafe { self.query(id, leading) }.unwrap_or_default();
        String::from_utf8_lossy(&bytes).trim_end_matches('\0').trim().into()
    }

    /// The platforms, or the devices of one.
    pub fn list(&self, platform: Option<u64>) -> Vec<u64> {
        let mut handles = [0_usize; MAX_LISTED];
        let [room, into] = [MAX_LISTED as u64, handles.as_mut_ptr() as u64];
        // SAFETY: the platform is the loader's, and the output is ours.
        _ = unsafe {
            match platform {
                None => self.call(id::clGetPlatformIDs, &[room, into]),
                Some(one) => self.call(id::clGetDeviceIDs, &[one, CL_DEVICE_TYPE_ALL, room, into]),
            }
        };
        handles.into_iter().take_while(|&handle| handle != 0).map(|handle| handle as u64).collect()
    }

    pub fn devices(&self) -> Vec<Device> {
        // SAFETY: platforms and their devices live for good.
        let text =
            |id, handle, name: u32| printable(&unsafe { self.text(id, &[handle, name.into()]) });
        let mut devices = Vec::new();
        for (first, platform) in self.list(None).into_iter().enumerate() {
            let version = text(id::clGetPlatformInfo, platform, CL_PLATFORM_VERSION);
            let mut numbers = version.split([' ', '.']).skip(1).map(|n| n.parse().unwrap_or(0));
            let version = (numbers.next().unwrap_or(1), numbers.next().unwrap_or(0));
            devices.extend(self.list(Some(platform)).into_iter().enumerate().map(
                |(second, device)| Device {
                    name: text(id::clGetDeviceInfo, device, CL_DEVICE_NAME),
                    platform: text(id::clGetPlatformInfo, platform, CL_PLATFORM_NAME),
                    driver: text(id::clGetDeviceInfo, device, CL_DRIVER_VERSION),
                    indices: [first, second],
                    version,
                    is_recorded_one: false,
                },
            ));
        }
        devices
    }
}

pub fn choose(mut devices: Vec<Device>, wanted: Option<&str>, plan: &Plan) -> Stopped<Device> {
    let recorded = plan.device.as_ref().map(|one| (one.name.trim(), one.driver_version.trim()));
    for device in &mut devices {
        device.is_recorded_one = recorded == Some((&device.name, &device.driver));
    }
    let has = |text: &str, part: &str| text.to_lowercase().contains(&part.to_lowercase());
    let find = |test: &dyn Fn(&Device) -> bool| devices.iter().find(|device| test(device));
    let chosen = match wanted.map(|text| (text, text.parse::<usize>())) {
        _ if devices.is_empty() => return Err("no OpenCL device is installed".into()),
        Some((_, Ok(index))) if index < devices.len() => devices.get(index),
        Some((text, _)) if text.len() < 3 => None,
        Some((text, _)) => {
            find(&|one| has(&one.name, text)).or(find(&|one| has(&one.platform, text)))
        }
        None => (find(&|one| one.is_recorded_one))
            .or(find(&|one| recorded.is_some_and(|recorded| recorded.0 == one.name)))
            .or(devices.first()),
    };
    chosen.cloned().ok_or_else(|| {
        let line = |(index, one): (usize, &Device)| {
            format!("\n  {index}  {} ({})", one.name, one.platform)
        };
        let list: String = devices.iter().enumerate().map(line).collect();
        format!("no device matches {:?}; there are:{list}", wanted.unwrap_or_default())
    })
}

impl Device {
    /// A driver's table may end at its version. Some have more, and the recording shows that.
    pub(super) fn has_version_of(&self, function: &Function) -> bool {
        function.version().is_none_or(|version| version <= self.version) || self.is_recorded_one
    }
}

pub struct Driver {
    pub loader: Loader,
    pub platform: u64,
    pub device: u64,
    pub description: Device,
    pub numbers: Numbers,
    targets: Vec<usize>,
}

impl Driver {
    /// See [`Plan::listings`].
    pub fn open(
        loader: Loader,
        description: Device,
        numbers: Numbers,
        listings: [u64; 2],
    ) -> Stopped<Driver> {
        let [first, second] = description.indices;
        let gone = "the device has gone";
        numbers.announce(listings[0]);
        let platform = *loader.list(None).get(first).ok_or(gone)?;
        numbers.announce(listings[1]);
        let device = *loader.list(Some(platform)).get(second).ok_or(gone)?;
        Ok(Driver { loader, platform, device, description, numbers, targets: vec![0; FUNCTIONS] })
    }

    pub fn is_cpu(&self) -> bool {
        // SAFETY: the device is alive.
        let kind = unsafe {
            self.loader.query(id::clGetDeviceInfo, &[self.device, CL_DEVICE_TYPE.into()])
        };
        let kind = kind.ok().and_then(|bytes| bytes.try_into().ok()).map_or(0, u64::from_ne_bytes);
        kind & CL_DEVICE_TYPE_CPU != 0
    }

    #[inline]
    pub fn target(&mut self, function: &Function) -> Stopped<usize> {
        if self.targets[function.id] == 0 {
            let lacks = || format!("{} does not have {}", self.description.name, function.name);
            self.targets[function.id] = self.look_up(function).ok_or_else(lacks)?;
        }
        Ok(self.targets[function.id])
    }

    #[cold]
    fn look_up(&self, function: &Function) -> Option<usize> {
        if function.version().is_some() {
            let has_it = self.description.has_version_of(function);
            return self.loader.symbol(function.id).filter(|_| has_it);
        }
        let name = format!("{}\0", function.name);
        let args = [self.platform, name.as_ptr() as u64];
        // SAFETY: the platform is alive, and the name ends.
        let found =
            unsafe { self.loader.call(id::clGetExtensionFunctionAddressForPlatform, &args) };
        Some(found.ok()? as usize).filter(|&address| address != 0 && self.has_signature(function))
    }

    /// Some functions of provisional extensions have changed their parameters.
    fn has_signature(&self, function: &Function) -> bool {
        let signatures = builtin().functions.iter().filter(|other| other.name == function.name);
        let Some(changed_in) = signatures.filter_map(|other| other.before).next() else {
            return true;
        };
        let args = [self.device, CL_DEVICE_EXTENSIONS_WITH_VERSION.into()];
        // SAFETY: the device is alive.
        let list = unsafe { self.loader.query(id::clGetDeviceInfo, &args) }.unwrap_or_default();
        // Each `cl_name_version` is a version and 64 bytes of name.
        list.chunks_exact(68).filter_map(|entry| entry.split_first_chunk()).any(
            |(version, name)| {
                name.split(|&byte| byte == 0).next() == Some(function.origin.as_bytes())
                    && (u32::from_ne_bytes(*version) < changed_in) == function.before.is_some()
            },
        )
    }
}
