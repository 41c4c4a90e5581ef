//! Lays a call's values out in memory, as their description says.

use std::sync::atomic::{AtomicBool, Ordering};

use cltap_api::{Content, Element, Type, builtin};
use smallvec::SmallVec;

use super::Stopped;
use super::machine::Machine;
use crate::plan::Value;

const POINTER: usize = size_of::<usize>();
/// Zeros after everything: terminators, and the fourth number that a mipmap's origin has.
const SLACK_WORDS: usize = 2;
const MAX_CODE_BYTES: u64 = 2 << 30;

/// What a call's pointers point to.
#[derive(Default)]
pub struct Arena {
    buffers: SmallVec<[Vec<u64>; 6]>,
    /// Set by the call's callback.
    pub signal: Option<&'static AtomicBool>,
}

impl Arena {
    pub fn room(&mut self, bytes: usize) -> u64 {
        let mut buffer = vec![0_u64; bytes.div_ceil(8) + SLACK_WORDS];
        let address = buffer.as_mut_ptr() as u64;
        self.buffers.push(buffer);
        address
    }

    fn copy(&mut self, bytes: &[u8]) -> u64 {
        let address = self.room(bytes.len());
        // SAFETY: the room has just been made.
        unsafe { (address as *mut u8).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        address
    }

    /// The number of `width` bytes at `index` of the room at `address`; 0 if there is none.
    pub fn item(&self, address: u64, index: usize, width: usize) -> u64 {
        let buffer = self.buffers.iter().find(|buffer| buffer.as_ptr() as u64 == address);
        let word = buffer.and_then(|buffer| buffer.get(index * width / 8)).copied().unwrap_or(0);
        if width == 8 { word } else { word >> (index % 2 * 32) & 0xffff_ffff }
    }
}

fn callback(id: u16) -> u64 {
    fn signal(user_data: *const AtomicBool) {
        // SAFETY: it is null, or the leaked flag that was given with the callback.
        unsafe { user_data.as_ref() }.inspect(|flag| flag.store(true, Ordering::Release));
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
    match builtin().functions[usize::from(id)].params.len() {
        2 => two as *const () as u64,
        3 => three as *const () as u64,
        _ => four as *const () as u64,
    }
}

impl Machine {
    /// The word that stands for `value` in a call, an array or a struct.
    pub(super) fn word(&mut self, ty: Type, value: &Value, arena: &mut Arena) -> Stopped<u64> {
        Ok(match value {
            Value::Null => 0,
            Value::Number(number) => *number,
            Value::Object(id) => self.objects.get(*id).unwrap_or(0),
            Value::Platform => self.driver.platform,
            Value::Device => self.driver.device,
            Value::Place(place) => self.host.address(*place)?,
            Value::Bytes(bytes) if matches!(ty, Type::Bytes(Content::Raw, _)) => arena.copy(bytes),
            Value::Bytes(bytes) => {
                let mut bytes = SmallVec::<[u8; 64]>::from_slice(bytes);
                self.host.relocate(&mut bytes);
                arena.copy(&bytes)
            }
            Value::Text(text) => arena.copy(text),
            Value::Code(content) => arena
                .copy(&self.host.data.bytes(content, MAX_CODE_BYTES).map_err(|e| e.to_string())?),
            Value::List(items) => {
                let bytes = self.lay_out(ty, items, arena)?;
                arena.copy(&bytes)
            }
            Value::Room(bytes) => arena.room(*bytes as usize),
            Value::Made { room, .. } => arena.room(*room as usize * POINTER),
            Value::Callback => {
                arena.signal = Some(Box::leak(Box::default()));
                if let Type::Callback(id) = ty { callback(id) } else { 0 }
            }
            // Without a callback, it is there to be refused.
            Value::UserData => arena.signal.map_or(1, |flag| std::ptr::from_ref(flag) as u64),
        })
    }

    fn lay_out(
        &mut self,
        ty: Type,
        items: &[Value],
        arena: &mut Arena,
    ) -> Stopped<SmallVec<[u8; 128]>> {
        let mut bytes = SmallVec::new();
        let put = |bytes: &mut SmallVec<_>, word: u64, width| {
            bytes.extend_from_slice(&word.to_le_bytes()[..width]);
        };
        for item in items {
            match (ty, item) {
                (Type::Array(Element::Struct(index), _), Value::List(values)) => {
                    let description = &builtin().structs[usize::from(index)];
                    let (start, layout) = (bytes.len(), description.layout());
                    for ((field, value), offset) in
                        description.fields.iter().zip(values).zip(layout.offsets)
                    {
                        bytes.resize(start + offset, 0);
                        put(
                            &mut bytes,
                            self.word(field.shape.ty, value, arena)?,
                            field.shape.width(POINTER),
                        );
                    }
                    bytes.resize(start + layout.size, 0);
                }
                (Type::Array(Element::StructPointer(index), count), _) => {
                    let pointee = Type::Array(Element::Struct(index), count);
                    put(&mut bytes, self.word(pointee, item, arena)?, POINTER);
                }
                (Type::Array(Element::Scalar(scalar), _) | Type::Properties(scalar), _) => {
                    put(&mut bytes, self.word(ty, item, arena)?, scalar.width(POINTER));
                }
                _ => put(&mut bytes, self.word(ty, item, arena)?, POINTER),
            }
        }
        Ok(bytes)
    }
}
