// What the allocator must not say for certain while agents may still bring back what the store has lost.
import type { Engine } from '../../libs/engine/index.js';
import { canonicalJson, type Environment, failure, type Failure, openEnvironment } from '../../libs/model/index.js';

export interface Doubt {
  /** After a known loss, nodes that the store forgot may announce themselves until then. */
  untilMs: number;
  /** Any id that an earlier leader gave out and the store has lost lies between these. */
  idsAfter: string;
  idsBefore: string;
}

const hasLimits = ({ id, rules, free, perPrincipal }: Environment): boolean =>
  Boolean(free ?? perPrincipal) || canonicalJson(rules) !== canonicalJson(openEnvironment(id).rules);

const notYet = (): Failure =>
  failure('unavailable', 'The allocator is still asking agents what they hold. Try again in a moment.');

export class Recovery {
  constructor(
    private readonly engine: Engine,
    private readonly doubt: Doubt,
  ) {}

  /** `not_found` would make a holder stop its work, and a release would be lost. */
  refusalForId(id: string, nowMs: number): Failure | undefined {
    const { untilMs, idsAfter, idsBefore } = this.doubt;
    if (id >= idsBefore || id.length !== idsBefore.length || this.engine.knows(id)) return undefined;
    return nowMs < untilMs || (id > idsAfter && this.#awaitsAgents()) ? notYet() : undefined;
  }

  /** A node is safe once its own agent has answered, but a quota only once all have. */
  refusalForEnvironment(id: string, nowMs: number): Failure | undefined {
    if (nowMs >= this.doubt.untilMs) return undefined;
    return this.engine.config.environments.some((one) => one.id === id && hasLimits(one)) ? notYet() : undefined;
  }

  #awaitsAgents(): boolean {
    for (const { synced, record } of this.engine.knownNodes())
      if (!synced && record.liveness !== 'offline') return true;
    return false;
  }
}
