//! Goes through a function's tree, and gives each node that needs a check its new text.
//!
//! Checks are GNU statement expressions, which name types by `__typeof__`. Every OpenCL compiler in
//! use is built on clang, and has both.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use cltap_trace::sanitized::{Gap, Memory, Space};

use super::edits::Edits;
use super::{Added, Cells, Parameter, Role, Site, Sites, Variant};
use crate::analysis::{Analysis, Function, access_by};
use crate::syntax::{Kind, Node, Type, Unit};

pub struct Writer<'a> {
    pub analysis: &'a Analysis<'a>,
    pub variant: &'a Variant,
    pub sites: Sites,
    pub global_cells: Cells,
    pub local_cells: Cells,
    pub failure: Option<Gap>,
    /// A barrier depends on a condition whose divergence may go unseen.
    pub has_unwatched_branch: bool,
    /// Its site, once it has one.
    pub kernel_end: Option<String>,
    /// The position among the sites' objects of each private or constant variable that has one.
    pub variable_objects: BTreeMap<(usize, usize), usize>,
    /// The one that is being written.
    pub function: Function<'a>,
    /// What it must declare at its start.
    pub declarations: BTreeSet<String>,
    /// The text is only for its type, and gets no checks.
    pub is_plain: bool,
}

impl<'a> Writer<'a> {
    pub fn new(analysis: &'a Analysis<'a>, variant: &'a Variant) -> Writer<'a> {
        let mut sites = Sites::default();
        sites.objects.extend(analysis.objects.iter().map(|object| Memory {
            name: object.declaration.name.to_string(),
            space: object.space,
            argument: object.argument,
            address: 0,
            size: None,
        }));
        Writer {
            analysis,
            variant,
            sites,
            global_cells: Cells::COARSEST,
            local_cells: Cells::COARSEST,
            failure: None,
            has_unwatched_branch: false,
            kernel_end: None,
            variable_objects: BTreeMap::new(),
            function: analysis.functions.kernel(),
            declarations: BTreeSet::new(),
            is_plain: false,
        }
    }

    pub fn source(&self) -> &'a Unit {
        self.function.unit
    }

    pub fn is_in_kernel(&self) -> bool {
        self.function.own_key() == self.analysis.functions.kernel().own_key()
    }

    /// The node's text with its checks.
    pub fn text(&mut self, node: &'a Node) -> String {
        let mut edits = Edits::default();
        self.edit(node, &mut edits);
        self.apply(edits, self.source(), node.range())
    }

    /// The node's text for a place where it is not evaluated.
    pub fn plain(&mut self, node: &'a Node) -> String {
        let was_plain = std::mem::replace(&mut self.is_plain, true);
        let text = self.text(node);
        self.is_plain = was_plain;
        text
    }

    /// Declares `name` with the node's value.
    pub fn hoist(&mut self, name: &str, node: &'a Node) -> String {
        let of_type = self.source().type_of(node).number_name();
        let of_type = of_type.unwrap_or_else(|| format!("CLTAP_VALUE(({}))", self.plain(node)));
        format!("{of_type} {name} = ({}); ", self.text(node))
    }

    pub fn apply(&mut self, edits: Edits, unit: &Unit, part: Range<usize>) -> String {
        edits.apply(&unit.text.code, part.clone()).unwrap_or_else(|| {
            let line = unit.text.place(part).line;
            self.failure = Some(Gap::Unsupported(format!("the code at line {line}")));
            String::new()
        })
    }

    pub fn edit(&mut self, node: &'a Node, edits: &mut Edits) {
        if let Some(text) = self.replacement(node) {
            return edits.replace(node.range(), text);
        }
        self.note_unwatched_branch(node);
        match node.kind {
            Kind::CallExpr => self.add_span_arguments(node, edits),
            // These must stay constant.
            Kind::ConstantExpr => return,
            Kind::VarDecl
                if [Space::Constant, Space::Global]
                    .contains(&self.source().type_of(node).space) =>
            {
                return;
            }
            _ if self.is_plain => {}
            Kind::VarDecl if self.start_following(node, edits) => return,
            Kind::DeclStmt => self.register_local_variables(node, edits),
            Kind::ConditionalOperator if self.remember_choice(node, edits) => return,
            Kind::IfStmt | Kind::WhileStmt | Kind::ForStmt | Kind::DoStmt => {
                return self.edit_branching(node, edits);
            }
            _ => {}
        }
        for child in &node.inner {
            self.edit(child, edits);
        }
    }

