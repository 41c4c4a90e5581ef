//! Reads and writes by OpenCL C's own functions. A bad call is left out, and gives zeros.

use std::fmt::Write;

use cltap_trace::sanitized::{Access, Space};

use super::Role;
use super::spans::address_of;
use super::touch::{Run, Touch, can_be_checked};
use super::writer::Writer;
use crate::analysis::{Builtin, Vector};
use crate::syntax::{Node, Shape, Type};

/// The offset and the pointer of a load or a store of halves that is rehearsed.
const IN_PRIVATE: [&str; 2] = ["0", "(private half *)&cltap_bytes"];

/// A call whose arguments are evaluated once, into `cltap_0`, `cltap_1` and so on.
struct Settled<'a> {
    node: &'a Node,
    name: &'a str,
    arguments: Vec<String>,
    text: String,
    /// All must hold for the call to be made.
    conditions: Vec<String>,
    /// What happens in its place if one does not.
    otherwise: String,
}

impl Settled<'_> {
    fn call(&self) -> String {
        format!("{}({})", self.name, self.arguments.join(", "))
    }

    /// The call with another last argument.
    fn call_ending(&self, last: &[&str]) -> String {
        let kept = self.arguments[..self.arguments.len() - last.len()].iter().map(String::as_str);
        format!(
            "{}({})",
            self.name,
            kept.chain(last.iter().copied()).collect::<Vec<_>>().join(", ")
        )
    }
}

impl<'a> Writer<'a> {
    /// `None` if the call needs no check.
    pub fn checked_builtin(&mut self, call: &'a Node) -> Option<String> {
        let builtin = self.analysis.functions.builtin(self.function, call)?;
        let last = call.arguments().len().checked_sub(1)?;
        match builtin {
            Builtin::Vector(vector) => self.vector_call(call, last, vector),
            Builtin::Atomic(_) if self.analysis.stores.contains(&self.function.key(call.id)) => {
                self.single_call(call, 0, Access::AtomicWrite)
            }
            Builtin::Atomic(access) => self.single_call(call, 0, access),
            Builtin::SecondResult => self.single_call(call, last, Access::Write),
            Builtin::AsyncCopy { is_strided } => self.async_copy(call, is_strided),
            Builtin::ReadImage => self.image_call(call, Access::Read),
            Builtin::WriteImage => self.image_call(call, Access::Write),
            Builtin::Barrier | Builtin::WaitForCopies => self.counted_barrier(call, builtin),
            _ => None,
        }
    }

    /// What this argument points to, if accesses to that can be checked.
    fn checked_pointee(&self, call: &'a Node, position: usize) -> Option<Type> {
        let pointer = call.arguments().get(position)?;
        let pointee = self.source().type_of(pointer).pointee()?.clone();
        let origin = self.analysis.origin(self.function, pointer);
        let reach = self.analysis.reach(self.function, &origin, pointee.space);
        let is_number = matches!(pointee.shape, Shape::Number(..));
        (is_number && can_be_checked(&reach, pointee.space)).then_some(pointee)
    }

