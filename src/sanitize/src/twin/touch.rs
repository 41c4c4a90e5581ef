//! The checks round one access, whether an operator or a built-in function makes it.

use std::fmt::Write;

use cltap_trace::sanitized::{Access, Space};

use super::Role;
use super::writer::Writer;
use crate::analysis::{Origin, Reach};
use crate::syntax::{Node, Scalar, Shape, Type};

/// An access that has its site. Its C variables end in `suffix`.
pub struct Touch {
    pub site: String,
    pub reach: Reach,
    space: Space,
    access: Access,
    suffix: &'static str,
}

/// Bytes that are accessed together. All three are C expressions.
#[derive(Clone)]
pub struct Run {
    /// From the access's address.
    pub offset: String,
    pub size: String,
    /// Of the same bytes in the value that is read or written.
    pub offset_in_value: String,
    pub content: Content,
}

#[derive(Clone, Copy)]
pub struct Content {
    /// `None` for a struct or a pointer.
    scalar: Option<Scalar>,
    is_struct: bool,
    /// The size is a multiple of this.
    multiple: u64,
}

impl Run {
    pub fn new(size: String, content: Content) -> Run {
        Run { offset: "0".into(), size, offset_in_value: "0".into(), content }
    }

    pub fn of_scalars(scalar: Scalar, count: u64) -> Run {
        let content = Content { scalar: Some(scalar), is_struct: false, multiple: scalar.size };
        Run::new((scalar.size * count).to_string(), content)
    }
}

impl Touch {
    pub fn address(&self) -> String {
        format!("cltap_address{}", self.suffix)
    }

    pub fn span(&self) -> String {
        format!("cltap_memory{}", self.suffix)
    }

    /// Whether what it reads comes from outside the launch.
    pub fn is_input(&self) -> bool {
        matches!(self.space, Space::Global | Space::Constant)
    }

    /// The leading arguments of most checks.
    fn subject(&self) -> String {
        format!("cltap, {}, {}", self.site, self.span())
    }

    pub fn is_inside(&self, offset: &str, size: &str) -> String {
        format!("cltap_is_inside({}, {} + {offset}, {size})", self.subject(), self.address())
    }

    /// In OpenCL C; `None` for private memory.
    pub fn space_name(&self) -> Option<&'static str> {
        match self.space {
            Space::Global => Some("global"),
            Space::Constant => Some("constant"),
            Space::Local => Some("local"),
            Space::Generic => Some("generic"),
            Space::Private => None,
        }
    }

    /// The statement that loads or stores, for an access which is not inside its memory, the bytes
    /// that are. `value` names a variable.
    pub fn part(&self, verb: &str, pointer: &str, value: &str, size: &str) -> String {
        let Some(space) = self.space_name() else { return "; ".into() };
        let (span, address) = (self.span(), self.address());
        let bytes = format!("({space} uchar *)({pointer}), (private uchar *)&{value}");
        format!("cltap_{verb}_{space}({span}, {address}, {bytes}, {size}); ")
    }

    pub fn is_aligned(&self, address: &str, size: &str, alignment: &str) -> String {
        let is_aligned =
            format!("cltap_is_aligned({}, {address}, {size}, {alignment})", self.subject());
        match self.space {
            Space::Generic => format!("(CLTAP_MAY_BE_PRIVATE({}) || {is_aligned})", self.span()),
            _ => is_aligned,
        }
    }
}

/// Whether a check could tell anything about an access with this reach.
pub fn can_be_checked(reach: &Reach, space: Space) -> bool {
    reach.has_others || !reach.objects.is_empty() || space != Space::Private
}

impl<'a> Writer<'a> {
    /// `node` is what the user is shown.
    pub fn touch(
        &mut self,
        node: &Node,
        origin: &Origin<'a>,
        space: Space,
        access: Access,
    ) -> Touch {
        let reach = self.analysis.reach(self.function, origin, space);
        let site = self.site(node.range(), Role::Access(access), reach.objects.clone());
        let suffix = if access == Access::Read { "_read" } else { "" };
        Touch { site, reach, space, access, suffix }
    }

    /// Declares the touch's address and span. `base` is the address before any index is added.
    pub fn locate(
        &mut self,
        touch: &Touch,
        origin: &Origin<'a>,
        base: &str,
        address: &str,
    ) -> String {
        let mut span = self.span(origin);
        let spaces = match touch.space {
            Space::Global => Some("CLTAP_GLOBAL"),
            Space::Constant => Some("CLTAP_CONSTANT"),
            Space::Local => Some("CLTAP_LOCAL"),
            Space::Generic => Some("CLTAP_GLOBAL | CLTAP_LOCAL"),
            Space::Private => None,
        };
        if let Some(spaces) = spaces.filter(|_| touch.reach.is_unknown) {
            span = format!("cltap_find(cltap, {span}, {spaces}, {base}, {})", touch.address());
        }
        format!("ulong {} = {address}; cltap_span {} = {span}; ", touch.address(), touch.span())
    }

