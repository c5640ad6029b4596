// Keeps the private NATS server's users equal to the built-in and the stored principals.
import pLimit from 'p-limit';
import { type Bus, principalIn } from '../../../libs/bus/index.js';
import {
  ADMIN,
  BUILT_IN_PRINCIPALS,
  type ClusterConfig,
  hasExpired,
  LOCAL_AGENT,
  messageOf,
  type Principal,
  SERVICE,
} from '../../../libs/model/index.js';
import type { Log } from '../../../libs/runtime/log.js';
import { loadAllocatorMeta, loadConfig, type RedisStore } from '../../../libs/store/index.js';
import type { ClusterHome, Secrets } from '../home/cluster-home.js';
import type { NatsServer } from '../private/nats-server.js';
import { hashPassword, type NatsUser } from './nats-users.js';
import { SYNC_VERB } from './sync.js';

const POLL_MS = 2000;

export function natsUsers(cluster: string, { tokens }: Secrets, stored: readonly Principal[]): NatsUser[] {
  return [
    { cluster, principal: ADMIN, role: 'admin', passwordHash: hashPassword(tokens.admin) },
    { cluster, principal: SERVICE, role: 'service', passwordHash: hashPassword(tokens.service) },
    { cluster, principal: LOCAL_AGENT, role: 'agent', passwordHash: hashPassword(tokens.local) },
    ...stored.map(({ name, role, passwordHash }) => ({ cluster, principal: name, role, passwordHash })),
  ];
}

export class Users {
  readonly #secrets: Secrets;
  #stored: Pick<ClusterConfig, 'principals' | 'version'> = { principals: [], version: 0 };
  /** What `#read` gave for the users that the server has now. */
  #loaded = '';
  readonly #oneAtATime = pLimit(1);
  #next?: Promise<void>;
  /** This is called once the server has new users, among whom the admin may have a new token. */
  onReload = (): void => undefined;

  constructor(
    private readonly home: ClusterHome,
    private readonly store: RedisStore,
  ) {
    this.#secrets = home.secrets();
  }

  get adminToken(): string {
    return this.#secrets.tokens.admin;
  }

  /** Gives the users that the server starts with. */
  async load(): Promise<NatsUser[]> {
    this.#loaded = await this.#read();
    return natsUsers(this.home.cluster, this.#secrets, this.#stored.principals);
  }

  /** Reloads the server whenever the users change, and returns the function that stops this. */
  follow(server: NatsServer, bus: Bus, log: Log): () => void {
    let lastProblem = '';
    const sync = (): Promise<string> =>
      this.#sync(server).then(
        () => (lastProblem = ''),
        (error: unknown) => {
          const problem = messageOf(error);
          if (problem !== lastProblem && this.store.ready) log.warn({ problem }, 'Cannot update the users of NATS');
          return (lastProblem = problem);
        },
      );
    const timer = setInterval(() => void sync(), POLL_MS);
    const stops = [
      () => clearInterval(timer),
      bus.subscribe(bus.subjects.internal('principals'), () => void sync()),
      bus.subscribe(bus.subjects.api('*', SYNC_VERB), ({ subject, reply }) => {
        const principal = principalIn(subject);
        const isAdmin =
          BUILT_IN_PRINCIPALS.get(principal)?.role === 'admin' ||
          this.#stored.principals.some(({ name, role }) => name === principal && role === 'admin');
        if (!isAdmin || !bus.mayReplyTo(principal, reply)) return;
        void sync().then((problem) => bus.publish(reply, Buffer.from(problem)));
      }),
    ];
    return () => stops.forEach((stop) => stop());
  }

  /** All who ask while one reload runs share the next. */
  #sync(server: NatsServer): Promise<void> {
    this.#next ??= this.#oneAtATime(async () => {
      this.#next = undefined;
      const wanted = await this.#read();
      if (wanted === this.#loaded) return;
      await server.setUsers(natsUsers(this.home.cluster, this.#secrets, this.#stored.principals));
      this.#loaded = wanted;
      this.onReload();
    });
    return this.#next;
  }

  /** Gives a text that changes when the users do. An emptied Redis revokes no one: the allocator refills it. */
  async #read(): Promise<string> {
    if ((await loadAllocatorMeta(this.store)).configVersion !== this.#stored.version) {
      const config = await loadConfig(this.store);
      if (config) this.#stored = config;
    }
    // The allocator revokes a token that has expired, but it may be down.
    const principals = this.#stored.principals.filter((principal) => !hasExpired(principal, Date.now()));
    this.#stored = { version: this.#stored.version, principals };
    const admin = this.home.readSecrets()?.tokens.admin ?? this.adminToken;
    this.#secrets.tokens.admin = admin;
    const stored = this.#stored.principals.map(({ name, role, passwordHash }) => `${name} ${role} ${passwordHash}`);
    return [admin, ...stored].join();
  }
}
