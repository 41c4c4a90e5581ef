//! Hands out stand-ins for the extension functions that a program looks up.

use cltap_api::cl::CL_DEVICE_EXTENSIONS_WITH_VERSION;
use cltap_api::{Function, Role, arg, builtin};
use cltap_core::call::{Call, Hook, Object};

use super::icd::InsideLookup;
use super::{entry, unknown};

pub struct Lookups;

impl Hook for Lookups {
    type Kept = Option<InsideLookup>;

    fn wants(&self, function: &Function) -> bool {
        function.role == Role::Lookup
    }

    fn before(&self, _: &mut Call<'_>) -> Option<InsideLookup> {
        Some(InsideLookup::enter())
    }

    fn after(&self, call: &mut Call<'_>, inside: Option<InsideLookup>) {
        drop(inside);
        let Some(name) = call.text(arg::func_name).filter(|_| call.succeeded()) else { return };
        let is_it = |function: &&Function| {
            function.name.as_bytes() == name && function.role != Role::Callback
        };
        let mut signatures = builtin().functions.iter().filter(is_it);
        let Some(current) = signatures.next() else {
            return unknown::hand_out_stand_in(call, &name);
        };
        let is_in_force = |old: &&Function| {
            let revision = call.object(arg::platform).and_then(|one| revision(one, &old.origin));
            revision.is_some() && revision < old.before
        };
        let function = signatures.find(is_in_force).unwrap_or(current);
        let stand_in = entry::wrap(function.id, call.returned() as usize);
        // SAFETY: the stand-in has that function's signature.
        unsafe { call.answer_with(Ok(stand_in as u64)) };
    }
}

/// The revision of an extension that a platform's devices have.
fn revision(platform: Object<'_>, extension: &str) -> Option<u32> {
    platform.devices().into_iter().find_map(|device| {
        // Each `cl_name_version` is a version and 64 bytes of name.
        let list = device.info(CL_DEVICE_EXTENSIONS_WITH_VERSION).list::<[u8; 68]>()?;
        let entry = list.iter().find(|entry| {
            entry[4..].split(|&byte| byte == 0).next() == Some(extension.as_bytes())
        })?;
        Some(u32::from_ne_bytes(*entry.first_chunk()?))
    })
}
