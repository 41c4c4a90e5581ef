//! What OpenCL C's own functions do to memory.

use cltap_trace::sanitized::Access;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Builtin {
    /// `vload` and `vstore`, whose last two arguments are an offset and a pointer.
    Vector(Vector),
    /// Its first argument is the pointer.
    Atomic(Access),
    /// It writes a second result through its last argument.
    SecondResult,
    AsyncCopy {
        is_strided: bool,
    },
    ReadImage,
    WriteImage,
    Barrier,
    WaitForCopies,
    SubGroupBarrier,
    Fence,
    /// It touches no memory that a check keeps track of.
    Harmless,
    /// It may do anything with the pointers that it gets.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Vector {
    pub access: Access,
    pub lanes: u64,
    /// The offset counts in this many elements.
    pub stride: u64,
    /// In elements.
    pub alignment: u64,
    /// It converts to or from `half`.
    pub converts: bool,
}

impl Builtin {
    pub fn named(name: &str) -> Builtin {
        use Builtin::*;
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        match name {
            "barrier" | "work_group_barrier" => Barrier,
            "wait_group_events" => WaitForCopies,
            "sub_group_barrier" => SubGroupBarrier,
            "async_work_group_copy" => AsyncCopy { is_strided: false },
            "async_work_group_strided_copy" => AsyncCopy { is_strided: true },
            "fract" | "frexp" | "lgamma_r" | "modf" | "remquo" | "sincos" => SecondResult,
            "prefetch" | "printf" | "get_fence" => Harmless,
            "to_global" | "to_local" | "to_private" => Harmless,
            _ if name.ends_with("_fence") => Fence,
            _ if starts(&["read_image"]) => ReadImage,
            _ if starts(&["write_image"]) => WriteImage,
            _ if starts(&["atomic_load"]) => Atomic(Access::AtomicRead),
            _ if starts(&["atomic_init"]) => Atomic(Access::AtomicWrite),
            _ if starts(&["atomic_store", "atomic_flag_clear"]) => Atomic(Access::AtomicWrite),
            _ if starts(&["atomic_", "atom_"]) => Atomic(Access::AtomicUpdate),
            _ => vector(name).map_or(Unknown, Vector),
        }
    }

    /// The positions of the arguments whose memory it is known to access, and how.
    pub fn accesses(self, arguments: usize) -> Vec<(usize, Access)> {
        let last = arguments.saturating_sub(1);
        match self {
            Builtin::Vector(vector) => vec![(last, vector.access)],
            Builtin::Atomic(access) => vec![(0, access)],
            Builtin::SecondResult => vec![(last, Access::Write)],
            Builtin::AsyncCopy { .. } => vec![(0, Access::Write), (1, Access::Read)],
            _ => Vec::new(),
        }
    }

    pub fn is_barrier(self) -> bool {
        matches!(self, Builtin::Barrier | Builtin::WaitForCopies)
    }
}

/// Reads names such as `vload4` and `vstorea_half3_rte`.
fn vector(name: &str) -> Option<Vector> {
    let (access, rest) = match name.strip_prefix("vload") {
        Some(rest) => (Access::Read, rest),
        None => (Access::Write, name.strip_prefix("vstore")?),
    };
    let (is_aligned, rest) = rest.strip_prefix('a').map_or((false, rest), |rest| (true, rest));
    let (converts, rest) = rest.strip_prefix("_half").map_or((false, rest), |rest| (true, rest));
    let digits = rest.split('_').next()?;
    let lanes: u64 = if digits.is_empty() { 1 } else { digits.parse().ok()? };
    let stride = if is_aligned { lanes.next_power_of_two() } else { lanes };
    Some(Vector { access, lanes, stride, alignment: if is_aligned { stride } else { 1 }, converts })
}

pub fn is_exchange(atomic: &str) -> bool {
    ["atomic_xchg", "atom_xchg", "atomic_exchange"].iter().any(|start| atomic.starts_with(start))
}

/// Whether this atomic function can hand memory from one work-item to another without a fence's help.
pub fn can_hand_over(atomic: &str) -> bool {
    ["xchg", "exchange", "load", "flag", "fetch"].iter().any(|part| atomic.contains(part))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_aligned_forms_pad_three_lanes() {
        let shape = |name| vector(name).map(|one| (one.lanes, one.stride, one.alignment));
        assert_eq!(shape("vload3"), Some((3, 3, 1)));
        assert_eq!(shape("vstore_half_rtz"), Some((1, 1, 1)));
        assert_eq!(shape("vstorea_half3_rte"), Some((3, 4, 4)));
        assert_eq!(shape("vloader"), None);
    }
}
