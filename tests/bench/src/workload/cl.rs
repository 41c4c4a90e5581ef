//! Thin owners of OpenCL handles. Each method is one checked and counted call.

use anyhow::{Result, bail, ensure};
use cl_sys::*;
use std::cell::Cell;
use std::ffi::CStr;
use std::ptr::{from_ref, null, null_mut};

const SOURCE: &CStr = c"kernel void blend(global uint *out, uint scale, uint offset) {
    out[get_global_id(0)] = get_global_id(0) * scale + offset;
}";
const WORK_ITEMS: usize = 16;
/// The least that a buffer given to the kernel must hold.
pub const KERNEL_BYTES: usize = WORK_ITEMS * size_of::<u32>();

/// The size of an RGBA8 frame.
pub const FRAME: &[usize; 3] = &[1920, 1080, 1];
const CORNER: &[usize; 3] = &[0; 3];

thread_local!(static CALLS: Cell<u64> = const { Cell::new(0) });

/// The calls that this thread has made.
pub fn calls_made() -> u64 {
    CALLS.get()
}

macro_rules! call {
    ($function:ident($($argument:expr),*)) => {{
        // SAFETY: a handle lives as long as its owner here, and each pointer comes from a
        // reference that outlasts the call, with its length. All transfers block.
        let status = unsafe { $function($($argument),*) };
        checked(stringify!($function), status)
    }};
}

/// For functions that return a handle and put their status in a last argument.
macro_rules! create {
    ($function:ident($($argument:expr),*)) => {{
        let mut status = CL_SUCCESS;
        // SAFETY: as in `call`.
        let handle = unsafe { $function($($argument),*, &mut status) };
        checked(stringify!($function), status).map(|()| handle)
    }};
}

#[inline]
fn checked(function: &str, status: cl_int) -> Result<()> {
    CALLS.set(CALLS.get() + 1);
    ensure!(status == CL_SUCCESS, "{function} returned {status}");
    Ok(())
}

macro_rules! owners {
    ($($name:ident: $release:ident),*) => {$(
        #[repr(transparent)]
        pub struct $name(*mut c_void);

        impl Drop for $name {
            fn drop(&mut self) {
                call!($release(self.0)).expect("a live object can be released");
            }
        }
    )*};
}

owners!(
    Context: clReleaseContext,
    Program: clReleaseProgram,
    Kernel: clReleaseKernel,
    Queue: clReleaseCommandQueue,
    Buffer: clReleaseMemObject,
    Frame: clReleaseMemObject,
    Event: clReleaseEvent
);

pub struct Device {
    id: cl_device_id,
    program: Program,
    // Last, so that its release is the program's last call.
    context: Context,
}

// SAFETY: every call on a device, context or program is thread-safe.
unsafe impl Sync for Device {}

impl Device {
    /// The first device of the first platform that has one, with the kernel built for it.
    pub fn first() -> Result<Self> {
        let id = first_device()?;
        let context = Context(create!(clCreateContext(null(), 1, &id, None, null_mut()))?);
        let source = SOURCE.as_ptr();
        let program = Program(create!(clCreateProgramWithSource(context.0, 1, &source, null()))?);
        call!(clBuildProgram(program.0, 1, &id, null(), None, null_mut()))?;
        Ok(Self { id, program, context })
    }

    pub fn name(&self) -> Result<String> {
        let mut name = [0u8; 1024];
        let (size, value) = (name.len(), name.as_mut_ptr().cast());
        call!(clGetDeviceInfo(self.id, CL_DEVICE_NAME, size, value, null_mut()))?;
        Ok(CStr::from_bytes_until_nul(&name)?.to_string_lossy().into())
    }

    pub fn kernel(&self) -> Result<Kernel> {
        create!(clCreateKernel(self.program.0, c"blend".as_ptr())).map(Kernel)
    }

    pub fn queue(&self) -> Result<Queue> {
        create!(clCreateCommandQueue(self.context.0, self.id, 0)).map(Queue)
    }

    pub fn profiling_queue(&self) -> Result<Queue> {
        create!(clCreateCommandQueue(self.context.0, self.id, CL_QUEUE_PROFILING_ENABLE)).map(Queue)
    }

    pub fn buffer(&self, bytes: usize) -> Result<Buffer> {
        create!(clCreateBuffer(self.context.0, CL_MEM_READ_WRITE, bytes, null_mut())).map(Buffer)
    }

    pub fn frame(&self) -> Result<Frame> {
        let mut format = cl_image_format {
            image_channel_order: CL_RGBA,
            image_channel_data_type: CL_UNORM_INT8,
        };
        let (context, [width, height, _]) = (self.context.0, *FRAME);
        create!(clCreateImage2D(context, 0, &mut format, width, height, 0, null_mut())).map(Frame)
    }

    pub fn user_event(&self) -> Result<Event> {
        create!(clCreateUserEvent(self.context.0)).map(Event)
    }
}

fn first_device() -> Result<cl_device_id> {
    let mut count = 0;
    call!(clGetPlatformIDs(0, null_mut(), &mut count))?;
    let mut platforms = vec![null_mut(); count as usize];
    call!(clGetPlatformIDs(count, platforms.as_mut_ptr(), null_mut()))?;
    for platform in platforms {
        let mut id = null_mut();
        if call!(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &mut id, null_mut())).is_ok() {
            return Ok(id);
        }
    }
    bail!("none of the {count} OpenCL platforms has a device")
}

