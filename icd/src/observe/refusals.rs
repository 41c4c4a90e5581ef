//! Asks the driver for the limits and properties that bear on a call which it has refused.
//!
//! The call's handles may be the very thing that is wrong, so each is asked only if it looks alive.

use cltap_api::cl::*;
use cltap_api::names::{self, Info};
use cltap_api::{Kind, Role, arg, calls};
use cltap_core::call::{Call, Object, PerProcess, Query, Route, output_to};
use cltap_core::state::{declarations, objects};
use cltap_trace::Note;
use cltap_trace::answers::{Answer, Question, Value};
use dashmap::DashSet;

const OF_EVERY_DEVICE: [u32; 5] = [
    CL_DEVICE_AVAILABLE,
    CL_DEVICE_MAX_MEM_ALLOC_SIZE,
    CL_DEVICE_GLOBAL_MEM_SIZE,
    CL_DEVICE_MEM_BASE_ADDR_ALIGN,
    CL_DEVICE_IMAGE_SUPPORT,
];
const FOR_LAUNCHES: [u32; 7] = [
    CL_DEVICE_MAX_CONSTANT_ARGS,
    CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS,
    CL_DEVICE_MAX_WORK_ITEM_SIZES,
    CL_DEVICE_MAX_WORK_GROUP_SIZE,
    CL_DEVICE_LOCAL_MEM_SIZE,
    CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE,
    CL_DEVICE_ADDRESS_BITS,
];
const FOR_IMAGES: [u32; 8] = [
    CL_DEVICE_IMAGE2D_MAX_WIDTH,
    CL_DEVICE_IMAGE2D_MAX_HEIGHT,
    CL_DEVICE_IMAGE3D_MAX_WIDTH,
    CL_DEVICE_IMAGE3D_MAX_HEIGHT,
    CL_DEVICE_IMAGE3D_MAX_DEPTH,
    CL_DEVICE_IMAGE_MAX_BUFFER_SIZE,
    CL_DEVICE_IMAGE_MAX_ARRAY_SIZE,
    CL_DEVICE_IMAGE_PITCH_ALIGNMENT,
];
/// For the optional features that the remaining functions need.
const FOR_FEATURES: [u32; 10] = [
    CL_DEVICE_QUEUE_ON_HOST_PROPERTIES,
    CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES,
    CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE,
    CL_DEVICE_SVM_CAPABILITIES,
    CL_DEVICE_PIPE_MAX_PACKET_SIZE,
    CL_DEVICE_IL_VERSION,
    CL_DEVICE_COMPILER_AVAILABLE,
    CL_DEVICE_MAX_COMPUTE_UNITS,
    CL_DEVICE_PARTITION_PROPERTIES,
    CL_DEVICE_MAX_NUM_SUB_GROUPS,
];

/// The addresses of the drivers' dispatch tables, with which each of their objects begins.
static TABLES: PerProcess<DashSet<u64>> = PerProcess::new();

fn table_of(call: &Call<'_>, object: Object<'_>) -> Option<u64> {
    let bytes = call.host_bytes(object.handle(), size_of::<usize>() as u64)?;
    Some(usize::from_ne_bytes(bytes.try_into().ok()?) as u64)
}

/// For a platform or a device that the driver has just given.
pub fn learn_driver(call: &Call<'_>, object: Object<'_>) {
    table_of(call, object).map(|table| TABLES.insert(table));
}

fn looks_alive(call: &Call<'_>, object: Object<'_>, status: i32) -> bool {
    if names::invalid_handle(object.kind()) == Some(status) {
        return false;
    }
    let known = objects::get(object.handle());
    let has_table = || table_of(call, object).is_some_and(|table| TABLES.contains(&table));
    match object.kind() {
        Kind::Context | Kind::Queue | Kind::Program | Kind::Kernel => known
            .is_some_and(|it| it.kind == object.kind() && it.references.is_some() && !it.is_dead()),
        Kind::Platform | Kind::Device => has_table(),
        // These are not counted, so they get only what the driver has just worked out itself.
        _ => {
            let is_query =
                call.function().has(arg::param_value_size_ret) && status == CL_INVALID_VALUE;
            (is_query || status == CL_MISALIGNED_SUB_BUFFER_OFFSET) && has_table()
        }
    }
}

