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
mod fixes;
mod launches;
mod memory;
mod pitch;
mod polling;
mod profile;
mod reading;
mod sampling;
mod size;
mod startup;
mod transfers;
mod viewer;

macro_rules! sections {
    ($($name:ident),*) => {
        &[$(Section { name: stringify!($name), measure: $name::measure }),*]
    };
}

pub const ALL: &[Section] = sections![
    calls, launches, profile, transfers, sampling, fixes, pitch, size, memory, startup, polling,
    capture, check, reading, viewer
];
