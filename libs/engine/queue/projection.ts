// What earmarks and eviction have in common: asking where a waiter would fit if some holders were gone.
import type { Part, Plan } from '../fit/part.js';
import type { Demand } from '../place/demand.js';
import { isBlocked, scopeOf } from '../place/place.js';
import { placeIdeally } from '../place/refusal.js';
import type { NodeClass } from '../state/classes.js';
import type { Held } from '../state/held.js';
import type { KnownNode } from '../state/node.js';
import type { Pool } from '../state/pool.js';
import type { State } from '../state/state.js';
import { vacancyOf } from '../state/vacancy.js';

/** The parts that the demand would have on an empty fleet; none if it can never fit. */
export function partsOf(state: State, demand: Demand): Part[] {
  const ideal = placeIdeally(state, demand);
  return isBlocked(ideal) ? [] : ideal.map(({ part }) => part);
}

export function vacate(pool: Pool, node: KnownNode, holder: Held): Pool {
  return pool.book(holder.on(node.id)!, holder.reservation.model?.name, -1);
}

/** Those of `leaving` that hold nothing on the node are passed over. */
export function poolWithout(node: KnownNode, leaving: Iterable<Held>): Pool {
  const pool = node.pool.clone();
  for (const holder of leaving) if (node.holders.has(holder)) vacate(pool, node, holder);
  return pool;
}

export function planOn(state: State, part: Part, node: KnownNode, pool: Pool): Plan | undefined {
  return state.actual.fitter(part).plan(vacancyOf(node, pool), node.record.spec.labels);
}

/** The open nodes that could take `part` when empty, each with whether it can as it is. */
export function* possibleNodes(state: State, demand: Demand, part: Part): Generator<[KnownNode, boolean]> {
  const { fleet } = state;
  const [actual, ideal] = [state.actual.fitter(part), state.ideal.fitter(part)];
  const fits = new Map<NodeClass, boolean>();
  const check = (nodeClass: NodeClass, fitter: typeof actual): boolean => {
    let known = fits.get(nodeClass);
    if (known === undefined)
      fits.set(nodeClass, (known = fitter.plan(nodeClass.vacancy, nodeClass.labels) !== undefined));
    return known;
  };
  for (const node of scopeOf(fleet, demand) ?? fleet.known()) {
    const nodeClass = fleet.actual.classOf(node)!;
    if (!nodeClass.vacancy.closed && check(fleet.ideal.classOf(node)!, ideal)) yield [node, check(nodeClass, actual)];
  }
}

/** What the members of a gang must have in common. */
export const labelValue = ({ sameLabel }: Part, node: KnownNode): string =>
  sameLabel && (node.record.spec.labels[sameLabel] ?? '');

/**
 * Gives each part a node of its own, all with one value of `sameLabel`. `optionsFor` lists a part's nodes, best first;
 * `beside` may change or refuse an option in view of those already taken.
 */
export function assignParts<Option extends { node: KnownNode }>(
  parts: readonly Part[],
  optionsFor: (part: Part) => Iterable<Option>,
  beside: (option: Option, taken: readonly Option[]) => Option | undefined = (option) => option,
): Option[] | undefined {
  const groups = new Map<string, Option[]>();
  for (const part of new Set(parts)) {
    const [from, to] = [parts.indexOf(part), parts.lastIndexOf(part) + 1];
    for (const offered of optionsFor(part)) {
      const value = labelValue(part, offered.node);
      const group = groups.get(value) ?? [];
      if (group.length < from || group.length >= to || group.some(({ node }) => node === offered.node)) continue;
      const option = beside(offered, group);
      if (!option) continue;
      groups.set(value, [...group, option]);
      if (group.length + 1 === parts.length) return groups.get(value);
      if (group.length + 1 === to && !part.sameLabel) break;
    }
  }
  return undefined;
}
