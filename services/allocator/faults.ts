import { createHash } from 'node:crypto';
import type { Counter } from 'prom-client';
import type { Clock } from '../../libs/clock/index.js';
import { EngineFault } from '../../libs/engine/index.js';
import { failure, type Failure, idFrom } from '../../libs/model/index.js';
import {
  clockOf,
  counter,
  internalFailure,
  type Log,
  logFault,
  type ServiceContext,
  type Term,
} from '../../libs/runtime/index.js';
import type { Task } from './inbox.js';

const MINUTE_MS = 60_000;
/** How long a waiter, timer or node stays set aside before it gets another try. */
const SET_ASIDE_MS = 15 * MINUTE_MS;
/** How long a subject's messages are refused after the first, second and later terms that they ended. */
const PAUSES_MS = [0, 2000, 10_000, MINUTE_MS, SET_ASIDE_MS];
const FORGET_MS = 60 * MINUTE_MS;
const ISOLATE_MS = MINUTE_MS;

/** The faults of one subject or one suspect. */
interface Offences {
  count: number;
  lastAt: number;
  barredUntil: number;
  /** The digests of the messages that caused them. */
  messages: Set<string>;
}

const digestOf = ({ data }: Task): string => createHash('sha256').update(data).digest('base64');

/** Counts one more fault for `name`, and forgets those that are long past. */
function addOffence(all: Map<string, Offences>, name: string, now: number): Offences {
  for (const [other, { lastAt }] of all) if (now - lastAt > FORGET_MS) all.delete(other);
  const offences = all.get(name) ?? { count: 0, lastAt: now, barredUntil: 0, messages: new Set() };
  offences.count++;
  offences.lastAt = now;
  all.set(name, offences);
  return offences;
}

/** Remembers what has made the engine throw. It outlasts terms, so that no cause can end one term after another. */
export class Faults {
  readonly #bySubject = new Map<string, Offences>();
  readonly #bySuspect = new Map<string, Offences>();
  readonly #clock: Clock;
  readonly #log: Log;
  readonly #total: Counter;
  #isolateUntil = 0;

  constructor(context: ServiceContext) {
    const { log, metrics } = context;
    this.#clock = clockOf(context);
    this.#log = log.child({ service: 'allocator' });
    this.#total = counter(metrics, 'berth_faults_total', 'Times that the allocator met a bug');
  }

  /** Logs a fault, and counts it against what the engine was working on. */
  record(error: unknown, during = 'work of the allocator'): void {
    this.#total.inc();
    if (!(error instanceof EngineFault)) return logFault(this.#log, error, during);
    logFault(this.#log, error.cause, `work on ${error.suspects[0]?.name}`);
    for (const { name, mostFaults } of error.suspects) {
      const offences = addOffence(this.#bySuspect, name, this.#clock.monotonicMs());
      if (offences.count < mostFaults) continue;
      offences.barredUntil = offences.lastAt + SET_ASIDE_MS;
      this.#log.error({ suspect: name }, 'Setting aside what keeps making the engine fail');
    }
  }

  /** Loads a term's engine, with the names of the suspects that it must leave alone. */
  async load<Loaded>(term: Term, load: (term: Term, setAside: Set<string>) => Promise<Loaded>): Promise<Loaded> {
    const barred = [...this.#bySuspect].filter(([, { barredUntil }]) => barredUntil > this.#clock.monotonicMs());
    if (barred.length > 0) {
      term.onEnd(term.clock.after(SET_ASIDE_MS, () => term.end(new Error('What was set aside gets another try.'))));
    }
    try {
      return await load(term, new Set(barred.map(([name]) => name)));
    } catch (error) {
      if (error instanceof EngineFault) this.record(error);
      throw error;
    }
  }

  /** A task is not the cause if the engine failed at a reservation that was there before it, when the counter was lower. */
  isCause(error: unknown, counterBefore: number): boolean {
    const id = error instanceof EngineFault ? error.reservationId : undefined;
    return id === undefined || id > idFrom(counterBefore);
  }

  /** The task has ended a term. It will not be tried again, and others on its subject must wait a growing time. */
  blame(task: Task): void {
    const offences = addOffence(this.#bySubject, task.subject, this.#clock.monotonicMs());
    offences.barredUntil = offences.lastAt + PAUSES_MS[Math.min(offences.count, PAUSES_MS.length) - 1]!;
    // The allocator's own work has no message to be told apart by.
    if (task.data.length > 0) offences.messages.add(digestOf(task));
  }

  refusalOf(task: Task): Failure | undefined {
    const offences = this.#bySubject.get(task.subject);
    if (!offences || this.#clock.monotonicMs() - offences.lastAt > FORGET_MS) return undefined;
    if (offences.messages.has(digestOf(task))) return internalFailure();
    const seconds = Math.ceil((offences.barredUntil - this.#clock.monotonicMs()) / 1000);
    if (seconds <= 0) return undefined;
    return failure('overloaded', `Requests like this one have made the allocator fail. Try again in ${seconds}s.`);
  }

  /** A commit of several tasks threw. For a while each task gets a commit of its own, which shows the cause. */
  isolate(): void {
    this.#isolateUntil = this.#clock.monotonicMs() + ISOLATE_MS;
  }

  get isIsolating(): boolean {
    return this.#clock.monotonicMs() < this.#isolateUntil;
  }
}
