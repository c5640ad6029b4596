// Whom a waiter may evict, and the fewest of them that will do.
import { compareText, isBilled, MAX_PREEMPTIBLE_TTL_MS } from '../../model/index.js';
import type { Part } from '../fit/part.js';
import type { Demand } from '../place/demand.js';
import { checkGates } from '../place/gates.js';
import { chargeFor } from '../place/place.js';
import type { Candidate } from '../place/ranking.js';
import { chargeOf, type EnvironmentState, refund } from '../state/account.js';
import type { Held } from '../state/held.js';
import type { KnownNode } from '../state/node.js';
import type { State } from '../state/state.js';
import { type Earmark, earmarkOver, leavesQuota, leavesRoom } from './earmark.js';
import { coveredResources, guaranteedResources, guaranteeOf, hasGuarantees, isGuaranteed } from './guarantee.js';
import { dominantShare } from './order.js';
import { assignParts, partsOf, planOn, poolWithout, possibleNodes } from './projection.js';

/** How many are tried alone before sets of them are. */
const SINGLES_TRIED = 64;

export interface Eviction {
  victims: Held[];
  /** Each with a plan for its node without the victims. */
  chosen: Candidate[];
}

interface Option {
  node: KnownNode;
  part: Part;
  victims: Held[];
}

type IsEnough = (victims: Held[]) => boolean;

const isLeaving = ({ reservation }: Held): boolean => reservation.state === 'stopping';
const harm = (victims: readonly Held[]): number => victims.filter((victim) => !isLeaving(victim)).length;

/** One that is leaving anyway, then the lowest priority, then the youngest. */
function leastHarmful(a: Held, b: Held): number {
  return (
    Number(isLeaving(b)) - Number(isLeaving(a)) ||
    a.reservation.priority - b.reservation.priority ||
    compareText(b.id, a.id)
  );
}

function compareOptions({ victims: a }: Option, { victims: b }: Option): number {
  return harm(a) - harm(b) || a.length - b.length || (a[0] && b[0] ? leastHarmful(a[0], b[0]) : 0);
}

/** Spares each that the others make needless, the last first. */
function withoutNeedless(victims: Held[], isEnough: IsEnough): Held[] {
  for (const spared of victims.toReversed()) {
    const others = victims.filter((victim) => victim !== spared);
    if (isEnough(others)) victims = others;
  }
  return victims;
}

const outranksSome = ({ environment, request }: Demand): boolean =>
  request.priority > (environment.preemptible.minKey()?.reservation.priority ?? Infinity);

const othersArePreemptible = ({ environments }: State, { environment }: Demand): boolean =>
  [...environments.values()].some((other) => other !== environment && other.preemptible.size > 0);

/** Whether any request of this priority and environment might evict. */
export const couldEvict = (state: State, demand: Demand): boolean =>
  outranksSome(demand) || (hasGuarantees(demand.environment) && othersArePreemptible(state, demand));

export const mayEvict = (state: State, demand: Demand): boolean =>
  outranksSome(demand) || (isGuaranteed(state, demand) && othersArePreemptible(state, demand));

/** One search for victims, for one waiter. */
class Search {
  readonly #reclaimed: string[];
  readonly #leaving = new Map<EnvironmentState, Held[]>();

  constructor(
    private readonly state: State,
    private readonly demand: Demand,
    private readonly goneByMs: number,
    private readonly earmark: Earmark | undefined,
  ) {
    this.#reclaimed = guaranteedResources(state, demand);
  }

