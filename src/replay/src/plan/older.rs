//! What a platform of OpenCL 1.2 does in place of a later version's call.

use cltap_api::cl::*;
use cltap_api::id;

use super::{Call, Value};

pub enum Older {
    Instead(Box<Call>),
    /// The call changes nothing that a replay compares.
    LeaveOut,
}

impl Call {
    /// `None` for a call of 1.2, and for one that 1.2 has no way to make.
    pub fn in_opencl_1_2(&self) -> Option<Older> {
        let given = |name| self.arg(name).clone();
        let (function, mut args) = match self.function.id {
            id::clSetContextDestructorCallback | id::clSetProgramReleaseCallback => {
                return Some(Older::LeaveOut);
            }
            id::clCreateCommandQueueWithProperties => {
                let [flags] = properties(self.arg("properties"), [(CL_QUEUE_PROPERTIES, 0)])?;
                let is_on_host = flags.number() & CL_QUEUE_ON_DEVICE == 0;
                let args = vec![given("context"), given("device"), flags];
                (is_on_host.then_some(id::clCreateCommandQueue)?, args)
            }
            id::clCreateSamplerWithProperties => {
                let defaults = [
                    (CL_SAMPLER_NORMALIZED_COORDS, 1),
                    (CL_SAMPLER_ADDRESSING_MODE, CL_ADDRESS_CLAMP),
                    (CL_SAMPLER_FILTER_MODE, CL_FILTER_NEAREST),
                ];
                let [normalized, addressing, filter] =
                    properties(self.arg("sampler_properties"), defaults)?;
                (id::clCreateSampler, vec![given("context"), normalized, addressing, filter])
            }
            id::clCreateBufferWithProperties => {
                properties(self.arg("properties"), [])?;
                (id::clCreateBuffer, ["context", "flags", "size", "host_ptr"].map(given).into())
            }
            id::clCreateImageWithProperties => {
                properties(self.arg("properties"), [])?;
                let names = ["context", "flags", "image_format", "image_desc", "host_ptr"];
                (id::clCreateImage, names.map(given).into())
            }
            _ => return None,
        };
        args.push(given("errcode_ret"));
        let Call { function, args, .. } = Call::new(function, args);
        Some(Older::Instead(Box::new(Call { function, args, ..self.clone() })))
    }
}

/// The values of these keys, each given with its default. `None` if the list has any other.
fn properties<const N: usize>(list: &Value, known: [(u32, u32); N]) -> Option<[Value; N]> {
    let mut values = known.map(|(_, default)| Value::Number(default.into()));
    if let Value::List(entries) = list {
        for entry in entries.chunks(2) {
            let position =
                known.iter().position(|&(key, _)| u64::from(key) == entry[0].number())?;
            values[position] = entry.get(1)?.clone();
        }
    }
    Some(values)
}
