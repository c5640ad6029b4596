import { compareText, type Member, type Request } from '../../model/index.js';
import type { Demand } from '../place/demand.js';
import type { Charge } from '../state/account.js';
import type { Held } from '../state/held.js';
import type { Node } from '../state/node.js';
import { sortedById, sortedMap } from '../state/sorted.js';
import type { Earmark } from './earmark.js';
import { type Head, Heads } from './heads.js';
import { needsOf } from './needs.js';

const durationOf = ({ request }: Held): number => request.durationMs || Number.MAX_VALUE;

/** Waiters of one lane that need the same thing. When the oldest does not fit, none does, so one try serves for all. */
export class Group {
  readonly byAge = sortedById<Held>();
  readonly byDuration = sortedMap<Held, Held>((a, b) => durationOf(a) - durationOf(b) || compareText(a.id, b.id));
  /** That of the waiter last tried. */
  demand?: Demand;
  /** The fleet's when `demand` was resolved: which amounts a `min` raises depends on what nodes have. */
  hardwareVersion = 0;
  /** Its entry in the lane's heads. */
  head?: Head<Group>;

  constructor(
    readonly key: string,
    readonly lane: Lane,
  ) {}

  get oldest(): Held | undefined {
    return this.byAge.get(this.byAge.minKey() ?? '');
  }

  get shortest(): Held | undefined {
    return this.byDuration.minKey();
  }
}

/** The waiters of one principal at one priority in one environment. Ids rise, so their order is that of age. */
export class Lane {
  readonly waiters = sortedById<Held>();
  readonly groups = new Map<string, Group>();
  /** Each group under the id of its oldest waiter. */
  readonly heads = new Heads<Group>();

  constructor(
    readonly key: string,
    readonly priority: number,
    readonly environment: string,
    readonly principal: string,
  ) {}
}

/** Room that is being freed for one waiter by eviction. It is booked already, so that no one else takes it. */
export interface Claim {
  members: Member[];
  charge: Charge;
  victims: Held[];
}

/** How far a pass over the queue has come in each lane. */
export type Cursors = Map<Lane, string>;

function groupKey(request: Request): string {
  const { free, amounts, gpu, pinCores, nodes, members, sameLabel, model, required, preferred, strategy, command } =
    request;
  return JSON.stringify([
    free,
    amounts,
    gpu,
    pinCores,
    nodes,
    members,
    sameLabel,
    model,
    required,
    preferred,
    strategy,
    !command,
  ]);
}

const laneKey = ({ reservation: { priority, environment, principal } }: Held): string =>
  `${priority} ${environment} ${principal}`;

export class Queue {
  readonly lanes = new Map<string, Lane>();
  readonly claims = new Map<Held, Claim>();
  earmark?: Earmark;
  /** Something was freed or changed, so a waiter may fit now. */
  dirty = false;
  /** A pass ran out of its budget; a sweep, in steps, looks at the rest. */
  sweepWanted = false;
  sweep?: Cursors;
  readonly #groupOf = new Map<Held, Group>();
  readonly #counts = new Map<string, number>();

  countOf(principal: string): number {
    return this.#counts.get(principal) ?? 0;
  }

  laneOf(waiter: Held): Lane | undefined {
    return this.lanes.get(laneKey(waiter));
  }

  groupOf(waiter: Held): Group | undefined {
    return this.#groupOf.get(waiter);
  }

  add(waiter: Held): void {
    const { priority, environment, principal } = waiter.reservation;
    const lane = this.laneOf(waiter) ?? new Lane(laneKey(waiter), priority, environment, principal);
    this.lanes.set(lane.key, lane);
    lane.waiters.set(waiter.id, waiter);
    this.#counts.set(principal, this.countOf(principal) + 1);
    this.resume(waiter);
  }

  remove(waiter: Held): void {
    const lane = this.laneOf(waiter);
    if (!lane?.waiters.delete(waiter.id)) return;
    this.suspend(waiter);
    if (lane.waiters.size === 0) this.lanes.delete(lane.key);
    this.#counts.set(lane.principal, this.countOf(lane.principal) - 1);
  }

  /** Keeps its place, but is not tried. */
  suspend(waiter: Held): void {
    if (this.earmark?.waiter === waiter) this.dropEarmark();
    const group = this.#groupOf.get(waiter);
    if (!group) return;
    this.#groupOf.delete(waiter);
    this.#regroup(group, () => {
      group.byAge.delete(waiter.id);
      group.byDuration.delete(waiter);
    });
  }

  resume(waiter: Held): void {
    const lane = this.laneOf(waiter)!;
    const key = groupKey(waiter.request);
    const group = lane.groups.get(key) ?? new Group(key, lane);
    this.#groupOf.set(waiter, group);
    this.#regroup(group, () => {
      group.byAge.set(waiter.id, waiter);
      group.byDuration.set(waiter, waiter);
    });
  }

  /** Something was freed on a node, or it began to take work. */
  gainRoom(node: Node): void {
    this.earmark?.rivals.add(node);
    this.dirty = true;
  }

  dropEarmark(): void {
    this.earmark = undefined;
    this.dirty = true;
  }

  #regroup(group: Group, change: () => void): void {
    const { heads, groups } = group.lane;
    if (group.head) heads.delete(group.head);
    change();
    const { oldest, shortest } = group;
    if (!oldest || !shortest) return void groups.delete(group.key);
    groups.set(group.key, group);
    heads.add((group.head = { id: oldest.id, needs: needsOf(shortest.request), value: group }));
  }
}
