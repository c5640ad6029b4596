// Tells the waiters that are worth a try from those that certainly cannot start.
import { isFailure } from '../../model/index.js';
import { type Demand, resolveDemand } from '../place/demand.js';
import { checkGates } from '../place/gates.js';
import type { State } from '../state/state.js';
import { vacancyOf } from '../state/vacancy.js';
import { type Earmark, stayingOn } from './earmark.js';
import { hasGuarantees } from './guarantee.js';
import type { MayFit } from './heads.js';
import { isWithin, leastOf, type Needs, needsOf, roomAfter, roomOf } from './needs.js';
import type { Lane } from './queue.js';
import { couldEvict } from './victims.js';

const rooms = new WeakMap<object, Needs>();

/** Keeps only the rooms that are not within another. */
function keepLargest(largest: Needs[], room: Needs): Needs[] {
  if (largest.some((other) => isWithin(room, other))) return largest;
  return [...largest.filter((other) => !isWithin(other, room)), room];
}

/** An earmarked node has all its room until the waiter starts, and for longer only what the waiter leaves. */
function largestRooms({ fleet }: State, earmark: Earmark | undefined, nowMs: number): Needs[] {
  let largest: Needs[] = [];
  fleet.actual.refresh();
  for (const { vacancy, nodes } of fleet.actual.all()) {
    if (vacancy.closed) continue;
    let room = rooms.get(vacancy);
    if (!room) rooms.set(vacancy, (room = roomOf(vacancy)));
    if (!earmark || !nodes.every((node) => earmark.openings.has(node))) {
      largest = keepLargest(largest, room);
      continue;
    }
    if (earmark.startMs < Infinity) largest = keepLargest(largest, { ...room, durationMs: earmark.startMs - nowMs });
    for (const node of nodes) {
      const atStart = roomOf(vacancyOf(node, stayingOn(earmark, node)));
      largest = keepLargest(largest, leastOf(room, roomAfter(atStart, needsOf(earmark.demand.request))));
    }
  }
  return largest;
}

/** Without the free tier's ceilings, which bind only some of a lane. */
function quotaFor(demand: Demand): MayFit {
  const { rules, perPrincipal } = demand.terms.environment;
  if (rules.resources.length === 0 && rules.maxJobs === undefined && !perPrincipal) return () => true;
  const paid = { ...demand, request: { ...demand.request, free: false } };
  return ({ cpuMilli: cpu, ramBytes: ram, gpuMilli: gpu }) =>
    !checkGates(paid, { ...demand.least, amounts: { cpu, ram, gpu } });
}

/** It holds until a waiter starts, evicts or earmarks. */
export class Sieve {
  readonly #rooms = new Map<Earmark | undefined, Needs[]>();

  constructor(
    private readonly state: State,
    private readonly nowMs: number,
  ) {}

  /** `mayEarmark` keeps those that lack only room, since they may earmark it. */
  for(lane: Lane, mayEarmark: boolean): MayFit | undefined {
    const { state } = this;
    const { request } = lane.waiters.get(lane.waiters.minKey()!)!;
    const demand = resolveDemand(state, request, lane.principal, lane.environment);
    if (isFailure(demand) || couldEvict(state, demand)) return undefined;
    const withinQuota = quotaFor(demand);
    if (mayEarmark) return withinQuota;
    const rooms = this.#roomsUnder(this.#earmarkBinding(demand));
    return (needs) => rooms.some((room) => isWithin(needs, room)) && withinQuota(needs);
  }

  /** One that is not yet firm must still learn whom it keeps out. */
  #earmarkBinding({ request, environment, terms }: Demand): Earmark | undefined {
    const { earmark } = this.state.queue;
    if (!earmark?.firm || request.priority > earmark.demand.request.priority || hasGuarantees(environment)) return;
    // A request without a duration gets the environment's longest, which may be short enough.
    const { rules, free } = terms.environment;
    const longestMs = Math.min(rules.maxJobDurationMs || Infinity, free?.maxJobDurationMs || Infinity);
    return longestMs < Infinity && this.nowMs + longestMs <= earmark.startMs ? undefined : earmark;
  }

  #roomsUnder(earmark: Earmark | undefined): Needs[] {
    let largest = this.#rooms.get(earmark);
    if (!largest) this.#rooms.set(earmark, (largest = largestRooms(this.state, earmark, this.nowMs)));
    return largest;
  }
}
