//! Follows which bytes of new memory nothing has set. They hold anything, in each run.

use std::ops::Range;

use cltap_api::{Extent, Kind};
use cltap_model::ObjectId;
use cltap_trace::Content;
use rangemap::RangeSet;
use rustc_hash::FxHashMap;

/// A write of more rows counts as if it had no gaps between them.
const MAX_ROWS: u64 = 1 << 16;
const ALL: Range<u64> = 0..u64::MAX;

/// Some bytes of a memory object or an allocation.
#[derive(Clone, Copy, PartialEq)]
pub struct Part {
    pub object: ObjectId,
    pub extent: Extent,
}

/// A kernel may write any bytes of its argument, or none.
#[derive(Default)]
pub enum Kernels {
    #[default]
    NoneYet,
    /// What the object held in each run before the first. They have set the bytes that changed.
    Since([Content; 2]),
    Unknown,
}

#[derive(Default)]
pub struct Fresh {
    /// The bytes that no transfer has written.
    pub unwritten: RangeSet<u64>,
    pub kernels: Kernels,
    /// What the latest read or map gave in each run.
    pub last_received: Option<(Part, [Content; 2])>,
}

/// By the first trace's objects. One that is not listed counts as set all over.
#[derive(Default)]
pub struct Unset {
    objects: FxHashMap<ObjectId, Fresh>,
    allocations: Vec<ObjectId>,
}

impl Unset {
    pub fn make(&mut self, object: ObjectId) {
        let unwritten = RangeSet::from_iter([ALL]);
        self.objects.insert(object, Fresh { unwritten, ..Fresh::default() });
        if object.kind == Kind::Svm {
            self.allocations.push(object);
        }
    }

    pub fn get(&mut self, object: ObjectId) -> Option<&mut Fresh> {
        self.objects.get_mut(&object)
    }

    /// Whether nothing has set any of its bytes.
    pub fn is_untouched(&self, object: ObjectId) -> bool {
        self.objects.get(&object).is_some_and(|fresh| {
            matches!(fresh.kernels, Kernels::NoneYet) && fresh.unwritten.iter().eq([&ALL])
        })
    }

    pub fn write(&mut self, Part { object, extent }: Part) {
        let Some(fresh) = self.get(object).filter(|_| extent.bytes() != 0) else { return };
        let span = extent.span();
        let extent = match extent.rows.saturating_mul(extent.slices) {
            ..=MAX_ROWS => extent,
            _ => Extent::linear(span.start, span.end - span.start),
        };
        for run in extent.runs().filter(|run| !run.is_empty()) {
            fresh.unwritten.remove(run);
        }
    }

    pub fn write_all(&mut self, object: ObjectId) {
        self.objects.remove(&object);
    }

    /// A kernel reaches allocations through pointers in data, too.
    pub fn write_allocations(&mut self) {
        for object in self.allocations.drain(..) {
            self.objects.remove(&object);
        }
    }

    /// `before` is what the object held in each run, where both captures have that.
    pub fn launch(&mut self, object: ObjectId, before: Option<[Content; 2]>) {
        if let Some(Fresh { kernels: kernels @ Kernels::NoneYet, .. }) = self.get(object) {
            *kernels = before.map_or(Kernels::Unknown, Kernels::Since);
        }
    }
}
