//! What a command does.

use std::fmt;
use std::sync::Arc;

use cltap_api::{Function, Kind, Region, Role, Use};
use cltap_model::{Model, ObjectId};
use cltap_trace::Call;
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::memory::is_on_host;

/// Kernels with further names count as one.
const MAX_KERNEL_NAMES: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    /// `name` is a position in [`crate::Scene::kernels`].
    Kernel {
        name: usize,
        size: WorkSize,
    },
    Transfer {
        direction: Direction,
        bytes: u64,
    },
    /// Acquires shared surfaces, or hands them back.
    Interop,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub enum Direction {
    HostToDevice,
    DeviceToHost,
    DeviceToDevice,
    HostToHost,
    Fill,
    Map,
}

impl Direction {
    pub const ALL: [Direction; 6] = [
        Self::HostToDevice,
        Self::DeviceToHost,
        Self::DeviceToDevice,
        Self::HostToHost,
        Self::Fill,
        Self::Map,
    ];

    pub fn name(self) -> &'static str {
        ["host to device", "device to host", "device to device", "host to host", "fill", "map"]
            [self as usize]
    }
}

/// Unused dimensions are 0, as is a local size that the driver chooses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct WorkSize {
    pub global: [u64; 3],
    pub local: [u64; 3],
}

impl WorkSize {
    /// The dimensions in use of a global or local size.
    pub fn used(size: &[u64; 3]) -> &[u64] {
        &size[..size.iter().rposition(|&length| length != 0).map_or(0, |last| last + 1)]
    }
}

/// `1920x1080 / 16x8`.
impl fmt::Display for WorkSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.global[0])?;
        Self::used(&self.global).iter().skip(1).try_for_each(|length| write!(f, "x{length}"))?;
        let mut local = Self::used(&self.local).iter().zip([" / ", "x", "x"]);
        local.try_for_each(|(length, lead)| write!(f, "{lead}{length}"))
    }
}

#[derive(Default)]
pub struct Classifier {
    pub kernels: Vec<Arc<str>>,
    by_name: FxHashMap<Arc<str>, usize>,
    /// By the kernel object's slot.
    by_object: FxHashMap<usize, (ObjectId, usize)>,
}

impl Classifier {
    /// `call` is the model's current one.
    #[inline]
    pub fn work(&mut self, model: &Model, call: &Call) -> Work {
        match call.function.role {
            Role::Launch => Work::Kernel { name: self.name(model), size: size(call) },
            Role::Acquire | Role::Unacquire => Work::Interop,
            _ => transfer(model, call).unwrap_or(Work::Other),
        }
    }

    #[inline]
    fn name(&mut self, model: &Model) -> usize {
        let Some(kernel) = model.frame().first(Kind::Kernel) else { return self.number(None) };
        match self.by_object.get(&kernel.slot()) {
            Some(&(known, name)) if known == kernel => name,
            _ => {
                let name = self.number(model.objects.shown_name(kernel));
                self.by_object.insert(kernel.slot(), (kernel, name));
                name
            }
        }
    }

    fn number(&mut self, name: Option<&str>) -> usize {
        let mut name = name.unwrap_or("(unnamed)");
        if self.kernels.len() >= MAX_KERNEL_NAMES && !self.by_name.contains_key(name) {
            name = "(others)";
        }
        *self.by_name.entry(name.into()).or_insert_with_key(|name| {
            self.kernels.push(name.clone());
            self.kernels.len() - 1
        })
    }
}

#[inline]
fn size(call: &Call) -> WorkSize {
    // Of the launches, only `clEnqueueNDRangeKernel` has sizes, and it has them here.
    if call.function.params.len() < 9 {
        return WorkSize { global: [1, 0, 0], local: [1, 0, 0] };
    }
    let lengths = |param| {
        let length = |axis| call.at(param).item(axis).number().unwrap_or(0);
        [length(0), length(1), length(2)]
    };
    WorkSize { global: lengths(4), local: lengths(5) }
}

fn region(function: &Function, usage: Use) -> Option<&Region> {
    function.regions.iter().find(|region| region.usage == usage)
}

fn transfer(model: &Model, call: &Call) -> Option<Work> {
    let bytes = call.function.regions.iter().find_map(|region| model.extent(call, region))?.bytes();
    let on_device = |region: &Region| {
        model.frame().handles(region.base).next().is_some_and(|handle| {
            let object = handle.object.and_then(|id| model.objects.get(id));
            handle.kind == Kind::Mem || object.is_some_and(|object| !is_on_host(object))
        })
    };
    let [from, to] = [Use::Reads, Use::Writes].map(|end| region(call.function, end).map(on_device));
    let direction = match (from, to) {
        (None, None) => Direction::Map,
        (None, Some(true)) => Direction::Fill,
        (Some(true), Some(true)) => Direction::DeviceToDevice,
        (Some(false), Some(false)) => Direction::HostToHost,
        (Some(false), _) => Direction::HostToDevice,
        (_, Some(false) | None) => Direction::DeviceToHost,
    };
    Some(Work::Transfer { direction, bytes })
}
