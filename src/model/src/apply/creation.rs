//! New objects, and what calls set on them.

use cltap_api::cl::{
    CL_MEM_READ_ONLY, CL_MEM_READ_WRITE, CL_MEM_WRITE_ONLY, CL_QUEUE_ON_DEVICE_DEFAULT,
    CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CL_QUEUE_PROFILING_ENABLE, CL_QUEUE_PROPERTIES,
};
use cltap_api::{Api, Flow, Function, Image, Kind, Returns, Role, Scalar};
use cltap_trace::Call;

use super::Update;
use crate::frame::RETURNED;
use crate::new_image;
use crate::program::MAX_ARGUMENTS;
use crate::show::kept_name;
use crate::{
    Change, Detail, Event, Handle, Kernel, KernelArg, Mem, ObjectId, Observer, Queue, Surface,
};

/// A sub-buffer or an image that has none of these flags takes its parent's.
const KERNEL_ACCESS: u64 = CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY;

impl<O: Observer> Update<'_, O> {
    /// Makes objects of a successful call's new handles, and of others that were unknown.
    #[inline]
    pub(super) fn take_outputs(&mut self, call: &Call, api: &Api) {
        let model = &mut *self.model;
        let frame = &mut model.frames.current;
        let known = frame.all.iter().take_while(|handle| handle.object.is_some()).count();
        frame.resolve(call, &call.function.outputs, &mut model.objects, api);
        if let Returns::Value(Scalar::Handle(kind)) = call.function.returns {
            frame.all.push(Handle { param: RETURNED, kind, address: call.returned, object: None });
        }
        for index in known..frame.all.len() {
            let Handle { param, kind, address, object } = self.model.frame().all[index];

            let flow = call.function.params.get(param).map(|param| param.shape.flow);
            let object = match flow {
                None | Some(Flow::New(_)) => self.create(call, kind, address),
                _ if object.is_some() || kind == Kind::Svm => continue,
                _ => self
                    .model
                    .objects
                    .at(kind, address)
                    .unwrap_or_else(|| self.adopt(kind, address)),
            };
            self.model.frames.current.all[index].object = Some(object);
        }
    }

    fn adopt(&mut self, kind: Kind, address: u64) -> ObjectId {
        let detail = match kind {
            // Of an unknown queue, assume no order.
            Kind::Queue => {
                Detail::Queue(Box::new(Queue { out_of_order: true, ..Queue::default() }))
            }
            Kind::Kernel => Detail::Kernel(Box::default()),
            Kind::Event => Detail::Event(Event::default()),
            _ => Detail::None,
        };
        let (id, replaces) = self.model.objects.add(kind, address, None, [None; 2], detail);
        if let Some(old) = replaces {
            self.model.objects.replace(old);
        }
        id
    }

    /// `clLinkProgram` may call back with its program before it returns it.
    pub(super) fn adopt_linked_program(&mut self, callback: &Call) {
        let Some(&Handle { kind, address, object, .. }) = self.model.frame().all.first() else {
            return;
        };
        let object = object.and_then(|id| self.model.objects.get(id));
        let is_known = object.is_some_and(|object| object.created.is_some() && !object.is_dead());
        if callback.function.name != "program_built" || is_known {
            return;
        }
        let is_linking = self.reader.open_calls().any(|call| call.function.name == "clLinkProgram");
        if is_linking || object.is_none_or(|object| object.is_dead()) {
            let id = self.adopt(kind, address);
            self.model.frames.current.all[0].object = Some(id);
            // The callback stands in for the link, so that its retains and releases are counted.
            if let Some(program) = self.model.objects.get_mut(id).filter(|_| is_linking) {
                program.created = Some(callback.into());
            }
        }
    }

    /// The program that `link` returns, if a callback has shown it since `link` began. Any other at
    /// its address is an older one.
    fn claim_linked_program(&mut self, link: &Call, address: u64) -> Option<ObjectId> {
        let context = self.model.frame().first(Kind::Context);
        let objects = &mut self.model.objects;
        let id = objects.at(Kind::Program, address)?;
        let program = objects.get_mut(id)?;
        program.created.filter(|by| by.function.role == Role::Callback && by.seq > link.seq)?;
        program.created = Some(link.into());
        if let Some(context) = context.filter(|_| !program.is_dead()) {
            program.context = Some(context);
            objects.hold(context);
        }
        Some(id)
    }

    #[inline(never)]
    fn create(&mut self, call: &Call, kind: Kind, address: u64) -> ObjectId {
        if call.function.role == Role::Build
            && let Some(program) = self.claim_linked_program(call, address)
        {
            return program;
        }
        let model = &mut *self.model;
        // Asking again for the default device queue retains it.
        if kind == Kind::Queue
            && queue_properties(call) & CL_QUEUE_ON_DEVICE_DEFAULT != 0
            && let Some(queue) =
                model.objects.at(kind, address).and_then(|id| model.objects.get_mut(id))
            && queue.references > 0
        {
            queue.references += 1;
            return queue.id;
        }
        let frame = model.frame();
        // The frame also has what this call has made so far, which a new object does not come from.
        let is_input = |handle: &&Handle| {
            call.function.params.get(handle.param).is_some_and(|param| param.shape.is_input())
        };
        let inputs = || {
            let handles = frame.all.iter().filter(is_input);
            handles.filter_map(|handle| model.objects.get(handle.object?))
        };
        let source = match kind {
            Kind::Kernel | Kind::Mem | Kind::CommandBuffer => {
                inputs().find(|input| input.id.kind == kind)
            }
            _ => None,
        };
        let context =
            frame.first(Kind::Context).or_else(|| inputs().find_map(|input| input.context));
        let parent = match kind {
            Kind::Queue => frame.first(Kind::Device),
            Kind::Event => frame.first(Kind::Queue),
            Kind::Kernel => frame.first(Kind::Program).or(source.and_then(|source| source.parent)),
            Kind::Mem => source.map(|source| source.id),
            _ => None,
        };
        let of_kind =
            |kind| inputs().map(|input| input.id).filter(move |id| id.kind == kind).collect();
        let detail = match kind {
            Kind::Event => Detail::Event(Event { command: frame.command, status: None }),
            Kind::Mem | Kind::Svm => Detail::Mem(mem(
                call,
                frame.new_image(call),
                source.and_then(|source| source.mem()),
            )),
            Kind::Context => Detail::Context { devices: of_kind(Kind::Device) },
            Kind::CommandBuffer => {
                let (mut held, mut accesses): (Vec<_>, _) = (of_kind(Kind::Queue), Vec::new());
                // A remapped buffer has the same commands, on other queues.
                if let Some(Detail::CommandBuffer { held: used, accesses: touched }) =
                    source.map(|source| &source.detail)
                {
                    self.reader.spend(size_of_val(&used[..]) + size_of_val(&touched[..]));
                    held.extend(used.iter().filter(|used| used.kind != Kind::Queue));
                    accesses.clone_from(touched);
                }
                Detail::CommandBuffer { held, accesses }
            }
            Kind::Semaphore => Detail::Semaphore { signal: None, waiter: None },
            Kind::Queue => {
                let out_of_order =
                    queue_properties(call) & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0;
                let lacks_profiling = queue_properties(call) & CL_QUEUE_PROFILING_ENABLE == 0;
                Detail::Queue(Box::new(Queue { out_of_order, lacks_profiling, ..Queue::default() }))
            }
            Kind::Kernel => {
                let given = || call.arg("kernel_name").text().map(|name| kept_name(&name).into());
                let clone = source.and_then(|source| source.kernel()).cloned();
                let name = frame.kernel_names.get(&address).cloned().or_else(given);
                Detail::Kernel(Box::new(clone.unwrap_or(Kernel::named(name))))
            }
            _ => Detail::None,
        };
        if let Detail::Kernel(kernel) = &detail {
            self.reader.spend(size_of_val(&kernel.args[..]));
            model.frames.current.kernel_names.remove(&address);
            for argument in kernel.args.iter().flatten() {
                model.objects.rebind(None, argument.object);
            }
        }
        let (id, replaces) =
            model.objects.add(kind, address, Some(call.into()), [context, parent], detail);
        if kind == Kind::Event && call.function.name == "clCreateUserEvent" {
            self.add_user_event(call, id);
        }
        let objects = &self.model.objects;
        if let Some(object) = objects.get(id) {
            let replaces = replaces.and_then(|old| objects.get(old));
            self.observer.observe(self.model, Change::Created { call, object, replaces });
        }
        if let Some(old) = replaces {
            self.model.objects.replace(old);
        }
        id
    }

    #[inline(always)]
    pub(super) fn set_argument(&mut self, call: &Call) {
        let frame = &mut self.model.frames.current;
        let objects = &mut self.model.objects;
        let index = call.at(1).number().filter(|&index| index < MAX_ARGUMENTS as u64);
        let kernel =
            frame.all.first().and_then(|handle| objects.get_mut(handle.object?)?.kernel_mut());
        let (Some(kernel), Some(index)) = (kernel, index.map(|index| index as usize)) else {
            return;
        };
        if index >= kernel.args.len() {
            let room = kernel.args.capacity();
            kernel.args.resize(index + 1, None);
            self.reader.spend((kernel.args.capacity() - room) * size_of::<Option<KernelArg>>());
        }
        let object = frame.all.get(1).and_then(|handle| handle.object);
        let before = kernel.args[index]
            .replace(KernelArg { set_by: call.into(), object })
            .and_then(|old| old.object);
        if before != object {
            objects.rebind(before, object);
        }
    }

    pub(super) fn set_queue_property(&mut self, call: &Call) {
        let queue = self
            .model
            .frame()
            .first(Kind::Queue)
            .and_then(|id| self.model.objects.get_mut(id)?.queue_mut());
        if let Some(queue) =
            queue.filter(|_| queue_properties(call) & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0)
        {
            queue.out_of_order = call.arg("enable").number() != Some(0);
        }
    }
}

