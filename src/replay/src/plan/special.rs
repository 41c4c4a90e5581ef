//! The functions that a replay leaves out or stands something else in for.

use cltap_api::cl::*;
use cltap_api::{Count, Element, Extent, Function, Image, Kind, Param, Role, Scalar, Type, id};
use cltap_model::{Model, ObjectId};
use smallvec::smallvec;

use super::calls::whole_of;
use super::memory::OWN_ADDRESSES;
use super::planner::{Actions, Open, Planner};
use super::values::Checked;
use super::{Action, Call, Expect, Expected, Place, Returned, Value};

type Recorded = cltap_trace::Call;

/// A replay finds its own device and functions, and has no other API to ask about.
pub fn is_left_out(model: &Model, function: &Function, call: &Recorded) -> bool {
    if matches!(function.role, Role::SetArg | Role::Launch) {
        return false;
    }
    let is_query = super::is_query(function);
    let is_given = |handle: &cltap_model::Handle| {
        let object = handle.object.and_then(|id| model.objects.get(id));
        matches!(handle.kind, Kind::Platform | Kind::Device)
            && object.is_none_or(|object| object.created.is_none())
    };
    let on_hardware = || model.frame().all.iter().all(is_given);
    let counts = matches!(function.role, Role::Retain | Role::Release);
    (counts && !model.frame().all.is_empty() && on_hardware())
        || (is_query && (on_hardware() || function.origin.contains("sharing")))
        // Its answer goes through pointers that the trace does not hold.
        || (function.id == id::clGetProgramInfo && call.at(1).number() == Some(CL_PROGRAM_BINARIES.into()))
        || function.name.starts_with("clLogMessages")
}

/// Whether `specialise` has nothing to do for it.
#[inline]
pub fn is_plain(function: &Function) -> bool {
    matches!(function.role, Role::SetArg | Role::Launch | Role::Retain | Role::Release)
        && function.id != id::clSetKernelArgDevicePointerEXT
}

/// Whether `specialise` gives this input its value.
pub fn is_replaced(function: &Function, param: &Param) -> bool {
    match function.role {
        Role::Wrap => !["context", "flags"].contains(&param.name.as_str()),
        // The driver may have a say in how large its pixels are.
        _ if param.name == "host_ptr" => function.param("image_format").is_some(),
        _ => matches!(param.name.as_str(), "il" | "binaries"),
    }
}

fn numbers(numbers: impl IntoIterator<Item = u64>) -> Value {
    Value::List(numbers.into_iter().map(Value::Number).collect())
}

fn action(call: impl Into<Box<Call>>) -> Action {
    Action::Call(call.into())
}

/// `draft` as a call to another function.
fn instead(mut draft: Box<Call>, id: usize, args: Vec<Value>) -> Box<Call> {
    Call { function: draft.function, args: draft.args, .. } = Call::new(id, args);
    draft
}

impl Planner {
    #[inline(never)]
    pub(super) fn specialise(
        &mut self,
        model: &Model,
        call: &Recorded,
        open: &mut Open,
        mut draft: Box<Call>,
    ) -> Checked<Actions> {
        match (draft.function.id, draft.function.role) {
            (_, Role::Wrap | Role::Acquire | Role::Unacquire) if call.failed() => {
                return Err("only a shared surface can fail so".into());
            }
            _ if call.failed() && lost_properties(call, &draft) => {
                return Err("it may have failed for a property that a replay leaves out".into());
            }
            (_, Role::Wrap) => draft = stand_in(draft)?,
            (_, Role::Acquire | Role::Unacquire) => return self.hand_over(model, open, draft),
            (id::clCreateKernelsInProgram, _) if call.succeeded() => {
                return kernels_by_name(model, &draft);
            }
            (id::clCreateContextFromType, _) if call.failed() => return Ok(Actions::new()),
            (id::clCreateContextFromType, _) => {
                let [properties, notify, data] = [0, 2, 3].map(|at| draft.args[at].clone());
                let devices = Value::List(vec![Value::Device]);
                let args = vec![properties, Value::Number(1), devices, notify, data];
                draft = instead(draft, id::clCreateContext, args);
            }
            // Only a complete command has times, so the program has learnt of its end.
            (id::clGetEventProfilingInfo, _) if open.asks_of_pending && call.succeeded() => {
                let status = Value::Number(CL_EVENT_COMMAND_EXECUTION_STATUS.into());
                let args = vec![draft.args[0].clone(), status, Value::Number(4), Value::Room(4)];
                draft = instead(draft, id::clGetEventInfo, args);
                draft.result = Expected::Ended(CL_COMPLETE);
            }
            (id::clCreateProgramWithSource, _) => join_source(&mut draft),
            (id::clSetKernelArgDevicePointerEXT, _) => {
                return Err("device addresses cannot be remapped".into());
            }
            (_, Role::Build) if *draft.arg("pfn_notify") == Value::Callback => {
                // The build is then over when the call returns, and a failure shows there.
                draft.set("pfn_notify", Value::Null);
                draft.set("user_data", Value::Null);
                draft.result = Expected::Any;
            }
            _ if draft.function.param("image_format").is_some() => {
                if let Some(index) = draft.function.param("host_ptr") {
                    let place = self.host_pointer(model, call, draft.function, index)?;
                    draft.args[index] = place.map_or(Value::Null, Value::Place);
                }
            }
            _ => add_code(call, open, &mut draft)?,
        }
        one_device(&mut draft);
        Ok(smallvec![action(draft)])
    }

