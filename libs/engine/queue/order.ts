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

export function orderedLanes({ queue, fleet, environments }: State): Lane[] {
  if (queue.lanes.size < 2) return [...queue.lanes.values()];
  const ranked = [...queue.lanes.values()].map((lane) => {
    const environment = environments.get(lane.environment);
    const environmentShare = dominantShare(environment?.all.amounts, fleet.totals) / (environment?.spec?.weight ?? 1);
    const principalShare = dominantShare(environment?.principals.get(lane.principal)?.amounts, fleet.totals);
    return { lane, environmentShare, principalShare, oldest: lane.waiters.minKey() ?? '' };
  });
  ranked.sort(
    (a, b) =>
      b.lane.priority - a.lane.priority ||
      a.environmentShare - b.environmentShare ||
      a.principalShare - b.principalShare ||
      compareText(a.oldest, b.oldest),
  );
  return ranked.map(({ lane }) => lane);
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
