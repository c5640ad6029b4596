// An agent's assignment is newer than the store's, so the store has lost commits and the agent is right.
import {
  type Assignment,
  isHeldByAgent,
  type Member,
  type Reservation,
  type ReservationRecord,
} from '../../model/index.js';
import { enter, rewrite } from '../lifecycle/books.js';
import { leaseEnd } from '../lifecycle/granting.js';
import { finish, loseHolders, publish, stop, update } from '../lifecycle/lifecycle.js';
import type { State } from '../lifecycle/state.js';
import type { KnownNode } from '../state/node.js';
import { type Holder, retryKey } from '../state/reservations.js';
import { quotasPassed, runAtOnce } from '../views/audit.js';
import { endIfGone } from './recovery.js';

const MOST_BREACHES = 100;

/** An answer is the agent's assignment, with what an agent of a later release adds to it. See Holdings. */
export interface AgentAnswer extends Assignment {
  takesChanges?: boolean;
  ended?: ReservationRecord[];
  endedIsWhole?: boolean;
}

function noteBreach(state: State, message: string, nowMs: number): void {
  const { breaches } = state.store.history;
  if (breaches.some((breach) => breach.message === message)) return;
  state.store.recordHistory({ breaches: [...breaches, { timeMs: nowMs, message }].slice(-MOST_BREACHES) });
}

/** Notes a breach if the record's request was granted again, under its id or its key, before the agent answered. */
function noteIfRepeated(state: State, { reservation, request }: ReservationRecord, nowMs: number): boolean {
  const sameId = state.reservations.recordOf(reservation.id);
  const sameKey = request.key ? state.reservations.recordOf(retryKey(reservation.principal, request.key)) : undefined;
  // A key may be used again an hour after its reservation has ended, so only a grant since the loss can be a repeat.
  const repeat = [sameId?.reservation, sameKey?.reservation].find(
    (other) => other && other.fencingToken !== reservation.fencingToken && other.fencingToken > state.store.wholeSince,
  );
  if (repeat) noteBreach(state, `The request of ${reservation.id} was granted a second time, as ${repeat.id}.`, nowMs);
  return repeat !== undefined;
}

/** A key that was sent again before the agent answered may be waiting in the queue, and must not be granted again. */
function endRepeatedWaiter(state: State, { reservation, request }: ReservationRecord, nowMs: number): void {
  const waiter = state.reservations.liveByKey.get(retryKey(reservation.principal, request.key));
  if (waiter?.reservation.state !== 'queued' || waiter.id === reservation.id) return;
  const notice = `The store lost data. This request had been granted before, as ${reservation.id}.`;
  finish(state, waiter, { reason: 'lost', cause: 'data_lost', notice }, nowMs);
}

/** Makes an ended record that stands for a request whose own id has gone to another. */
function standInFor(reservation: Reservation, nowMs: number): Reservation {
  const notice = `The store lost this reservation, and has given its id ${reservation.id} to another.`;
  const ending = { state: 'ended', reason: 'lost', cause: 'data_lost', notice, endedMs: nowMs, expiresMs: 0 } as const;
  return { ...reservation, ...ending, id: `${reservation.id}-lost`, members: allStopped(reservation) };
}

/**
 * Keeps a key used that only the agent still knows, although the store has a grant with that id. Either the stream told
 * of the reservation's end without its request, or the clock went back with the store and the id was made again.
 */
function restoreKey(
  { reservations, journal }: State,
  { reservation, request }: ReservationRecord,
  nowMs: number,
): void {
  const known = reservations.recordOf(reservation.id);
  if (!known || known.reservation.state === 'queued' || !request.key) return;
  if (reservations.recordOf(retryKey(reservation.principal, request.key))) return;
  const isSame = !known.request.key && known.reservation.principal === reservation.principal;
  const lacksOnlyRequest = isSame && known.reservation.state === 'ended';
  const whole = { reservation: lacksOnlyRequest ? known.reservation : standInFor(reservation, nowMs), request };
  reservations.rememberEnded(whole);
  journal.storeAgain(whole);
}

/** If the clock was set back too, the counter has gone back with the store, and a new waiter can have a lost grant's id. */
function endNamesake(state: State, { reservation, request }: ReservationRecord, nowMs: number): void {
  const waiter = state.reservations.live.get(reservation.id);
  if (waiter?.reservation.state !== 'queued') return;
  const hasOtherKey = request.key !== '' && request.key !== waiter.request.key;
  if (!hasOtherKey && waiter.reservation.principal === reservation.principal) return;
  const notice = 'The store lost data, and its id belongs to an earlier reservation. Ask again.';
  finish(state, waiter, { reason: 'lost', cause: 'data_lost', notice }, nowMs);
  state.reservations.forgetEndedId(reservation.id);
}

