//! The reader, `strip` and `pack`.

#![no_main]

cltap_fuzz::target!(reader, damage_in = 3);
