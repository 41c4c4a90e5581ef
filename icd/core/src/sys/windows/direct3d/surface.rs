//! Surfaces of Direct3D 9.

use std::ptr::{null, null_mut};

use cltap_api::Image;
use cltap_api::cl::*;
use cltap_trace::note::Direct3dSurface;
use once_cell::sync::OnceCell;
use windows::Win32::Graphics::Direct3D9::*;
use windows::core::Interface;

use super::com::{Unknown, output};
use super::formats::{D3D9, D3DFMT_NV12, D3DFMT_YV12};
use super::rows::{Mapped, copy_rows};
use crate::sys::Way;

pub struct Surface9 {
    surface: IDirect3DSurface9,
    device: IDirect3DDevice9,
    desc: D3DSURFACE_DESC,
    /// For one that cannot be locked: its twin in system memory, and a plain render target for
    /// each way. Wine cannot fill a multisampled surface from a target that has been read.
    lockable: OnceCell<IDirect3DSurface9>,
    targets: [OnceCell<IDirect3DSurface9>; 2],
}

// SAFETY: Direct3D ties no object to a thread.
unsafe impl Send for Surface9 {}
// SAFETY: keeping calls to Direct3D apart is the program's task, and ours are made inside its own.
unsafe impl Sync for Surface9 {}

impl Surface9 {
    pub fn of(object: &Unknown) -> Option<Surface9> {
        let surface: IDirect3DSurface9 = object.cast()?;
        // SAFETY: our reference keeps the surface alive.
        let device = unsafe { surface.GetDevice() }.ok()?;
        // SAFETY: the output is a local.
        let desc = output(|out| unsafe { surface.GetDesc(out) })?;
        Some(Surface9 {
            surface,
            device,
            desc,
            lockable: OnceCell::new(),
            targets: Default::default(),
        })
    }

    pub fn describe(&self) -> Direct3dSurface {
        let format = self.desc.Format.0;
        let pool = match self.desc.Pool {
            D3DPOOL_DEFAULT => "DEFAULT",
            D3DPOOL_MANAGED => "MANAGED",
            D3DPOOL_SYSTEMMEM => "SYSTEMMEM",
            D3DPOOL_SCRATCH => "SCRATCH",
            _ => "UNKNOWN",
        };
        Direct3dSurface {
            format: D3D9.name(format),
            size: [self.desc.Width, self.desc.Height, 1],
            pool: format!("D3DPOOL_{pool}"),
            is_ex: Some(self.device.cast::<IDirect3DDevice9Ex>().is_ok()),
            is_forbidden: !self.can_be_shared() || D3D9.in_opencl(format).is_none(),
        }
    }

    /// The extension refuses all pools but the default one.
    pub fn can_be_shared(&self) -> bool {
        self.desc.Pool == D3DPOOL_DEFAULT
    }

    fn planes(&self) -> u32 {
        match self.desc.Format {
            D3DFMT_NV12 => 2,
            D3DFMT_YV12 => 3,
            _ => 1,
        }
    }

    /// The image that stands for a plane, or the extension's error.
    pub fn plane(&self, plane: u32) -> Result<Image, i32> {
        let format = self.desc.Format;
        let [order, channel] =
            D3D9.in_opencl(format.0).ok_or(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR)?;
        if plane >= self.planes() {
            return Err(CL_INVALID_VALUE);
        }
        // Chroma has half the width and half the height. NV12 keeps U and V in one plane.
        let is_chroma = plane > 0;
        let order = if is_chroma && format == D3DFMT_NV12 { CL_RG } else { order };
        let divisor = if is_chroma { 2 } else { 1 };
        let size = [self.desc.Width / divisor, self.desc.Height / divisor, 0, 0].map(u64::from);
        Ok(Image::new(CL_MEM_OBJECT_IMAGE2D, [order, channel], size))
    }

    /// `None` if Direct3D refuses.
    ///
    /// # Safety
    /// `bytes` must be of the plane's size, and writable for [`Way::Out`].
    pub unsafe fn copy(&self, plane: u32, way: Way, bytes: *mut u8) -> Option<()> {
        // SAFETY: `bytes` is of the plane's size, and the twin of this surface's size and format.
        let copy_locked = |surface| unsafe { self.copy_locked(surface, plane, way, bytes) };
        if self.lockable.get().is_none() && copy_locked(&self.surface).is_some() {
            return Some(());
        }
        // The other routes move whole surfaces, and no planar ones.
        if self.planes() > 1 {
            return None;
        }
        let lockable = self.lockable()?;
        match way {
            Way::Out => {
                self.download_to(lockable)?;
                copy_locked(lockable)
            }
            Way::In => {
                copy_locked(lockable)?;
                self.upload_from(lockable)
            }
        }
    }

