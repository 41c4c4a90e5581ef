//! Surfaces of Direct3D 9.

use cltap_api::Image;
use cltap_api::cl::*;
use cltap_trace::note::Direct3dSurface;
use once_cell::sync::OnceCell;

use super::api::{DEVICE_9_EX, Device9, Mapped, SURFACE_9, Surface, SurfaceDesc};
use super::com::{Unknown, output};
use super::formats::{D3D9, NV12, YV12};
use super::rows::{Way, copy_rows};

const POOLS: [&str; 4] = ["DEFAULT", "MANAGED", "SYSTEMMEM", "SCRATCH"];
const POOL_SYSTEMMEM: u32 = 2;
const USAGE_RENDERTARGET: u32 = 1;
const LOCK_READONLY: u32 = 0x10;

pub struct Surface9 {
    surface: Surface,
    device: Device9,
    desc: SurfaceDesc,
    /// For one that cannot be locked: its twin in system memory, and a plain render target for
    /// each way. Wine cannot fill a multisampled surface from a target that has been read.
    lockable: OnceCell<Surface>,
    targets: [OnceCell<Surface>; 2],
}

impl Surface9 {
    pub fn of(object: &Unknown) -> Option<Surface9> {
        let surface = object.query(SURFACE_9)?;
        let device = output(|out| surface.GetDevice(out))??;
        let desc = output(|out| surface.GetDesc(out))?;
        let (lockable, targets) = Default::default();
        Some(Surface9 { surface, device, desc, lockable, targets })
    }

    pub fn describe(&self) -> Direct3dSurface {
        let SurfaceDesc { format, pool, width, height, .. } = self.desc;
        Direct3dSurface {
            format: D3D9.name(format),
            size: [width, height, 1],
            pool: format!("D3DPOOL_{}", POOLS.get(pool as usize).unwrap_or(&"UNKNOWN")),
            is_ex: Some(self.device.query(DEVICE_9_EX).is_some()),
            is_forbidden: !self.can_be_shared() || D3D9.in_opencl(format).is_none(),
        }
    }

    /// The extension refuses all pools but the default one.
    pub fn can_be_shared(&self) -> bool {
        self.desc.pool == 0
    }

    fn planes(&self) -> u32 {
        match self.desc.format {
            NV12 => 2,
            YV12 => 3,
            _ => 1,
        }
    }

    /// The image that stands for a plane, or the extension's error.
    pub fn plane(&self, plane: u32) -> Result<Image, i32> {
        let SurfaceDesc { format, width, height, .. } = self.desc;
        let [order, channel] = D3D9.in_opencl(format).ok_or(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR)?;
        if plane >= self.planes() {
            return Err(CL_INVALID_VALUE);
        }
        let order = if (format, plane) == (NV12, 1) { CL_RG } else { order };
        let size = [width, height, 0, 0].map(|size| u64::from(size >> plane.min(1)));
        Ok(Image::new(CL_MEM_OBJECT_IMAGE2D, [order, channel], size))
    }

    /// `None` if Direct3D refuses.
    ///
    /// # Safety
    /// `bytes` must be of the plane's size, and writable for [`Way::Out`].
    pub unsafe fn copy(&self, plane: u32, way: Way, bytes: *mut u8) -> Option<()> {
        // SAFETY: passed on; both surfaces are of one size and format.
        let through = |surface| unsafe { self.copy_locked(surface, plane, way, bytes) };
        if self.lockable.get().is_none() && through(&self.surface).is_some() {
            return Some(());
        }
        // The other routes move whole surfaces, and no planar ones.
        let lockable = (self.planes() == 1).then(|| self.lockable())??;
        let (device, surface) = (&self.device, self.surface.lend());
        let is_multisampled = self.desc.multisample != 0;
        match way {
            Way::Out if self.desc.usage & USAGE_RENDERTARGET != 0 && !is_multisampled => {
                device.GetRenderTargetData(surface, lockable.lend()).ok()?;
                through(lockable)
            }
            Way::Out => {
                let target = self.target(way)?.lend();
                device.StretchRect(surface, None, target, None, 0).ok()?;
                device.GetRenderTargetData(target, lockable.lend()).ok()?;
                through(lockable)
            }
            Way::In if is_multisampled => {
                let target = through(lockable).and(self.target(way))?.lend();
                device.UpdateSurface(lockable.lend(), None, target, None).ok()?;
                device.StretchRect(target, None, surface, None, 0).ok()
            }
            Way::In => {
                through(lockable)?;
                device.UpdateSurface(lockable.lend(), None, surface, None).ok()
            }
        }
    }

    fn lockable(&self) -> Option<&Surface> {
        let (SurfaceDesc { format, width, height, .. }, device) = (self.desc, &self.device);
        let create = |out: &mut _| {
            device.CreateOffscreenPlainSurface(width, height, format, POOL_SYSTEMMEM, out, None)
        };
        self.lockable.get_or_try_init(|| output(create).flatten().ok_or(())).ok()
    }

    fn target(&self, way: Way) -> Option<&Surface> {
        let (SurfaceDesc { format, width, height, .. }, device) = (self.desc, &self.device);
        let create =
            |out: &mut _| device.CreateRenderTarget(width, height, format, 0, 0, 0, out, None);
        self.targets[way as usize].get_or_try_init(|| output(create).flatten().ok_or(())).ok()
    }

    /// # Safety
    /// As for [`Surface9::copy`], and `surface` must be of this one's size and format.
    unsafe fn copy_locked(
        &self,
        surface: &Surface,
        plane: u32,
        way: Way,
        bytes: *mut u8,
    ) -> Option<()> {
        let image = self.plane(plane).ok()?;
        let size = [image.size[0] * image.pixel_size()?, image.size[1], 1].map(|n| n as usize);
        let flags = if way == Way::Out { LOCK_READONLY } else { 0 };
        let locked = output(|out| surface.LockRect(out, None, flags))?;
        // Chroma follows luma. YV12 has V and then U, each with half the pitch.
        let halves_pitch = self.desc.format == YV12 && plane > 0;
        let row_pitch = locked.pitch >> u32::from(halves_pitch);
        let luma = locked.pitch as usize * self.desc.height as usize;
        let offset = [0, luma, luma + row_pitch as usize * size[1]][plane as usize];
        let mapped = Mapped { data: locked.bits + offset, row_pitch, slice_pitch: 0 };
        // SAFETY: passed on; the lock gives the whole surface.
        unsafe { copy_rows(way, &mapped, size, bytes) };
        surface.UnlockRect().ok()
    }
}
