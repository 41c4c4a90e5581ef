//! The model, with `dump`'s text, the hazards and the statistics.

#![no_main]

cltap_fuzz::target!(model, damage_in = 8);
