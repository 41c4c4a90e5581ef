//! An object that is known to be alive, and the questions that can be put to it.

use std::ffi::CString;
use std::marker::PhantomData;

use cltap_api::cl::*;
use cltap_api::{Kind, builtin, calls, id, nulls};

use super::{Route, address_of, output_to};

/// The functions of a kind whose references the library can hold.
pub(crate) struct Counted {
    pub kind: Kind,
    pub retain: usize,
    pub release: usize,
    pub query: usize,
    /// The name of the query for its count of references.
    pub count: u32,
}

macro_rules! counted {
    ($($kind:ident $retain:ident $release:ident $query:ident $count:ident)*) => {
        &[$(Counted {
            kind: Kind::$kind,
            retain: id::$retain,
            release: id::$release,
            query: id::$query,
            count: $count,
        }),*]
    };
}

pub(crate) static COUNTED: &[Counted] = counted! {
    Event clRetainEvent clReleaseEvent clGetEventInfo CL_EVENT_REFERENCE_COUNT
    Mem clRetainMemObject clReleaseMemObject clGetMemObjectInfo CL_MEM_REFERENCE_COUNT
    Queue clRetainCommandQueue clReleaseCommandQueue clGetCommandQueueInfo CL_QUEUE_REFERENCE_COUNT
    Context clRetainContext clReleaseContext clGetContextInfo CL_CONTEXT_REFERENCE_COUNT
    Kernel clRetainKernel clReleaseKernel clGetKernelInfo CL_KERNEL_REFERENCE_COUNT
    Program clRetainProgram clReleaseProgram clGetProgramInfo CL_PROGRAM_REFERENCE_COUNT
    Sampler clRetainSampler clReleaseSampler clGetSamplerInfo CL_SAMPLER_REFERENCE_COUNT
};

/// An OpenCL object that stays alive for `'a`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Object<'a> {
    kind: Kind,
    handle: u64,
    alive: PhantomData<&'a ()>,
}

