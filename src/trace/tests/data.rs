//! Captured bytes come back as they were stored, from every state of the file.

use cltap_trace::{Content, Data, Error, Note, Reader, Sink, Store, Stream, Trace};

fn sink(path: &std::path::Path, max_size: u64) -> &'static Sink {
    Box::leak(Box::new(Sink::create(path, max_size, Box::new(|_, _| {})).unwrap()))
}

#[test]
fn contents_come_back_and_equal_ones_take_no_room() {
    let folder = tempfile::tempdir().unwrap();
    let (live, path) = (folder.path().join("live"), folder.path().join("ended"));
    let (sink, mut random) = (sink(&live, 1 << 30), fastrand::Rng::with_seed(5));
    let (store, mut stream) = (Store::new(sink), Stream::new(sink, 1));
    let mut stored = Vec::new();
    for size in [0, 1, 4064, 70_000, Content::PIECE, 3 * Content::PIECE + 5, 9] {
        let mut bytes = vec![0; size];
        random.fill(&mut bytes);
        stored.push((store.put(&bytes).unwrap(), bytes));
        (0..2000).for_each(|_| stream.note(&Note::Overdue));
    }
    let size = std::fs::metadata(&live).unwrap().len();
    stored.iter().for_each(|(content, bytes)| assert_eq!(&store.put(bytes).unwrap(), content));
    assert_eq!(std::fs::copy(&live, &path).unwrap(), size);

    for packed in [false, true] {
        if packed {
            cltap_trace::pack(&path).unwrap();
        }
        let data = Data::open(&path).unwrap();
        for (content, bytes) in &stored {
            assert_eq!(&data.bytes(content, u64::MAX).unwrap(), bytes);
            let skip = random.usize(..=bytes.len());
            let mut part = vec![0; random.usize(..=bytes.len() - skip)];
            data.read(content, skip as u64, &mut part).unwrap();
            assert_eq!(part, bytes[skip..][..part.len()]);
        }
        assert!(matches!(data.read(&stored[1].0, 0, &mut [0; 2]), Err(Error::MissingData)));
        let mut reader = Reader::new(Trace::open(&path).unwrap()).unwrap();
        assert_eq!(std::iter::from_fn(|| reader.advance().unwrap()).count(), 2000 * stored.len());
    }
}

#[test]
fn the_size_limit_stops_recording() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("trace");
    let (sink, mut bytes) = (sink(&path, 1 << 20), vec![0; 2 << 20]);
    fastrand::Rng::with_seed(6).fill(&mut bytes);
    assert_eq!(Store::new(sink).put(&bytes), None);
    assert!(sink.is_stopped() && std::fs::metadata(&path).unwrap().len() <= 1 << 20);
}
