// Placement with regard to those who wait, and what a waiter that does not fit can do about it.
import { granted, notify, stop, update } from '../commands/lifecycle.js';
import type { Demand } from '../place/demand.js';
import { memberFor } from '../place/grant.js';
import { type Attempt, type Blocked, chargeFor, isBlocked, lastResort, place, scopeOf } from '../place/place.js';
import type { Candidate } from '../place/ranking.js';
import { bookMembers } from '../state/books.js';
import type { Held } from '../state/held.js';
import type { State } from '../state/state.js';
import { earmarkFor, earmarkOver, leavesQuota, leavesRoom, mayEarmark } from './earmark.js';
import { poolWithout } from './projection.js';
import { findEviction, mayEvict } from './victims.js';

export const freely = (state: State, demand: Demand): Attempt => ({
  searches: state.actual,
  scope: scopeOf(state.fleet, demand),
});

/** Places a demand where it does not delay the earmarked waiter. */
export function placeFairly(state: State, demand: Demand, nowMs: number, self?: Held): Candidate[] | Blocked {
  const earmark = earmarkOver(state, demand, nowMs, self);
  const attempt = freely(state, demand);
  if (!earmark) return place(demand, attempt);
  const outcome = place(demand, { ...attempt, allows: (candidate) => leavesRoom(state, earmark, candidate) });
  if (isBlocked(outcome) || earmark.demand.environment !== demand.environment) return outcome;
  // The waiter needs its quota as much as its nodes.
  return leavesQuota(earmark, [chargeFor(demand, outcome)]) ? outcome : { withheld: outcome.length };
}

/** The pack strategy learns from requests once they are decided, so that a dry run gives what the real one will. */
export function learn(state: State, demand: Demand, chosen: readonly Candidate[] | undefined): void {
  for (const { part } of chosen ?? [{ part: lastResort(demand) }]) state.packing.observe(state.actual.fitter(part).ask);
}

export function startWaiter(
  state: State,
  waiter: Held,
  demand: Demand,
  chosen: readonly Candidate[],
  nowMs: number,
): void {
  update(
    state,
    waiter,
    granted(waiter.reservation, demand, chosen, ++state.counter, nowMs),
    'reservation.granted',
    nowMs,
  );
  notify(state, waiter);
}

/** Stops the victims, and books what they will free for the waiter. */
export function evictFor(state: State, waiter: Held, demand: Demand, nowMs: number): boolean {
  const { graceMs } = state.settings;
  const eviction = findEviction(state, waiter, demand, nowMs);
  if (!eviction) return false;
  const { victims, chosen } = eviction;
  const members = chosen.map((candidate) => memberFor(candidate, poolWithout(candidate.node, victims)));
  const charge = chargeFor(demand, chosen);
  const notice = `Evicted for ${waiter.id} of environment ${demand.environment.id}.`;
  for (const victim of victims) stop(state, victim, { reason: 'preempted', notice, graceMs }, nowMs);
  bookMembers(state, members, demand.request.model?.name, 1);
  demand.environment.promised.add(charge);
  state.queue.claims.set(waiter, { members, charge, victims });
  state.queue.suspend(waiter);
  // What the victims hold beyond this waiter's need may serve another.
  state.queue.dirty = true;
  return true;
}

/** One that is over quota too may earmark if the same holders are in its way. Only a lane's first is given the search. */
function lacksRoom(state: State, waiter: Held, demand: Demand, { gate }: Blocked): boolean {
  if (!gate) return true;
  const isFirst = state.queue.laneOf(waiter)?.waiters.minKey() === waiter.id;
  return isFirst && isBlocked(place(demand, { ...freely(state, demand), empty: true }));
}

/** Evicts for a blocked waiter if it may, or else earmarks room. Says whether it had to search the fleet in vain. */
export function pursue(state: State, waiter: Held, demand: Demand, blocked: Blocked, nowMs: number): boolean {
  const evicts = mayEvict(state, demand);
  if (evicts && evictFor(state, waiter, demand, nowMs)) return false;
  const { earmark } = state.queue;
  if (earmark && blocked.withheld > 0) earmark.firm = true;
  const earmarks = mayEarmark(state, waiter) && lacksRoom(state, waiter, demand, blocked);
  return (earmarks && !earmarkFor(state, waiter, demand)) || evicts;
}
