//! Compressing ahead changes nothing in the packed file.

use std::fs;

use cltap_trace::{HeadStart, Note, Packed, Sink, Stream, Trace};

#[test]
fn a_packed_trace_is_the_same_with_a_head_start() {
    let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(11));
    let live = folder.path().join("live");
    let sink = &*Box::leak(Box::new(Sink::create(&live, 1 << 30, Box::new(|_, _| {})).unwrap()));
    let mut streams = [1, 2, 3].map(|thread| Stream::new(sink, thread));
    let [mut ample, mut tight] = [(); 2].map(|()| HeadStart::default());
    for _ in 0..40 {
        let stream = &mut streams[random.usize(..3)];
        (0..random.u32(..6000))
            .for_each(|_| stream.note(&Note::Watched { ticket: random.u64(..) }));
        let trace = Trace::open(&live).unwrap();
        while ample.work(&trace, usize::MAX) {}
        while tight.work(&trace, 1) {}
    }
    assert!(0 < tight.bytes() && tight.bytes() < ample.bytes() / 2);
    let [plain, ample, tight] = [HeadStart::default(), ample, tight].map(|head_start| {
        let copy = folder.path().join("copy");
        fs::copy(&live, &copy).unwrap();
        Packed::prepare(&copy, head_start, |_| {}).unwrap().replace_original().unwrap();
        fs::read(copy).unwrap()
    });
    assert!(plain == ample && plain == tight);
}