    /// Writes what surfaces held when they were acquired, or reads them before they go back.
    fn hand_over(&mut self, model: &Model, open: &Open, mut draft: Box<Call>) -> Checked<Actions> {
        let acquires = draft.function.role == Role::Acquire;
        let [queue, waits, wait_list, event] =
            ["command_queue", "num_events_in_wait_list", "event_wait_list", "event"]
                .map(|name| draft.arg(name).clone());
        let mut actions = Actions::new();
        let surfaces = model.frame().all.iter().filter(|handle| handle.kind == Kind::Mem);
        for surface in surfaces.filter(|_| draft.result != Expected::Unfinished) {
            let object = surface.object.and_then(|id| model.objects.get(id));
            let reading = open.readings.iter().find(|reading| reading.1 == surface.address);
            let (Some(object), Some(reading)) = (object, reading) else {
                if acquires {
                    return Err("the capture lacks what its surfaces held".into());
                } else {
                    continue;
                }
            };
            // There is none if the command never ended, and then nothing depends on it.
            let content = self.snapshot(reading.0);
            let image = object.mem().and_then(|mem| mem.image.as_deref().copied());
            let size =
                self.surface_sizes.get(&object.id).copied().ok_or("its surface is unknown")?;
            let extent = Extent::linear(self.surface_block(object.id, size, open.is_gated), size);
            let area = self.addresses.area(extent)?;
            let Some(content) = content else { continue };
            self.area_of(extent, &content)?;
            let host = Value::Place(Place { base: area.base, offset: area.extent.offset });
            let mut transfer = whole_transfer(acquires, image, size);
            transfer.args[0] = queue.clone();
            transfer.args[1] = Value::Object(object.id);
            transfer.args[2] = Value::Number((!open.is_gated).into());
            transfer.set("ptr", host);
            transfer.set("num_events_in_wait_list", waits.clone());
            transfer.set("event_wait_list", wait_list.clone());
            transfer.touches = vec![(object.id, acquires)];
            if acquires {
                transfer.stores.push((area, content.clone()));
            }
            actions.push(action(transfer));
            if !acquires {
                let origin = whole_of(model, draft.function, object.id);
                let expect = Box::new(Expect { area, content, origin });
                if open.is_gated {
                    self.late_surfaces.insert(reading.0, (open.seq, expect));
                } else {
                    actions.push(Action::Expect(expect));
                }
            }
        }
        // Without a wait list it follows the transfers, which have the program's.
        let (waits, wait_list) = if open.is_gated && !actions.is_empty() {
            (Value::Number(0), Value::Null)
        } else {
            (waits, wait_list)
        };
        if open.is_gated && !acquires {
            draft.settles = true;
            self.found.unawaited.insert(open.seq);
        }
        let barrier =
            instead(draft, id::clEnqueueBarrierWithWaitList, vec![queue, waits, wait_list, event]);
        actions.push(action(barrier));
        Ok(actions)
    }

    /// A transfer that does not block needs a block that no later one uses.
    fn surface_block(&mut self, surface: ObjectId, size: u64, is_gated: bool) -> u64 {
        let mut fresh = || {
            let address = OWN_ADDRESSES.saturating_add(self.own_bytes);
            self.own_bytes = self.own_bytes.saturating_add(size | 0xfff).saturating_add(1);
            address
        };
        if is_gated { fresh() } else { *self.surface_blocks.entry(surface).or_insert_with(fresh) }
    }
}

fn whole_transfer(writes: bool, image: Option<Image>, size: u64) -> Call {
    let mut transfer = Call::new(
        match (writes, image) {
            (true, Some(_)) => id::clEnqueueWriteImage,
            (false, Some(_)) => id::clEnqueueReadImage,
            (true, None) => id::clEnqueueWriteBuffer,
            (false, None) => id::clEnqueueReadBuffer,
        },
        vec![Value::Number(0); 7],
    );
    transfer.set("size", Value::Number(size));
    transfer.set("origin", numbers([0; 3]));
    transfer.set("region", numbers(image.map_or([0; 3], |image| image.size)));
    transfer
}

