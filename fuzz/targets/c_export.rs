//! The C export and `extract`.

#![no_main]

cltap_fuzz::target!(c_export, damage_in = 8);
