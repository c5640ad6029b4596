// The first earmark can be far off, or wait for a holder that never ends. Large waiters would then starve behind it, and so
// would its own. They get further earmarks, on other nodes, where work is known to end.
import { idFrom } from '../../model/index.js';
import type { State } from '../lifecycle/state.js';
import type { Demand } from '../place/demand.js';
import type { KnownNode } from '../state/node.js';
import { type LiveReservation, type Waiter } from '../state/reservations.js';
import type { RoomEarmark } from '../waiters/room-earmark.js';
import { findEarmark, reviewEarmarks, type RoomSearch } from './earmark.js';
import { compareTurns, firstTurns, Positions, type Turn } from './order.js';
import { isKeptFromQuota } from './quota-earmark.js';

const MOST_EARMARKS = 8;
const MOST_FOR_ONE_PRINCIPAL = 4;
const MOST_FOR_ONE_WAITER = 2;
/** While the first earmark is due within this time, the others wait their turn. */
const NEAR_MS = 60_000;
/** A new waiter is looked at straight away if it is this near the front. */
const FRONT_OF_QUEUE = 16;

function hasRoomForMore(earmarks: readonly RoomEarmark[], waiter: Waiter, nowMs: number): boolean {
  const [first] = earmarks;
  if (!first || first.startMs <= nowMs + NEAR_MS || earmarks.length >= MOST_EARMARKS) return false;
  const principals = earmarks.filter((other) => other.waiter.reservation.principal === waiter.reservation.principal);
  const own = principals.filter((other) => other.waiter === waiter);
  if (principals.length >= MOST_FOR_ONE_PRINCIPAL || own.length >= MOST_FOR_ONE_WAITER) return false;
  return own.every(({ startMs }) => startMs === Infinity);
}

/** Picks out the openings that are worth an earmark beside those that there are. */
function promisingFor(waiter: Waiter, earmarks: readonly RoomEarmark[]): Pick<RoomSearch, 'mayOffer' | 'accepts'> {
  const soonestMs = Math.min(...earmarks.map(({ startMs }) => startMs));
  const isOwn = (node: KnownNode): boolean => earmarks.some((own) => own.waiter === waiter && own.openings.has(node));
  // If only such work is in its way, the waiter would have had the node by now, had it earmarked it.
  const cameLater = ({ reservation }: LiveReservation): boolean =>
    soonestMs === Infinity && idFrom(reservation.fencingToken) > waiter.id;
  return {
    mayOffer({ holders }) {
      // A gang also needs the nodes that have room now, whatever runs beside it there.
      if (waiter.request.members > 1 || waiter.request.model) return true;
      for (const holder of holders) if (holder.endMs < soonestMs || cameLater(holder)) return true;
      return false;
    },
    // Room that comes later can wait until an earmark that is there has been served.
    accepts: ({ atMs, node, leaving }) =>
      atMs < Infinity ? atMs < soonestMs : !isOwn(node) && leaving.every(cameLater),
  };
}

/** A waiter that fits in the place of one holder has nothing to gather, so the order of the queue is enough for it. */
function mustGather({ openings }: RoomEarmark): boolean {
  const [opening, ...more] = openings.values();
  const [holder, ...others] = opening?.leaving ?? [];
  if (more.length + others.length > 0) return true;
  if (!opening || !holder) return false;
  const freed = holder.memberOn(opening.node.id)!.amounts;
  return Object.entries(opening.plan.amounts).some(([id, amount]) => amount > (freed[id] ?? 0));
}

/** Gives a waiter that lacks only room a further earmark, if it needs one. Returns whether it did. */
export function earmarkFurther(state: State, waiter: Waiter, demand: Demand, nowMs: number): boolean {
  const earmarks = reviewEarmarks(state, nowMs);
  if (!hasRoomForMore(earmarks, waiter, nowMs) || isKeptFromQuota(state, waiter, demand)) return false;
  const kept = earmarks.filter((other) => other.waiter !== waiter);
  const earmark = findEarmark(state, { waiter, demand, kept, nowMs, ...promisingFor(waiter, earmarks) });
  if (!earmark || !mustGather(earmark)) return false;
  state.earmarks.addRoom(earmark, state.queue.groupOf(waiter));
  return true;
}

export function earmarkNewcomer(state: State, waiter: Waiter, demand: Demand, nowMs: number): void {
  if (state.queue.groupOf(waiter)?.oldest !== waiter || !hasRoomForMore(state.earmarks.room, waiter, nowMs)) return;
  if (new Positions(state).of(waiter) <= FRONT_OF_QUEUE) earmarkFurther(state, waiter, demand, nowMs);
}

/** Returns the oldest waiter of each group in turn, in the order of the queue. After the last it begins again. */
export function nextToCheck(state: State): LiveReservation | undefined {
  const cursors = state.backlog.starvationCursors;
  let first: Turn | undefined;
  for (const turn of firstTurns(state)) {
    const entry = turn.lane.groups.firstAfter(cursors.get(turn.lane) ?? '');
    if (!entry) continue;
    turn.id = entry.id;
    if (!first || compareTurns(turn, first) < 0) first = turn;
  }
  state.backlog.moveStarvationCheck(first);
  return first?.lane.waiters.get(first.id);
}
