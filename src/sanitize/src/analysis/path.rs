//! An lvalue taken apart: where it starts, and the members, indices and lanes that lead on from there.

use crate::syntax::{Cast, Kind, Node, Scalar, Shape, Type, Unit};

pub struct Path<'a> {
    pub root: Root<'a>,
    /// Its address space is that of the whole path.
    pub root_type: Type,
    pub steps: Vec<Step<'a>>,
    pub lanes: Option<Lanes<'a>>,
}

#[derive(Clone, Copy)]
pub enum Root<'a> {
    Variable(&'a Node),
    /// `*pointer`, `pointer[index]`, or what `pointer->` leads to.
    Pointer {
        pointer: &'a Node,
        index: Option<&'a Node>,
    },
}

pub enum Step<'a> {
    Member(&'a str),
    /// An array without a length here is bounded only by the memory that it lies in.
    Index {
        index: &'a Node,
        length: Option<u64>,
    },
}

/// A part of a vector.
pub struct Lanes<'a> {
    pub scalar: Scalar,
    pub choice: Choice<'a>,
}

pub enum Choice<'a> {
    /// As it is written, such as `.lo.x`, and the lanes that it comes to.
    Swizzle(String, Vec<u64>),
    /// With the number of lanes.
    Index(&'a Node, u64),
}

impl<'a> Path<'a> {
    /// `None` for what lies in no memory of the program's, such as a part of a function's result.
    pub fn of(unit: &'a Unit, lvalue: &'a Node) -> Option<Path<'a>> {
        let node = lvalue.without_parentheses();
        let start = |root| Path::at(root, unit.type_of(node));
        let base_of = |node: &'a Node, is_arrow| match is_arrow {
            true => Some(Path::behind(unit, node.child(0))?),
            false => Path::of(unit, node.child(0)),
        };
        match node.kind {
            Kind::DeclRefExpr => unit
                .variables
                .contains_key(&node.reference()?.id)
                .then(|| start(Root::Variable(node))),
            Kind::UnaryOperator if node.is_unary("*") => {
                Some(start(Root::Pointer { pointer: node.child(0), index: None }))
            }
            Kind::MemberExpr => {
                let mut path = base_of(node, node.is_arrow)?;
                // The members of an anonymous struct count as those of the one round it.
                path.steps.extend((!node.name.is_empty()).then_some(Step::Member(&node.name)));
                Some(path)
            }
            Kind::ExtVectorElementExpr => {
                let base = unit.type_of(node.child(0));
                let path = base_of(node, base.pointee().is_some())?;
                path.swizzled(base.pointee().unwrap_or(&base), unit.code(node.name_range()?))
            }
            Kind::ArraySubscriptExpr => Path::subscripted(unit, node),
            _ => None,
        }
    }

    /// `lvalue` is what it was made of.
    pub fn is_volatile(&self, unit: &Unit, lvalue: &Node) -> bool {
        self.root_type.is_volatile || unit.type_of(lvalue).is_volatile
    }

    fn at(root: Root<'a>, root_type: Type) -> Path<'a> {
        Path { root, root_type, steps: Vec::new(), lanes: None }
    }

    fn behind(unit: &Unit, pointer: &'a Node) -> Option<Path<'a>> {
        let pointee = unit.type_of(pointer).pointee()?.clone();
        Some(Path::at(Root::Pointer { pointer, index: None }, pointee))
    }

    fn subscripted(unit: &'a Unit, node: &'a Node) -> Option<Path<'a>> {
        let (mut base, mut index) = (node.child(0), node.child(1));
        if unit.type_of(index).pointee().is_some() {
            (base, index) = (index, base);
        }
        if let Shape::Number(scalar, count) = unit.type_of(base).shape {
            let mut path = Path::of(unit, base).filter(|path| path.lanes.is_none())?;
            path.lanes = Some(Lanes { scalar, choice: Choice::Index(index, count) });
            return Some(path);
        }
        let array = base.is_cast(Cast::ArrayToPointerDecay).then(|| base.child(0));
        let Some((array, mut path)) = array.and_then(|one| Some((one, Path::of(unit, one)?)))
        else {
            let root = Root::Pointer { pointer: base, index: Some(index) };
            return Some(Path::at(root, unit.type_of(node)));
        };
        let Shape::Array(length) = unit.type_of(array).shape else { return None };
        // Two old idioms: `rows[0][i]` runs through all rows, and `float data[1]` ends a struct.
        let is_flat = matches!(path.steps.last(), Some(Step::Index { index, .. }) if unit.literal(index) == Some(0));
        let is_open_ended = length <= Some(1) && matches!(path.root, Root::Pointer { .. });
        path.steps
            .push(Step::Index { index, length: length.filter(|_| !is_flat && !is_open_ended) });
        Some(path)
    }

    fn swizzled(mut self, vector: &Type, name: &str) -> Option<Path<'a>> {
        let Shape::Number(scalar, count) = vector.shape else { return None };
        let picked = lanes_named(name, count)?;
        let choice = match self.lanes.map(|lanes| lanes.choice) {
            None => Choice::Swizzle(format!(".{name}"), picked),
            Some(Choice::Swizzle(text, outer)) => {
                let lanes = picked.iter().filter_map(|&lane| outer.get(lane as usize).copied());
                Choice::Swizzle(format!("{text}.{name}"), lanes.collect())
            }
            Some(Choice::Index(..)) => return None,
        };
        self.lanes = Some(Lanes { scalar, choice });
        Some(self)
    }
}

/// The lanes that a swizzle picks of a vector with `count`.
fn lanes_named(name: &str, count: u64) -> Option<Vec<u64>> {
    // A vector of three counts as one of four here, whose last lane is undefined.
    let half = count.div_ceil(2);
    let lanes: Vec<_> = match name {
        "lo" => (0..half).collect(),
        "hi" => (half..2 * half).collect(),
        "even" => (0..half).map(|lane| 2 * lane).collect(),
        "odd" => (0..half).map(|lane| 2 * lane + 1).collect(),
        _ => match name.strip_prefix(['s', 'S']) {
            Some(digits) => digits.chars().map(|one| one.to_digit(16).map(u64::from)).collect(),
            None => name
                .chars()
                .map(|one| Some("xyzwrgba".find(one)? as u64 % 4))
                .collect::<Option<_>>(),
        }?,
    };
    Some(lanes.into_iter().filter(|&lane| lane < count).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn swizzles_name_their_lanes() {
        for (name, count, lanes) in [
            ("zx", 4, &[2, 0][..]),
            ("ab", 4, &[3, 2]),
            ("s0aF", 16, &[0, 10, 15]),
            ("hi", 8, &[4, 5, 6, 7]),
            ("hi", 3, &[2]),
            ("odd", 4, &[1, 3]),
        ] {
            assert_eq!(lanes_named(name, count).unwrap(), lanes, "{name}");
        }
    }
}
