// What agents tell the allocator: what they hold, and how their commands fare.
import {
  type Assignment,
  type CommandReport,
  type EndReason,
  type Heartbeat,
  type Member,
  mergeReadings,
  type Reservation,
  type ReservationRecord,
} from '../../model/index.js';
import { enter, reassign } from '../state/books.js';
import type { Held } from '../state/held.js';
import type { KnownNode } from '../state/node.js';
import type { State } from '../state/state.js';
import { finish, leaseEnd, notify, publish, stop, update } from './lifecycle.js';
import { setNode } from './nodes.js';

/** An agent stops a command at its deadline by its own clock, which can be a little ahead. */
const DEADLINE_SLACK_MS = 2000;

function withStopped({ reservation }: Held, stopped: (node: string) => boolean | undefined): Member[] {
  return reservation.members.map((member) => ({ ...member, stopped: stopped(member.node) ?? member.stopped }));
}

const outlasts = (one: Reservation, other: Reservation): boolean => (one.ttlMs || Infinity) > (other.ttlMs || Infinity);

/** The store has it, but may have lost this node's member, or a renewal that promised a longer lease. */
function complete(state: State, node: KnownNode, held: Held, remembered: Reservation, nowMs: number): void {
  let next = held.reservation;
  if (held.on(node.id)?.stopped) {
    next = { ...next, members: withStopped(held, (id) => (id === node.id ? false : undefined)) };
  }
  if (outlasts(remembered, next)) {
    next = { ...next, ttlMs: remembered.ttlMs, renewedMs: nowMs, expiresMs: leaseEnd(next, remembered.ttlMs, nowMs) };
  }
  if (next !== held.reservation) update(state, held, next, 'reservation.updated', nowMs);
}

/**
 * Before this agent answered, a forgotten grant's waiter may have been granted elsewhere, or its lease ended too early.
 * Its holder may still be at work here, so the grant is kept under another id until its lease has run out.
 */
function orphanOf({ reservation, request }: ReservationRecord): ReservationRecord {
  const id = `${reservation.id}-${reservation.fencingToken.toString(36)}`;
  const notice = `The store lost this grant of ${reservation.id}, whose holder may still be using it.`;
  return {
    reservation: { ...reservation, id, state: 'stopping', reason: 'lost', notice },
    request: { ...request, key: '' },
  };
}

/** An agent speaks for its own node alone: the other members of a gang are booked when their agents answer. */
function takeBack(state: State, node: KnownNode, record: ReservationRecord, nowMs: number): void {
  const { reservation, request } = record;
  const held = state.live.get(reservation.id);
  const known = (held ?? state.ended.get(reservation.id))?.reservation;
  if (known && known.state !== 'queued') {
    const isSameGrant = known.fencingToken === reservation.fencingToken;
    if (held && isSameGrant) return complete(state, node, held, reservation, nowMs);
    const mayBeInUse = !isSameGrant || (known.reason !== 'released' && outlasts(reservation, known));
    // A command needs no booking: its node gets no work until it has stopped.
    return mayBeInUse && !reservation.hasCommand ? takeBack(state, node, orphanOf(record), nowMs) : undefined;
  }
  const members = reservation.members.map((member) => ({ ...member, stopped: member.node !== node.id }));
  const expiresMs = leaseEnd(reservation, reservation.ttlMs, nowMs);
  const recovered = { ...reservation, members, renewedMs: nowMs, expiresMs, waiting: undefined };
  if (!held) return publish(state, enter(state, { reservation: recovered, request }), 'reservation.recovered', nowMs);
  update(state, held, recovered, 'reservation.recovered', nowMs);
  notify(state, held);
}

