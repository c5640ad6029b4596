import pRetry from 'p-retry';
import { z } from 'zod';
import { type Bus, callVerb } from '../bus/index.js';
import {
  BerthError,
  type DocumentOf,
  type InputOf,
  type OutputOf,
  validate,
  type VerbName,
  verbNamed,
  type ViewOf,
} from '../model/index.js';

export const DEFAULT_RETRY_MS = 15_000;
/** With so little time a call is tried once, and its request is still sent again after a silence. */
export const ONE_TRY_MS = 1;
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

const SHORTEST_TIMEOUT_MS = 1500;
const SHORTEST_PAUSE_MS = 16;
const LONGEST_PAUSE_MS = 200;
const SLOW_VERB_MS = 60_000;
/** A refusal of these verbs does not use up their key. */
const KEYED_VERBS: readonly VerbName[] = ['reserve', 'submit-job', 'extend'];

export const isTransient = (error: unknown): boolean =>
  error instanceof BerthError && (error.code === 'unavailable' || error.code === 'overloaded');

const schemas = new Map<VerbName, z.ZodType>();

export function parseInput<Name extends VerbName>(name: Name, document: DocumentOf<Name>): InputOf<Name> {
  const { document: plain } = verbNamed(name).takes;
  // Compiling a schema takes milliseconds, which only a program that asks again gets back.
  if (schemas.get(name) === plain && !z.config().jitless) schemas.set(name, z.compile(plain));
  if (!schemas.has(name)) schemas.set(name, plain);
  return validate(schemas.get(name) as typeof plain, document);
}

/** Asks verbs, and asks again while the answer is `unavailable` or `overloaded`. */
export class Caller {
  constructor(
    readonly bus: Bus,
    readonly retryMs: number,
  ) {}

  /** Whether a call that failed with `error` may succeed later on this connection. */
  mayRecoverFrom(error: unknown): boolean {
    return isTransient(error) && !this.bus.closed;
  }

  send<Name extends VerbName>(name: Name, input: InputOf<Name>, retryMs = this.retryMs): Promise<OutputOf<Name>> {
    const deadline = retryMs > 0 ? performance.now() + retryMs : undefined;
    return this.#repeat(() => this.#try(name, input, deadline), retryMs);
  }

  /** Works like `send`, with a document for the input and a view for the output. */
  async ask<Name extends VerbName>(name: Name, document: DocumentOf<Name>): Promise<ViewOf<Name>> {
    return verbNamed(name).gives.present(await this.send(name, parseInput(name, document)));
  }

  /** Sends a verb that must not be carried out twice. Before each further copy, `done` may find the first one's outcome. */
  sendUnlessDone<Name extends VerbName>(
    name: Name,
    input: InputOf<Name>,
    done: () => Promise<OutputOf<Name> | undefined>,
  ): Promise<OutputOf<Name>> {
    const timeoutMs = this.retryMs > 0 ? 2 * SHORTEST_TIMEOUT_MS : DEFAULT_RETRY_MS;
    return this.#repeat(async (attempt) => {
      const outcome = attempt > 1 ? await done() : undefined;
      return outcome ?? callVerb(this.bus, name, input, timeoutMs);
    }, this.retryMs);
  }

  /** Nearly every call succeeds at once, and then pays nothing for the means to try again. */
  #repeat<T>(work: (attempt: number) => Promise<T>, retryMs: number): Promise<T> {
    const startedAt = performance.now();
    const first = work(1);
    return first.catch(() => {
      const leftMs = retryMs - (performance.now() - startedAt);
      return this.#goOn((attempt) => (attempt === 1 ? first : work(attempt)), leftMs);
    });
  }

  #goOn<T>(work: (attempt: number) => Promise<T>, retryMs: number): Promise<T> {
    return pRetry(work, {
      retries: Infinity,
      minTimeout: SHORTEST_PAUSE_MS,
      maxTimeout: LONGEST_PAUSE_MS,
      randomize: true,
      maxRetryTime: retryMs > 0 ? retryMs : 0,
      shouldRetry: ({ error }) => this.mayRecoverFrom(error),
    });
  }

  /** Until `deadline`, a request that meets silence is sent again. Without a deadline it is sent once. */
  async #try<Name extends VerbName>(name: Name, input: InputOf<Name>, deadline?: number): Promise<OutputOf<Name>> {
    const delayMs = expectedDelayMs(name, input);
    // Silence from a verb that takes its time is no sign of a lost request.
    if (delayMs > 0) return callVerb(this.bus, name, input, delayMs + 2 * SHORTEST_TIMEOUT_MS);
    if (deadline === undefined) return callVerb(this.bus, name, input, DEFAULT_RETRY_MS);
    const timeoutMs = (): number => Math.max(SHORTEST_TIMEOUT_MS, deadline - performance.now());
    let wasResent = false;
    try {
      return await callVerb(this.bus, name, input, timeoutMs(), () => (wasResent = true));
    } catch (error) {
      if (!wasResent || !KEYED_VERBS.includes(name) || isTransient(error)) throw error;
      // A later copy may be granted although the first was refused. One more, sent once, is decided after them all.
      return callVerb(this.bus, name, input, timeoutMs());
    }
  }
}

function expectedDelayMs(name: VerbName, input: object): number {
  const { delay } = verbNamed(name);
  if (delay === 'slow') return SLOW_VERB_MS;
  return delay === 'poll' && 'waitMs' in input ? Number(input.waitMs) : 0;
}
