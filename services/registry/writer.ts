import type { Term } from '../../libs/runtime/index.js';
import { deleteNode, markChanged, putNode } from '../../libs/store/index.js';
import type { Roster } from './roster.js';

const ROUTINE_MS = 1000;
const LINGER_MS = 5;

/** Stores the roster's changes in batches, and tells the allocator and the relay when there is something for them. */
export class Writer {
  readonly soon: () => void;
  #waiting: (() => void)[] = [];

  constructor(
    private readonly term: Term,
    private readonly roster: Roster,
    private lastChange: number,
  ) {
    this.soon = term.repeat(Math.min(ROUTINE_MS, term.settings.heartbeatMs), () => this.#commit(), LINGER_MS);
  }

  /** Resolves once everything that has changed so far is stored. */
  stored(): Promise<void> {
    this.soon();
    return new Promise((resolve) => this.#waiting.push(resolve));
  }

  async #commit(): Promise<void> {
    const { term } = this;
    const { records, decisive, events } = this.roster.takeChanges();
    const waiting = this.#waiting.splice(0);
    if (records.size + events.length + waiting.length === 0) return;
    const writes = term.fence.writes();
    for (const [id, record] of records) {
      if (record) putNode(writes, record);
      else deleteNode(writes, id);
    }
    for (const id of decisive) markChanged(writes, id, ++this.lastChange);
    await term.fence.commit(writes, events);
    if (decisive.size > 0) term.publish(term.bus.subjects.internal('nodes'));
    if (events.length > 0) term.publish(term.bus.subjects.internal('outbox'));
    for (const resolve of waiting) resolve();
  }
}
