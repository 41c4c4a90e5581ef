//! The library's own questions to the driver. They pass no hook and are not recorded.

use std::mem::MaybeUninit;

use cltap_api::cl::*;
use cltap_api::{builtin, id, invoke};

use crate::attach;
use crate::hook::MAX_ARGS;

/// An object that is alive, which makes it safe to ask about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Alive(u64);

/// The real function `id` for calls whose first argument is `handle`.
///
/// # Safety
/// `handle` must be alive, and the function no newer than its platform.
pub unsafe fn target(id: usize, handle: u64) -> Option<usize> {
    attach::loader_function(id).or_else(|| {
        let slot = builtin().functions[id].slot.filter(|_| handle != 0)?;
        // SAFETY: every object of an ICD begins with the address of its dispatch table.
        let function = unsafe {
            match attach::functions_of(handle as usize) {
                Some(functions) => functions[id],
                None => *(*(handle as *const *const usize)).add(slot),
            }
        };
        Some(function).filter(|&function| function != 0)
    })
}

/// [`target`] for a call with these arguments.
///
/// # Safety
/// As there, and the arguments must be valid.
pub unsafe fn target_for(id: usize, args: &[u64]) -> Option<usize> {
    // SAFETY: passed on. A wait is the one call of ours that does not begin with a handle.
    unsafe {
        target(
            id,
            if id == id::clWaitForEvents { *(args[1] as *const usize) as u64 } else { args[0] },
        )
    }
}

/// Calls a function that returns a status.
///
/// # Safety
/// As for [`target`], and the other arguments must be valid.
pub unsafe fn call(id: usize, args: &[u64]) -> i32 {
    let _turn = crate::fixes::Turn::take(false);
    // SAFETY: passed on.
    unsafe {
        target_for(id, args).map_or(CL_INVALID_OPERATION, |target| invoke(id, target, args) as i32)
    }
}

/// Calls a function that returns a new object.
///
/// # Safety
/// As for [`call`].
pub unsafe fn create(id: usize, args: &[u64]) -> Option<u64> {
    let _turn = crate::fixes::Turn::take(false);
    // SAFETY: passed on.
    Some(unsafe { invoke(id, target(id, args[0])?, args) }).filter(|&object| object != 0)
}

impl Alive {
    /// # Safety
    /// The object must stay alive while this is used.
    pub unsafe fn new(handle: u64) -> Alive {
        Alive(handle)
    }

    pub fn handle(self) -> u64 {
        self.0
    }

    /// Asks the `clGet*Info` function `id` for `name`, of `device` where it takes one.
    pub fn query(self, id: usize, device: Option<Alive>, name: u32) -> Query {
        let mut args = [0; MAX_ARGS];
        let lead =
            [Some(self.0), device.map(Alive::handle), Some(name.into())].into_iter().flatten();
        let used = args.iter_mut().zip(lead).map(|(arg, value)| *arg = value).count();
        Query { id, args, used }
    }

    pub fn ask(self, id: usize, name: u32) -> Query {
        self.query(id, None, name)
    }

    /// Asks about a kernel's argument, on a platform of OpenCL 1.2 or later.
    pub fn ask_argument(self, index: u32, name: u32) -> Query {
        let mut args = [0; MAX_ARGS];
        args[..3].copy_from_slice(&[self.0, index.into(), name.into()]);
        Query { id: id::clGetKernelArgInfo, args, used: 3 }
    }

    pub fn event_status(self) -> Option<i32> {
        self.ask(id::clGetEventInfo, CL_EVENT_COMMAND_EXECUTION_STATUS).value()
    }

    pub fn platform_of_device(self) -> Option<Alive> {
        self.ask(id::clGetDeviceInfo, CL_DEVICE_PLATFORM).object()
    }

    pub fn devices_of_context(self) -> Vec<Alive> {
        self.ask(id::clGetContextInfo, CL_CONTEXT_DEVICES).objects()
    }

    pub fn context_of_queue(self) -> Option<Alive> {
        self.ask(id::clGetCommandQueueInfo, CL_QUEUE_CONTEXT).object()
    }

    /// Whether the queue has one of these `cl_command_queue_properties`, if the driver tells.
    pub fn queue_has(self, properties: u64) -> Option<bool> {
        let found: u64 = self.ask(id::clGetCommandQueueInfo, CL_QUEUE_PROPERTIES).value()?;
        Some(found & properties != 0)
    }

    /// [`Alive::platform_version`] for the platform of a queue.
    pub fn version_of_queue(self) -> Option<(u32, u32)> {
        let device = self.ask(id::clGetCommandQueueInfo, CL_QUEUE_DEVICE).object()?;
        device.platform_of_device()?.platform_version()
    }

