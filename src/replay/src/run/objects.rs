//! The replay's handles, and what it does to memory objects on its own: mark them and save them.

use cltap_api::cl::{CL_PROGRAM_BINARIES, CL_PROGRAM_BINARY_SIZES};
use cltap_api::{Kind, Role, id};
use cltap_model::ObjectId;
use rustc_hash::{FxHashMap, FxHashSet};

use super::machine::Machine;
use super::prepared::Prepared;
use super::{Stopped, saved_path};
use crate::plan::{Call, Memory, Returned};
use crate::reruns::mark_of;

#[derive(Default)]
pub struct Objects {
    /// By slot. A dead object keeps its handle, as it did in the program.
    handles: Vec<Option<(ObjectId, u64)>>,
    /// What overtaken calls have made, by call, until they return.
    unpublished: FxHashMap<u64, Vec<(ObjectId, u64)>>,
    /// By command buffer and recorded number.
    pub sync_points: FxHashMap<(ObjectId, u64), u32>,
    /// By the calls that made them.
    pub allocations: FxHashMap<u64, ObjectId>,
    /// The functions of the calls that were made apart.
    pub apart: FxHashMap<u64, usize>,
    pub unset_user_events: FxHashSet<ObjectId>,
    /// We hold these, to finish them when the replay stops early.
    queues: Vec<u64>,
    wanted: Vec<Wanted>,
}

/// An object to save. We hold its context, and it too unless it is an allocation.
#[derive(Clone, Copy)]
struct Wanted {
    id: ObjectId,
    handle: u64,
    context: u64,
    memory: Option<Memory>,
}

impl Objects {
    pub fn get(&self, id: ObjectId) -> Option<u64> {
        self.handles.get(id.slot())?.filter(|entry| entry.0 == id).map(|entry| entry.1)
    }

    #[inline]
    pub fn add(&mut self, made: &Prepared, id: ObjectId, handle: u64) {
        if made.whole.as_ref().is_some_and(|call| call.is_overtaken) {
            self.unpublished.entry(made.seq).or_default().push((id, handle))
        } else {
            self.set(id, handle)
        }
    }

    pub fn publish(&mut self, seq: u64) {
        for (id, handle) in self.unpublished.remove(&seq).unwrap_or_default() {
            self.set(id, handle);
        }
    }

    fn set(&mut self, id: ObjectId, handle: u64) {
        self.handles.resize(self.handles.len().max(id.slot() + 1), None);
        self.handles[id.slot()] = (handle != 0).then_some((id, handle));
    }

    pub fn free(&mut self, space: u64) {
        if let Some(id) = self.allocations.remove(&space) {
            self.wanted.retain(|wanted| wanted.id != id);
        }
    }

    pub fn follow_user_events(&mut self, call: &Call) {
        if let (id::clCreateUserEvent, Returned::Object(id, _)) = (call.function.id, &call.returns)
        {
            self.unset_user_events.insert(*id);
        } else if let (Role::SetStatus, Some(id)) =
            (call.function.role, call.args.first().and_then(|arg| arg.object()))
        {
            self.unset_user_events.remove(&id);
        }
    }
}

impl Machine {
    /// Takes in the object that a call has returned.
    pub(super) fn created(&mut self, made: &Prepared, id: ObjectId, memory: Option<Memory>) {
        let handle = made.returned;
        let first = made.args[0];
        self.objects.add(made, id, handle);
        let loader = &self.driver.loader;
        // SAFETY: the driver has just made the object, from `first`.
        unsafe {
            let stops = self.options.until.is_some() || !self.options.save.is_empty();
            if id.kind == Kind::Queue && stops {
                self.objects
                    .queues
                    .extend(loader.call(id::clRetainCommandQueue, &[handle]).map(|_| handle));
            }
            if !self.options.save.is_empty() && self.options.save.contains(&id.to_string()) {
                let mut context = first as usize;
                if id.kind == Kind::Mem {
                    let into = (&raw mut context) as u64;
                    let args = [
                        handle,
                        cltap_api::cl::CL_MEM_CONTEXT.into(),
                        size_of::<usize>() as u64,
                        into,
                    ];
                    _ = loader.call(id::clGetMemObjectInfo, &args);
                    _ = loader.call(id::clRetainMemObject, &[handle]);
                } else if id.kind == Kind::Program {
                    _ = loader.call(id::clRetainProgram, &[handle]);
                } else if id.kind != Kind::Svm {
                    return;
                }
                _ = loader.call(id::clRetainContext, &[context as u64]);
                self.objects.wanted.push(Wanted { id, handle, context: context as u64, memory });
            }
            if let Some((mark, memory)) = self.mark.zip(memory.filter(|memory| memory.is_fresh)) {
                let mark = if self.options.skips_outputs { mark } else { mark_of(id, mark) };
                // Where this fails, the object's unset bytes count as differences.
                _ = self
                    .on_own_queue(first, |queue| self.fill(queue, id.kind, handle, memory, mark));
            }
        }
    }

    unsafe fn on_own_queue<T>(
        &self,
        context: u64,
        work: impl FnOnce(u64) -> Stopped<T>,
    ) -> Stopped<T> {
        let loader = &self.driver.loader;
        // SAFETY: the caller vouches for the context, and the queue is ours.
        unsafe {
            let queue = loader.call(id::clCreateCommandQueue, &[context, self.driver.device])?;
            let outcome = work(queue);
            loader.call(id::clFinish, &[queue])?;
            loader.call(id::clReleaseCommandQueue, &[queue]).and(outcome)
        }
    }

