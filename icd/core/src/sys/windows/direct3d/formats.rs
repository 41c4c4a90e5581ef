//! The sharing extensions' tables of formats.

use cltap_api::cl::*;
use windows::Win32::Graphics::Direct3D9::*;
use windows::Win32::Graphics::Dxgi::Common::*;

// Video formats are known by four letters, and have no constants in Direct3D's headers.
pub const D3DFMT_NV12: D3DFORMAT = D3DFORMAT(u32::from_le_bytes(*b"NV12"));
pub const D3DFMT_YV12: D3DFORMAT = D3DFORMAT(u32::from_le_bytes(*b"YV12"));

struct Row {
    value: u32,
    constant: &'static str,
    /// The channel order and type; of a planar format, plane 0's.
    in_opencl: [u32; 2],
}

pub struct Formats {
    type_name: &'static str,
    /// What the name of each constant begins with.
    prefix: &'static str,
    rows: &'static [Row],
}

impl Formats {
    fn row(&self, format: u32) -> Option<&Row> {
        self.rows.iter().find(|row| row.value == format)
    }

    pub fn in_opencl(&self, format: u32) -> Option<[u32; 2]> {
        self.row(format).map(|row| row.in_opencl)
    }

    pub fn name(&self, format: u32) -> String {
        let letters = format.to_le_bytes();
        match self.row(format) {
            Some(row) => row.constant.trim_start_matches(self.prefix).into(),
            None if letters.iter().all(u8::is_ascii_graphic) => letters.escape_ascii().to_string(),
            None => format!("{} {format}", self.type_name),
        }
    }
}

pub const D3D9: Formats = Formats { type_name: "D3DFORMAT", prefix: "D3DFMT_", rows: D3D9_ROWS };
pub const DXGI: Formats =
    Formats { type_name: "DXGI_FORMAT", prefix: "DXGI_FORMAT_", rows: DXGI_ROWS };

macro_rules! rows {
    ($($format:ident => $order:ident, $channel:ident;)*) => {&[$(Row {
        value: $format.0 as u32,
        constant: stringify!($format),
        in_opencl: [$order, $channel],
    }),*]};
}

const D3D9_ROWS: &[Row] = rows! {
    D3DFMT_NV12 => CL_R, CL_UNORM_INT8;
    D3DFMT_YV12 => CL_R, CL_UNORM_INT8;
    D3DFMT_R32F => CL_R, CL_FLOAT;
    D3DFMT_R16F => CL_R, CL_HALF_FLOAT;
    D3DFMT_L16 => CL_R, CL_UNORM_INT16;
    D3DFMT_A8 => CL_A, CL_UNORM_INT8;
    D3DFMT_L8 => CL_R, CL_UNORM_INT8;
    D3DFMT_G32R32F => CL_RG, CL_FLOAT;
    D3DFMT_G16R16F => CL_RG, CL_HALF_FLOAT;
    D3DFMT_G16R16 => CL_RG, CL_UNORM_INT16;
    D3DFMT_A8L8 => CL_RG, CL_UNORM_INT8;
    D3DFMT_A32B32G32R32F => CL_RGBA, CL_FLOAT;
    D3DFMT_A16B16G16R16F => CL_RGBA, CL_HALF_FLOAT;
    D3DFMT_A16B16G16R16 => CL_RGBA, CL_UNORM_INT16;
    D3DFMT_A8B8G8R8 => CL_RGBA, CL_UNORM_INT8;
    D3DFMT_X8B8G8R8 => CL_RGBA, CL_UNORM_INT8;
    D3DFMT_A8R8G8B8 => CL_BGRA, CL_UNORM_INT8;
    D3DFMT_X8R8G8B8 => CL_BGRA, CL_UNORM_INT8;
};

