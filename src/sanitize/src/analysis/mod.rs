//! What a kernel and its functions do with memory, worked out before any text is written.
//!
//! It takes no notice of the order of statements. That is enough to leave out the checks that cannot
//! fire, such as those for races on a buffer that is only read.

mod builtins;
mod functions;
mod origin;
mod path;
mod survey;

use std::collections::BTreeSet;

pub use builtins::{Builtin, Vector};
use cltap_trace::sanitized::{Access, Gap, Space};
use functions::Key;
pub use functions::{Function, Functions};
pub use origin::Origin;
pub use path::{Choice, Lanes, Path, Root, Step};
use rustc_hash::{FxHashMap, FxHashSet};
pub use survey::Traits;

use crate::syntax::{Cast, Kind, Node, Shape, Unit};

pub struct Analysis<'a> {
    pub functions: Functions<'a>,
    /// The kernel's arguments that name memory, and then its local variables.
    pub objects: Vec<Object<'a>>,
    pub traits: Traits,
    /// The atomic exchanges whose results are ignored, as where a kernel sets a first value.
    pub stores: FxHashSet<Key>,
    /// Pointer variables that can change only by assignment.
    followed: FxHashSet<Key>,
    /// Of those variables, and of functions' results.
    reaches: FxHashMap<Key, Reach>,
}

pub struct Object<'a> {
    pub declaration: &'a Node,
    pub space: Space,
    pub argument: Option<u32>,
    pub is_image: bool,
    pub is_written: bool,
    pub has_atomics: bool,
    /// It is given to a function whose accesses are not seen.
    pub escapes: bool,
}

/// What a pointer may point to.
#[derive(Clone, Default, PartialEq)]
pub struct Reach {
    /// Positions among [`Analysis::objects`].
    pub objects: BTreeSet<usize>,
    /// A private or constant variable, or null: something with a span that is no such object.
    pub has_others: bool,
    pub is_unknown: bool,
    pub is_cast: bool,
}

impl Reach {
    fn add(&mut self, other: Reach) {
        self.objects.extend(other.objects);
        self.has_others |= other.has_others;
        self.is_unknown |= other.is_unknown;
        self.is_cast |= other.is_cast;
    }
}

/// The lvalue that this node reads or writes, if it is such a node.
pub fn access_by(node: &Node) -> Option<(&Node, Access)> {
    let access = match node {
        _ if node.is_cast(Cast::LValueToRValue) => Access::Read,
        _ if node.is_binary("=") => Access::Write,
        _ if node.is_update() => Access::Update,
        _ => return None,
    };
    Some((node.child(0), access))
}

