//! Pointers to the functions of extensions that a platform does not list.

use std::ffi::CString;

use cltap_api::{Function, Role, builtin, id};
use cltap_hazards::plural;

use super::Found;
use crate::doctor::drivers::Direct;
use crate::doctor::report::Verdict;
use crate::doctor::session::Session;

pub fn unadvertised(session: Session) -> Found {
    if session.version < (1, 2) {
        return Ok((Verdict::Skipped, "it takes OpenCL 1.2".into()));
    }
    let extensions = session.extensions();
    // An extension's name for a core function that the platform has is safe to call.
    let is_alias = |function: &Function| {
        let core = builtin().function(function.name.trim_end_matches(char::is_uppercase));
        let core = core.or_else(|| builtin().function(function.name.strip_suffix("KHR")?));
        core.and_then(Function::version).is_some_and(|since| since <= session.version)
    };
    let is_unlisted = |function: &&Function| {
        function.role != Role::Callback
            && function.before.is_none()
            && !is_alias(function)
            && !function.is_offered_by(extensions.split(' '))
    };
    let unlisted: Vec<_> = builtin().functions.iter().filter(is_unlisted).collect();
    // Loaders answer some names themselves, so this asks the driver.
    let is_given = |function: &&&Function| {
        let name = CString::new(function.name.as_str()).unwrap_or_default();
        let platform = Direct(session.platform as usize);
        // SAFETY: the platform's version has the function, and the name is a C string.
        unsafe {
            platform.call(id::clGetExtensionFunctionAddressForPlatform, &[name.as_ptr() as u64])
                != 0
        }
    };
    let mut origins: Vec<_> =
        unlisted.iter().filter(is_given).map(|function| function.origin.as_str()).collect();
    let given = plural(origins.len() as u64, "function");
    origins.dedup();
    Ok(if origins.is_empty() {
        (Verdict::Ok, format!("none for {}", plural(unlisted.len() as u64, "function")))
    } else {
        (Verdict::Bug, format!("it hands out {given} of {}", origins.join(", ")))
    })
}
