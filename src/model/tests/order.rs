//! Seeded random programs: the model's ordering and completion against a plain graph.

use std::collections::{BTreeMap, BTreeSet};

use cltap_model::Model;
use cltap_test_support::Script;
use cltap_trace::{Reader, Step};
use fastrand::Rng;

/// A command or a user event, by the number of its call.
struct Node {
    event: u64,
    queue: Option<usize>,
    is_barrier: bool,
    /// Everything that precedes it, directly or not.
    before: BTreeSet<u64>,
}

/// For each pending command: the pending ones that precede it, and the user events among those.
type Picture = BTreeMap<u64, (BTreeSet<u64>, BTreeSet<u64>)>;

/// Makes calls, and keeps what the specification says of them.
struct Reference {
    random: Rng,
    script: Script,
    /// Handles, and whether each is out of order.
    queues: Vec<(u64, bool)>,
    nodes: BTreeMap<u64, Node>,
    pending: BTreeSet<u64>,
    log: Vec<String>,
}

impl Reference {
    fn new(seed: u64) -> Reference {
        let (mut random, mut script) = (Rng::with_seed(seed), Script::default());
        let kinds: Vec<_> = (0..random.usize(1..5)).map(|_| random.bool()).collect();
        let queues = kinds.iter().map(|&kind| (script.queue(kind), kind)).collect();
        let log = vec![format!("seed {seed}, out of order: {kinds:?}")];
        Reference { random, script, queues, nodes: BTreeMap::new(), pending: BTreeSet::new(), log }
    }

    fn closure(&self, direct: impl IntoIterator<Item = u64>) -> BTreeSet<u64> {
        direct
            .into_iter()
            .flat_map(|id| self.nodes[&id].before.iter().copied().chain([id]))
            .collect()
    }

    fn gates(&self, among: &BTreeSet<u64>) -> BTreeSet<u64> {
        among
            .intersection(&self.pending)
            .copied()
            .filter(|id| self.nodes[id].queue.is_none())
            .collect()
    }

    fn on_queue(&self, queue: usize) -> impl Iterator<Item = u64> {
        self.nodes.iter().filter(move |(_, node)| node.queue == Some(queue)).map(|(&id, _)| id)
    }

    /// Up to `most` of the recent nodes.
    fn pick(&mut self, most: usize) -> Vec<u64> {
        let recent: Vec<_> = self.nodes.keys().rev().take(12).copied().collect();
        (0..self.random.usize(..=most))
            .filter_map(|_| self.random.choice(&recent).copied())
            .collect()
    }

    fn events(&self, ids: &[u64]) -> Vec<u64> {
        ids.iter().map(|id| self.nodes[id].event).collect()
    }

    /// Takes these and all before them as complete, unless waiting for them would hang.
    fn complete(&mut self, ids: &[u64]) -> bool {
        let over = self.closure(ids.iter().copied());
        let can_end = !ids.is_empty() && self.gates(&over).is_empty();
        self.pending.retain(|id| !(can_end && over.contains(id)));
        can_end
    }

    fn add(&mut self, node: Node) {
        self.nodes.insert(self.script.calls, node);
        self.pending.insert(self.script.calls);
    }

    fn enqueue(&mut self, queue: usize) -> String {
        const NAMES: [&str; 3] =
            ["clEnqueueMarkerWithWaitList", "clEnqueueBarrierWithWaitList", "clEnqueueReadBuffer"];
        let (kind, waits) = (self.random.usize(..9).min(2), self.pick(2));
        let ((handle, out_of_order), events) = (self.queues[queue], self.events(&waits));
        if self.random.u8(..12) == 0 {
            self.script.enqueue_giving(-5, NAMES[kind], handle, &events, &[]);
            return format!("refused {} on {queue} after {waits:?}", NAMES[kind]);
        }
        let follows_all = !out_of_order || (kind < 2 && waits.is_empty());
        let earlier = self.on_queue(queue).filter(|id| follows_all || self.nodes[id].is_barrier);
        let before = self.closure(earlier.chain(waits.iter().copied()));
        let blocks = kind == 2 && self.random.u8(..15) == 0 && self.gates(&before).is_empty();
        let rest = [("blocking_read", 1)];
        let event = self.script.enqueue(NAMES[kind], handle, &events, &rest[..usize::from(blocks)]);
        self.add(Node { event, queue: Some(queue), is_barrier: kind == 1, before });
        _ = blocks && self.complete(&[self.script.calls]);
        format!("{} on {queue} after {waits:?}, blocking: {blocks}", NAMES[kind])
    }

