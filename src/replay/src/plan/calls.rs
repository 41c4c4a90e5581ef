//! Plans a call: its inputs when it is entered, and the rest when it returns.

use cltap_api::cl::*;
use cltap_api::{Extent, Function, Kind, Returns, Role, Scalar, Use, id};
use cltap_model::{Model, ObjectId, frees_memory};
use smallvec::smallvec;

use super::memory::Space;
use super::planner::{Actions, Open, Planner};
use super::values::{Checked, Converter, output};
use super::{
    Action, Base, Call, Expected, Memory, Origin, Place, Returned, SyncPoints, Unset, Value,
    is_query, special,
};

type Recorded = cltap_trace::Call;

/// See [`super::Plan::listings`].
const LISTINGS: [usize; 2] = [id::clGetPlatformIDs, id::clGetDeviceIDs];

fn number(call: &Recorded, name: &str) -> u64 {
    call.arg(name).number().unwrap_or(0)
}

/// Whether leaving the call out changes nothing for later ones.
fn is_harmless(call: &Recorded) -> bool {
    call.failed()
        || (call.succeeded()
            && (is_query(call.function)
                || matches!(call.function.role, Role::Retain | Role::Release)))
}

impl Planner {
    pub(super) fn draft(
        &mut self,
        model: &Model,
        call: &Recorded,
        open: &mut Open,
    ) -> Checked<Option<Box<Call>>> {
        let function = self.functions[call.function.id].ok_or("this cltap does not know it")?;
        if special::is_left_out(model, function, call) {
            self.note_listing(function, call);
            return Ok(None);
        }
        let mut draft = match self.spare.take() {
            Some(mut spare) => {
                spare.reuse(function.id);
                spare
            }
            None => Box::new(Call::new(function.id, Vec::new())),
        };
        if function.enqueues {
            self.follow_data(model, call, open, &mut draft);
        }
        if function.id == id::clGetEventProfilingInfo {
            let command = model.frame().first(Kind::Event).and_then(|id| model.command_of(id));
            open.asks_of_pending = command.is_some_and(|one| model.commands.gate(one).is_none());
        }
        for (index, param) in function.params.iter().enumerate() {
            if param.shape.is_input() && !special::is_replaced(function, param) {
                let into = &mut draft.args[index];
                match self.host_pointer(model, call, function, index)? {
                    Some(place) => *into = Value::Place(place),
                    None => Converter { model, addresses: &self.addresses, function }.input(
                        param,
                        call.at(index),
                        &|sibling| call.at(sibling),
                        into,
                    )?,
                }
            }
        }
        // The callback may come before the call returns.
        self.register(model, call, &mut draft);
        Ok(Some(draft))
    }

    fn note_listing(&mut self, function: &Function, call: &Recorded) {
        for (first, id) in self.found.listings.iter_mut().zip(LISTINGS) {
            if function.id == id && *first == 0 && number(call, "num_entries") != 0 {
                *first = call.seq;
            }
        }
    }

    /// The place of a parameter that points to data, with room for all that the call moves.
    #[inline(always)]
    pub(super) fn host_pointer(
        &mut self,
        model: &Model,
        call: &Recorded,
        function: &Function,
        index: usize,
    ) -> Checked<Option<Place>> {
        use cltap_api::Type::Scalar as Plain;
        let param = &function.params[index];
        let is_pointer =
            matches!(param.shape.ty, Plain(Scalar::Pointer | Scalar::Handle(Kind::Svm)));
        let Some(address) = call.at(index).number().filter(|&at| is_pointer && at != 0) else {
            return Ok(None);
        };
        let extent = match function.regions.iter().find(|region| region.base == index) {
            Some(region) => model.extent(call, region),
            None if param.name == "host_ptr" => initial_extent(model, call),
            None if param.name == "mapped_ptr" => {
                let object = model.frame().first(Kind::Mem);
                let map = object.and_then(|object| model.maps.newest_at(object, address));
                let base = Base::Space(map.ok_or("its pointer is not mapped")?.call.seq);
                return Ok(Some(Place { base, offset: 0 }));
            }
            None => return Ok(None),
        };
        let extent = extent.ok_or("the size of its data is unknown")?;
        // A rect's origin lies ahead of the pointer, which must stay inside the block.
        let from_pointer = Extent::linear(0, extent.span().end);
        if extent.offset != 0 {
            self.addresses.area(from_pointer.moved_by(address))?;
        }
        let area = self.addresses.area(extent.moved_by(address))?;
        if matches!(area.base, Base::Block(_)) && function.param("command_buffer").is_some() {
            return Err("a command buffer's host memory is not captured".into());
        }
        let offset = area.extent.offset.checked_sub(extent.offset).ok_or("its pointer is wild")?;
        Ok(Some(Place { base: area.base, offset }))
    }

