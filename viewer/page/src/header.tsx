// What the trace is, and the controls that move through it.

import { useRef } from "preact/hooks";
import { Transport } from "./calls/transport";
import { duration, plural } from "./format";
import { KEY_HELP, useKeys } from "./keys";
import type { Session } from "./session";
import { toggleTheme } from "./theme";
import type { Status } from "./types";

function Condition({ status }: { status: Status }) {
  if (status.progress !== null)
    return <b class="badge note">reading {Math.floor(status.progress * 100)}%</b>;
  if (status.live) return <b class="badge live">live</b>;
  return status.ended_badly ? (
    <b class="badge error">{status.report?.ending ?? "ended abruptly"}</b>
  ) : null;
}

export function Header(session: Session) {
  const { status } = session;
  const help = useRef<HTMLDialogElement>(null);
  const showHelp = () => help.current?.showModal();
  useKeys({ "?": showHelp });
  const calls = status.range ? status.range[1] - status.range[0] + 1 : 0;
  return (
    <header>
      <div class="title">
        <b>{status.file}</b>
        <Condition status={status} />
        <span class="dim">
          {plural(calls, "call")} · {duration(status.duration)} · {status.program}
        </span>
      </div>
      <Transport {...session} />
      <button type="button" title="Light or dark" aria-label="Light or dark" onClick={toggleTheme}>
        ◐
      </button>
      <button type="button" title="Keys" aria-label="Keys" onClick={showHelp}>
        ?
      </button>
      <dialog ref={help} aria-label="Keys">
        <h3>Keys</h3>
        <table>
          {KEY_HELP.map(([keys, meaning]) => (
            <tr key={keys}>
              <th class="mono">{keys}</th>
              <td>{meaning}</td>
            </tr>
          ))}
        </table>
        <button type="button" onClick={() => help.current?.close()}>
          Close
        </button>
      </dialog>
    </header>
  );
}
