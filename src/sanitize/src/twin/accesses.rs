//! Reads and writes by operators. Bytes outside the memory are not written, and read as zeros.

use std::fmt::Write;

use cltap_trace::sanitized::{Access, Space};

use super::spans::address_of;
use super::touch::{Run, Touch, can_be_checked};
use super::writer::Writer;
use crate::analysis::{Choice, Lanes, Origin, Path, Root, Step};
use crate::syntax::{Kind, Node, Scalar, Shape};

/// An lvalue whose pointer and indices have been evaluated once, into variables.
struct Settled {
    declarations: String,
    /// What the path starts from.
    root: String,
    /// Its members and indices, and then its lanes.
    steps: String,
    lanes: String,
    /// Each index's variable, with its array's length.
    limits: Vec<(String, u64)>,
}

impl<'a> Writer<'a> {
    /// `node` reads or writes `lvalue`. `None` if that needs no check.
    pub fn checked_access(
        &mut self,
        node: &'a Node,
        lvalue: &'a Node,
        access: Access,
    ) -> Option<String> {
        let of_type = self.source().type_of(lvalue);
        let path = Path::of(self.source(), lvalue)?;
        let origin = self.analysis.origin_of_path(self.function, &path);
        let is_data =
            matches!(of_type.shape, Shape::Number(..) | Shape::Pointer(_) | Shape::Record);
        if !is_data || !self.needs_check(&path, &origin) {
            return None;
        }
        let space = path.root_type.space;
        let reach = self.analysis.reach(self.function, &origin, space);
        // Before OpenCL 2.0, this is the only way to look at what atomics change.
        let is_atomic = access == Access::Read
            && path.is_volatile(self.source(), lvalue)
            && reach.objects.iter().any(|&object| self.analysis.objects[object].has_atomics);
        let shown_as = if is_atomic { Access::AtomicRead } else { access };
        let touch = self.touch(lvalue.without_parentheses(), &origin, space, shown_as);

        // As in clang's own code, the right side is evaluated first.
        let value_type = format!("CLTAP_VALUE(({}))", self.plain(lvalue));
        let (mut text, operation) = self.operation(node, &value_type);
        let settled = self.settle(&path);
        text += &self.guard(&touch, &origin, &path, &settled);
        let Settled { root, steps, lanes, .. } = &settled;
        let target = format!("{root}{steps}{lanes}");
        // A misaligned access does happen, but in a way that no device minds.
        let loose = self
            .is_loose(&touch, &path)
            .then(|| format!("(*(cltap_loose *)cltap_pointer){steps}{lanes}"));
        let is_number = matches!(of_type.shape, Shape::Number(..));
        let has_parts =
            loose.is_some() && is_number && path.lanes.is_none() && settled.limits.is_empty();
        let part = |verb, value| {
            let part = touch.part(verb, &format!("&{target}"), value, &format!("sizeof({target})"));
            if has_parts { format!("if (CLTAP_RARELY(!cltap_ok)) {part}") } else { String::new() }
        };
        if access.reads() {
            let load = loose
                .as_ref()
                .map_or(target.clone(), |loose| format!("!cltap_is_even ? {loose} : {target}"));
            _ = write!(text, "{value_type} cltap_zero[1] = {{}}; {}", part("load", "cltap_zero"));
            _ = write!(text, "{value_type} cltap_old = !cltap_ok ? cltap_zero[0] : {load}; ");
        }
        text += &operation;
        let runs = match &path.lanes {
            Some(lanes) => runs_of(lanes),
            None => vec![self.whole(&of_type, format!("sizeof({target})"))],
        };
        let [read, written] =
            [access.reads().then_some("cltap_old"), access.writes().then_some("cltap_new")];
        text.extend(written.map(|value| part("store", value)));
        _ = write!(text, "if (cltap_ok) {{ {}", self.shadow(&touch, &runs, read, written));
        if access.writes() {
            text.extend(
                loose.map(|loose| format!("if (!cltap_is_even) {loose} = cltap_new; else ")),
            );
            _ = write!(text, "{target} = cltap_new; ");
        }
        let result =
            if access == Access::Read || node.is_postfix { "cltap_old" } else { "cltap_new" };
        Some(format!("(({{ {text}}} {result}; }}))"))
    }