    /// Takes in what the call's command reads and writes.
    #[inline(never)]
    fn follow_data(&mut self, model: &Model, call: &Recorded, open: &mut Open, draft: &mut Call) {
        let function = draft.function;
        let Some(command) = open.command.and_then(|id| model.commands.get(id)) else { return };
        let whole = |handle: &cltap_model::Handle| {
            let object = model.objects.get(handle.object?)?;
            model.objects.access(object, None, Use::Writes, None)
        };
        let hands_over = matches!(function.role, Role::Acquire | Role::Unacquire);
        let named = model.frame().all.iter().filter(|_| hands_over || function.role == Role::Unmap);
        open.is_gated = hands_over && model.commands.gate(command).is_some();
        open.origin.function = &function.name;
        for access in command.accesses.iter().copied().chain(named.filter_map(whole)) {
            let Some(storage) = access.storage else { continue };
            let writes = access.usage == Use::Writes
                || (access.usage == Use::Maps && cltap_model::maps_for_writing(call));
            draft.touches.push((storage, writes));
            if writes {
                self.outputs.written(command.queue, storage);
            }
            let mem = model.objects.get(storage).and_then(|object| object.mem());
            // The host may change other storage without a call.
            if storage.kind != Kind::Mem || mem.is_none_or(|m| m.flags & CL_MEM_USE_HOST_PTR != 0) {
                continue;
            } else if access.usage != Use::Writes && access.argument.is_none() {
                open.origin.uploaded = self.uploads.read(model, command, storage, access.extent);
                open.origin.unset = match open.origin.uploaded {
                    Some(_) => Unset::None,
                    None if mem.is_some_and(|mem| mem.host_ptr != 0) => Unset::None,
                    None => self.uploads.unset(storage, access.extent),
                };
            }
            if writes && function.role != Role::Unmap {
                self.uploads.write(model, command, storage, access.extent);
                let host = command.accesses.iter().find(|other| other.storage.is_none());
                open.upload = host.map(|host| (storage, access.extent, host.extent));
            }
        }
        for region in &function.regions {
            let Some(object) = model.frame().object(region.base) else { continue };
            let allocation = model.objects.get(object).filter(|_| object.kind == Kind::Svm);
            let pointer = call.at(region.base).number().unwrap_or(0);
            let offset = allocation.map_or(0, |all| pointer.saturating_sub(all.address));
            let extent = model.extent(call, region).map(|extent| extent.moved_by(offset));
            let part = Origin { extent, ..whole_of(model, function, object) };
            match region.usage {
                Use::Writes => draft.destination = Some(Box::new(part)),
                _ => {
                    open.origin = Origin {
                        uploaded: open.origin.uploaded.take(),
                        unset: open.origin.unset,
                        ..part
                    }
                }
            }
        }
    }

    /// The steps that stand for a call.
    #[inline(always)]
    pub(super) fn complete(&mut self, model: &Model, call: &Recorded, open: &mut Open) -> Actions {
        if call.failed() {
            self.unregister(call);
        }
        let actions = match std::mem::replace(&mut open.draft, Ok(None)) {
            Ok(Some(draft)) => self.finish(model, call, open, draft),
            other => other.map(|_| Actions::new()),
        };
        actions.unwrap_or_else(|why| {
            self.skipped += u64::from(call.failed());
            open.ticket = None;
            open.loaded = Vec::new();
            if is_harmless(call) {
                Actions::new()
            } else {
                smallvec![Action::Gap(format!("{}: {why}", call.function.name))]
            }
        })
    }

