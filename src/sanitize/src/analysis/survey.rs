//! Goes through a kernel's code once: what is written, how work-items can wait for each other, and
//! whether a twin can stand in for it at all.

use std::collections::BTreeSet;

use cltap_trace::sanitized::{Access, Gap, Space};

use super::builtins::{can_hand_over, is_exchange};
use super::{Analysis, Builtin, Function, Origin, Path, Root, access_by};
use crate::syntax::{Cast, Kind, Node, Shape, Type};

#[derive(Clone, Default)]
pub struct Traits {
    pub has_generic_pointers: bool,
    /// It may have pointers to memory that no argument names.
    pub may_reach_other_memory: bool,
    /// The functions with unknown accesses that get shared memory.
    pub unknown_functions: BTreeSet<String>,
    pub has_sub_groups: bool,
    /// Such as `work_group_reduce_add`, in which a driver may have barriers.
    pub has_group_functions: bool,
    has_sub_group_barrier: bool,
    has_fence: bool,
    has_global_fence: bool,
    has_global_barrier: bool,
    /// The spaces with atomics whose results are used, and with those that need no fence.
    used_atomics: BTreeSet<Space>,
    handing_atomics: BTreeSet<Space>,
    /// The objects that it reads as volatile.
    polled: BTreeSet<usize>,
}

impl Traits {
    /// Whether atomics or sub-group barriers may put plain accesses to this space in order, as a lock does.
    pub fn may_order(&self, space: Space, is_within_group: bool) -> bool {
        let has = |spaces: &BTreeSet<Space>| match space {
            Space::Local => spaces.contains(&Space::Local) || spaces.contains(&Space::Generic),
            _ => spaces.contains(&Space::Global) || spaces.contains(&Space::Generic),
        };
        let has_fence = self.has_fence || (space != Space::Local && self.has_global_barrier);
        let has_local_lock = self.has_global_fence && self.used_atomics.contains(&Space::Local);
        has(&self.handing_atomics)
            || (has(&self.used_atomics) && has_fence)
            || (is_within_group && (has_local_lock || self.has_sub_group_barrier))
    }
}

impl<'a> Analysis<'a> {
    pub(super) fn survey(&mut self) -> Result<(), Gap> {
        let kernel = self.functions.kernel();
        let is_struct = |node| kernel.unit.type_of(node).shape == Shape::Record;
        self.traits.may_reach_other_memory =
            kernel.unit.has_pointers_in_structs && kernel.parameters().any(is_struct);
        for function in self.functions.all.clone() {
            self.survey_node(function, function.body(), false)?;
        }
        let polled = self.traits.polled.iter().map(|&object| &self.objects[object]);
        let flags = polled.filter(|object| object.has_atomics).map(|object| object.space);
        self.traits.used_atomics.extend(flags);
        Ok(())
    }

    fn survey_node(
        &mut self,
        function: Function<'a>,
        node: &'a Node,
        is_used: bool,
    ) -> Result<(), Gap> {
        self.refuse_unsupported(function, node)?;
        let traits = &mut self.traits;
        // clang declares `wait_group_events` with one in every version.
        traits.has_generic_pointers |=
            function.unit.text.has_generic_pointers && node.type_name.contains("__generic");
        traits.may_reach_other_memory |= node.is_cast(Cast::IntegralToPointer);
        if let Some((lvalue, access)) = access_by(node) {
            self.survey_access(function, lvalue, access)?;
        } else if let Some(builtin) = self.functions.builtin(function, node) {
            self.survey_call(function, node, builtin, is_used);
        } else if node.kind == Kind::GCCAsmStmt {
            self.let_escape(function, &node.inner, "inline assembly");
        } else if node.kind == Kind::AtomicExpr {
            self.let_escape(function, &node.inner, "a compiler's own atomic");
        }
        for (position, child) in node.inner.iter().enumerate() {
            let is_statement = match node.kind {
                Kind::CompoundStmt => true,
                Kind::IfStmt | Kind::WhileStmt => position > 0,
                Kind::ForStmt => position != 2,
                Kind::DoStmt => position == 0,
                Kind::CaseStmt | Kind::DefaultStmt | Kind::LabelStmt => true,
                Kind::ParenExpr => !is_used,
                _ if node.is_binary(",") => position == 0 || !is_used,
                _ if node.is_cast(Cast::ToVoid) => true,
                _ => false,
            };
            self.survey_node(function, child, !is_statement)?;
        }
        Ok(())
    }

