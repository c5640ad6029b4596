// Whom a waiter may evict, and the fewest of them that will do.
import { type Amounts, compareText, isBilled } from '../../model/index.js';
import type { Part } from '../fit/part.js';
import type { Demand } from '../place/demand.js';
import { checkGates } from '../place/gates.js';
import { chargeFor } from '../place/place.js';
import type { Candidate } from '../place/ranking.js';
import { chargeOf, type EnvironmentState, refund } from '../state/account.js';
import type { Held } from '../state/held.js';
import type { KnownNode } from '../state/node.js';
import type { State } from '../state/state.js';
import { dominantShare } from './order.js';
import { assignParts, partsOf, planOn, poolWithout, possibleNodes } from './projection.js';

export interface Eviction {
  victims: Held[];
  /** Each with a plan for its node without the victims. */
  chosen: Candidate[];
}

const isLeaving = ({ reservation }: Held): boolean => reservation.state === 'stopping';
const harm = (victims: readonly Held[]): number => victims.filter((victim) => !isLeaving(victim)).length;

const guaranteeOf = ({ spec }: EnvironmentState, id: string): number =>
  spec?.rules.resources.find((reference) => reference.id === id)?.guaranteed ?? 0;

/** The guaranteed resources that the demand asks for, if it stays within all of those guarantees. */
function guaranteedResources({ environment, terms, least, request }: Demand): string[] {
  const amounts: Amounts = request.model ? { ...least.amounts, gpu: 1 } : least.amounts;
  const asked = terms.environment.rules.resources.filter(({ id, guaranteed }) => guaranteed && id in amounts);
  const used = (id: string): number =>
    [environment.all, ...environment.promised, { amounts }].reduce((sum, charge) => sum + (charge.amounts[id] ?? 0), 0);
  return asked.every(({ id, guaranteed = 0 }) => used(id) <= guaranteed) ? asked.map(({ id }) => id) : [];
}

export function mayEvict(state: State, demand: Demand): boolean {
  const { environment, request } = demand;
  if (request.priority > (environment.preemptible.minKey()?.reservation.priority ?? Infinity)) return true;
  return (
    guaranteedResources(demand).length > 0 &&
    [...state.environments.values()].some(({ preemptible }) => preemptible.size > 0)
  );
}

/** One search for victims, for one waiter. */
class Search {
  readonly #reclaimed: string[];
  readonly #spokenFor: Set<Held>;

  constructor(
    private readonly state: State,
    private readonly demand: Demand,
  ) {
    this.#reclaimed = guaranteedResources(demand);
    this.#spokenFor = new Set([...state.queue.claims.values()].flatMap(({ victims }) => victims));
  }

  /** `gone` are victims already chosen: an environment gives back what it borrowed, and no more. */
  mayTake(holder: Held, gone: readonly Held[] = []): boolean {
    const { reservation } = holder;
    if (!reservation.preemptible || !isBilled(reservation) || this.#spokenFor.has(holder)) return false;
    // One that was evicted for a waiter who has since left is free to be had.
    if (isLeaving(holder)) return reservation.reason === 'preempted';
    if (reservation.environment === this.demand.environment.id)
      return reservation.priority < this.demand.request.priority;
    const owner = this.state.environment(reservation.environment);
    const leaving = [...this.#spokenFor, ...gone].filter(
      (other) => other.reservation.environment === owner.id && isBilled(other.reservation),
    );
    return this.#reclaimed.some((id) => {
      const amountOf = (held: Held): number => chargeOf(held.reservation).amounts[id] ?? 0;
      const kept = leaving.reduce((sum, other) => sum - amountOf(other), owner.all.amounts[id] ?? 0);
      return amountOf(holder) > 0 && kept > guaranteeOf(owner, id);
    });
  }

  /** The least harmful single one that is enough; else the largest first, less any that turn out not to be needed. */
  fewest(among: Iterable<Held>, gone: readonly Held[], isEnough: (victims: Held[]) => boolean): Held[] | undefined {
    const possible = [...among]
      .filter((holder) => !gone.includes(holder) && this.mayTake(holder, gone))
      .sort(leastHarmful);
    if (possible.length === 0 || !isEnough(possible)) return undefined;
    const leaving = possible.filter(isLeaving);
    const single = isEnough(leaving) ? undefined : possible.slice(0, 64).find((holder) => isEnough([holder]));
    if (single) return [single];
    const { totals } = this.state.fleet;
    const sizes = new Map(
      possible.map((holder) => [holder, dominantShare(chargeOf(holder.reservation).amounts, totals)]),
    );
    possible.sort((a, b) => Number(isLeaving(b)) - Number(isLeaving(a)) || sizes.get(b)! - sizes.get(a)!);
    let victims: Held[] = [];
    for (const holder of possible) {
      if (!this.mayTake(holder, [...gone, ...victims])) continue;
      if (!isEnough((victims = [...victims, holder]))) continue;
      for (const spared of victims.toReversed()) {
        const others = victims.filter((victim) => victim !== spared);
        if (isEnough(others)) victims = others;
      }
      return victims;
    }
    return undefined;
  }

  optionsFor(part: Part): { node: KnownNode; victims: Held[] }[] {
    const { state } = this;
    const options = [...possibleNodes(state, this.demand, part)].flatMap(([node, fitsNow]) => {
      const fits = (victims: Held[]): boolean => planOn(state, part, node, poolWithout(node, victims)) !== undefined;
      const victims = fitsNow ? [] : this.fewest(node.holders, [], fits);
      return victims ? { node, victims } : [];
    });
    const first = (victims: Held[], others: Held[]): number =>
      victims[0] && others[0] ? leastHarmful(victims[0], others[0]) : 0;
    return options.sort(
      (a, b) => harm(a.victims) - harm(b.victims) || a.victims.length - b.victims.length || first(a.victims, b.victims),
    );
  }

  run(): Eviction | undefined {
    const { state, demand } = this;
    const parts = partsOf(state, demand);
    const options = assignParts(parts, (part) => this.optionsFor(part));
    if (!options) return undefined;
    const forRoom = [...new Set(options.flatMap(({ victims }) => victims))];
    if (!forRoom.every((victim, index) => this.mayTake(victim, forRoom.slice(0, index)))) return undefined;
    const chosen = options.map(({ node, victims }, rank) => {
      const part = parts[rank]!;
      return { node, part, plan: planOn(state, part, node, poolWithout(node, victims))! };
    });

    const charge = chargeFor(demand, chosen);
    const isOwn = ({ reservation }: Held): boolean => reservation.environment === demand.environment.id;
    const passes = (more: Held[]): boolean => {
      const others = [...forRoom, ...more].filter(isOwn).map(({ reservation }) => refund(chargeOf(reservation)));
      return !checkGates(demand, charge, { others });
    };
    const forQuota = passes([]) ? [] : this.fewest(demand.environment.preemptible.values(), forRoom, passes);
    const victims = [...forRoom, ...(forQuota ?? [])];
    return forQuota && victims.length > 0 ? { victims, chosen } : undefined;
  }
}

/** One that is leaving anyway, then the lowest priority, then the youngest. */
function leastHarmful(a: Held, b: Held): number {
  return (
    Number(isLeaving(b)) - Number(isLeaving(a)) ||
    a.reservation.priority - b.reservation.priority ||
    compareText(b.id, a.id)
  );
}

export const findEviction = (state: State, demand: Demand): Eviction | undefined => new Search(state, demand).run();
