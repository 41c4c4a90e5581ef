//! What `--sanitize` costs on eight kernels, and how that compares with other checkers.

use crate::figure::{Figure, Measured, best_of, geometric_mean, median, minus, ratio, worst};
use crate::harness::Harness;
use crate::kernels::ours::{self, Launch, Program, TINY};
use crate::kernels::{ALL_CHECKS, BOUNDS, Build, real};
use crate::table::Target::{AtLeast, AtMost};
use crate::table::{Table, Unit};

const CASES: [Option<&str>; 3] = [None, Some(BOUNDS), Some(ALL_CHECKS)];
/// Oclgrind takes seconds for a launch of this size.
const OCLGRIND_SIDE: u32 = 128;

struct Kernel {
    title: String,
    unchecked: Figure,
    /// Times over `unchecked`.
    bounds: Figure,
    all_checks: Figure,
    build: Measured<Build>,
}

impl Kernel {
    fn measure(
        harness: &Harness,
        title: String,
        launch_ns: impl Fn(Option<&str>) -> Figure,
        build: impl FnOnce() -> Measured<Build>,
    ) -> Self {
        let times = best_of(harness.options.rounds.get(), &CASES, |&checks| launch_ns(checks));
        let [bounds, all_checks] = [1, 2].map(|index| ratio(&times[index], &times[0]));
        Self { title, unchecked: times[0].clone(), bounds, all_checks, build: build() }
    }

    fn rewriting_ns(&self) -> Figure {
        Ok(self.build.clone()?.rewriting_ns)
    }

    fn driver_ns(&self) -> Figure {
        Ok(self.build.clone()?.driver_ns)
    }
}

pub fn measure(harness: &Harness, table: &mut Table) {
    let found = Program::opencl(harness).and_then(|program| Ok((program.is_on_cpu()?, program)));
    let (is_cpu, program) = match found {
        Ok(found) => found,
        Err(reason) => {
            table.heading("kernels");
            table.row("every figure", &Err(reason), Unit::Ratio, None);
            return;
        }
    };
    let launches = ours::launches(is_cpu);
    let ours = launches.map(|launch @ Launch { kernel, side }| {
        let title = format!("{kernel} {side}x{side}");
        let launch_ns = |checks: Option<&str>| program.launch_ns(launch, checks);
        Kernel::measure(harness, title, launch_ns, || program.build(launch))
    });
    let real = real::ALL.each_ref().map(|program| {
        let capture = program.capture(harness);
        let launch_ns = |checks: Option<&str>| capture.as_ref()?.launch_ns(checks);
        Kernel::measure(harness, program.title.into(), launch_ns, || capture.as_ref()?.build())
    });
    table.heading("kernels: ours, by the wall clock over a batch of launches");
    each_slowdown(table, &ours);
    table.heading("kernels: real programs' in a replay, by the device's time for the kernel alone");
    each_slowdown(table, &real);
    let all: Vec<_> = ours.iter().chain(&real).collect();
    mean_slowdowns(table, &all);
    tiny_launch(harness, table, &program);
    if is_cpu {
        oclgrind(harness, table, &program, &launches);
    }
    memcheck(harness, table, &launches, &ours);
    builds(table, &all);
}

fn each_slowdown(table: &mut Table, kernels: &[Kernel]) {
    for Kernel { title, unchecked, bounds, all_checks, .. } in kernels {
        table.row(format!("{title}, unchecked"), unchecked, Unit::Nanoseconds, None);
        table.row(format!("  {BOUNDS} / unchecked"), bounds, Unit::Ratio, None);
        table.row(format!("  {ALL_CHECKS} / unchecked"), all_checks, Unit::Ratio, None);
    }
}

fn mean_slowdowns(table: &mut Table, kernels: &[&Kernel]) {
    table.heading("kernels: the geometric mean of all eight");
    let bounds = geometric_mean(kernels.iter().map(|kernel| kernel.bounds.clone()));
    let all_checks = geometric_mean(kernels.iter().map(|kernel| kernel.all_checks.clone()));
    for (checks, mean, limit) in [(BOUNDS, bounds, 2.5), (ALL_CHECKS, all_checks, 20.0)] {
        table
            .row(format!("{checks} / unchecked"), &mean, Unit::Ratio, AtMost(limit))
            .listed(format!("a kernel with `{checks}` over unchecked, mean of eight"));
    }
    table.grid("Kernel | Unchecked | `bounds` over that | All checks over that | Rewriting");
    for kernel in kernels {
        let cells = [
            (kernel.unchecked.clone(), Unit::Nanoseconds),
            (kernel.bounds.clone(), Unit::Ratio),
            (kernel.all_checks.clone(), Unit::Ratio),
            (kernel.rewriting_ns(), Unit::Nanoseconds),
        ];
        table.cells(kernel.title.clone(), &cells);
    }
}