    #[inline(always)]
    fn finish(
        &mut self,
        model: &Model,
        call: &Recorded,
        open: &mut Open,
        mut draft: Box<Call>,
    ) -> Checked<Actions> {
        let function = draft.function;
        for index in (0..draft.args.len()).filter(|&at| !function.params[at].shape.is_input()) {
            draft.args[index] = output(model, function, call, index)?;
        }
        draft.apart = open.is_apart;
        draft.settles = open.ticket.is_some();
        draft.result = expected(call, &draft);
        if !function.enqueues && function.queue.is_some() {
            draft.sync_points = sync_points(call, &draft);
        }
        if call.succeeded() && !matches!(function.role, Role::SetArg | Role::Launch) {
            draft.returns = self.returned_by(model, call, open, function)?;
            self.take_effects(model, call, open, &mut draft);
        }
        if let Returned::Object(made, Some(_)) = draft.returns {
            draft.destination = Some(Box::new(whole_of(model, function, made)));
        }
        for &(ticket, mem, moment) in &open.readings {
            if let Some((content, object)) =
                self.snapshot(ticket).zip(model.objects.find(Kind::Mem, mem))
            {
                draft.snapshots.push((moment, whole_of(model, function, object), content));
            }
        }
        if !special::is_plain(function) {
            self.specialise(model, call, open, draft)
        } else if !open.readings.is_empty() && call.succeeded() {
            Ok(self.with_outputs(model, open, draft))
        } else if self.is_narrower {
            Ok(super::narrow::widen(draft))
        } else {
            Ok(Actions::from_buf([Action::Call(draft)]))
        }
    }

    #[inline(never)]
    fn returned_by(
        &mut self,
        model: &Model,
        call: &Recorded,
        open: &Open,
        function: &Function,
    ) -> Checked<Returned> {
        if function.role == Role::Map && call.returned != 0 {
            let region = call.arg("region").numbers();
            let pitch = |name| call.arg(name).item(0).number().unwrap_or(0);
            let row = pitch("image_row_pitch");
            let slice = pitch("image_slice_pitch");
            let image = open.origin.image.zip(region);
            let extent = match image {
                Some((image, region)) => image.in_host(region, row, slice),
                None => call.arg("size").number().map(|size| Extent::linear(0, size)),
            };
            let extent = extent.ok_or("the size of its mapping is unknown")?;
            let space = Space {
                extent: extent.moved_by(call.returned),
                is_allocation: false,
                origin: open.origin.clone(),
            };
            self.addresses.open(call.seq, space);
            return Ok(Returned::Mapping { extent, image });
        }
        let object = model.frame().returned().and_then(|id| model.objects.get(id));
        let Some(object) = object.filter(|_| matches!(function.returns, Returns::Value(_))) else {
            return Ok(Returned::Nothing);
        };
        let memory = object.mem().map(|mem| Memory {
            // Of a mipmapped image, only the first level is marked, compared or saved.
            size: (mem.image.as_ref().and_then(|image| Some(image.whole()?.bytes())))
                .or(mem.size)
                .unwrap_or(open.shared_size),
            image: mem.image.as_deref().copied(),
            is_fresh: mem.host_ptr == 0
                && object.parent.is_none()
                && (object.id.kind == Kind::Mem || function.id == id::clSVMAlloc)
                && function.id != id::clCreatePipe,
        });
        if let Some(memory) =
            memory.filter(|_| function.role == Role::Wrap || function.param("properties").is_some())
        {
            self.surface_sizes.insert(object.id, memory.size);
        }
        self.found.has_fresh_memory |= memory.is_some_and(|memory| memory.is_fresh);
        Ok(match memory.filter(|_| object.id.kind == Kind::Svm) {
            Some(memory) => {
                let extent = Extent::linear(call.returned, number(call, "size"));
                let space = Space { extent, is_allocation: true, origin: Origin::default() };
                self.addresses.open(call.seq, space);
                if function.id == id::clDeviceMemAllocINTEL {
                    self.device_allocations.insert(call.seq);
                }
                Returned::Allocation { id: object.id, memory, address: call.returned }
            }
            None => Returned::Object(object.id, memory),
        })
    }

