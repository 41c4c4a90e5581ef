//! Lets 32-bit programs, which cannot load cltap's library, reach the drivers that it hides.
//!
//! A name such as `libnvidia-opencl.so.1` stands for both builds of a driver, so registering it would
//! show the driver to 64-bit loaders too. Each driver is registered through an empty 32-bit library
//! that depends on it instead. `dlsym` finds the driver's functions through that, and a 64-bit loader
//! skips it as it does any 32-bit driver.

use std::ffi::OsString;
use std::path::Path;

use cltap_config::vendors::FOR_32_BIT;

use super::attach::icd_file;

/// The names and contents of the files for the vendors folder `folder`.
pub fn files(drivers: &[OsString], folder: &Path) -> Vec<(String, Vec<u8>)> {
    let mut files = Vec::new();
    for (index, driver) in drivers.iter().enumerate().filter(|_| cfg!(target_arch = "x86_64")) {
        let [library, registration] = ["so", "icd"].map(|end| format!("{FOR_32_BIT}{index}.{end}"));
        let names_library = icd_file(&folder.join(&library));
        files.push((library, library_that_needs(driver.as_encoded_bytes())));
        files.push((registration, names_library));
    }
    files
}

/// An ELF shared object for i386 with no code and no symbols.
fn library_that_needs(name: &[u8]) -> Vec<u8> {
    // Where its parts begin. The file's header has 52 bytes, and each segment's 32.
    const SEGMENTS: u32 = 52;
    const DYNAMIC: u32 = SEGMENTS + 3 * 32;
    const HASH: u32 = DYNAMIC + 7 * 8;
    const SYMBOLS: u32 = HASH + 16;
    const STRINGS: u32 = SYMBOLS + 16;
    const READ_WRITE: u32 = libc::PF_R | libc::PF_W;

    let strings = [b"\0", name, b"\0"].concat();
    let size = STRINGS + strings.len() as u32;
    let halves = |values: &[u16]| values.iter().flat_map(|v| v.to_le_bytes()).collect::<Vec<_>>();
    let words = |values: &[u32]| values.iter().flat_map(|v| v.to_le_bytes()).collect::<Vec<_>>();
    let segment = |kind, start, size, alignment| {
        words(&[kind, start, start, start, size, size, READ_WRITE, alignment])
    };
    [
        b"\x7fELF\x01\x01\x01\0\0\0\0\0\0\0\0\0".to_vec(), // 32 bits, little-endian, version 1
        halves(&[libc::ET_DYN, libc::EM_386]),
        words(&[1, 0, SEGMENTS, 0, 0]), // version, entry, segments, sections, flags
        halves(&[SEGMENTS as u16, 32, 3, 0, 0, 0]), // sizes and counts of the headers
        segment(libc::PT_LOAD, 0, size, 4096),
        segment(libc::PT_DYNAMIC, DYNAMIC, HASH - DYNAMIC, 4),
        // Without this, loading it would make the stack executable.
        segment(libc::PT_GNU_STACK, 0, 0, 16),
        words(&[1, 1]),                     // DT_NEEDED
        words(&[4, HASH]),                  // DT_HASH
        words(&[5, STRINGS]),               // DT_STRTAB
        words(&[6, SYMBOLS]),               // DT_SYMTAB
        words(&[10, strings.len() as u32]), // DT_STRSZ
        words(&[11, STRINGS - SYMBOLS]),    // DT_SYMENT
        words(&[0, 0]),                     // DT_NULL
        words(&[1, 1, 0, 0]),               // a hash table with one empty bucket
        words(&[0; 4]),                     // the null symbol
        strings,
    ]
    .concat()
}