const allStopped = ({ members }: Reservation): Member[] => members.map((member) => ({ ...member, stopped: true }));

/** An agent can speak only for its own member of a gang, and for those that it knows to have stopped. */
function asToldBy(node: KnownNode, { members }: Reservation): Member[] {
  return members.map((member) => {
    if (member.node === node.id) return { ...member, stopped: false, unconfirmed: undefined };
    return { ...member, stopped: true, unconfirmed: member.unconfirmed || !member.stopped || undefined };
  });
}

function confirmedBy(node: KnownNode, reservation: Reservation): Reservation {
  const confirm = (member: Member): Member =>
    member.node === node.id ? { ...member, unconfirmed: undefined } : member;
  return { ...reservation, members: reservation.members.map(confirm) };
}

const outlasts = (one: Reservation, other: Reservation): boolean => (one.ttlMs || Infinity) > (other.ttlMs || Infinity);

/** The store has the reservation, but may have lost this node's member, or a renewal that promised a longer lease. */
function complete(state: State, node: KnownNode, live: Holder, record: ReservationRecord, nowMs: number): void {
  const remembered = record.reservation;
  const { command } = record.request;
  let next = live.reservation;
  // A gang that another agent remembered as ended came back without its command, and with no member booked.
  if (command && !live.request.command && live.reservation.members.every(({ stopped }) => stopped))
    state.reservations.replace(live, next, { ...live.request, command });
  if (live.memberOn(node.id)?.stopped) {
    next = confirmedBy(node, { ...next, endedMs: 0, members: live.membersWith(node.id, false) });
  }
  if (next.deadlineMs > 0 && remembered.extensionKey !== undefined && remembered.deadlineMs > next.deadlineMs) {
    next = { ...next, deadlineMs: remembered.deadlineMs, extensionKey: remembered.extensionKey };
    next.expiresMs = leaseEnd(next, next.ttlMs, nowMs);
  }
  if (outlasts(remembered, next)) {
    next = { ...next, ttlMs: remembered.ttlMs, renewedMs: nowMs, expiresMs: leaseEnd(next, remembered.ttlMs, nowMs) };
  }
  if (next !== live.reservation) update(state, live, next, 'reservation.updated', nowMs);
}

/**
 * The store has ended this grant too early, or knows the reservation by another grant. Its holder may still be at work
 * here, so the grant is kept under another id until its lease has run out.
 */
function orphanOf({ reservation, request }: ReservationRecord): ReservationRecord {
  const id = `${reservation.id}-${reservation.fencingToken.toString(36)}`;
  const notice = `The store lost this grant of ${reservation.id}, whose holder may still be using it.`;
  return {
    reservation: { ...reservation, id, state: 'stopping', reason: 'lost', cause: 'data_lost', notice },
    request: { ...request, key: '' },
  };
}

/** Returns the reservation if it is brought back. The other members of a gang are booked when their agents answer. */
function takeBackLive(state: State, node: KnownNode, record: ReservationRecord, nowMs: number): Holder | undefined {
  const { reservation, request } = record;
  const live = state.reservations.live.get(reservation.id);
  const known = state.reservations.recordOf(reservation.id)?.reservation;
  if (known && known.state !== 'queued') {
    const isSameGrant = known.fencingToken === reservation.fencingToken;
    if (live && isSameGrant) return void complete(state, node, live, record, nowMs);
    const mayBeInUse = !isSameGrant || (known.reason !== 'released' && outlasts(reservation, known));
    // A command needs no booking: its node gets no work until it has stopped.
    if (mayBeInUse && !isHeldByAgent(reservation)) takeBackLive(state, node, orphanOf(record), nowMs);
    return undefined;
  }
  const members = asToldBy(node, reservation);
  const expiresMs = leaseEnd(reservation, reservation.ttlMs, nowMs);
  const recovered = { ...reservation, members, renewedMs: nowMs, expiresMs, waiting: undefined };
  if (!live) {
    const entered = enter(state, { reservation: recovered, request });
    publish(state, entered, 'reservation.recovered', nowMs);
    return entered;
  }
  update(state, live, recovered, 'reservation.recovered', nowMs);
  state.journal.notify(live.record);
  return live;
}

/** Adds how one member's agent remembers the end to what is known of a reservation. */
function withEnd(reservation: Reservation, last: Reservation | undefined): Reservation {
  const next = { ...reservation, exitCode: reservation.exitCode || (last?.exitCode ?? reservation.exitCode) };
  // A command that left politely when it was stopped has not completed, whatever its exit code.
  const givesReason = last?.reason && (!next.reason || last.reason === 'completed');
  return givesReason ? { ...next, reason: last.reason, cause: last.cause } : next;
}

