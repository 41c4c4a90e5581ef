//! Tells a live object from a freed one, which may look just the same.

use windows_sys::Win32::System::Memory::*;
use windows_sys::Win32::System::SystemServices::*;

/// The heap is locked for the walk, so it must not be long.
const MAX_BLOCKS: usize = 200_000;
/// An interface lies near the start of its object. Further on, a newer block has covered the place.
const MAX_OFFSET: usize = 512;

/// Whether `address` is near the start of a block of the process's heap that is in use. `None` if
/// it is not in that heap, or if finding out would take long.
pub fn is_allocated(address: usize) -> Option<bool> {
    let mut entry = PROCESS_HEAP_ENTRY::default();
    let mut verdict = None;
    // SAFETY: this heap lasts, and is locked while it is walked. Nothing here allocates.
    unsafe {
        let heap = GetProcessHeap();
        if HeapLock(heap) == 0 {
            return None;
        }
        for _ in 0..MAX_BLOCKS {
            if verdict.is_some() || HeapWalk(heap, &mut entry) == 0 {
                break;
            }
            verdict = is_allocated_in(&entry, address);
        }
        HeapUnlock(heap);
    }
    verdict
}

/// `None` unless the entry is a block that covers `address`.
fn is_allocated_in(entry: &PROCESS_HEAP_ENTRY, address: usize) -> Option<bool> {
    let flags = u32::from(entry.wFlags);
    let is_block = flags & (PROCESS_HEAP_REGION | PROCESS_HEAP_UNCOMMITTED_RANGE) == 0;
    let is_busy = flags & PROCESS_HEAP_ENTRY_BUSY != 0;
    // A free block's links take the place of its first bytes, and are left out of it.
    let links = if is_busy { 0 } else { usize::from(entry.cbOverhead) };
    let start = entry.lpData.addr().wrapping_sub(links);
    let offset = address.checked_sub(start)?;
    let is_covered = is_block && offset < links + entry.cbData as usize;
    is_covered.then_some(is_busy && offset <= MAX_OFFSET)
}
