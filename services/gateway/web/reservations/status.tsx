import { Badge } from '@mantine/core';
import type { ReactNode } from 'react';
import { Link } from 'wouter';
import type { ReservationView } from '../../../../libs/model/index.js';
import { reservationPath } from '../data/api.js';
import { words } from '../format.js';
import { Bar } from '../parts/meter.js';
import { Cut } from '../parts/text.js';

export const hasFailed = ({ state, phase, reason }: ReservationView): boolean =>
  state === 'ended' ? reason === 'failed' || reason === 'lost' : phase === 'error' || phase === 'unreachable';

export function statusOf(reservation: ReservationView): { label: string; color: string; progress?: number } {
  const { state, phase, progress, reason = 'ended', exitCode } = reservation;
  const color = hasFailed(reservation) ? 'red' : undefined;
  if (state === 'ended')
    return { label: words(reason) + (exitCode ? ` (exit ${exitCode})` : ''), color: color ?? 'gray' };
  if (state !== 'active') return { label: words(state), color: state === 'queued' ? 'yellow' : 'orange' };
  if (phase === 'running' || (phase === 'downloading' && progress === 100)) return { label: 'Running', color: 'teal' };
  if (phase === 'downloading' && progress !== undefined) {
    return { label: `Downloading ${Math.floor(progress)}%`, color: 'blue', progress };
  }
  return { label: words(phase), color: color ?? (phase === 'scheduled' ? 'indigo' : 'blue') };
}

export function StatusBadge({ reservation }: { reservation: ReservationView }): ReactNode {
  const { label, color } = statusOf(reservation);
  return (
    <Badge color={color} flex="none">
      {label}
    </Badge>
  );
}

export function Status({ reservation }: { reservation: ReservationView }): ReactNode {
  const { id, message, notice, waiting, phase, reason } = reservation;
  const { progress } = statusOf(reservation);
  const failed = hasFailed(reservation);
  const detail = failed ? (message ?? notice) : (notice ?? waiting?.message);
  return (
    <>
      <span className="line">
        <StatusBadge reservation={reservation} />
        {failed && (phase === 'error' || reason === 'failed') && (
          <Link className="small" href={`/${reservationPath(id)}#logs`}>
            Logs
          </Link>
        )}
      </span>
      {progress !== undefined && <Bar segments={{ booked: progress }} total={100} />}
      {detail && <Cut className={failed ? 'small bad' : 'small dim'} text={detail} />}
    </>
  );
}
