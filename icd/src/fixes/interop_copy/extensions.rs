//! Advertises the backends' extensions, and hands out their functions.

use cltap_api::cl::*;
use cltap_api::{builtin, id};
use cltap_trace::Memory;

use super::{BACKENDS, backend_of};
use crate::entry;
use crate::fixes::support::queries;
use crate::hook::Call;

/// A `cl_name_version` is a version and 64 bytes of name.
const ENTRY: usize = 68;
const VERSION_1_0_0: u32 = 1 << 22;

pub fn look_up(call: &mut Call<'_>) {
    call.forward();
    let name = call.thread.memory.text(call.get("func_name")).filter(|_| call.returned == 0);
    let function = name.and_then(|name| builtin().function(str::from_utf8(name).ok()?));
    if let Some(function) = function.filter(|function| backend_of(function).is_some()) {
        call.returned = entry::absent(function.id) as u64;
    }
}

pub fn advertise(call: &mut Call<'_>) {
    let rewrite = match (call.function.id, call.args[1] as u32) {
        (id::clGetPlatformInfo, CL_PLATFORM_EXTENSIONS)
        | (id::clGetDeviceInfo, CL_DEVICE_EXTENSIONS) => rewrite_names,
        (id::clGetPlatformInfo, CL_PLATFORM_EXTENSIONS_WITH_VERSION)
        | (id::clGetDeviceInfo, CL_DEVICE_EXTENSIONS_WITH_VERSION) => rewrite_entries,
        _ => return call.forward(),
    };
    if let Some(list) = queries::full_answer(call) {
        queries::answer_query(call, &rewrite(&list));
    }
}

fn stays(name: &[u8]) -> bool {
    let mut ours = BACKENDS.iter().flat_map(|backend| {
        backend.displaced_extensions().iter().copied().chain([backend.extension()])
    });
    !name.is_empty() && ours.all(|ours| ours.as_bytes() != name)
}

fn until_nul(text: &[u8]) -> &[u8] {
    text.split(|&byte| byte == 0).next().unwrap_or_default()
}

fn rewrite_names(list: &[u8]) -> Vec<u8> {
    let kept = until_nul(list).split(|&byte| byte == b' ').filter(|name| stays(name));
    let added = BACKENDS.iter().map(|backend| backend.extension().as_bytes());
    [kept.chain(added).collect::<Vec<_>>().join(&b' '), vec![0]].concat()
}

fn rewrite_entries(list: &[u8]) -> Vec<u8> {
    let kept = list.chunks_exact(ENTRY).filter(|entry| stays(until_nul(&entry[4..])));
    let mut entries: Vec<u8> = kept.flatten().copied().collect();
    for backend in BACKENDS {
        let end = entries.len() + ENTRY;
        entries.extend(VERSION_1_0_0.to_ne_bytes().iter().chain(backend.extension().as_bytes()));
        entries.resize(end, 0);
    }
    entries
}

#[cfg(test)]
mod tests {
    #[test]
    fn lists_the_extension_once_and_drops_those_that_build_on_the_drivers() {
        let listed = super::rewrite_names(b"cl_khr_gl_sharing cl_khr_fp64  cl_khr_gl_event \0");
        let added: Vec<_> = super::BACKENDS.iter().map(|backend| backend.extension()).collect();
        assert_eq!(listed, format!("cl_khr_fp64 {}\0", added.join(" ")).as_bytes());
        assert_eq!(added[0], "cl_khr_gl_sharing");
    }
}
