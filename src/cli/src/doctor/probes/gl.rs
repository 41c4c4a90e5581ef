//! Shares a GL buffer, on a context that shows no window.

use std::ffi::{CStr, c_char};
use std::time::{Duration, Instant};

use cltap_api::cl::*;
use cltap_api::names::describe_status;
use cltap_api::{id, invoke};

use super::Found;
use super::threads::release_elsewhere;
use crate::doctor::report::Verdict;
use crate::doctor::session::{Argument, Outcome, Session, cl};
use crate::sys::{self, GL_BINDING, gl};

const CL_CURRENT_DEVICE_FOR_GL_CONTEXT_KHR: u32 = 0x2006;
const CL_GL_CONTEXT_KHR: usize = 0x2008;
const GL_RENDERER: u32 = 0x1F01;
const GL_ARRAY_BUFFER: u32 = 0x8892;
const GL_DYNAMIC_COPY: u32 = 0x88EA;

const SIZE: usize = 4096;
/// An acquire on an idle queue has this long.
const PATIENCE: Duration = Duration::from_secs(3);

/// A bound buffer of zeros.
fn gl_buffer() -> Option<u32> {
    let mut name = 0;
    gl!(c"glGenBuffers"(1 => i32, &mut name => &mut u32));
    gl!(c"glBindBuffer"(GL_ARRAY_BUFFER => u32, name => u32));
    gl!(c"glBufferData"(GL_ARRAY_BUFFER => u32, SIZE => usize, &[0; SIZE] => &[u8; SIZE], GL_DYNAMIC_COPY => u32));
    gl!(c"glFinish"());
    Some(name)
}

/// The bound buffer's content, and the renderer's name.
fn read_gl_buffer() -> Option<([u8; SIZE], String)> {
    let mut content = [0; SIZE];
    gl!(c"glGetBufferSubData"(GL_ARRAY_BUFFER => u32, 0 => usize, SIZE => usize, &mut content => &mut [u8; SIZE]));
    let name = gl!(c"glGetString"(GL_RENDERER => u32) -> *const c_char);
    if name.is_null() {
        return None;
    }
    // SAFETY: GL gives a C string that lasts as long as its context.
    let name = unsafe { CStr::from_ptr(name) };
    Some((content, name.to_string_lossy().into()))
}

/// Runs `probe` on a GL buffer that the session's context shares, if it can share one.
fn with_shared(mut session: Session, probe: impl FnOnce(&Session, usize) -> Found) -> Found {
    let skipped = |reason: &str| Ok((Verdict::Skipped, reason.into()));
    if !String::from_utf8_lossy(&session.device_info(CL_DEVICE_EXTENSIONS))
        .contains("cl_khr_gl_sharing")
    {
        return skipped("the device has no GL sharing");
    }
    let Some(contexts) = sys::gl_contexts() else {
        return skipped(&format!("{GL_BINDING} is not installed"));
    };
    // Not every loader exports it.
    let ask = cl!(
        session,
        clGetExtensionFunctionAddressForPlatform(session.platform, c"clGetGLContextInfoKHR")
    );
    let Ok(ask @ 1..) = ask else { return skipped("the driver lacks clGetGLContextInfoKHR") };
    let is_the_devices = |sharing: &[usize; 4]| {
        let properties = session.properties(sharing);
        let mut device = 0_usize;
        let name = CL_CURRENT_DEVICE_FOR_GL_CONTEXT_KHR;
        let size = size_of::<usize>();
        let arguments = [properties[..].word(), name.word(), size.word(), (&mut device).word(), 0];
        // SAFETY: it is that function, and the pointers are to locals.
        unsafe { invoke(id::clGetGLContextInfoKHR, ask as usize, &arguments) };
        device as u64 == session.device
    };
    let mut contexts =
        contexts.map(|(context, [key, display])| [CL_GL_CONTEXT_KHR, context, key, display]);
    let Some(sharing) = contexts.find(is_the_devices) else {
        return skipped(&format!(
            "the driver offers the device for no context that {GL_BINDING} can make"
        ));
    };
    session.open(&sharing)?;
    let name = gl_buffer().ok_or("GL has no buffers")?;
    let shared = cl!(session, clCreateFromGLBuffer(session.context, CL_MEM_READ_WRITE, name))?;
    probe(&session, shared as usize)
}

/// Gives what is wrong if the acquire does not complete.
fn try_acquire(session: &Session, shared: usize) -> Outcome<Option<String>> {
    let mut event = 0_usize;
    let began = Instant::now();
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
    with_shared(session, |session, shared| {
        let fault = try_acquire(session, shared)?;
        Ok(fault.map_or((Verdict::Ok, "a buffer's acquire completes".into()), |fault| {
            (Verdict::Bug, fault)
        }))
    })
}

pub fn round_trip(session: Session) -> Found {
    with_shared(session, |session, shared| {
        if let Some(fault) = try_acquire(session, shared)? {
            return Ok((Verdict::Skipped, fault));
        }
        let queue = session.queue;
        let sent = [7_u8; SIZE];
        cl!(session, clEnqueueWriteBuffer(queue, shared, CL_TRUE, 0, SIZE, &sent))?;
        cl!(session, clEnqueueReleaseGLObjects(queue, 1, &shared))?;
        cl!(session, clFinish(queue))?;
        let (received, renderer) = read_gl_buffer().ok_or("GL cannot read its buffer")?;
        Ok(if received == sent {
            (Verdict::Ok, format!("a write reaches {renderer}"))
        } else {
            (
                Verdict::Bug,
                format!("the device is offered for {renderer}, and a write never gets there"),
            )
        })
    })
}

pub fn release_on_another_thread(session: Session) -> Found {
    with_shared(session, |session, shared| release_elsewhere(session, shared as u64))
}
