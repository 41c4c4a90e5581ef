//! Fills in the blanks of a call that has been laid out.

use std::ffi::{CStr, c_char};
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};

use cltap_api::{Role, builtin};

use super::Stopped;
use super::layout::{Blank, Laid};
use super::machine::Machine;
use super::prepared::Prepared;
use crate::plan::SyncPoints;

const POINTER: usize = size_of::<usize>();
const MAX_CODE_BYTES: u64 = 2 << 30;

fn callback(id: u16) -> u64 {
    fn signal(user_data: *const AtomicBool) {
        // SAFETY: it is null, or the leaked flag that was given with the callback.
        if let Some(flag) = unsafe { user_data.as_ref() } {
            flag.store(true, Ordering::Release);
        }
    }
    extern "system" fn two(_: usize, user_data: *const AtomicBool) {
        signal(user_data);
    }
    extern "system" fn three(_: usize, _: usize, user_data: *const AtomicBool) {
        signal(user_data);
    }
    extern "system" fn four(_: usize, _: usize, _: usize, user_data: *const AtomicBool) {
        signal(user_data);
    }
    extern "system" fn tell(message: *const c_char, _: usize, _: usize, _: usize) {
        if !message.is_null() {
            // SAFETY: the driver gives a string.
            let message = unsafe { CStr::from_ptr(message) }.to_string_lossy();
            _ = writeln!(std::io::stderr(), "{message}");
        }
    }
    match builtin().functions[usize::from(id)].params.len() {
        _ if usize::from(id) == cltap_api::id::context_notify => tell as *const () as u64,
        2 => two as *const () as u64,
        3 => three as *const () as u64,
        _ => four as *const () as u64,
    }
}

impl Machine {
    /// Whether earlier calls have made all that it names.
    #[inline(always)]
    pub(super) fn is_possible(&self, laid: &Laid) -> bool {
        let mut stores = laid.whole.iter().flat_map(|call| &call.stores);
        stores.all(|store| self.host.has(store.0.base))
            && self.steps.layouts.blanks[laid.blanks.clone()].iter().all(|blank| match blank.1 {
                Blank::Object(id) => self.objects.get(id).is_some(),
                Blank::Place(place) => self.host.has(place.base),
                _ => true,
            })
    }

    /// A number that no call gave stays, for the driver to refuse.
    pub(super) fn translate_sync_points(&self, points: &SyncPoints, call: &mut Prepared) {
        let given = |&recorded: &u64| {
            let known = self.objects.sync_points.get(&(points.command_buffer, recorded));
            known.copied().unwrap_or(recorded as u32).to_ne_bytes()
        };
        let list: Vec<u8> = points.awaited.iter().flat_map(given).collect();
        if let Some(param) =
            call.function.param("sync_point_wait_list").filter(|_| !list.is_empty())
        {
            call.args[param] = call.arena.copy(&list) as u64;
        }
    }

    #[inline(always)]
    pub(super) fn fill_in(&mut self, laid: &Laid, call: &mut Prepared) -> Stopped<()> {
        let layouts = &self.steps.layouts;
        let count = laid.function.params.len();
        let start = call.arena.copy(&layouts.bytes[laid.bytes.clone()]);
        // SAFETY: the copy is this long, and lasts as long as the call.
        let bytes = unsafe { std::slice::from_raw_parts_mut(start, laid.bytes.len()) };
        let mut output = (0, 0);
        for &(at, ref blank) in &layouts.blanks[laid.blanks.clone()] {
            let word = match *blank {
                Blank::Object(id) => self.objects.get(id).unwrap_or(0),
                Blank::Platform => self.driver.platform,
                Blank::Device => self.driver.device,
                Blank::Place(place) => {
                    if at < count * 8 && laid.function.role != Role::Unmap {
                        self.host.check_pitches(place.base)?;
                    }
                    self.host.address(place)?
                }
                Blank::Pointer(offset) => start as u64 + offset as u64,
                Blank::Data(length) => {
                    self.host.relocate(&mut bytes[at..][..length]);
                    continue;
                }
                Blank::Code(ref content) => {
                    let code = self.host.data.bytes(content, MAX_CODE_BYTES);
                    call.arena.copy(&code.map_err(|error| error.to_string())?) as u64
                }
                Blank::Room(size) => {
                    output = (call.arena.room(size), 0);
                    output.0
                }
                Blank::Made(id) => {
                    call.made.push((id, output.0, output.1));
                    output.1 += 1;
                    continue;
                }
                Blank::Callback(id) => {
                    call.signal = Some(Box::leak(Box::default()));
                    callback(id)
                }
                // Without a callback, it is there to be refused.
                Blank::UserData => call.signal.map_or(1, |flag| std::ptr::from_ref(flag) as u64),
            };
            bytes[at..][..POINTER].copy_from_slice(&(word as usize).to_le_bytes());
        }
        for (arg, word) in call.args.iter_mut().zip(&bytes.as_chunks().0[..count]) {
            *arg = u64::from_le_bytes(*word);
        }
        Ok(())
    }
}