    fn survey_access(
        &mut self,
        function: Function<'a>,
        lvalue: &'a Node,
        access: Access,
    ) -> Result<(), Gap> {
        let Some(path) = Path::of(function.unit, lvalue) else {
            // Such as an index into a swizzle.
            let is_shared = |node: &Node| {
                ["__global", "__local"].iter().any(|space| node.type_name.contains(space))
            };
            let base = Path::of(function.unit, lvalue.without_parentheses().child(0));
            let is_shared_read = base.is_some_and(|path| {
                matches!(path.root, Root::Pointer { .. }) && path.lanes.is_some()
            });
            if is_shared_read || (access.writes() && lvalue.walk().any(is_shared)) {
                let text = function.unit.code(lvalue.range());
                return Err(Gap::Unsupported(format!("the access `{text}`")));
            }
            return Ok(());
        };
        let space = path.root_type.space;
        if function.unit.type_of(lvalue).pointee().is_some() && space != Space::Private {
            self.traits.may_reach_other_memory = true;
        }
        let origin = self.origin_of_path(function, &path);
        if access == Access::Read && path.is_volatile(function.unit, lvalue) {
            self.traits.polled.extend(self.reach(function, &origin, space).objects);
        }
        self.take_in(function, &origin, space, access);
        Ok(())
    }

    fn take_in(
        &mut self,
        function: Function<'a>,
        origin: &Origin<'a>,
        space: Space,
        access: Access,
    ) {
        for position in self.reach(function, origin, space).objects {
            self.objects[position].is_written |= access.writes();
            self.objects[position].has_atomics |= access.is_atomic();
        }
    }

    fn survey_call(
        &mut self,
        function: Function<'a>,
        call: &'a Node,
        builtin: Builtin,
        is_used: bool,
    ) {
        let name = call.callee().map_or("", |callee| &callee.name);
        let arguments = call.arguments();
        for (position, access) in builtin.accesses(arguments.len()) {
            let pointer = call.child(position + 1);
            let Some(Type { space, shape, .. }) = function.unit.type_of(pointer).pointee().cloned()
            else {
                continue;
            };
            // As where a typedef's name has several meanings. The call then gets no checks.
            if !matches!(shape, Shape::Number(..)) {
                self.let_escape(function, arguments, name);
            }
            self.take_in(function, &self.origin(function, pointer), space, access);
            if access.is_atomic() && is_used {
                self.traits.used_atomics.insert(space);
                self.traits.handing_atomics.extend(can_hand_over(name).then_some(space));
            }
        }
        self.stores.extend((is_exchange(name) && !is_used).then(|| function.key(call.id)));
        self.traits.has_sub_groups |= name.contains("sub_group");
        self.traits.has_group_functions |= name.contains("_group_") && !name.starts_with("get_");
        let may_be_global = function.unit.code(call.child(1).range()) != "CLK_LOCAL_MEM_FENCE";
        match builtin {
            Builtin::Fence => {
                self.traits.has_fence = true;
                self.traits.has_global_fence |= may_be_global;
            }
            Builtin::SubGroupBarrier => self.traits.has_sub_group_barrier = true,
            Builtin::Barrier => self.traits.has_global_barrier |= may_be_global,
            // A compare-and-exchange has a second pointer.
            Builtin::Atomic(_) => {
                self.let_escape(function, arguments.get(1..).unwrap_or_default(), name)
            }
            Builtin::Unknown => self.let_escape(function, arguments, name),
            _ => {}
        }
    }

    /// `operands` go to something that may read and write through them.
    fn let_escape(&mut self, function: Function<'a>, operands: &'a [Node], receiver: &str) {
        for operand in operands {
            let of_type = function.unit.type_of(operand);
            let (origin, space) = match (Path::of(function.unit, operand), of_type.pointee()) {
                (Some(path), _) => (self.origin_of_path(function, &path), path.root_type.space),
                (None, Some(pointee)) => (self.origin(function, operand), pointee.space),
                (None, None) => continue,
            };
            for position in self.reach(function, &origin, space).objects {
                self.objects[position].escapes = true;
                self.traits.unknown_functions.insert(receiver.into());
            }
        }
    }

    fn refuse_unsupported(&mut self, function: Function<'_>, node: &Node) -> Result<(), Gap> {
        if node.kind == Kind::BlockExpr {
            return Err(Gap::Unsupported("blocks".into()));
        }
        // The twin would have a copy of its own, which other kernels could not change.
        match node.reference().and_then(|name| function.unit.variables.get(&name.id)) {
            Some(variable) if variable.of_type.space == Space::Global => {
                self.traits.may_reach_other_memory = true;
                let refusal =
                    || Gap::Unsupported(format!("the global variable `{}`", variable.name));
                variable.is_const.then_some(()).ok_or_else(refusal)
            }
            _ => Ok(()),
        }
    }
}
