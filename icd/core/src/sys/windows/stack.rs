//! Unwinds the calling thread's stack.

use crate::sys::Frame;

/// Visits frames from the innermost on, while `visit` gives true.
#[cfg(target_arch = "x86_64")]
pub fn walk_stack(mut visit: impl FnMut(Frame) -> bool) {
    use windows_sys::Win32::System::Diagnostics::Debug::RtlLookupFunctionEntry;
    let visit = |frame: &backtrace::Frame| {
        let (address, mut base) = (frame.ip() as usize, 0);
        // SAFETY: the entry is null or in the module of a function that is running.
        let entry = unsafe {
            RtlLookupFunctionEntry(address as u64, &mut base, std::ptr::null_mut()).as_ref()
        };
        let function = entry.map_or(address, |entry| base as usize + entry.BeginAddress as usize);
        visit(Frame { address, top: frame.sp() as usize, function })
    };
    // SAFETY: on x86-64 it uses only the system's unwinder, which is thread-safe.
    unsafe { backtrace::trace_unsynchronized(visit) };
}

#[cfg(target_arch = "x86")]
pub use frame_pointers::walk_stack;

/// 32-bit code has no unwind tables, and DbgHelp is neither quick nor thread-safe.
#[cfg(target_arch = "x86")]
mod frame_pointers {
    use windows_sys::Win32::System::Threading::GetCurrentThreadStackLimits;

    use super::Frame;
    use crate::sys::{Module, gather, own_range};

    /// A loader's function keeps little on the stack but the arguments that it passes on.
    const LOADER_FRAME_BYTES: usize = 256;

    /// Visits frames from the innermost on, while `visit` gives true.
    #[inline(never)]
    pub fn walk_stack(mut visit: impl FnMut(Frame) -> bool) {
        let (mut frame, mut end): (usize, usize);
        // SAFETY: these only read a register and the thread's own record.
        unsafe {
            std::arch::asm!("mov {}, ebp", out(reg) frame, options(nomem, nostack));
            end = 0;
            GetCurrentThreadStackLimits(&mut 0, &mut end);
        }
        // SAFETY: every use is between this frame and the stack's end.
        let word = |slot: usize| unsafe { (slot as *const usize).read_volatile() };
        let mut slot = frame + 4;
        frame = word(frame);
        while visit(Frame { address: word(slot), top: slot + 4, function: start_of(word(slot)) }) {
            // The frame pointer of a function that keeps none is still its caller's.
            let in_loader = !own_range().contains(&word(slot))
                && Module::at(word(slot)).is_some_and(|module| module.is_named_like_a_loader());
            let near = (slot + 4..end.min(slot + LOADER_FRAME_BYTES)).step_by(4);
            let found = near.filter(|_| in_loader).find(|&slot| follows_a_call(word(slot)));
            let is_linked = frame % 4 == 0 && (slot..end.saturating_sub(7)).contains(&frame);
            match found {
                Some(found) if !is_linked || found < frame => slot = found,
                _ if is_linked => (slot, frame) = (frame + 4, word(frame)),
                _ => break,
            }
        }
    }

    fn follows_a_call(address: usize) -> bool {
        let mut code = [0; 6];
        let is_indirect = |code: &[u8]| code[0] == 0xFF && code[1] & 0x38 == 0x10;
        !own_range().contains(&address)
            && Module::at(address).is_some()
            && gather([(address as u64 - 6, 6)], &mut code)
            && (code[1] == 0xE8 || [0, 3, 4].into_iter().any(|at| is_indirect(&code[at..])))
    }

    /// Finds only a small function that begins with `push ebp; mov ebp, esp`, as ours do.
    fn start_of(address: usize) -> usize {
        let (mut code, first) = ([0; 256], address.saturating_sub(256).next_multiple_of(16));
        let code = &mut code[..address.saturating_sub(first)];
        let read = gather([(first as u64, code.len())], code);
        let prologue =
            code.chunks(16).rposition(|line| read && line.starts_with(&[0x55, 0x89, 0xE5]));
        prologue.map_or(address, |line| first + 16 * line)
    }
}
