// Where the time went, as bars.

import { useEffect, useState } from "preact/hooks";
import { useAnswer } from "../api";
import { bytes, count, duration, plural } from "../format";
import { NO_FILTER, type Selection } from "../selection";
import type { Session } from "../session";
import type { Measured, Stats } from "../types";
import { Awaiting, Empty, Link, Problem } from "../widgets";

interface Bar {
  label: string;
  value: number;
  text: string;
  filter?: Partial<Selection>;
}

const MAX_BARS = 12;

function Chart({ title, bars, whole }: { title: string; bars: Bar[]; whole?: number }) {
  if (bars.length === 0) return null;
  const most = whole ?? Math.max(...bars.slice(0, MAX_BARS).map((bar) => bar.value));
  return (
    <section aria-label={title}>
      <h3>{title}</h3>
      <table class="chart">
        {bars.slice(0, MAX_BARS).map(({ label, value, text, filter }) => (
          <tr key={label}>
            <th title={label}>
              {filter ? <Link to={{ ...NO_FILTER, ...filter }}>{label}</Link> : label}
            </th>
            <td>
              <div style={{ width: `${Math.min((100 * value) / (most || 1), 100)}%` }} />
              <span>{text}</span>
            </td>
          </tr>
        ))}
      </table>
      {bars.length > MAX_BARS && (
        <p class="dim">and {count(bars.length - MAX_BARS)} more, which cltap stats --full lists</p>
      )}
    </section>
  );
}

function shares(whole: number, parts: Record<string, number>): Bar[] {
  const bar = ([label, value]: [string, number]) => ({
    label,
    value,
    text: `${duration(value)} · ${Math.round((100 * value) / (whole || 1))}%`,
  });
  return Object.entries(parts).map(bar);
}

function Charts({ stats }: { stats: Stats }) {
  const { process_ns, startup } = stats;
  const functions = stats.functions.map(({ name, calls, total_ns }) => ({
    label: name,
    value: total_ns,
    text: `${duration(total_ns)} · ${plural(calls, "call")}`,
    filter: { function: name },
  }));
  const kernels = stats.kernels.map(({ name, launches, device }) => ({
    label: name,
    value: stats.profiled ? (device?.total_ns ?? 0) : launches,
    text: `${device ? `${duration(device.total_ns)} · ` : ""}×${count(launches)}`,
    filter: { kernel: name },
  }));
  const transfers = stats.transfers.map((transfer) => ({
    label: transfer.direction.replaceAll("-", " "),
    value: transfer.bytes,
    text: `${bytes(transfer.bytes)} · ×${count(transfer.count)}${transfer.bytes_per_second ? ` · ${bytes(transfer.bytes_per_second)}/s` : ""}`,
  }));
  const host = {
    "in calls": stats.in_calls_ns,
    "blocked on the device": stats.blocked_ns,
    polling: stats.polling_ns,
    "sharing surfaces": stats.interop.host_ns,
  };
  const phases = {
    discovery: startup.discovery_ns,
    "contexts and queues": startup.context_ns,
    builds: startup.build_ns,
    other: startup.other_ns,
  };
  return (
    <div class="page columns">
      <div>
        <Chart
          title={`Host time: ${duration(process_ns)}`}
          bars={shares(process_ns, host)}
          whole={process_ns}
        />
        <Chart title="Time by function" bars={functions} />
      </div>
      <div>
        <Chart
          title={`Start-up: ${duration(startup.total_ns)}`}
          bars={shares(startup.total_ns, phases)}
          whole={startup.total_ns}
        />
        <Chart
          title={stats.profiled ? "Device time by kernel" : "Launches by kernel"}
          bars={kernels}
        />
        <Chart title="Transfers" bars={transfers} />
        {stats.devices.map(({ name, busy_ns: busy, idle_ns: idle }) => (
          <Chart
            key={name}
            title={name}
            bars={shares(busy + idle, { busy, idle })}
            whole={busy + idle}
          />
        ))}
        <p>Device memory at its peak: {bytes(stats.peak_device_bytes)}</p>
        {!stats.profiled && (
          <p class="dim">
            For device times, record with <code>--profile</code>.
          </p>
        )}
      </div>
    </div>
  );
}

export function StatsPanel({ settled }: Session) {
  const [looks, setLooks] = useState(0);
  const answer = useAnswer<Measured>("stats", {}, `${settled} ${looks}`);
  const { data } = answer;
  useEffect(() => {
    const timer = data?.running
      ? setTimeout(setLooks, 200, (looks: number) => looks + 1)
      : undefined;
    return () => clearTimeout(timer);
  }, [data]);
  if (data?.stats) return <Charts stats={data.stats} />;
  if (data?.error) return <Problem text={data.error} />;
  return data ? <Empty>Adding up the trace…</Empty> : <Awaiting answer={answer} />;
}
