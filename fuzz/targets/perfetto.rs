//! The Perfetto export.

#![no_main]

cltap_fuzz::target!(perfetto, damage_in = 8);
