// The frame: the timeline above, the calls on the left, and one panel on the right.

import { useEffect, useMemo, useRef } from "preact/hooks";
import { useAnswer } from "./api";
import { CallDetails } from "./calls/details";
import { Filters } from "./calls/filters";
import { CallList } from "./calls/list";
import { DataPanel } from "./data/panel";
import { Header } from "./header";
import { useKeys } from "./keys";
import { FindingsPanel } from "./panels/findings";
import { ObjectsPanel } from "./panels/objects";
import { SourcePanel } from "./panels/source";
import { StatePanel } from "./panels/state";
import { StatsPanel } from "./panels/stats";
import { PANELS, select, selected, useSelection } from "./selection";
import { marksOf, type Session, useStatus } from "./session";
import { Timeline } from "./timeline/timeline";
import type { Details, Finding, Status } from "./types";
import { Awaiting } from "./widgets";

const VIEWS = {
  findings: FindingsPanel,
  state: StatePanel,
  objects: ObjectsPanel,
  data: DataPanel,
  source: SourcePanel,
  stats: StatsPanel,
};
const NO_FINDINGS: Finding[] = [];

/** Where a trace opens: at its end if it is live or crashed, or else at its first alarm. */
function opening(status: Status, findings: Finding[]): number {
  const [first, last] = status.range ?? [0, 0];
  if (status.live) return last;
  if (status.ended_badly) return status.unfinished ?? last;
  const alarm = findings.find((finding) => finding.severity !== "note");
  return Math.max(alarm?.evidence[0]?.call ?? 0, first);
}

/** Moves the selection as more becomes known, unless the user has moved it elsewhere. */
function useOpening(status: Status, findings: Finding[]) {
  const call = opening(status, findings);
  const previous = useRef(0);
  useEffect(() => {
    if ([0, previous.current].includes(selected().call)) select({ call });
    previous.current = call;
  }, [call]);
}

function Tabs({ selection, findings }: Session) {
  const alarms = findings.filter((finding) => finding.severity !== "note");
  const worst = alarms.some((finding) => finding.severity === "error") ? "error" : "warning";
  useKeys(Object.fromEntries(PANELS.map((panel, index) => [index + 1, () => select({ panel })])));
  return (
    <div class="tabs" role="tablist">
      {PANELS.map((panel, index) => (
        <button
          key={panel}
          type="button"
          role="tab"
          title={`Key ${index + 1}`}
          aria-selected={panel === selection.panel}
          onClick={() => select({ panel })}
        >
          {panel}
          {panel === "findings" && alarms.length > 0 && (
            <b class={`badge ${worst}`}>{alarms.length}</b>
          )}
        </button>
      ))}
      {selection.object && (
        <button
          type="button"
          class="pin"
          title="Show the selected call's object again"
          onClick={() => select({ object: "" })}
        >
          {selection.object} ✕
        </button>
      )}
    </div>
  );
}

function Trace({ status, offline }: { status: Status; offline?: string }) {
  const selection = useSelection();
  const findings =
    useAnswer<Finding[]>("findings", {}, status.findings_revision).data ?? NO_FINDINGS;
  const details = useAnswer<Details>(
    "call",
    selection.call ? { seq: selection.call } : null,
    status.revision,
  );
  const marks = useMemo(() => marksOf(findings), [findings]);
  const settled = status.progress === null ? status.revision : 0;
  const session: Session = { status, selection, findings, marks, details, settled };
  useOpening(status, findings);
  useEffect(() => {
    document.title = `${status.file} – cltap`;
  }, [status.file]);
  const Panel = VIEWS[selection.panel];
  const trouble = offline ?? status.error ?? status.report?.incomplete;
  return (
    <>
      <Header {...session} />
      {trouble && (
        <div class="banner" role="alert">
          {trouble}
        </div>
      )}
      <Timeline {...session} />
      <main>
        <section class="calls" aria-label="Calls">
          <Filters {...session} />
          <CallList {...session} />
          <CallDetails {...session} />
        </section>
        <section class="panels">
          <Tabs {...session} />
          <div class="panel" role="tabpanel" key={selection.panel}>
            <Panel {...session} />
          </div>
        </section>
      </main>
    </>
  );
}

export function App() {
  const status = useStatus();
  return status.data ? (
    <Trace status={status.data} offline={status.error} />
  ) : (
    <Awaiting answer={status} />
  );
}
