//! Shares a GL buffer, on a context that EGL makes without a window.

use std::ffi::{CStr, c_char};
use std::mem::transmute;
use std::time::{Duration, Instant};

use cltap_api::cl::*;
use cltap_api::names::describe_status;

use super::Found;
use super::threads::release_elsewhere;
use crate::doctor::report::Verdict;
use crate::doctor::session::{Outcome, Session, cl};
use crate::sys;

const CL_CURRENT_DEVICE_FOR_GL_CONTEXT_KHR: u32 = 0x2006;
const CL_GL_CONTEXT_KHR: usize = 0x2008;
const CL_EGL_DISPLAY_KHR: usize = 0x2009;
const EGL_OPENGL_API: u32 = 0x30A2;
const EGL_PLATFORM_DEVICE_EXT: u32 = 0x313F;
const GL_RENDERER: u32 = 0x1F01;
const GL_ARRAY_BUFFER: u32 = 0x8892;
const GL_DYNAMIC_COPY: u32 = 0x88EA;

const SIZE: usize = 4096;
/// An acquire on an idle queue has this long.
const PATIENCE: Duration = Duration::from_secs(3);

/// `eglGetProcAddress`, which also finds GL's functions.
#[derive(Clone, Copy)]
struct Egl(extern "system" fn(*const c_char) -> usize);

/// Calls a function of EGL or GL. Leaves the caller with `None` if there is none.
macro_rules! gl {
    ($egl:expr, $name:literal($($argument:expr => $type:ty),*) $(-> $returns:ty)?) => {{
        let address = Some(($egl.0)($name.as_ptr())).filter(|&address| address != 0)?;
        // SAFETY: the signature is the specification's.
        let function = unsafe { transmute::<usize, extern "system" fn($($type),*) $(-> $returns)?>(address) };
        function($($argument),*)
    }};
}

impl Egl {
    fn open() -> Option<Egl> {
        let address = sys::linked_symbol(sys::EGL_NAME, "eglGetProcAddress")?;
        // SAFETY: it is that function.
        Some(Egl(unsafe {
            transmute::<usize, extern "system" fn(*const c_char) -> usize>(address)
        }))
    }

    fn devices(self) -> Option<Vec<usize>> {
        let (mut devices, mut count) = ([0; 16], 0);
        gl!(self, c"eglQueryDevicesEXT"(16 => i32, &mut devices => &mut [usize; 16], &mut count => &mut u32));
        Some(devices.into_iter().take(count as usize).collect())
    }

    /// Gives the properties that share with the new context.
    fn make_current(self, device: usize) -> Option<[usize; 4]> {
        let display = gl!(self, c"eglGetPlatformDisplayEXT"(EGL_PLATFORM_DEVICE_EXT => u32, device => usize, 0 => usize) -> usize);
        gl!(self, c"eglInitialize"(display => usize, 0 => usize, 0 => usize));
        gl!(self, c"eglBindAPI"(EGL_OPENGL_API => u32));
        let context = gl!(self, c"eglCreateContext"(display => usize, 0 => usize, 0 => usize, 0 => usize) -> usize);
        let done = gl!(self, c"eglMakeCurrent"(display => usize, 0 => usize, 0 => usize, context => usize) -> u32);
        (context != 0 && done != 0).then_some([
            CL_GL_CONTEXT_KHR,
            context,
            CL_EGL_DISPLAY_KHR,
            display,
        ])
    }

    /// A bound buffer of zeros.
    fn buffer(self) -> Option<u32> {
        let mut name = 0;
        gl!(self, c"glGenBuffers"(1 => i32, &mut name => &mut u32));
        gl!(self, c"glBindBuffer"(GL_ARRAY_BUFFER => u32, name => u32));
        gl!(self, c"glBufferData"(GL_ARRAY_BUFFER => u32, SIZE => usize, &[0; SIZE] => &[u8; SIZE], GL_DYNAMIC_COPY => u32));
        gl!(self, c"glFinish"());
        Some(name)
    }

