//! Reads what a twin has reported. `runtime/state.cl` has the layout.

use cltap_trace::sanitized::{
    Access, Between, Divergence, Fault, Gap, Memory, Place, Problem, Race, Space,
};

use crate::Twin;
use crate::twin::{MAX_MARK_BITS, PROBLEM_BITS, Role, Site};

const HEADER_BYTES: usize = 32;
const RECORD_BYTES: usize = 56;
/// A launch reports this many places at most.
const RECORDS: usize = 72;
pub const REPORT_BYTES: usize = HEADER_BYTES + RECORDS * RECORD_BYTES;

/// No global memory lies below this address.
pub const NULL_PAGE: u64 = 4096;

macro_rules! shared_numbers {
    ($($name:ident = $value:expr;)*) => {
        $(const $name: u32 = $value;)*

        /// The numbers that a twin's source shares with this reader.
        pub fn constants() -> impl Iterator<Item = (&'static str, u64)> {
            [$((stringify!($name), u64::from($name)),)* ("RECORDS", RECORDS as u64)].into_iter()
        }
    };
}

shared_numbers! {
    // Problems.
    OUTSIDE = 0;
    BAD_INDEX = 1;
    OUTSIDE_IMAGE = 2;
    MISALIGNED = 3;
    RACE = 4;
    DIVERGENCE = 5;
    UNSET = 6;
    NOT_FINITE = 7;
    // Who races.
    WORK_ITEMS = 0;
    UNFENCED = 1;
    WORK_GROUPS = 2;
    // Gaps.
    TOO_MANY_PLACES = 1;
    TOO_MANY_BARRIERS = 2;
    NO_ROOM = 4;
    OTHER_MEMORY = 8;
    COLUMNS = 16;
    // In place of an object.
    UNKNOWN_OBJECT = 0x7fff_fff0;
    NULL_OBJECT = 0x7fff_fff1;
    ALLOCATION = 0x7fff_fff2;
}

/// What a report is read against.
#[derive(Clone, Default)]
pub struct Launch {
    pub ticket: u64,
    pub kernel: String,
    /// Each has a number for each dimension.
    pub global_offset: Vec<u64>,
    pub global_size: Vec<u64>,
    /// For each parameter, a number that those with the same memory share; 0 for none.
    pub storages: Vec<u64>,
}

struct Record {
    site: usize,
    problem: u32,
    other_mark: usize,
    count: u32,
    object: u32,
    size: u32,
    position: u64,
    details: [u64; 3],
}

fn word(bytes: &[u8], index: usize) -> u32 {
    u32::from_ne_bytes(bytes.as_chunks().0[index])
}

fn long(bytes: &[u8], index: usize) -> u64 {
    u64::from_ne_bytes(bytes.as_chunks().0[index])
}

impl Record {
    fn read(bytes: &[u8]) -> Option<Record> {
        let key = word(bytes, 0);
        Some(Record {
            site: (key >> (MAX_MARK_BITS + PROBLEM_BITS)) as usize,
            problem: (key >> MAX_MARK_BITS) % (1 << PROBLEM_BITS),
            other_mark: key as usize % (1 << MAX_MARK_BITS),
            count: word(bytes, 1),
            object: word(bytes, 4),
            size: word(bytes, 5),
            position: long(bytes, 3).checked_sub(1)?,
            details: [4, 5, 6].map(|index| long(bytes, index)),
        })
    }
}

struct Reader<'a> {
    twin: &'a Twin,
    launch: &'a Launch,
    local_size: [u64; 3],
}

impl Twin {
    /// Whether the buffer of this report can serve another launch as it is.
    pub fn is_blank(report: &[u8; REPORT_BYTES]) -> bool {
        // Each launch that needs the local size writes it anew.
        word(report, 0) == 0 && report[16..].iter().all(|&byte| byte == 0)
    }

