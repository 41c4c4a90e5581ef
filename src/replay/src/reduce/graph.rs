//! What each call depends on: the calls that one needs, and the subsets that make sense.

use std::sync::Arc;

use cltap_api::{Kind, Role};
use cltap_model::ObjectId;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::plan::{Action, Base, Call, Value};
use crate::{Plan, Result, Subset};

/// Positions in a [`Graph`], in order.
pub type Calls = Vec<usize>;

#[derive(Default)]
struct Node {
    seq: u64,
    /// The position of its last step in the plan.
    last_step: usize,
    role: Role,
    is_query: bool,
    is_apart: bool,
    /// Its first argument, and the index of the kernel argument that it sets.
    subject: Option<ObjectId>,
    index: u64,
    uses: Vec<ObjectId>,
    makes: Vec<ObjectId>,
    /// The calls whose mappings and allocations it uses.
    spaces: Vec<u64>,
    touches: Vec<(ObjectId, bool)>,
}

impl Node {
    fn add(&mut self, call: &Call) {
        self.role = call.function.role;
        self.is_query = call.is_query();
        self.subject = call.args.first().and_then(Value::object);
        self.index = call.arg("arg_index").number();
        self.is_apart |= call.apart;
        call.each_value(&mut |value| match value {
            Value::Object(id) => self.uses.push(*id),
            Value::Place(place) => {
                if let Base::Space(seq) = place.base {
                    self.spaces.push(seq);
                }
            }
            _ => {}
        });
        self.makes.extend(call.made());
        self.touches.extend(&call.touches);
    }
}

pub struct Graph {
    nodes: Vec<Node>,
    /// The calls that set user events.
    setters: Calls,
    pub has_threads: bool,
}

/// What the calls that a slice has kept so far need of earlier ones.
#[derive(Default)]
struct Needs {
    objects: FxHashSet<ObjectId>,
    data: FxHashSet<ObjectId>,
    spaces: FxHashSet<u64>,
    /// For each launched kernel, the arguments that a later call sets.
    settled: FxHashMap<ObjectId, FxHashSet<u64>>,
}

impl Needs {
    fn wants(&mut self, node: &Node, is_wide: bool) -> bool {
        let subject = node.subject.filter(|id| self.objects.contains(id));
        let is_container = |id: ObjectId| matches!(id.kind, Kind::Context | Kind::Queue);
        let prepares = match (node.role, subject) {
            (_, None) => false,
            (Role::SetArg, Some(kernel)) => {
                self.settled.entry(kernel).or_default().insert(node.index)
            }
            (Role::Retain | Role::Release, _) => is_wide,
            (Role::Finish | Role::Flush | Role::Barrier, _) => is_wide,
            _ if node.is_query => is_wide && subject.is_some_and(|id| id.kind == Kind::Event),
            (_, Some(id)) => !is_container(id) && node.makes.is_empty(),
        };
        prepares
            || self.spaces.contains(&node.seq)
            || node.makes.iter().any(|id| self.objects.contains(id))
            || node
                .touches
                .iter()
                .any(|(id, writes)| (*writes || is_wide) && self.data.contains(id))
            || (is_wide && node.role == Role::Wait)
    }

    fn keep(&mut self, node: &Node) {
        self.objects.extend(&node.uses);
        self.objects.extend(&node.makes);
        self.data.extend(node.touches.iter().map(|touch| touch.0));
        self.spaces.extend(&node.spaces);
        if node.role != Role::SetArg {
            for id in &node.uses {
                self.settled.remove(id);
            }
        }
    }
}

impl Graph {
    pub fn new(plan: &Arc<Plan>) -> Result<Graph> {
        let mut nodes = Vec::<Node>::new();
        let mut has_threads = false;
        for (position, step) in plan.steps()?.enumerate() {
            let step = step?;
            let Action::Call(call) = &step.action else {
                if let Ok(node) = nodes.binary_search_by_key(&step.seq, |node| node.seq) {
                    nodes[node].last_step = position;
                }
                continue;
            };
            if nodes.last().is_none_or(|last| last.seq != step.seq) {
                nodes.push(Node { seq: step.seq, ..Node::default() });
            }
            if let Some(node) = nodes.last_mut() {
                node.last_step = position;
                node.add(call);
            }
            has_threads |= step.worker != 0;
        }
        let setters = (0..nodes.len()).filter(|&at| nodes[at].role == Role::SetStatus).collect();
        Ok(Graph { nodes, setters, has_threads })
    }

