//! Tells a live object from a freed one, which may look just the same.

use windows_sys::Win32::System::Memory::*;

/// `PROCESS_HEAP_ENTRY_BUSY`, and the flags of entries that are no blocks.
const BUSY: u16 = 4;
const REGION_OR_UNCOMMITTED: u16 = 3;
/// The heap is locked for the walk, so it must not be long.
const MAX_BLOCKS: usize = 200_000;
/// An interface lies near the start of its object. Further on, a newer block has covered the place.
const MAX_OFFSET: usize = 512;

/// Whether `address` is near the start of a block of the process's heap that is in use. `None` if
/// it is not in that heap, or if finding out would take long.
pub fn is_allocated(address: usize) -> Option<bool> {
    let (mut entry, mut found) = (PROCESS_HEAP_ENTRY::default(), None);
    // SAFETY: this heap lasts, and is locked while it is walked. Nothing here allocates.
    unsafe {
        let heap = Some(GetProcessHeap()).filter(|&heap| HeapLock(heap) != 0)?;
        for _ in 0..MAX_BLOCKS {
            if HeapWalk(heap, &mut entry) == 0 {
                break;
            }
            // A free block's links take the place of its first bytes, and are left out of it.
            let is_busy = entry.wFlags & BUSY != 0;
            let lead = if is_busy { 0 } else { entry.cbOverhead.into() };
            let offset = address.wrapping_sub(entry.lpData as usize).wrapping_add(lead);
            if entry.wFlags & REGION_OR_UNCOMMITTED == 0 && offset < entry.cbData as usize + lead {
                found = Some(is_busy && offset <= MAX_OFFSET);
                break;
            }
        }
        HeapUnlock(heap);
    }
    found
}
