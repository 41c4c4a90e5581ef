// Questions to the server.

import { useEffect, useRef, useState } from "preact/hooks";

export type Params = Record<string, string | number | boolean | null | undefined>;

export const OFFLINE = "The server does not answer. Has cltap view ended?";

export function encode(params: Params): string {
  const given = Object.entries(params).filter(([, v]) => v != null && v !== "" && v !== false);
  return new URLSearchParams(given.map(([key, value]) => [key, String(value)])).toString();
}

/** Gives JSON, or an `ArrayBuffer` where the server sends bytes. */
export async function ask<T>(path: string, params: Params = {}, method = "GET"): Promise<T> {
  const response = await fetch(`api/${path}?${encode(params)}`, { method }).catch(() => {
    throw new Error(OFFLINE);
  });
  if (!response.ok) throw new Error(await response.text());
  const isJson = response.headers.get("content-type") === "application/json";
  return isJson ? response.json() : ((await response.arrayBuffer()) as T);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export interface Answer<T, P = Params> {
  data?: T;
  /** The question that `data` answers, which may be an earlier one. */
  params?: P;
  error?: string;
}

/**
 * Asks again whenever `params` or `revision` change, and shows the old answer meanwhile. One
 * question is under way at a time, so a drag skips those that the server has no time for.
 */
export function useAnswer<T, P extends Params = Params>(
  path: string,
  params: P | null,
  revision: unknown = 0,
): Answer<T, P> {
  const key = params && `${path}?${encode(params)} ${revision}`;
  const [answer, setAnswer] = useState<Answer<T, P> & { key?: string }>({});
  const isAsking = useRef(false);
  useEffect(() => {
    if (!key || !params || key === answer.key || isAsking.current) return;
    isAsking.current = true;
    ask<T>(path, params)
      .then(
        (data) => ({ data, params }),
        (error) => ({ error: messageOf(error) }),
      )
      .then((outcome) => {
        isAsking.current = false;
        setAnswer({ ...outcome, key });
      });
  });
  return key ? answer : {};
}