    pub fn read_report(
        &self,
        report: &[u8; REPORT_BYTES],
        launch: &Launch,
    ) -> (Vec<Fault>, Vec<Gap>) {
        let (header, records) = report.split_at(HEADER_BYTES);
        let mut records: Vec<_> = records.chunks(RECORD_BYTES).filter_map(Record::read).collect();
        records.sort_by_key(|record| (record.site, record.other_mark));
        let mut gaps = self.gaps(word(header, 0));
        let has_nan_input = word(header, 5) != 0;
        let has = |problem| records.iter().any(|record| record.problem == problem);
        let is_of_race = |site| {
            let is_there = |mark| {
                self.sites
                    .with_mark(mark)
                    .zip(self.sites.get(site))
                    .is_some_and(|(a, b)| std::ptr::eq(a, b))
            };
            records
                .iter()
                .any(|one| one.problem == RACE && (one.site == site || is_there(one.other_mark)))
        };
        let has_skipped = [OUTSIDE, BAD_INDEX, OUTSIDE_IMAGE, MISALIGNED].into_iter().any(has);
        if has_skipped && !self.checks.bounds {
            gaps.push(Gap::SkippedAccesses);
        }
        // What merely follows from another fault would only bury that.
        let is_condition = |record: &Record| {
            self.sites.get(record.site).is_some_and(|site| matches!(site.role, Role::Condition(_)))
        };
        let has_gone_astray = records.iter().any(is_condition);
        let is_shown = |record: &&Record| match record.problem {
            DIVERGENCE => true,
            _ if has_gone_astray => false,
            RACE => !has(DIVERGENCE),
            UNSET => !has(DIVERGENCE) && !is_of_race(record.site),
            NOT_FINITE => !has_nan_input,
            _ => self.checks.bounds,
        };
        let reader =
            Reader { twin: self, launch, local_size: [1, 2, 3].map(|at| word(header, at).into()) };
        (records.iter().filter(is_shown).filter_map(|record| reader.fault(record)).collect(), gaps)
    }

    fn gaps(&self, flags: u32) -> Vec<Gap> {
        let no_room = if self.checks.races { Gap::NoRoomForRaces } else { Gap::NoRoomForUnset };
        let flagged = [
            (TOO_MANY_PLACES, Gap::TooManyPlaces),
            (TOO_MANY_BARRIERS, Gap::TooManyBarriers),
            (NO_ROOM, no_room),
            (OTHER_MEMORY, Gap::OtherMemory),
            (
                COLUMNS,
                Gap::Unsupported("groups one column wide here: PoCL may run a part twice".into()),
            ),
        ];
        let flagged = flagged.into_iter().filter(|gap| flags & gap.0 != 0).map(|gap| gap.1);
        let unwatched = "finding divergence under `switch`, `?:`, `&&` or `||` on a CPU";
        flagged
            .chain(self.has_unwatched_branch.then(|| Gap::Unsupported(unwatched.into())))
            .chain(self.traits.unknown_functions.iter().cloned().map(Gap::UnknownFunction))
            .collect()
    }
}

impl Reader<'_> {
    fn fault(&self, record: &Record) -> Option<Fault> {
        let site = self.twin.sites.get(record.site)?;
        let mut work_item = self.work_item(record.position);
        let mut place = site.place.clone();
        let mut memory = self.twin.sites.objects.get(record.object as usize).cloned();
        let [first, second, third] = record.details;
        let problem = match record.problem {
            OUTSIDE => outside(record, &mut memory),
            BAD_INDEX => Problem::BadIndex { index: first as i64, length: second },
            OUTSIDE_IMAGE => outside_image(record, site)?,
            MISALIGNED => Problem::Misaligned { offset: first as i64, alignment: second },
            RACE => Problem::Race(self.race(record, memory.as_ref()?)),
            DIVERGENCE => {
                let divergence;
                (place, divergence) = self.divergence(record, site, &mut work_item)?;
                Problem::Divergence(divergence)
            }
            UNSET => Problem::Unset { offset: first },
            NOT_FINITE => Problem::NotFinite { offset: first, is_nan: second != 0 },
            _ => return None,
        };
        if let Some(memory) = &mut memory {
            let has_size = ![BAD_INDEX, OUTSIDE_IMAGE].contains(&record.problem) && third != 0;
            memory.size = has_size.then_some(third);
        }
        Some(Fault {
            ticket: self.launch.ticket,
            kernel: self.launch.kernel.clone(),
            count: record.count.into(),
            place,
            work_item,
            global_size: self.launch.global_size.clone(),
            access: access_at(site),
            size: record.size.into(),
            memory,
            problem,
        })
    }

    /// The global id at a position that counts row by row.
    fn work_item(&self, mut position: u64) -> Vec<u64> {
        let mut id = Vec::new();
        for (size, offset) in self.launch.global_size.iter().zip(&self.launch.global_offset) {
            id.push(offset.wrapping_add(position % size.max(&1)));
            position /= size.max(&1);
        }
        id
    }

    /// The same for a number from a shadow cell, plus 1.
    fn numbered_work_item(&self, number: u32) -> Option<Vec<u64>> {
        let global_size = [0, 1, 2].map(|axis| *self.launch.global_size.get(axis).unwrap_or(&1));
        let position =
            position_of(u64::from(number.checked_sub(1)?), global_size, self.local_size)?;
        Some(self.work_item(position))
    }

    fn race(&self, record: &Record, memory: &Memory) -> Race {
        let [offset, rival, _] = record.details;
        let other = self.twin.sites.with_mark(record.other_mark);
        let between = match (rival >> 32) as u32 {
            WORK_GROUPS => Between::WorkGroups,
            UNFENCED => Between::Unfenced,
            _ => Between::WorkItems,
        };
        let is_within_group = between != Between::WorkGroups;
        Race {
            offset,
            other: other.map(|other| (other.place.clone(), access_at(other))),
            other_work_item: self.numbered_work_item(rival as u32),
            between,
            alias: other.and_then(|other| self.alias(record.object as usize, other)),
            may_be_ordered: self.twin.traits.may_order(memory.space, is_within_group),
        }
    }

    /// The argument by which `other` reaches an object's memory, if not by that object itself.
    fn alias(&self, object: usize, other: &Site) -> Option<String> {
        let objects = &self.twin.sites.objects;
        let storage = |object: usize| self.launch.storages.get(objects[object].argument? as usize);
        let mut reached = other.objects.iter().filter(|_| !other.objects.contains(&object));
        let alias = reached
            .find(|&&other| storage(other).is_some() && storage(other) == storage(object))?;
        Some(objects[*alias].name.clone())
    }

    /// With the barrier's place. `work_item` becomes one that gets there.
    fn divergence(
        &self,
        record: &Record,
        site: &Site,
        work_item: &mut Vec<u64>,
    ) -> Option<(Place, Divergence)> {
        let own = site.place.clone();
        let other = self.twin.sites.with_mark(record.other_mark);
        Some(match (&site.role, other.map(|other| (&other.role, other.place.clone()))) {
            (Role::Condition(barrier), _) => (barrier.clone(), Divergence::Condition(own)),
            (Role::Barrier, Some((Role::Barrier, other))) => (own, Divergence::OtherBarrier(other)),
            (Role::Barrier, None) => (own, Divergence::Ended),
            (Role::KernelEnd, Some((Role::Barrier, barrier))) => {
                *work_item = self.numbered_work_item(record.details[1] as u32)?;
                (barrier, Divergence::Ended)
            }
            _ => return None,
        })
    }
}

