//! Generates the bindings to OpenGL.

use std::env;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use gl_generator::{Api, Fallbacks, Profile, Registry, StructGenerator};

// The functions that `interop-copy` calls. Only these are looked up in the program's libraries.
const GL: &str = "
    GetString GetStringi GetError GetIntegerv GetFloatv Finish PixelStorei PixelTransferf
    IsBuffer GenBuffers DeleteBuffers BindBuffer GetBufferParameteri64v
    BufferData BufferSubData GetBufferSubData CopyBufferSubData
    IsTexture GenTextures DeleteTextures BindTexture TexParameteri GetTexParameteriv
    GetTexLevelParameteriv TexImage2D GetTexImage TexSubImage1D TexSubImage2D TexSubImage3D
    IsRenderbuffer BindRenderbuffer GetRenderbufferParameteriv CopyImageSubData";
const EGL: &str = "
    GetProcAddress QueryAPI BindAPI GetCurrentContext GetCurrentDisplay GetCurrentSurface
    QueryContext ChooseConfig CreateContext DestroyContext MakeCurrent";
const GLX: &str = "
    GetProcAddressARB GetCurrentContext GetCurrentDisplay GetCurrentDrawable GetCurrentReadDrawable
    QueryContext IsDirect ChooseFBConfig CreateNewContext DestroyContext
    CreatePbuffer DestroyPbuffer MakeContextCurrent";
const WGL: &str = "
    GetCurrentContext GetCurrentDC CreateContext ShareLists DeleteContext MakeCurrent";

fn main() {
    write_bindings(Api::Gl, (4, 4), &[], GL);
    write_bindings(Api::Egl, (1, 4), &[], EGL);
    write_bindings(Api::Glx, (1, 3), &["GLX_ARB_get_proc_address"], GLX);
    write_bindings(Api::Wgl, (1, 0), &[], WGL);
    println!("cargo::rerun-if-changed=build.rs");
}

/// Writes `gl.rs` or its like from Khronos's registry: every constant, and a table of `functions`.
fn write_bindings(api: Api, version: (u8, u8), extensions: &[&str], functions: &str) {
    let mut registry =
        Registry::new(api, version, Profile::Compatibility, Fallbacks::None, extensions);
    let functions: Vec<&str> = functions.split_whitespace().collect();
    registry.cmds.retain(|command| functions.contains(&command.proto.ident.as_str()));

    let folder = env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    let path = Path::new(&folder).join(format!("{api}.rs"));
    let mut file = BufWriter::new(File::create(path).expect("OUT_DIR is writable"));
    registry.write_bindings(StructGenerator, &mut file).expect("OUT_DIR is writable");
    file.flush().expect("OUT_DIR is writable");
}
