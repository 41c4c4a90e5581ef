//! A kernel's twin, and what its launch needs.

mod accesses;
mod barriers;
mod builtins;
mod edits;
mod functions;
mod prelude;
mod sites;
mod spans;
mod touch;
mod writer;

use cltap_trace::sanitized::{Checks, Gap, Space};
pub(crate) use sites::{MAX_MARK_BITS, PROBLEM_BITS, Role, Site, Sites};
use writer::Writer;

use crate::analysis::{Analysis, Traits};
use crate::{Unit, on_large_stack};

const ITEM_BITS: u32 = 29;
/// Work-items' numbers in shadow cells stay below this.
pub const MAX_ITEMS: u64 = 1 << ITEM_BITS;
/// In place of the first cell of memory that has none.
pub const NO_CELL: u64 = u32::MAX as u64;

/// What a twin depends on, besides its kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Variant {
    pub checks: Checks,
    pub is_cpu: bool,
    /// The device has `cl_khr_int64_base_atomics`.
    pub has_long_atomics: bool,
    /// The device ends all of a kernel's loops after so many rounds together, as llvmpipe does.
    pub has_loop_limit: bool,
    /// Local memory has no room for its own shadow, which then lies in global memory.
    pub is_local_shadow_global: bool,
    /// The arguments that are only read, and share memory with one that is written.
    pub aliases: Vec<u32>,
    /// An argument may be misaligned as it is, or end inside an element.
    pub has_odd_pointers: bool,
    /// The twin is launched with this axis and axis 0 in each other's place. Where a group is one
    /// column wide, PoCL runs the code ahead of some barriers twice for its first work-item.
    pub swapped_axis: Option<usize>,
    /// Told the work-group's size, a compiler keeps to the registers that there are for it.
    pub group_size: Option<Vec<u64>>,
}

pub struct Twin {
    /// One for each unit. There is one kernel in them, under the original's name.
    pub sources: Vec<TwinSource>,
    /// The original's own.
    pub parameters: Vec<Parameter>,
    /// What the twin takes after those.
    pub added: Vec<Added>,
    pub global_cells: Option<Cells>,
    pub local_cells: Option<Cells>,
    /// Its local variables and arguments.
    pub local_objects: u64,
    /// Of its local variables, for a driver that does not say.
    pub likely_local_bytes: u64,
    /// It has barriers, and no sub-groups that [`Variant::swapped_axis`] would change.
    pub may_swap_axes: bool,
    /// It may use pointers that are stored in memory.
    pub needs_allocations: bool,
    pub(crate) checks: Checks,
    pub(crate) has_unwatched_branch: bool,
    pub(crate) sites: Sites,
    pub(crate) traits: Traits,
}

pub struct TwinSource {
    pub text: String,
    pub options: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Parameter {
    Value,
    Image,
    Local,
    /// A pointer to global or constant memory.
    Buffer {
        /// Of what it points to, if that is a number or a vector.
        element_bytes: Option<u64>,
        is_written: bool,
        /// It needs shadow cells.
        has_cells: bool,
        /// The twin sees every write to it, and so keeps track of what is set.
        follows_writes: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Added {
    /// A buffer of [`crate::REPORT_BYTES`] zeros, and then each allocation's start and size.
    Report,
    /// A `uint`.
    AllocationCount,
    /// A `uint4`: the first work-item's number, the local cells for each group, and for a local
    /// shadow in global memory its first cell and the groups that it has room for.
    Numbers,
    /// A buffer of cells, or null.
    Cells,
    /// Local memory for cells.
    LocalCells,
    /// A `ulong4` for this parameter: the pointer's offset in its memory, the size of that, its first
    /// cell, and where its bytes start in its [`Added::Set`].
    Extent(usize),
    /// A buffer with a byte for each of this parameter's, which is 1 where that is set; or null.
    Set(usize),
}

/// The shape of an address space's shadow.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cells {
    /// The bytes that share their cells.
    pub piece: u64,
    pub per_piece: u64,
}

impl Cells {
    pub const BYTES: u64 = 8;
    /// Until an access shows that it must be finer.
    const COARSEST: Cells = Cells { piece: 16, per_piece: 1 };

    /// The cells for this much memory.
    pub fn count(self, bytes: u64) -> u64 {
        bytes.div_ceil(self.piece).saturating_mul(self.per_piece)
    }
}

impl Twin {
    /// `units` are all that the kernel's program is linked from.
    pub fn of(units: &[&Unit], kernel: &str, variant: &Variant) -> Result<Twin, Gap> {
        on_large_stack(|| {
            let analysis = Analysis::of(units, kernel)?;
            let mut writer = Writer::new(&analysis, variant);
            let codes: Vec<_> =
                units.iter().enumerate().map(|(at, unit)| writer.unit(at, unit)).collect();
            writer.failure.take().map_or(Ok(()), Err)?;
            let prelude = writer.prelude();
            let source = |(code, unit): (String, &&Unit)| TwinSource {
                text: format!("{prelude}{code}"),
                options: unit.text.options.clone(),
            };
            let locals = analysis.objects.iter().filter(|object| object.space == Space::Local);
            let variables = locals.clone().filter(|object| object.argument.is_none());
            let unit = analysis.functions.kernel().unit;
            let sizes = variables.map(|variable| unit.likely_size(variable.declaration));
            Ok(Twin {
                likely_local_bytes: sizes.fold(0, u64::saturating_add),
                sources: codes.into_iter().zip(units).map(source).collect(),
                parameters: writer.parameters(),
                added: writer.added(),
                global_cells: writer.has_global_cells().then_some(writer.global_cells),
                local_cells: writer.has_local_cells().then_some(writer.local_cells),
                local_objects: locals.count() as u64,
                may_swap_axes: writer.has_barriers() && !analysis.traits.has_sub_groups,
                needs_allocations: analysis.traits.may_reach_other_memory,
                checks: variant.checks,
                has_unwatched_branch: writer.has_unwatched_branch,
                traits: analysis.traits.clone(),
                sites: writer.sites,
            })
        })
    }
}
