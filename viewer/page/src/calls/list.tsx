// The call list. Only the rows in view are drawn, and more are fetched near either end.

import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { encode, messageOf } from "../api";
import { clamp } from "../format";
import { filterOf, isFiltered } from "../selection";
import type { Session } from "../session";
import { Empty, Problem, useSize } from "../widgets";
import { CallRow, ROW_HEIGHT } from "./row";
import { around, covers, extended, type Window } from "./window";

const MARGIN_ROWS = 30;

interface Loaded extends Window {
  filter: string;
  revision: number;
  error?: string;
}

const NOTHING: Loaded = { rows: [], before: null, after: null, filter: "?", revision: 0 };

export function CallList({ status, selection, marks }: Session) {
  const element = useRef<HTMLDivElement>(null);
  const [, height] = useSize(element);
  const [loaded, setLoaded] = useState(NOTHING);
  const [scroll, setScroll] = useState(0);
  const { call } = selection;
  const { rows } = loaded;
  const params = filterOf(selection);
  const filter = encode(params);
  const [top, shown] = [Math.floor(scroll / ROW_HEIGHT), Math.ceil(height / ROW_HEIGHT) + 1];
  /** The call and filter that the list has last scrolled to, and the rows that it then had. */
  const seen = useRef({ call: -1, filter, rows });
  const isLoading = useRef(false);
  const isSearching = loaded.filter !== filter || loaded.before !== null || loaded.after !== null;
  const isCurrent = loaded.filter === filter && covers(loaded, call);

  const needed = (): Promise<Window> | undefined => {
    const hasMoved = seen.current.call !== call;
    if (loaded.filter !== filter || (hasMoved && !isCurrent)) return around(params, call);
    if (loaded.revision !== status.revision)
      return around(params, hasMoved ? call : (rows[top]?.seq ?? call));
    if (loaded.after !== null && top + shown + MARGIN_ROWS > rows.length)
      return extended(params, loaded, false);
    if (loaded.before !== null && top < MARGIN_ROWS) return extended(params, loaded, true);
    return undefined;
  };
  useEffect(() => {
    const loading = isLoading.current ? undefined : needed();
    if (!loading) return;
    isLoading.current = true;
    loading
      .catch((error) => ({ ...NOTHING, error: messageOf(error) }))
      .then((window) => {
        isLoading.current = false;
        setLoaded({ ...window, filter, revision: status.revision });
      });
  });

  useLayoutEffect(() => {
    const list = element.current;
    if (!list || height === 0) return;
    const position = (seq: number) => rows.filter((row) => row.seq < seq).length * ROW_HEIGHT;
    let wanted = list.scrollTop;
    const anchor = seen.current.rows[Math.floor(scroll / ROW_HEIGHT)];
    if (seen.current.rows !== rows && anchor) wanted = position(anchor.seq) + (scroll % ROW_HEIGHT);
    const isKnown = loaded.revision === status.revision || rows.some((row) => row.seq >= call);
    if ((seen.current.call !== call || seen.current.filter !== filter) && isCurrent && isKnown) {
      const y = position(call);
      const near = clamp(wanted, y + 2 * ROW_HEIGHT - height, y - ROW_HEIGHT);
      wanted =
        Math.abs(near - wanted) <= 2 * ROW_HEIGHT ? near : y - Math.floor(shown / 2) * ROW_HEIGHT;
      seen.current = { call, filter, rows };
    }
    seen.current.rows = rows;
    if (wanted !== list.scrollTop) list.scrollTop = wanted;
    setScroll(list.scrollTop);
  });

  const emptiness = isFiltered(selection)
    ? "No call passes the filters."
    : "The trace has no calls.";
  return (
    <div
      class="list"
      ref={element}
      aria-busy={loaded.filter !== filter}
      onScroll={(event) => setScroll(event.currentTarget.scrollTop)}
    >
      {loaded.error && <Problem text={loaded.error} />}
      {!loaded.error && rows.length === 0 && (
        <Empty>{isSearching || status.progress !== null ? "Searching…" : emptiness}</Empty>
      )}
      <div
        style={{
          height: rows.length * ROW_HEIGHT,
          paddingTop: Math.min(top, rows.length) * ROW_HEIGHT,
        }}
      >
        {rows.slice(top, top + shown).map((row) => (
          <CallRow
            key={row.seq}
            row={row}
            isSelected={row.seq === call}
            mark={marks.get(row.seq)}
            digits={String(status.numbering[0] + (status.range?.[1] ?? 0)).length}
          />
        ))}
      </div>
    </div>
  );
}
