//! A call's arguments without what depends on the process or the device, and how two calls' differ.

use cltap_api::{Content, Count, Element, ImageDescription, Kind, Scalar, Type};
use cltap_model::Frame;
use cltap_model::show::{argument_text, printable};
use cltap_trace::{Arg, Call};

use super::walk::Walk;
use crate::addresses::may_be_address;

/// How much of a line of text is shown on each side of its first difference.
const CONTEXT: usize = 60;

/// Arguments as bytes that two runs should agree on.
#[derive(Default)]
pub struct Comparable {
    pub values: Vec<u8>,
    /// Which memory objects, allocations and samplers they name.
    pub objects: Vec<u64>,
    /// Untyped bytes that may hold addresses or padding, such as a struct for a kernel.
    pub opaque: Vec<u8>,
}

impl Comparable {
    pub fn clear(&mut self) {
        self.values.clear();
        self.objects.clear();
        self.opaque.clear();
    }

    pub fn add_parameter(&mut self, walk: &Walk, call: &Call, index: usize) {
        let param = &call.function.params[index];
        // These only tell how a source was cut up, or how many devices there are.
        let is_incidental = ["count", "lengths", "num_devices"].contains(&&*param.name);
        let is_device_address =
            call.function.name == "clSetKernelArgDevicePointerEXT" && param.name == "arg_value";
        if is_device_address {
            return;
        }
        if param.name == "sync_point_wait_list" {
            for point in call.at(index).items() {
                let place = point.number().and_then(|point| walk.place_of_sync_point(call, point));
                self.values.extend(place.unwrap_or(u64::MAX).to_le_bytes());
            }
        } else if param.shape.is_input() && !is_incidental && !is_context_creation(call) {
            self.add(walk, walk.model.frame_of(call), param.shape.ty, call.at(index));
        }
    }

    fn add(&mut self, walk: &Walk, frame: Option<&Frame>, ty: Type, arg: Arg<'_>) {
        match ty {
            Type::Scalar(Scalar::Pointer) => {}
            Type::Scalar(Scalar::Handle(_)) => _ = self.add_object(walk, frame, arg.number()),
            Type::Scalar(_) => self.values.extend(arg.number().unwrap_or(u64::MAX).to_le_bytes()),
            Type::Array(element, _) => {
                for item in arg.items() {
                    self.add_element(walk, frame, element, item);
                }
            }
            Type::Text => self.add_words(&arg.text().unwrap_or_default()),
            Type::Bytes(Content::Info(_), _) => {}
            Type::Bytes(content, _) => {
                let bytes = arg.bytes().unwrap_or_default();
                let number = arg.bytes_as_number();
                if content == Content::Argument {
                    let is_object = self.add_object(walk, frame, number);
                    if is_object {
                        return;
                    }
                }
                if bytes.len() > 8 || number.is_some_and(may_be_address) {
                    self.opaque.extend(bytes);
                } else {
                    self.values.extend(bytes);
                }
            }
            _ => {}
        }
    }

    fn add_element(&mut self, walk: &Walk, frame: Option<&Frame>, element: Element, item: Arg<'_>) {
        match element {
            // Programs keep their devices and events in any order.
            Element::Scalar(Scalar::Handle(Kind::Device | Kind::Event)) => {}
            Element::Scalar(scalar) => self.add(walk, frame, Type::Scalar(scalar), item),
            Element::Text(_) => {
                self.values.extend(item.bytes().into_iter().flatten().filter(|&&byte| byte != 0))
            }
            Element::StructPointer(index) => {
                self.add(walk, frame, Type::Array(Element::Struct(index), Count::Fixed(1)), item)
            }
            Element::Struct(index) => {
                let fields = &walk.reader.trace().api().structs[usize::from(index)].fields;
                let image_type = item.item(0).number().unwrap_or(0) as u32;
                for (field, value) in fields.iter().zip(item.items()) {
                    if !ImageDescription::is_unused_size(&field.name, image_type) {
                        self.add(walk, frame, field.shape.ty, value);
                    }
                }
            }
        }
    }

    /// Whether `address` is an object's.
    fn add_object(&mut self, walk: &Walk, frame: Option<&Frame>, address: Option<u64>) -> bool {
        let mut handles = frame.into_iter().flat_map(|frame| &frame.all);
        let Some(handle) = handles.find(|handle| Some(handle.address) == address) else {
            return false;
        };
        let Some(id) = handle.object else { return false };
        let objects = &walk.model.objects;
        self.values.extend(objects.name(id).unwrap_or_default().bytes());
        self.objects.extend(walk.ordinal(id));
        if let Some(allocation) = objects.get(id).filter(|_| id.kind == Kind::Svm) {
            self.values.extend(handle.address.wrapping_sub(allocation.address).to_le_bytes());
        }
        true
    }

    /// Folders to include from move with the program, and `-s` names a source's temporary copy.
    fn add_words(&mut self, text: &str) {
        let mut words = text.split_whitespace();
        while let Some(word) = words.next() {
            match word {
                "-I" | "-s" => _ = words.next(),
                _ if word.starts_with("-I") => {}
                _ => self.values.extend(word.bytes().chain([b' '])),
            }
        }
    }
}

/// A replay makes every context in the same way, and devices differ anyway.
pub fn is_context_creation(call: &Call) -> bool {
    call.function.name.starts_with("clCreateContext")
}

/// One argument of a call that is reported.
pub struct Argument {
    name: &'static str,
    is_text: bool,
    shown: String,
    comparable: Comparable,
}

impl Argument {
    pub fn all(walk: &Walk, call: &Call) -> Vec<Argument> {
        let argument = |(index, param): (usize, &'static cltap_api::Param)| {
            let mut shown = String::new();
            let mut comparable = Comparable::default();
            argument_text(&mut shown, &walk.model, walk.reader.trace(), call, index);
            comparable.add_parameter(walk, call, index);
            let is_text = matches!(param.shape.ty, Type::Text | Type::Array(Element::Text(_), _));
            Argument { name: &param.name, is_text, shown, comparable }
        };
        call.function.params.iter().enumerate().map(argument).collect()
    }

    /// Lines with both sides' values, unless they agree.
    pub fn difference(&self, other: &Argument) -> Option<String> {
        let name = self.name;
        let [a, b] = [self, other].map(|argument| &argument.comparable);
        let (place, [a, b]) = if a.values != b.values && self.is_text {
            let at = a.values.iter().zip(&b.values).take_while(|(a, b)| a == b).count();
            let line = 1 + a.values[..at].iter().filter(|&&byte| byte == b'\n').count();
            (format!(", first in line {line}"), [a, b].map(|text| line_around(&text.values, at)))
        } else if a.values != b.values || a.opaque.len() != b.opaque.len() {
            (String::new(), [self, other].map(|argument| argument.shown.clone()))
        } else if a.objects != b.objects {
            let counted = |argument: &Argument| {
                let shown = &argument.shown;
                let ordinals = &argument.comparable.objects;
                format!("{shown}, which is {ordinals:?} among those that its thread made")
            };
            (String::new(), [self, other].map(counted))
        } else {
            return None;
        };
        Some(format!("{name} differs{place}\nA  {a}\nB  {b}\n"))
    }
}

fn line_around(text: &[u8], at: usize) -> String {
    let in_line = |byte: &&u8| **byte != b'\n';
    let before = text[..at].iter().rev().take(CONTEXT).take_while(in_line).count();
    let after = text[at..].iter().take(CONTEXT).take_while(in_line).count();
    let line = printable(&String::from_utf8_lossy(&text[at - before..at + after]));
    if at == text.len() { line + " (it ends here)" } else { line }
}
