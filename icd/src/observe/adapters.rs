//! Notes which graphics adapter a context shares with.

use std::ffi::{CStr, c_char};
use std::mem::transmute;

use cltap_api::{Function, Kind};
use cltap_core::call::{Call, Hook, Object};
use cltap_core::sys;
use cltap_trace::Note;
use cltap_trace::note::{Adapter, Uuids};

const CL_GL_CONTEXT_KHR: u64 = 0x2008;
const GL_VENDOR: u32 = 0x1F00;
const GL_RENDERER: u32 = 0x1F01;
const GL_VERSION: u32 = 0x1F02;
const GL_EXTENSIONS: u32 = 0x1F03;
const GL_NUM_EXTENSIONS: u32 = 0x821D;
const GL_NUM_DEVICE_UUIDS_EXT: u32 = 0x9596;
const GL_DEVICE_UUID_EXT: u32 = 0x9597;
const GL_DRIVER_UUID_EXT: u32 = 0x9598;

pub struct Adapters;

impl Hook for Adapters {
    type Kept = ();

    fn wants(&self, function: &Function) -> bool {
        function.makes(Kind::Context)
    }

    fn after(&self, call: &mut Call<'_>, (): ()) {
        let Some(context) = call.made() else { return };
        #[cfg(windows)]
        super::direct3d::note_device(call, context);
        let gl = call.property(CL_GL_CONTEXT_KHR).filter(|&gl| gl != 0);
        let _uncancelled = cltap_trace::NoCancellation::begin();
        if let Some(adapter) = gl.and_then(sys::current_gl).and_then(gl_adapter) {
            let devices = context.devices().into_iter().map(Object::handle).collect();
            call.note(&Note::Adapter(Box::new(Adapter { devices, ..adapter })));
        }
    }
}

/// Asks only what the context is known to answer, because an error would be the program's to find.
fn gl_adapter(look_up: impl Fn(&CStr) -> Option<usize>) -> Option<Adapter> {
    macro_rules! gl {
        ($name:literal, $($signature:tt)*) => {
            // SAFETY: it is this function's signature, and its context is current.
            unsafe { transmute::<usize, extern "system" fn $($signature)*>(look_up($name)?) }
        };
    }
    let text = |text: *const c_char| {
        // SAFETY: GL gives a C string that lasts, or null.
        (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned())
    };
    let string = gl!(c"glGetString", (u32) -> *const c_char);
    let uuids = || {
        let major = text(string(GL_VERSION))?.chars().find_map(|digit| digit.to_digit(10));
        major.filter(|&major| major >= 3)?;
        let integer = gl!(c"glGetIntegerv", (u32, &mut u32));
        let mut count = 0;
        let listed = gl!(c"glGetStringi", (u32, u32) -> *const c_char);
        integer(GL_NUM_EXTENSIONS, &mut count);
        let mut extensions = (0..count).filter_map(|index| text(listed(GL_EXTENSIONS, index)));
        extensions.find(|extension| extension == "GL_EXT_memory_object")?;
        integer(GL_NUM_DEVICE_UUIDS_EXT, &mut count);
        let mut uuids = Uuids::default();
        gl!(c"glGetUnsignedBytevEXT", (u32, &mut [u8; 16]))(GL_DRIVER_UUID_EXT, &mut uuids.driver);
        let device = gl!(c"glGetUnsignedBytei_vEXT", (u32, u32, &mut [u8; 16]));
        // A context that spans several devices is not told apart.
        if count != 1 {
            return None;
        }
        device(GL_DEVICE_UUID_EXT, 0, &mut uuids.device);
        Some(uuids)
    };
    Some(Adapter {
        api: "GL".into(),
        name: text(string(GL_RENDERER))?,
        vendor: text(string(GL_VENDOR))?,
        uuids: uuids(),
        ..Adapter::default()
    })
}
