//! One file for each part of the table, in the order of `ALL`.

use crate::harness::Harness;
use crate::table::Table;

pub struct Section {
    pub name: &'static str,
    pub measure: fn(&Harness, &mut Table),
}

mod calls;
mod capture;
mod check;
mod commands;
mod fixes;
mod kernels;
mod launches;
mod memory;
mod pitch;
mod polling;
mod profile;
mod programs;
mod python;
mod reading;
mod sampling;
mod settings;
mod size;
mod startup;
mod transfers;
mod viewer;
mod windows;

macro_rules! sections {
    ($($name:ident),*) => {
        &[$(Section { name: stringify!($name), measure: $name::measure }),*]
    };
}

pub const ALL: &[Section] = sections![
    calls, launches, transfers, sampling, programs, python, size, memory, startup, polling, fixes,
    pitch, profile, capture, settings, check, kernels, reading, viewer, commands, windows
];