    fn settle_call(&mut self, node: &'a Node) -> Option<Settled<'a>> {
        let name = &node.callee()?.name;
        let (mut text, mut arguments) = (String::new(), Vec::new());
        for (position, argument) in node.arguments().iter().enumerate() {
            let of_type = self.source().type_of(argument);
            // Images, samplers and events are not to be copied, and memory orders must stay constant.
            let stays = matches!(of_type.shape, Shape::Image(_) | Shape::Opaque)
                || self.source().code(argument.range()).starts_with("memory_");
            if stays {
                arguments.push(self.text(argument));
            } else {
                arguments.push(format!("cltap_{position}"));
                text += &self.hoist(&arguments[position], argument);
            }
        }
        Some(Settled {
            node,
            name,
            arguments,
            text,
            conditions: vec!["true".into()],
            otherwise: String::new(),
        })
    }

    /// Checks `size` bytes at `offset` from a pointer argument.
    fn require(
        &mut self,
        call: &mut Settled<'a>,
        position: usize,
        access: Access,
        [offset, size, alignment]: [&str; 3],
    ) -> Touch {
        let pointer = &call.node.arguments()[position];
        let space =
            self.source().type_of(pointer).pointee().map_or(Space::Private, |one| one.space);
        let origin = self.analysis.origin(self.function, pointer);
        let touch = self.touch(call.node, &origin, space, access);
        let base = address_of(&call.arguments[position], space);
        call.text += &self.locate(&touch, &origin, &base, &format!("{base} + {offset}"));
        call.conditions.push(touch.is_inside("0", size));
        if self.may_be_misaligned(&touch) {
            call.conditions.push(touch.is_aligned(&touch.address(), size, alignment));
        }
        touch
    }

    /// `before` and `after` run round the call if that is made. Its result is `cltap_old`.
    fn guarded(&self, call: Settled<'a>, before: &str, after: &str) -> String {
        let result = self.source().type_of(call.node).number_name();
        let (declare, assign, give) = match &result {
            Some(name) => (format!("{name} cltap_old = 0; "), "cltap_old = ", "cltap_old;"),
            None => Default::default(),
        };
        let (conditions, made) = (call.conditions.join(" && "), call.call());
        let Settled { text, otherwise, .. } = call;
        format!(
            "(({{ {text}{declare}if ({conditions}) {{ {before}{assign}{made}; {after}}} \
             else {{ {otherwise}}} {give} }}))"
        )
    }

    fn vector_call(&mut self, node: &'a Node, last: usize, vector: Vector) -> Option<String> {
        let Shape::Number(scalar, _) = self.checked_pointee(node, last)?.shape else { return None };
        let mut call = self.settle_call(node)?;
        let run = Run::of_scalars(scalar, vector.lanes);
        let offset = format!("cltap_{} * {}", last.checked_sub(1)?, vector.stride * scalar.size);
        let alignment = (vector.alignment * scalar.size).to_string();
        let touch = self.require(&mut call, last, vector.access, [&offset, &run.size, &alignment]);
        // A rehearsal in private memory converts between floats and the bytes of halves.
        let bytes = "ushort16 cltap_bytes = 0; ";
        let rehearsal = call.call_ending(&IN_PRIVATE);
        let pointer = format!("cltap_{last} + cltap_{} * {}", last - 1, vector.stride);
        let part = |verb, value| touch.part(verb, &pointer, value, &run.size);
        call.otherwise = match (vector.access, vector.converts) {
            (Access::Read, false) => part("load", "cltap_old"),
            (Access::Read, true) => {
                format!("{bytes}{}cltap_old = {rehearsal}; ", part("load", "cltap_bytes"))
            }
            (_, false) => part("store", "cltap_0"),
            (_, true) => format!("{bytes}{rehearsal}; {}", part("store", "cltap_bytes")),
        };
        let runs = [run];
        // PoCL's own long loads and stores of halves need a vector's alignment, unless they are lucky.
        let mut staging = String::new();
        let is_staged = self.variant.is_cpu && vector.converts && vector.lanes >= 4;
        if let Some(space) = touch.space_name().filter(|_| is_staged) {
            let (lanes, place) = (vector.lanes, format!("({space} ushort *)({pointer})"));
            let staged = format!("*(private ushort{lanes} *)&cltap_bytes");
            staging = match vector.access {
                Access::Read => format!("{bytes}{staged} = vload{lanes}(0, {place}); "),
                _ => format!("vstore{lanes}({staged}, 0, {place}); "),
            };
            call.arguments.truncate(last - 1);
            call.arguments.extend(IN_PRIVATE.map(String::from));
        }
        if vector.access == Access::Read {
            let mut after =
                self.shadow(&touch, &runs, (!vector.converts).then_some("cltap_old"), None);
            if vector.converts && touch.is_input() {
                after += &self.float_input("cltap_old", &self.source().type_of(node));
            }
            return Some(self.guarded(call, &staging, &after));
        }
        let value = if vector.converts { "cltap_bytes" } else { "cltap_0" };
        let mut before = self.shadow(&touch, &runs, None, Some(value));
        if vector.converts && !(before.is_empty() && staging.is_empty()) {
            before = format!("{bytes}{rehearsal}; {before}");
        }
        Some(self.guarded(call, &before, &staging))
    }

    /// A call that accesses one value through the argument at `position`.
    fn single_call(&mut self, node: &'a Node, position: usize, access: Access) -> Option<String> {
        let pointee = self.checked_pointee(node, position)?;
        let mut call = self.settle_call(node)?;
        let size = format!("sizeof(*cltap_{position})");
        let touch = self.require(&mut call, position, access, ["0", &size, &size]);
        let written = (!access.is_atomic()).then_some("cltap_new");
        let mut before = self.shadow(&touch, &[self.whole(&pointee, size)], None, written);
        if written.is_some() && !before.is_empty() {
            let rehearsal = call.call_ending(&["&cltap_new"]);
            before = format!("{} cltap_new; {rehearsal}; {before}", pointee.number_name()?);
        }
        Some(self.guarded(call, &before, ""))
    }

    /// A bad copy is made with fewer elements, or with none, since it must give an event.
    fn async_copy(&mut self, node: &'a Node, is_strided: bool) -> Option<String> {
        let pointees = [self.checked_pointee(node, 0)?, self.checked_pointee(node, 1)?];
        let mut call = self.settle_call(node)?;
        let element = "sizeof(*cltap_0)";
        let (mut shadow, mut shortening) = (String::new(), String::new());
        for (position, access) in [(1, Access::Read), (0, Access::Write)] {
            let has_stride = is_strided && pointees[position].space != Space::Local;
            let step = format!("{element}{}", if has_stride { " * cltap_3" } else { "" });
            let size = format!("((cltap_2 - 1) * {step} + {element})");
            let touch = self.require(&mut call, position, access, ["0", &size, element]);
            let (span, address) = (touch.span(), touch.address());
            _ = write!(
                shortening,
                "cltap_2 = {address} % {element} ? 0 : \
                 cltap_count_inside({span}, {address}, {element}, {step}, cltap_2); "
            );
            let run = Run {
                offset: format!("cltap_at * {step}"),
                ..self.whole(&pointees[position], element.into())
            };
            let [read, written] =
                [access.reads(), access.writes()].map(|is| is.then_some("cltap_new"));
            shadow += &self.shadow(&touch, &[run], read, written);
        }
        let (conditions, mut text) = (call.conditions.join(" && "), call.text.clone());
        _ = write!(text, "if (cltap_2 != 0 && !({conditions})) {{ {shortening}}} ");
        if !shadow.is_empty() {
            // The work-items share the elements out, as a driver may.
            let stride =
                if is_strided && pointees[1].space != Space::Local { " * cltap_3" } else { "" };
            text += "for (size_t cltap_at = cltap_local_position(); cltap_at < cltap_2; ";
            text += "cltap_at += cltap_group_size()) { ";
            _ = write!(
                text,
                "CLTAP_VALUE(*cltap_1) cltap_new = cltap_1[cltap_at{stride}]; {shadow}}} "
            );
        }
        Some(format!("(({{ {text}{}; }}))", call.call()))
    }

    fn image_call(&mut self, node: &'a Node, access: Access) -> Option<String> {
        let image = node.child(1);
        let Shape::Image(image_type) = self.source().type_of(image).shape else { return None };
        // With a sampler, a read may lie outside. A mip level has a size of its own.
        let is_exact = node.arguments().len() == if access == Access::Read { 2 } else { 3 };
        if !is_exact && !self.variant.checks.nan {
            return None;
        }
        let mut call = self.settle_call(node)?;
        let axes = axes_of(&image_type);
        let origin = self.analysis.origin(self.function, image);
        let span = self.span(&origin);
        let site = self.site(node.range(), Role::Pixel(access, axes.len()), Default::default());
        if is_exact {
            let mut pixel = ["0", "0", "0"].map(String::from);
            let mut size = ["1", "1", "1"].map(String::from);
            for (axis, query) in axes.iter().enumerate() {
                pixel[axis] =
                    if axes.len() == 1 { "cltap_1".into() } else { format!("cltap_1.s{axis}") };
                size[axis] = format!("get_image_{query}({})", self.plain(image));
            }
            let (pixel, size) = (pixel.join(", "), size.join(", "));
            call.conditions
                .push(format!("cltap_is_pixel(cltap, {site}, {span}.object, {pixel}, {size})"));
        }
        if access == Access::Read {
            let after = self.float_input("cltap_old", &self.source().type_of(node));
            return Some(self.guarded(call, "", &after));
        }
        let value = call.arguments.last()?;
        let floats = self.floats(value, &self.source().type_of(node.inner.last()?));
        let before = floats
            .map(|floats| format!("cltap_float_output(cltap, {site}, {span}, 0, {floats}); "));
        Some(self.guarded(call, &before.unwrap_or_default(), ""))
    }

    /// A variable's bytes, size and step, if it has floats to be checked.
    fn floats(&self, variable: &str, of_type: &Type) -> Option<String> {
        let Shape::Number(scalar, lanes) = of_type.shape else { return None };
        let (size, step) = (scalar.size * lanes, scalar.size);
        (self.variant.checks.nan && scalar.is_float())
            .then(|| format!("CLTAP_BYTES({variable}), {size}, {step}"))
    }

    /// Takes a variable for an input of the launch.
    pub fn float_input(&self, variable: &str, of_type: &Type) -> String {
        let floats = self.floats(variable, of_type);
        floats.map(|floats| format!("cltap_float_input(cltap, {floats}); ")).unwrap_or_default()
    }
}

/// What `get_image_` asks for each of a pixel's coordinates.
fn axes_of(image_type: &str) -> &'static [&'static str] {
    match (image_type.get(5..7), image_type.contains("array")) {
        (Some("1d"), false) => &["width"],
        (Some("1d"), true) => &["width", "array_size"],
        (Some("2d"), false) => &["width", "height"],
        (Some("2d"), true) => &["width", "height", "array_size"],
        _ => &["width", "height", "depth"],
    }
}
