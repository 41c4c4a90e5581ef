//! The objects that a call names and makes, by the description of its function.

use cltap_api::cl::cl_image_desc;
use cltap_api::{Element, Flow, Function, Kind, Returns, Role, Scalar, Shape, Type, id};
use cltap_trace::Memory;
use dashmap::DashMap;
use rustc_hash::FxBuildHasher;

use crate::hook::Call;

pub type Handle = (Kind, u64);

fn kind_in(shape: Shape) -> Option<Kind> {
    match shape.ty {
        Type::Scalar(Scalar::Handle(kind))
        | Type::Array(Element::Scalar(Scalar::Handle(kind)), _) => Some(kind),
        _ => None,
    }
}

fn in_params(call: &Call<'_>, flows: fn(Flow) -> bool) -> impl Iterator<Item = Handle> {
    let params = call.function.params.iter().enumerate();
    let typed = params.filter_map(move |(index, param)| {
        Some((index, param.shape.ty, kind_in(param.shape).filter(|_| flows(param.shape.flow))?))
    });
    typed
        .flat_map(|(index, ty, kind)| {
            let single = matches!(ty, Type::Scalar(_)).then_some(call.args[index]);
            single.into_iter().chain(call.items(index)).map(move |handle| (kind, handle))
        })
        .filter(|handle| handle.1 != 0)
}

/// Every handle among the call's inputs, in their order. Kernel arguments have no type, and are
/// left to [`Bound`].
pub fn named(call: &Call<'_>) -> impl Iterator<Item = Handle> {
    in_params(call, |flow| flow == Flow::In).chain(image_source(call))
}

/// What the call, once forwarded, has given or left in its outputs for new references.
pub fn made(call: &Call<'_>) -> impl Iterator<Item = Handle> {
    let returned = match call.function.returns {
        Returns::Value(Scalar::Handle(kind)) if call.returned != 0 => Some((kind, call.returned)),
        _ => None,
    };
    returned.into_iter().chain(in_params(call, |flow| matches!(flow, Flow::New(_))))
}

pub fn makes(function: &Function, kind: Kind) -> bool {
    let gives = |shape: Shape| matches!(shape.flow, Flow::New(_)) && kind_in(shape) == Some(kind);
    function.returns == Returns::Value(Scalar::Handle(kind))
        || function.params.iter().any(|param| gives(param.shape))
}

pub fn takes(function: &Function, kind: Kind) -> bool {
    function.params.iter().any(|param| param.shape.is_input() && kind_in(param.shape) == Some(kind))
}

pub fn image_description(call: &Call<'_>) -> Option<cl_image_desc> {
    let bytes = call.thread.memory.read(call.get("image_desc"), size_of::<cl_image_desc>())?;
    // SAFETY: there are enough bytes, and any are valid for it.
    Some(unsafe { bytes.as_ptr().cast::<cl_image_desc>().read_unaligned() })
}

/// The memory object that a new image is to be a view of.
pub fn image_source(call: &Call<'_>) -> Option<Handle> {
    let is_image = matches!(
        call.function.id,
        id::clCreateImage | id::clCreateImageWithProperties | id::clCreateImageWithPropertiesINTEL
    );
    let source = is_image.then(|| image_description(call))??.buffer as u64;
    (source != 0).then_some((Kind::Mem, source))
}

/// The value that `clSetKernelArg` sets, if it could be a handle.
pub fn argument_word(call: &Call<'_>) -> Option<u64> {
    let fits = call.function.id == id::clSetKernelArg && call.args[2] == size_of::<usize>() as u64;
    fits.then(|| call.thread.memory.item(call.args[3], 0, size_of::<usize>()))?
}

/// What a workaround knows of each kernel's arguments. An entry stays until its address is reused.
pub struct Bound<T>(DashMap<u64, Vec<Option<T>>, FxBuildHasher>);

impl<T> Default for Bound<T> {
    fn default() -> Self {
        Bound(DashMap::default())
    }
}

impl<T: Copy> Bound<T> {
    pub fn wants(&self, function: &Function) -> bool {
        function.role == Role::SetArg || makes(function, Kind::Kernel)
    }

    /// Takes in a call that has succeeded. `describe` is given an [`argument_word`].
    pub fn follow(&self, call: &Call<'_>, describe: impl FnOnce(u64) -> Option<T>) {
        if call.function.role == Role::SetArg {
            let (index, value) = (call.args[1] as usize, argument_word(call).and_then(describe));
            let mut arguments = self.0.entry(call.args[0]).or_default();
            let length = arguments.len().max(index + 1);
            arguments.resize(length, None);
            arguments[index] = value;
        } else if call.function.id == id::clCloneKernel {
            let arguments = self.0.get(&call.args[0]).map(|arguments| arguments.clone());
            self.0.insert(call.returned, arguments.unwrap_or_default());
        } else if call.function.returns != Returns::Status
            || call.function.id == id::clCreateKernelsInProgram
        {
            let kernels = made(call).filter(|made| made.0 == Kind::Kernel);
            kernels.for_each(|kernel| _ = self.0.remove(&kernel.1));
        }
    }

    /// The arguments of the kernel that the call launches.
    pub fn launched(&self, call: &Call<'_>) -> Vec<T> {
        let kernel = (call.function.role == Role::Launch).then(|| call.get("kernel"));
        let arguments = kernel.and_then(|kernel| self.0.get(&kernel));
        arguments.map(|list| list.iter().flatten().copied().collect()).unwrap_or_default()
    }
}
