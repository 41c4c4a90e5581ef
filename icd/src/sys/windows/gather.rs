//! Copies from memory that may be gone, without faulting.

use std::ops::Range;

use windows_sys::Win32::System::Diagnostics::Debug::ReadProcessMemory;
use windows_sys::Win32::System::Memory::PAGE_GUARD;
use windows_sys::Win32::System::Threading::GetCurrentProcess;

use super::pages::{READABLE, committed};

/// Copies `pieces`, each an address and a length, one after another into `into`. Gives whether
/// they filled it exactly, which they do not if one of them cannot be read.
pub fn gather(pieces: impl IntoIterator<Item = (u64, usize)>, mut into: &mut [u8]) -> bool {
    let mut readable = 0..0;
    let copy = |(address, length): (u64, usize)| {
        let start = usize::try_from(address).ok()?;
        let (piece, part) = (start..start.checked_add(length)?, into.split_off_mut(..length)?);
        // Even an exception that is handled stops a debugger and reaches the program's own
        // vectored handlers, so the quick way is only for memory that was there a moment ago.
        if !holds(&readable, &piece) {
            let plain = |&(_, how): &(_, u32)| how & READABLE != 0 && how & PAGE_GUARD == 0;
            readable = committed(start).filter(plain).unwrap_or_default().0;
        }
        let quick = holds(&readable, &piece) && copy_unless_it_faults(start, part);
        (length == 0 || quick || copy_in_the_kernel(start, part)).then_some(())
    };
    pieces.into_iter().try_for_each(copy).is_some() && into.is_empty()
}

pub fn can_gather() -> bool {
    true
}

fn holds(outer: &Range<usize>, inner: &Range<usize>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

fn copy_in_the_kernel(from: usize, into: &mut [u8]) -> bool {
    let (target, length) = (into.as_mut_ptr().cast(), into.len());
    // SAFETY: the kernel checks the source, and writes only to `into`.
    unsafe { ReadProcessMemory(GetCurrentProcess(), from as _, target, length, &mut 0) != 0 }
}

/// Handlers of 32-bit code must be on a list that only Microsoft's linker makes.
#[cfg(not(target_arch = "x86_64"))]
fn copy_unless_it_faults(_: usize, _: &mut [u8]) -> bool {
    false
}

#[cfg(target_arch = "x86_64")]
use guarded::copy_unless_it_faults;

/// What `__try { memcpy } __except` is in C.
#[cfg(target_arch = "x86_64")]
mod guarded {
    use windows_sys::Win32::System::Diagnostics::Debug::CONTEXT;
    use windows_sys::Win32::System::Kernel::ExceptionContinueExecution;

    std::arch::global_asm!(
        ".text",
        ".globl cltap_guarded_copy",
        ".seh_proc cltap_guarded_copy",
        "cltap_guarded_copy:",
        ".seh_handler {give_up}, @except",
        ".seh_endprologue",
        "nop",
        "rep movsb",
        "mov rax, rcx",
        "ret",
        ".seh_endproc",
        give_up = sym give_up,
    );

    // This convention puts the arguments where the instruction needs them.
    unsafe extern "sysv64" {
        /// Gives how many bytes are left.
        fn cltap_guarded_copy(into: *mut u8, from: usize, unused: usize, length: usize) -> usize;
    }

    /// Goes on after the copy's instruction, which is two bytes long.
    unsafe extern "system" fn give_up(_: usize, _: usize, context: *mut CONTEXT, _: usize) -> i32 {
        // SAFETY: the system passes the registers at the fault.
        unsafe { (*context).Rip += 2 };
        ExceptionContinueExecution
    }

    pub fn copy_unless_it_faults(from: usize, into: &mut [u8]) -> bool {
        // SAFETY: it writes only to `into`.
        unsafe { cltap_guarded_copy(into.as_mut_ptr(), from, 0, into.len()) == 0 }
    }

    #[test]
    fn a_fault_ends_the_copy_and_not_the_process() {
        assert!(!copy_unless_it_faults(0x5000, &mut [0; 8]));
    }
}