    /// What a call that succeeded means for later ones.
    #[inline(never)]
    fn take_effects(&mut self, model: &Model, call: &Recorded, open: &Open, draft: &mut Call) {
        let stored_at = |host| open.stored.iter().find(|stored| stored.0 == host).map(|s| &s.1);
        if let Some((storage, extent, host)) = open.upload
            && let Some(sent) = stored_at(host)
        {
            self.uploads.add(storage, extent, sent);
        }
        match (draft.function.role, &draft.returns) {
            (Role::Unmap, _) => {
                let Some(map) = model.maps.ended_by(call.seq) else { return };
                // A map of SVM has no space of its own.
                let Some(space) = self.addresses.close(number(call, "mapped_ptr"), map) else {
                    return;
                };
                let Space { extent: host, origin, .. } = space;
                draft.closes.push(map);
                draft.destination = Some(Box::new(origin.clone()));
                if let (Some(sent), Some(extent)) = (stored_at(host), origin.extent)
                    && let Some(object) = origin.object.filter(|&id| owns_bytes(model, id))
                {
                    self.uploads.add(object, extent, sent);
                }
            }
            (Role::Free, _) if frees_memory(call) => {
                for handle in model.frame().all.iter().filter(|handle| handle.kind == Kind::Svm) {
                    if let Some(seq) = self.addresses.allocation_at(handle.address) {
                        self.addresses.close(handle.address, seq);
                        self.device_allocations.remove(&seq);
                        draft.closes.push(seq);
                    }
                }
            }
            (Role::Release, _) => {
                let is_gone =
                    |id: &ObjectId| model.objects.get(*id).is_none_or(|o| o.references == 0);
                if let Some(id) = model.frame().first(Kind::Mem).filter(is_gone) {
                    self.uploads.forget(id, model.objects.get(id).is_some_and(|o| !o.is_dead()));
                    self.surface_blocks.remove(&id);
                    self.surface_sizes.remove(&id);
                }
            }
            (_, &Returned::Object(id, Some(memory))) if owns_bytes(model, id) => {
                let host =
                    initial_extent(model, call).map(|e| e.moved_by(number(call, "host_ptr")));
                if let Some(sent) = host.and_then(stored_at) {
                    self.uploads.add(id, Extent::linear(0, memory.size), sent);
                }
            }
            (_, &Returned::Object(id, _)) if matches!(id.kind, Kind::Queue | Kind::Context) => {
                self.note_device(model, id.kind);
            }
            _ => {}
        }
    }

    fn note_device(&mut self, model: &Model, kind: Kind) {
        let devices = &model.program.devices;
        let named = model.frame().all.iter().find_map(|handle| devices.get(&handle.address));
        if !self.has_queue && (kind == Kind::Queue || self.found.device.is_none()) {
            self.found.device = named.or(devices.values().next()).cloned();
            self.has_queue = kind == Kind::Queue;
        }
    }
}

pub(super) fn whole_of(model: &Model, function: &'static Function, id: ObjectId) -> Origin {
    let mem = model.objects.get(id).and_then(|object| object.mem());
    let image = mem.and_then(|mem| mem.image.as_deref().copied());
    let bytes = || Some(Extent::linear(0, mem?.size?));
    let extent = image.and_then(|image| image.whole()).or_else(bytes);
    Origin { function: &function.name, object: Some(id), image, extent, ..Origin::default() }
}

/// Whether only calls on the object itself change its bytes.
fn owns_bytes(model: &Model, id: ObjectId) -> bool {
    let object = model.objects.get(id).filter(|object| object.parent.is_none());
    object.and_then(|object| object.mem()).is_some_and(|mem| mem.flags & CL_MEM_USE_HOST_PTR == 0)
}

/// The bytes behind `host_ptr` that a new memory object takes.
fn initial_extent(model: &Model, call: &Recorded) -> Option<Extent> {
    if call.function.param("image_format").is_none() {
        return call.arg("size").number().map(|size| Extent::linear(0, size));
    }
    model.frame_of(call)?.new_image_in_host(call)
}

#[inline(never)]
fn sync_points(call: &Recorded, draft: &Call) -> Option<Box<SyncPoints>> {
    draft.function.param("sync_point")?;
    let awaited = match draft.arg("sync_point_wait_list") {
        Value::List(points) => points.iter().map(Value::number).collect(),
        _ => Vec::new(),
    };
    let made = call.arg("sync_point").item(0).number().filter(|_| call.succeeded());
    Some(Box::new(SyncPoints { command_buffer: draft.args[0].object()?, awaited, made }))
}

fn expected(call: &Recorded, draft: &Call) -> Expected {
    let polls = draft.function.id == id::clGetEventInfo
        && number(call, "param_name") == u64::from(CL_EVENT_COMMAND_EXECUTION_STATUS);
    let seen = polls
        .then(|| call.arg("param_value").bytes_as_number())
        .flatten()
        .map(|status| status as i32);
    match seen.filter(|&status| status <= CL_COMPLETE) {
        _ if call.end.is_none() => Expected::Unfinished,
        Some(status) if matches!(draft.arg("param_value"), Value::Room(4..)) => {
            Expected::Ended(status)
        }
        _ if draft.is_query() => Expected::Answer(call.status),
        _ if call.failed() && call.status == 0 => Expected::Null,
        _ => Expected::Status(call.status),
    }
}