fn queue_properties(call: &Call) -> u64 {
    let properties = call.arg("properties");
    properties.number().or_else(|| properties.property(CL_QUEUE_PROPERTIES)).unwrap_or(0)
}

fn mem(call: &Call, image: Option<Image>, parent: Option<&Mem>) -> Mem {
    let number = |name| call.arg(name).number();
    let [offset, size] = call
        .arg("buffer_create_info")
        .item(0)
        .numbers()
        .map_or([None, number("size")], |r| r.map(Some));
    let asked = number("flags").unwrap_or(0);
    let inherited = parent.map_or(0, |parent| parent.flags);
    let flags = match asked {
        0 => inherited,
        _ if asked & KERNEL_ACCESS == 0 => asked | inherited & KERNEL_ACCESS,
        _ => asked,
    };
    let plane = parent.and_then(|parent| new_image::plane(call, parent.image.as_ref()?));
    let (image, offset) = plane.map_or((image, offset), |(plane, at)| (Some(plane), Some(at)));
    Mem {
        flags,
        size: size.or_else(|| image?.bytes_of_levels(new_image::levels(call))),
        host_ptr: number("host_ptr").unwrap_or(0),
        offset: offset.unwrap_or(0),
        row_pitch: image.map_or(0, |_| new_image::pitches(call)[0]),
        image: image.map(Box::new),
        surface: Surface::wrapped_by(call).map(Box::new),
    }
}

impl Surface {
    /// The surface that a call wraps, or tries to.
    pub fn wrapped_by(call: &Call) -> Option<Surface> {
        let mut surface = Surface::blank(call.function)?;
        for &param in &call.function.surface {
            // The resource is a scalar, the number pointed to, or the first field of a struct.
            let arg = call.at(param);
            let value =
                [arg, arg.item(0), arg.item(0).item(0)].into_iter().find_map(|arg| arg.number())?;
            if call.function.params[param].name == surface.sort {
                surface.resource = value;
            } else {
                surface.part = surface.part << 32 | value;
            }
        }
        Some(surface)
    }

    /// What the wrapping function alone tells.
    pub fn blank(function: &'static Function) -> Option<Surface> {
        let api = function.sharing.as_deref().filter(|_| function.role == Role::Wrap)?;
        let mut names = function.surface.iter().map(|&param| function.params[param].name.as_str());
        let sort =
            names.find(|name| !["plane", "subresource", "miplevel", "target"].contains(name))?;
        Some(Surface { api, sort, resource: 0, part: 0 })
    }
}
