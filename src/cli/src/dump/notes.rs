//! The library's observations, in words.

use cltap_api::Kind;
use cltap_api::names::{describe_status, token};
use cltap_model::Model;
use cltap_model::show::{demangled, duration, printable, push_seconds};
use cltap_stats::Times;
use cltap_trace::sanitized::Sanitized;
use cltap_trace::{Captured, Note};

/// Lines that are safe to print; none for a note that only rules need.
pub fn describe(note: &Note, model: &Model, thread: u32) -> Vec<String> {
    let name = |kind, address| {
        model.objects.find(kind, address).map_or(format!("{address:#x}"), |id| id.to_string())
    };
    let shown = |kernel: &str| demangled(kernel).unwrap_or_else(|| kernel.into());
    let text = match note {
        Note::Process(process) => {
            let command = cltap_hazards::command_of(process)
                .unwrap_or_else(|| format!("{:?}", process.command));
            let parent =
                process.forked_from.map(|pid| format!(", forked from {pid}")).unwrap_or_default();
            let name = format!("{} (pid {}{parent})", process.executable, process.pid);
            // `strip` leaves neither a host nor a command.
            if process.host.is_empty() {
                name
            } else {
                format!("{name} on {}: {command}", process.host)
            }
        }
        Note::Thread { system_id, name } => format!("t{thread} is thread {system_id}, {name}"),
        Note::Platform(platform) => {
            format!(
                "{} is {} by {}, {}",
                name(Kind::Platform, platform.handle),
                platform.name,
                platform.vendor,
                platform.version
            )
        }
        Note::Device(device) => {
            let object = name(Kind::Device, device.handle);
            format!(
                "{object} is {} by {}, {}, driver {}",
                device.name, device.vendor, device.version, device.driver_version
            )
        }
        Note::BuildLog { program, device, log } => {
            let title = format!(
                "build log of {} for {}:",
                name(Kind::Program, *program),
                name(Kind::Device, *device)
            );
            return std::iter::once(title)
                .chain(log.lines().map(|line| format!("  {}", printable(line))))
                .collect();
        }
        Note::Image { mem, image } => {
            let tokens = [image.image_type, image.channel_order, image.channel_type];
            let [sort, order, channel] =
                tokens.map(|value| token(value.into()).map_or("?", |token| token.name));
            format!(
                "{} is a {sort} of {:?} pixels, {order} {channel}",
                name(Kind::Mem, *mem),
                image.size
            )
        }
        Note::EventStatus { event, status } => {
            format!("{} is {}", name(Kind::Event, *event), describe_status(*status))
        }
        Note::Followed { ticket } => format!("followed as acquire {ticket}"),
        Note::FollowedStatus { ticket, status, unblocked } => {
            let ahead =
                if *unblocked && *status != 0 { ", with all before it complete" } else { "" };
            format!("acquire {ticket} is {}{ahead}", describe_status(*status))
        }
        Note::Workaround { fix, applied: true, text } => format!("{fix}: {text}"),
        Note::Workaround { fix, text, .. } => format!("{fix} cannot apply: {text}"),
        Note::Captured(captured) => match &**captured {
            Captured::Missing { what } => format!("not captured: {what}"),
            Captured::InDoubt { .. } => "not captured: a read that may not have arrived".into(),
            Captured::Stored { content, .. } => format!("captured {} bytes sent", content.size()),
            Captured::Loaded { content, .. } => {
                format!("captured {} bytes received", content.size())
            }
            _ => return Vec::new(),
        },
        Note::Adapter(adapter) => {
            format!("{} runs on {} by {}", adapter.api, adapter.name, adapter.vendor)
        }
        Note::Direct3dDevice(device) => device.to_string(),
        Note::Direct3dSurface(surface) => surface.to_string(),
        Note::Watched { .. } | Note::Sampled { .. } | Note::Probed { .. } | Note::Stack { .. } => {
            return Vec::new();
        }
        Note::SourceChanged { .. } => "the source of an earlier write has changed".into(),
        Note::Overrun(stray) => {
            format!("an earlier launch wrote past its argument {}", stray.argument)
        }
        Note::ReadOnlyWritten(stray) => {
            format!("an earlier launch wrote to its read-only argument {}", stray.argument)
        }
        Note::Shifted { shift, .. } | Note::ReadBackShifted { shift, .. } => format!(
            "uploaded bytes lie as if the row pitch were {} and the slice pitch {}",
            shift.row_pitch, shift.slice_pitch
        ),
        Note::Earlier(earlier) => format!("the trace resumes after call {}", earlier.seq),
        Note::Overview(_) | Note::Facts(_) => return Vec::new(),
        Note::OutlastedWait { status, .. } => {
            format!("a command that this wait covers is still {}", describe_status(*status))
        }
        Note::ExitCode(code) => format!("its exit code is {code}"),
        Note::Exiting => "the process begins to exit".into(),
        Note::UnknownFunctionCalled { name } => {
            format!("t{thread} calls {name}, which is unknown to cltap")
        }
        Note::ValueArguments { .. } | Note::UnknownFunctionWatched => return Vec::new(),
        Note::Module(_) | Note::KernelName { .. } | Note::Overdue => return Vec::new(),
        Note::DriverStarts(_) | Note::DriverStarted { .. } => return Vec::new(),
        Note::EventKept { .. } | Note::Answers(_) | Note::BuildErrors(_) => return Vec::new(),
        Note::Python(_) | Note::Numbered { .. } => return Vec::new(),
        Note::Sanitized(sanitized) => match &**sanitized {
            Sanitized::Unchecked { kernel, .. } => {
                format!("{} runs without checks", shown(kernel))
            }
            Sanitized::Fault(fault) => {
                format!(
                    "an earlier launch of {} has a fault at line {}",
                    shown(&fault.kernel),
                    fault.place.line
                )
            }
            _ => return Vec::new(),
        },
        // See `describe_times`.
        Note::Profiled { .. } | Note::DeviceTimes(_) => return Vec::new(),
    };
    vec![printable(&text)]
}

/// When the command of the call `seq` went through its device.
pub fn describe_times(seq: u64, times: Times) -> String {
    let Times { queued, submitted, start, end } = times;
    let mut line = format!("#{seq}");
    for (stage, time) in [
        (" queued ", queued),
        (", submitted ", submitted),
        (", started ", start),
        (", ended ", end),
    ] {
        line.push_str(stage);
        push_seconds(&mut line, time);
    }
    line + " <" + &duration(end - start) + ">"
}
