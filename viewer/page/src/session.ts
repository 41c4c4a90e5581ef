// What every panel is given.

import { useEffect, useState } from "preact/hooks";
import { type Answer, ask, messageOf } from "./api";
import { setNumbering } from "./numbers";
import type { Selection } from "./selection";
import type { Details, Finding, Name, Severity, Status } from "./types";

export interface Session {
  status: Status;
  selection: Selection;
  findings: Finding[];
  /** The worst finding that names each call. */
  marks: Map<number, Severity>;
  details: Answer<Details>;
  /** The revision, except that it stands still while a long trace is being read. */
  settled: number;
}

export function useStatus(): Answer<Status> {
  const [answer, setAnswer] = useState<Answer<Status>>({});
  useEffect(() => {
    const poll = async (pause: number) => {
      try {
        const data = await ask<Status>("status");
        setNumbering(data.numbering);
        setAnswer({ data });
        if (data.live || data.checking || data.progress !== null) {
          setTimeout(poll, pause, Math.min(pause * 2, 500));
        }
      } catch (error) {
        setAnswer(({ data }) => ({ data, error: messageOf(error) }));
      }
    };
    poll(30);
  }, []);
  return answer;
}

export function marksOf(findings: Finding[]): Map<number, Severity> {
  const marks = new Map<number, Severity>();
  for (const severity of ["note", "warning", "error"] as const) {
    for (const finding of findings.filter((finding) => finding.severity === severity)) {
      for (const call of finding.calls) marks.set(call, severity);
    }
  }
  return marks;
}

export function kindOf(name: Name): string {
  return name.split("#")[0] ?? "";
}

/** The chosen object if it is of one of these kinds, or else the call's first, kind by kind. */
export function objectInView({ selection, details }: Session, kinds: string[]): Name | undefined {
  if (kinds.includes(kindOf(selection.object))) return selection.object;
  const objects = details.data?.objects ?? [];
  return kinds.flatMap((kind) => objects.filter((name) => kindOf(name) === kind))[0];
}