    /// Private memory is left out: where a compiler puts that is luck, and often in registers.
    pub fn may_be_misaligned(&self, touch: &Touch) -> bool {
        touch.space != Space::Private && (touch.reach.is_cast || self.variant.has_odd_pointers)
    }

    /// All of a value of this type, whose size the C expression gives.
    pub fn whole(&self, of_type: &Type, size: String) -> Run {
        let (scalar, multiple) = match of_type.shape {
            // Its fourth lane is padding.
            Shape::Number(scalar, 3) => return Run::of_scalars(scalar, 3),
            Shape::Number(scalar, lanes) => (Some(scalar), scalar.size * lanes),
            Shape::Pointer(_) => (None, 4),
            _ => (None, self.source().struct_multiple),
        };
        let is_struct = scalar.is_none() && of_type.pointee().is_none();
        Run::new(size, Content { scalar, is_struct, multiple })
    }

    /// The statements that follow an access which has been let through. `read` and `written` name
    /// variables with the values, where those are at hand.
    pub fn shadow(
        &mut self,
        touch: &Touch,
        runs: &[Run],
        read: Option<&str>,
        written: Option<&str>,
    ) -> String {
        let mut text = String::new();
        // The checks take the address of a copy. NVIDIA's compiler has lost a value whose own they took.
        let copy = |value: &str| format!("CLTAP_VALUE({value}) {value}_copy = {value}; ");
        let copies: String = read.into_iter().chain(written).map(copy).collect();
        for run in runs {
            let place = format!("{}, {} + {}", touch.subject(), touch.address(), run.offset);
            let bytes =
                |value: &str| format!("CLTAP_BYTES({value}_copy) + {}", run.offset_in_value);
            text += &self.follow_unset(touch, run, &place);
            text += &self.follow_races(touch, run, &place, written.map(bytes));
            let is_global = |&object: &usize| self.analysis.objects[object].space != Space::Local;
            let float = run.content.scalar.filter(|scalar| scalar.is_float());
            let Some(Scalar { size: step, .. }) = float.filter(|_| self.variant.checks.nan) else {
                continue;
            };
            let size = &run.size;
            let is_output =
                touch.space == Space::Global || touch.reach.objects.iter().any(is_global);
            if let Some(value) = read.map(bytes).filter(|_| touch.is_input() || is_output) {
                _ = write!(text, "cltap_float_input(cltap, {value}, {size}, {step}); ");
            }
            if let Some(value) = written.map(bytes).filter(|_| is_output) {
                _ = write!(text, "cltap_float_output({place}, {value}, {size}, {step}); ");
            }
        }
        if text.contains("_copy") { format!("{{ {copies}{text}}} ") } else { text }
    }

    fn reaches_cells(&self, touch: &Touch, is_local: bool) -> bool {
        let is_there =
            |object: usize| (self.analysis.objects[object].space == Space::Local) == is_local;
        touch.reach.objects.iter().any(|&object| is_there(object) && self.has_cells(object))
    }

    fn follow_unset(&mut self, touch: &Touch, run: &Run, place: &str) -> String {
        let Run { size, offset, content: Content { scalar, is_struct, multiple }, .. } = run;
        let mut text = String::new();
        let follows_writes = touch.reach.objects.iter().any(|&object| self.follows_writes(object));
        if touch.access.reads() && follows_writes {
            let step = scalar.map_or(*multiple, |scalar| scalar.size);
            _ = write!(text, "cltap_require_set({place}, {size}, {step}, {is_struct}); ");
        }
        if touch.access.writes() && follows_writes {
            let (span, address) = (touch.span(), touch.address());
            _ = write!(text, "cltap_mark_set(cltap, {span}, {address} + {offset}, {size}); ");
        }
        let checks_local = self.variant.checks.uninitialised && self.reaches_cells(touch, true);
        if touch.access.reads() && checks_local {
            _ = write!(text, "cltap_require_written({place}, {size}, {is_struct}); ");
        }
        text
    }

    fn follow_races(
        &mut self,
        touch: &Touch,
        run: &Run,
        place: &str,
        value: Option<String>,
    ) -> String {
        let is_atomic = touch.access.is_atomic();
        let has_races = self.variant.checks.races;
        let mut text = String::new();
        for (space, is_local) in [("global", false), ("local", true)] {
            if !self.reaches_cells(touch, is_local) {
                continue;
            }
            let cells = if is_local { &mut self.local_cells } else { &mut self.global_cells };
            cells.piece = cells.piece.min(run.content.multiple);
            let common = format!("{place}, {}, {is_atomic}", run.size);
            match value.as_ref().filter(|_| touch.access == Access::Write) {
                Some(value) => _ = write!(text, "{space}_cltap_write({common}, {value}, true); "),
                None if touch.access.writes() => {
                    _ = write!(text, "{space}_cltap_write({common}, 0, false); ")
                }
                None if has_races => {
                    cells.per_piece = if is_atomic { cells.per_piece } else { 2 };
                    _ = write!(text, "{space}_cltap_read({common}); ");
                }
                None => {}
            }
        }
        text
    }
}
