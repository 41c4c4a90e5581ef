//! A stay in the current OpenGL context, which leaves its state as it was.
//!
//! Nothing here may raise an OpenGL error: the flag is the program's, and reading it clears it.

use std::ffi::CStr;

use super::api::gl::*;

#[derive(Clone, Copy)]
enum Setting {
    Store(u32, i32),
    Transfer(u32, f32),
    Buffer(u32, u32),
    Texture(u32, u32),
    Renderbuffer(u32),
}

pub struct Session<'a> {
    pub gl: &'a Gl,
    pub version: (u32, u32),
    /// What to put back, last first.
    undo: Vec<Setting>,
}

impl<'a> Session<'a> {
    /// `None` before OpenGL 3.2.
    ///
    /// # Safety
    /// A context that has these functions must be current for as long as the session lasts.
    pub unsafe fn begin(gl: &'a Gl) -> Option<Session<'a>> {
        // SAFETY: a context is current, and the answer is null or ends in a zero.
        let text = unsafe {
            let text = gl.GetString(VERSION);
            if text.is_null() {
                return None;
            }
            CStr::from_ptr(text.cast())
        };
        let mut numbers = text.to_str().ok()?.split(['.', ' ']);
        let major = numbers.next()?.parse().ok()?;
        let minor = numbers.next()?.parse().ok()?;
        let version = (major, minor);
        (version >= (3, 2)).then(|| Session { gl, version, undo: Vec::new() })
    }

    pub(super) fn integer(&self, name: u32) -> i32 {
        let mut value = 0;
        // SAFETY: a context is current. This folder asks only for bindings, limits, flags and pixel
        // storage, which have one value each.
        unsafe { self.gl.GetIntegerv(name, &mut value) };
        value
    }

    /// NVIDIA gives no profile at all for a context that asked for none.
    pub fn has_legacy_features(&self) -> bool {
        self.integer(CONTEXT_PROFILE_MASK) as u32 & CONTEXT_CORE_PROFILE_BIT == 0
            && self.integer(CONTEXT_FLAGS) as u32 & CONTEXT_FLAG_FORWARD_COMPATIBLE_BIT == 0
    }

    pub fn can_copy_images(&self) -> bool {
        let is_offered = self.version >= (4, 3) || self.has_extension(c"GL_ARB_copy_image");
        is_offered && self.gl.CopyImageSubData.is_loaded()
    }

    fn has_extension(&self, name: &CStr) -> bool {
        let count = self.integer(NUM_EXTENSIONS) as u32;
        (0..count).any(|index| {
            // SAFETY: a context is current and the index in range, so the answer is a C string.
            let listed = unsafe { CStr::from_ptr(self.gl.GetStringi(EXTENSIONS, index).cast()) };
            listed == name
        })
    }

    fn apply(&self, setting: Setting) {
        // SAFETY: a context is current, and none of these takes a pointer.
        unsafe {
            match setting {
                Setting::Store(name, value) => self.gl.PixelStorei(name, value),
                Setting::Transfer(name, value) => self.gl.PixelTransferf(name, value),
                Setting::Buffer(target, name) => self.gl.BindBuffer(target, name),
                Setting::Texture(target, name) => self.gl.BindTexture(target, name),
                Setting::Renderbuffer(name) => self.gl.BindRenderbuffer(RENDERBUFFER, name),
            }
        }
    }

    fn change<T: PartialEq>(&mut self, was: T, wanted: T, setting: impl Fn(T) -> Setting) {
        if was != wanted {
            self.apply(setting(wanted));
            self.undo.push(setting(was));
        }
    }

    /// `binding` is the name that the target's object is asked for by.
    pub fn bind_buffer(&mut self, target: u32, binding: u32, name: u32) {
        self.change(self.integer(binding) as u32, name, |name| Setting::Buffer(target, name));
    }

    /// Gives false for a texture of another target. Nothing but trying tells, so that error is
    /// raised, and taken back.
    pub fn bind_texture(&mut self, target: u32, binding: u32, name: u32) -> bool {
        self.change(self.integer(binding) as u32, name, |name| Setting::Texture(target, name));
        let is_bound = self.integer(binding) as u32 == name;
        if !is_bound {
            // SAFETY: a context is current.
            unsafe { self.gl.GetError() };
        }
        is_bound
    }

    pub fn bind_renderbuffer(&mut self, name: u32) {
        self.change(self.integer(RENDERBUFFER_BINDING) as u32, name, Setting::Renderbuffer);
    }

    /// Makes pixels travel to and from plain memory, unchanged and with no gaps.
    pub fn pack_tightly(&mut self) {
        self.bind_buffer(PIXEL_PACK_BUFFER, PIXEL_PACK_BUFFER_BINDING, 0);
        self.bind_buffer(PIXEL_UNPACK_BUFFER, PIXEL_UNPACK_BUFFER_BINDING, 0);
        let stores = [
            (PACK_ALIGNMENT, UNPACK_ALIGNMENT, 1),
            (PACK_SWAP_BYTES, UNPACK_SWAP_BYTES, 0),
            (PACK_ROW_LENGTH, UNPACK_ROW_LENGTH, 0),
            (PACK_IMAGE_HEIGHT, UNPACK_IMAGE_HEIGHT, 0),
            (PACK_SKIP_PIXELS, UNPACK_SKIP_PIXELS, 0),
            (PACK_SKIP_ROWS, UNPACK_SKIP_ROWS, 0),
            (PACK_SKIP_IMAGES, UNPACK_SKIP_IMAGES, 0),
        ];
        for (pack, unpack, wanted) in stores {
            for name in [pack, unpack] {
                self.change(self.integer(name), wanted, |value| Setting::Store(name, value));
            }
        }
        if !self.has_legacy_features() {
            return;
        }
        let scales = [RED_SCALE, GREEN_SCALE, BLUE_SCALE, ALPHA_SCALE].map(|name| (name, 1.0));
        let zeros =
            [RED_BIAS, GREEN_BIAS, BLUE_BIAS, ALPHA_BIAS, MAP_COLOR].map(|name| (name, 0.0));
        for (name, wanted) in scales.into_iter().chain(zeros) {
            let mut was = wanted;
            // SAFETY: a context is current, and each of these names has one value.
            unsafe { self.gl.GetFloatv(name, &mut was) };
            self.change(was, wanted, |value| Setting::Transfer(name, value));
        }
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        while let Some(setting) = self.undo.pop() {
            self.apply(setting);
        }
    }
}
