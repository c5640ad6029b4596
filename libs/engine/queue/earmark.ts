// The first waiter that is blocked by capacity earmarks the room that it will get soonest. It is the room and not the
// whole node that is kept: work that will be gone by then, or that leaves the waiter enough, still runs there.
import TinyQueue from 'tinyqueue';
import { compareText } from '../../model/index.js';
import type { Part } from '../fit/part.js';
import type { Demand } from '../place/demand.js';
import { checkGates } from '../place/gates.js';
import { memberFor } from '../place/grant.js';
import type { Candidate } from '../place/ranking.js';
import type { Held } from '../state/held.js';
import type { KnownNode } from '../state/node.js';
import type { Pool } from '../state/pool.js';
import type { State } from '../state/state.js';
import { dominantShare } from './order.js';
import { assignParts, partsOf, planOn, poolWithout, possibleNodes, vacate } from './projection.js';

/** When a node will have room for a part, and who must be gone for that. */
interface Opening {
  node: KnownNode;
  part: Part;
  /** Infinity when a holder in the way has no duration. */
  atMs: number;
  leaving: Held[];
  /** Of the node, when this was worked out. */
  version: number;
  /** What will still be booked when the waiter starts. */
  staying?: Pool;
}

export interface Earmark {
  waiter: Held;
  demand: Demand;
  openings: Map<KnownNode, Opening>;
  startMs: number;
}

function endOf({ reservation: { state, expiresMs, deadlineMs } }: Held): number {
  return (state === 'stopping' && expiresMs) || deadlineMs || Infinity;
}

const compareTimes = (a: number, b: number): number => (a === b ? 0 : a - b);

function openingOn(state: State, node: KnownNode, part: Part): Opening | undefined {
  const holders = [...node.holders].sort((a, b) => compareTimes(endOf(a), endOf(b)) || compareText(a.id, b.id));
  const pool = node.pool.clone();
  const leaving: Held[] = [];
  while (!planOn(state, part, node, pool)) {
    const next = holders[leaving.length];
    if (!next) return undefined;
    leaving.push(next);
    vacate(pool, node, next);
  }
  return { node, part, atMs: leaving.length > 0 ? endOf(leaving.at(-1)!) : 0, leaving, version: node.version };
}

/** Soonest first, then emptiest. A node cannot open before its first holder ends, so most are never worked out. */
function* openingsFor(state: State, demand: Demand, part: Part): Generator<Opening> {
  const bounds: { node: KnownNode; atMs: number; load: number; opening?: Opening }[] = [];
  for (const [node, fitsNow] of possibleNodes(state, demand, part)) {
    let atMs = fitsNow ? 0 : Infinity;
    for (const holder of node.holders) atMs = Math.min(atMs, endOf(holder));
    bounds.push({ node, atMs, load: dominantShare(node.pool.amounts, node.hardware.totals) });
  }
  const order = new TinyQueue(
    bounds,
    (a, b) => compareTimes(a.atMs, b.atMs) || a.load - b.load || compareText(a.node.id, b.node.id),
  );
  for (let next = order.pop(); next; next = order.pop()) {
    if (next.opening) {
      yield next.opening;
      continue;
    }
    const opening = openingOn(state, next.node, part);
    if (opening) order.push({ ...next, atMs: opening.atMs, opening });
  }
}

const startOf = (openings: Iterable<Opening>): number => Math.max(...[...openings].map(({ atMs }) => atMs));

function findEarmark(state: State, waiter: Held, demand: Demand): Earmark | undefined {
  const openings = assignParts(partsOf(state, demand), (part) => openingsFor(state, demand, part));
  if (!openings) return undefined;
  return {
    waiter,
    demand,
    openings: new Map(openings.map((opening) => [opening.node, opening])),
    startMs: startOf(openings),
  };
}

/** An earmark stays with its waiter while shares shift, or a large job would lose it to every small one in turn. */
export function mayEarmark({ queue: { earmark } }: State, waiter: Held): boolean {
  return !earmark || waiter.reservation.priority > earmark.waiter.reservation.priority;
}

export function earmarkFor(state: State, waiter: Held, demand: Demand): void {
  state.queue.earmark = findEarmark(state, waiter, demand) ?? state.queue.earmark;
}

/** Brings the earmark up to date with its nodes. If they have come to open later, its waiter looks again. */
export function reviewEarmark(state: State): Earmark | undefined {
  const { queue } = state;
  const { earmark } = queue;
  if (!earmark) return undefined;
  const { waiter, demand, openings } = earmark;
  if (demand.part.revision !== demand.environment.revision || checkGates(demand, demand.least)) {
    queue.dropEarmark();
    return undefined;
  }
  const changed = [...openings.values()].filter(({ node, version }) => node.version !== version);
  if (changed.length === 0) return earmark;
  for (const { node, part } of changed) {
    const opening = node.record && openingOn(state, node, part);
    if (!opening || opening.atMs > earmark.startMs) {
      queue.dropEarmark();
      return (queue.earmark = findEarmark(state, waiter, demand));
    }
    openings.set(node, opening);
  }
  earmark.startMs = startOf(openings.values());
  for (const opening of openings.values()) opening.staying = undefined;
  return earmark;
}

/** Whether the earmarked waiter would still fit, at its start, beside this candidate. */
export function leavesRoom(state: State, { openings, startMs }: Earmark, candidate: Candidate): boolean {
  const { node } = candidate;
  const opening = openings.get(node);
  if (!opening) return true;
  const isGone = (holder: Held): boolean =>
    opening.leaving.includes(holder) || (startMs < Infinity && endOf(holder) <= startMs);
  opening.staying ??= poolWithout(node, [...node.holders].filter(isGone));
  const pool = opening.staying.clone().book(memberFor(candidate), candidate.part.model?.name, 1);
  return planOn(state, opening.part, node, pool) !== undefined;
}