    fn needs_check(&self, path: &Path<'a>, origin: &Origin<'a>) -> bool {
        let space = path.root_type.space;
        let reach = self.analysis.reach(self.function, origin, space);
        let may_be_outside = |step: &Step<'_>| match *step {
            Step::Member(_) => false,
            Step::Index { index, length } => !self.is_surely_below(index, length),
        };
        let has_lane_index = matches!(&path.lanes, Some(Lanes { choice: Choice::Index(index, count), .. })
            if !self.is_surely_below(index, Some(*count)));
        let is_shadowed = reach.objects.iter().any(|&object| self.has_cells(object));
        let is_input =
            space == Space::Constant && self.variant.checks.nan && !path.steps.is_empty();
        (matches!(path.root, Root::Pointer { .. }) && can_be_checked(&reach, space))
            || path.steps.iter().any(may_be_outside)
            || has_lane_index
            || is_shadowed
            || is_input
    }

    fn is_surely_below(&self, index: &Node, length: Option<u64>) -> bool {
        self.source().literal(index).zip(length).is_some_and(|(index, length)| index < length)
    }

    fn is_loose(&self, touch: &Touch, path: &Path<'_>) -> bool {
        matches!(path.root, Root::Pointer { .. }) && self.may_be_misaligned(touch)
    }

    /// What comes ahead of the lvalue's evaluation, and what then makes `cltap_new` from `cltap_old`.
    fn operation(&mut self, node: &'a Node, value_type: &str) -> (String, String) {
        let operator = &node.opcode;
        let start = format!("{value_type} cltap_new = ");
        match node.kind {
            Kind::BinaryOperator => {
                (format!("{start}({}); ", self.text(node.child(1))), String::new())
            }
            Kind::UnaryOperator => {
                (String::new(), format!("{start}cltap_old; {operator}cltap_new; "))
            }
            Kind::CompoundAssignOperator => {
                let (ahead, operand) = self.operand(node.child(1));
                (ahead, format!("{start}cltap_old; cltap_new {operator} {operand}; "))
            }
            _ => Default::default(),
        }
    }

    /// The right side of `+=` and its like stays in place where it can: a compiler may fuse a product
    /// there with the sum, which rounds differently. One with effects must precede the read.
    fn operand(&mut self, operand: &'a Node) -> (String, String) {
        let has_effect = |node: &Node| {
            node.is_binary("=")
                || node.is_update()
                || self.analysis.functions.called_by(self.function, node).is_some()
        };
        let inner = operand.without_parentheses();
        if !operand.walk().any(has_effect) {
            (String::new(), format!("({})", self.text(operand)))
        } else if inner.is_binary("*") {
            let ahead = self.hoist("cltap_left", inner.child(0))
                + &self.hoist("cltap_right", inner.child(1));
            (ahead, "cltap_left * cltap_right".into())
        } else {
            (self.hoist("cltap_right", operand), "cltap_right".into())
        }
    }

    fn settle(&mut self, path: &Path<'a>) -> Settled {
        let mut declarations = String::new();
        let root = match path.root {
            Root::Variable(name) => self.plain(name),
            Root::Pointer { pointer, index } => {
                declarations += &self.hoist("cltap_base", pointer);
                let index = index.map_or("0".into(), |index| self.text(index));
                _ = write!(
                    declarations,
                    "CLTAP_VALUE(cltap_base) cltap_pointer = cltap_base + ({index}); "
                );
                "(*cltap_pointer)".into()
            }
        };
        let mut limits = Vec::new();
        let mut subscript = |position: usize, index: &'a Node, length: Option<u64>| {
            let name = format!("cltap_index_{position}");
            _ = write!(declarations, "long {name} = ({}); ", self.text(index));
            let length = length.filter(|_| !self.is_surely_below(index, length));
            limits.extend(length.map(|length| (name.clone(), length)));
            format!("[{name}]")
        };
        let mut steps = String::new();
        for (position, step) in (1..).zip(&path.steps) {
            steps += &match *step {
                Step::Member(name) => format!(".{name}"),
                Step::Index { index, length } => subscript(position, index, length),
            };
        }
        let lanes = match path.lanes.as_ref().map(|lanes| &lanes.choice) {
            None => String::new(),
            Some(Choice::Swizzle(text, _)) => text.clone(),
            Some(&Choice::Index(index, count)) => subscript(0, index, Some(count)),
        };
        Settled { declarations, root, steps, lanes, limits }
    }

    /// Declares `cltap_ok`, and `cltap_is_even` if the access may be misaligned.
    fn guard(
        &mut self,
        touch: &Touch,
        origin: &Origin<'a>,
        path: &Path<'a>,
        settled: &Settled,
    ) -> String {
        let Settled { declarations, root, steps, lanes, limits } = settled;
        let space = path.root_type.space;
        let address = address_of(&format!("&{root}{steps}"), space);
        let size = format!("sizeof({root}{steps}{lanes})");
        let is_pointer = matches!(path.root, Root::Pointer { .. });
        let has_open_index =
            path.steps.iter().any(|step| matches!(step, Step::Index { length: None, .. }));
        let mut text = declarations.clone();
        // To take a private array's address could keep it out of registers.
        let object = match *origin {
            Origin::Variable(id) if !is_pointer && !has_open_index && space == Space::Private => {
                self.variable_object(id).to_string()
            }
            _ => {
                let base =
                    if is_pointer { address_of("cltap_base", space) } else { address.clone() };
                text += &self.locate(touch, origin, &base, &address);
                format!("{}.object", touch.span())
            }
        };
        let site = &touch.site;
        let is_index = |(index, length): &(String, u64)| {
            format!("cltap_is_index(cltap, {site}, {object}, {size}, {index}, {length})")
        };
        let mut conditions: Vec<_> = limits.iter().map(is_index).collect();
        if is_pointer || has_open_index {
            let (offset, size) = path.lanes.as_ref().map_or(("0".into(), size.clone()), extent_of);
            conditions.push(touch.is_inside(&offset, &size));
        }
        conditions.push("true".into());
        _ = write!(text, "bool cltap_ok = {}; ", conditions.join(" && "));
        if self.is_loose(touch, path) {
            let start = address_of("cltap_pointer", space);
            let is_aligned = touch.is_aligned(&start, &size, "__alignof__(*cltap_pointer)");
            _ = write!(text, "bool cltap_is_even = !cltap_ok || {is_aligned}; ");
            text += "typedef volatile __typeof__(*cltap_pointer) __attribute__((aligned(1))) cltap_loose; ";
        }
        text
    }
}

