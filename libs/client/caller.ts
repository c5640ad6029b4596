import { setTimeout as sleep } from 'node:timers/promises';
import { type Bus, callVerb } from '../bus/index.js';
import {
  BerthError,
  type DocumentOf,
  type InputOf,
  type OutputOf,
  validate,
  type VerbName,
  verbNamed,
} from '../model/index.js';

export const DEFAULT_RETRY_MS = 15_000;

/** A frozen leader answers nothing, so the first attempts are short. Later ones allow for a long queue. */
const FIRST_TIMEOUT_MS = 1500;
const LONGEST_TIMEOUT_MS = 8000;
const LONGEST_PAUSE_MS = 400;
const SLOW_VERBS: readonly VerbName[] = ['usage', 'history', 'audit', 'drain', 'restate', 'rebuild-ledger'];
const SLOW_VERB_MS = 60_000;

export const isTransient = (error: unknown): boolean =>
  error instanceof BerthError && (error.code === 'unavailable' || error.code === 'overloaded');

export function parseInput<Name extends VerbName>(name: Name, document: DocumentOf<Name>): InputOf<Name> {
  return validate(verbNamed(name).takes.document, document);
}

/** Asks verbs, and asks again while the answer is `unavailable` or `overloaded`. */
export class Caller {
  constructor(
    readonly bus: Bus,
    readonly retryMs: number,
  ) {}

  async send<Name extends VerbName>(name: Name, input: InputOf<Name>, retryMs = this.retryMs): Promise<OutputOf<Name>> {
    const polls = name === 'events' || name === 'logs';
    const extraMs = SLOW_VERBS.includes(name) ? SLOW_VERB_MS : polls && 'waitMs' in input ? Number(input.waitMs) : 0;
    const deadline = performance.now() + retryMs;
    for (let attempt = 0, timeoutMs = retryMs > 0 ? FIRST_TIMEOUT_MS : LONGEST_TIMEOUT_MS; ; attempt++) {
      const started = performance.now();
      try {
        return await callVerb(this.bus, name, input, timeoutMs + extraMs);
      } catch (error) {
        if (!isTransient(error) || this.bus.closed || performance.now() >= deadline) throw error;
        const timedOut = performance.now() - started >= timeoutMs - 10;
        if (timedOut) timeoutMs = Math.min(LONGEST_TIMEOUT_MS, timeoutMs * 1.5);
        else await sleep(Math.min(LONGEST_PAUSE_MS, 25 * 2 ** attempt) * (0.5 + Math.random()));
      }
    }
  }
}