const DXGI_ROWS: &[Row] = rows! {
    DXGI_FORMAT_R32G32B32A32_FLOAT => CL_RGBA, CL_FLOAT;
    DXGI_FORMAT_R32G32B32A32_UINT => CL_RGBA, CL_UNSIGNED_INT32;
    DXGI_FORMAT_R32G32B32A32_SINT => CL_RGBA, CL_SIGNED_INT32;
    DXGI_FORMAT_R16G16B16A16_FLOAT => CL_RGBA, CL_HALF_FLOAT;
    DXGI_FORMAT_R16G16B16A16_UNORM => CL_RGBA, CL_UNORM_INT16;
    DXGI_FORMAT_R16G16B16A16_UINT => CL_RGBA, CL_UNSIGNED_INT16;
    DXGI_FORMAT_R16G16B16A16_SNORM => CL_RGBA, CL_SNORM_INT16;
    DXGI_FORMAT_R16G16B16A16_SINT => CL_RGBA, CL_SIGNED_INT16;
    DXGI_FORMAT_B8G8R8A8_UNORM => CL_BGRA, CL_UNORM_INT8;
    DXGI_FORMAT_R8G8B8A8_UNORM => CL_RGBA, CL_UNORM_INT8;
    DXGI_FORMAT_R8G8B8A8_UINT => CL_RGBA, CL_UNSIGNED_INT8;
    DXGI_FORMAT_R8G8B8A8_SNORM => CL_RGBA, CL_SNORM_INT8;
    DXGI_FORMAT_R8G8B8A8_SINT => CL_RGBA, CL_SIGNED_INT8;
    DXGI_FORMAT_R32G32_FLOAT => CL_RG, CL_FLOAT;
    DXGI_FORMAT_R32G32_UINT => CL_RG, CL_UNSIGNED_INT32;
    DXGI_FORMAT_R32G32_SINT => CL_RG, CL_SIGNED_INT32;
    DXGI_FORMAT_R16G16_FLOAT => CL_RG, CL_HALF_FLOAT;
    DXGI_FORMAT_R16G16_UNORM => CL_RG, CL_UNORM_INT16;
    DXGI_FORMAT_R16G16_UINT => CL_RG, CL_UNSIGNED_INT16;
    DXGI_FORMAT_R16G16_SNORM => CL_RG, CL_SNORM_INT16;
    DXGI_FORMAT_R16G16_SINT => CL_RG, CL_SIGNED_INT16;
    DXGI_FORMAT_R8G8_UNORM => CL_RG, CL_UNORM_INT8;
    DXGI_FORMAT_R8G8_UINT => CL_RG, CL_UNSIGNED_INT8;
    DXGI_FORMAT_R8G8_SNORM => CL_RG, CL_SNORM_INT8;
    DXGI_FORMAT_R8G8_SINT => CL_RG, CL_SIGNED_INT8;
    DXGI_FORMAT_R32_FLOAT => CL_R, CL_FLOAT;
    DXGI_FORMAT_R32_UINT => CL_R, CL_UNSIGNED_INT32;
    DXGI_FORMAT_R32_SINT => CL_R, CL_SIGNED_INT32;
    DXGI_FORMAT_R16_FLOAT => CL_R, CL_HALF_FLOAT;
    DXGI_FORMAT_R16_UNORM => CL_R, CL_UNORM_INT16;
    DXGI_FORMAT_R16_UINT => CL_R, CL_UNSIGNED_INT16;
    DXGI_FORMAT_R16_SNORM => CL_R, CL_SNORM_INT16;
    DXGI_FORMAT_R16_SINT => CL_R, CL_SIGNED_INT16;
    DXGI_FORMAT_R8_UNORM => CL_R, CL_UNORM_INT8;
    DXGI_FORMAT_R8_UINT => CL_R, CL_UNSIGNED_INT8;
    DXGI_FORMAT_R8_SNORM => CL_R, CL_SNORM_INT8;
    DXGI_FORMAT_R8_SINT => CL_R, CL_SIGNED_INT8;
};