    /// Makes one call, or none.
    fn step(&mut self) {
        let (queue, some) = (self.random.usize(..self.queues.len()), self.pick(2));
        let (all, gates): (Vec<_>, _) = (self.on_queue(queue).collect(), self.gates(&self.pending));
        let text = match self.random.u8(..30) {
            0 | 1 => {
                let event = self.script.call("clCreateUserEvent", &[]);
                self.add(Node { event, queue: None, is_barrier: false, before: BTreeSet::new() });
                "user event".into()
            }
            2 | 3 => {
                let Some(gate) = self.random.choice(gates) else { return };
                self.script.call("clSetUserEventStatus", &[("event", self.nodes[&gate].event)]);
                self.pending.remove(&gate);
                format!("set {gate}")
            }
            4 if self.complete(&all) => {
                self.script.call("clFinish", &[("command_queue", self.queues[queue].0)]);
                format!("finish {queue}")
            }
            5 if self.complete(&some) => {
                self.script.wait(&self.events(&some));
                format!("wait for {some:?}")
            }
            6 if some.len() == 1 && self.pending.contains(&some[0]) && self.complete(&some) => {
                self.script.poll(self.nodes[&some[0]].event, 0);
                format!("poll {some:?}")
            }
            _ => self.enqueue(queue),
        };
        self.log.push(format!("#{} {text}", self.script.calls));
    }

    fn picture(&self) -> Picture {
        let entry = |id: &u64| {
            let before = &self.nodes[id].before;
            (*id, (before & &self.pending, self.gates(before)))
        };
        self.pending.iter().map(entry).collect()
    }
}

fn picture(model: &Model) -> Picture {
    let commands = &model.commands;
    let entry = |later| {
        let before = commands.pending().filter(|command| command.precedes(later));
        let numbers = |list: Vec<&cltap_model::Command>| list.iter().map(|c| c.id.seq).collect();
        (later.id.seq, (numbers(before.collect()), numbers(commands.gates(later).collect())))
    };
    commands.pending().map(entry).collect()
}

#[test]
fn order_and_completion_agree_with_a_plain_graph() {
    let (mut ordered, mut unordered) = (0, 0);
    for seed in 0..300 {
        let (mut reference, mut expected) = (Reference::new(seed), BTreeMap::new());
        for _ in 0..60 {
            reference.step();
            expected.insert(reference.script.calls, (reference.picture(), reference.log.len()));
        }
        let mut reader = Reader::new(reference.script.trace()).unwrap();
        let mut model = Model::default();
        while let Some(step) = reader.advance().unwrap() {
            model.apply(&reader, step, &mut ());
            let Some((wanted, lines)) =
                (step == Step::Exit).then(|| expected.remove(&reader.call().seq)).flatten()
            else {
                continue;
            };
            let (found, log) = (picture(&model), || reference.log[..lines].join("\n"));
            assert!(
                found.keys().eq(wanted.keys()),
                "pending {:?}, not {:?}\n{}",
                found.keys(),
                wanted.keys(),
                log()
            );
            for (position, (id, wanted)) in wanted.iter().enumerate() {
                assert_eq!(&found[id], wanted, "before #{id}\n{}", log());
                (ordered, unordered) =
                    (ordered + wanted.0.len(), unordered + position - wanted.0.len());
            }
        }
        assert!(expected.is_empty());
    }
    assert!(ordered > 100_000 && unordered > 100_000, "{ordered} {unordered}");
}
