// Starts the waiters that fit. A pass tries each group of like waiters once, so its cost does not follow their number.
import { type Failure, isBilled, isFailure } from '../../model/index.js';
import { type Demand, resolveDemand } from '../place/demand.js';
import { isBlocked, place } from '../place/place.js';
import { dropClaim } from '../state/books.js';
import type { Held } from '../state/held.js';
import type { State } from '../state/state.js';
import { freely, placeFairly, pursue, startWaiter } from './admit.js';
import { orderedLanes } from './order.js';
import type { Claim, Cursors, Group, Lane } from './queue.js';

/** How many blocked groups a pass looks at, in all and in one lane. A sweep, in steps, looks at the rest. */
const PASS_BUDGET = 256;
const LANE_BUDGET = 64;
/** What a fruitless search for victims counts for. */
const SEARCH_COST = 16;

export function demandOf(state: State, waiter: Held): Demand | Failure {
  const group = state.queue.groupOf(waiter);
  const known = group?.demand;
  if (known?.request === waiter.request && known.part.revision === known.environment.revision) return known;
  const demand = resolveDemand(state, waiter.request, waiter.reservation.principal, waiter.reservation.environment);
  if (group && !isFailure(demand)) group.demand = demand;
  return demand;
}

/** Returns 0 if it started a waiter, and else what the try cost. */
function tryWaiter(state: State, waiter: Held, group: Group, nowMs: number): number {
  const demand = demandOf(state, waiter);
  if (isFailure(demand)) return 1;
  const outcome = placeFairly(state, demand, nowMs, waiter);
  if (!isBlocked(outcome)) {
    startWaiter(state, waiter, demand, outcome, nowMs);
    return 0;
  }
  if (waiter !== group.oldest) return 1;
  const cost = pursue(state, waiter, demand, outcome, nowMs) ? SEARCH_COST : 1;
  if (state.queue.claims.has(waiter)) return 0;
  // Where only an earmark is in the way, a shorter one of the same kind may be gone in time.
  const shortest = group.byDuration.minKey();
  const mayBackfill = outcome.withheld > 0 && shortest !== undefined && shortest !== waiter;
  return mayBackfill && tryWaiter(state, shortest, group, nowMs) === 0 ? 0 : cost;
}

/** Returns whether it reached the end of every lane. */
function pass(state: State, cursors: Cursors, nowMs: number): boolean {
  const spent = new Map<Lane, number>();
  let budget = PASS_BUDGET;
  let complete = true;
  const startsOne = (lane: Lane): boolean => {
    for (let next; (next = lane.heads.nextHigherPair(cursors.get(lane) ?? ''));) {
      if (budget <= 0 || (spent.get(lane) ?? 0) >= LANE_BUDGET) return (complete = false);
      const [id, group] = next;
      const cost = tryWaiter(state, group.oldest!, group, nowMs);
      if (cost === 0) return true;
      cursors.set(lane, id);
      spent.set(lane, (spent.get(lane) ?? 0) + cost);
      budget -= cost;
    }
    return false;
  };
  // Each start changes the shares, and so the order.
  while (orderedLanes(state).some(startsOne)) if (state.queue.dirty) return false;
  return complete;
}

function isSettled(state: State, { victims, members }: Claim): boolean {
  const gone = victims.every(({ reservation }) => !isBilled(reservation));
  return gone || members.some(({ node }) => state.fleet.at(node).state !== 'online');
}

/** A waiter whose victims have stopped gets what they freed, before anyone else is asked. */
function settleClaims(state: State, nowMs: number): void {
  for (const [waiter, claim] of state.queue.claims) {
    if (!isSettled(state, claim)) continue;
    dropClaim(state, waiter);
    state.queue.resume(waiter);
    const demand = demandOf(state, waiter);
    if (isFailure(demand)) continue;
    const outcome = place(demand, freely(state, demand));
    if (!isBlocked(outcome)) startWaiter(state, waiter, demand, outcome, nowMs);
  }
}

export function serveQueue(state: State, nowMs: number): void {
  const { queue } = state;
  while (queue.dirty && queue.lanes.size > 0) {
    settleClaims(state, nowMs);
    queue.dirty = false;
    if (pass(state, new Map(), nowMs) || queue.dirty) continue;
    queue.sweepWanted = true;
    const earmarked = queue.earmark?.waiter;
    if (earmarked) tryWaiter(state, earmarked, queue.groupOf(earmarked)!, nowMs);
  }
  queue.dirty = false;
}

/** One step through the part of the queue that passes did not reach. */
export function sweepQueue(state: State, nowMs: number): void {
  const { queue } = state;
  if (!queue.sweep && !queue.sweepWanted) return;
  if (!queue.sweep) [queue.sweep, queue.sweepWanted] = [new Map(), false];
  if (pass(state, queue.sweep, nowMs)) queue.sweep = undefined;
}
