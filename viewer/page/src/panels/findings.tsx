// The findings, each with its calls, its cause and its way out.

import { useState } from "preact/hooks";
import { count, plural } from "../format";
import type { Session } from "../session";
import type { Evidence, Finding, KernelChecks, KernelLine } from "../types";
import { CallLink, Empty, Link, Linked } from "../widgets";

const FIRST_SHOWN = 50;

/** Paragraphs, indented code and `code`: all the Markdown that explanations use. */
function Prose({ text }: { text: string }) {
  const inline = (part: string, index: number) => (index % 2 ? <code>{part}</code> : part);
  const block = (lines: string) =>
    lines.startsWith("    ") ? (
      <pre>{lines.replace(/^ {4}/gm, "")}</pre>
    ) : (
      <p class={lines.startsWith("- ") ? "lines" : ""}>{lines.split("`").map(inline)}</p>
    );
  return <>{text.split("\n\n").map(block)}</>;
}

/** Evidence that lies in a kernel has the fields of its line too. */
type AnyEvidence = Evidence | (Evidence & KernelLine);

function KernelExcerpt({ line }: { line: KernelLine }) {
  const characters = Array.from(line.kernel_text);
  const [start, length] = line.kernel_mark ?? [0, 0];
  return (
    <div class="excerpt">
      <span class="dim">
        {line.kernel_file}:{line.kernel_line}
      </span>{" "}
      <code>
        {characters.slice(0, start).join("")}
        <mark>{characters.slice(start, start + length).join("")}</mark>
        {characters.slice(start + length).join("")}
      </code>
    </div>
  );
}

function EvidenceRow({ evidence, isCurrent }: { evidence: AnyEvidence; isCurrent: boolean }) {
  const { call, thread, text, place } = evidence;
  if ("kernel" in evidence) {
    return (
      <tr>
        <td colSpan={3}>
          <KernelExcerpt line={evidence} />
          {text}
        </td>
      </tr>
    );
  }
  return (
    <tr aria-current={isCurrent}>
      <td>
        <CallLink seq={call} />
      </td>
      <td class="dim">t{thread}</td>
      <td>
        <Linked text={text} /> {place && <span class="dim place">{place}</span>}
      </td>
    </tr>
  );
}

function Card({ finding, session }: { finding: Finding; session: Session }) {
  const { status, selection } = session;
  const first = finding.evidence[0]?.call;
  const isAlarm = finding.severity !== "note";
  const hasPixels = finding.id === "pitch-mismatch" && status.capture;
  const headline =
    finding.count > 1 ? `${finding.message} (${count(finding.count)} times)` : finding.message;
  return (
    <article class={`finding ${finding.severity}`}>
      <h3>
        <b class={`badge ${finding.severity}`}>{finding.severity}</b> <code>{finding.id}</code>{" "}
        {first ? <Link to={{ call: first, object: "" }}>{headline}</Link> : headline}
      </h3>
      <details class="body" open={isAlarm}>
        <summary hidden={isAlarm}>Details</summary>
        <table class="evidence">
          {finding.evidence.map((evidence) => (
            <EvidenceRow
              key={`${evidence.call} ${evidence.text}`}
              evidence={evidence}
              isCurrent={evidence.call === selection.call}
            />
          ))}
        </table>
        {finding.remarks.map((remark) => (
          <p key={remark}>
            <Linked text={remark} />
          </p>
        ))}
        <dl>
          {finding.cause && [<dt key="t">Cause</dt>, <dd key="d">{finding.cause}</dd>]}
          {finding.advice && [<dt key="t">Try</dt>, <dd key="d">{finding.advice}</dd>]}
          {finding.workarounds.map(({ name, summary }) => [
            <dt key={name}>Workaround</dt>,
            <dd key={`${name} text`}>
              <code class="command">
                cltap run --fix {name} -- {status.report?.command ?? "PROGRAM"}
              </code>
              <div class="dim">{summary}</div>
            </dd>,
          ])}
        </dl>
        {hasPixels && (
          <p>
            <Link to={{ call: finding.calls.at(-1), panel: "data", object: "" }}>
              See the pixels
            </Link>
          </p>
        )}
        <details>
          <summary>About {finding.id}</summary>
          <Prose text={finding.explanation} />
        </details>
      </details>
    </article>
  );
}

function Coverage({ coverage }: { coverage: KernelChecks }) {
  const { checks, checked, launches, gaps } = coverage;
  return (
    <>
      <dt>Kernel launches</dt>
      <dd>
        {count(checked)} of {count(launches)} checked for {checks.join(", ")}
        {gaps.map(({ kernel, why, is_partial }) => (
          <div key={`${kernel} ${why}`}>
            <code>{kernel}</code> was {is_partial ? "checked in part" : "not checked"}: {why}
          </div>
        ))}
      </dd>
    </>
  );
}

export function FindingsPanel(session: Session) {
  const { findings, status } = session;
  const { report } = status;
  const [shown, setShown] = useState(FIRST_SHOWN);
  const waiting = status.live
    ? "No findings so far. The program is still running."
    : "Checking the trace…";
  return (
    <div class="page">
      {findings.slice(0, shown).map((finding) => (
        <Card
          key={`${finding.id} ${finding.severity} ${finding.calls} ${finding.evidence[0]?.text}`}
          finding={finding}
          session={session}
        />
      ))}
      {findings.length > shown && (
        <button type="button" onClick={() => setShown(shown * 2)}>
          Show more of {count(findings.length)}
        </button>
      )}
      {findings.length === 0 && <Empty>{status.checking ? waiting : "No findings."}</Empty>}
      {findings.length > 0 && status.checking && <p class="dim">More may follow.</p>}
      {report && (
        <dl class="about">
          <dt>Command</dt>
          <dd class="mono">{report.command}</dd>
          <dt>Process</dt>
          <dd>
            {report.pid} {report.ending}
          </dd>
          {report.devices.map((device) => [
            <dt key={device}>Device</dt>,
            <dd key={`${device} name`}>{device}</dd>,
          ])}
          {report.kernel_checks && <Coverage coverage={report.kernel_checks} />}
          {report.suppressed > 0 && [
            <dt key="t">Suppressed</dt>,
            <dd key="d">{plural(report.suppressed, "finding")}</dd>,
          ]}
        </dl>
      )}
    </div>
  );
}