    /// Gives a new reference to the event of a marker for all that is in this queue.
    pub fn enqueue_marker(self) -> Option<Alive> {
        let (version, mut event) = (self.version_of_queue()?, 0_usize);
        let output = (&raw mut event) as u64;
        // SAFETY: the queue is alive, and the function is of its version.
        let status = unsafe {
            match version >= (1, 2) {
                true => call(id::clEnqueueMarkerWithWaitList, &[self.0, 0, 0, output]),
                false => call(id::clEnqueueMarker, &[self.0, output]),
            }
        };
        (status == 0 && event != 0).then_some(Alive(event as u64))
    }

    /// The address of the extension function `id` on this platform, of OpenCL 1.2 or later.
    pub fn extension_function(self, id: usize) -> Option<usize> {
        let name = std::ffi::CString::new(builtin().functions[id].name.as_str()).ok()?;
        let (look_up, args) =
            (id::clGetExtensionFunctionAddressForPlatform, [self.0, name.as_ptr() as u64]);
        // SAFETY: the platform is alive, and the name is a C string.
        Some(unsafe { invoke(look_up, target(look_up, self.0)?, &args) } as usize)
            .filter(|&found| found != 0)
    }

    /// A platform's OpenCL version, as (major, minor).
    pub fn platform_version(self) -> Option<(u32, u32)> {
        parse_version(&self.ask(id::clGetPlatformInfo, CL_PLATFORM_VERSION).text()?)
    }
}

/// Reads `OpenCL 3.0 anything`.
pub fn parse_version(text: &str) -> Option<(u32, u32)> {
    let (major, minor) = text.split(' ').nth(1)?.split_once('.')?;
    Some((major.parse().ok()?, minor.parse().ok()?))
}

/// Types that any bytes are valid for.
pub trait Plain: Copy {}
impl Plain for u8 {}
impl Plain for u32 {}
impl Plain for i32 {}
impl Plain for u64 {}
impl Plain for usize {}
impl<T: Plain, const N: usize> Plain for [T; N] {}

pub struct Query {
    id: usize,
    args: [u64; MAX_ARGS],
    used: usize,
}

impl Query {
    /// Gives the size of the whole answer.
    fn fill<T: Plain>(&self, room: &mut [MaybeUninit<T>]) -> Option<usize> {
        let (mut args, mut size) = (self.args, 0_usize);
        let address = if room.is_empty() { 0 } else { room.as_mut_ptr() as u64 };
        args[self.used..][..3].copy_from_slice(&[
            size_of_val(room) as u64,
            address,
            (&raw mut size) as u64,
        ]);
        // SAFETY: the objects are alive, and the buffers are ours.
        (unsafe { call(self.id, &args) } == 0).then_some(size)
    }

    pub fn value<T: Plain>(&self) -> Option<T> {
        let mut value = [MaybeUninit::<T>::zeroed()];
        // SAFETY: any bytes are a `T`.
        self.fill(&mut value).map(|_| unsafe { value[0].assume_init() })
    }

    pub fn list<T: Plain>(&self) -> Option<Vec<T>> {
        let mut items = vec![MaybeUninit::<T>::zeroed(); self.fill::<T>(&mut [])? / size_of::<T>()];
        self.fill(&mut items)?;
        // SAFETY: any bytes are a `T`.
        Some(items.into_iter().map(|item| unsafe { item.assume_init() }).collect())
    }

    pub fn text(&self) -> Option<String> {
        let bytes = self.list::<u8>()?;
        Some(String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next()?).into())
    }

    /// An object that the one asked about keeps alive.
    pub fn object(&self) -> Option<Alive> {
        self.value::<usize>().filter(|&handle| handle != 0).map(|handle| Alive(handle as u64))
    }

    pub fn objects(&self) -> Vec<Alive> {
        self.list::<usize>().into_iter().flatten().map(|handle| Alive(handle as u64)).collect()
    }
}

/// Answers a `clGet*Info` query as the specification says.
///
/// # Safety
/// `value` must be null or have `room` bytes, and `size` be null or valid.
pub unsafe fn answer_query(answer: &[u8], room: usize, value: *mut u8, size: *mut usize) -> i32 {
    if !value.is_null() && room < answer.len() {
        return CL_INVALID_VALUE;
    }
    // SAFETY: passed on.
    unsafe {
        if !value.is_null() {
            value.copy_from_nonoverlapping(answer.as_ptr(), answer.len());
        }
        size.as_mut().into_iter().for_each(|size| *size = answer.len());
    }
    CL_SUCCESS
}
