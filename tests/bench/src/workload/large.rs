//! Long, correct programs whose traces give `cltap check` work to do.

use crate::cl::{self, Device, Event, KERNEL_BYTES};
use crate::timing::{Timing, varied};
use anyhow::{Result, ensure};

/// Repeats `frame`, with its number, until it has made at least `calls` calls.
fn frames(calls: u64, mut frame: impl FnMut(u64) -> Result<()>) -> Result<Timing> {
    let end = cl::calls_made() + calls;
    Timing::of_calls(|| (0..).take_while(|_| cl::calls_made() < end).try_for_each(&mut frame))
}

/// Each frame replaces a buffer, uploads, runs a chain of kernels, waits and reads back.
pub fn mix(device: &Device, calls: u64, then_fail: bool) -> Result<Timing> {
    const POOL: usize = 32;
    const BYTES: usize = 4096;
    let queue = device.queue()?;
    let kernels = (0..4).map(|_| device.kernel()).collect::<Result<Vec<_>>>()?;
    let mut pool = (0..POOL).map(|_| device.buffer(BYTES)).collect::<Result<Vec<_>>>()?;
    let mut data = vec![0; BYTES];
    let timing = frames(calls, |frame| {
        let slot = varied(frame) as usize % POOL;
        pool[slot] = device.buffer(BYTES)?;
        data.fill(frame as u8);
        queue.write(&pool[slot], &data)?;

        let mut last: Option<Event> = None;
        for stage in 0..8 + varied(frame) % 24 {
            let kernel = &kernels[stage as usize % kernels.len()];
            let out = &pool[(slot + stage as usize) % POOL];
            kernel.set_all(out, varied(frame + u64::from(stage)), stage)?;
            if stage % 2 == 0 {
                last = Some(queue.launch_with_event(kernel, last.as_ref())?);
            } else {
                queue.launch(kernel)?;
            }
        }
        queue.flush()?;
        if let Some(event) = last {
            event.status()?;
            event.wait()?;
        }
        queue.read(&pool[slot], &mut data)
    });
    ensure!(!then_fail || queue.write(&pool[0], &[0; BYTES + 1]).is_err(), "an overrun passed");
    timing
}

/// Launches go on while the buffers pile up; they then die in another order than they were made.
pub fn objects(device: &Device, objects: usize) -> Result<Timing> {
    const OBJECTS_PER_LAUNCH: u64 = 64;
    let (queue, kernel) = (device.queue()?, device.kernel()?);
    Timing::of_calls(|| {
        let mut alive = Vec::with_capacity(objects);
        for i in 0..objects as u64 {
            alive.push(device.buffer(KERNEL_BYTES)?);
            if i % OBJECTS_PER_LAUNCH == 0 {
                kernel.set_all(&alive[varied(i) as usize % alive.len()], varied(i), 0)?;
                queue.launch(&kernel)?;
            }
        }
        queue.finish()?;
        while !alive.is_empty() {
            alive.swap_remove(varied(alive.len() as u64) as usize % alive.len());
        }
        Ok(())
    })
}

/// Each launch waits for the latest one on some other queue.
pub fn queues(device: &Device, calls: u64, count: usize) -> Result<Timing> {
    const SWEEPS_PER_FINISH: usize = 4;
    let kernel = device.kernel()?;
    let lanes = (0..count)
        .map(|_| Ok((device.queue()?, device.buffer(KERNEL_BYTES)?)))
        .collect::<Result<Vec<_>>>()?;
    let mut latest: Vec<Option<Event>> = lanes.iter().map(|_| None).collect();
    frames(calls, |frame| {
        for lane in (0..count).cycle().take(count * SWEEPS_PER_FINISH) {
            let (queue, out) = &lanes[lane];
            let value = varied(cl::calls_made());
            let other = (lane + 1 + value as usize % (count - 1).max(1)) % count;
            kernel.set_all(out, value, frame as u32)?;
            latest[lane] = Some(queue.launch_with_event(&kernel, latest[other].as_ref())?);
            queue.flush()?;
        }
        lanes.iter().try_for_each(|(queue, _)| queue.finish())
    })
}

/// Every launch is enqueued before the first may run.
pub fn pending(device: &Device, commands: u64) -> Result<Timing> {
    let (queue, kernel, gate) = (device.queue()?, device.kernel()?, device.user_event()?);
    let out = device.buffer(KERNEL_BYTES)?;
    Timing::of_calls(|| {
        for i in 0..commands {
            kernel.set_all(&out, varied(i), 0)?;
            queue.launch_with_event(&kernel, (i == 0).then_some(&gate))?;
        }
        gate.complete()?;
        queue.finish()
    })
}