impl<'a> Analysis<'a> {
    pub fn of(units: &'a [&'a Unit], kernel: &str) -> Result<Analysis<'a>, Gap> {
        let functions = Functions::reached_from(units, kernel)?;
        let mut analysis = Analysis {
            objects: objects_of(functions.kernel()),
            followed: functions.all.iter().copied().flat_map(followed_in).collect(),
            functions,
            traits: Traits::default(),
            stores: FxHashSet::default(),
            reaches: FxHashMap::default(),
        };
        analysis.spread_reaches();
        analysis.survey()?;
        Ok(analysis)
    }

    pub fn is_followed(&self, function: Function<'_>, variable: u64) -> bool {
        self.followed.contains(&function.key(variable))
    }

    /// The position among the objects of a local variable.
    pub fn local_object(&self, function: Function<'_>, variable: u64) -> Option<usize> {
        let is_it = |one: &Object<'_>| one.argument.is_none() && one.declaration.id == variable;
        let is_kernel = function.own_key() == self.functions.kernel().own_key();
        self.objects.iter().position(is_it).filter(|_| is_kernel)
    }

    /// What a pointer into `space` with this origin may point to.
    pub fn reach(&self, function: Function<'a>, origin: &Origin<'a>, space: Space) -> Reach {
        let mut reach = self.known_reach(function, origin);
        if reach.is_unknown {
            let is_in_space = |&position: &usize| {
                let object = &self.objects[position];
                let is_generic = space == Space::Generic && object.space != Space::Constant;
                !object.is_image && (object.space == space || is_generic)
            };
            reach.objects.extend((0..self.objects.len()).filter(is_in_space));
        }
        reach
    }

    fn known_reach(&self, function: Function<'a>, origin: &Origin<'a>) -> Reach {
        let stored = |key| self.reaches.get(&key).cloned().unwrap_or_default();
        let other = Reach { has_others: true, ..Reach::default() };
        match origin {
            Origin::Null | Origin::Literal => other,
            Origin::Unknown => Reach { is_unknown: true, is_cast: true, ..Reach::default() },
            Origin::Follows(variable) => stored(function.key(*variable)),
            Origin::Variable(variable) => match self.local_object(function, *variable) {
                Some(object) => Reach { objects: [object].into(), ..Reach::default() },
                None => other,
            },
            Origin::Result(call) => {
                let callee = self.functions.called_by(function, call);
                callee.map(|callee| stored(callee.own_key())).unwrap_or_default()
            }
            Origin::Either(_, both) => {
                let mut reach = self.known_reach(function, &both[0]);
                reach.add(self.known_reach(function, &both[1]));
                reach
            }
            Origin::Cast(inner) => Reach { is_cast: true, ..self.known_reach(function, inner) },
        }
    }

    fn spread_reaches(&mut self) {
        let kernel = self.functions.kernel();
        for (position, object) in self.objects.iter().enumerate() {
            let reach = Reach { objects: [position].into(), ..Reach::default() };
            if object.argument.is_some() {
                self.reaches.insert(kernel.key(object.declaration.id), reach);
            }
        }
        let mut flows = Vec::new();
        for &function in &self.functions.all {
            for (target, value) in function.body().walk().flat_map(|n| self.flows(function, n)) {
                flows.push((target, function, self.origin(function, value)));
            }
        }
        let mut has_grown = true;
        while std::mem::take(&mut has_grown) {
            for (target, function, origin) in &flows {
                let added = self.known_reach(*function, origin);
                let reach = self.reaches.entry(*target).or_default();
                let before = reach.clone();
                reach.add(added);
                has_grown |= *reach != before;
            }
        }
    }

    /// The variables and results that this node gives a pointer to, each with that value.
    fn flows(&self, function: Function<'a>, node: &'a Node) -> Vec<(Key, &'a Node)> {
        let mut flows = Vec::new();
        if let Some(value) = node.initializer() {
            flows.push((function.key(node.id), value));
        } else if let Some(target) = node.child(0).reference().filter(|_| node.is_binary("=")) {
            flows.push((function.key(target.id), node.child(1)));
        } else if let Some(callee) = self.functions.called_by(function, node) {
            let parameters = callee.parameters().map(|parameter| callee.key(parameter.id));
            flows.extend(parameters.zip(node.arguments()));
        }
        flows.retain(|flow| self.followed.contains(&flow.0));
        if node.kind == Kind::ReturnStmt && function.unit.type_of(node.child(0)).names_memory() {
            flows.push((function.own_key(), node.child(0)));
        }
        flows
    }
}

fn objects_of(kernel: Function<'_>) -> Vec<Object<'_>> {
    let object = |declaration, space, argument, is_image| Object {
        declaration,
        space,
        argument,
        is_image,
        is_written: false,
        has_atomics: false,
        escapes: false,
    };
    let mut objects = Vec::new();
    for (index, parameter) in (0..).zip(kernel.parameters()) {
        match kernel.unit.type_of(parameter).shape {
            Shape::Pointer(to) => objects.push(object(parameter, to.space, Some(index), false)),
            Shape::Image(_) => objects.push(object(parameter, Space::Global, Some(index), true)),
            _ => {}
        }
    }
    for variable in kernel.body().walk().filter(|node| node.kind == Kind::VarDecl) {
        if kernel.unit.type_of(variable).space == Space::Local {
            objects.push(object(variable, Space::Local, None, false));
        }
    }
    objects
}

fn followed_in(function: Function<'_>) -> FxHashSet<Key> {
    let mut followed = FxHashSet::default();
    for node in function.definition.walk() {
        if matches!(node.kind, Kind::VarDecl | Kind::ParmVarDecl) {
            let of_type = function.unit.type_of(node);
            let has_braces = node.child(0).kind == Kind::InitListExpr;
            if of_type.names_memory() && of_type.space == Space::Private && !has_braces {
                followed.insert(function.key(node.id));
            }
        } else if node.is_unary("&") || node.kind == Kind::GCCAsmStmt {
            for exposed in node.inner.iter().filter_map(Node::reference) {
                followed.remove(&function.key(exposed.id));
            }
        }
    }
    followed
}
