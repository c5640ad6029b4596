import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Engine } from '../../libs/engine/index.js';
import type { Term } from '../../libs/runtime/index.js';
import { recallEnded } from '../../libs/store/index.js';
import type { Committer } from './committer.js';
import { Inbox, type Job, type Step } from './inbox.js';

const BATCH_JOBS = 256;
/** A batch of slow jobs is cut short, so that the lease can be renewed between batches. */
const BATCH_MS = 100;

/**
 * The allocator's one loop: take what has arrived, decide it in memory, commit it once, and only then speak. The engine
 * changes nowhere else, so what it holds after a commit is exactly what is stored.
 */
export class Batcher {
  /** Releases, renewals, agents and time. It goes first, and has a bound of its own. */
  readonly urgent: Inbox;
  readonly ordinary: Inbox;
  #leftOver: Step[] = [];
  #running = false;

  constructor(
    private readonly term: Term,
    private readonly engine: Engine,
    private readonly committer: Committer,
  ) {
    this.urgent = new Inbox(Math.max(term.settings.maxInbound, 100_000));
    this.ordinary = new Inbox(term.settings.maxInbound);
  }

  /** Returns false if the inbox is full. */
  offer(inbox: Inbox, job: Job): boolean {
    if (inbox.isFull) return false;
    this.#push(inbox, job);
    return true;
  }

  /** For the allocator's own work, which waits for each step before it offers another. Resolves once it is stored. */
  run(decide: Step['decide']): Promise<void> {
    return new Promise((resolve) => {
      const step: Step = {
        decide: (nowMs) => {
          const after = decide(nowMs);
          return (seq) => (after?.(seq), resolve());
        },
      };
      this.#push(this.urgent, { bytes: 0, read: () => step });
    });
  }

  #push(inbox: Inbox, job: Job): void {
    inbox.push(job);
    if (this.#running) return;
    this.#running = true;
    this.term.guard(this.#drain());
  }

  async #drain(): Promise<void> {
    // The rest of what came in the same read from the socket joins this batch.
    await nextTurn();
    while (this.term.active && this.urgent.size + this.ordinary.size + this.#leftOver.length > 0) await this.#batch();
    this.#running = false;
  }

  async #batch(): Promise<void> {
    const steps = this.#take();
    const { engine } = this;
    const unknown = this.#toRecall(steps);
    if (unknown.length > 0)
      for (const record of await recallEnded(this.term.store, unknown)) engine.recallEnded(record);

    const nowMs = Date.now();
    const deadline = performance.now() + BATCH_MS;
    const afters = [];
    for (const step of steps) {
      afters.push(step.decide(nowMs));
      if (performance.now() > deadline) break;
    }
    this.#leftOver = steps.slice(afters.length);

    const seq = await this.committer.commit();
    engine.forgetEnded();
    for (const after of afters) after?.(seq);
  }

  #toRecall(steps: readonly Step[]): string[] {
    const names: string[] = [];
    const nowMs = performance.now();
    const consider = (name: string): void => {
      if (this.committer.endedKeys.mayHave(name, nowMs) && !this.engine.knows(name)) names.push(name);
    };
    for (const { recall } of steps) recall?.forEach(consider);
    return names;
  }

  #take(): Step[] {
    if (this.#leftOver.length > 0) return this.#leftOver;
    const urgent = this.urgent.take(Math.max(BATCH_JOBS - this.ordinary.size, BATCH_JOBS * 0.75));
    return [...urgent, ...this.ordinary.take(BATCH_JOBS - urgent.length)].flatMap((job) => job.read() ?? []);
  }
}
