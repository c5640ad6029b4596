import { Alert, Badge } from '@mantine/core';
import type { ReactNode } from 'react';
import type { ReservationView } from '../../../../libs/model/index.js';
import { call, reservationPath } from '../data/api.js';
import { useLive } from '../data/queries.js';
import { controls, useSession } from '../data/session.js';
import { dateTime, money } from '../format.js';
import { Action } from '../parts/action.js';
import { PageTitle, Panel } from '../parts/layout.js';
import { Loading, Staleness } from '../parts/states.js';
import { Facts, Labels, Relative } from '../parts/text.js';
import { Logs } from './logs.js';
import { layerFacts, MemberTable } from './members.js';
import { totalOf } from './reservation-table.js';
import { hasFailed, StatusBadge } from './status.js';

export function ReservationPage({ id }: { id: string }): ReactNode {
  const path = reservationPath(id);
  const { data: reservation, error } = useLive(['reservation', id], (signal) =>
    call<ReservationView>(path, { signal }),
  );
  if (!reservation) return <Loading error={error} />;
  const { name, state, message, notice, waiting, members, preemptible } = reservation;
  return (
    <>
      <PageTitle
        title={name || id}
        note={
          <>
            <StatusBadge reservation={reservation} />
            {preemptible && <Badge color="gray">Preemptible</Badge>}
            {totalOf(reservation)}
          </>
        }
      >
        <Ending reservation={reservation} />
      </PageTitle>
      <Staleness error={error} />
      {message && <Alert color={hasFailed(reservation) ? 'red' : 'gray'}>{message}</Alert>}
      {notice && <Alert color="orange">{notice}</Alert>}
      {waiting && state === 'queued' && <Alert color="yellow">{waiting.message}</Alert>}
      {members.length > 0 && (
        <Panel title="Placement">
          <MemberTable members={members} />
        </Panel>
      )}
      <div className="halves">
        <Panel title="Details">
          <Details reservation={reservation} />
        </Panel>
        <Panel title="Times">
          <Times reservation={reservation} />
        </Panel>
      </div>
      {(reservation.hasCommand || hasFailed(reservation)) && <Logs reservation={reservation} />}
    </>
  );
}

function Ending({ reservation }: { reservation: ReservationView }): ReactNode {
  const { me } = useSession();
  const { id, name, state, principal, hasCommand } = reservation;
  const force = state === 'stopping';
  if (state === 'ended' || !controls(me, reservation) || (force && me.role !== 'admin')) return null;
  const effects = [
    force && 'Its resources are granted again at once, although its work may still be running on them.',
    state === 'queued' && 'It leaves the queue.',
    hasCommand && 'Its command is stopped.',
    principal !== me.name && 'Its holder is told. The resources are free once it confirms, or its lease runs out.',
    'Its resources can be granted again at once.',
  ];
  const action = force ? 'Force release' : 'Release';
  return (
    <Action
      name={action}
      variant="light"
      color="red"
      question={`${action} ${name || id}?`}
      run={() => call(reservationPath(id), { method: 'DELETE', query: { force } })}
    >
      {effects.find(Boolean)}
    </Action>
  );
}

function Details({ reservation }: { reservation: ReservationView }): ReactNode {
  const { id, principal, environment, free, model, tags, priority, pricePerHour, fencingToken } = reservation;
  return (
    <Facts
      facts={{
        Id: <code>{id}</code>,
        Holder: principal,
        Cluster: useSession().cluster,
        Environment: environment + (free ? ' (free tier)' : ''),
        Model: model?.name,
        ...(model && layerFacts(model)),
        Priority: priority,
        'Price per hour': pricePerHour > 0 && money(pricePerHour),
        'Fencing token': fencingToken > 0 && <code>{fencingToken}</code>,
        Tags: Object.keys(tags).length > 0 && <Labels labels={tags} href={(pair) => `/reservations?q=${pair}`} />,
      }}
    />
  );
}

function Times({ reservation }: { reservation: ReservationView }): ReactNode {
  const { createdAt, startedAt, endedAt, expiresAt, deadline, position, estimatedStart, waiting } = reservation;
  const at = (time: string | undefined, future = false): ReactNode =>
    time &&
    !(future && endedAt) && (
      <>
        {dateTime(time)}{' '}
        <span className="dim">
          (<Relative time={time} future={future} />)
        </span>
      </>
    );
  return (
    <Facts
      facts={{
        Requested: at(createdAt),
        'Place in the queue': !endedAt && position,
        'Estimated start': at(estimatedStart, true),
        'Gives up': at(waiting?.until, true),
        Started: at(startedAt),
        'Lease runs out': at(expiresAt, true),
        'Time is up': at(deadline, true),
        Ended: at(endedAt),
      }}
    />
  );
}
