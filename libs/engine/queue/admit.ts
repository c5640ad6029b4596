// Placement with regard to those who wait, and what a waiter that does not fit can do about it.
import { granted, notify, stop, update } from '../commands/lifecycle.js';
import type { Demand } from '../place/demand.js';
import { checkGates } from '../place/gates.js';
import { memberFor } from '../place/grant.js';
import { type Attempt, type Blocked, chargeFor, isBlocked, lastResort, place, scopeOf } from '../place/place.js';
import type { Candidate } from '../place/ranking.js';
import { bookMembers } from '../state/books.js';
import type { Held } from '../state/held.js';
import type { State } from '../state/state.js';
import { earmarkFor, leavesRoom, mayEarmark, reviewEarmark } from './earmark.js';
import { poolWithout } from './projection.js';
import { findEviction, mayEvict } from './victims.js';

export const freely = (state: State, demand: Demand): Attempt => ({
  searches: state.actual,
  scope: scopeOf(state.fleet, demand),
});

/** Places a demand where it does not delay the earmarked waiter. */
export function placeFairly(state: State, demand: Demand, nowMs: number, self?: Held): Candidate[] | Blocked {
  const earmark = reviewEarmark(state);
  const attempt = freely(state, demand);
  if (!earmark || earmark.waiter === self || demand.request.priority > earmark.demand.request.priority) {
    return place(demand, attempt);
  }
  const endsInTime =
    demand.durationMs > 0 && earmark.startMs < Infinity && nowMs + demand.durationMs <= earmark.startMs;
  if (endsInTime) return place(demand, attempt);
  // The waiter needs its quota as much as its nodes.
  const others = earmark.demand.environment === demand.environment ? [earmark.demand.least] : [];
  const outcome = place(demand, { ...attempt, others, allows: (candidate) => leavesRoom(state, earmark, candidate) });
  const onlyForWaiter = isBlocked(outcome) && outcome.gate && others.length > 0 && !checkGates(demand, demand.least);
  return onlyForWaiter && !isBlocked(place(demand, attempt)) ? { withheld: 1 } : outcome;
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

function evictFor(state: State, waiter: Held, demand: Demand, nowMs: number): boolean {
  const eviction = findEviction(state, demand);
  if (!eviction) return false;
  const { victims, chosen } = eviction;
  const members = chosen.map((candidate) => {
    const leaving = victims.filter((victim) => candidate.node.holders.has(victim));
    return memberFor(candidate, poolWithout(candidate.node, leaving));
  });
  const charge = chargeFor(demand, chosen);
  const notice = `Evicted for ${waiter.id} of environment ${demand.environment.id}.`;
  for (const victim of victims)
    stop(state, victim, { reason: 'preempted', notice, graceMs: state.settings.graceMs }, nowMs);
  bookMembers(state, members, demand.request.model?.name, 1);
  demand.environment.promised.add(charge);
  state.queue.claims.set(waiter, { members, charge, victims });
  state.queue.suspend(waiter);
  return true;
}

/** Evicts for a blocked waiter if it may, or else earmarks room. Says whether it had to search the fleet in vain. */
export function pursue(state: State, waiter: Held, demand: Demand, blocked: Blocked, nowMs: number): boolean {
  const evicts = mayEvict(state, demand);
  if (evicts && evictFor(state, waiter, demand, nowMs)) return false;
  if (!blocked.gate && mayEarmark(state, waiter)) earmarkFor(state, waiter, demand);
  return evicts;
}
