//! Tight loops that show what a recorder adds to one kind of call.

use crate::cl::{Device, FRAME, KERNEL_BYTES};
use crate::timing::{Timing, varied};
use anyhow::{Context, Result, ensure};
use std::sync::Barrier;
use std::thread;
use std::time::{Duration, Instant};

pub fn set_arg(device: &Device, calls: u64, threads: usize) -> Result<Timing> {
    let start = Barrier::new(threads);
    let run = || {
        let kernel = device.kernel();
        start.wait();
        let kernel = kernel?;
        Timing::of_steps(calls, |calls| (0..calls).try_for_each(|i| kernel.set_scale(varied(i))))
    };
    let timings = thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(run)).collect();
        workers
            .into_iter()
            .map(|worker| worker.join().expect("a worker panicked"))
            .collect::<Result<Vec<_>>>()
    })?;
    Ok(Timing {
        elapsed: timings.iter().map(|timing| timing.elapsed).max().context("no thread ran")?,
        steps: calls,
        calls: timings.iter().map(|timing| timing.calls).sum(),
    })
}

pub fn query(device: &Device, calls: u64) -> Result<Timing> {
    let buffer = device.buffer(KERNEL_BYTES)?;
    Timing::of_steps(calls, |calls| (0..calls).try_for_each(|_| buffer.object_type().map(drop)))
}

pub fn launch(device: &Device, launches: u64, finish_every: u64, events: bool) -> Result<Timing> {
    let (queue, kernel, out) = (device.queue()?, device.kernel()?, device.buffer(KERNEL_BYTES)?);
    Timing::of_steps(launches, |launches| {
        for i in 1..=launches {
            kernel.set_all(&out, varied(i), i as u32)?;
            if events {
                drop(queue.launch_with_event(&kernel, None)?);
            } else {
                queue.launch(&kernel)?;
            }
            if i % finish_every == 0 {
                queue.finish()?;
            }
        }
        queue.finish()
    })
}

/// What any profiler must have the driver do.
pub fn timed_launch(device: &Device, launches: u64, finish_every: u64) -> Result<Timing> {
    let (queue, kernel) = (device.profiling_queue()?, device.kernel()?);
    let (out, mut events) = (device.buffer(KERNEL_BYTES)?, Vec::new());
    Timing::of_steps(launches, |launches| {
        for i in 1..=launches {
            kernel.set_all(&out, varied(i), i as u32)?;
            events.push(queue.launch_with_event(&kernel, None)?);
            if i % finish_every == 0 || i == launches {
                queue.finish()?;
                events.drain(..).try_for_each(|event| event.ask_times())?;
            }
        }
        Ok(())
    })
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Direction {
    Write,
    Read,
}

pub fn transfer(device: &Device, direction: Direction, count: u64, bytes: usize) -> Result<Timing> {
    let (queue, buffer) = (device.queue()?, device.buffer(bytes)?);
    let mut data: Vec<u8> = (0..bytes as u64).map(|i| varied(i) as u8).collect();
    queue.write(&buffer, &data)?;
    Timing::of_steps(count, |count| {
        for i in 0..count {
            // No two uploads are alike, so a recorder that stores content once gains nothing.
            data[varied(i) as usize % bytes] ^= 0xff;
            match direction {
                Direction::Write => queue.write(&buffer, &data)?,
                Direction::Read => queue.read(&buffer, &mut data)?,
            }
        }
        queue.finish()
    })
}

pub fn upload(device: &Device, count: u64, bytes: usize, repeat: bool) -> Result<Timing> {
    let (queue, buffer) = (device.queue()?, device.buffer(bytes)?);
    let mut data: Vec<u8> = (0..bytes as u64).map(|i| varied(i) as u8).collect();
    let mut serial = 0_u64;
    let timing = Timing::of_steps(count, |count| {
        (0..count).try_for_each(|_| {
            serial += u64::from(!repeat);
            for start in data.chunks_mut(4096).filter_map(|page| page.first_chunk_mut()) {
                *start = serial.to_le_bytes();
            }
            queue.write(&buffer, &data)
        })
    })?;
    // A replay with nothing to compare is no success.
    queue.read(&buffer, &mut data[..1])?;
    Ok(timing)
}

pub fn stream(device: &Device, count: u64, bytes: usize) -> Result<Timing> {
    const IN_FLIGHT: usize = 4;
    let (queue, buffer) = (device.queue()?, device.buffer(bytes)?);
    let data: Vec<u8> = (0..(IN_FLIGHT * bytes) as u64).map(|i| varied(i) as u8).collect();
    queue.write(&buffer, &data[..bytes])?;
    Timing::of_steps(count, |count| {
        (0..count).try_for_each(|_| {
            let started =
                data.chunks(bytes).try_for_each(|source| queue.start_write(&buffer, source));
            queue.finish().and(started)
        })
    })
}

pub fn image(device: &Device, direction: Direction, count: u64, padding: usize) -> Result<Timing> {
    let (queue, image) = (device.queue()?, device.frame()?);
    let bytes = (FRAME[0] * 4 + padding) * FRAME[1];
    let mut data: Vec<u8> = (0..bytes as u64).map(|i| varied(i) as u8).collect();
    queue.write_frame(&image, &data)?;
    Timing::of_steps(count, |count| {
        (0..count).try_for_each(|_| match direction {
            Direction::Write => queue.write_frame(&image, &data),
            Direction::Read => queue.read_frame(&image, &mut data),
        })?;
        queue.finish()
    })
}

pub fn poll(device: &Device, duration: Duration) -> Result<Timing> {
    const POLLS_PER_CLOCK_READ: usize = 1000;
    let event = device.user_event()?;
    let start = Instant::now();
    let timing = Timing::of_calls(|| {
        loop {
            for _ in 0..POLLS_PER_CLOCK_READ {
                ensure!(
                    event.status()? == cl_sys::CL_SUBMITTED,
                    "the user event changed by itself"
                );
            }
            if start.elapsed() >= duration {
                return Ok(());
            }
        }
    })?;
    event.complete()?;
    Ok(timing)
}
