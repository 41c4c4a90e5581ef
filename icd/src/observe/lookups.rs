//! Hands out stand-ins for the extension functions that a program looks up.

use cltap_api::cl::{CL_DEVICE_EXTENSIONS_WITH_VERSION, CL_DEVICE_TYPE_ALL};
use cltap_api::{Function, Role, builtin, id};
use cltap_trace::Memory;

use crate::driver::{self, Alive};
use crate::hook::{Call, Hook};
use crate::{attach, entry};

pub struct Lookups;

impl Hook for Lookups {
    fn wants(&self, function: &Function) -> bool {
        function.role == Role::Lookup
    }

    fn around(&self, call: &mut Call<'_>) {
        attach::inside_lookup(|| call.forward());
        let Some(name) =
            call.thread.memory.text(call.get("func_name")).filter(|_| call.returned != 0)
        else {
            return;
        };
        let mut signatures = builtin()
            .functions
            .iter()
            .filter(|f| f.name.as_bytes() == name && f.role != Role::Callback);
        let Some(current) = signatures.next() else { return super::unknown::watch(call, name) };
        // SAFETY: the driver has just accepted the platform.
        let platform = Some(call.get("platform"))
            .filter(|&handle| handle != 0)
            .map(|handle| unsafe { Alive::new(handle) });
        let older = signatures.find(|old| {
            platform.and_then(|p| revision(p, &old.origin)).is_some_and(|r| Some(r) < old.before)
        });
        call.returned = entry::wrap(older.unwrap_or(current).id, call.returned as usize) as u64;
    }
}

/// The revision of an extension that a platform's devices have.
fn revision(platform: Alive, extension: &str) -> Option<u32> {
    let mut devices = [0_usize; 64];
    let args = [
        platform.handle(),
        CL_DEVICE_TYPE_ALL,
        devices.len() as u64,
        devices.as_mut_ptr() as u64,
        0,
    ];
    // SAFETY: the platform is alive, and the buffer is ours.
    unsafe { driver::call(id::clGetDeviceIDs, &args) };
    devices.into_iter().filter(|&device| device != 0).find_map(|device| {
        // SAFETY: root devices live for good.
        let device = unsafe { Alive::new(device as u64) };
        // Each `cl_name_version` is a version and 64 bytes of name.
        let list = device
            .ask(id::clGetDeviceInfo, CL_DEVICE_EXTENSIONS_WITH_VERSION)
            .list::<[u8; 68]>()?;
        let entry = list.iter().find(|entry| {
            entry[4..].split(|&byte| byte == 0).next() == Some(extension.as_bytes())
        })?;
        Some(u32::from_ne_bytes(*entry.first_chunk()?))
    })
}
