//! A kernel's arguments, held against their declarations.

use cltap_api::size_of_type;
use cltap_trace::answers::Question;

use super::Ground;
use super::handles::impostor;
use super::prelude::*;

pub const OF_SETTING: Conditions =
    Conditions { applies_to: |function| function.role == Role::SetArg, checks: &[index, value] };

/// What an argument takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Takes {
    Buffer,
    ConstantBuffer,
    LocalSize,
    /// Of this `cl_mem_object_type`, if it is one of the core's.
    Image(Option<u32>),
    Sampler,
    Queue,
    /// A built-in number or vector of so many bytes.
    Number(u64),
    /// A struct, or what a macro or a `typedef` stands for.
    Unknown,
}

/// One argument of a kernel. It prints as ``argument 1 of kernel#1<scale> (`float factor`)``.
pub struct Argument {
    title: String,
    declaration: Option<String>,
}

impl Argument {
    pub fn of(refused: &Refused<'_>, kernel: &Object, index: u64) -> Argument {
        let question = u32::try_from(index).ok().map(Question::Declaration);
        Argument {
            title: format!("argument {index} of {}", refused.view.name(kernel.id)),
            declaration: question.and_then(|question| refused.text_of(kernel.address, question)),
        }
    }

    fn words(&self) -> impl Iterator<Item = &str> {
        let text = self.declaration.as_deref().unwrap_or_default();
        let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
        words.map(|word| word.trim_start_matches("__")).filter(|word| !word.is_empty())
    }

    fn says(&self, word: &str) -> bool {
        self.words().any(|own| own == word)
    }

    pub fn takes(&self) -> Takes {
        let is_pointer = self.declaration.as_ref().is_some_and(|text| text.contains(['*', '[']));
        let is_filler = |word: &&str| {
            ["const", "private", "volatile", "unsigned", "read_only", "write_only", "read_write"]
                .contains(word)
        };
        let words: Vec<_> = self.words().filter(|word| !is_filler(word)).collect();
        match words[..] {
            _ if is_pointer && self.says("local") => Takes::LocalSize,
            _ if is_pointer && self.says("constant") => Takes::ConstantBuffer,
            _ if is_pointer && self.says("global") => Takes::Buffer,
            _ if is_pointer => Takes::Unknown,
            ["sampler_t", _] => Takes::Sampler,
            ["queue_t", _] => Takes::Queue,
            [ty, _] if ty.starts_with("image") && ty.ends_with("_t") => {
                Takes::Image(image_type(ty))
            }
            [ty, _] => size_of_type(ty).map_or(Takes::Unknown, |size| Takes::Number(size as u64)),
            _ => Takes::Unknown,
        }
    }
}

impl std::fmt::Display for Argument {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.title)?;
        self.declaration.iter().try_for_each(|text| write!(f, " (`{text:.120}`)"))
    }
}

fn image_type(name: &str) -> Option<u32> {
    Some(match name {
        "image1d_t" => CL_MEM_OBJECT_IMAGE1D,
        "image1d_array_t" => CL_MEM_OBJECT_IMAGE1D_ARRAY,
        "image1d_buffer_t" => CL_MEM_OBJECT_IMAGE1D_BUFFER,
        "image2d_t" => CL_MEM_OBJECT_IMAGE2D,
        "image2d_array_t" => CL_MEM_OBJECT_IMAGE2D_ARRAY,
        "image3d_t" => CL_MEM_OBJECT_IMAGE3D,
        _ => return None,
    })
}

pub fn argument_count(refused: &Refused<'_>, kernel: &Object) -> Option<u64> {
    refused.number_of(kernel.address, Question::Info(CL_KERNEL_NUM_ARGS))
}

pub fn index(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    let (kernel, index) = (refused.object("kernel")?, refused.number("arg_index")?);
    let name = refused.view.name(kernel.id);
    match argument_count(refused, kernel) {
        Some(all) if index < all => return Some(()),
        Some(all) => {
            let text = format!("arg_index is {index}, and {name} has {}", plural(all, "argument"));
            audit.rule(CL_INVALID_ARG_INDEX, text + ", counted from 0")
        }
        None => audit.suspect(
            Ground::Rule,
            CL_INVALID_ARG_INDEX,
            format!("{name} has no argument {index}"),
        ),
    };
    Some(())
}

fn value(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    let (kernel, size) = (refused.object("kernel")?, refused.number("arg_size")?);
    let argument = Argument::of(refused, kernel, refused.number("arg_index")?);
    let is_null = refused.arg("arg_value").is_null();
    let pointer = refused.view.reader.trace().pointer_width() as u64;
    let takes = argument.takes();
    let wanted = match takes {
        Takes::LocalSize => return local_size(audit, &argument, size, is_null),
        Takes::Unknown => return of_unknown_type(refused, audit, &argument, size),
        Takes::Number(wanted) => wanted,
        _ => pointer,
    };
    if size != wanted {
        let what = if matches!(takes, Takes::Number(_)) { "" } else { "a handle of " };
        let text = format!("{argument} takes {what}{}, and arg_size is {size}", bytes(wanted));
        audit.rule(CL_INVALID_ARG_SIZE, text);
    }
    let (kind, error) = match takes {
        Takes::Sampler => (Kind::Sampler, CL_INVALID_SAMPLER),
        Takes::Queue => (Kind::Queue, CL_INVALID_DEVICE_QUEUE),
        Takes::Number(_) if is_null => {
            audit.rule(
                CL_INVALID_ARG_VALUE,
                format!("{argument} takes a value, and arg_value is null"),
            );
            return Some(());
        }
        Takes::Number(_) => return Some(()),
        _ => (Kind::Mem, CL_INVALID_MEM_OBJECT),
    };
    let handle = if is_null { 0 } else { refused.arg("arg_value").bytes_as_number()? };
    let objects = &refused.view.model.objects;
    match objects.find(kind, handle).and_then(|id| objects.get(id)) {
        _ if size != wanted => {}
        _ if handle == 0 && matches!(takes, Takes::Buffer | Takes::ConstantBuffer) => {}
        _ if handle == 0 => _ = audit.sequel(error, format!("{argument} is given null")),
        None => {
            let what = impostor(refused, kind, handle);
            audit.suspect(Ground::Rule, error, format!("{argument} is given {what}"));
        }
        Some(object) if object.is_dead() => {
            let id = object.id;
            let reason = audit.rule(error, format!("{argument} is given {id}, which was released"));
            reason.call(object.released, format!("{id} was released"));
        }
        Some(object) => return fits(audit, kernel, &argument, object),
    }
    Some(())
}

