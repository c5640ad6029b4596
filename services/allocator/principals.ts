import type { Engine } from '../../libs/engine/index.js';
import {
  BUILT_IN_PRINCIPALS,
  compareText,
  didYouMean,
  failure,
  type Failure,
  hasExpired,
  isFailure,
  LIMITS,
  type Principal,
  type Rights,
} from '../../libs/model/index.js';

/** A principal may send this many seconds' worth of requests at once. */
const BURST_SECONDS = 2;

const PAST_EXPIRY = failure('invalid', 'The token would have expired already. Give a time that is still to come.');

export const withoutSecret = (principal: Principal): Principal => ({ ...principal, passwordHash: '' });

/** Knows who has a token, and how fast each may ask. */
export class Principals {
  changed = false;
  readonly #stored: Map<string, Principal>;
  readonly #allowances = new Map<string, { left: number; atMs: number }>();

  constructor(
    stored: readonly Principal[],
    private readonly defaultRate: number,
    private readonly engine: Pick<Engine, 'followTokens' | 'reviewRights' | 'revoke'>,
  ) {
    this.#stored = new Map(stored.map((principal) => [principal.name, principal]));
    engine.followTokens((name) => this.get(name));
  }

  get stored(): Principal[] {
    return [...this.#stored.values()];
  }

  get(name: string): Principal | undefined {
    return BUILT_IN_PRINCIPALS.get(name) ?? this.#stored.get(name);
  }

  list(cursor: string): [string, Principal][] {
    const after = this.stored.filter(({ name }) => name > cursor).sort((a, b) => compareText(a.name, b.name));
    return after.map((principal) => [principal.name, withoutSecret(principal)]);
  }

  add(principal: Principal, nowMs: number): Principal | Failure {
    const { name, role, passwordHash } = principal;
    const existing = this.get(name);
    // The same hash means the same request, sent again.
    if (existing?.passwordHash === passwordHash) return withoutSecret(existing);
    if (BUILT_IN_PRINCIPALS.has(name)) return failure('conflict', `The name ${name} is Berth's own. Choose another.`);
    if (existing) return failure('conflict', `${name} has a token already. Revoke it first, or choose another name.`);
    if (this.#stored.size >= LIMITS.principals)
      return failure('conflict', `A cluster has at most ${LIMITS.principals} tokens.`);
    if (hasExpired(principal, nowMs)) return PAST_EXPIRY;
    const added = { ...principal, exec: principal.exec || role === 'admin', createdMs: nowMs };
    this.#stored.set(name, added);
    this.changed = true;
    return withoutSecret(added);
  }

  #findStored(name: string, action: 'changed' | 'revoked'): Principal | Failure {
    if (BUILT_IN_PRINCIPALS.has(name)) return failure('conflict', `${name} is built in, and cannot be ${action}.`);
    const principal = this.#stored.get(name);
    return (
      principal ?? failure('not_found', `There is no token ${name}${didYouMean(name, [...this.#stored.keys()]) || '.'}`)
    );
  }

  /** Gives a token other rights. What it has been granted goes on, and its waiters are held to the new rights. */
  update(rights: Rights, nowMs: number): Principal | Failure {
    const { name, role, exec } = rights;
    const before = this.#findStored(name, 'changed');
    if (isFailure(before)) return before;
    if ((role === 'agent') !== (before.role === 'agent'))
      return failure('conflict', 'A token cannot change to or from the role agent. Create another.');
    if (hasExpired(rights, nowMs)) return PAST_EXPIRY;
    const { createdMs, passwordHash } = before;
    const updated = { ...rights, exec: exec || role === 'admin', createdMs, passwordHash };
    this.#stored.set(name, updated);
    this.changed = true;
    this.engine.reviewRights(name, nowMs);
    return withoutSecret(updated);
  }

  /** Names the tokens that are due to be revoked. */
  expired(nowMs: number): string[] {
    return this.stored.filter((principal) => hasExpired(principal, nowMs)).map(({ name }) => name);
  }

  /** Revokes a token. Its principal's waiters end with it. */
  remove(name: string, nowMs: number): Principal | Failure {
    const principal = this.#findStored(name, 'revoked');
    if (isFailure(principal)) return principal;
    this.#stored.delete(name);
    this.#allowances.delete(name);
    this.changed = true;
    this.engine.revoke(name, nowMs);
    return withoutSecret(principal);
  }

  /** Counts a request. Returns the principal's rate if this one is over it. */
  overRate({ name, requestsPerSecond }: Principal, nowMs: number): number | undefined {
    const rate = requestsPerSecond || this.defaultRate;
    const allowance = this.#allowances.get(name) ?? { left: Infinity, atMs: nowMs };
    allowance.left = Math.min(BURST_SECONDS * rate, allowance.left + ((nowMs - allowance.atMs) * rate) / 1000);
    allowance.atMs = nowMs;
    this.#allowances.set(name, allowance);
    if (allowance.left < 1) return rate;
    allowance.left--;
    return undefined;
  }
}
