//! Changes what platforms, devices and kernels answer to queries.

mod entry;

use cltap_api::cl::{CL_DEVICE_TYPE, CL_EVENT_COMMAND_QUEUE, CL_KERNEL_WORK_GROUP_SIZE};
use cltap_api::{Function, arg, id};
use cltap_config::{Description, SectionReader};
use cltap_core::call::{Call, Link, Object, Wrapper};
pub use entry::Entry;

use crate::Fix;
use crate::support::extensions::ListForm;
use crate::support::{device_matches, did, note_match};

const NAME: &str = "override-info";

pub const FIX: Fix = Fix {
    description: Description {
        name: NAME,
        summary: "Changes what platforms, devices and kernels answer to queries.",
        explanation: "\
For a driver that reports a limit or a feature wrongly, or a program that picks a broken path by
one. Keys are the specification's names of platform, device and kernel work-group queries. With
`device`, an entry applies only to devices that match it, as in `device-filter`, and to their
platforms. Later entries win.

```toml
[[override-info]]
device = \"gpu\"
CL_DEVICE_MAX_WORK_GROUP_SIZE = 64
CL_DEVICE_VERSION = \"OpenCL 1.2\"
remove-extensions = [\"cl_khr_fp64\"]
```

`add-extensions` and `remove-extensions` change both forms of both extension lists. Only answers
change: the driver and its compiler behave as before.",
        changes_code: false,
        section: Some(SectionReader::of::<Entry>()),
    },
    needs: &[],
    start: |settings| Link::wrapper(OverrideInfo(settings.section())),
};

struct OverrideInfo(Vec<Entry>);

impl Wrapper for OverrideInfo {
    fn wants(&self, function: &Function) -> bool {
        [id::clGetPlatformInfo, id::clGetDeviceInfo, id::clGetKernelWorkGroupInfo]
            .contains(&function.id)
    }

    fn around(&self, call: &mut Call<'_>) {
        match self.answer_to(call) {
            Some(answer) => {
                did(call, NAME, "answered in the driver's place");
                call.answer_query(&answer);
            }
            None => call.forward(),
        }
    }
}

impl OverrideInfo {
    /// `None` leaves the query to the driver.
    fn answer_to(&self, call: &mut Call<'_>) -> Option<Vec<u8>> {
        let query = call.get(arg::param_name);
        let subject = call.subject().filter(|_| call.id() == function_of(query))?;
        // A kernel with only one device need not name it.
        let subject = call.object(arg::device).unwrap_or(subject);
        let mut answer = None;
        for entry in &self.0 {
            let given = entry.answers.iter().find(|answer| answer.0 == query);
            let has_edits = !entry.add_extensions.is_empty() || !entry.remove_extensions.is_empty();
            let list_to_edit = ListForm::of_query(query).filter(|_| has_edits);
            if given.is_none() && list_to_edit.is_none() {
                continue;
            }
            match &entry.device {
                Some(pattern) if has_device(subject, pattern) => note_match(NAME, pattern),
                Some(_) => continue,
                None => {}
            }
            if let Some((_, given)) = given {
                answer = Some(given.clone());
            }
            if let Some(form) = list_to_edit {
                if answer.is_none() {
                    answer = call.full_answer();
                }
                answer = answer
                    .map(|list| form.edit(&list, &entry.remove_extensions, &entry.add_extensions));
            }
        }
        answer
    }
}

/// The function that takes this query.
fn function_of(query: u32) -> usize {
    match query {
        ..CL_DEVICE_TYPE => id::clGetPlatformInfo,
        CL_KERNEL_WORK_GROUP_SIZE..CL_EVENT_COMMAND_QUEUE => id::clGetKernelWorkGroupInfo,
        _ => id::clGetDeviceInfo,
    }
}

fn has_device(subject: Object<'_>, pattern: &str) -> bool {
    subject.devices().into_iter().any(|device| device_matches(device, pattern))
}
