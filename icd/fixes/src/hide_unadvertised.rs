//! Makes address lookups give null for extensions that are not advertised.

use std::sync::Arc;

use cltap_api::cl::{CL_DEVICE_EXTENSIONS, CL_PLATFORM_EXTENSIONS};
use cltap_api::{Function, Role, arg, builtin};
use cltap_config::Description;
use cltap_core::call::{Call, Link, Object, Route, Wrapper, dispatch};
use cltap_core::state::objects::Tag;

use crate::Fix;
use crate::support::{cannot_apply, did};

const NAME: &str = "hide-unadvertised";

pub const FIX: Fix = Fix {
    description: Description {
        name: NAME,
        summary: "Makes address lookups give null for extensions that are not advertised.",
        explanation: "\
Loaders and drivers hand out addresses for functions that they do not support. A program that
takes an address as proof then calls it and fails; with this it takes its other path. An
extension counts as advertised if the platform or one of its devices lists it, after other
workarounds have had their say.

It cannot hide a function that cltap does not know, or one that the program links directly.
Loaders answer for GL, EGL and Direct3D functions themselves, so those need an attach mode
other than `icd`.",
        changes_code: false,
        section: None,
    },
    needs: &[],
    start: |_| Link::wrapper(HideUnadvertised),
};

struct HideUnadvertised;

impl Wrapper for HideUnadvertised {
    fn wants(&self, function: &Function) -> bool {
        function.role == Role::Lookup
    }

    fn around(&self, call: &mut Call<'_>) {
        call.forward();
        let Some(name) = call.text(arg::func_name).filter(|_| call.returned() != 0) else { return };
        let name = String::from_utf8_lossy(&name);
        let Some(function) = builtin().function(&name) else {
            if !name.starts_with("clIcd") {
                cannot_apply(call, NAME, &format!("cltap does not know {name}"));
            }
            return;
        };
        let platforms = match call.object(arg::platform) {
            Some(platform) => vec![platform],
            None => dispatch::platforms(),
        };
        let offers_it = |&platform: &Object<'_>| {
            function.is_offered_by(extensions(platform, call.route()).iter().map(String::as_str))
        };
        if !platforms.is_empty() && !platforms.iter().any(offers_it) {
            did(call, NAME, format_args!("{} is not advertised", function.origin));
            call.answer(Ok(()));
        }
    }
}

/// Those that the platform or one of its devices lists, after the later workarounds.
fn extensions(platform: Object<'_>, route: Route) -> Arc<[String]> {
    static ADVERTISED: Tag<Arc<[String]>> = Tag::new();
    if let Some(names) = ADVERTISED.get(platform.handle()) {
        return names;
    }
    let of_devices = platform.devices().into_iter().map(|device| device.info(CL_DEVICE_EXTENSIONS));
    let queries = of_devices.chain([platform.info(CL_PLATFORM_EXTENSIONS)]);
    let lists: Vec<_> = queries.filter_map(|query| query.by(route).text()).collect();
    let names = lists.iter().flat_map(|list| list.split(' ')).map(String::from).collect();
    ADVERTISED.get_or_put(platform, &names)
}