fn local_size(audit: &mut Audit, argument: &Argument, size: u64, is_null: bool) -> Option<()> {
    if !is_null {
        let text = format!("{argument} is local memory, so arg_value must be null");
        audit.rule(CL_INVALID_ARG_VALUE, text);
    }
    if size == 0 {
        // OpenCL 3.1 allows it.
        let text = format!("{argument} is local memory, and arg_size, its size, is 0");
        audit.suspect(Ground::Rule, CL_INVALID_ARG_SIZE, text);
    }
    Some(())
}

/// Only the driver's error tells what is wrong.
fn of_unknown_type(
    refused: &Refused<'_>,
    audit: &mut Audit,
    argument: &Argument,
    size: u64,
) -> Option<()> {
    let text = format!("{argument} does not have the {} of arg_size", bytes(size));
    audit.suspect(Ground::Rule, CL_INVALID_ARG_SIZE, text);
    let given = refused.arg("arg_value");
    if given.is_null() {
        audit.suspect(Ground::Rule, CL_INVALID_ARG_VALUE, format!("{argument} is given null"));
    }
    for (kind, error) in [(Kind::Mem, CL_INVALID_MEM_OBJECT), (Kind::Sampler, CL_INVALID_SAMPLER)] {
        let handle = given.bytes_as_number()?;
        let what = match refused.view.model.objects.find(kind, handle) {
            Some(id) if refused.get(id)?.is_dead() => format!("{id}, which was released"),
            Some(_) => continue,
            None if handle == 0 => "null".into(),
            None => impostor(refused, kind, handle),
        };
        audit.suspect(Ground::Rule, error, format!("{argument} is given {what}"));
    }
    None
}

/// For a live object of the right kind.
fn fits(audit: &mut Audit, kernel: &Object, argument: &Argument, object: &Object) -> Option<()> {
    let id = object.id;
    if object.context? != kernel.context? {
        let text =
            format!("{id} belongs to {}, and the kernel to {}", object.context?, kernel.context?);
        audit.rule(CL_INVALID_CONTEXT, text);
    }
    if argument.takes() == Takes::Sampler {
        return Some(());
    } else if argument.takes() == Takes::Queue {
        let text = format!("{argument} takes a queue on the device, and is given {id}");
        audit.suspect(Ground::Rule, CL_INVALID_DEVICE_QUEUE, text);
        return None;
    }
    let mem = object.mem().filter(|mem| mem.surface.is_none() || mem.image.is_some())?;
    let mut wrong_sort = |what: String| {
        audit.rule(CL_INVALID_MEM_OBJECT, format!("{argument} is given {id}, which is {what}"));
    };
    match (argument.takes(), &mem.image) {
        (Takes::Image(_), None) => wrong_sort(mem.size.map(|_| "a buffer".into())?),
        (Takes::Image(wanted), Some(image)) if wanted? != image.image_type => {
            wrong_sort(format!("a {}", token_name(image.image_type)));
        }
        (Takes::Image(_), Some(_)) | (_, None) => {}
        (_, Some(_)) => wrong_sort("an image".into()),
    }
    let forbidding = match argument.takes() {
        Takes::Image(_) if argument.says("write_only") => CL_MEM_READ_ONLY,
        Takes::Image(_) if argument.says("read_write") => CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY,
        Takes::Image(_) => CL_MEM_WRITE_ONLY,
        _ => 0,
    };
    if mem.flags & forbidding != 0 {
        let flag = flag_names("mem", mem.flags & forbidding);
        let reason =
            audit.rule(CL_INVALID_ARG_VALUE, format!("{argument} is given {id}, which has {flag}"));
        reason.call(object.created, format!("{id} was made"));
    }
    // Vendors' flags have conditions of their own.
    (mem.flags & !super::buffers::CORE_FLAGS == 0).then_some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_declaration_tells_what_it_takes_or_leaves_it_unknown() {
        for (text, takes) in [
            ("__global const float * restrict in", Takes::Buffer),
            ("global int local_sums[]", Takes::Buffer),
            ("local uint* tile", Takes::LocalSize),
            ("constant float4* taps", Takes::ConstantBuffer),
            ("const unsigned long n", Takes::Number(8)),
            ("float3 colour", Takes::Number(16)),
            ("__write_only image2d_t out", Takes::Image(Some(CL_MEM_OBJECT_IMAGE2D))),
            ("read_only image2d_depth_t z", Takes::Image(None)),
            ("sampler_t how", Takes::Sampler),
            ("real alpha", Takes::Unknown),
            ("long long n", Takes::Unknown),
            ("GLOBAL_AS u32 *words", Takes::Unknown),
            ("pipe int packets", Takes::Unknown),
        ] {
            let argument = Argument { title: String::new(), declaration: Some(text.into()) };
            assert_eq!(argument.takes(), takes, "{text}");
        }
    }
}