fn lost_properties(call: &Recorded, draft: &Call) -> bool {
    matches!(draft.arg("properties"), Value::List(kept) if kept.len() < call.arg("properties").items().len())
}

/// A plain image or buffer in place of a shared surface.
fn stand_in(draft: Box<Call>) -> Checked<Box<Call>> {
    let Returned::Object(_, Some(memory)) = draft.returns else {
        return Err("it wraps another API's surface, whose size the trace does not tell".into());
    };
    let mut args = vec![draft.arg("context").clone(), draft.arg("flags").clone()];
    let Some(image) = memory.image else {
        args.push(Value::Number(memory.size));
        return Ok(instead(draft, id::clCreateBuffer, args));
    };
    let mut description = image.description();
    if description.image_type == CL_MEM_OBJECT_IMAGE1D_BUFFER {
        description.image_type = CL_MEM_OBJECT_IMAGE1D;
    }
    let [fields @ .., _mem_object] = description.fields().map(Value::Number);
    let description = Value::List(fields.into_iter().chain([Value::Null]).collect());
    let format = numbers(image.format().map(u64::from));
    args.extend([format, description].map(|fields| Value::List(vec![fields])));
    Ok(instead(draft, id::clCreateImage, args))
}

/// Drivers list a program's kernels in different orders.
fn kernels_by_name(model: &Model, draft: &Call) -> Checked<Actions> {
    let create = |kernel| {
        let name = model.objects.name(kernel).ok_or("a kernel's name is unknown")?;
        let args = vec![draft.args[0].clone(), Value::Text(name.as_bytes().into())];
        let returns = Returned::Object(kernel, None);
        Ok(action(Call { returns, ..Call::new(id::clCreateKernel, args) }))
    };
    draft.made().map(create).collect()
}

/// One string needs no lengths, and makes one file.
fn join_source(draft: &mut Call) {
    let Value::List(strings) = draft.arg("strings") else { return };
    let text =
        |string: &Value| if let Value::Text(text) = string { Some(text.to_vec()) } else { None };
    let joined = strings.iter().map(text).collect::<Option<Vec<_>>>().filter(|all| !all.is_empty());
    if let Some(mut source) = joined.map(|strings| strings.concat()) {
        source.retain(|&byte| byte != 0);
        draft.set("count", Value::Number(1));
        draft.set("strings", Value::List(vec![Value::Text(source.into())]));
    }
    draft.set("lengths", Value::Null);
}

fn add_code(call: &Recorded, open: &mut Open, draft: &mut Call) -> Checked<()> {
    let is_il = draft.function.param("il").is_some();
    if !is_il && draft.function.id != id::clCreateProgramWithBinary {
        return Ok(());
    }
    let lengths = call.arg("lengths").items().chain(is_il.then(|| call.arg("length")));
    let is_whole =
        lengths.map(|length| length.number()).eq(open.code.iter().map(|c| Some(c.size())));
    let mut code: Vec<_> = open.code.drain(..).map(Value::Code).collect();
    if !is_whole || code.is_empty() {
        return Err("the capture lacks its code".into());
    }
    if is_il {
        draft.set("il", code.remove(0));
    } else {
        draft.set("binaries", Value::List(code));
    }
    Ok(())
}

/// All of the program's devices become one, which a list may name only once.
fn one_device(draft: &mut Call) {
    let params = &draft.function.params;
    let list =
        params.iter().zip(&draft.args).find_map(|(param, value)| match (param.shape.ty, value) {
            (
                Type::Array(Element::Scalar(Scalar::Handle(Kind::Device)), Count::Param(count)),
                Value::List(devices),
            ) => Some((count, devices)),
            _ => None,
        });
    let Some((count, devices)) = list else { return };
    let first = devices.iter().position(|device| *device == Value::Device);
    let keeps: Vec<_> = devices
        .iter()
        .enumerate()
        .map(|(at, device)| *device != Value::Device || Some(at) == first)
        .collect();
    draft.args[usize::from(count)] =
        Value::Number(keeps.iter().filter(|&&kept| kept).count() as u64);
    for (param, value) in params.iter().zip(&mut draft.args) {
        if let (Type::Array(_, counted), Value::List(items)) = (param.shape.ty, value)
            && counted == Count::Param(count)
        {
            let mut keeps = keeps.iter();
            items.retain(|_| keeps.next() == Some(&true));
        }
    }
}
