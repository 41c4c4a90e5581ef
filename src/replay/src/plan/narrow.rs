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

#[cfg(test)]
mod tests {
    use super::*;

    /// The size, the value and the expectation of each call that stands for one with this value.
    fn readings(value: Value) -> Vec<(Value, Value, Expected)> {
        let args = vec![Value::Null, Value::Number(0), Value::Number(4), value];
        let reading = |action: Action| match action {
            Action::Call(call) => (call.args[2].clone(), call.args[3].clone(), call.result),
            _ => unreachable!(),
        };
        widen(Box::new(Call::new(id::clSetKernelArg, args))).into_iter().map(reading).collect()
    }

    #[test]
    fn handles_grow_and_numbers_do_not_and_a_zero_is_tried_as_both() {
        let size = Value::Number;
        let bytes = |bytes: &[u8]| Value::Bytes(bytes.into());
        let handle = Value::List(vec![Value::Null]);
        let seven = bytes(&[7, 0, 0, 0]);
        assert_eq!(readings(handle.clone()), [(size(8), handle, Expected::Status(0))]);
        assert_eq!(readings(seven.clone()), [(size(4), seven, Expected::Status(0))]);
        let both = [8, 4].map(|width| (size(width as u64), bytes(&vec![0; width]), Expected::Any));
        assert_eq!(readings(bytes(&[0; 4])), both);
    }
}