impl<'a> Object<'a> {
    /// `None` for null.
    ///
    /// # Safety
    /// The object must be of this kind, and stay alive for `'a`.
    #[inline]
    pub unsafe fn new(kind: Kind, handle: u64) -> Option<Object<'a>> {
        (handle != 0).then_some(Object { kind, handle, alive: PhantomData })
    }

    /// # Safety
    /// The object must stay alive for `'b`.
    pub unsafe fn lasting<'b>(self) -> Object<'b> {
        Object { kind: self.kind, handle: self.handle, alive: PhantomData }
    }

    #[inline]
    pub fn handle(self) -> u64 {
        self.handle
    }

    #[inline]
    pub fn kind(self) -> Kind {
        self.kind
    }

    pub(crate) fn counted(self) -> Option<&'static Counted> {
        COUNTED.iter().find(|counted| counted.kind == self.kind)
    }

    /// `detail` is the argument between the object and the name, where the function has one.
    fn query(self, kind: Kind, id: usize, detail: Option<u64>, name: u32) -> Query<'a> {
        let id = (self.kind == kind).then_some(id);
        Query { object: self, id, detail, name, route: Route::DIRECT }
    }

    /// Asks its kind's `clGet*Info`.
    pub fn info(self, name: u32) -> Query<'a> {
        let id = match self.kind {
            Kind::Platform => Some(id::clGetPlatformInfo),
            Kind::Device => Some(id::clGetDeviceInfo),
            _ => self.counted().map(|counted| counted.query),
        };
        Query { object: self, id, detail: None, name, route: Route::DIRECT }
    }

    pub fn image_info(self, name: u32) -> Query<'a> {
        self.query(Kind::Mem, id::clGetImageInfo, None, name)
    }

    pub fn profiling_info(self, name: u32) -> Query<'a> {
        self.query(Kind::Event, id::clGetEventProfilingInfo, None, name)
    }

    pub fn build_info(self, device: Object<'a>, name: u32) -> Query<'a> {
        self.query(Kind::Program, id::clGetProgramBuildInfo, Some(device.handle), name)
    }

    pub fn work_group_info(self, device: Object<'a>, name: u32) -> Query<'a> {
        self.query(Kind::Kernel, id::clGetKernelWorkGroupInfo, Some(device.handle), name)
    }

    /// # Safety
    /// The kernel's platform must be of OpenCL 1.2 or later.
    pub unsafe fn argument_info(self, index: u32, name: u32) -> Query<'a> {
        self.query(Kind::Kernel, id::clGetKernelArgInfo, Some(index.into()), name)
    }

    /// An event's status. One that the driver will not give counts as a failure.
    pub fn status(self) -> i32 {
        self.info(CL_EVENT_COMMAND_EXECUTION_STATUS).value().unwrap_or(CL_INVALID_EVENT)
    }

    /// # Safety
    /// The answer must be an object of this kind that this one keeps alive.
    unsafe fn related(self, name: u32, kind: Kind) -> Option<Object<'a>> {
        // SAFETY: the caller vouches for the answer.
        unsafe { Object::new(kind, self.info(name).value::<usize>()? as u64) }
    }

    pub fn context(self) -> Option<Object<'a>> {
        let name = match self.kind {
            Kind::Context => return Some(self),
            Kind::Queue => CL_QUEUE_CONTEXT,
            Kind::Mem => CL_MEM_CONTEXT,
            Kind::Kernel => CL_KERNEL_CONTEXT,
            Kind::Program => CL_PROGRAM_CONTEXT,
            _ => return None,
        };
        // SAFETY: each of these keeps its context alive.
        unsafe { self.related(name, Kind::Context) }
    }

    /// Of a kernel.
    pub fn program(self) -> Option<Object<'a>> {
        // SAFETY: a kernel keeps its program alive, and no other kind knows the query.
        unsafe { self.related(CL_KERNEL_PROGRAM, Kind::Program) }
    }

    /// The queue of an event's command.
    ///
    /// # Safety
    /// The command must be pending, or the queue be alive for another reason.
    pub unsafe fn queue(self) -> Option<Object<'a>> {
        // SAFETY: the caller vouches for the queue, and no other kind knows the query.
        unsafe { self.related(CL_EVENT_COMMAND_QUEUE, Kind::Queue) }
    }

    /// Those of a platform, a context, a queue or a program, or of another object's context.
    pub fn devices(self) -> Vec<Object<'a>> {
        let name = match self.kind {
            Kind::Platform => return self.devices_of_type(CL_DEVICE_TYPE_ALL),
            Kind::Device => return vec![self],
            Kind::Context => CL_CONTEXT_DEVICES,
            Kind::Queue => CL_QUEUE_DEVICE,
            Kind::Program => CL_PROGRAM_DEVICES,
            _ => return self.context().map(Object::devices).unwrap_or_default(),
        };
        let handles = self.info(name).list::<usize>().unwrap_or_default();
        // SAFETY: each of these keeps its devices alive.
        handles.iter().filter_map(|&one| unsafe { Object::new(Kind::Device, one as u64) }).collect()
    }

    /// Of a platform.
    pub fn devices_of_type(self, device_type: u64) -> Vec<Object<'static>> {
        let mut handles = vec![0_usize; 256];
        let list = calls::clGetDeviceIDs {
            platform: self.handle,
            device_type,
            num_entries: handles.len() as u32,
            devices: output_to(&mut handles[..]),
            ..nulls()
        };
        // SAFETY: the platform is alive, the output is ours, and root devices live for good.
        unsafe {
            if self.kind != Kind::Platform || Route::DIRECT.call(list).is_err() {
                return Vec::new();
            }
            handles.iter().filter_map(|&one| Object::new(Kind::Device, one as u64)).collect()
        }
    }

    /// The first of its devices that has images.
    pub fn device_with_images(self) -> Option<Object<'a>> {
        let has_images =
            |one: &Object<'_>| one.info(CL_DEVICE_IMAGE_SUPPORT).value() == Some(CL_TRUE);
        self.devices().into_iter().find(has_images)
    }

    pub fn is_cpu(self) -> bool {
        self.info(CL_DEVICE_TYPE).value::<u64>().is_some_and(|bits| bits & CL_DEVICE_TYPE_CPU != 0)
    }

    pub fn platform(self) -> Option<Object<'static>> {
        // SAFETY: platforms live for good.
        unsafe {
            if self.kind == Kind::Platform {
                return Some(self.lasting());
            }
            Some(self.devices().first()?.related(CL_DEVICE_PLATFORM, Kind::Platform)?.lasting())
        }
    }

    /// Its platform's OpenCL version, as (major, minor).
    pub fn version(self) -> Option<(u32, u32)> {
        parse_version(&self.platform()?.info(CL_PLATFORM_VERSION).text()?)
    }

    /// The address of the extension function `id` on its platform.
    pub fn extension_function(self, id: usize) -> Option<usize> {
        let platform = self.platform().filter(|platform| platform.version() >= Some((1, 2)))?;
        let name = CString::new(builtin().functions[id].name.as_str()).ok()?;
        let lookup = calls::clGetExtensionFunctionAddressForPlatform {
            platform: platform.handle,
            func_name: name.as_ptr() as u64,
        };
        // SAFETY: the platform has the function, and the name is a C string.
        unsafe { Route::DIRECT.call(lookup) }.ok().map(|address| address as usize)
    }

    /// Whether a queue has one of these `cl_command_queue_properties`, if the driver tells.
    pub fn queue_has(self, properties: u64) -> Option<bool> {
        Some(self.info(CL_QUEUE_PROPERTIES).value::<u64>()? & properties != 0)
    }

    pub fn is_out_of_order(self) -> bool {
        self.queue_has(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == Some(true)
    }

    /// Of a memory object.
    pub fn flags(self) -> Option<u64> {
        self.info(CL_MEM_FLAGS).value()
    }

    /// Of a memory object.
    pub fn size(self) -> Option<u64> {
        self.info(CL_MEM_SIZE).value::<usize>().map(|size| size as u64)
    }

    pub fn flush(self, route: Route) -> Result<(), i32> {
        assert_eq!(self.kind, Kind::Queue);
        // SAFETY: the queue is alive.
        unsafe { route.call(calls::clFlush { command_queue: self.handle }) }.map(drop)
    }

    pub fn finish(self, route: Route) -> Result<(), i32> {
        assert_eq!(self.kind, Kind::Queue);
        // SAFETY: the queue is alive.
        unsafe { route.call(calls::clFinish { command_queue: self.handle }) }.map(drop)
    }

    /// An event that has ended may need this too: to the specification, only a wait makes its
    /// command's results visible.
    pub fn wait(self, route: Route) -> Result<(), i32> {
        assert_eq!(self.kind, Kind::Event);
        let list = [self.handle as usize];
        let wait = calls::clWaitForEvents { num_events: 1, event_list: address_of(&list) };
        // SAFETY: the event is alive.
        unsafe { route.call(wait) }.map(drop)
    }
}