/** The key of a reservation that came and went must stay used, and its waiter must not start again. */
function takeBackEnded(
  state: State,
  node: KnownNode,
  { reservation, request }: ReservationRecord,
  nowMs: number,
): void {
  const waiter = state.reservations.live.get(reservation.id);
  const known = state.reservations.recordOf(reservation.id);
  // Another agent has brought the gang back, and knew nothing of how it ended here.
  if (waiter && reservation.hasCommand && waiter.reservation.fencingToken === reservation.fencingToken)
    return update(
      state,
      waiter,
      withEnd(confirmedBy(node, waiter.reservation), reservation),
      'reservation.updated',
      nowMs,
    );
  if (known && known.reservation.state !== 'queued') return;
  const members = allStopped({ ...reservation, members: asToldBy(node, reservation) });
  const gone = { ...reservation, members, expiresMs: 0, waiting: undefined };
  if (waiter) rewrite(state, waiter, gone);
  const live = waiter ?? enter(state, { reservation: gone, request });
  if (!endIfGone(state, live, nowMs)) publish(state, live, 'reservation.recovered', nowMs);
}

/** Ends a reservation's member on this node. `last` is how the agent remembers the reservation, if it does. */
function dropMember(state: State, node: KnownNode, live: Holder, last: Reservation | undefined, nowMs: number): void {
  const { hasCommand } = live.reservation;
  const members = hasCommand ? live.membersWith(node.id, true) : allStopped(live.reservation);
  const endedMs = members.every(({ stopped }) => stopped) ? (last?.endedMs ?? 0) : 0;
  const next = withEnd({ ...live.reservation, members, endedMs }, last);
  update(state, live, next, 'reservation.updated', nowMs);
  endIfGone(state, live, nowMs);
}

/** What comes back after grants have gone on is stopped if it now repeats a request or passes a quota. */
function stopLatecomers(state: State, back: readonly Holder[], repeated: ReadonlySet<string>, nowMs: number): void {
  const overQuota = new Set<string>();
  for (const id of new Set(back.map(({ reservation }) => reservation.environment))) {
    const { spec, holders } = state.environments.at(id);
    const billed = Array.from(holders, ({ reservation }) => reservation);
    const sinceToken = Math.max(state.store.wholeSince, state.store.history.appliedAt);
    for (const problem of spec ? runAtOnce(quotasPassed(spec, billed, sinceToken)) : []) {
      overQuota.add(id);
      noteBreach(state, problem, nowMs);
    }
  }
  const notice = 'The store lost this grant, and its place has been given to another.';
  for (const live of back) {
    if (!repeated.has(live.id) && !overQuota.has(live.reservation.environment)) continue;
    stop(state, live, { reason: 'lost', cause: 'data_lost', notice, unbilled: true }, nowMs);
  }
}

export function takeBack(state: State, node: KnownNode, answer: AgentAnswer, nowMs: number): void {
  const { version, records, ended = [] } = answer;
  const wasGivenUp = state.recovery.awaited.get(node.id)?.givenUp ?? false;
  const isHere = ({ reservation }: ReservationRecord): boolean =>
    reservation.members.some((member) => member.node === node.id && !member.stopped);
  const repeated = new Set<string>();
  // The key stays with the later grant, which is the one that its holder was told of last.
  const checked = (record: ReservationRecord): ReservationRecord => {
    endNamesake(state, record, nowMs);
    endRepeatedWaiter(state, record, nowMs);
    restoreKey(state, record, nowMs);
    if (!noteIfRepeated(state, record, nowMs)) return record;
    repeated.add(record.reservation.id);
    return { reservation: record.reservation, request: { ...record.request, key: '' } };
  };
  const current = records.filter(isHere).map(checked);
  const over = ended.filter(isHere).map(checked);

  const kept = new Set(current.map(({ reservation }) => reservation.id));
  const lastSeen = new Map(over.map(({ reservation }) => [reservation.id, reservation]));
  for (const live of [...node.holders]) {
    // The event stream can bring back a grant that never reached the agent.
    const wasAssigned = live.reservation.fencingToken < version;
    if (wasAssigned && !kept.has(live.id)) dropMember(state, node, live, lastSeen.get(live.id), nowMs);
  }
  for (const record of over) if (!kept.has(record.reservation.id)) takeBackEnded(state, node, record, nowMs);
  const back = current.flatMap((record) => takeBackLive(state, node, record, nowMs) ?? []);
  if (wasGivenUp) loseHolders(state, node, 'was silent for too long after the store lost data', nowMs);
  stopLatecomers(state, back, repeated, nowMs);
}
