import { startGroup, startLocalNats, startLocalRedis, type TestServer } from './local-server.js';

export type { TestServer };

export interface Servers {
  natsUrl: string;
  redisUrl: string;
  nats: TestServer;
  redis: TestServer;
  stop(): Promise<void>;
}

export function usesContainers(): boolean {
  const kind = process.env.BERTH_TEST_SERVERS || 'local';
  if (kind !== 'local' && kind !== 'containers') {
    throw new Error(`BERTH_TEST_SERVERS is "${kind}". Use "local" or "containers".`);
  }
  return kind === 'containers';
}

/** An empty NATS with JetStream and an empty Redis, without authentication, on free loopback ports. */
export async function startServers(): Promise<Servers> {
  const containers = usesContainers() ? await import('./container-server.js') : undefined;
  return startGroup(async (keep) => {
    const nats = keep(await (containers?.startNatsContainer ?? startLocalNats)());
    const redis = keep(await (containers?.startRedisContainer ?? startLocalRedis)());
    return { natsUrl: nats.url, redisUrl: redis.url, nats, redis };
  });
}