fn access_at(site: &Site) -> Access {
    match site.role {
        Role::Access(access) | Role::Pixel(access, _) => access,
        _ => Access::Read,
    }
}

fn outside(record: &Record, memory: &mut Option<Memory>) -> Problem {
    let [address, start, size] = record.details;
    if record.object == ALLOCATION {
        let (name, space) = (String::new(), Space::Global);
        *memory = Some(Memory { name, space, argument: None, address: start, size: None });
    }
    match record.object {
        UNKNOWN_OBJECT => Problem::Wild { address },
        // No buffer is empty, so that is a null argument.
        _ if record.object == NULL_OBJECT || size == 0 => Problem::Null,
        _ => Problem::Outside { offset: address.wrapping_sub(start) as i64 },
    }
}

fn outside_image(record: &Record, site: &Site) -> Option<Problem> {
    let Role::Pixel(_, dimensions) = site.role else { return None };
    let axes = record.details.iter().take(dimensions);
    let (pixel, size) = axes.map(|&axis| (i64::from(axis as i32), axis >> 32)).unzip();
    Some(Problem::OutsideImage { pixel, size })
}

/// The row-by-row position of the work-item that has this number when they are counted group by
/// group. The last group of an axis may be smaller. It undoes `cltap_start_cells`.
fn position_of(mut number: u64, global_size: [u64; 3], local_size: [u64; 3]) -> Option<u64> {
    let (mut start, mut size) = ([0; 3], global_size);
    for axis in [2, 1, 0] {
        let across: u64 = (0..3).filter(|&other| other != axis).map(|other| size[other]).product();
        let slab = across.checked_mul(local_size[axis]).filter(|&slab| slab != 0)?;
        start[axis] = number / slab * local_size[axis];
        size[axis] = local_size[axis].min(global_size[axis].checked_sub(start[axis])?).max(1);
        number %= slab;
    }
    let [x, y, z] = [number % size[0], number / size[0] % size[1], number / size[0] / size[1]];
    Some(((start[2] + z) * global_size[1] + start[1] + y) * global_size[0] + start[0] + x)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_run_through_each_group_in_turn() {
        let mut random = fastrand::Rng::with_seed(15);
        for _ in 0..300 {
            let global = [(); 3].map(|()| random.u64(1..8));
            let local = global.map(|size| random.u64(1..=size));
            let id = |position: u64| {
                [
                    position % global[0],
                    position / global[0] % global[1],
                    position / global[0] / global[1],
                ]
            };
            let mut positions: Vec<_> = (0..global.iter().product()).collect();
            positions
                .sort_by_key(|&position| [2, 1, 0].map(|axis| id(position)[axis] / local[axis]));
            for (number, position) in (0..).zip(positions) {
                assert_eq!(
                    position_of(number, global, local),
                    Some(position),
                    "{global:?} {local:?}"
                );
            }
        }
    }
}
