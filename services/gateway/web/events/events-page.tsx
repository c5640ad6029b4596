import { Badge, Button, NativeSelect } from '@mantine/core';
import { Pause, Play } from 'lucide-react';
import { type ReactNode, useMemo, useState } from 'react';
import type { EventView } from '../../../../libs/model/index.js';
import { matcher, useParameter } from '../data/address.js';
import { nodePath, reservationPath } from '../data/api.js';
import { KEPT_EVENTS } from '../data/feed.js';
import { useRecentEvents } from '../data/recent-events.js';
import { reservationIn } from '../data/reservation-list.js';
import { byName, clock, dateTime, number } from '../format.js';
import { PageTitle, SearchBox } from '../parts/layout.js';
import { type Column, LongTable } from '../parts/long-table.js';
import { Empty } from '../parts/states.js';
import { Cut } from '../parts/text.js';
import { totalOf } from '../reservations/reservation-table.js';
import { statusOf } from '../reservations/status.js';

const KINDS = ['reservation', 'node', 'environment', 'cluster'];
const COLORS: [RegExp, string][] = [
  [/\.(failed|lost|unreachable|offline|rejected|device_failed|reset)$/, 'red'],
  [/\.(expired|timed_out|preempted|stopping|cordoned|draining)$/, 'orange'],
  [/\.queued$/, 'yellow'],
  [/\.(granted|joined|online|approved|uncordoned|device_recovered|applied)$/, 'teal'],
];

function summarize(event: EventView): { subject: string; href?: string; detail: string } {
  const join = (...parts: unknown[]): string => parts.filter(Boolean).join(' · ');
  const reservation = reservationIn(event);
  if (reservation) {
    const { id, name, principal, environment, members, notice, message, waiting } = reservation;
    const status = event.type === 'reservation.updated' && statusOf(reservation).label;
    const nodes = members.map(({ nodeName }) => nodeName).join(', ');
    const detail = join(
      status,
      `${principal} in ${environment}`,
      totalOf(reservation),
      nodes,
      notice ?? waiting?.message ?? message,
    );
    return { subject: name || id, href: `/${reservationPath(id)}`, detail };
  }
  const { id, name, gpu, message, description } = event.data as Record<string, string | undefined>;
  if (event.type.startsWith('node.'))
    return { subject: name ?? '', href: `/${nodePath(id ?? '')}`, detail: join(gpu, message) };
  return id
    ? { subject: id, href: '/environments', detail: join(description) }
    : { subject: event.cluster, detail: join(message) };
}

const COLUMNS: Column<EventView>[] = [
  {
    name: 'Time',
    width: '72px',
    cell: ({ time, seq }) => (
      <time className="dim" dateTime={time} title={`${dateTime(time)}, seq ${seq}`}>
        {clock(time)}
      </time>
    ),
  },
  {
    name: 'Type',
    width: '170px',
    cell: ({ type }) => <Badge color={COLORS.find(([pattern]) => pattern.test(type))?.[1] ?? 'gray'}>{type}</Badge>,
  },
  {
    name: 'Subject',
    width: 'minmax(0, 1fr)',
    narrow: 'whole',
    cell: (event) => {
      const { subject, href } = summarize(event);
      return <Cut className="strong" text={subject} href={href} />;
    },
  },
  {
    name: 'Detail',
    width: 'minmax(0, 3fr)',
    narrow: 'whole',
    cell: (event) => <Cut className="dim" text={summarize(event).detail} />,
  },
];

export function EventsPage(): ReactNode {
  const latest = useRecentEvents();
  const [frozen, setFrozen] = useState<EventView[]>();
  const [search] = useParameter('q');
  const [type, setType] = useParameter('type');
  const events = frozen ?? latest;
  const rows = useMemo(() => {
    const found = matcher(search, (event: EventView) => [event.type, ...Object.values(summarize(event))]);
    return events.filter(
      (event) => (!type || event.type === type || event.type.startsWith(`${type}.`)) && found(event),
    );
  }, [events, search, type]);
  const types = [...new Set([type, ...events.map((event) => event.type)])].filter(
    (name) => name && !KINDS.includes(name),
  );
  const missed = frozen ? latest.filter(({ seq }) => seq > (frozen[0]?.seq ?? 0)).length : 0;
  return (
    <>
      <PageTitle title="Events">
        <small className="dim">
          {frozen ? `Paused. ${number(missed)}${missed === KEPT_EVENTS ? ' or more' : ''} new` : 'Newest first'}
        </small>
      </PageTitle>
      <div className="toolbar">
        <SearchBox placeholder="Reservation, node, environment or holder" />
        <NativeSelect
          aria-label="Type"
          data={[
            { value: '', label: 'All types' },
            ...KINDS.map((value) => ({ value, label: `${value}.*` })),
            ...types.sort(byName),
          ]}
          value={type}
          onChange={({ target }) => setType(target.value)}
        />
        <Button
          variant={frozen ? 'filled' : 'default'}
          leftSection={frozen ? <Play size={15} /> : <Pause size={15} />}
          onClick={() => setFrozen(frozen ? undefined : latest)}
        >
          {frozen ? 'Resume' : 'Pause'}
        </Button>
      </div>
      <div className="panel events" data-flush>
        {rows.length > 0 ? (
          <LongTable label="Events" columns={COLUMNS} rows={rows} rowPx={38} keyOf={({ seq }) => seq} />
        ) : (
          <Empty
            title={events.length > 0 ? 'No recent event matches' : 'No events yet'}
            command="berth events --since 24h"
          >
            Events show here as they happen. The command line reaches further back.
          </Empty>
        )}
      </div>
    </>
  );
}
