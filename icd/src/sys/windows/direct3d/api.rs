//! The interfaces and structures of `d3d9.h`, `dxgi.h`, `d3d10.h` and `d3d11.h` that are used.
//!
//! An argument of type [`Null`] is an optional pointer that is never given.

#![allow(non_snake_case, clippy::too_many_arguments, reason = "they are Direct3D's")]

use super::com::{Iid, Lent, Status, Unknown};

pub type Null = Option<&'static u8>;
type Out<'a, T> = &'a mut Option<T>;

pub const SURFACE_9: Iid<Surface> = Iid::new(0x0cfbaf3a_9ff6_429a_99b3_a2796af8b89b);
pub const DEVICE_9: Iid<Device9> = Iid::new(0xd0223b96_bf7a_43fd_92bd_a43b0d82b9eb);
pub const DEVICE_9_EX: Iid<Device9> = Iid::new(0xb18b10ce_2649_405a_870f_95f777d4313a);
pub const DIRECT3D_9_EX: Iid<Direct3d9Ex> = Iid::new(0x02177241_69fc_400c_8ff1_93a44df6861d);
pub const DXGI_DEVICE: Iid<DxgiDevice> = Iid::new(0x54ec77fa_1377_44e6_8c32_88fd5f44c84c);
pub const DEVICE_10: Iid<Device10> = Iid::new(0x9b7e4c0f_342c_4106_a19f_4f2704f689f0);
pub const BUFFER_10: Iid<Buffer10> = Iid::new(0x9b7e4c02_342c_4106_a19f_4f2704f689f0);
pub const TEXTURE_2D_10: Iid<Texture10> = Iid::new(0x9b7e4c04_342c_4106_a19f_4f2704f689f0);
pub const TEXTURE_3D_10: Iid<Texture10> = Iid::new(0x9b7e4c05_342c_4106_a19f_4f2704f689f0);
pub const DEVICE_11: Iid<Device11> = Iid::new(0xdb6f6ddb_ac77_4e88_8253_819df9bbf140);
pub const BUFFER_11: Iid<Resource11> = Iid::new(0x48570b85_d1ee_4fcd_a250_eb350722b037);
pub const TEXTURE_2D_11: Iid<Resource11> = Iid::new(0x6f15aaf2_d208_4e89_9ab4_489535d34f9c);
pub const TEXTURE_3D_11: Iid<Resource11> = Iid::new(0x037e866e_f56d_4357_a8af_9dabbe6e250e);