    /// The queue and the object must be alive.
    unsafe fn fill(
        &self,
        queue: u64,
        kind: Kind,
        handle: u64,
        memory: Memory,
        mark: u8,
    ) -> Stopped<u64> {
        let loader = &self.driver.loader;
        let pattern = (&raw const mark) as u64;
        // SAFETY: the queue and the object are alive, patterns are copied at once, and the write
        // blocks.
        unsafe {
            match memory.image {
                _ if kind == Kind::Svm => {
                    loader.call(id::clEnqueueSVMMemFill, &[queue, handle, pattern, 1, memory.size])
                }
                None => loader
                    .call(id::clEnqueueFillBuffer, &[queue, handle, pattern, 1, 0, memory.size]),
                Some(image) => {
                    let size = image.whole().ok_or("its format is unknown")?.bytes();
                    let marks = vec![mark; size as usize];
                    let corners = corners(image.size);
                    let [origin, region] = corners.each_ref().map(|corner| corner.as_ptr() as u64);
                    let args = [queue, handle, 1, origin, region, 0, 0, marks.as_ptr() as u64];
                    loader.call(id::clEnqueueWriteImage, &args)
                }
            }
        }
    }

    /// Lets pending commands end, and writes out the objects that are wanted.
    pub(super) fn save(&mut self) -> Stopped<()> {
        if self.objects.unset_user_events.is_empty() {
            for &queue in &self.objects.queues {
                // SAFETY: we hold it.
                _ = unsafe { self.driver.loader.call(id::clFinish, &[queue]) };
            }
        } else if !self.objects.queues.is_empty() {
            self.verdict
                .remarks
                .push("a user event is unset here, so pending commands were not waited for".into());
        }
        if self.objects.unset_user_events.is_empty() && self.options.until.is_some() {
            self.take_pending_outputs()?;
        }
        for name in self.options.save.clone() {
            let wanted = self.objects.wanted.iter().find(|wanted| wanted.id.to_string() == name);
            let wanted = *wanted.ok_or_else(|| {
                format!("there is no buffer, image, allocation or program {name} at that call")
            })?;
            // SAFETY: we hold it and its context.
            let bytes = unsafe {
                match wanted.memory {
                    Some(memory) => {
                        self.on_own_queue(wanted.context, |queue| self.read(queue, wanted, memory))
                    }
                    None => self.binary(wanted.handle),
                }
            };
            let bytes = bytes.map_err(|why| format!("cannot read {name}: {why}"))?;
            let path = saved_path(&self.folder, self.verdict.saved.len());
            std::fs::write(path, bytes).map_err(|error| error.to_string())?;
            self.verdict.saved.push((name, wanted.memory));
        }
        Ok(())
    }

    /// Goes through a buffer of our own, which works whatever the object's flags.
    unsafe fn read(&self, queue: u64, wanted: Wanted, memory: Memory) -> Stopped<Vec<u8>> {
        let loader = &self.driver.loader;
        let handle = wanted.handle;
        let size = memory.size;
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(size as usize).map_err(|_| "it is too large")?;
        bytes.resize(size as usize, 0);
        let into = bytes.as_mut_ptr() as u64;
        // SAFETY: the caller vouches for the objects; the reads block, and `bytes` has room.
        unsafe {
            if wanted.id.kind == Kind::Svm {
                return loader
                    .call(id::clEnqueueSVMMemcpy, &[queue, 1, into, handle, size])
                    .map(|_| bytes);
            }
            let copy = loader.call(id::clCreateBuffer, &[wanted.context, 0, size])?;
            match memory.image.map(|image| corners(image.size)) {
                Some([origin, region]) => {
                    let args =
                        [queue, handle, copy, origin.as_ptr() as u64, region.as_ptr() as u64];
                    loader.call(id::clEnqueueCopyImageToBuffer, &args)?
                }
                None => loader.call(id::clEnqueueCopyBuffer, &[queue, handle, copy, 0, 0, size])?,
            };
            loader.call(id::clEnqueueReadBuffer, &[queue, copy, 1, 0, size, into])?;
            loader.call(id::clReleaseMemObject, &[copy]).map(|_| bytes)
        }
    }

    /// The program must be alive.
    unsafe fn binary(&self, program: u64) -> Stopped<Vec<u8>> {
        let loader = &self.driver.loader;
        // SAFETY: the program is alive, and each binary gets the room that the driver asks for.
        unsafe {
            let sizes =
                loader.query(id::clGetProgramInfo, &[program, CL_PROGRAM_BINARY_SIZES.into()])?;
            let mut binaries: Vec<_> = sizes
                .as_chunks()
                .0
                .iter()
                .map(|size| vec![0_u8; usize::from_ne_bytes(*size)])
                .collect();
            let places: Vec<_> = binaries.iter_mut().map(|binary| binary.as_mut_ptr()).collect();
            let args =
                [program, CL_PROGRAM_BINARIES.into(), sizes.len() as u64, places.as_ptr() as u64];
            loader.call(id::clGetProgramInfo, &args)?;
            binaries
                .into_iter()
                .find(|binary| !binary.is_empty())
                .ok_or("it has not been built".into())
        }
    }
}

/// The origin and the region of a whole image.
pub fn corners(size: [u64; 3]) -> [[usize; 4]; 2] {
    [[0; 4], [size[0], size[1], size[2], 0].map(|length| length as usize)]
}
