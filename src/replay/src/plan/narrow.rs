//! A 32-bit program's calls, made by a 64-bit replay. The description gives every value its width,
//! but for kernel arguments, which are untyped.

use cltap_api::id;
use smallvec::smallvec;

use super::planner::Actions;
use super::{Action, Call, Expected, Value};

const POINTER: usize = size_of::<usize>();

pub fn widen(mut call: Box<Call>) -> Actions {
    let mut null_object = None;
    if call.function.id == id::clSetKernelArg
        && let [kernel, index, size @ Value::Number(4), value] = &mut call.args[..]
    {
        let wide = Value::Number(POINTER as u64);
        let as_null = match value {
            Value::List(_) => {
                *size = wide.clone();
                None
            }
            Value::Bytes(bytes) if bytes[..] == [0; 4] => Some(Value::Bytes(smallvec![0; POINTER])),
            Value::Null => Some(Value::Null),
            _ => None,
        };
        let args = as_null.map(|null| vec![kernel.clone(), index.clone(), wide, null]);
        null_object = args.filter(|_| call.result == Expected::Status(0));
    }
    // Only the driver can tell a null object from a number or from local memory. It gets both
    // readings, and refuses the one that does not fit.
    let other = null_object.map(|args| {
        call.result = Expected::Any;
        Box::new(Call { result: Expected::Any, ..Call::new(id::clSetKernelArg, args) })
    });
    other.into_iter().chain([call]).map(Action::Call).collect()
}
