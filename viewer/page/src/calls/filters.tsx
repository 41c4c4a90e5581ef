// Search and filters of the call list.

import { focusField, useKeys } from "../keys";
import { isFiltered, NO_FILTER, select } from "../selection";
import type { Session } from "../session";
import { Choice } from "../widgets";

export function Filters({ status, selection }: Session) {
  useKeys({ "/": () => focusField("Search") });
  const field = (key: "text" | "function", label: string) => (
    <input
      type="search"
      aria-label={label}
      placeholder={label}
      value={selection[key]}
      onInput={(event) => select({ [key]: event.currentTarget.value })}
    />
  );
  const threads = status.threads.map(([id, name]) => [String(id), `t${id} ${name}`] as const);
  const kernels = status.kernels.map((name) => [name, name] as const);
  return (
    <div class="filters">
      <div class="toolbar">
        {field("text", "Search")}
        {field("function", "Function")}
        {selection.uses && (
          <button
            type="button"
            aria-pressed
            title="Show other objects' calls too"
            onClick={() => select({ uses: "" })}
          >
            {selection.uses} ✕
          </button>
        )}
      </div>
      <div class="toolbar">
        <Choice
          label="Thread"
          value={selection.thread}
          options={[["", "All threads"], ...threads]}
          onChange={(thread) => select({ thread })}
        />
        <Choice
          label="Kernel"
          value={selection.kernel}
          options={[["", "All kernels"], ...kernels]}
          onChange={(kernel) => select({ kernel })}
        />
        <button
          type="button"
          title="Calls that failed or never returned"
          aria-pressed={selection.errors !== ""}
          onClick={() => select({ errors: selection.errors ? "" : "1" })}
        >
          Errors
        </button>
        <button type="button" disabled={!isFiltered(selection)} onClick={() => select(NO_FILTER)}>
          Clear
        </button>
      </div>
    </div>
  );
}
