//! Tells when the program calls a function that cltap does not know.
//!
//! Many programs look up all that a vendor might have, and call little of it. Only a call has effects
//! that the trace lacks. With no signature to go by, the stand-in is a few instructions that leave
//! every argument where it is, and jump on.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use cltap_core::call::{Call, log};
use cltap_core::state::MAY_HAVE_UNKNOWN_OBJECTS;
use cltap_trace::Note;

use super::hooks;

struct Unknown {
    target: usize,
    name: String,
    /// The address of the state of the process that has noted a call. A forked child has another.
    noted_in: AtomicUsize,
}

/// Each has the stand-in of the same position.
static UNKNOWN: [OnceLock<Unknown>; STAND_INS.len()] = [const { OnceLock::new() }; STAND_INS.len()];

/// Makes a lookup that has found an unknown function give a stand-in, if one is left.
pub fn hand_out_stand_in(call: &mut Call<'_>, name: &[u8]) {
    // These are for loaders, and make no objects.
    if !name.starts_with(b"clIcd") {
        let Some(stand_in) = stand_in_for(call.returned() as usize, name) else {
            return MAY_HAVE_UNKNOWN_OBJECTS.store(true, Ordering::Relaxed);
        };
        // SAFETY: the stand-in jumps to the function that was found.
        unsafe { call.answer_with(Ok(stand_in as u64)) };
    }
    call.note(&Note::UnknownFunctionWatched);
}

fn stand_in_for(target: usize, name: &[u8]) -> Option<usize> {
    let new = || Unknown {
        target,
        name: String::from_utf8_lossy(name).into(),
        noted_in: AtomicUsize::new(0),
    };
    let mut pairs = STAND_INS.iter().map(|&stand_in| stand_in as usize).zip(&UNKNOWN);
    let found = pairs.find(|(stand_in, unknown)| {
        *stand_in == target || unknown.get_or_init(new).target == target
    });
    found.map(|(stand_in, _)| stand_in)
}

/// Notes the first call of the function at this position, and gives where the call goes.
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code, reason = "there are no stand-ins"))]
fn called(position: usize) -> Option<usize> {
    let unknown = UNKNOWN.get(position)?.get()?;
    MAY_HAVE_UNKNOWN_OBJECTS.store(true, Ordering::Relaxed);
    if let Some(thread) = hooks::current_thread() {
        let process = std::ptr::from_ref(thread.process) as usize;
        if unknown.noted_in.load(Ordering::Acquire) != process {
            log::guard_rare(|| {
                thread.note(&Note::UnknownFunctionCalled { name: unknown.name.clone() })
            });
            unknown.noted_in.store(process, Ordering::Release);
        }
    }
    Some(unknown.target)
}

#[cfg(not(target_arch = "x86_64"))]
const STAND_INS: &[unsafe extern "C" fn()] = &[];
#[cfg(target_arch = "x86_64")]
use x86_64::STAND_INS;

#[cfg(target_arch = "x86_64")]
mod x86_64 {
    use std::arch::naked_asm;

    macro_rules! stand_ins {
        ($($position:literal)*) => { &[$(stand_in::<$position>),*] };
    }

    pub const STAND_INS: &[unsafe extern "C" fn()] = stand_ins!(
        0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31
        32 33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61 62 63
    );

    /// No calling convention passes anything in `r11`.
    #[unsafe(naked)]
    unsafe extern "C" fn stand_in<const POSITION: usize>() {
        naked_asm!("mov r11d, {}", "jmp {}", const POSITION, sym note_and_jump)
    }

    /// Saves each register that Linux or Windows passes arguments in, and that `called` may change.
    #[unsafe(naked)]
    unsafe extern "C" fn note_and_jump() {
        naked_asm!(
            "push rax", "push rcx", "push rdx", "push r8", "push r9",
            // 32 bytes that are the callee's, and six vectors. The stack is aligned again.
            "sub rsp, 128",
            "movaps [rsp + 32], xmm0", "movaps [rsp + 48], xmm1", "movaps [rsp + 64], xmm2",
            "movaps [rsp + 80], xmm3", "movaps [rsp + 96], xmm4", "movaps [rsp + 112], xmm5",
            "mov rcx, r11",
            "call {}",
            "mov r11, rax",
            "movaps xmm0, [rsp + 32]", "movaps xmm1, [rsp + 48]", "movaps xmm2, [rsp + 64]",
            "movaps xmm3, [rsp + 80]", "movaps xmm4, [rsp + 96]", "movaps xmm5, [rsp + 112]",
            "add rsp, 128",
            "pop r9", "pop r8", "pop rdx", "pop rcx", "pop rax",
            "jmp r11",
            sym called,
        )
    }

    /// Windows's convention on any system, because it keeps `rdi`, `rsi` and the other vectors.
    extern "win64" fn called(position: usize) -> usize {
        super::called(position).expect("a stand-in is handed out after its function is set")
    }
}