    pub fn all(&self) -> Calls {
        (0..self.nodes.len()).collect()
    }

    pub fn find(&self, seqs: &[u64]) -> Calls {
        let position = |seq| self.nodes.binary_search_by_key(seq, |node| node.seq).ok();
        let found: std::collections::BTreeSet<_> = seqs.iter().filter_map(position).collect();
        found.into_iter().collect()
    }

    pub fn subset(&self, calls: &[usize]) -> Subset {
        let nodes = || calls.iter().map(|&call| &self.nodes[call]);
        let steps = nodes().map(|node| node.last_step + 1).max().unwrap_or(0);
        Subset { calls: nodes().map(|node| node.seq).collect(), steps }
    }

    /// Whether one of the calls waits for another thread.
    pub fn waits_for_thread(&self, calls: &[usize]) -> bool {
        calls.iter().any(|&call| self.nodes[call].is_apart)
    }

    /// `seeds` and the earlier calls that they depend on. A wide slice also has the waits, and all
    /// else that is done to the same objects.
    pub fn slice(&self, seeds: &[usize], is_wide: bool) -> Calls {
        let mut needs = Needs::default();
        let mut kept = Vec::new();
        for (position, node) in
            self.nodes.iter().enumerate().take(seeds.last().map_or(0, |last| last + 1)).rev()
        {
            if needs.wants(node, is_wide) || seeds.contains(&position) {
                needs.keep(node);
                kept.push(position);
            }
        }
        kept.reverse();
        kept
    }

    /// Makes a program of any subset: drops calls on objects that it does not make or prepare, and
    /// a release for each retain that it lacks, and sets the user events that it makes.
    pub fn mend(&self, calls: &[usize]) -> Calls {
        let mut made = FxHashSet::default();
        let mut kept_seqs = FxHashSet::default();
        let mut lost_references = FxHashMap::<ObjectId, u32>::default();
        let mut kept = Vec::new();
        // Whether a program's build, and each of a kernel's arguments, is among the kept calls.
        let mut prepared = FxHashMap::<ObjectId, FxHashMap<u64, bool>>::default();
        let mut wanted = calls.iter().peekable();
        let end = calls.last().map_or(0, |last| last + 1);
        for position in (0..end).chain(self.setters.iter().copied().filter(|&at| at >= end)) {
            let node = &self.nodes[position];
            let mut keeps = wanted.next_if_eq(&&position).is_some() || node.role == Role::SetStatus;
            // A call that goes matters only for what it would have done to an object that stays.
            let counts =
                matches!(node.role, Role::SetArg | Role::Build | Role::Retain | Role::Release);
            if !(keeps || counts && node.subject.is_some_and(|id| made.contains(&id))) {
                continue;
            }
            keeps = keeps
                && node.uses.iter().all(|id| made.contains(id))
                && node.spaces.iter().all(|seq| kept_seqs.contains(seq));
            if let (Role::SetArg | Role::Build, Some(id)) = (node.role, node.subject) {
                *prepared.entry(id).or_default().entry(node.index).or_default() |= keeps;
            } else if node.role == Role::Launch
                || node.makes.iter().any(|id| id.kind == Kind::Kernel)
            {
                keeps &= node
                    .uses
                    .iter()
                    .filter_map(|id| prepared.get(id))
                    .all(|all| all.values().all(|&kept| kept));
            }
            match (node.role, node.subject.filter(|id| made.contains(id))) {
                (Role::Retain, Some(id)) if !keeps => *lost_references.entry(id).or_default() += 1,
                (Role::Release, Some(id)) => {
                    if let Some(lost) = lost_references.get_mut(&id).filter(|lost| **lost > 0) {
                        *lost -= 1;
                        keeps = false;
                    }
                }
                _ => {}
            }
            if keeps {
                made.extend(node.makes.iter().copied());
                kept_seqs.insert(node.seq);
                kept.push(position);
            }
        }
        kept
    }
}