  run(): Eviction | undefined {
    const { state, demand, earmark } = this;
    const victimsOf = (options: readonly Option[]): Held[] => options.flatMap(({ victims }) => victims);
    const options = assignParts(
      partsOf(state, demand),
      (part) => this.#optionsFor(part),
      ({ node, part }, taken) => this.#optionOn(node, part, victimsOf(taken)),
    );
    if (!options) return undefined;
    // A gang that is evicted for one node frees its other nodes too.
    const forRoom = withoutNeedless(victimsOf(options), (victims) =>
      options.every(({ node, part }) => this.#candidate(node, part, victims)),
    );
    const chosen = options.map(({ node, part }) => this.#candidate(node, part, forRoom)!);

    const charge = chargeFor(demand, chosen);
    const isOwn = ({ reservation }: Held): boolean => reservation.environment === demand.environment.id;
    const reclaims = forRoom.some((victim) => !isOwn(victim) && !isLeaving(victim));
    if (reclaims && coveredResources(demand.environment, charge.amounts).length === 0) return undefined;
    const passes = (more: Held[]): boolean => {
      const others = [...forRoom, ...more].filter(isOwn).map(({ reservation }) => refund(chargeOf(reservation)));
      return !checkGates(demand, charge, { others });
    };
    const forQuota = passes([]) ? [] : this.#fewest(demand.environment.preemptible.values(), forRoom, passes);
    const victims = [...forRoom, ...(forQuota ?? [])];
    if (!forQuota || victims.length === 0) return undefined;
    const sharesQuota = earmark?.demand.environment === demand.environment;
    return sharesQuota && !leavesQuota(earmark, [charge], this.#goneInTime(victims)) ? undefined : { victims, chosen };
  }

  #optionsFor(part: Part): Option[] {
    const nodes = [...possibleNodes(this.state, this.demand, part)];
    return nodes
      .filter(([{ holders }, fitsNow]) => fitsNow || [...holders].some(({ reservation }) => reservation.preemptible))
      .flatMap(([node]) => this.#optionOn(node, part, []) ?? [])
      .sort(compareOptions);
  }

  /** `gone` are the victims already chosen on other nodes. */
  #optionOn(node: KnownNode, part: Part, gone: readonly Held[]): Option | undefined {
    const fits = (victims: Held[]): boolean => this.#candidate(node, part, [...gone, ...victims]) !== undefined;
    const victims = fits([]) ? [] : this.#fewest(node.holders, gone, fits);
    return victims && { node, part, victims };
  }

  #candidate(node: KnownNode, part: Part, victims: readonly Held[]): Candidate | undefined {
    const { state, earmark } = this;
    const plan = planOn(state, part, node, poolWithout(node, victims));
    const candidate = plan && { node, part, plan };
    return candidate && (!earmark || leavesRoom(state, earmark, candidate, this.#goneInTime(victims)))
      ? candidate
      : undefined;
  }

  /** Victims that may still be stopping when the earmarked waiter is to start are in its way, and so is the claim. */
  #goneInTime(victims: readonly Held[]): readonly Held[] {
    return this.goneByMs <= (this.earmark?.startMs ?? Infinity) ? victims : [];
  }

  /** `gone` are victims already chosen: an environment gives back what it borrowed, and no more. */
  #mayTake(holder: Held, gone: readonly Held[]): boolean {
    const { reservation } = holder;
    if (!reservation.preemptible || !isBilled(reservation)) return false;
    // What another waiter needs of one that is already evicted is booked, so the rest is free to be had.
    if (isLeaving(holder)) return true;
    const owner = this.state.environment(reservation.environment);
    if (owner === this.demand.environment) return reservation.priority < this.demand.request.priority;
    const chosen = gone.filter((other) => other.reservation.environment === owner.id && !isLeaving(other));
    return this.#reclaimed.some((id) => {
      const amountOf = (held: Held): number => chargeOf(held.reservation).amounts[id] ?? 0;
      const going = [...this.#leavingFrom(owner), ...chosen].reduce((sum, other) => sum + amountOf(other), 0);
      return amountOf(holder) > 0 && (owner.all.amounts[id] ?? 0) - going > guaranteeOf(owner, id);
    });
  }

  #leavingFrom(owner: EnvironmentState): Held[] {
    let leaving = this.#leaving.get(owner);
    if (!leaving) this.#leaving.set(owner, (leaving = [...owner.holders].filter(isLeaving)));
    return leaving;
  }

  /** The least harmful single one that is enough; else the largest first, less any that turn out not to be needed. */
  #fewest(among: Iterable<Held>, gone: readonly Held[], isEnough: IsEnough): Held[] | undefined {
    const possible = [...among].filter((held) => !gone.includes(held) && this.#mayTake(held, gone)).sort(leastHarmful);
    if (possible.length === 0 || !isEnough(possible)) return undefined;
    const leaving = possible.filter(isLeaving);
    if (isEnough(leaving)) return withoutNeedless(leaving, isEnough);
    const running = possible.filter((held) => !isLeaving(held));
    const single = running.slice(0, SINGLES_TRIED).find((held) => isEnough([...leaving, held]));
    if (single) return withoutNeedless([single, ...leaving], isEnough);

    const { totals } = this.state.fleet;
    const sizes = new Map(running.map((held) => [held, dominantShare(chargeOf(held.reservation).amounts, totals)]));
    const victims = [...leaving];
    for (const held of running.sort((a, b) => sizes.get(b)! - sizes.get(a)!)) {
      if (!this.#mayTake(held, [...gone, ...victims])) continue;
      victims.push(held);
      if (isEnough(victims)) return withoutNeedless(victims, isEnough);
    }
    return undefined;
  }
}

export function findEviction(state: State, waiter: Held, demand: Demand, nowMs: number): Eviction | undefined {
  // The waiter starts only once its victims have gone.
  const goneByMs = nowMs + Math.max(state.settings.graceMs, MAX_PREEMPTIBLE_TTL_MS);
  return new Search(state, demand, goneByMs, earmarkOver(state, demand, goneByMs, waiter)).run();
}
