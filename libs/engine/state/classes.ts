import { countWhile } from './by-id.js';
import type { KnownNode, Node } from './node.js';
import { type Vacancy, vacancyKey } from './vacancy.js';

const LOG_LENGTH = 1 << 14;
const WATCHED_LABELS = 256;

/** Nodes that no request could tell apart, but by name. Once empty it is never used again, and only `nodes` and `since` may be read. */
export interface NodeClass {
  readonly key: string;
  readonly vacancy: Vacancy;
  /** Those of its first node. Only the watched ones are the same for all. */
  readonly labels: Record<string, string>;
  /** By falling id, so that the next to be chosen is the cheapest to remove. */
  readonly nodes: KnownNode[];
  /** The position in the log at which it last gained a node with a lower id than all its others, as its first has. */
  since: number;
}

/**
 * Groups the fleet into classes, and logs each class that gains or loses a node. A search reads the log from where it
 * last stopped, so its cost follows what has changed and not the size of the fleet.
 */
export class NodeClasses {
  readonly #classes = new Map<string, NodeClass>();
  readonly #classOf = new Map<Node, NodeClass>();
  readonly #stale = new Set<Node>();
  readonly #log: NodeClass[] = [];
  #position = 0;
  /** A label splits classes only once a request has asked about it: most nodes have some label of their own. */
  #watched: string[] = [];
  /** Rises when the watched labels change, which makes every earlier search wrong. */
  generation = 0;

  constructor(private readonly measure: (node: KnownNode) => Vacancy) {}

  get size(): number {
    return this.#classes.size;
  }

  get position(): number {
    return this.#position;
  }

  all(): Iterable<NodeClass> {
    return this.#classes.values();
  }

  classOf(node: KnownNode): NodeClass | undefined {
    return this.#classOf.get(node);
  }

  /** The work is put off until a search needs it. */
  touch(node: Node): void {
    if (node.record) return void this.#stale.add(node);
    this.#stale.delete(node);
    this.#leave(node);
  }

  watch(keys: readonly string[]): void {
    if (keys.every((key) => this.#watched.includes(key))) return;
    const kept = this.#watched.length + keys.length > WATCHED_LABELS ? [] : this.#watched;
    this.#watched = [...new Set([...kept, ...keys])];
    for (const node of this.#classOf.keys()) this.#stale.add(node);
    this.#classOf.clear();
    this.#classes.clear();
    this.generation++;
  }

  refresh(): void {
    if (this.#stale.size === 0) return;
    for (const node of this.#stale) this.#place(node as KnownNode);
    this.#stale.clear();
  }

  /** Whether reading the log from `position` is possible, and cheaper than looking at every class. */
  canReplay(position: number): boolean {
    return position >= 0 && this.#position - position <= Math.min(LOG_LENGTH, 8 * this.size + 64);
  }

  loggedAt(position: number): NodeClass {
    return this.#log[position % LOG_LENGTH]!;
  }

  #place(node: KnownNode): void {
    const vacancy = this.measure(node);
    const { labels } = node.record.spec;
    const values = this.#watched.length > 0 ? JSON.stringify(this.#watched.map((key) => labels[key])) : '';
    const key = vacancyKey(vacancy) + values;
    if (this.#classOf.get(node)?.key === key) return;
    this.#leave(node);
    let nodeClass = this.#classes.get(key);
    if (!nodeClass) this.#classes.set(key, (nodeClass = { key, vacancy, labels, nodes: [], since: 0 }));
    const index = rank(nodeClass.nodes, node);
    if (index === nodeClass.nodes.length) nodeClass.since = this.#position;
    nodeClass.nodes.splice(index, 0, node);
    this.#classOf.set(node, nodeClass);
    this.#record(nodeClass);
  }

  #leave(node: Node): void {
    const nodeClass = this.#classOf.get(node);
    if (!nodeClass) return;
    nodeClass.nodes.splice(rank(nodeClass.nodes, node), 1);
    if (nodeClass.nodes.length === 0) {
      this.#classes.delete(nodeClass.key);
      // The log and the searches of rare shapes go on pointing at it, and would keep all of this alive.
      Object.assign(nodeClass, { key: '', vacancy: undefined, labels: undefined });
    }
    this.#classOf.delete(node);
    this.#record(nodeClass);
  }

  #record(nodeClass: NodeClass): void {
    this.#log[this.#position++ % LOG_LENGTH] = nodeClass;
  }
}

/** How many of `nodes`, which are in falling order, have a higher id. */
const rank = (nodes: readonly Node[], { id }: Node): number => countWhile(nodes, (node) => node.id > id);
