// An engine that does not lead yet copies the holders and the nodes from the store, and decides nothing. They are most of
// what a large cluster stores, so an engine that has them can lead at once. storage.ts loads the rest.
import { type NodeRecord, onClock, type ReservationRecord } from '../../model/index.js';
import { dropStored, dueMsOf, enterStored } from '../lifecycle/books.js';
import { nodeSuspects } from '../lifecycle/faults.js';
import { leaseEnd } from '../lifecycle/granting.js';
import type { State } from '../lifecycle/state.js';
import { bookedMembers } from '../state/reservations.js';
import { meetNode, removeNode } from './node-records.js';

/** Call it first. Every time that is copied is moved to the clock with this sum of steps. */
export function copyClock({ store }: State, clockShiftMs: number): void {
  store.recordHistory({ clockShiftMs });
}

/** A waiter, an attempt or a replica depends on the config or on its job, which are loaded only when the engine leads. */
const standsAlone = ({ reservation }: ReservationRecord): boolean =>
  reservation.state !== 'queued' && !reservation.job && !reservation.deployment;

function dropIfUnused({ fleet }: State, id: string): void {
  const node = fleet.nodes.get(id);
  if (node && !node.record && node.holders.size === 0) fleet.forget(node);
}

/**
 * Takes the stored form of a reservation, which is undefined once it has ended, in place of the last one. Returns false if
 * the caller must keep the record for `loadRecord`.
 */
export function copyRecord(state: State, id: string, stored: ReservationRecord | undefined): boolean {
  const before = state.reservations.live.get(id);
  if (before) {
    dropStored(state, before);
    for (const { node } of bookedMembers(before.reservation)) dropIfUnused(state, node);
  }
  if (!stored) return true;
  if (!standsAlone(stored)) return false;
  const reservation = onClock(stored.reservation, state.store.history.clockShiftMs);
  enterStored(state, { reservation, request: stored.request });
  return true;
}

/** Takes the stored record of a node, which is undefined once it has been removed. */
export function copyNode(state: State, id: string, record: NodeRecord | undefined): void {
  state.suspects.unlessSetAside(nodeSuspects(id), () => state.fleet.setRecord(id, record));
  dropIfUnused(state, id);
}

/** Brings the indexes up to date. What was copied is stored already, so the notes of it are dropped. */
export function finishCopying({ fleet, journal }: State): void {
  fleet.actual.refresh();
  fleet.ideal.refresh();
  journal.take();
}

/** Ends the copying. Ids, fencing tokens and assignment versions start above `counter`. */
export function beginTerm({ journal, store }: State, counter: number): void {
  journal.beginAt(counter);
  store.recordHistory({ appliedAt: counter });
  journal.take();
}

/**
 * Holders could not renew while there was no leader, so each lease starts afresh, but it does not last beyond
 * `latestEndOf`. A timer that is now too early is set again when it fires.
 */
export function restartLeases(state: State, nowMs: number, latestEndOf?: (id: string) => number): void {
  const { reservations, timers } = state;
  reservations.restartLeases((reservation) => {
    const { id, ttlMs } = reservation;
    if (reservation.state !== 'active' || ttlMs === 0) return;
    reservation.renewedMs = Math.min(nowMs, (latestEndOf?.(id) ?? Infinity) - ttlMs);
    reservation.expiresMs = leaseEnd(reservation, ttlMs, reservation.renewedMs);
  });
  const mayEndSooner = latestEndOf !== undefined || nowMs < reservations.lastLoadedRenewalMs;
  if (mayEndSooner) for (const live of reservations.live.values()) timers.set(live, dueMsOf(live.reservation));
}

/** Acts on what the copied nodes' records say, and on the removals that no leader has acted on. */
export function meetNodes(state: State, removed: Iterable<string>, nowMs: number): void {
  const { suspects, fleet } = state;
  for (const node of fleet.known()) suspects.unlessSetAside(nodeSuspects(node.id), () => meetNode(state, node, nowMs));
  for (const id of removed) suspects.unlessSetAside(nodeSuspects(id), () => removeNode(state, id, nowMs));
}
