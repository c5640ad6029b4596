import { QueryClient, useQuery, type UseQueryResult } from '@tanstack/react-query';
import { useEffect, useRef } from 'react';
import { useSession } from './session.js';
import { credentials } from './token.js';

/** Readings are not events, so they are fetched as often as agents send them. */
const POLL_MS = 5000;
const LEAST_GAP_MS = 500;
/** A query rests this many times as long as it took, so that open dashboards do not load a large cluster. */
const REST_FACTOR = 8;
const LONGEST_REST_MS = 20_000;

// A browser that believes itself offline can still reach this machine.
export const queries = new QueryClient({
  defaultOptions: { queries: { retry: false, networkMode: 'always' }, mutations: { networkMode: 'always' } },
});
credentials.subscribe(() => queries.clear());

/** Fetches now, again soon after any event, and at intervals. `key` must name everything that `fetch` depends on. */
export function useLive<T>(key: readonly unknown[], fetch: (signal: AbortSignal) => Promise<T>): UseQueryResult<T> {
  const { feed } = useSession();
  const pace = useRef({ restMs: LEAST_GAP_MS, doneMs: 0 });
  const query = useQuery({
    queryKey: key,
    queryFn: async ({ signal }) => {
      const startMs = performance.now();
      const data = await fetch(signal);
      const doneMs = performance.now();
      const restMs = Math.min(LONGEST_REST_MS, Math.max(LEAST_GAP_MS, REST_FACTOR * (doneMs - startMs)));
      pace.current = { restMs, doneMs };
      return data;
    },
    staleTime: LEAST_GAP_MS,
    refetchInterval: () => Math.max(POLL_MS, pace.current.restMs),
  });

  const { refetch } = query;
  useEffect(() => {
    let timer: ReturnType<typeof setTimeout> | undefined;
    const refresh = (): void => {
      timer = undefined;
      void refetch({ cancelRefetch: false });
    };
    const stop = feed.listen(() => {
      timer ??= setTimeout(refresh, pace.current.doneMs + pace.current.restMs - performance.now());
    });
    return () => {
      stop();
      clearTimeout(timer);
    };
  }, [feed, refetch]);
  return query;
}
