//! Sums that can still be added to.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use hdrhistogram::Histogram;

use crate::summary::{Device, Function, Kernel, KernelTime, Size, Stats, Transfer};
use crate::{Direction, WorkSize};

/// A kernel's launches with further work sizes are only counted.
const MAX_SIZES: usize = 16;

/// A stranger's trace may hold any number.
#[inline]
pub(crate) fn add(sum: &mut u64, more: u64) {
    *sum = sum.saturating_add(more);
}

macro_rules! add_fields {
    ($sum:expr, $more:expr, $($field:ident)*) => { $(add(&mut $sum.$field, $more.$field);)* };
}

#[derive(Default)]
pub(crate) struct KernelTally {
    pub launches: u64,
    sizes: Vec<(WorkSize, u64)>,
    times: Option<Histogram<u64>>,
    total_ns: u64,
    max_ns: u64,
}

impl KernelTally {
    #[inline]
    pub fn count_size(&mut self, size: WorkSize, launches: u64) {
        match self.sizes.iter().position(|known| known.0 == size) {
            Some(known) => self.sizes[known].1 += launches,
            None if self.sizes.len() < MAX_SIZES => self.sizes.push((size, launches)),
            None => {}
        }
    }

    fn histogram(&mut self) -> &mut Histogram<u64> {
        self.times.get_or_insert_with(|| Histogram::new(2).expect("two digits are in its range"))
    }

    #[inline]
    pub fn count_time(&mut self, ns: u64) {
        // It grows to fit anything shorter than a few days.
        _ = self.histogram().record(ns.min(1 << 48));
        add(&mut self.total_ns, ns);
        self.max_ns = self.max_ns.max(ns);
    }

    fn merge(&mut self, other: KernelTally) {
        add_fields!(self, other, launches total_ns);
        self.max_ns = self.max_ns.max(other.max_ns);
        for (size, launches) in other.sizes {
            self.count_size(size, launches);
        }
        if let Some(times) = other.times {
            _ = self.histogram().add(times);
        }
    }

    fn summary(mut self, name: &str) -> Kernel {
        let KernelTally { launches, total_ns, max_ns, .. } = self;
        self.sizes.sort_by_key(|&(size, launches)| (Reverse(launches), size));
        let size = |&(size, launches): &(WorkSize, u64)| Size {
            global: WorkSize::used(&size.global).into(),
            local: WorkSize::used(&size.local).into(),
            launches,
            text: size.to_string(),
        };
        let device = self.times.map(|times| KernelTime {
            count: times.len(),
            total_ns,
            mean_ns: total_ns / times.len().max(1),
            median_ns: times.value_at_quantile(0.5).min(max_ns),
            p99_ns: times.value_at_quantile(0.99).min(max_ns),
            max_ns,
        });
        Kernel {
            name: name.into(),
            launches,
            device,
            work_sizes: self.sizes.iter().map(size).collect(),
            launches_of_other_sizes: launches - self.sizes.iter().map(|size| size.1).sum::<u64>(),
        }
    }
}

/// What one process did, from [`Tally::of`], or several.
pub struct Tally {
    /// Its lists are empty but for `processes`, whose starts count from 1970.
    pub(crate) totals: Stats,
    pub(crate) functions: BTreeMap<&'static str, Function>,
    pub(crate) kernels: BTreeMap<Arc<str>, KernelTally>,
    pub(crate) transfers: [Transfer; Direction::ALL.len()],
    pub(crate) devices: BTreeMap<String, Device>,
    pub(crate) interop_device_ns: u64,
    pub(crate) device_ns: u64,
}

impl Default for Tally {
    fn default() -> Tally {
        let none = |direction| Transfer {
            direction,
            count: 0,
            bytes: 0,
            timed_count: 0,
            timed_bytes: 0,
            timed_ns: 0,
            bytes_per_second: None,
        };
        Tally {
            totals: Stats::default(),
            functions: BTreeMap::new(),
            kernels: BTreeMap::new(),
            transfers: Direction::ALL.map(none),
            devices: BTreeMap::new(),
            interop_device_ns: 0,
            device_ns: 0,
        }
    }
}

fn share(part: u64, whole: u64) -> f64 {
    part as f64 / whole.max(1) as f64
}

