// Runs a capture on a device of this machine. Nothing happens until the user presses a button.

import { useState } from "preact/hooks";
import { ask, messageOf } from "../api";
import { plural } from "../format";
import { numberOf } from "../numbers";
import type { Name, ReplayOutcome } from "../types";
import { CallLink, Choice } from "../widgets";
import type { Source } from "./sources";

/** These outlive the panel. */
export const replayed: Source[] = [];
let devices: string[] | undefined;

function Verdict({ outcome }: { outcome: ReplayOutcome }) {
  const { calls, reads, stopped, remarks, difference_count, differences } = outcome;
  const verdict = difference_count
    ? `${plural(difference_count, "difference")} from the recording`
    : "no difference from the recording";
  const summary = `Replayed ${plural(calls, "call")} and compared ${plural(reads, "read")}: ${verdict}`;
  if (!stopped && differences.length + remarks.length === 0) return <output>{summary}</output>;
  return (
    <output>
      <details>
        <summary class={stopped ? "wrong" : ""}>{stopped ?? summary}</summary>
        {differences.map(([seq, text]) => (
          <pre key={`${seq} ${text}`}>
            <CallLink seq={seq} /> {text}
          </pre>
        ))}
        <pre>{remarks.join("\n")}</pre>
      </details>
    </output>
  );
}

export function ReplayBar(props: {
  object: Name | null;
  call: number;
  onResult: (source: string) => void;
}) {
  const { object, call } = props;
  const [device, setDevice] = useState("0");
  const [state, setState] = useState<{ isBusy?: boolean; outcome?: ReplayOutcome; error?: string }>(
    {},
  );
  const attempt = (work: () => Promise<ReplayOutcome | undefined>) => () => {
    setState({ isBusy: true });
    work().then(
      (outcome) => setState({ outcome }),
      (error) => setState({ error: messageOf(error) }),
    );
  };
  const findDevices = attempt(async () => {
    const found = await ask<string[]>("devices", {}, "POST");
    if (found.length === 0) throw new Error("This machine has no OpenCL device.");
    devices = found;
    return undefined;
  });
  const replay = attempt(async () => {
    const outcome = await ask<ReplayOutcome>("replay", { until: call, device, object }, "POST");
    if (outcome.layout && object) {
      const [id, label] = [
        `${object}/r${outcome.number}`,
        `replayed to #${numberOf(call)} on ${devices?.[Number(device)]}`,
      ];
      replayed.push({ ...outcome.layout, id, object, label, seq: call });
      props.onResult(id);
    }
    return outcome;
  });
  return (
    <>
      <span class="spacer" />
      {devices && (
        <Choice
          label="Device"
          value={device}
          options={devices.map((name, index) => [String(index), name])}
          onChange={setDevice}
        />
      )}
      <button
        type="button"
        class="primary"
        disabled={state.isBusy}
        title="A replay runs the trace's kernels on this machine"
        onClick={devices ? replay : findDevices}
      >
        {state.isBusy ? "Working…" : devices ? `Replay to #${numberOf(call)}` : "Replay…"}
      </button>
      {state.error && <output class="wrong">{state.error}</output>}
      {state.outcome && <Verdict outcome={state.outcome} />}
      {devices && !state.outcome && !state.error && (
        <output class="dim">
          A replay runs the trace's kernels on this machine. Replay only traces that you trust.
        </output>
      )}
    </>
  );
}
