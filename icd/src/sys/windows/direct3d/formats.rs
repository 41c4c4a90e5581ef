//! The sharing extensions' tables of formats.

use cltap_api::cl::*;

pub const NV12: u32 = u32::from_le_bytes(*b"NV12");
pub const YV12: u32 = u32::from_le_bytes(*b"YV12");

/// Direct3D's value and name, and OpenCL's channel order and type; of a planar format, plane 0's.
type Row = (u32, &'static str, u32, u32);

pub struct Formats {
    type_name: &'static str,
    rows: &'static [Row],
}

impl Formats {
    fn row(&self, format: u32) -> Option<&Row> {
        self.rows.iter().find(|row| row.0 == format)
    }

    pub fn in_opencl(&self, format: u32) -> Option<[u32; 2]> {
        self.row(format).map(|row| [row.2, row.3])
    }

    pub fn name(&self, format: u32) -> String {
        let letters = format.to_le_bytes();
        match self.row(format) {
            Some(row) => row.1.into(),
            None if letters.iter().all(u8::is_ascii_graphic) => letters.escape_ascii().to_string(),
            None => format!("{} {format}", self.type_name),
        }
    }
}

pub const D3D9: Formats = Formats {
    type_name: "D3DFORMAT",
    rows: &[
        (NV12, "NV12", CL_R, CL_UNORM_INT8),
        (YV12, "YV12", CL_R, CL_UNORM_INT8),
        (114, "R32F", CL_R, CL_FLOAT),
        (111, "R16F", CL_R, CL_HALF_FLOAT),
        (81, "L16", CL_R, CL_UNORM_INT16),
        (28, "A8", CL_A, CL_UNORM_INT8),
        (50, "L8", CL_R, CL_UNORM_INT8),
        (115, "G32R32F", CL_RG, CL_FLOAT),
        (112, "G16R16F", CL_RG, CL_HALF_FLOAT),
        (34, "G16R16", CL_RG, CL_UNORM_INT16),
        (51, "A8L8", CL_RG, CL_UNORM_INT8),
        (116, "A32B32G32R32F", CL_RGBA, CL_FLOAT),
        (113, "A16B16G16R16F", CL_RGBA, CL_HALF_FLOAT),
        (36, "A16B16G16R16", CL_RGBA, CL_UNORM_INT16),
        (32, "A8B8G8R8", CL_RGBA, CL_UNORM_INT8),
        (33, "X8B8G8R8", CL_RGBA, CL_UNORM_INT8),
        (21, "A8R8G8B8", CL_BGRA, CL_UNORM_INT8),
        (22, "X8R8G8B8", CL_BGRA, CL_UNORM_INT8),
    ],
};

pub const DXGI: Formats = Formats {
    type_name: "DXGI_FORMAT",
    rows: &[
        (2, "R32G32B32A32_FLOAT", CL_RGBA, CL_FLOAT),
        (3, "R32G32B32A32_UINT", CL_RGBA, CL_UNSIGNED_INT32),
        (4, "R32G32B32A32_SINT", CL_RGBA, CL_SIGNED_INT32),
        (10, "R16G16B16A16_FLOAT", CL_RGBA, CL_HALF_FLOAT),
        (11, "R16G16B16A16_UNORM", CL_RGBA, CL_UNORM_INT16),
        (12, "R16G16B16A16_UINT", CL_RGBA, CL_UNSIGNED_INT16),
        (13, "R16G16B16A16_SNORM", CL_RGBA, CL_SNORM_INT16),
        (14, "R16G16B16A16_SINT", CL_RGBA, CL_SIGNED_INT16),
        (87, "B8G8R8A8_UNORM", CL_BGRA, CL_UNORM_INT8),
        (28, "R8G8B8A8_UNORM", CL_RGBA, CL_UNORM_INT8),
        (30, "R8G8B8A8_UINT", CL_RGBA, CL_UNSIGNED_INT8),
        (31, "R8G8B8A8_SNORM", CL_RGBA, CL_SNORM_INT8),
        (32, "R8G8B8A8_SINT", CL_RGBA, CL_SIGNED_INT8),
        (16, "R32G32_FLOAT", CL_RG, CL_FLOAT),
        (17, "R32G32_UINT", CL_RG, CL_UNSIGNED_INT32),
        (18, "R32G32_SINT", CL_RG, CL_SIGNED_INT32),
        (34, "R16G16_FLOAT", CL_RG, CL_HALF_FLOAT),
        (35, "R16G16_UNORM", CL_RG, CL_UNORM_INT16),
        (36, "R16G16_UINT", CL_RG, CL_UNSIGNED_INT16),
        (37, "R16G16_SNORM", CL_RG, CL_SNORM_INT16),
        (38, "R16G16_SINT", CL_RG, CL_SIGNED_INT16),
        (49, "R8G8_UNORM", CL_RG, CL_UNORM_INT8),
        (50, "R8G8_UINT", CL_RG, CL_UNSIGNED_INT8),
        (51, "R8G8_SNORM", CL_RG, CL_SNORM_INT8),
        (52, "R8G8_SINT", CL_RG, CL_SIGNED_INT8),
        (41, "R32_FLOAT", CL_R, CL_FLOAT),
        (42, "R32_UINT", CL_R, CL_UNSIGNED_INT32),
        (43, "R32_SINT", CL_R, CL_SIGNED_INT32),
        (54, "R16_FLOAT", CL_R, CL_HALF_FLOAT),
        (56, "R16_UNORM", CL_R, CL_UNORM_INT16),
        (57, "R16_UINT", CL_R, CL_UNSIGNED_INT16),
        (58, "R16_SNORM", CL_R, CL_SNORM_INT16),
        (59, "R16_SINT", CL_R, CL_SIGNED_INT16),
        (61, "R8_UNORM", CL_R, CL_UNORM_INT8),
        (62, "R8_UINT", CL_R, CL_UNSIGNED_INT8),
        (63, "R8_SNORM", CL_R, CL_SNORM_INT8),
        (64, "R8_SINT", CL_R, CL_SIGNED_INT8),
    ],
};
