//! Protocol buffers, written straight into a buffer, and the numbers of Perfetto's schema
//! (`protos/perfetto/trace/perfetto_trace.proto`).

pub mod trace {
    pub const PACKET: u32 = 1;
}

pub mod packet {
    pub const TIMESTAMP: u32 = 8;
    pub const SEQUENCE_ID: u32 = 10;
    pub const TRACK_EVENT: u32 = 11;
    pub const INTERNED_DATA: u32 = 12;
    pub const SEQUENCE_FLAGS: u32 = 13;
    pub const TRACK_DESCRIPTOR: u32 = 60;

    pub const STATE_CLEARED: u64 = 1;
    pub const NEEDS_STATE: u64 = 2;
}

pub mod interned {
    pub const EVENT_NAMES: u32 = 2;
    pub const ANNOTATION_NAMES: u32 = 3;
    // Of either's entries.
    pub const IID: u32 = 1;
    pub const NAME: u32 = 2;
}

pub mod track {
    pub const UUID: u32 = 1;
    pub const NAME: u32 = 2;
    pub const PROCESS: u32 = 3;
    pub const THREAD: u32 = 4;
    pub const PARENT_UUID: u32 = 5;
    pub const COUNTER: u32 = 8;
    // Of the process, thread and counter descriptors.
    pub const PID: u32 = 1;
    pub const CMDLINE: u32 = 2;
    pub const PROCESS_NAME: u32 = 6;
    pub const TID: u32 = 2;
    pub const THREAD_NAME: u32 = 5;
    pub const UNIT: u32 = 3;

    pub const UNIT_BYTES: u64 = 3;
}

pub mod event {
    pub const ANNOTATIONS: u32 = 4;
    pub const TYPE: u32 = 9;
    pub const NAME_IID: u32 = 10;
    pub const TRACK_UUID: u32 = 11;
    pub const NAME: u32 = 23;
    pub const COUNTER_VALUE: u32 = 30;
    pub const FLOW_IDS: u32 = 47;
    pub const TERMINATING_FLOW_IDS: u32 = 48;

    pub const BEGIN: u64 = 1;
    pub const END: u64 = 2;
    pub const INSTANT: u64 = 3;
    pub const COUNTER: u64 = 4;
}

pub mod annotation {
    pub const NAME_IID: u32 = 1;
    pub const UINT: u32 = 3;
    pub const STRING: u32 = 6;
}

#[derive(Default)]
pub struct Wire(pub Vec<u8>);

impl Wire {
    #[inline(always)]
    fn varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
    }

    #[inline(always)]
    fn key(&mut self, field: u32, wire_type: u32) {
        self.varint((field << 3 | wire_type).into());
    }

    #[inline(always)]
    pub fn number(&mut self, field: u32, value: u64) {
        self.key(field, 0);
        self.varint(value);
    }

    #[inline(always)]
    pub fn fixed64(&mut self, field: u32, value: u64) {
        self.key(field, 1);
        self.0.extend_from_slice(&value.to_le_bytes());
    }

    pub fn text(&mut self, field: u32, text: &str) {
        self.message(field, |wire| wire.0.extend_from_slice(text.as_bytes()));
    }

    #[inline(always)]
    pub fn message(&mut self, field: u32, body: impl FnOnce(&mut Wire)) {
        self.key(field, 2);
        let length_at = self.0.len();
        self.0.push(0);
        body(self);
        match self.0.len() - length_at - 1 {
            length @ ..0x80 => self.0[length_at] = length as u8,
            length => self.widen(length_at, length),
        }
    }

    #[cold]
    fn widen(&mut self, length_at: usize, length: usize) {
        let mut encoded = Wire::default();
        encoded.varint(length as u64);
        self.0.splice(length_at..=length_at, encoded.0);
    }
}