interfaces! {
    Surface {
        3 GetDevice(device: Out<'_, Device9>) -> Status;
        12 GetDesc(desc: &mut SurfaceDesc) -> Status;
        13 LockRect(locked: &mut LockedRect, rect: Null, flags: u32) -> Status;
        14 UnlockRect() -> Status;
    }
    Device9 {
        6 GetDirect3D(direct3d: Out<'_, Direct3d9>) -> Status;
        9 GetCreationParameters(parameters: &mut CreationParameters) -> Status;
        28 CreateRenderTarget(
            width: u32, height: u32, format: u32, multisample: u32, quality: u32, lockable: i32,
            surface: Out<'_, Surface>, shared: Null) -> Status;
        30 UpdateSurface(from: Lent<'_>, rect: Null, to: Lent<'_>, point: Null) -> Status;
        32 GetRenderTargetData(from: Lent<'_>, to: Lent<'_>) -> Status;
        34 StretchRect(
            from: Lent<'_>, from_rect: Null, to: Lent<'_>, to_rect: Null, filter: u32) -> Status;
        36 CreateOffscreenPlainSurface(
            width: u32, height: u32, format: u32, pool: u32, surface: Out<'_, Surface>,
            shared: Null) -> Status;
    }
    Direct3d9 {
        5 GetAdapterIdentifier(adapter: u32, flags: u32, identifier: &mut Identifier) -> Status;
    }
    Direct3d9Ex {
        5 GetAdapterIdentifier(adapter: u32, flags: u32, identifier: &mut Identifier) -> Status;
        21 GetAdapterLUID(adapter: u32, luid: &mut Luid) -> Status;
    }

    DxgiDevice {
        7 GetAdapter(adapter: Out<'_, DxgiAdapter>) -> Status;
    }
    DxgiAdapter {
        8 GetDesc(desc: &mut AdapterDesc) -> Status;
    }

    Buffer10 {
        3 GetDevice(device: Out<'_, Device10>);
        10 Map(purpose: u32, flags: u32, mapped: &mut Mapped) -> Status;
        11 Unmap();
        12 GetDesc(desc: &mut DescWords);
    }
    Texture10 {
        3 GetDevice(device: Out<'_, Device10>);
        10 Map(subresource: u32, purpose: u32, flags: u32, mapped: &mut Mapped) -> Status;
        11 Unmap(subresource: u32);
        12 GetDesc(desc: &mut DescWords);
    }
    Device10 {
        21 SetPredication(predicate: Option<Lent<'_>>, value: i32);
        32 CopySubresourceRegion(
            to: Lent<'_>, to_part: u32, x: u32, y: u32, z: u32, from: Lent<'_>, from_part: u32,
            region: Null);
        53 GetPredication(predicate: Out<'_, Unknown>, value: &mut i32);
        71 CreateBuffer(desc: &DescWords, data: Null, made: Out<'_, Unknown>) -> Status;
        73 CreateTexture2D(desc: &DescWords, data: Null, made: Out<'_, Unknown>) -> Status;
        74 CreateTexture3D(desc: &DescWords, data: Null, made: Out<'_, Unknown>) -> Status;
    }

    Resource11 {
        3 GetDevice(device: Out<'_, Device11>);
        10 GetDesc(desc: &mut DescWords);
    }
    Device11 {
        3 CreateBuffer(desc: &DescWords, data: Null, made: Out<'_, Unknown>) -> Status;
        5 CreateTexture2D(desc: &DescWords, data: Null, made: Out<'_, Unknown>) -> Status;
        6 CreateTexture3D(desc: &DescWords, data: Null, made: Out<'_, Unknown>) -> Status;
        40 GetImmediateContext(context: Out<'_, Context11>);
    }
    Context11 {
        14 Map(
            resource: Lent<'_>, subresource: u32, purpose: u32, flags: u32,
            mapped: &mut Mapped) -> Status;
        15 Unmap(resource: Lent<'_>, subresource: u32);
        30 SetPredication(predicate: Option<Lent<'_>>, value: i32);
        46 CopySubresourceRegion(
            to: Lent<'_>, to_part: u32, x: u32, y: u32, z: u32, from: Lent<'_>, from_part: u32,
            region: Null);
        86 GetPredication(predicate: Out<'_, Unknown>, value: &mut i32);
    }
}

/// Room for the description of a buffer or a texture, all of whose fields have 32 bits.
pub type DescWords = [u32; 11];
/// The low half, and the high.
pub type Luid = [u32; 2];

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct SurfaceDesc {
    pub format: u32,
    _type: u32,
    pub usage: u32,
    pub pool: u32,
    pub multisample: u32,
    _quality: u32,
    pub width: u32,
    pub height: u32,
}

#[derive(Default)]
#[repr(C)]
pub struct LockedRect {
    pub pitch: u32,
    pub bits: usize,
}

#[derive(Default)]
#[repr(C)]
pub struct CreationParameters {
    pub adapter: u32,
    _type: u32,
    _window: usize,
    _flags: u32,
}

/// Text in a structure, up to a zero.
#[repr(transparent)]
pub struct Text<T, const N: usize>([T; N]);

impl<T: Copy + Default, const N: usize> Default for Text<T, N> {
    fn default() -> Self {
        Text([T::default(); N])
    }
}

impl<T: Default + PartialEq, const N: usize> Text<T, N> {
    pub fn units(&self) -> &[T] {
        self.0.split(|unit| *unit == T::default()).next().unwrap_or_default()
    }
}

#[derive(Default)]
#[repr(C)]
pub struct Identifier {
    _driver: Text<u8, 512>,
    pub description: Text<u8, 512>,
    _display: Text<u8, 32>,
    _driver_version: u64,
    pub vendor_id: u32,
    pub device_id: u32,
    _rest: [u32; 7],
}

#[derive(Default)]
#[repr(C)]
pub struct AdapterDesc {
    pub description: Text<u16, 128>,
    pub vendor_id: u32,
    pub device_id: u32,
    _subsystem_and_revision: [u32; 2],
    _memory: [usize; 3],
    pub luid: Luid,
}

/// A buffer's `Map` fills in the first field alone, and Direct3D 10's of a 2D texture two.
#[derive(Default)]
#[repr(C)]
pub struct Mapped {
    pub data: usize,
    pub row_pitch: u32,
    pub slice_pitch: u32,
}
