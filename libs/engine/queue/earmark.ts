// The first waiter that is blocked by capacity earmarks the room that it will get soonest. It is the room and not the
// whole node that is kept: work that will be gone by then, or that leaves the waiter enough, still runs there.
import { addAmounts, isBilled } from '../../model/index.js';
import type { Demand } from '../place/demand.js';
import { checkGates } from '../place/gates.js';
import { memberFor } from '../place/grant.js';
import { chargeFor, scopeOf } from '../place/place.js';
import type { Candidate } from '../place/ranking.js';
import { type Charge, chargeOf, refund } from '../state/account.js';
import type { Held } from '../state/held.js';
import { isKnown, type KnownNode, type Node } from '../state/node.js';
import type { Pool } from '../state/pool.js';
import type { State } from '../state/state.js';
import { isGuaranteed } from './guarantee.js';
import { endOf, isBetter, type Opening, openingOn, openingsFor } from './openings.js';
import { isAhead } from './order.js';
import { assignParts, labelValue, partsOf, planOn, poolWithout, vacate } from './projection.js';

export interface Earmark {
  waiter: Held;
  demand: Demand;
  openings: Map<KnownNode, Opening>;
  startMs: number;
  /**
   * Room has stood idle for it. Until then it follows the order of the queue. From then on it stays while shares
   * shift, or a large job would lose what it had gathered to every small one in turn.
   */
  firm: boolean;
  /** Nodes that have gained room since the last review. */
  rivals: Set<Node>;
  /** What `stayingOn` and `refunds` have worked out. */
  staying: Map<KnownNode, Pool>;
  refunds?: { version: number; charges: Charge[] };
}

const startOf = (openings: Iterable<Opening>): number => Math.max(...[...openings].map(({ atMs }) => atMs));

export const isOpen = ({ openings, startMs }: Earmark): boolean =>
  startMs === 0 && [...openings.values()].every(({ leaving }) => leaving.length === 0);

function isGoneByStart({ openings, startMs }: Earmark, holder: Held): boolean {
  if (startMs < Infinity) return endOf(holder) <= startMs;
  return [...openings.values()].some(({ leaving }) => leaving.includes(holder));
}

/** What will still be booked on one of its nodes when the waiter starts. */
export function stayingOn(earmark: Earmark, node: KnownNode): Pool {
  let pool = earmark.staying.get(node);
  if (pool) return pool;
  const gone = [...node.holders].filter((holder) => isGoneByStart(earmark, holder));
  earmark.staying.set(node, (pool = poolWithout(node, gone)));
  return pool;
}

/** What the waiter's environment gets back by its start, summed for each principal and tier. */
function refunds(earmark: Earmark): Charge[] {
  const { holders, version } = earmark.demand.environment;
  if (earmark.refunds?.version === version) return earmark.refunds.charges;
  const sums = new Map<string, Charge>();
  for (const holder of holders) {
    if (!isGoneByStart(earmark, holder)) continue;
    const charge = refund(chargeOf(holder.reservation));
    const key = `${charge.free} ${charge.principal}`;
    const { jobs, amounts } = sums.get(key) ?? { jobs: 0, amounts: {} };
    sums.set(key, { ...charge, jobs: jobs + charge.jobs, amounts: addAmounts(amounts, charge.amounts) });
  }
  return (earmark.refunds = { version, charges: [...sums.values()] }).charges;
}

/** Whether the waiter's quota would still let it start, beside `added` and without `evicted`. */
export function leavesQuota(earmark: Earmark, added: readonly Charge[] = [], evicted: readonly Held[] = []): boolean {
  const { demand, openings } = earmark;
  const charge = chargeFor(demand, [...openings.values()]);
  if (!checkGates(demand, charge, { others: added })) return true;
  const freed = evicted
    .filter((held) => held.reservation.environment === demand.environment.id && isBilled(held.reservation))
    .filter((held) => !isGoneByStart(earmark, held))
    .map(({ reservation }) => refund(chargeOf(reservation)));
  return !checkGates(demand, charge, { others: [...added, ...refunds(earmark), ...freed] });
}

/** Whether the waiter would still fit, at its start, beside this candidate and without `evicted`. */
export function leavesRoom(
  state: State,
  earmark: Earmark,
  candidate: Candidate,
  evicted: readonly Held[] = [],
): boolean {
  const { node } = candidate;
  const opening = earmark.openings.get(node);
  if (!opening) return true;
  const pool = stayingOn(earmark, node).clone();
  for (const held of evicted) if (node.holders.has(held) && !isGoneByStart(earmark, held)) vacate(pool, node, held);
  pool.book(memberFor(candidate, pool), candidate.part.model?.name, 1);
  return planOn(state, opening.part, node, pool) !== undefined;
}

