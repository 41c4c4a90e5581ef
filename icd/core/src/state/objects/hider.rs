//! Leaves the library's references and flags out of what the program's queries give.

use cltap_api::cl::{CL_MEM_COPY_HOST_PTR, CL_MEM_FLAGS, CL_MEM_REFERENCE_COUNT};
use cltap_api::{Function, arg, id};

use super::{mem, read};
use crate::call::{Call, Hook, asks_for_count, count_query};

pub struct Hider {
    pub hides_counts: bool,
    pub hides_flags: bool,
}

impl Hook for Hider {
    type Kept = ();

    fn wants(&self, function: &Function) -> bool {
        (self.hides_counts && count_query(function).is_some())
            || (self.hides_flags && function.id == id::clGetMemObjectInfo)
    }

    fn only_queries(&self, function: &Function) -> Option<&'static [u32]> {
        if function.id == id::clGetMemObjectInfo && self.hides_flags {
            return Some(&[CL_MEM_REFERENCE_COUNT, CL_MEM_FLAGS]);
        }
        count_query(function)
    }

    fn after(&self, call: &mut Call<'_>, (): ()) {
        let handle = call.at(0);
        if asks_for_count(call) {
            let hidden = read(handle, |entry| entry.hidden).unwrap_or(0);
            call.amend_answer(call.get(arg::param_name), |count: u32| count.saturating_sub(hidden));
        } else if call.asks_for(CL_MEM_FLAGS)
            && mem(handle).is_some_and(|mem| mem.has_added_copy_flag)
        {
            call.amend_answer(CL_MEM_FLAGS, |flags: u64| flags & !CL_MEM_COPY_HOST_PTR);
        }
    }
}
