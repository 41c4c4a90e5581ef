//! The parts of OpenGL that the copies use, under their names without `GL_`.

use std::ffi::c_char;

macro_rules! constants {
    ($($name:ident = $value:literal,)*) => { $(pub const $name: u32 = $value;)* };
}

constants! {
    VERSION = 0x1F02, EXTENSIONS = 0x1F03, NUM_EXTENSIONS = 0x821D, CONTEXT_FLAGS = 0x821E,
    CONTEXT_FLAG_FORWARD_COMPATIBLE_BIT = 0x0001, CONTEXT_PROFILE_MASK = 0x9126,
    CONTEXT_CORE_PROFILE_BIT = 0x0001,

    COPY_READ_BUFFER = 0x8F36, COPY_WRITE_BUFFER = 0x8F37, PIXEL_PACK_BUFFER = 0x88EB,
    PIXEL_PACK_BUFFER_BINDING = 0x88ED, PIXEL_UNPACK_BUFFER = 0x88EC,
    PIXEL_UNPACK_BUFFER_BINDING = 0x88EF, BUFFER_SIZE = 0x8764, BUFFER_MAPPED = 0x88BC,
    BUFFER_ACCESS_FLAGS = 0x911F, BUFFER_STORAGE_FLAGS = 0x8220, MAP_PERSISTENT_BIT = 0x0040,
    DYNAMIC_STORAGE_BIT = 0x0100, STREAM_COPY = 0x88E2,

    TEXTURE_1D = 0x0DE0, TEXTURE_2D = 0x0DE1, TEXTURE_3D = 0x806F, TEXTURE_1D_ARRAY = 0x8C18,
    TEXTURE_2D_ARRAY = 0x8C1A, TEXTURE_RECTANGLE = 0x84F5, TEXTURE_BUFFER = 0x8C2A,
    TEXTURE_CUBE_MAP = 0x8513, TEXTURE_CUBE_MAP_POSITIVE_X = 0x8515,
    TEXTURE_CUBE_MAP_NEGATIVE_Z = 0x851A, TEXTURE_BINDING_1D = 0x8068, TEXTURE_BINDING_2D = 0x8069,
    TEXTURE_BINDING_3D = 0x806A, TEXTURE_BINDING_1D_ARRAY = 0x8C1C,
    TEXTURE_BINDING_2D_ARRAY = 0x8C1D, TEXTURE_BINDING_RECTANGLE = 0x84F6,
    TEXTURE_BINDING_CUBE_MAP = 0x8514, MAX_TEXTURE_SIZE = 0x0D33, MAX_3D_TEXTURE_SIZE = 0x8073,
    MAX_CUBE_MAP_TEXTURE_SIZE = 0x851C, TEXTURE_WIDTH = 0x1000, TEXTURE_HEIGHT = 0x1001,
    TEXTURE_DEPTH = 0x8071, TEXTURE_INTERNAL_FORMAT = 0x1003, TEXTURE_BORDER = 0x1005,
    TEXTURE_BASE_LEVEL = 0x813C, TEXTURE_MIN_FILTER = 0x2801, TEXTURE_MAG_FILTER = 0x2800,
    NEAREST = 0x2600,

    RENDERBUFFER = 0x8D41, RENDERBUFFER_BINDING = 0x8CA7, RENDERBUFFER_WIDTH = 0x8D42,
    RENDERBUFFER_HEIGHT = 0x8D43, RENDERBUFFER_INTERNAL_FORMAT = 0x8D44,
    RENDERBUFFER_SAMPLES = 0x8CAB,

    PACK_SWAP_BYTES = 0x0D00, PACK_ROW_LENGTH = 0x0D02, PACK_SKIP_ROWS = 0x0D03,
    PACK_SKIP_PIXELS = 0x0D04, PACK_IMAGE_HEIGHT = 0x806C, PACK_SKIP_IMAGES = 0x806B,
    PACK_ALIGNMENT = 0x0D05, UNPACK_SWAP_BYTES = 0x0CF0, UNPACK_ROW_LENGTH = 0x0CF2,
    UNPACK_SKIP_ROWS = 0x0CF3, UNPACK_SKIP_PIXELS = 0x0CF4, UNPACK_IMAGE_HEIGHT = 0x806E,
    UNPACK_SKIP_IMAGES = 0x806D, UNPACK_ALIGNMENT = 0x0CF5,

    MAP_COLOR = 0x0D10, RED_SCALE = 0x0D14, GREEN_SCALE = 0x0D18, BLUE_SCALE = 0x0D1A,
    ALPHA_SCALE = 0x0D1C, RED_BIAS = 0x0D15, GREEN_BIAS = 0x0D19, BLUE_BIAS = 0x0D1B,
    ALPHA_BIAS = 0x0D1D,

    BYTE = 0x1400, UNSIGNED_BYTE = 0x1401, SHORT = 0x1402, UNSIGNED_SHORT = 0x1403, INT = 0x1404,
    UNSIGNED_INT = 0x1405, HALF_FLOAT = 0x140B, FLOAT = 0x1406, RED = 0x1903, RG = 0x8227,
    RGB = 0x1907, RGBA = 0x1908, RED_INTEGER = 0x8D94, RG_INTEGER = 0x8228, RGBA_INTEGER = 0x8D99,

    SRGB8_ALPHA8 = 0x8C43, RGB8 = 0x8051, RGB16 = 0x8054, RGB16F = 0x881B, RGB32F = 0x8815,
    R8 = 0x8229, R16 = 0x822A, R8_SNORM = 0x8F94, R16_SNORM = 0x8F98, R16F = 0x822D, R32F = 0x822E,
    R8I = 0x8231, R16I = 0x8233, R32I = 0x8235, R8UI = 0x8232, R16UI = 0x8234, R32UI = 0x8236,
    RG8 = 0x822B, RG16 = 0x822C, RG8_SNORM = 0x8F95, RG16_SNORM = 0x8F99, RG16F = 0x822F,
    RG32F = 0x8230, RG8I = 0x8237, RG16I = 0x8239, RG32I = 0x823B, RG8UI = 0x8238, RG16UI = 0x823A,
    RG32UI = 0x823C, RGBA8 = 0x8058, RGBA16 = 0x805B, RGBA8_SNORM = 0x8F97, RGBA16_SNORM = 0x8F9B,
    RGBA16F = 0x881A, RGBA32F = 0x8814, RGBA8I = 0x8D8E, RGBA16I = 0x8D88, RGBA32I = 0x8D82,
    RGBA8UI = 0x8D7C, RGBA16UI = 0x8D76, RGBA32UI = 0x8D70,
}

