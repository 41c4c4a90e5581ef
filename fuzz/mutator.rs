//! What the targets share. An input is an [`Anatomy`], so that mutations reach past checksums.

use cltap_hostile::Anatomy;

/// Changes `input` in place, with help from `donor`, and gives its new size. One change in
/// `damage_in` is to bytes, and as many are libFuzzer's own, which know what the code compares with.
pub fn mutate(input: &mut [u8], size: usize, donor: &[u8], seed: u32, damage_in: u8) -> usize {
    let mut random = fastrand::Rng::with_seed(seed.into());
    let donor = Anatomy::from_bytes(donor).unwrap_or_default();
    let mut anatomy = Anatomy::from_bytes(&input[..size]).unwrap_or_default();
    match random.u8(..damage_in) {
        0 => anatomy.damage(&mut random),
        1 => return libfuzzer_sys::fuzzer_mutate(input, size, input.len()),
        _ => anatomy.mutate(&donor, &mut random),
    }
    let bytes = anatomy.to_bytes();
    input.get_mut(..bytes.len()).map_or(size, |room| (room.copy_from_slice(&bytes), bytes.len()).1)
}

#[macro_export]
macro_rules! target {
    ($exercise:ident, damage_in = $damage_in:literal) => {
        libfuzzer_sys::fuzz_target!(|input: &[u8]| -> libfuzzer_sys::Corpus {
            use cltap_hostile::{Anatomy, exercise};
            let Some(anatomy) = Anatomy::from_bytes(input) else {
                return libfuzzer_sys::Corpus::Reject;
            };
            exercise::$exercise(&exercise::Specimen::new(&anatomy));
            libfuzzer_sys::Corpus::Keep
        });

        libfuzzer_sys::fuzz_mutator!(|input: &mut [u8], size: usize, most: usize, seed: u32| {
            let (donor, size) = (input[..size].to_vec(), size.min(most));
            $crate::mutate(&mut input[..most], size, &donor, seed, $damage_in)
        });

        libfuzzer_sys::fuzz_crossover!(|input: &[u8], donor: &[u8], out: &mut [u8], seed: u32| {
            let size = input.len().min(out.len());
            out[..size].copy_from_slice(&input[..size]);
            $crate::mutate(out, size, donor, seed, u8::MAX)
        });
    };
}
