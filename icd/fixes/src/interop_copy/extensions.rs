//! Advertises the backends' extensions, and hands out their functions.

use cltap_api::{arg, builtin};
use cltap_core::call::{Call, absent};

use super::{BACKENDS, backend_of};
use crate::support::extensions::ListForm;

pub fn look_up(call: &mut Call<'_>) {
    call.forward();
    if call.returned() != 0 {
        return;
    }
    let name = call.text(arg::func_name).and_then(|name| String::from_utf8(name).ok());
    let function = name.and_then(|name| builtin().function(&name));
    if let Some(function) = function.filter(|function| backend_of(function).is_some()) {
        // SAFETY: it is a function with the signature of the one that was asked for.
        unsafe { call.answer_with(Ok(absent(function.id) as u64)) };
    }
}

pub fn advertise(call: &mut Call<'_>) {
    let Some(form) = ListForm::of_query(call.get(arg::param_name)) else { return call.forward() };
    if let Some(list) = call.full_answer() {
        call.answer_query(&with_ours(form, &list));
    }
}

/// The driver's own entries for our extensions go too, since they may have other versions.
fn with_ours(form: ListForm, list: &[u8]) -> Vec<u8> {
    let ours: Vec<_> = BACKENDS.iter().map(|backend| backend.names().extension).collect();
    let displaced = BACKENDS.iter().flat_map(|backend| backend.names().displaced_extensions);
    let removed: Vec<_> = displaced.chain(&ours).collect();
    form.edit(list, &removed, &ours)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_the_extension_once_and_drops_those_that_build_on_the_drivers() {
        let drivers = b"cl_khr_gl_sharing cl_khr_fp64  cl_khr_gl_event \0";
        let added: Vec<_> = BACKENDS.iter().map(|backend| backend.names().extension).collect();
        let expected = format!("cl_khr_fp64 {}\0", added.join(" "));
        assert_eq!(with_ours(ListForm::Names, drivers), expected.as_bytes());
        assert_eq!(added[0], "cl_khr_gl_sharing");
    }
}
