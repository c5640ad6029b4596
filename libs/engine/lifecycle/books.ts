// These functions keep everything that is derived from live reservations in step with their records. Loading a record and
// changing one take the same path, so there is no second truth.
import {
  awaitsDate,
  type Booking,
  commandBytes,
  isBilled,
  isHeldByAgent,
  type Reservation,
  type ReservationRecord,
} from '../../model/index.js';
import { READ_BY_RULES } from '../rules/index.js';
import { chargeOf } from '../state/account.js';
import { bookedMembers, type LiveReservation, type Waiter } from '../state/reservations.js';
import { noticeMsOf } from '../state/stay.js';
import type { Claim } from '../waiters/queue.js';
import type { State } from './state.js';

/** This is room for the policies, and for the warnings that they can lead to. */
const WATCH_BYTES = 600;
const REPLICA_BYTES = 150;

/** Returns an upper estimate of a record's encoded size. */
function sizeOf({ reservation: { members, tags, name, output = '', watch }, request }: ReservationRecord): number {
  const { command, nodes, model } = request;
  // The tags are in both the request and the reservation.
  const texts = [tags, tags, nodes, ...READ_BY_RULES.request.map((field) => request[field])];
  const hasText = texts.some((text) => (Array.isArray(text) ? text.length > 0 : text && Object.keys(text).length > 0));
  let bytes = 350 + 6 * (name.length + request.key.length) + (command ? commandBytes(command) : 0);
  if (command) bytes += 3 * (2 * output.length + (command.item?.length ?? 0));
  if (watch) bytes += WATCH_BYTES;
  if (model?.file) bytes += 3 * model.file.length + 8 * (model.found?.runBytes.length ?? 0);
  if (command?.ready) bytes += REPLICA_BYTES + command.ready.path.length;
  if (hasText) bytes += Buffer.byteLength(JSON.stringify(texts));
  for (const { gpus, ports, cores, dockerArgs } of members) {
    bytes += 200 + 220 * gpus.length + 3 * (ports.length + cores.length) + dockerArgs.join().length;
  }
  return bytes;
}

function bookOnNodes({ fleet }: State, live: LiveReservation, times: 1 | -1): void {
  const members = bookedMembers(live.reservation);
  if (members.length === 0) return;
  fleet.book(members, live.reservation.model?.name, times);
  const bytes = sizeOf(live.record);
  for (const { node } of members) fleet.at(node).hold(live, bytes, times);
}

function bookInEnvironment(state: State, live: LiveReservation, times: 1 | -1): void {
  if (!isBilled(live.reservation)) return;
  state.environments.charge(live, times);
  if (times === -1) state.backlog.requestPass();
}

/** Books the room and the quota that are being freed for a waiter, or gives them up. */
export function bookClaim(state: State, waiter: Waiter, { members, charge }: Claim, times: 1 | -1): void {
  state.environments.promise(waiter, charge, times);
  state.fleet.book(members, waiter.request.model?.name, times);
}

type Booker = Pick<Reservation, 'id' | 'principal' | 'environment' | 'free'>;

// Holds are written out field by field. Lists of thousands are scanned, which is many times slower for objects that are spread.
export function holdRoom({ fleet }: State, { id }: Booker, booking: Booking, times: 1 | -1): void {
  const { startMs: fromMs, endMs: untilMs, model } = booking;
  const isAtRisk = booking.problem !== '';
  for (const member of booking.members)
    fleet.hold({ id, fromMs, untilMs, isAtRisk, member, model: model?.name }, times);
}

/** Holds the room and the quota of a booking for its span, or gives them up. */
export function bookHolds(state: State, booker: Booker, booking: Booking, times: 1 | -1): void {
  const { id, principal, free, environment } = booker;
  const { startMs: fromMs, endMs: untilMs, members } = booking;
  if (members.length === 0) return;
  holdRoom(state, booker, booking, times);
  const charge = chargeOf({ principal, free, members });
  state.environments.hold(environment, { id, fromMs, untilMs, isAtRisk: booking.problem !== '', charge }, times);
}

function bookInCalendar(state: State, live: LiveReservation, times: 1 | -1): void {
  const { reservation } = live;
  if (reservation.booking) bookHolds(state, reservation, reservation.booking, times);
  if (times === 1) state.calendar.add(live);
  else state.calendar.remove(live);
}

