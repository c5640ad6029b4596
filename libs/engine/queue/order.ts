// Who is served first: priority, then the environment and the principal with the lowest dominant share, then age.
import TinyQueue from 'tinyqueue';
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
}

/** A lane's place in the order, for its waiter `id`. */
export interface Turn extends Standing {
  lane: Lane;
  id: string;
}

function turnOf({ fleet, environments }: State, lane: Lane, id: string): Turn {
  const environment = environments.get(lane.environment);
  return {
    priority: lane.priority,
    environmentShare: dominantShare(environment?.all.amounts, fleet.totals) / (environment?.spec?.weight ?? 1),
    principalShare: dominantShare(environment?.principals.get(lane.principal)?.amounts, fleet.totals),
    lane,
    id,
  };
}

const compareStandings = (a: Standing, b: Standing): number =>
  b.priority - a.priority || a.environmentShare - b.environmentShare || a.principalShare - b.principalShare;

export const compareTurns = (a: Turn, b: Turn): number => compareStandings(a, b) || compareText(a.id, b.id);

/** Each lane, for its oldest waiter. */
export const firstTurns = (state: State): Turn[] =>
  [...state.queue.lanes.values()].map((lane) => turnOf(state, lane, lane.waiters.minKey() ?? ''));

export function isAhead(state: State, a: Held, b: Held): boolean {
  const turn = (waiter: Held): Turn => turnOf(state, state.queue.laneOf(waiter)!, waiter.id);
  return compareTurns(turn(a), turn(b)) < 0;
}

/** By the shares as they are now. */
export function* waitersInOrder(state: State): Generator<Held> {
  const turns = new TinyQueue(firstTurns(state), compareTurns);
  for (let turn; (turn = turns.pop());) {
    const { waiters } = turn.lane;
    yield waiters.get(turn.id)!;
    const id = waiters.nextHigherKey(turn.id);
    if (id !== undefined) turns.push({ ...turn, id });
  }
}

/** Places in the queue, from 1, by the shares as they are now. It is for one reading of an unchanged queue. */
export class Positions {
  readonly #turns: Turn[];
  /** For each lane: how many waiters stand better, and the lanes that stand the same, among which age decides. */
  readonly #tiers = new Map<Lane, { ahead: number; tied: Lane[] }>();
  readonly #counted = new Map<Lane, { id: string; older: number }>();

  constructor(private readonly state: State) {
    this.#turns = firstTurns(state);
  }

  /** Quick for the newest waiter, and for waiters asked about in order of age. */
  of(waiter: Held): number {
    const { ahead, tied } = this.#tierOf(this.state.queue.laneOf(waiter)!);
    return tied.reduce((sum, lane) => sum + this.#olderThan(waiter.id, lane), ahead + 1);
  }

  #tierOf(lane: Lane): { ahead: number; tied: Lane[] } {
    let tier = this.#tiers.get(lane);
    if (tier) return tier;
    tier = { ahead: 0, tied: [] };
    const own = turnOf(this.state, lane, '');
    for (const other of this.#turns) {
      const order = compareStandings(other, own);
      if (order < 0) tier.ahead += other.lane.waiters.size;
      else if (order === 0) tier.tied.push(other.lane);
    }
    for (const other of tier.tied) this.#tiers.set(other, tier);
    return tier;
  }

  #olderThan(id: string, lane: Lane): number {
    const { waiters } = lane;
    const newest = waiters.maxKey() ?? '';
    if (newest <= id) return waiters.size - Number(newest === id);
    const known = this.#counted.get(lane);
    const from = known && known.id <= id ? known : { id: '', older: 0 };
    const older = from.older + waiters.forRange(from.id, id, false, () => undefined);
    this.#counted.set(lane, { id, older });
    return older;
  }
}
