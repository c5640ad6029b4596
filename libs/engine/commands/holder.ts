// A holder can show, renew and release its reservation, and report its progress.
import {
  type Command,
  type Failure,
  failure,
  isFailure,
  isHeldByAgent,
  MAX_PREEMPTIBLE_TTL_MS,
  type PhaseReport,
  type Principal,
  type Release,
  type Renewal,
  type Request,
  type Reservation,
  type ReservationRecord,
} from '../../model/index.js';
import { rewrite } from '../lifecycle/books.js';
import { alreadyEnded, endingFor, type Stop } from '../lifecycle/endings.js';
import { leaseEnd } from '../lifecycle/granting.js';
import { finish, stop, update } from '../lifecycle/lifecycle.js';
import { isHoldWithin } from '../lifecycle/promises.js';
import type { State } from '../lifecycle/state.js';
import type { LiveReservation } from '../state/reservations.js';
import { NOTICE_MARGIN_MS } from '../state/stay.js';
import { Viewer } from '../views/reservations.js';
import { thenServeWaiters } from './after-command.js';

function findRecord({ reservations }: State, id: string): ReservationRecord | Failure {
  const record = reservations.recordOf(id);
  if (record?.reservation.id === id) return record;
  return failure('not_found', `There is no reservation ${id}. One that ended long ago is in \`berth history\`.`);
}

/** Returns a reservation with its private part, for its holder or an admin. */
export function ownRecord(state: State, actor: Principal, id: string): ReservationRecord | Failure {
  const record = findRecord(state, id);
  if (isFailure(record) || record.reservation.principal === actor.name || actor.role === 'admin') return record;
  return failure('forbidden', `Reservation ${id} belongs to ${record.reservation.principal}.`);
}

export function findLive(state: State, actor: Principal, id: string): LiveReservation | Failure {
  const record = ownRecord(state, actor, id);
  return isFailure(record) ? record : (state.reservations.live.get(id) ?? alreadyEnded(record.reservation));
}

const shown = (state: State, live: LiveReservation, nowMs: number): Reservation => new Viewer(state, nowMs).show(live);

export function show(state: State, id: string, nowMs: number): Reservation | Failure {
  const live = state.reservations.live.get(id);
  if (live) return shown(state, live, nowMs);
  const record = findRecord(state, id);
  return isFailure(record) ? record : record.reservation;
}

export function commandOf(state: State, actor: Principal, id: string): Command | Failure {
  const record = ownRecord(state, actor, id);
  if (isFailure(record)) return record;
  // An attempt that has ended is stored without its request.
  const { command } = state.jobs.taskOf(record.reservation)?.known.spec.request ?? record.request;
  return command ?? failure('not_found', `Reservation ${id} has no command.`);
}

export function renew(state: State, actor: Principal, renewal: Renewal, nowMs: number): Reservation | Failure {
  const live = findLive(state, actor, renewal.id);
  if (isFailure(live)) return live;
  const { reservation } = live;
  const { ttlMs = reservation.ttlMs } = renewal;
  if (reservation.state !== 'active' || isHeldByAgent(reservation)) return shown(state, live, nowMs);
  // After a loss of data a gang comes back member by member. One that its agent never stored is not booked.
  const missing = reservation.members.find(({ node, stopped }) => stopped && state.fleet.at(node).synced);
  if (missing) {
    const notice = `The store lost its member on ${missing.nodeName}.`;
    stop(state, live, { reason: 'lost', cause: 'data_lost', notice }, nowMs);
    return shown(state, live, nowMs);
  }
  if (reservation.preemptible && (ttlMs === 0 || ttlMs > MAX_PREEMPTIBLE_TTL_MS)) {
    return failure('invalid', 'ttl must be at most 1m for a preemptible reservation', { path: 'ttl' });
  }
  if (
    reservation.preemptible &&
    ttlMs > reservation.ttlMs &&
    isHoldWithin(state, live, ttlMs + NOTICE_MARGIN_MS, nowMs)
  ) {
    return failure('conflict', 'A booking that may need its room starts too soon for a longer ttl. Renew it as it is.');
  }
  const next = { ...reservation, ttlMs, renewedMs: nowMs, expiresMs: leaseEnd(reservation, ttlMs, nowMs) };
  if (reservation.principal !== actor.name && next.expiresMs && next.expiresMs < (reservation.expiresMs || Infinity)) {
    return failure('forbidden', 'Only its holder may shorten a lease. To take it back, release it.');
  }
  // A new leader starts every lease afresh, so a renewal with the same ttl need not be stored.
  if (ttlMs === reservation.ttlMs) rewrite(state, live, next);
  else update(state, live, next, 'reservation.updated', nowMs);
  return shown(state, live, nowMs);
}

function ownOrder(reservation: Reservation, exitCode: number | undefined, nowMs: number): Stop {
  if (reservation.state === 'queued') return { reason: 'cancelled', notice: '' };
  return exitCode === undefined ? { reason: 'released', notice: '' } : endingFor(reservation, { exitCode }, nowMs);
}

/** A holder is taken at its word, unless its request names a process: the release may come from another of its own. */
function saysWorkIsGone({ command, process }: Request, { exitCode, stopped }: Release): boolean {
  return process ? exitCode !== undefined || stopped === true : !command;
}

export const release = thenServeWaiters(
  (state: State, actor: Principal, input: Release, nowMs: number): Reservation | Failure => {
    const { id, force, exitCode } = input;
    const record = ownRecord(state, actor, id);
    if (isFailure(record)) return record;
    if (force && actor.role !== 'admin') return failure('forbidden', 'Only an admin may force a release.');
    const { reservation } = record;
    const live = state.reservations.live.get(id);
    if (!live) return reservation;
    const own = reservation.principal === actor.name;
    const cancellation: Stop = { reason: 'cancelled', cause: 'operator', notice: `Cancelled by ${actor.name}.` };
    const order = own ? ownOrder(reservation, exitCode, nowMs) : cancellation;
    if (
      reservation.state === 'queued' ||
      force ||
      (own && (reservation.adopted || saysWorkIsGone(live.request, input)))
    ) {
      const { cause, notice } = order;
      for (const guest of force ? state.reservations.guestsOf(id) : [])
        finish(state, guest, { reason: 'cancelled', cause: 'host_ended' }, nowMs);
      const reason = reservation.reason ?? order.reason;
      finish(state, live, { reason, cause, notice, exitCode: exitCode ?? reservation.exitCode }, nowMs);
    } else {
      stop(state, live, order, nowMs);
    }
    return shown(state, live, nowMs);
  },
);

export function report(state: State, actor: Principal, input: PhaseReport, nowMs: number): Reservation | Failure {
  const { id, phase, progress, message } = input;
  const live = findLive(state, actor, id);
  if (isFailure(live)) return live;
  const { reservation } = live;
  if (reservation.state === 'queued') return failure('conflict', `Reservation ${id} is still queued.`);
  if (reservation.deployment)
    return failure('conflict', `${id} is a replica, whose phase comes from its agent's checks.`);
  if (phase !== reservation.phase || progress !== reservation.progress || message !== reservation.message) {
    update(state, live, { ...reservation, phase, progress, message }, 'reservation.updated', nowMs);
  }
  return shown(state, live, nowMs);
}