impl Kernel {
    #[inline]
    fn set<T>(&self, index: u32, value: &T) -> Result<()> {
        call!(clSetKernelArg(self.0, index, size_of::<T>(), from_ref(value).cast()))
    }

    #[inline]
    pub fn set_scale(&self, scale: u32) -> Result<()> {
        self.set(1, &scale)
    }

    /// Three calls. The buffer must outlive the launches that follow.
    pub fn set_all(&self, out: &Buffer, scale: u32, offset: u32) -> Result<()> {
        self.set(0, out)?;
        self.set_scale(scale)?;
        self.set(2, &offset)
    }
}

impl Queue {
    fn enqueue(&self, kernel: &Kernel, after: Option<&Event>, event: *mut cl_event) -> Result<()> {
        let (waits, list) = after.map_or((0, null()), |event| (1, from_ref(&event.0)));
        call!(clEnqueueNDRangeKernel(
            self.0,
            kernel.0,
            1,
            null(),
            &WORK_ITEMS,
            null(),
            waits,
            list,
            event
        ))
    }

    pub fn launch(&self, kernel: &Kernel) -> Result<()> {
        self.enqueue(kernel, None, null_mut())
    }

    pub fn launch_with_event(&self, kernel: &Kernel, after: Option<&Event>) -> Result<Event> {
        let mut event = null_mut();
        self.enqueue(kernel, after, &mut event)?;
        Ok(Event(event))
    }

    pub fn write(&self, buffer: &Buffer, data: &[u8]) -> Result<()> {
        let (size, host) = (data.len(), data.as_ptr().cast());
        call!(clEnqueueWriteBuffer(self.0, buffer.0, CL_TRUE, 0, size, host, 0, null(), null_mut()))
    }

    /// `data` must stay as it is until the queue is finished.
    pub fn start_write(&self, buffer: &Buffer, data: &[u8]) -> Result<()> {
        let (size, host) = (data.len(), data.as_ptr().cast());
        call!(clEnqueueWriteBuffer(self.0, buffer.0, 0, 0, size, host, 0, null(), null_mut()))
    }

    pub fn read(&self, buffer: &Buffer, data: &mut [u8]) -> Result<()> {
        let (size, host) = (data.len(), data.as_mut_ptr().cast());
        call!(clEnqueueReadBuffer(self.0, buffer.0, CL_TRUE, 0, size, host, 0, null(), null_mut()))
    }

    /// The rows are spread evenly over `data`.
    pub fn write_frame(&self, frame: &Frame, data: &[u8]) -> Result<()> {
        let (pitch, host) = (data.len() / FRAME[1], data.as_ptr().cast());
        let (at, size) = (CORNER.as_ptr(), FRAME.as_ptr());
        call!(clEnqueueWriteImage(
            self.0,
            frame.0,
            CL_TRUE,
            at,
            size,
            pitch,
            0,
            host,
            0,
            null(),
            null_mut()
        ))
    }

    pub fn read_frame(&self, frame: &Frame, data: &mut [u8]) -> Result<()> {
        let (pitch, host) = (data.len() / FRAME[1], data.as_mut_ptr().cast());
        let (at, size) = (CORNER.as_ptr(), FRAME.as_ptr());
        call!(clEnqueueReadImage(
            self.0,
            frame.0,
            CL_TRUE,
            at,
            size,
            pitch,
            0,
            host,
            0,
            null(),
            null_mut()
        ))
    }

    pub fn flush(&self) -> Result<()> {
        call!(clFlush(self.0))
    }

    pub fn finish(&self) -> Result<()> {
        call!(clFinish(self.0))
    }
}

impl Buffer {
    #[inline]
    pub fn object_type(&self) -> Result<cl_uint> {
        let mut found: cl_uint = 0;
        let (size, value) = (size_of::<cl_uint>(), (&raw mut found).cast());
        call!(clGetMemObjectInfo(self.0, CL_MEM_TYPE, size, value, null_mut()))?;
        Ok(found)
    }
}

impl Event {
    pub fn status(&self) -> Result<cl_int> {
        let mut status: cl_int = 0;
        let (name, value) = (CL_EVENT_COMMAND_EXECUTION_STATUS, (&raw mut status).cast());
        call!(clGetEventInfo(self.0, name, size_of::<cl_int>(), value, null_mut()))?;
        Ok(status)
    }

    /// Four calls.
    pub fn ask_times(&self) -> Result<()> {
        let mut time = 0_u64;
        let value = (&raw mut time).cast();
        (CL_PROFILING_COMMAND_QUEUED..=CL_PROFILING_COMMAND_END).try_for_each(|name| {
            call!(clGetEventProfilingInfo(self.0, name, size_of::<u64>(), value, null_mut()))
        })
    }

    pub fn wait(&self) -> Result<()> {
        call!(clWaitForEvents(1, &self.0))
    }

    pub fn complete(&self) -> Result<()> {
        call!(clSetUserEventStatus(self.0, CL_COMPLETE))
    }
}
