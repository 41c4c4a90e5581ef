//! Live memory objects, with the data that they are made from, and what kernels have as arguments.

use cltap_api::cl::*;
use cltap_api::{Extent, Function, Kind, Role, id};
use cltap_trace::{Captured, Memory};
use dashmap::DashMap;
use rustc_hash::FxBuildHasher;

use super::{Capture, missing, note};
use crate::driver::Alive;
use crate::fixes::support::handles::makes;
use crate::fixes::support::{Counts, asked_image};
use crate::hook::{Call, Watch};

const POINTER: usize = size_of::<usize>();
/// Above any device's limits on a kernel's arguments.
const MAX_ARGUMENTS: u64 = 4096;
const MAX_ARGUMENT_BYTES: u64 = 64 << 10;

#[derive(Clone, Copy)]
pub struct Mem {
    /// With an image's pixels packed tightly.
    pub size: u64,
    /// Kernels may write it, and a read of ours cannot outlive memory of the program's.
    pub is_output: bool,
    pub has_snapshot: bool,
    /// The memory that `CL_MEM_USE_HOST_PTR` gave it, or 0.
    host_ptr: u64,
    /// A sub-buffer's buffer, or 0.
    parent: u64,
}

#[derive(Clone, Default)]
pub struct Kernel {
    /// The words in each argument that may be handles or pointers.
    pub arguments: Vec<Vec<u64>>,
    /// It may reach allocations that are not among its arguments.
    pub is_indirect: bool,
}

#[derive(Default)]
pub struct Objects {
    pub mems: Counts<Mem>,
    queues: Counts<()>,
    pub kernels: DashMap<u64, Kernel, FxBuildHasher>,
}

impl Objects {
    pub fn size(&self, mem: u64) -> Option<u64> {
        self.mems.read(mem, |mem| mem.size)
    }

    /// Whether `address` is in the host memory that holds the object's bytes.
    pub fn lives_at(&self, mem: u64, address: u64) -> bool {
        let holds = |mem: &Mem| mem.host_ptr != 0 && address.wrapping_sub(mem.host_ptr) < mem.size;
        self.mems.read(mem, holds) == Some(true)
    }

    pub fn parent(&self, mem: u64) -> u64 {
        self.mems.read(mem, |mem| mem.parent).unwrap_or(0)
    }

    pub fn has_queue(&self, queue: u64) -> bool {
        self.queues.read(queue, |()| ()).is_some()
    }

    fn add_mem(&self, call: &Call<'_>) {
        // SAFETY: the driver has just made it.
        let ask = |name| unsafe { Alive::new(call.returned) }.ask(id::clGetMemObjectInfo, name);
        let size = match call.thread.process.images.get(call.returned) {
            Some(image) => image.whole().map_or(u64::MAX, |all| all.bytes()),
            None if call.get("size") != 0 => call.get("size"),
            None => ask(CL_MEM_SIZE).value::<usize>().map_or(u64::MAX, |size| size as u64),
        };
        if call.function.role == Role::Wrap {
            note(call, Captured::SharedBuffer { size });
        }
        let flags = call.get("flags") | ask(CL_MEM_FLAGS).value::<u64>().unwrap_or(0);
        let closed = CL_MEM_HOST_NO_ACCESS | CL_MEM_HOST_WRITE_ONLY;
        let is_output = flags & (CL_MEM_READ_ONLY | CL_MEM_USE_HOST_PTR | closed) == 0
            && call.function.id != id::clCreatePipe;
        let host_ptr = match flags & CL_MEM_USE_HOST_PTR {
            0 => 0,
            _ => ask(CL_MEM_HOST_PTR).value::<usize>().unwrap_or(0) as u64,
        };
        self.mems.insert(
            call.returned,
            Mem { size, is_output, has_snapshot: false, host_ptr, parent: call.get("buffer") },
        );
    }

