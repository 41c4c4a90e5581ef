//! A context and a queue on the device that a probe examines. The child's exit releases them.

use cltap_api::cl::*;
use cltap_api::{id, invoke};
use cltap_config::LOADER_NAME;
use cltap_model::show::printable;
use cltap_replay::{Device, Loader};

use crate::sys;

pub type Outcome<T> = Result<T, String>;

pub struct Session {
    pub loader: Loader,
    pub platform: u64,
    pub device: u64,
    /// The platform's, as (major, minor).
    pub version: (u32, u32),
    pub context: u64,
    pub queue: u64,
}

/// Calls a core function through a session's loader. Arguments left off the end are 0.
macro_rules! cl {
    ($session:expr, $function:ident($($argument:expr),*)) => {{
        // Temporaries that the arguments point to live until the end of the match.
        match [$($crate::doctor::session::Argument::word($argument)),*] {
            arguments => {
                let loader = &$session.loader;
                // SAFETY: a probe releases no handle before its last use, and its memory outlives
                // its commands.
                unsafe { loader.call(cltap_api::id::$function, &arguments) }
            }
        }
    }};
}
pub(super) use cl;

/// A device by its names, since not every loader can be made to show one driver alone.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Wanted {
    pub platform: String,
    pub device: String,
    pub among_alike: usize,
}

pub trait Argument {
    fn word(self) -> u64;
}

macro_rules! numbers {
    ($($number:ty)*) => {$(
        impl Argument for $number {
            fn word(self) -> u64 {
                self as u64
            }
        }
    )*};
}
numbers!(i32 u32 u64 usize);

impl<T: ?Sized> Argument for &T {
    fn word(self) -> u64 {
        std::ptr::from_ref(self).cast::<u8>() as u64
    }
}

impl<T: ?Sized> Argument for &mut T {
    fn word(self) -> u64 {
        std::ptr::from_mut(self).cast::<u8>() as u64
    }
}

impl Session {
    /// Has no context yet.
    pub fn on(wanted: &Wanted) -> Outcome<Session> {
        let loader = Loader::open()?;
        let is_alike = |listed: &Device| {
            listed.platform == printable(&wanted.platform)
                && listed.name == printable(&wanted.device)
        };
        let listed = loader.devices().into_iter().filter(is_alike).nth(wanted.among_alike);
        let Device { version, indices: [platform, device], .. } =
            listed.ok_or("the loader hides the device")?;
        let platform = *loader.list(None).get(platform).ok_or("the platform has gone")?;
        let device = *loader.list(Some(platform)).get(device).ok_or("the device has gone")?;
        Ok(Session { loader, platform, device, version, context: 0, queue: 0 })
    }

    /// The properties of a context on this platform, with `more`.
    pub fn properties(&self, more: &[usize]) -> Vec<usize> {
        [&[CL_CONTEXT_PLATFORM as usize, self.platform as usize], more, &[0]].concat()
    }

    pub fn open(&mut self, more_properties: &[usize]) -> Outcome<()> {
        let properties = self.properties(more_properties);
        self.context = cl!(self, clCreateContext(&properties[..], 1, &(self.device as usize)))?;
        self.queue = cl!(self, clCreateCommandQueue(self.context, self.device))?;
        Ok(())
    }

    pub fn device_info(&self, name: u32) -> Vec<u8> {
        // SAFETY: devices live for good.
        unsafe { self.loader.query(id::clGetDeviceInfo, &[self.device, name.into()]) }
            .unwrap_or_default()
    }

    /// The platform's and its devices', with blanks between.
    pub fn extensions(&self) -> String {
        let of_platform = (id::clGetPlatformInfo, self.platform, CL_PLATFORM_EXTENSIONS);
        let devices = self.loader.list(Some(self.platform)).into_iter();
        let all = devices
            .map(|device| (id::clGetDeviceInfo, device, CL_DEVICE_EXTENSIONS))
            .chain([of_platform]);
        // SAFETY: platforms and devices live for good.
        all.map(|(id, object, name)| unsafe { self.loader.text(id, &[object, name.into()]) } + " ")
            .collect()
    }

    pub fn buffer_of(&self, content: &[u8]) -> Outcome<u64> {
        cl!(self, clCreateBuffer(self.context, CL_MEM_COPY_HOST_PTR, content.len(), content))
    }

    pub fn content_of(&self, buffer: u64, size: usize) -> Outcome<Vec<u8>> {
        let mut content = vec![0_u8; size];
        cl!(self, clEnqueueReadBuffer(self.queue, buffer, CL_TRUE, 0, size, &mut content[..]))?;
        Ok(content)
    }

    pub fn status_of(&self, event: usize) -> Outcome<i32> {
        let mut status = 0_i32;
        cl!(self, clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, 4, &mut status))?;
        Ok(status)
    }
}

/// Makes the first calls of any program, finding the functions as the dynamic linker would.
pub fn call_as_if_linked() -> Outcome<()> {
    let [list, ask] =
        ["clGetPlatformIDs", "clGetDeviceIDs"].map(|name| sys::linked_symbol(LOADER_NAME, name));
    let (list, ask) = list.zip(ask).ok_or("the loader cannot be linked")?;
    let mut platform = 0_usize;
    let mut count = 0_u32;
    // SAFETY: `list` is the loader's `clGetPlatformIDs`, and there is room for one platform.
    unsafe { invoke(id::clGetPlatformIDs, list, &[1, (&mut platform).word(), 0]) };
    if platform == 0 {
        return Err("it sees no platform".into());
    }
    let args = [platform as u64, CL_DEVICE_TYPE_ALL, 0, 0, (&mut count).word()];
    // SAFETY: `ask` is the loader's `clGetDeviceIDs`, and its only output is `count`.
    unsafe { invoke(id::clGetDeviceIDs, ask, &args) };
    Ok(())
}
