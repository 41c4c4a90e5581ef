//! A process's tracks. Each is described when it is first needed.

use cltap_model::ObjectId;
use cltap_model::show::printable;
use cltap_stats::Scene;
use rustc_hash::FxHashMap;

use super::sequence::Sequence;
use super::wire::track;

/// Slices on one track must nest, so commands that overlap take further tracks, up to this many.
const MAX_TRACKS_OF_QUEUE: usize = 256;
/// Tracks are described again once this many queues have come and gone.
const MAX_REMEMBERED: usize = 1 << 16;

/// A track, and the time up to which it is written.
#[derive(Clone, Copy)]
pub struct Track {
    pub uuid: u64,
    pub until: u64,
}

/// Where a command of a queue goes.
pub struct Placed {
    pub uuid: u64,
    /// Otherwise no track is free, and the command can only be an instant on the queue's first.
    pub has_room: bool,
}

pub struct Tracks {
    pub sequence: Sequence,
    pid: u64,
    process: Option<u64>,
    memory: Option<u64>,
    findings: Option<u64>,
    threads: FxHashMap<u32, Track>,
    queues: FxHashMap<ObjectId, Vec<Track>>,
}

impl Tracks {
    pub fn new(sequence: Sequence, pid: u64) -> Tracks {
        Tracks {
            sequence,
            pid,
            process: None,
            memory: None,
            findings: None,
            threads: FxHashMap::default(),
            queues: FxHashMap::default(),
        }
    }

    fn process(&mut self, scene: Scene<'_>) -> u64 {
        let program = &scene.model.program;
        *self.process.get_or_insert_with(|| {
            self.sequence.track(|wire| {
                wire.message(track::PROCESS, |wire| {
                    wire.number(track::PID, self.pid);
                    wire.text(track::PROCESS_NAME, &program.name());
                    for word in &program.process.command {
                        wire.text(track::CMDLINE, word);
                    }
                })
            })
        })
    }

    fn child(&mut self, scene: Scene<'_>, name: &str, counts_bytes: bool) -> u64 {
        let parent = self.process(scene);
        self.sequence.track(|wire| {
            wire.number(track::PARENT_UUID, parent);
            wire.text(track::NAME, name);
            if counts_bytes {
                wire.message(track::COUNTER, |wire| wire.number(track::UNIT, track::UNIT_BYTES));
            }
        })
    }

    pub fn memory(&mut self, scene: Scene<'_>) -> u64 {
        let uuid = self.memory.unwrap_or_else(|| self.child(scene, "device memory", true));
        *self.memory.insert(uuid)
    }

    pub fn findings(&mut self, scene: Scene<'_>) -> u64 {
        let uuid = self.findings.unwrap_or_else(|| self.child(scene, "findings", false));
        *self.findings.insert(uuid)
    }

    pub fn describe_thread(&mut self, scene: Scene<'_>, number: u32, known: Option<(u64, &str)>) {
        self.process(scene);
        let name = match known {
            Some((_, name)) => format!("thread {number} {}", printable(name)),
            None => format!("thread {number}"),
        };
        let uuid = match known {
            None => self.child(scene, &name, false),
            Some((tid, _)) => self.sequence.track(|wire| {
                wire.message(track::THREAD, |wire| {
                    // Perfetto takes the thread that has the process's id for its main one.
                    let is_main = tid == u64::from(scene.reader.trace().pid());
                    wire.number(track::PID, self.pid);
                    wire.number(track::TID, if is_main { self.pid } else { tid & i32::MAX as u64 });
                    wire.text(track::THREAD_NAME, &name);
                })
            }),
        };
        self.threads.insert(number, Track { uuid, until: 0 });
    }

    /// The thread's track, and `time` or the nearest that keeps its slices in order.
    #[inline]
    pub fn thread(&mut self, scene: Scene<'_>, number: u32, time: u64) -> Track {
        loop {
            if let Some(track) = self.threads.get_mut(&number) {
                track.until = track.until.max(time);
                return *track;
            }
            self.describe_thread(scene, number, None);
        }
    }

    /// A track of the queue that is free from `start`, which is then taken until `end`.
    pub fn queue(
        &mut self,
        scene: Scene<'_>,
        (queue, device): (ObjectId, u64),
        [start, end]: [u64; 2],
    ) -> Placed {
        if self.queues.len() > MAX_REMEMBERED {
            self.queues.clear();
        }
        let tracks = self.queues.entry(queue).or_default();
        if let Some(track) = tracks.iter_mut().find(|track| track.until <= start) {
            track.until = end;
            return Placed { uuid: track.uuid, has_room: true };
        } else if tracks.len() == MAX_TRACKS_OF_QUEUE {
            return Placed { uuid: tracks[0].uuid, has_room: false };
        }
        let name = match scene.model.program.devices.get(&device) {
            Some(device) => format!("{queue} on {}", device.name),
            None => queue.to_string(),
        };
        let uuid = self.child(scene, &name, false);
        self.queues.entry(queue).or_default().push(Track { uuid, until: end });
        Placed { uuid, has_room: true }
    }
}