    fn set_argument(&self, call: &Call<'_>) {
        let (index, size) = (call.args[1], call.args[2]);
        let Some(mut kernel) = self.kernels.get_mut(&call.args[0]) else { return };
        if index >= MAX_ARGUMENTS {
            return;
        }
        let count = kernel.arguments.len().max(index as usize + 1);
        kernel.arguments.resize_with(count, Vec::new);
        let words = &mut kernel.arguments[index as usize];
        words.clear();
        if call.function.id != id::clSetKernelArg {
            words.push(call.args[2]);
        } else if call.args[3] != 0 && size <= MAX_ARGUMENT_BYTES {
            let word = |index| call.thread.memory.item(call.args[3], index, POINTER);
            words.extend((0..size as usize / POINTER).map_while(word));
        }
    }
}

pub struct Tracker(pub &'static Capture);

impl Watch for Tracker {
    fn wants(&self, function: &Function) -> bool {
        use id::*;
        makes(function, Kind::Mem)
            || makes(function, Kind::Kernel)
            || makes(function, Kind::Queue)
            || [clRetainCommandQueue, clReleaseCommandQueue].contains(&function.id)
            || function.role == Role::SetArg
            || [clRetainMemObject, clReleaseMemObject].contains(&function.id)
            || function.id == clSetKernelExecInfo
    }

    fn before(&self, call: &mut Call<'_>) {
        let Objects { mems, queues, .. } = &self.0.objects;
        match call.function.id {
            id::clRetainMemObject => mems.retain(call.args[0]),
            id::clReleaseMemObject => mems.release(call.args[0]),
            id::clRetainCommandQueue => queues.retain(call.args[0]),
            id::clReleaseCommandQueue => queues.release(call.args[0]),
            id::clImportMemoryARM => missing(call, "imported memory"),
            _ if call.function.role == Role::SetArg => {}
            _ if !call.driver_sizes_pixels() => self.note_initial_bytes(call),
            _ => {}
        }
    }

    fn after(&self, call: &mut Call<'_>) {
        let (objects, kernels) = (&self.0.objects, &self.0.objects.kernels);
        match call.function.id {
            _ if !call.succeeded() => {}
            _ if call.function.role == Role::SetArg => objects.set_argument(call),
            _ if makes(call.function, Kind::Mem) => {
                if call.driver_sizes_pixels() {
                    self.note_initial_bytes(call);
                }
                objects.add_mem(call)
            }
            _ if makes(call.function, Kind::Queue) => objects.queues.insert(call.returned, ()),
            id::clCreateKernel => _ = kernels.insert(call.returned, Kernel::default()),
            id::clCreateKernelsInProgram => {
                call.items(2).for_each(|kernel| _ = kernels.insert(kernel, Kernel::default()))
            }
            id::clCloneKernel => {
                let source = kernels.get(&call.args[0]).map(|kernel| kernel.clone());
                kernels.insert(call.returned, source.unwrap_or_default());
            }
            id::clSetKernelExecInfo => {
                kernels.get_mut(&call.args[0]).into_iter().for_each(|mut k| k.is_indirect = true)
            }
            _ => {}
        }
    }
}

impl Tracker {
    fn note_initial_bytes(&self, call: &Call<'_>) {
        let (address, flags) = (call.get("host_ptr"), call.get("flags"));
        let from_host = flags & (CL_MEM_COPY_HOST_PTR | CL_MEM_USE_HOST_PTR) != 0;
        if address != 0 && from_host && self.0.allocations.owner(address).is_none() {
            match initial_extent(call) {
                Some(extent) => self.0.note_stored(call, extent.moved_by(address)),
                None => missing(call, "an image of a format whose pixel size is unknown"),
            }
        }
    }
}

/// The bytes behind `host_ptr` that a new memory object takes.
fn initial_extent(call: &Call<'_>) -> Option<Extent> {
    if call.function.param("image_format").is_none() {
        return Some(Extent::linear(0, call.get("size")));
    }
    let (asked, [row, slice]) = asked_image(call)?;
    let image = call.thread.process.images.get(call.returned).unwrap_or(asked);
    image.in_host(image.size, row, slice)
}
