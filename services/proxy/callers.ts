import bcrypt from 'bcryptjs';
import { proveToken, type TokenServer } from '../../libs/bus/index.js';
import { ADMIN, BerthError, hasExpired, mayActAs, parseToken, type Principal } from '../../libs/model/index.js';
import { Turns } from '../../libs/runtime/turns.js';
import type { Directory } from './directory.js';

/** The admin's token can be replaced, and only NATS knows it. */
const ADMIN_PROOF_MS = 5000;
const CHECK_WAIT_MS = 10_000;

interface Proof {
  /** The token was right while its principal had this hash. */
  passwordHash: string;
  atMs: number;
}

const wrongToken = (): BerthError => new BerthError('unauthenticated', 'This token is wrong, or it was revoked.');

/** Finds out who a token belongs to. It needs no allocator, and once it knows a token it needs no server at all. */
export class Callers {
  /** Only right tokens are kept, so there is at most one for each principal. */
  readonly #proofs = new Map<string, Proof>();
  /** A check takes a millisecond or two, so a flood of wrong tokens from one address delays no one else. */
  readonly #checks = new Turns({ inAll: 4, each: 1, waitMs: CHECK_WAIT_MS });

  constructor(
    private readonly directory: Directory,
    private readonly server: TokenServer & { cluster: string },
  ) {}

  /** `address` is where the caller connects from. */
  async identify(token: string, address: string): Promise<Principal> {
    const principal = this.#known(token) ?? (await this.#checks.take(address, () => this.#check(token)));
    // The allocator revokes a token that has expired, but it may be down.
    if (hasExpired(principal, Date.now())) throw wrongToken();
    if (mayActAs(principal, 'client')) return principal;
    const problem = `Using a deployment needs the client role, and ${principal.name} has the ${principal.role} role.`;
    throw new BerthError('forbidden', problem);
  }

  #known(token: string): Principal | undefined {
    const proof = this.#proofs.get(token);
    const principal = proof && this.directory.principal(parseToken(token).principal);
    if (!proof || principal?.passwordHash !== proof.passwordHash) return undefined;
    const isOld = principal.name === ADMIN && performance.now() - proof.atMs > ADMIN_PROOF_MS;
    return isOld ? undefined : principal;
  }

  /** While NATS is down, its last word on a token stands. */
  async #logIn(token: string): Promise<void> {
    try {
      await (await proveToken(this.server, token)).close();
    } catch (error) {
      const isOutage = error instanceof BerthError && error.code === 'unavailable';
      if (isOutage && this.#proofs.has(token)) return;
      this.#proofs.delete(token);
      throw error;
    }
  }

  async #check(token: string): Promise<Principal> {
    // An earlier request with the same token may have had its turn meanwhile.
    const known = this.#known(token);
    if (known) return known;
    const { cluster, principal: name } = parseToken(token);
    if (!this.directory.isLoaded) throw new BerthError('unavailable', 'The proxy has not read the tokens yet.');
    const principal = cluster === this.server.cluster ? this.directory.principal(name) : undefined;
    if (!principal) throw wrongToken();
    const { passwordHash } = principal;
    if (name === ADMIN) await this.#logIn(token);
    else if (!passwordHash || bcrypt.truncates(token) || !(await bcrypt.compare(token, passwordHash)))
      throw wrongToken();
    for (const other of this.#proofs.keys()) if (parseToken(other).principal === name) this.#proofs.delete(other);
    this.#proofs.set(token, { passwordHash, atMs: performance.now() });
    return principal;
  }
}