    fn is_multisampled(&self) -> bool {
        self.desc.MultiSampleType != D3DMULTISAMPLE_NONE
    }

    /// Only a render target with one sample can be read.
    fn download_to(&self, lockable: &IDirect3DSurface9) -> Option<()> {
        let is_render_target = self.desc.Usage & D3DUSAGE_RENDERTARGET as u32 != 0;
        let mut source = &self.surface;
        if !is_render_target || self.is_multisampled() {
            source = self.target(Way::Out)?;
            self.stretch(&self.surface, source)?;
        }
        // SAFETY: our references keep the device and both surfaces alive.
        unsafe { self.device.GetRenderTargetData(source, lockable) }.ok()
    }

    /// Only a surface with one sample can be updated.
    fn upload_from(&self, lockable: &IDirect3DSurface9) -> Option<()> {
        // SAFETY: a null rectangle and a null point stand for the whole surface.
        let update = |to| unsafe { self.device.UpdateSurface(lockable, null(), to, null()) }.ok();
        if !self.is_multisampled() {
            return update(&self.surface);
        }
        let target = self.target(Way::In)?;
        update(target)?;
        self.stretch(target, &self.surface)
    }

    fn stretch(&self, from: &IDirect3DSurface9, to: &IDirect3DSurface9) -> Option<()> {
        // SAFETY: a null rectangle stands for the whole surface.
        unsafe { self.device.StretchRect(from, null(), to, null(), D3DTEXF_NONE) }.ok()
    }

    fn lockable(&self) -> Option<&IDirect3DSurface9> {
        let D3DSURFACE_DESC { Width: width, Height: height, Format: format, .. } = self.desc;
        let pool = D3DPOOL_SYSTEMMEM;
        // SAFETY: the output is a local, and no shared handle is asked for.
        let create = |out| unsafe {
            self.device.CreateOffscreenPlainSurface(width, height, format, pool, out, null_mut())
        };
        self.lockable.get_or_try_init(|| output(create).flatten().ok_or(())).ok()
    }

    fn target(&self, way: Way) -> Option<&IDirect3DSurface9> {
        let D3DSURFACE_DESC { Width: width, Height: height, Format: format, .. } = self.desc;
        let samples = D3DMULTISAMPLE_NONE;
        // SAFETY: the output is a local, and no shared handle is asked for.
        let create = |out| unsafe {
            self.device.CreateRenderTarget(
                width,
                height,
                format,
                samples,
                0,
                false,
                out,
                null_mut(),
            )
        };
        self.targets[way as usize].get_or_try_init(|| output(create).flatten().ok_or(())).ok()
    }

    /// # Safety
    /// As for [`Surface9::copy`], and `surface` must be of this one's size and format.
    unsafe fn copy_locked(
        &self,
        surface: &IDirect3DSurface9,
        plane: u32,
        way: Way,
        bytes: *mut u8,
    ) -> Option<()> {
        let image = self.plane(plane).ok()?;
        let row_length = (image.size[0] * image.pixel_size()?) as usize;
        let rows = image.size[1] as usize;
        let flags = if way == Way::Out { D3DLOCK_READONLY as u32 } else { 0 };
        // SAFETY: the output is a local, and a null rectangle stands for the whole surface.
        let locked = output(|out| unsafe { surface.LockRect(out, null(), flags) })?;

        // Chroma follows luma. YV12 has V and then U, each with half the pitch.
        let luma_pitch = locked.Pitch as u32;
        let is_halved = self.desc.Format == D3DFMT_YV12 && plane > 0;
        let row_pitch = if is_halved { luma_pitch / 2 } else { luma_pitch };
        let luma_size = luma_pitch as usize * self.desc.Height as usize;
        let offset = match plane {
            0 => 0,
            1 => luma_size,
            _ => luma_size + row_pitch as usize * rows,
        };
        // SAFETY: the lock gives every plane until the unlock, and `bytes` is of this one's size.
        unsafe {
            let mapped = Mapped::new(locked.pBits.byte_add(offset), row_pitch, 0);
            copy_rows(way, &mapped, [row_length, rows, 1], bytes);
            surface.UnlockRect().ok()
        }
    }
}