/// The fixed cost of a checked launch, which a device's time leaves out.
fn tiny_launch(harness: &Harness, table: &mut Table, program: &Program) {
    let rounds = harness.options.rounds.get();
    let times = best_of(rounds, &CASES, |&checks| program.launch_ns(TINY, checks));
    table.heading("kernels: a launch of one work-group, by the wall clock");
    table.row("unchecked", &times[0], Unit::Nanoseconds, None);
    for (checks, time) in [BOUNDS, ALL_CHECKS].iter().zip(&times[1..]) {
        table
            .row(format!("{checks} adds"), &minus(time, &times[0]), Unit::Nanoseconds, None)
            .listed(format!("time that `{checks}` adds to a tiny launch"));
    }
}

fn oclgrind(harness: &Harness, table: &mut Table, program: &Program, launches: &[Launch]) {
    let side = OCLGRIND_SIDE;
    table.heading(format!("kernels: oclgrind --data-races --uninitialized, on {side}x{side}"));
    let mut ratios = Vec::new();
    for &Launch { kernel, .. } in launches {
        let launch = Launch { kernel, side };
        // Capped, to keep Oclgrind's share short whatever is asked for.
        let rounds = harness.options.rounds.get().min(3);
        let times = best_of(rounds, &[true, false], |&simulated| match simulated {
            true => program.oclgrind_ns(launch),
            false => program.launch_ns(launch, Some(ALL_CHECKS)),
        });
        let speedup = ratio(&times[0], &times[1]);
        table.row(format!("{kernel}, Oclgrind"), &times[0], Unit::Nanoseconds, None);
        table.row(format!("  Oclgrind / {ALL_CHECKS}"), &speedup, Unit::Ratio, None);
        ratios.push(speedup);
    }
    table
        .row("geometric mean", &geometric_mean(ratios), Unit::Ratio, AtLeast(100.0))
        .listed("a kernel on Oclgrind with its checks, over `--sanitize`, mean of four");
}

fn memcheck(harness: &Harness, table: &mut Table, launches: &[Launch], kernels: &[Kernel]) {
    table.heading("kernels: compute-sanitizer --tool memcheck, on CUDA twins of ours");
    let is_nvidia = harness.device.contains("NVIDIA");
    let twins = if is_nvidia { Program::cuda(harness) } else { Err("no NVIDIA GPU".into()) };
    let mean = twins.and_then(|twins| {
        let mut shares = Vec::new();
        for (&launch, Kernel { title, bounds, .. }) in launches.iter().zip(kernels) {
            let times =
                best_of(harness.options.rounds.get(), &[false, true], |&checked| match checked {
                    true => twins.memcheck_ns(launch),
                    false => twins.launch_ns(launch, None),
                });
            let slowdown = ratio(&times[1], &times[0]);
            let share = ratio(bounds, &slowdown);
            table.row(format!("{title}, plain CUDA"), &times[0], Unit::Nanoseconds, None);
            table.row("  memcheck / plain", &slowdown, Unit::Ratio, None);
            table.row("  our bounds slowdown / memcheck's", &share, Unit::Ratio, None);
            shares.push(share);
        }
        geometric_mean(shares)
    });
    table
        .row("our bounds slowdown / memcheck's, mean", &mean, Unit::Ratio, AtMost(1.0 / 20.0))
        .listed("the slowdown of `--sanitize=bounds` over compute-sanitizer's, mean of four");
}

fn builds(table: &mut Table, kernels: &[&Kernel]) {
    table.heading("kernels: preprocessing, parsing and rewriting for all checks, in one run each");
    for kernel in kernels {
        table.row(&kernel.title, &kernel.rewriting_ns(), Unit::Nanoseconds, None);
    }
    let rewriting = || kernels.iter().map(|kernel| kernel.rewriting_ns());
    table
        .row("median", &median(rewriting()), Unit::Nanoseconds, AtMost(0.3e9))
        .listed("time that rewriting adds to a build, median of eight");
    table.row("worst", &worst(rewriting()), Unit::Nanoseconds, None).listed("the worst of those");
    table.heading("kernels: the driver's build of the checked kernel, with its cache off");
    let driver = || kernels.iter().map(|kernel| kernel.driver_ns());
    table
        .row("median", &median(driver()), Unit::Nanoseconds, None)
        .listed("the driver's build of a checked kernel, median of eight");
    table.row("worst", &worst(driver()), Unit::Nanoseconds, None);
}