/// For [`cltap_core::call::Process::on_refusal`].
pub fn ask(call: &Call<'_>, status: i32) {
    // After these, the program may have no reference left.
    let may_be_gone = call.role() == Role::Release
        || (call.role() == Role::Build && call.get(arg::pfn_notify) != 0);
    // SAFETY: like any other handle of the call, it is asked only if it looks alive.
    let platform =
        || unsafe { Object::new(Kind::Platform, call.property(CL_CONTEXT_PLATFORM as u64)?) };
    let subject = call.subject().or_else(platform);
    let mut answers = Answers(Vec::new());
    if status == CL_INVALID_VALUE {
        answers.null_outputs(call);
    }
    match subject.filter(|&subject| !may_be_gone && looks_alive(call, subject, status)) {
        Some(subject) if call.function().has(arg::param_value_size_ret) => {
            answers.for_query(call, subject, status)
        }
        Some(kernel) if call.role() == Role::SetArg => answers.kernel(kernel, &[]),
        Some(platform) if status == CL_DEVICE_NOT_FOUND => answers.device_types(platform),
        Some(subject) if subject.kind() != Kind::Platform => {
            answers.for_any_other(call, subject, status)
        }
        _ => {}
    }
    if !answers.0.is_empty() {
        call.note(&Note::Answers(answers.0));
    }
}

struct Answers(Vec<Answer>);

impl Answers {
    fn add(&mut self, object: Object<'_>, question: Question, value: Option<Value>) {
        self.0.extend(value.map(|value| Answer { object: object.handle(), question, value }));
    }

    fn info(&mut self, object: Object<'_>, names: &[u32]) {
        for &name in names {
            self.add(object, Question::Info(name), value_of(object.info(name), name));
        }
    }

    fn on_device(&mut self, object: Object<'_>, device: Object<'_>, name: u32) {
        let query = match object.kind() {
            Kind::Kernel => object.work_group_info(device, name),
            _ => object.build_info(device, name),
        };
        let question = Question::InfoOnDevice { name, device: device.handle() };
        self.add(object, question, value_of(query, name));
    }

    fn null_outputs(&mut self, call: &Call<'_>) {
        let params = &call.function().params;
        let is_null = |&at: &usize| !params[at].shape.is_input() && call.at(at) == 0;
        let value = Value::Numbers((0..params.len()).filter(is_null).map(|at| at as u64).collect());
        self.0.push(Answer { object: 0, question: Question::NullOutputs, value });
    }

    fn device_types(&mut self, platform: Object<'_>) {
        let types =
            platform.devices().into_iter().filter_map(|it| it.info(CL_DEVICE_TYPE).value::<u64>());
        self.add(platform, Question::DeviceTypes, Some(Value::Numbers(types.collect())));
    }

    fn for_any_other(&mut self, call: &Call<'_>, subject: Object<'_>, status: i32) {
        let devices = subject.devices();
        let makes_image = call.function().has(arg::image_format);
        let more: &[u32] = match call.role() {
            Role::Launch => &FOR_LAUNCHES,
            _ if makes_image => &FOR_IMAGES,
            _ => &FOR_FEATURES,
        };
        for &device in &devices {
            self.info(device, &OF_EVERY_DEVICE);
            self.info(device, more);
        }
        if makes_image {
            self.add(subject, Question::ImageFormats, image_formats(call, subject));
        }
        if subject.kind() == Kind::Program {
            self.program(subject, &devices);
            // Intel's CPU runtime crashes if it is asked this of a binary that has not been built.
            let lacks_room = call.function().has(arg::kernels) && status == CL_INVALID_VALUE;
            if status == CL_INVALID_KERNEL_NAME || lacks_room {
                self.info(subject, &[CL_PROGRAM_KERNEL_NAMES]);
            }
        }
        // SAFETY: each is asked only if it looks alive.
        let inputs = call
            .items(arg::input_programs)
            .filter_map(|it| unsafe { Object::new(Kind::Program, it) });
        for input in inputs
            .filter(|&input| status == CL_INVALID_OPERATION && looks_alive(call, input, status))
        {
            self.program(input, &input.devices());
        }
        if let Some(kernel) = call.object(arg::kernel)
            && looks_alive(call, kernel, status)
        {
            self.kernel(kernel, &devices);
        }
    }

