import {
  isHeldByAgent,
  type Member,
  type Request,
  type Reservation,
  type ReservationRecord,
} from '../../model/index.js';
import { appendTo, setOrDelete } from './maps.js';
import { NodeCounts } from './node-counts.js';
import { ById, type ReadonlyById } from './sorted.js';

/** The reservations that were loaded share one of these. It is filled in when the engine begins to lead. */
interface FreshStart {
  restartLease?: (reservation: Reservation) => void;
}

/** A reservation that has not ended. It keeps its identity while `Reservations` replaces its record. */
export class LiveReservation {
  #record: ReservationRecord;
  #freshStart?: FreshStart;

  constructor(record: ReservationRecord, freshStart?: FreshStart) {
    this.#record = record;
    this.#freshStart = freshStart;
  }

  /** A loaded lease gets its fresh start when it is first looked at, so a takeover does not have to visit every holder. */
  get record(): ReservationRecord {
    if (this.#freshStart?.restartLease) {
      this.#freshStart.restartLease(this.#record.reservation);
      this.#freshStart = undefined;
    }
    return this.#record;
  }

  /** Only `Reservations` calls this. */
  static replace(live: LiveReservation, reservation: Reservation, request?: Request): void {
    const before = live.record;
    live.#record = { reservation, request: request ?? before.request };
  }

  get id(): string {
    return this.record.reservation.id;
  }

  get reservation(): Reservation {
    return this.record.reservation;
  }

  get request(): Request {
    return this.record.request;
  }

  /** When it is sure to have ended. A command that is being stopped has no lease, and may be gone at any moment. */
  get endMs(): number {
    const { state, expiresMs, deadlineMs } = this.reservation;
    if (state !== 'stopping') return deadlineMs || Infinity;
    return isHeldByAgent(this.reservation) ? 0 : expiresMs || Infinity;
  }

  memberOn(node: string): Member | undefined {
    return this.reservation.members.find((member) => member.node === node);
  }

  /** Returns a copy of its members in which the one on this node is marked as stopped, or as not stopped. */
  membersWith(node: string, stopped: boolean): Member[] {
    return this.reservation.members.map((member) => (member.node === node ? { ...member, stopped } : member));
  }
}

/** A holder is a live reservation that has been granted, and a waiter is one that is queued. */
export type Holder = LiveReservation;
export type Waiter = LiveReservation;

/** Returns the members whose resources are booked. */
export function bookedMembers({ state, members }: Reservation): Member[] {
  return state === 'ended' ? [] : members.filter((member) => !member.stopped);
}

/** A principal's name has no space, so the result is unambiguous. */
export const retryKey = (principal: string, key: string): string => `${principal} ${key}`;

const retryKeyOf = ({ reservation, request }: ReservationRecord): string =>
  request.key && retryKey(reservation.principal, request.key);

const NO_GUESTS: readonly Holder[] = [];

/** This is the owner of the reservations' records, which it finds by id and by retry key. */
export class Reservations {
  readonly #byId = new ById<LiveReservation>();
  readonly #counts = new Map<string, number>();
  readonly #guests = new Map<string, Holder[]>();
  readonly #noticed = new NodeCounts();
  #freshStart?: FreshStart = {};
  /** No lease that was loaded began later than this. */
  lastLoadedRenewalMs = 0;
  readonly live: ReadonlyById<LiveReservation> = this.#byId;
  readonly liveByKey = new Map<string, LiveReservation>();
  /** Ended records stand under their id and their retry key. Whoever runs the engine decides how long they stay. */
  readonly ended = new Map<string, ReservationRecord>();

  /** Returns how many live reservations a principal has. */
  countOf(principal: string): number {
    return this.#counts.get(principal) ?? 0;
  }

  /** Returns the commands that run inside a reservation. */
  guestsOf(id: string): readonly Holder[] {
    return this.#guests.get(id) ?? NO_GUESTS;
  }

  /** Says whether any reservation on this node has a notice. */
  hasNoticeOn(node: string): boolean {
    return this.#noticed.has(node);
  }

  /** Finds a live or an ended record by its id or its retry key. */
  recordOf(idOrKey: string): ReservationRecord | undefined {
    return (this.liveByKey.get(idOrKey) ?? this.live.get(idOrKey))?.record ?? this.ended.get(idOrKey);
  }

  add(record: ReservationRecord): LiveReservation {
    const live = new LiveReservation(record, this.#freshStart);
    const { principal, within, expiresMs, ttlMs } = record.reservation;
    if (this.#freshStart) this.lastLoadedRenewalMs = Math.max(this.lastLoadedRenewalMs, expiresMs - ttlMs);
    this.#countNotice(record.reservation, 1);
    if (within) appendTo(this.#guests, within, live);
    const key = retryKeyOf(record);
    this.#counts.set(principal, this.countOf(principal) + 1);
    this.#byId.set(live.id, live);
    if (key) this.liveByKey.set(key, live);
    return live;
  }

  replace(live: LiveReservation, reservation: Reservation, request?: Request): void {
    this.#countNotice(live.reservation, -1);
    LiveReservation.replace(live, reservation, request);
    this.#countNotice(reservation, 1);
  }

  /**
   * Has `restartLease` called for each reservation that is loaded, before anyone next sees it. It is the one change that is
   * made in place, which is safe because none of them has been shown yet.
   */
  restartLeases(restartLease: (reservation: Reservation) => void): void {
    if (this.#freshStart) this.#freshStart.restartLease = restartLease;
    this.#freshStart = undefined;
  }

  #countNotice({ notice, members }: Reservation, times: 1 | -1): void {
    if (notice) this.#noticed.add(members, times);
  }

  /** Moves a reservation that has just ended from the live ones to the ended ones. */
  retire(live: LiveReservation): void {
    this.remove(live);
    this.rememberEnded(live.record);
  }

  remove(live: LiveReservation): void {
    const { principal, within } = live.reservation;
    if (within)
      setOrDelete(
        this.#guests,
        within,
        this.guestsOf(within).filter((guest) => guest !== live),
      );
    this.#countNotice(live.reservation, -1);
    const key = retryKeyOf(live.record);
    this.#counts.set(principal, this.countOf(principal) - 1);
    this.#byId.delete(live.id);
    if (this.liveByKey.get(key) === live) this.liveByKey.delete(key);
  }

  rememberEnded(record: ReservationRecord): void {
    const key = retryKeyOf(record);
    this.ended.set(record.reservation.id, record);
    if (key) this.ended.set(key, record);
  }

  forgetEndedId(id: string): void {
    this.ended.delete(id);
  }

  forgetEnded(isKept: (id: string) => boolean = () => false): void {
    for (const [name, { reservation }] of this.ended) if (!isKept(reservation.id)) this.ended.delete(name);
  }
}
