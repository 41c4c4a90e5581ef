//! Tells addresses in untyped bytes. They differ between runs and mean the same.

use std::collections::BTreeMap;
use std::path::Path;

use cltap_api::{Kind, Role, Scalar, Type};
use cltap_model::{Model, ObjectId};
use cltap_trace::{Call, Reader, Step, Trace};
use rustc_hash::FxHashSet;

use crate::Result;

const WORD: usize = 8;
/// The address space is known in regions of 256 MiB.
const REGION_BITS: u32 = 28;
/// Freed allocations stay listed, so an address is looked for in this many that start below it.
const NEARBY: usize = 16;

/// Whether a 64-bit process may have this address, and few numbers are like it.
pub fn may_be_address(word: u64) -> bool {
    (1 << 32..1 << 48).contains(&word)
}

struct Allocation {
    made: u64,
    end: u64,
    ordinal: Option<u64>,
}

#[derive(PartialEq)]
enum Target {
    Allocation {
        ordinal: Option<u64>,
        offset: u64,
    },
    /// The process's heap, stack or code, which means nothing to a device.
    Host,
}

/// What a trace shows of its process's address space.
#[derive(Default)]
pub struct Addresses {
    /// SVM and USM, by start and then oldest first.
    allocations: BTreeMap<u64, Vec<Allocation>>,
    regions: FxHashSet<u64>,
}

impl Addresses {
    /// Of one trace on its own: its allocations cannot be matched with another's.
    pub fn read(path: &Path) -> Result<Addresses> {
        let mut reader = Reader::new(Trace::open(path)?)?;
        let mut model = Model::default();
        let mut addresses = Addresses::default();
        while let Some(step) = reader.advance()? {
            model.apply(&reader, step, &mut ());
            if step == Step::Exit {
                addresses.learn(&model, reader.call(), |_| None);
            }
        }
        Ok(addresses)
    }

    /// Takes in the call that has just returned. `ordinal` names an allocation alike in every run.
    pub fn learn(&mut self, model: &Model, call: &Call, ordinal: impl Fn(ObjectId) -> Option<u64>) {
        if !call.succeeded() || call.function.hot {
            return;
        }
        let frame = model.frame();
        let params = call.function.params.iter().enumerate();
        let pointers = params
            .filter(|(_, param)| param.shape.ty == Type::Scalar(Scalar::Pointer))
            .filter(|(_, param)| param.name != "user_data")
            .filter_map(|(index, _)| call.at(index).number());
        let handles = frame.all.iter().map(|handle| handle.address);
        let code = cltap_trace::python::address_of(call.caller);
        let seen = pointers.chain(handles).chain([code]).filter(|&at| may_be_address(at));
        self.regions.extend(seen.map(|address| address >> REGION_BITS));

        let made = frame.returned().filter(|id| id.kind == Kind::Svm);
        if let Some(id) = made.filter(|_| call.function.role == Role::Allocate) {
            let end = call.returned.saturating_add(call.arg("size").number().unwrap_or(0));
            let allocation = Allocation { made: call.seq, end, ordinal: ordinal(id) };
            self.allocations.entry(call.returned).or_default().push(allocation);
        }
    }

    /// What `word` pointed to at call `seq`.
    fn target(&self, word: u64, seq: u64) -> Option<Target> {
        let below = self.allocations.range(..=word).rev().take(NEARBY);
        let latest = below.filter_map(|(&start, all)| {
            Some((start, all[..all.partition_point(|one| one.made < seq)].last()?))
        });
        let around = latest.filter(|(_, one)| word <= one.end).max_by_key(|(_, one)| one.made);
        if let Some((start, allocation)) = around {
            return Some(Target::Allocation { ordinal: allocation.ordinal, offset: word - start });
        }
        self.is_near_known(word).then_some(Target::Host)
    }

    /// Whether `word` lies in or beside a region that the process is known to have used.
    pub fn is_near_known(&self, word: u64) -> bool {
        let region = word >> REGION_BITS;
        may_be_address(word) && (region - 1..=region + 1).any(|near| self.regions.contains(&near))
    }
}

/// The aligned word that byte `at` is part of.
pub fn word_around(bytes: &[u8], at: usize) -> Option<u64> {
    Some(u64::from_le_bytes(*bytes.get(at - at % WORD..)?.first_chunk::<WORD>()?))
}

/// Whether byte `at` is part of an aligned word that points to the same on both sides.
pub fn is_same_pointer(
    addresses: [&Addresses; 2],
    seqs: [u64; 2],
    bytes: [&[u8]; 2],
    at: usize,
) -> bool {
    let target = |side: usize| addresses[side].target(word_around(bytes[side], at)?, seqs[side]);
    target(0).is_some_and(|ours| target(1) == Some(ours))
}
