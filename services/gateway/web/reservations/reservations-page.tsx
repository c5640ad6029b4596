import { Loader, NativeSelect, SegmentedControl } from '@mantine/core';
import { useQuery } from '@tanstack/react-query';
import { type ReactNode, useEffect, useMemo } from 'react';
import type { PageView, ReservationView } from '../../../../libs/model/index.js';
import { matcher, useChoice, useParameter } from '../data/address.js';
import { call } from '../data/api.js';
import { useRecentEvents } from '../data/recent-events.js';
import { reservationIn } from '../data/reservation-list.js';
import { useSession } from '../data/session.js';
import { useStore } from '../data/store.js';
import { byName, count, number, pairs, words } from '../format.js';
import { PageTitle, SearchBox } from '../parts/layout.js';
import { Empty, Loading, Staleness } from '../parts/states.js';
import { ReservationTable } from './reservation-table.js';
import { hasFailed, statusOf } from './status.js';

const TABS = ['live', 'queued', 'failing', 'ended'] as const;

const searched = (row: ReservationView): (string | undefined)[] => [
  row.id,
  row.name,
  row.principal,
  row.environment,
  row.model?.name,
  statusOf(row).label,
  ...pairs(row.tags),
  ...row.members.map(({ nodeName }) => nodeName),
];

/** Those in the latest events, and one page of the last day's history. Latest first. */
function useEnded(withHistory: boolean): { ended: ReservationView[]; partial: boolean } {
  const events = useRecentEvents();
  const { data: history } = useQuery({
    queryKey: ['history'],
    queryFn: ({ signal }) => call<PageView<ReservationView>>('history', { query: { since: '24h' }, signal }),
    enabled: withHistory,
  });
  return useMemo(() => {
    const known = [...(history?.items ?? []), ...events.flatMap((event) => reservationIn(event) ?? [])];
    const ended = new Map(known.filter(({ state }) => state === 'ended').map((row) => [row.id, row]));
    const latestFirst = [...ended.values()].sort((a, b) => ((a.endedAt ?? '') < (b.endedAt ?? '') ? 1 : -1));
    return { ended: latestFirst, partial: Boolean(history?.next) && history?.items.at(-1)?.state === 'ended' };
  }, [events, history]);
}

export function ReservationsPage(): ReactNode {
  const { reservations } = useSession();
  useEffect(() => reservations.start(), [reservations]);
  const { items, complete, error } = useStore(reservations.listing);
  const [tab, setTab] = useChoice('show', TABS);
  const [search] = useParameter('q');
  const [environment, setEnvironment] = useParameter('environment');
  const { ended, partial } = useEnded(tab === 'ended' || tab === 'failing');

  const tabs = useMemo(() => {
    const found = matcher(search, searched);
    const wanted = (row: ReservationView): boolean => (!environment || row.environment === environment) && found(row);
    const [live, over] = [items.filter(wanted).reverse(), ended.filter(wanted)];
    const failing = [...live, ...over].filter(hasFailed);
    return { live, queued: live.filter(({ state }) => state === 'queued'), failing, ended: over };
  }, [items, ended, search, environment]);
  const environments = useMemo(
    () =>
      [...new Set([environment, ...[...items, ...ended].map((row) => row.environment)])].filter(Boolean).sort(byName),
    [items, ended, environment],
  );

  const rows = tabs[tab];
  return (
    <>
      <PageTitle title="Reservations">
        {!complete && <Loader size="xs" aria-label="Loading more" />}
        <small className="dim" role="status">
          {count(rows.length, 'reservation')}
        </small>
      </PageTitle>
      <Staleness error={error} />
      <div className="toolbar">
        <SearchBox placeholder="Name, node, model, holder or tag" />
        <NativeSelect
          aria-label="Environment"
          data={[{ value: '', label: 'All environments' }, ...environments]}
          value={environment}
          onChange={({ target }) => setEnvironment(target.value)}
        />
        <SegmentedControl
          aria-label="Show"
          data={TABS.map((value) => ({
            value,
            label: value === 'ended' ? 'Ended' : `${words(value)} ${number(tabs[value].length)}`,
          }))}
          value={tab}
          onChange={setTab}
        />
      </div>
      {partial && tab === 'ended' && (
        <small className="dim">
          More ended in the last day than is shown here. <code>berth history</code> lists them all.
        </small>
      )}
      {rows.length === 0 && !complete ? (
        <Loading />
      ) : (
        <div className="panel" data-flush>
          {rows.length > 0 ? (
            <ReservationTable rows={rows} />
          ) : (
            <Nothing filtered={items.length > 0 || tab !== 'live'} />
          )}
        </div>
      )}
    </>
  );
}

function Nothing({ filtered }: { filtered: boolean }): ReactNode {
  if (filtered) return <Empty title="No reservation matches" />;
  return (
    <Empty title="Nothing is reserved" command="berth reserve --cpu 1">
      A reservation shows here as soon as it is made.
    </Empty>
  );
}
