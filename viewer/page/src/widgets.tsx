// Small parts that several panels use.

import type { ComponentChildren, RefObject } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import type { Answer } from "./api";
import { numberOf } from "./numbers";
import { address, jump, type Selection } from "./selection";

export function Link(props: {
  to: Partial<Selection>;
  children: ComponentChildren;
  class?: string;
}) {
  const follow = (event: MouseEvent) => {
    if (event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    jump(props.to);
  };
  return (
    <a class={props.class} href={address(props.to)} onClick={follow}>
      {props.children}
    </a>
  );
}

export function CallLink({ seq }: { seq: number }) {
  return <Link to={{ call: seq }}>#{numberOf(seq)}</Link>;
}

const OBJECT =
  /\b((?:platform|device|context|queue|mem|sampler|program|kernel|event|semaphore|command_buffer|svm)#\d+)/;

/** Text in which objects' names are links. */
export function Linked({ text }: { text: string }) {
  const link = (part: string) => <Link to={{ object: part, panel: "objects" }}>{part}</Link>;
  return <>{text.split(OBJECT).map((part, index) => (index % 2 ? link(part) : part))}</>;
}

export function Empty({ children }: { children: ComponentChildren }) {
  return <div class="empty">{children}</div>;
}

export function Problem({ text }: { text: string }) {
  return (
    <div class="empty problem" role="alert">
      {text}
    </div>
  );
}

/** What stands in for an answer that has no data. */
export function Awaiting({ answer }: { answer: Answer<unknown> }) {
  return answer.error ? <Problem text={answer.error} /> : <Empty>Loading…</Empty>;
}

export function Choice(props: {
  label: string;
  value: string;
  options: (readonly [value: string, text: string])[];
  onChange: (value: string) => void;
}) {
  const { label, value, options, onChange } = props;
  const isListed = options.some((option) => option[0] === value);
  return (
    <select
      aria-label={label}
      title={label}
      value={value}
      onChange={(e) => onChange(e.currentTarget.value)}
    >
      {(isListed ? options : [...options, [value, value]]).map(([value, text]) => (
        <option key={value} value={value}>
          {text}
        </option>
      ))}
    </select>
  );
}

/** Keeps what is being typed, though the page is drawn again meanwhile. */
export function NumberField(props: {
  label: string;
  value: number;
  step?: number;
  onChange: (value: number) => void;
}) {
  const [draft, setDraft] = useState<string | null>(null);
  const commit = ({ valueAsNumber }: HTMLInputElement) => {
    setDraft(null);
    if (Number.isFinite(valueAsNumber)) props.onChange(valueAsNumber);
  };
  return (
    <input
      type="number"
      aria-label={props.label}
      title={props.label}
      step={props.step ?? "any"}
      value={draft ?? props.value}
      onInput={(event) => setDraft(event.currentTarget.value)}
      onChange={(event) => commit(event.currentTarget)}
    />
  );
}

export function useSize(element: RefObject<HTMLElement>): [number, number] {
  const [size, setSize] = useState<[number, number]>([0, 0]);
  useLayoutEffect(() => {
    const target = element.current;
    if (!target) return;
    const observer = new ResizeObserver(() => setSize([target.clientWidth, target.clientHeight]));
    observer.observe(target);
    return () => observer.disconnect();
  }, [element]);
  return size;
}
