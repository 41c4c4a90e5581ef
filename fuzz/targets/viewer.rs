//! The viewer's queries and the HTML report.

#![no_main]

cltap_fuzz::target!(viewer, damage_in = 8);