/** The agent's assignment is newer than the store's, so the store has lost commits and the agent is right. */
function recover(state: State, node: KnownNode, { records }: Assignment, nowMs: number): void {
  const kept = new Set(records.map(({ reservation }) => reservation.id));
  for (const held of [...node.holders]) {
    if (kept.has(held.id)) continue;
    const members = withStopped(held, (id) => (id === node.id || !held.reservation.hasCommand ? true : undefined));
    if (members.every(({ stopped }) => stopped))
      finish(state, held, 'lost', nowMs, { notice: 'It ended while the store lost data.' });
    else update(state, held, { ...held.reservation, members }, 'reservation.updated', nowMs);
  }
  for (const record of records) {
    const isHere = record.reservation.members.some((member) => member.node === node.id && !member.stopped);
    if (isHere) takeBack(state, node, record, nowMs);
  }
}

/** Returns whether the node can be given work. It cannot while a command runs there that has no reservation. */
export function syncNode(
  state: State,
  node: KnownNode,
  held: Assignment,
  running: readonly string[],
  nowMs: number,
): boolean {
  if (node.synced) return true;
  const { version } = held;
  // A version above the counter was never given out here. The counter passes it, so that the agent accepts the next.
  state.counter = Math.max(state.counter, version);
  if (version > node.assignmentVersion) recover(state, node, held, nowMs);
  if (version > 0 && version < state.origin) {
    [state.origin, state.configLost] = [0, true];
    Object.assign(state.changes, { config: true, pastLost: true });
  }
  node.synced = true;
  if (version !== node.assignmentVersion) reassign(state, node);
  node.synced = running.every((id) => [...node.holders].some((holder) => holder.id === id));
  state.fleet.touch(node);
  state.queue.gainRoom(node);
  return node.synced;
}

/** A synced node's agent has an assignment that the store never had: one from before a loss reached it late. */
export function doubtNode(state: State, node: KnownNode): void {
  node.synced = false;
  state.fleet.touch(node);
}

function takeReadings(state: State, { record }: KnownNode, heartbeat: Heartbeat | undefined, nowMs: number): void {
  if (!heartbeat?.readings || heartbeat.instance !== record.instance || heartbeat.counter <= record.counter) return;
  const readings = mergeReadings(record.readings, heartbeat.readings, record.spec.gpus);
  setNode(state, { ...record, readings, counter: heartbeat.counter }, nowMs);
}

function reasonFor({ reservation }: Held, exitCode: number | undefined, nowMs: number): EndReason | undefined {
  if (reservation.reason || exitCode === 0) return reservation.reason;
  return reservation.deadlineMs > 0 && nowMs >= reservation.deadlineMs - DEADLINE_SLACK_MS ? 'timed_out' : 'failed';
}

export function reportCommand(state: State, node: KnownNode, report: CommandReport, nowMs: number): void {
  takeReadings(state, node, report.heartbeat, nowMs);
  const held = state.live.get(report.id);
  if (!held?.reservation.hasCommand || !node.holders.has(held)) return;
  const { reservation } = held;
  // One member's error is not hidden by another's progress.
  const speaks = report.phase !== undefined && reservation.phase !== 'error';
  const status = speaks ? { phase: report.phase ?? reservation.phase, message: report.message } : {};
  if (!report.stopped) {
    if (!speaks || (report.phase === reservation.phase && report.message === reservation.message)) return;
    update(state, held, { ...reservation, ...status }, 'reservation.updated', nowMs);
    return notify(state, held);
  }

  const reason = reasonFor(held, report.exitCode, nowMs);
  const members = withStopped(held, (id) => (id === node.id ? true : undefined));
  const last = { ...status, members, exitCode: reservation.exitCode || (report.exitCode ?? reservation.exitCode) };
  if (members.every(({ stopped }) => stopped)) {
    finish(state, held, reason ?? 'completed', nowMs, last);
  } else {
    update(state, held, { ...reservation, ...last }, 'reservation.updated', nowMs);
    if (reason) stop(state, held, { reason, notice: `Its member on ${node.name} stopped.` }, nowMs);
  }
  notify(state, held);
}