impl Tally {
    pub fn merge(&mut self, other: Tally) {
        add_fields!(self, other, interop_device_ns device_ns);
        let sum = &mut self.totals;
        let more = other.totals;
        add_fields!(sum, more, calls dropped_calls process_ns in_calls_ns blocked_ns polling_ns);
        add_fields!(sum.startup, more.startup,
            total_ns discovery_ns context_ns build_ns other_ns later_build_ns);
        add_fields!(sum.interop, more.interop, calls host_ns);
        sum.profiled |= more.profiled;
        sum.peak_device_bytes = sum.peak_device_bytes.max(more.peak_device_bytes);
        sum.processes.extend(more.processes);
        for (name, more) in other.functions {
            let sum = self.functions.entry(name).or_default();
            add_fields!(sum, more, calls failed folded total_ns);
            sum.max_ns = sum.max_ns.max(more.max_ns);
        }
        for (name, more) in other.kernels {
            self.kernels.entry(name).or_default().merge(more);
        }
        for (sum, more) in self.transfers.iter_mut().zip(other.transfers) {
            add_fields!(sum, more, count bytes timed_count timed_bytes timed_ns);
        }
        for (name, more) in other.devices {
            self.add_device(name, &more);
        }
    }

    pub(crate) fn add_device(&mut self, name: String, more: &Device) {
        let sum = self.devices.entry(name).or_default();
        add_fields!(sum, more, commands busy_ns idle_ns);
    }

    pub fn summary(self) -> Stats {
        let mut stats = self.totals;
        stats.processes.sort_by(|a, b| (a.start_ns, &a.trace).cmp(&(b.start_ns, &b.trace)));
        let origin = stats.processes.first().map_or(0, |first| first.start_ns);
        for process in &mut stats.processes {
            process.start_ns -= origin;
            let end = process.start_ns.saturating_add(process.duration_ns);
            stats.duration_ns = stats.duration_ns.max(end);
        }
        stats.interop.host_share = share(stats.interop.host_ns, stats.process_ns);
        stats.interop.device_ns = stats.profiled.then_some(self.interop_device_ns);
        stats.interop.device_share = stats.interop.device_ns.map(|ns| share(ns, self.device_ns));

        stats.functions.extend(self.functions.into_iter().map(|(name, function)| Function {
            name: name.into(),
            mean_ns: function.total_ns / (function.calls - function.folded).max(1),
            ..function
        }));
        stats.functions.sort_by_key(|function| Reverse(function.total_ns));
        stats.kernels.extend(self.kernels.into_iter().map(|(name, kernel)| kernel.summary(&name)));
        stats.kernels.sort_by_key(|k| Reverse((k.device.map(|time| time.total_ns), k.launches)));
        for transfer in self.transfers.into_iter().filter(|transfer| transfer.count > 0) {
            let rate = share(transfer.timed_bytes, transfer.timed_ns) * 1e9;
            let bytes_per_second = (transfer.timed_ns > 0).then_some(rate);
            stats.transfers.push(Transfer { bytes_per_second, ..transfer });
        }
        stats.transfers.sort_by_key(|transfer| Reverse(transfer.bytes));
        stats.devices.extend(self.devices.into_iter().map(|(name, sums)| Device { name, ..sums }));
        stats.devices.sort_by_key(|device| Reverse(device.busy_ns));
        stats
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_of_merged_kernels_are_within_one_percent() {
        let mut random = fastrand::Rng::with_seed(6);
        for bits in [6, 20, 36] {
            let mut times: Vec<_> = (0..1000).map(|_| random.u64(..1 << bits)).collect();
            let [mut first, mut second] = [(); 2].map(|()| KernelTally::default());
            for &time in times[..100].iter() {
                first.count_time(time);
            }
            for &time in times[100..].iter() {
                second.count_time(time);
            }
            first.merge(second);
            let found = first.summary("k").device.unwrap();
            times.sort_unstable();
            for (found, exact) in [(found.median_ns, times[499]), (found.p99_ns, times[989])] {
                assert!(found.abs_diff(exact) <= exact / 100, "{found}, not {exact}");
            }
            assert_eq!((found.count, found.max_ns), (1000, times[999]));
        }
    }
}
