//! What `__try { memcpy } __except` is in C.

use std::arch::global_asm;

use windows_sys::Win32::System::Diagnostics::Debug::CONTEXT;
use windows_sys::Win32::System::Kernel::ExceptionContinueExecution;

#[cfg(target_arch = "x86_64")]
global_asm!(
    ".text",
    ".globl cltap_guarded_copy",
    ".seh_proc cltap_guarded_copy",
    "cltap_guarded_copy:",
    ".seh_handler {give_up}, @except",
    "push rdi; .seh_pushreg rdi",
    "push rsi; .seh_pushreg rsi",
    ".seh_endprologue",
    "mov rdi, rcx; mov rsi, rdx; mov rcx, r8",
    "rep movsb",
    "mov rax, rcx",
    "pop rsi; pop rdi; ret",
    ".seh_endproc",
    give_up = sym give_up,
);

// Here handlers are a list on the stack, whose head is at `fs:0`.
#[cfg(target_arch = "x86")]
global_asm!(
    ".text",
    ".globl _cltap_guarded_copy",
    "_cltap_guarded_copy:",
    "push edi; push esi",
    "mov edi, [esp + 12]; mov esi, [esp + 16]; mov ecx, [esp + 20]",
    "mov eax, offset {give_up}; push eax; push dword ptr fs:[0]; mov fs:[0], esp",
    "rep movsb",
    "mov eax, ecx",
    "pop dword ptr fs:[0]; pop ecx",
    "pop esi; pop edi; ret",
    give_up = sym give_up,
);
// Microsoft's linker lets only listed handlers run.
#[cfg(all(target_arch = "x86", target_env = "msvc"))]
global_asm!(".safeseh {give_up}", give_up = sym give_up);

unsafe extern "C" {
    /// Gives how many bytes are left.
    fn cltap_guarded_copy(into: *mut u8, from: usize, length: usize) -> usize;
}

/// Goes on after `rep movsb`, which is two bytes long.
unsafe extern "C" fn give_up(_: usize, _: usize, context: *mut CONTEXT, _: usize) -> i32 {
    // SAFETY: the system passes the registers at the fault.
    let registers = unsafe { &mut *context };
    #[cfg(target_arch = "x86_64")]
    let next = &mut registers.Rip;
    #[cfg(target_arch = "x86")]
    let next = &mut registers.Eip;
    *next += 2;
    ExceptionContinueExecution
}

pub fn copy_unless_it_faults(from: usize, into: &mut [u8]) -> bool {
    // SAFETY: it writes only to `into`.
    unsafe { cltap_guarded_copy(into.as_mut_ptr(), from, into.len()) == 0 }
}

#[test]
fn a_fault_ends_the_copy_and_not_the_process() {
    let mut copy = [0; 4];
    assert!(!copy_unless_it_faults(0x5000, &mut copy));
    assert!(copy_unless_it_faults(b"text".as_ptr() as usize, &mut copy) && copy == *b"text");
}
