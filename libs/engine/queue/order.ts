// Who is served first: priority, then the environment and the principal with the lowest dominant share, then age.
import { type Amounts, compareText } from '../../model/index.js';
import type { Held } from '../state/held.js';
import type { State } from '../state/state.js';
import type { Lane } from './queue.js';

const SHARED_RESOURCES = ['cpu', 'ram', 'gpu'];

/** The largest part of `totals` that `amounts` takes of any one resource. */
export function dominantShare(amounts: Amounts | undefined, totals: Amounts): number {
  let share = 0;
  for (const id of SHARED_RESOURCES) share = Math.max(share, (amounts?.[id] ?? 0) / (totals[id] || Infinity));
  return share;
}

interface Standing {
  priority: number;
  environmentShare: number;
  principalShare: number;
  id: string;
}

function standingOf(
  { fleet, environments }: State,
  lane: Pick<Lane, 'priority' | 'environment' | 'principal'>,
  id: string,
): Standing {
  const environment = environments.get(lane.environment);
  return {
    priority: lane.priority,
    environmentShare: dominantShare(environment?.all.amounts, fleet.totals) / (environment?.spec?.weight ?? 1),
    principalShare: dominantShare(environment?.principals.get(lane.principal)?.amounts, fleet.totals),
    id,
  };
}

const compareStandings = (a: Standing, b: Standing): number =>
  b.priority - a.priority ||
  a.environmentShare - b.environmentShare ||
  a.principalShare - b.principalShare ||
  compareText(a.id, b.id);

export const isAhead = (state: State, a: Held, b: Held): boolean =>
  compareStandings(standingOf(state, a.reservation, a.id), standingOf(state, b.reservation, b.id)) < 0;

export function orderedLanes(state: State): Lane[] {
  const lanes = [...state.queue.lanes.values()];
  if (lanes.length < 2) return lanes;
  return lanes
    .map((lane) => ({ lane, standing: standingOf(state, lane, lane.waiters.minKey() ?? '') }))
    .sort((a, b) => compareStandings(a.standing, b.standing))
    .map(({ lane }) => lane);
}

/** Places in the queue, from 1, by the shares as they are now. It is for one reading of an unchanged queue. */
export class Positions {
  readonly #ahead = new Map<Lane, number>();
  readonly #counted = new Map<Lane, { id: string; rank: number }>();

  constructor(private readonly state: State) {
    let ahead = 0;
    for (const lane of orderedLanes(state)) {
      this.#ahead.set(lane, ahead);
      ahead += lane.waiters.size;
    }
  }

  /** Quick for the newest of a lane, and for waiters asked about in order of age. */
  of(waiter: Held): number {
    const lane = this.state.queue.laneOf(waiter)!;
    const ahead = this.#ahead.get(lane) ?? 0;
    if (lane.waiters.maxKey() === waiter.id) return ahead + lane.waiters.size;
    const known = this.#counted.get(lane);
    const from = known && known.id <= waiter.id ? known : { id: '', rank: 0 };
    const rank = from.rank + lane.waiters.forRange(from.id, waiter.id, false, () => undefined);
    this.#counted.set(lane, { id: waiter.id, rank });
    return ahead + rank + 1;
  }
}
