//! Where the value of a pointer or an image comes from, as far as one expression tells.

use super::{Analysis, Function, Path, Root};
use crate::syntax::{Cast, Kind, Node, Shape};

pub enum Origin<'a> {
    Null,
    /// From memory or from a number.
    Unknown,
    /// It points into a string literal, which is not checked.
    Literal,
    /// It is the value of this variable, which has a span beside it.
    Follows(u64),
    /// It points into this variable.
    Variable(u64),
    /// This call gives it.
    Result(&'a Node),
    /// This `?:` gives one of the two.
    Either(&'a Node, Box<[Origin<'a>; 2]>),
    /// It was a pointer to another type, and so may be misaligned.
    Cast(Box<Origin<'a>>),
}

impl<'a> Analysis<'a> {
    pub fn origin(&self, function: Function<'a>, value: &'a Node) -> Origin<'a> {
        let node = value.without_parentheses();
        let of_child = |position| self.origin(function, node.child(position));
        let is_pointer = |position| function.unit.type_of(node.child(position)).names_memory();
        match node.kind {
            Kind::ImplicitCastExpr | Kind::CStyleCastExpr => match node.cast_kind {
                Cast::NullToPointer => Origin::Null,
                Cast::NoOp | Cast::AddressSpaceConversion => of_child(0),
                Cast::BitCast => Origin::Cast(of_child(0).into()),
                Cast::LValueToRValue => self.held_by(function, node.child(0)),
                Cast::ArrayToPointerDecay => self.origin_of_address(function, node.child(0)),
                _ => Origin::Unknown,
            },
            _ if node.is_unary("&") => self.origin_of_address(function, node.child(0)),
            _ if node.is_update() => self.held_by(function, node.child(0)),
            Kind::BinaryOperator if node.is_binary("+") || node.is_binary("-") => {
                of_child(if is_pointer(0) { 0 } else { 1 })
            }
            Kind::BinaryOperator if node.is_binary("=") || node.is_binary(",") => of_child(1),
            Kind::ConditionalOperator => Origin::Either(node, [of_child(1), of_child(2)].into()),
            Kind::CallExpr if self.functions.called_by(function, node).is_some() => {
                Origin::Result(node)
            }
            _ => Origin::Unknown,
        }
    }

    /// The id of the variable that this lvalue is, if that has a span beside it.
    pub fn followed_variable(&self, function: Function<'_>, lvalue: &Node) -> Option<u64> {
        lvalue.reference().map(|one| one.id).filter(|&id| self.is_followed(function, id))
    }

    fn held_by(&self, function: Function<'_>, lvalue: &Node) -> Origin<'a> {
        self.followed_variable(function, lvalue).map_or(Origin::Unknown, Origin::Follows)
    }

    fn origin_of_address(&self, function: Function<'a>, lvalue: &'a Node) -> Origin<'a> {
        if lvalue.without_parentheses().kind == Kind::StringLiteral {
            return Origin::Literal;
        }
        let path = Path::of(function.unit, lvalue);
        path.map_or(Origin::Unknown, |path| self.origin_of_path(function, &path))
    }

    pub fn origin_of_path(&self, function: Function<'a>, path: &Path<'a>) -> Origin<'a> {
        match path.root {
            Root::Pointer { pointer, .. } => self.origin(function, pointer),
            // Another unit knows its size.
            Root::Variable(_) if path.root_type.shape == Shape::Array(None) => Origin::Unknown,
            Root::Variable(name) => {
                name.reference().map_or(Origin::Unknown, |one| Origin::Variable(one.id))
            }
        }
    }
}
