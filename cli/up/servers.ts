// NATS and Redis: the user's own where a URL is given, and otherwise private ones.
import { type NatsServer, startNatsServer } from '../../infra/nats-server.js';
import { isLoopback, LOOPBACK } from '../../infra/ports.js';
import { startRedisServer } from '../../infra/redis-server.js';
import type { PrivateServer } from '../../infra/supervisor.js';
import { Bus } from '../../libs/bus/index.js';
import { BerthError } from '../../libs/model/index.js';
import type { Log } from '../../libs/runtime/log.js';
import { durabilityWarnings, Store } from '../../libs/store/index.js';
import type { ServerOptions } from './config.js';
import type { ClusterHome } from './home.js';
import { choosePort, type Network } from './network.js';
import type { Teardown } from './teardown.js';
import { Users } from './users.js';

/** How a service reaches its cluster. */
export interface Access {
  cluster: string;
  natsUrl: string;
  redisUrl: string;
  token?: string;
  ca?: string;
}

export interface Servers {
  access: Access;
  nats?: NatsServer;
  redis?: PrivateServer;
  users: Users;
  /** The service principal's connections. */
  bus: Bus;
  store: Store;
  warnings: string[];
}

export interface ServerPlan {
  home: ClusterHome;
  options: ServerOptions;
  network: Network;
  natsPort: number;
  log: Log;
}

export async function startServers(plan: ServerPlan, teardown: Teardown): Promise<Servers> {
  const { home, options, network, log } = plan;
  const { cluster } = home;
  const { ca, host, certificate: tls } = network;
  const redis = options.redisUrl ? undefined : teardown.keep(await startRedis(plan));
  const redisUrl = redis?.url ?? options.redisUrl!;
  const store = teardown.keep(await Store.connect({ redisUrl, cluster, ca }));

  const users = new Users(home, store);
  const nats = options.natsUrl
    ? undefined
    : teardown.keep(
        await startNatsServer({
          dir: home.path('nats'),
          host,
          port: plan.natsPort,
          users: await users.first(),
          tls,
          log,
        }),
      );
  const natsUrl = nats?.url ?? options.natsUrl!;
  const access = { cluster, natsUrl, redisUrl, ca, token: home.secrets().tokens.service };
  const bus = teardown.keep(await connectService(access));
  if (nats) teardown.add(users.follow(nats, bus, log));
  if (!bus.checksTokens && !isLoopback(host)) {
    throw new BerthError('invalid', `${OPEN_NATS} So Berth will not serve HTTP on ${host}. ${AUTHORIZE}`);
  }
  const warnings = [...(redis ? [] : await durabilityWarnings(store)), ...natsWarnings(bus)];
  return { access, nats, redis, users, bus, store, warnings };
}

async function startRedis({ home, options, log }: ServerPlan): Promise<PrivateServer> {
  const port = await choosePort(LOOPBACK, 0, home.lastRun()?.ports.redis, '');
  const password = home.secrets().redisPassword;
  return startRedisServer({ dir: home.path('redis'), port, password, maxMemoryBytes: options.redisMaxMemory, log });
}

const OPEN_NATS = 'This NATS server checks no tokens: anyone who can reach it, or the gateway, is an admin.';
const AUTHORIZE = 'Put the output of `berth token authorization` in its configuration.';

export const natsWarnings = (bus: Bus): string[] => (bus.checksTokens ? [] : [`${OPEN_NATS} ${AUTHORIZE}`]);

/** Fails at once if NATS is not there; from then on the connection outlasts anything. */
export async function connectService(access: Access): Promise<Bus> {
  const probe = await Bus.connect(access).catch((error: unknown) => {
    if (!(error instanceof BerthError) || error.code !== 'unauthenticated') throw error;
    const advice = `${AUTHORIZE} Or give a user and password in the URL.`;
    throw new BerthError('unauthenticated', `NATS refused the login of Berth's services. ${advice}`);
  });
  await probe.close();
  return Bus.connect({ ...access, patient: true });
}
