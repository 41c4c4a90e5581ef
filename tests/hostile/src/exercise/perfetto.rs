//! `export --format perfetto`, from the command's own files.

#[path = "../../../../src/cli/src/export/perfetto/events.rs"]
mod events;
#[path = "../../../../src/cli/src/export/perfetto/output.rs"]
mod output;
#[path = "../../../../src/cli/src/export/perfetto/sequence.rs"]
mod sequence;
#[path = "../../../../src/cli/src/export/perfetto/tracks.rs"]
mod tracks;
#[path = "../../../../src/cli/src/export/perfetto/wire.rs"]
mod wire;

use cltap_hazards::Checker;

use super::Specimen;

fn take_number(bytes: &mut &[u8]) -> u64 {
    let length = 1 + bytes.iter().position(|byte| byte & 0x80 == 0).expect("a number is cut off");
    let digits = bytes.split_off(..length).unwrap();
    digits.iter().rev().fold(0, |number, digit| number << 7 | u64::from(digit & 0x7f))
}

/// Takes a protocol buffer apart. Gives the fields that have a length, with their numbers.
fn fields(mut message: &[u8]) -> Vec<(u32, &[u8])> {
    let mut fields = Vec::new();
    while !message.is_empty() {
        let tag = take_number(&mut message);
        let length = match tag & 7 {
            0 => {
                take_number(&mut message);
                continue;
            }
            1 => 8,
            2 => take_number(&mut message) as usize,
            other => panic!("wire type {other}"),
        };
        let body = message.split_off(..length).expect("a field is cut off");
        fields.extend((tag & 7 == 2).then_some(((tag >> 3) as u32, body)));
    }
    fields
}

/// Gives the number of packets, which must all be well formed.
pub fn perfetto(specimen: &Specimen) -> usize {
    let Ok(reader) = specimen.reader() else { return 0 };
    let report = Checker::reading(reader.clone(), &[]).finish(|_| {});
    let file = tempfile::NamedTempFile::new().unwrap();
    let output = output::Output::new(file.reopen().unwrap());
    let tracks = tracks::Tracks::new(sequence::Sequence::new(0, 1, 0), 1);
    _ = cltap_stats::read_timeline(
        reader,
        &mut events::Events::new(tracks, report, &output, |_| {}),
    );
    output.finish().unwrap();

    let bytes = std::fs::read(file.path()).unwrap();
    let packets = fields(&bytes);
    for &(number, packet) in &packets {
        assert_eq!(number, wire::trace::PACKET);
        fields(packet).into_iter().for_each(|(_, message)| _ = fields(message));
    }
    packets.len()
}