    /// The bound buffer's content, and the renderer's name.
    fn read(self) -> Option<([u8; SIZE], String)> {
        let mut content = [0; SIZE];
        gl!(self, c"glGetBufferSubData"(GL_ARRAY_BUFFER => u32, 0 => usize, SIZE => usize, &mut content => &mut [u8; SIZE]));
        let name = gl!(self, c"glGetString"(GL_RENDERER => u32) -> *const c_char);
        // SAFETY: GL gives a C string that lasts, or null.
        Some((
            content,
            (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) })?.to_string_lossy().into(),
        ))
    }
}

/// Runs `probe` on a GL buffer that the session's context shares, if it can share one.
fn with_shared(mut session: Session, probe: impl FnOnce(&Session, Egl, usize) -> Found) -> Found {
    let skipped = |reason: &str| Ok((Verdict::Skipped, reason.into()));
    if !String::from_utf8_lossy(&session.device_info(CL_DEVICE_EXTENSIONS))
        .contains("cl_khr_gl_sharing")
    {
        return skipped("the device has no GL sharing");
    }
    let Some(egl) = Egl::open() else { return skipped("EGL is not installed") };
    let is_the_devices = |sharing: &[usize; 4]| {
        let (properties, mut device) = (session.properties(sharing), 0_usize);
        let name = CL_CURRENT_DEVICE_FOR_GL_CONTEXT_KHR;
        _ = cl!(
            session,
            clGetGLContextInfoKHR(&properties[..], name, size_of::<usize>(), &mut device)
        );
        device as u64 == session.device
    };
    let mut contexts =
        egl.devices().into_iter().flatten().filter_map(|device| egl.make_current(device));
    let Some(sharing) = contexts.find(is_the_devices) else {
        return skipped("the driver offers the device for no context that EGL can make");
    };
    session.open(&sharing)?;
    let name = egl.buffer().ok_or("GL has no buffers")?;
    let shared = cl!(session, clCreateFromGLBuffer(session.context, CL_MEM_READ_WRITE, name))?;
    probe(&session, egl, shared as usize)
}

/// Gives what is wrong if the acquire does not complete.
fn try_acquire(session: &Session, shared: usize) -> Outcome<Option<String>> {
    let (mut event, began) = (0_usize, Instant::now());
    cl!(session, clEnqueueAcquireGLObjects(session.queue, 1, &shared, 0, 0, &mut event))?;
    cl!(session, clFlush(session.queue))?;
    while session.status_of(event)? > CL_COMPLETE && began.elapsed() < PATIENCE {
        std::thread::sleep(Duration::from_millis(1));
    }
    Ok(match session.status_of(event)? {
        CL_COMPLETE => None,
        status @ 1.. => Some(format!(
            "an acquire is still {} after {} s",
            describe_status(status),
            PATIENCE.as_secs()
        )),
        status => Some(format!("an acquire ended with {}", describe_status(status))),
    })
}

pub fn acquire(session: Session) -> Found {
    with_shared(session, |session, _, shared| {
        let fault = try_acquire(session, shared)?;
        Ok(fault.map_or((Verdict::Ok, "a buffer's acquire completes".into()), |fault| {
            (Verdict::Bug, fault)
        }))
    })
}

pub fn round_trip(session: Session) -> Found {
    with_shared(session, |session, egl, shared| {
        if let Some(fault) = try_acquire(session, shared)? {
            return Ok((Verdict::Skipped, fault));
        }
        let (queue, sent) = (session.queue, [7_u8; SIZE]);
        cl!(session, clEnqueueWriteBuffer(queue, shared, CL_TRUE, 0, SIZE, &sent))?;
        cl!(session, clEnqueueReleaseGLObjects(queue, 1, &shared))?;
        cl!(session, clFinish(queue))?;
        let (received, renderer) = egl.read().ok_or("GL cannot read its buffer")?;
        Ok(match received == sent {
            true => (Verdict::Ok, format!("a write reaches {renderer}")),
            false => (
                Verdict::Bug,
                format!("the device is offered for {renderer}, and a write never gets there"),
            ),
        })
    })
}

pub fn release_on_another_thread(session: Session) -> Found {
    with_shared(session, |session, _, shared| release_elsewhere(session, shared as u64))
}