function bookInQueue(state: State, live: LiveReservation, times: 1 | -1): void {
  if (live.reservation.state !== 'queued') return;
  state.environments.countWaiter(live, times);
  const { model } = live.request;
  if (model?.found) state.fleet.modelFiles.countWaiter(live.reservation, model, times);
  if (awaitsDate(live.reservation)) return bookInCalendar(state, live, times);
  if (times === 1) return state.queue.add(live);
  const claim = state.queue.claims.get(live);
  if (claim) bookClaim(state, live, claim, -1);
  state.queue.remove(live);
}

export function dueMsOf(reservation: Reservation): number {
  const { state, waiting, expiresMs, deadlineMs } = reservation;
  if (state === 'ended') return Infinity;
  if (reservation.awaitsGuests) return 0;
  if (awaitsDate(reservation)) return reservation.booking?.startMs ?? reservation.notBeforeMs!;
  if (state === 'queued') return waiting?.untilMs ?? 0;
  return (isHeldByAgent(reservation) ? state === 'active' && deadlineMs : expiresMs) || Infinity;
}

/** Notes in a record which clock its times are by. They must be by the present one already. */
function stamped(record: ReservationRecord, clockShiftMs: number): ReservationRecord {
  if (clockShiftMs === (record.reservation.clockShiftMs ?? 0)) return record;
  return { reservation: { ...record.reservation, clockShiftMs }, request: record.request };
}

function allowForItsNotice({ calendar, settings }: State, reservation: Reservation): void {
  const { state, preemptible, within, ownGraceMs } = reservation;
  const mayBeStopped = preemptible || (within !== undefined && ownGraceMs !== undefined);
  if (mayBeStopped && state === 'active') calendar.allowForNotice(noticeMsOf(reservation, settings.graceMs));
}

/** Enters a record that fair share has yet to hear of. */
export function enter(state: State, record: ReservationRecord): LiveReservation {
  const { reservation } = record;
  if (isBilled(reservation)) state.shares.note(reservation, 1, reservation.startedMs);
  return enterStored(state, record);
}

/** Enters a live record in the books. */
export function enterStored(state: State, record: ReservationRecord): LiveReservation {
  state.journal.noteEdit();
  const live = state.reservations.add(stamped(record, state.store.history.clockShiftMs));
  state.journal.noteEntered(live);
  bookOnNodes(state, live, 1);
  bookInEnvironment(state, live, 1);
  bookInQueue(state, live, 1);
  state.uses.countWarned(record.reservation, 1);
  state.timers.set(live, dueMsOf(record.reservation));
  if (record.reservation.job) state.jobs.track(live);
  if (record.reservation.deployment) state.deployments.track(live);
  allowForItsNotice(state, record.reservation);
  return live;
}

/** Undoes `enterStored` for a holder that is neither an attempt nor a replica. */
export function dropStored(state: State, live: LiveReservation): void {
  bookOnNodes(state, live, -1);
  bookInEnvironment(state, live, -1);
  state.uses.countWarned(live.reservation, -1);
  state.timers.set(live, Infinity);
  state.reservations.remove(live);
}

function tellPackerOfEnd({ packing }: State, { members }: Reservation): void {
  for (const { gpus } of members) if (gpus.length > 0) packing.observeEnd();
}

/** Replaces a live reservation. Each book that the change concerns drops the old form and takes the new one. */
export function rewrite(state: State, live: LiveReservation, next: Reservation): void {
  state.journal.noteEdit();
  const before = live.reservation;
  const ended = next.state === 'ended';
  const hasNewDates = next.booking !== before.booking || next.notBeforeMs !== before.notBeforeMs;
  const books = [
    (ended || next.members !== before.members || next.watch !== before.watch) && bookOnNodes,
    (isBilled(next) !== isBilled(before) || next.deadlineMs !== before.deadlineMs) && bookInEnvironment,
    ((next.state === 'queued') !== (before.state === 'queued') || hasNewDates) && bookInQueue,
  ].filter((book) => book !== false);
  for (const book of books) book(state, live, -1);
  state.reservations.replace(live, next);
  for (const book of books) book(state, live, 1);
  state.timers.set(live, dueMsOf(next));
  if (isBilled(next) && !isBilled(before)) state.shares.note(next, 1, next.startedMs);
  if (isBilled(before) && !isBilled(next)) {
    state.shares.note(before, -1, next.billedUntilMs);
    tellPackerOfEnd(state, before);
  }
  allowForItsNotice(state, next);
  if (next.job) state.jobs.track(live);
  if (next.deployment) state.deployments.track(live);
  state.uses.countWarned(before, -1);
  state.uses.countWarned(next, 1);
  if (next.state !== 'active') state.uses.clearEvictable(live);
  if (ended) state.reservations.retire(live);
}
