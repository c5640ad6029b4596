import TinyQueue from 'tinyqueue';
import { compareText } from '../../model/index.js';
import type { Fitter } from '../fit/fitter.js';
import { comparePlans, type Part, type Plan } from '../fit/part.js';
import type { NodeClass, NodeClasses } from '../state/classes.js';
import type { KnownNode } from '../state/node.js';

export interface Candidate {
  node: KnownNode;
  part: Part;
  plan: Plan;
}

/** Called with each fitting node, best first. Returns true to stop. */
export type Visitor = (candidate: Candidate) => boolean;

interface Entry {
  nodeClass: NodeClass;
  plan: Plan;
}

const compareEntries = (a: Entry, b: Entry): number => comparePlans(a.plan, b.plan);
const isAlive = ({ nodeClass }: Entry): boolean => nodeClass.nodes.length > 0;

/** The classes that one part fits, best first. A class never changes, so each is scored once for each epoch. */
export class Ranking {
  #heap = new TinyQueue<Entry>([], compareEntries);
  #position = -1;
  #epoch = -1;

  constructor(
    private readonly classes: NodeClasses,
    private readonly fitter: Fitter,
  ) {}

  get size(): number {
    return this.#heap.length;
  }

  visit(epoch: number, visitor: Visitor): void {
    this.#catchUp(epoch);
    const taken: Entry[] = [];
    for (let done = false; !done;) {
      const tied = this.#takeBest();
      taken.push(...tied);
      done = tied.length === 0 || this.#visitById(tied, visitor);
    }
    for (const entry of taken) this.#heap.push(entry);
  }

  #catchUp(epoch: number): void {
    const { classes } = this;
    if (epoch === this.#epoch && classes.canReplay(this.#position)) {
      for (let position = this.#position; position < classes.position; position++) {
        const nodeClass = classes.loggedAt(position);
        if (nodeClass.born === position && nodeClass.nodes.length > 0) this.#add(nodeClass);
      }
    } else {
      const keptUpTo = epoch === this.#epoch ? this.#position : -1;
      if (keptUpTo < 0) this.#heap = new TinyQueue<Entry>([], compareEntries);
      for (const nodeClass of classes.all()) if (nodeClass.born >= keptUpTo) this.#add(nodeClass);
    }
    if (this.#heap.length > 2 * classes.size + 16)
      this.#heap = new TinyQueue(this.#heap.data.filter(isAlive), compareEntries);
    [this.#position, this.#epoch] = [classes.position, epoch];
  }

  #add(nodeClass: NodeClass): void {
    const plan = this.fitter.plan(nodeClass.vacancy, nodeClass.labels);
    if (plan) this.#heap.push({ nodeClass, plan });
  }

  /** Removes the best living class, and any that tie with it. */
  #takeBest(): Entry[] {
    const tied: Entry[] = [];
    for (
      let top = this.#heap.peek();
      top && (!tied[0] || compareEntries(top, tied[0]) === 0);
      top = this.#heap.peek()
    ) {
      this.#heap.pop();
      if (isAlive(top)) tied.push(top);
    }
    return tied;
  }

  /** Merges the nodes of tied classes by id. */
  #visitById(tied: readonly Entry[], visitor: Visitor): boolean {
    const { part } = this.fitter;
    const cursors = tied.map(({ nodeClass: { nodes }, plan }) => ({ nodes, plan, index: nodes.length - 1 }));
    const order = new TinyQueue(cursors, (a, b) => compareText(a.nodes[a.index]!.id, b.nodes[b.index]!.id));
    for (let cursor = order.pop(); cursor; cursor = order.pop()) {
      if (visitor({ node: cursor.nodes[cursor.index]!, part, plan: cursor.plan })) return true;
      if (--cursor.index >= 0) order.push(cursor);
    }
    return false;
  }
}