    fn program(&mut self, program: Object<'_>, devices: &[Object<'_>]) {
        for &device in devices {
            self.on_device(program, device, CL_PROGRAM_BUILD_STATUS);
            self.on_device(program, device, CL_PROGRAM_BINARY_TYPE);
        }
    }

    fn kernel(&mut self, kernel: Object<'_>, devices: &[Object<'_>]) {
        self.info(kernel, &[CL_KERNEL_NUM_ARGS]);
        for (index, text) in (0..).zip(declarations(kernel)) {
            self.add(kernel, Question::Declaration(index), Some(Value::Text(text)));
        }
        let Some(program) = kernel.program() else { return };
        let is_built = |device| {
            program.build_info(device, CL_PROGRAM_BUILD_STATUS).value() == Some(CL_BUILD_SUCCESS)
        };
        let own = program.devices();
        for &device in devices.iter().filter(|&&device| own.contains(&device) && is_built(device)) {
            self.on_device(kernel, device, CL_KERNEL_WORK_GROUP_SIZE);
            self.on_device(kernel, device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE);
            self.on_device(kernel, device, CL_KERNEL_LOCAL_MEM_SIZE);
        }
    }

    fn for_query(&mut self, call: &Call<'_>, subject: Object<'_>, status: i32) {
        // That is the error both for a name that is unknown and for too little room.
        if status == CL_INVALID_VALUE && call.get(arg::param_value) != 0 {
            let size = call.ask_again_for_size().map(|size| size as u64);
            self.add(subject, Question::SizeOfAnswer, Some(Value::Numbers(Vec::from_iter(size))));
        } else if status == CL_INVALID_ARG_INDEX {
            self.info(subject, &[CL_KERNEL_NUM_ARGS]);
        } else if [CL_INVALID_OPERATION, CL_INVALID_PROGRAM_EXECUTABLE].contains(&status) {
            self.for_any_other(call, subject, status);
        }
    }
}

fn value_of(query: Query<'_>, name: u32) -> Option<Value> {
    let width = match names::token(name.into())?.info? {
        Info::Text => return query.text().map(Value::Text),
        Info::One(scalar) | Info::Many(scalar) => scalar.width(size_of::<usize>()),
        Info::Properties | Info::NameVersions => size_of::<usize>(),
    };
    Some(Value::Numbers(match width {
        4 => query.list::<u32>()?.into_iter().map(u64::from).collect(),
        _ => query.list::<u64>()?,
    }))
}

fn image_formats(call: &Call<'_>, context: Object<'_>) -> Option<Value> {
    const MAX_FORMATS: usize = 1024;
    let access = call.get(arg::flags) & (CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY);
    let (mut formats, mut count) = (vec![0_u32; 2 * MAX_FORMATS], 0_u32);
    let list = calls::clGetSupportedImageFormats {
        context: context.handle(),
        flags: if access.count_ones() == 1 { access } else { CL_MEM_READ_WRITE },
        image_type: call.image_description()?.image_type,
        num_entries: MAX_FORMATS as u32,
        image_formats: output_to(&mut formats[..]),
        num_image_formats: output_to(&mut count),
    };
    let is_type = (CL_MEM_OBJECT_IMAGE2D..=CL_MEM_OBJECT_IMAGE1D_BUFFER).contains(&list.image_type);
    // SAFETY: the context is alive, and the outputs are ours.
    is_type.then(|| unsafe { Route::DIRECT.call(list) })?.ok()?;
    formats.truncate(2 * count as usize);
    Some(Value::Numbers(formats.into_iter().map(u64::from).collect()))
}
