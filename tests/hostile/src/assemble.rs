//! Writes a file as `docs/trace-format.md` has it, with none of the writer's code or scruples.

use crate::{Anatomy, Item, Layer, What};

/// Fixed, so that a checkpoint can name it.
pub const FIRST_CHUNK: usize = 48 << 10;
const MAX_DATA: u32 = 1 << 20;

pub struct Chunk {
    pub thread: u32,
    pub start: u64,
    /// As it is in the file.
    pub stored: Vec<u8>,
    /// Its size before compression.
    pub size: usize,
}

fn number(out: &mut Vec<u8>, number: u64) {
    out.extend(postcard::to_slice(&number, &mut [0; 10]).unwrap().iter());
}

fn word(out: &mut Vec<u8>, word: u64) {
    out.push(129);
    out.extend(word.to_le_bytes());
}

fn bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    number(out, 2 + bytes.len() as u64);
    match bytes.try_into() {
        Ok(eight) => word(out, u64::from_le_bytes(eight)),
        Err(_) => out.extend(bytes),
    }
}

fn items(out: &mut Vec<u8>, all: &[Item]) {
    for item in all {
        match item {
            Item::Number(value) => number(out, *value),
            Item::Word(value) => word(out, *value),
            Item::Bytes(value) => bytes(out, value),
            Item::Text(value) => bytes(out, value.as_bytes()),
            Item::Fields(fields) => items(out, fields),
            Item::Tally(value) => out.extend(value.to_le_bytes()),
            Item::List(list) => {
                number(out, 2 + list.len() as u64);
                items(out, list);
            }
        }
    }
}

impl What {
    pub fn write(&self, out: &mut Vec<u8>, elapsed: u32) {
        number(out, if let What::Call(op, _) = self { *op } else { 3 });
        number(out, elapsed.into());
        match self {
            What::Call(_, body) => items(out, body),
            What::Note(note) => {
                let note = postcard::to_allocvec(note).unwrap();
                number(out, note.len() as u64);
                out.extend(note);
            }
        }
    }
}

impl Anatomy {
    /// The trace's file.
    pub fn assemble(&self) -> Vec<u8> {
        self.file_with(&self.chunks())
    }

    /// A chunk with this body, compressed if the trace is.
    pub fn chunk(&self, thread: u32, start: u64, body: &[u8]) -> Chunk {
        Chunk { thread, start, stored: self.store(body), size: body.len() }
    }

    /// A chunk for each run of one thread's records, and one for the data.
    pub fn chunks(&self) -> Vec<Chunk> {
        let (mut all, mut runs, mut time) = (Vec::new(), Vec::new(), 0);
        for run in self.records.chunk_by(|a, b| a.thread == b.thread) {
            let from = (all.len(), time);
            for record in run {
                record.what.write(&mut all, record.elapsed.max(1));
                time += u64::from(record.elapsed.max(1));
            }
            runs.push((run[0].thread.max(1), from.1, from.0..all.len()));
        }
        self.patch(Layer::Records, &mut all);
        let mut chunks: Vec<_> = runs
            .into_iter()
            .map(|(thread, start, run)| self.chunk(thread, start, &all[run]))
            .collect();
        if self.data_size > 0 {
            let mut data = self.data.clone();
            data.resize(self.data_size.min(MAX_DATA) as usize, 0);
            chunks.push(self.chunk(0, 0, &data));
        }
        chunks
    }

    /// The file with these chunks in place of its own.
    pub fn file_with(&self, chunks: &[Chunk]) -> Vec<u8> {
        let mut description = cltap_api::DESCRIPTION.as_bytes().to_vec();
        self.patch(Layer::Description, &mut description);
        let description = self.store(&description);
        let mut body = self.chain(chunks);
        let length = FIRST_CHUNK + body.len();
        if let Some(checkpoint) = &self.checkpoint {
            let mut plain = postcard::to_allocvec(checkpoint).unwrap();
            self.patch(Layer::Checkpoint, &mut plain);
            let frame = zstd::bulk::compress(&plain, 1).unwrap();
            body.extend([&(frame.len() as u32).to_le_bytes()[..], &frame].concat());
        }
        self.patch(Layer::Stored, &mut body);

        let mut words = [0; 24];
        let signature = u64::from_le_bytes(*b"\x89CLTAP\r\n");
        words[..5].copy_from_slice(&[signature, 1, self.is_packed.into(), 8, 1]);
        words[5..8].copy_from_slice(&[description.len(), FIRST_CHUNK, length].map(|n| n as u64));
        (words[12], words[15]) = (1_f64.to_bits(), self.ending);
        if self.checkpoint.is_some() {
            (words[16], words[17]) = (length as u64, 1);
        }
        let mut file = words.map(u64::to_le_bytes).as_flattened().to_vec();
        self.patch(Layer::Header, &mut file);
        file.extend(description);
        assert!(file.len() <= FIRST_CHUNK, "the description has outgrown FIRST_CHUNK");
        file.extend(vec![0; FIRST_CHUNK - file.len()]);
        for cut in self.patches.iter().filter(|patch| patch.layer == Layer::Cut) {
            body.truncate(cut.place as usize % body.len().max(1));
        }
        [file, body].concat()
    }

    fn chain(&self, chunks: &[Chunk]) -> Vec<u8> {
        let (mut headers, mut serial) = (Vec::new(), 0_u64);
        for Chunk { thread, start, stored, size } in chunks {
            serial += u64::from(*thread != 0);
            let (stored, size, mark) =
                (stored.len() as u32, *size as u32, u32::from_le_bytes(*b"CHNK"));
            headers.extend(
                [*thread, stored, 1, size, size, mark].map(u32::to_le_bytes).as_flattened(),
            );
            headers.extend([*start, serial, 0].map(u64::to_le_bytes).as_flattened());
        }
        self.patch(Layer::ChunkHeaders, &mut headers);
        let parts =
            headers.chunks(48).zip(chunks).flat_map(|(header, chunk)| [header, &chunk.stored]);
        parts.collect::<Vec<_>>().concat()
    }

    fn store(&self, bytes: &[u8]) -> Vec<u8> {
        if self.is_packed { zstd::bulk::compress(bytes, 1).unwrap() } else { bytes.into() }
    }

    fn patch(&self, layer: Layer, bytes: &mut [u8]) {
        for patch in self.patches.iter().filter(|patch| patch.layer == layer) {
            let place = patch.place as usize % bytes.len().max(1);
            bytes[place..].iter_mut().zip(&patch.bytes).for_each(|(old, new)| *old = *new);
        }
    }
}