function findEarmark(state: State, waiter: Held, demand: Demand, firm: boolean): Earmark | undefined {
  const found = assignParts(partsOf(state, demand), (part) => openingsFor(state, demand, part));
  if (!found) return undefined;
  const openings = new Map(found.map((opening) => [opening.node, opening]));
  const earmark = {
    waiter,
    demand,
    openings,
    startMs: startOf(found),
    firm,
    rivals: new Set<Node>(),
    staying: new Map(),
  };
  return leavesQuota(earmark) ? earmark : undefined;
}

export function mayEarmark(state: State, waiter: Held): boolean {
  const { earmark } = state.queue;
  if (!earmark || waiter.reservation.priority > earmark.waiter.reservation.priority) return true;
  return !earmark.firm && isAhead(state, waiter, earmark.waiter);
}

export function earmarkFor(state: State, waiter: Held, demand: Demand): boolean {
  const { queue } = state;
  const earmark = findEarmark(state, waiter, demand, false);
  if (!earmark) return false;
  if (queue.earmark) queue.dropEarmark();
  queue.earmark = earmark;
  return true;
}

/** Returns false if one of its nodes has come to open later than the waiter was to start. */
function updateOpenings(state: State, earmark: Earmark): boolean {
  for (const { node, part, version } of earmark.openings.values()) {
    if (node.version === version) continue;
    const opening = node.record && openingOn(state, node, part);
    if (!opening || opening.atMs > earmark.startMs) return false;
    earmark.openings.set(node, opening);
  }
  return true;
}

/** Work can end early, so a node that gains room takes the place of the worst of those earmarked, if it is better. */
function weighRival(state: State, { demand, openings }: Earmark, node: Node): void {
  if (!isKnown(node) || openings.has(node) || scopeOf(state.fleet, demand)?.includes(node) === false) return;
  const worst = [...openings.values()].reduce((a, b) => (isBetter(a, b) ? b : a));
  if (labelValue(worst.part, node) !== labelValue(worst.part, worst.node)) return;
  const opening = openingOn(state, node, worst.part);
  if (!opening || !isBetter(opening, worst)) return;
  openings.delete(worst.node);
  openings.set(node, opening);
}

function setStart(earmark: Earmark, startMs: number): Earmark {
  earmark.staying.clear();
  return Object.assign(earmark, { startMs, refunds: undefined });
}

/** Room that comes before the waiter's quota does is of no use to it, so then the earmark stays as it was. */
function bringForward(state: State, earmark: Earmark): void {
  const { startMs, rivals } = earmark;
  const own = new Map(earmark.openings);
  for (const node of rivals) weighRival(state, earmark, node);
  rivals.clear();
  for (const openings of [earmark.openings, own]) {
    earmark.openings = openings;
    if (leavesQuota(setStart(earmark, startOf(openings.values())))) return;
  }
  setStart(earmark, startMs);
}

function reviewed(state: State, earmark: Earmark): Earmark | undefined {
  const { waiter, demand, openings, rivals, firm } = earmark;
  if (demand.part.revision !== demand.environment.revision) return undefined;
  if (rivals.size > 0 || [...openings.values()].some(({ node, version }) => node.version !== version)) {
    if (!updateOpenings(state, earmark)) return findEarmark(state, waiter, demand, firm);
    bringForward(state, earmark);
  }
  return leavesQuota(earmark) ? earmark : undefined;
}

/** Brings the earmark up to date with its nodes and its waiter's quota. */
export function reviewEarmark(state: State): Earmark | undefined {
  const { queue } = state;
  const earmark = queue.earmark && reviewed(state, queue.earmark);
  if (earmark !== queue.earmark) queue.dropEarmark();
  return (queue.earmark = earmark);
}

/** The earmark that this demand must respect, if it started at `nowMs`. */
export function earmarkOver(state: State, demand: Demand, nowMs: number, self?: Held): Earmark | undefined {
  const earmark = reviewEarmark(state);
  if (!earmark || earmark.waiter === self || demand.request.priority > earmark.demand.request.priority)
    return undefined;
  const { durationMs } = demand;
  if (durationMs > 0 && earmark.startMs < Infinity && nowMs + durationMs <= earmark.startMs) return undefined;
  // What is guaranteed is not kept from its owner for the sake of a borrower.
  return isGuaranteed(state, demand) && !isGuaranteed(state, earmark.demand) ? undefined : earmark;
}
