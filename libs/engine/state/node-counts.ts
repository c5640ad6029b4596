import type { Member } from '../../model/index.js';
import { setOrDelete } from './maps.js';

/** Counts the reservations of some kind on each node, so that a node which has none need not be searched. */
export class NodeCounts {
  readonly #counts = new Map<string, number>();

  has(node: string): boolean {
    return this.#counts.has(node);
  }

  /** Counts a reservation with these members, or with -1 takes it off the count. */
  add(members: readonly Member[], times: 1 | -1): void {
    for (const { node } of members) setOrDelete(this.#counts, node, (this.#counts.get(node) ?? 0) + times || undefined);
  }
}
