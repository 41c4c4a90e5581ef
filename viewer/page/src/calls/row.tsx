// One call on one line.

import type { ComponentChildren } from "preact";
import { count, duration } from "../format";
import { numberOf } from "../numbers";
import { address, select } from "../selection";
import type { Row, Severity } from "../types";

/** As in calls.css. */
export const ROW_HEIGHT = 20;

export function CallRow(props: {
  row: Row;
  isSelected: boolean;
  mark?: Severity;
  digits: number;
  /** Stands in place of the call's duration. */
  children?: ComponentChildren;
}) {
  const { row, isSelected, mark, digits } = props;
  const choose = (event: MouseEvent) => {
    event.preventDefault();
    select({ call: row.seq });
  };
  const time =
    row.end === null ? "unfinished" : row.failed ? "failed" : duration(row.end - row.start);
  const classes = [
    "row",
    mark,
    (row.failed || row.end === null) && "wrong",
    row.by_cltap && "ours",
  ];
  return (
    <a
      class={classes.filter(Boolean).join(" ")}
      href={address({ call: row.seq })}
      tabIndex={-1}
      aria-current={isSelected}
      title={row.text}
      onClick={choose}
    >
      <span class="seq" style={{ minWidth: `${digits}ch` }}>
        {numberOf(row.seq)}
      </span>
      <span class="dim">t{row.thread}</span>
      <span class="text">
        <b>{row.function}</b>
        {row.text.slice(row.text.indexOf("("))}
      </span>
      {row.repeat > 1 && <span>×{count(row.repeat)}</span>}
      <span class="time">{props.children ?? time}</span>
    </a>
  );
}