/// Reads `OpenCL 3.0 anything`.
pub fn parse_version(text: &str) -> Option<(u32, u32)> {
    let (major, minor) = text.split(' ').nth(1)?.split_once('.')?;
    Some((major.parse().ok()?, minor.parse().ok()?))
}

/// # Safety
/// Any bytes must be valid for the type.
pub unsafe trait Plain: Copy {}

macro_rules! plain {
    // SAFETY: any bytes are an integer.
    ($($integer:ty)*) => { $(unsafe impl Plain for $integer {})* };
}
plain!(u8 u32 i32 u64 usize);
// SAFETY: an array has no bytes but its items'.
unsafe impl<T: Plain, const N: usize> Plain for [T; N] {}

/// A question of `clGet*Info`. Each way of asking gives `None` if the driver refuses.
#[derive(Clone, Copy)]
pub struct Query<'a> {
    object: Object<'a>,
    /// `None` if the object's kind cannot be asked this.
    id: Option<usize>,
    detail: Option<u64>,
    name: u32,
    route: Route,
}

impl Query<'_> {
    /// For the answer as later workarounds would give it.
    pub fn by(self, route: Route) -> Self {
        Query { route, ..self }
    }

    /// Gives the size of the whole answer. `room` must start as zeros, since the answer to
    /// `CL_PROGRAM_BINARIES` is written through the pointers in it.
    fn fill<T: Plain>(self, room: &mut [T]) -> Option<usize> {
        let mut size = 0_usize;
        let value = if room.is_empty() { 0 } else { output_to(room) };
        let [handle, name, room] = [self.object.handle, self.name.into(), size_of_val(room) as u64];
        let mut words = match self.detail {
            Some(detail) => [handle, detail, name, room, value, output_to(&mut size)],
            None => [handle, name, room, value, output_to(&mut size), 0],
        };
        // SAFETY: the objects are alive, the function is their kind's, and the outputs are ours.
        unsafe { self.route.call_words(self.id?, None, &mut words) }.ok()?;
        Some(size)
    }

    pub fn value<T: Plain>(self) -> Option<T> {
        let mut value = [zeroed()];
        self.fill(&mut value)?;
        Some(value[0])
    }

    pub fn list<T: Plain>(self) -> Option<Vec<T>> {
        let mut items = vec![zeroed(); self.fill::<T>(&mut [])? / size_of::<T>()];
        self.fill(&mut items)?;
        Some(items)
    }

    pub fn text(self) -> Option<String> {
        let bytes = self.list::<u8>()?;
        Some(String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next()?).into())
    }
}

fn zeroed<T: Plain>() -> T {
    // SAFETY: any bytes are a `T`.
    unsafe { std::mem::zeroed() }
}
