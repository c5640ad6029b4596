// Reservations as they are shown: with what is worked out on demand and not stored.
import {
  type Failure,
  failure,
  hasLabels,
  isFailure,
  type PageQuery,
  plural,
  type Reservation,
  type ReservationQuery,
} from '../../model/index.js';
import { isBlocked } from '../place/place.js';
import { explainRefusal } from '../place/refusal.js';
import { placeFairly } from '../queue/admit.js';
import { reviewEarmark } from '../queue/earmark.js';
import { Positions, waitersInOrder } from '../queue/order.js';
import type { Group } from '../queue/queue.js';
import { demandOf } from '../queue/serve.js';
import type { Held } from '../state/held.js';
import type { State } from '../state/state.js';

/** How many kinds of waiter one reading explains afresh. The others keep the reason that they were queued with. */
const FRESH_REASONS = 64;

/** An item of a list, with the cursor that resumes after it. */
export type Listed<T> = [cursor: string, item: T];

/** One reading of an unchanged state. */
export class Viewer {
  #positions?: Positions;
  readonly #reasons = new Map<Group | undefined, Failure | undefined>();

  constructor(
    private readonly state: State,
    private readonly nowMs: number,
  ) {}

  /** `why` saves working out again why a waiter waits. */
  show(held: Held, why?: Failure): Reservation {
    const { reservation } = held;
    const { waiting, members, state } = reservation;
    if (state === 'queued' && waiting) {
      const { code, message } = why && !this.state.queue.claims.has(held) ? why : (this.#whyWaiting(held) ?? waiting);
      const position = (this.#positions ??= new Positions(this.state)).of(held);
      return {
        ...reservation,
        waiting: { ...waiting, code, message, position, estimatedStartMs: this.#estimate(held) },
      };
    }
    const cutOff = members.some(
      ({ node, stopped }) => !stopped && this.state.fleet.at(node).record?.liveness !== 'online',
    );
    return cutOff && state !== 'ended' ? { ...reservation, phase: 'unreachable' } : reservation;
  }

  #whyWaiting(waiter: Held): Failure | undefined {
    const { state, nowMs } = this;
    const claim = state.queue.claims.get(waiter);
    if (claim)
      return failure(
        'no_capacity',
        `It is waiting for ${plural(claim.victims.length, 'evicted reservation')} to stop.`,
      );
    const group = state.queue.groupOf(waiter);
    if (!this.#reasons.has(group) && this.#reasons.size < FRESH_REASONS) {
      const demand = demandOf(state, waiter);
      const outcome = isFailure(demand) ? [] : placeFairly(state, demand, nowMs, waiter);
      const why = isFailure(demand)
        ? demand
        : isBlocked(outcome)
          ? explainRefusal(state, demand, outcome, nowMs)
          : undefined;
      this.#reasons.set(group, why);
    }
    return this.#reasons.get(group);
  }

  #estimate(waiter: Held): number {
    const { state, nowMs } = this;
    const ends = state.queue.claims.get(waiter)?.victims.map(({ reservation }) => reservation.expiresMs);
    if (ends) return Math.max(nowMs, ...ends.map((endMs) => endMs || nowMs + state.settings.graceMs));
    const earmark = reviewEarmark(state);
    return earmark?.waiter === waiter && earmark.startMs < Infinity ? Math.max(nowMs, earmark.startMs) : 0;
  }
}

export function* listReservations(
  state: State,
  query: ReservationQuery,
  nowMs: number,
): Generator<Listed<Reservation>> {
  const viewer = new Viewer(state, nowMs);
  const is = (wanted: string, value: string): boolean => !wanted || wanted === value;
  for (const held of state.live.values(query.cursor)) {
    const { state, principal, environment, tags, members } = held.reservation;
    const placed = !query.node || members.some(({ node, nodeName }) => node === query.node || nodeName === query.node);
    const owned = is(query.principal, principal) && is(query.environment, environment);
    if (is(query.state, state) && owned && placed && hasLabels(tags, query.tags)) yield [held.id, viewer.show(held)];
  }
}

/** The cursor is a position, since the order itself changes as shares do. */
export function* listQueue(state: State, { cursor }: PageQuery, nowMs: number): Generator<Listed<Reservation>> {
  const viewer = new Viewer(state, nowMs);
  const skipped = Number(cursor) || 0;
  let position = 0;
  for (const waiter of waitersInOrder(state)) if (++position > skipped) yield [String(position), viewer.show(waiter)];
}