/// The offset and the size from the first of these lanes to the last.
fn extent_of(Lanes { scalar, choice }: &Lanes<'_>) -> (String, String) {
    match choice {
        Choice::Index(..) => (format!("cltap_index_0 * {}", scalar.size), scalar.size.to_string()),
        Choice::Swizzle(_, lanes) => {
            let [first, last] =
                [lanes.iter().min(), lanes.iter().max()].map(|one| *one.unwrap_or(&0));
            ((first * scalar.size).to_string(), ((last - first + 1) * scalar.size).to_string())
        }
    }
}

fn runs_of(lanes: &Lanes<'_>) -> Vec<Run> {
    let scalar @ Scalar { size, .. } = lanes.scalar;
    let Choice::Swizzle(_, picked) = &lanes.choice else {
        return vec![Run { offset: extent_of(lanes).0, ..Run::of_scalars(scalar, 1) }];
    };
    let mut runs = Vec::new();
    let mut earlier = 0;
    for together in picked.chunk_by(|lane, next| lane + 1 == *next) {
        let (offset, offset_in_value) =
            ((together[0] * size).to_string(), (earlier * size).to_string());
        runs.push(Run {
            offset,
            offset_in_value,
            ..Run::of_scalars(scalar, together.len() as u64)
        });
        earlier += together.len() as u64;
    }
    runs
}