    fn replacement(&mut self, node: &'a Node) -> Option<String> {
        if self.is_plain || node.range().is_empty() {
            return None;
        }
        if let Some((lvalue, access)) = access_by(node) {
            return self
                .assigned_pointer(node)
                .or_else(|| self.checked_access(node, lvalue, access));
        }
        match node.kind {
            Kind::UnaryExprOrTypeTraitExpr => Some(self.plain(node)),
            Kind::CallExpr => self.checked_builtin(node),
            Kind::ReturnStmt => self.returned_pointer(node).or_else(|| self.kernel_return(node)),
            _ => None,
        }
    }

    /// Gives the site as the source spells it.
    pub fn site(&mut self, part: Range<usize>, role: Role, objects: BTreeSet<usize>) -> String {
        let needs_mark = match role {
            Role::Access(_) => objects.iter().any(|&object| self.has_cells(object)),
            Role::Barrier => true,
            Role::Pixel(..) | Role::Condition(_) | Role::KernelEnd => false,
        };
        let site = Site { place: self.source().text.place(part), role, objects };
        self.sites.add(site, needs_mark).unwrap_or_else(|| {
            self.failure = Some(Gap::Unsupported("over 262,143 accesses".into()));
            String::new()
        })
    }

    /// Whether this object of the kernel's has shadow cells.
    pub fn has_cells(&self, object: usize) -> bool {
        let object = &self.analysis.objects[object];
        let Variant { checks, aliases, .. } = self.variant;
        if object.space == Space::Local {
            return (checks.races || checks.uninitialised) && !object.escapes;
        }
        let is_alias = object.argument.is_some_and(|argument| aliases.contains(&argument));
        checks.races && (object.is_written || is_alias)
    }

    /// Whether the twin keeps track of which of its bytes in global memory are set.
    pub fn follows_writes(&self, object: usize) -> bool {
        let object = &self.analysis.objects[object];
        let is_buffer = object.space != Space::Local && !object.is_image;
        self.variant.checks.uninitialised && is_buffer && !object.escapes
    }

    fn has_cells_where(&self, is_local: bool) -> bool {
        let mut objects = self.analysis.objects.iter().enumerate();
        objects.any(|(at, object)| (object.space == Space::Local) == is_local && self.has_cells(at))
    }

    pub fn has_global_cells(&self) -> bool {
        self.has_cells_where(false)
    }

    /// Barriers have one too.
    pub fn has_local_cells(&self) -> bool {
        self.has_cells_where(true) || self.checks_barriers()
    }

    pub fn has_barriers(&self) -> bool {
        let functions = &self.analysis.functions;
        functions.has_barrier(functions.kernel()) || self.has_local_cells()
    }

    pub fn checks_barriers(&self) -> bool {
        let functions = &self.analysis.functions;
        self.variant.checks.races && functions.has_barrier(functions.kernel())
    }

    /// The position among the objects of what this parameter of the kernel names.
    pub fn object_of(&self, parameter: usize) -> Option<usize> {
        self.analysis.objects.iter().position(|object| object.argument == Some(parameter as u32))
    }

    pub fn parameters(&self) -> Vec<Parameter> {
        let kernel = self.analysis.functions.kernel();
        let parameter = |index| {
            let Some(position) = self.object_of(index) else { return Parameter::Value };
            match &self.analysis.objects[position] {
                object if object.is_image => Parameter::Image,
                object if object.space == Space::Local => Parameter::Local,
                object => Parameter::Buffer {
                    element_bytes: kernel
                        .unit
                        .type_of(object.declaration)
                        .pointee()
                        .and_then(Type::number_size),
                    is_written: object.is_written,
                    has_cells: self.has_cells(position),
                    follows_writes: self.follows_writes(position),
                },
            }
        };
        (0..kernel.parameters().count()).map(parameter).collect()
    }

    pub fn added(&self) -> Vec<Added> {
        let mut added = vec![Added::Report, Added::AllocationCount];
        if self.has_global_cells() || self.has_local_cells() {
            added.extend([Added::Numbers, Added::Cells]);
        }
        if self.has_local_cells() && !self.variant.is_local_shadow_global {
            added.push(Added::LocalCells);
        }
        for (index, parameter) in self.parameters().into_iter().enumerate() {
            match parameter {
                Parameter::Value | Parameter::Image => {}
                Parameter::Buffer { follows_writes: true, .. } => {
                    added.extend([Added::Extent(index), Added::Set(index)])
                }
                Parameter::Local | Parameter::Buffer { .. } => added.push(Added::Extent(index)),
            }
        }
        added
    }
}
