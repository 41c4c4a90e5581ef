//! Barriers, the conditions that lead to them, and the kernel's end.

use std::ops::Range;

use super::Role;
use super::edits::Edits;
use super::writer::Writer;
use crate::analysis::Builtin;
use crate::syntax::{Kind, Node};

const BOTH_FENCES: &str = "CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE";

impl<'a> Writer<'a> {
    pub fn counted_barrier(&mut self, call: &'a Node, builtin: Builtin) -> Option<String> {
        if !self.has_local_cells() {
            return None;
        }
        let site = self.site(call.range(), Role::Barrier, Default::default());
        let name = &call.callee()?.name;
        let mut arguments: Vec<_> = call.arguments().iter().map(|one| self.text(one)).collect();
        if builtin == Builtin::WaitForCopies {
            // Each work-item has marked a share of the copy's cells, which all must see now.
            let count = format!("cltap_before_barrier(cltap, {site}, {BOTH_FENCES})");
            return Some(format!(
                "({count}, {name}({}), barrier({BOTH_FENCES}))",
                arguments.join(", ")
            ));
        }
        let count = format!("cltap_before_barrier(cltap, {site}, {})", self.plain(call.child(1)));
        arguments[0] = format!("({}) | CLTAP_LOCAL_SHADOW_FENCE", arguments[0]);
        // PoCL 5 crashes where a jump past a barrier lands just behind it.
        Some(format!("({count}, {name}({}), CLTAP_JOIN)", arguments.join(", ")))
    }

    /// What a work-item does as it leaves the kernel. All ways out are one site.
    pub fn arrival_at_end(&mut self) -> Option<String> {
        if !self.is_in_kernel() || !self.checks_barriers() {
            return None;
        }
        if self.kernel_end.is_none() {
            self.kernel_end = Some(self.site(0..0, Role::KernelEnd, Default::default()));
        }
        Some(format!("cltap_end(cltap, {}); ", self.kernel_end.as_ref()?))
    }

    pub fn kernel_return(&mut self, statement: &'a Node) -> Option<String> {
        let arrival = self.arrival_at_end()?;
        let value = statement.inner.first().map(|value| self.text(value)).unwrap_or_default();
        Some(format!("do {{ {value}; {arrival}return; }} while (0)"))
    }

    /// The children of a statement, with its condition watched if that decides who gets to a barrier.
    /// See `cltap_decide`.
    pub fn edit_branching(&mut self, statement: &'a Node, edits: &mut Edits) {
        let (condition, body) = match statement.kind {
            Kind::ForStmt => (2, 4),
            Kind::DoStmt => (1, 0),
            _ => (0, 1),
        };
        let (condition, body) = (statement.child(condition), statement.child(body));
        let barrier = self.barrier_behind(statement).filter(|_| !condition.range().is_empty());
        if let Some(barrier) = barrier {
            let role = Role::Condition(self.source().text.place(barrier.range()));
            let site = self.site(condition.range(), role, Default::default());
            let mut decision = format!("cltap_decide(cltap, {site}, !!({}))", self.text(condition));
            let entry = format!("cltap_enter(cltap, {site})");
            if statement.kind == Kind::DoStmt {
                decision += &format!(" && {entry}");
            } else {
                // With its own `else`, it leaves one that follows to the statement.
                edits.insert(body.range().start, format!(" if (!{entry}) {{}} else\n"));
            }
            edits.replace(condition.range(), decision);
        }
        let is_else =
            |child| statement.kind == Kind::IfStmt && std::ptr::eq(child, statement.child(2));
        for child in &statement.inner {
            if barrier.is_none() || !std::ptr::eq(child, condition) {
                self.edit_joined(child, std::ptr::eq(child, body) || is_else(child), edits);
            }
        }
    }

    /// See `CLTAP_JOIN`. PoCL also puts barriers of its own into loops.
    fn edit_joined(&mut self, node: &'a Node, is_branch: bool, edits: &mut Edits) {
        let functions = &self.analysis.functions;
        let may_have_barrier = |node: &Node| {
            matches!(node.kind, Kind::ForStmt | Kind::WhileStmt | Kind::DoStmt)
                || functions.called_by(self.function, node).is_some()
                || functions.leads_to_barrier(self.function, node)
        };
        if !(is_branch
            && self.variant.is_cpu
            && self.has_barriers()
            && node.walk().any(may_have_barrier))
        {
            return self.edit(node, edits);
        }
        let Range { start, end } = node.range();
        let rest = &self.source().text.code[end..];
        let semicolon =
            rest.trim_start().strip_prefix(';').map_or(0, |after| rest.len() - after.len());
        // A pragma may follow, which needs a line of its own.
        edits.insert(start, "{\n");
        self.edit(node, edits);
        edits.insert(end + semicolon, " CLTAP_JOIN; }");
    }

    /// Only conditions of `if` and of loops are watched, and a CPU's compiler may hide the others.
    pub fn note_unwatched_branch(&mut self, node: &'a Node) {
        let is_branching = matches!(node.kind, Kind::SwitchStmt | Kind::ConditionalOperator)
            || node.is_binary("&&")
            || node.is_binary("||");
        let is_barrier = |node| self.analysis.functions.leads_to_barrier(self.function, node);
        self.has_unwatched_branch |= is_branching
            && self.variant.is_cpu
            && self.checks_barriers()
            && node.inner.iter().skip(1).flat_map(Node::walk).any(is_barrier);
    }

    /// A barrier that the statement may lead to or past, if a CPU's compiler could hide that.
    fn barrier_behind(&self, statement: &'a Node) -> Option<&'a Node> {
        if !self.variant.is_cpu || !self.checks_barriers() {
            return None;
        }
        let is_barrier =
            |node: &&Node| self.analysis.functions.leads_to_barrier(self.function, node);
        let is_loop = statement.kind != Kind::IfStmt;
        let jumps_out = |node: &Node| match node.kind {
            Kind::ReturnStmt | Kind::GotoStmt => true,
            Kind::BreakStmt | Kind::ContinueStmt => !is_loop,
            _ => false,
        };
        let all = || self.function.body().walk().filter(is_barrier);
        let passed = || {
            all().find(|one| one.range().start > statement.range().start).or_else(|| all().next())
        };
        statement
            .walk()
            .find(is_barrier)
            .or_else(|| statement.walk().any(jumps_out).then(passed)?)
    }
}