functions!(Gl {
    glGetString(u32) -> *const c_char;
    glGetStringi(u32, u32) -> *const c_char;
    glGetError() -> u32;
    glGetIntegerv(u32, *mut i32);
    glGetFloatv(u32, *mut f32);
    glFinish();
    glPixelStorei(u32, i32);
    glPixelTransferf(u32, f32);

    glIsBuffer(u32) -> u8;
    glGenBuffers(i32, *mut u32);
    glDeleteBuffers(i32, *const u32);
    glBindBuffer(u32, u32);
    glGetBufferParameteri64v(u32, u32, *mut i64);
    glBufferData(u32, isize, *const u8, u32);
    glBufferSubData(u32, isize, isize, *const u8);
    glGetBufferSubData(u32, isize, isize, *mut u8);
    glCopyBufferSubData(u32, u32, isize, isize, isize);

    glIsTexture(u32) -> u8;
    glGenTextures(i32, *mut u32);
    glDeleteTextures(i32, *const u32);
    glBindTexture(u32, u32);
    glTexParameteri(u32, u32, i32);
    glGetTexParameteriv(u32, u32, *mut i32);
    glGetTexLevelParameteriv(u32, i32, u32, *mut i32);
    glTexImage2D(u32, i32, u32, i32, i32, i32, u32, u32, *const u8);
    glGetTexImage(u32, i32, u32, u32, *mut u8);
    glTexSubImage1D(u32, i32, i32, i32, u32, u32, *const u8);
    glTexSubImage2D(u32, i32, i32, i32, i32, i32, u32, u32, *const u8);
    glTexSubImage3D(u32, i32, i32, i32, i32, i32, i32, i32, u32, u32, *const u8);

    glIsRenderbuffer(u32) -> u8;
    glBindRenderbuffer(u32, u32);
    glGetRenderbufferParameteriv(u32, u32, *mut i32);
});

// OpenGL 4.3, or `GL_ARB_copy_image`.
functions!(CopyImage {
    glCopyImageSubData(u32, u32, i32, i32, i32, i32, u32, u32, i32, i32, i32, i32, i32, i32, i32);
});
