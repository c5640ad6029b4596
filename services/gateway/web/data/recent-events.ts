import { useQuery } from '@tanstack/react-query';
import { useMemo } from 'react';
import type { EventPageView, EventView } from '../../../../libs/model/index.js';
import { call, hasCode, type Query } from './api.js';
import { KEPT_EVENTS } from './feed.js';
import { useSession } from './session.js';
import { useStore } from './store.js';

const BACKLOG_EVENTS = 500;

/** Newest first: what the stream has brought, then some from before it began. */
export function useRecentEvents(): EventView[] {
  const { feed } = useSession();
  const [streamed, origin] = [useStore(feed.recent), useStore(feed.origin)];
  const { data: backlog } = useQuery({
    queryKey: ['backlog', origin?.seq],
    queryFn: ({ signal }) => eventsUpTo(origin?.seq ?? 0, signal),
    enabled: origin !== undefined,
    staleTime: Infinity,
  });
  return useMemo(() => [...streamed, ...(backlog ?? [])].slice(0, KEPT_EVENTS), [streamed, backlog]);
}

async function eventsUpTo(newest: number, signal: AbortSignal): Promise<EventView[]> {
  const page = (query: Query): Promise<EventPageView> => call('events/page', { query, signal });
  // Where fewer are kept, the oldest will do.
  const first = await page({ after: Math.max(0, newest - BACKLOG_EVENTS) }).catch((error: unknown) => {
    if (hasCode(error, 'events_gone')) return page({ limit: BACKLOG_EVENTS });
    throw error;
  });
  const events = first.items;
  for (let { next } = first; next < newest;) {
    // They do not reach the present, and a list with a hidden gap would mislead.
    if (newest - next > BACKLOG_EVENTS) return [];
    const more = await page({ after: next });
    if (more.next === next) break;
    events.push(...more.items);
    next = more.next;
  }
  return events.filter(({ seq }) => seq <= newest).reverse();
}
