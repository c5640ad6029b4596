import { Redis } from 'ioredis';

/** Runs one command on a connection of its own, with no retry. */
export async function redisCommand(url: string, name: string, ...args: (string | number)[]): Promise<unknown> {
  const redis = new Redis(url, {
    protocol: 2,
    lazyConnect: true,
    enableReadyCheck: false,
    retryStrategy: () => null,
    commandTimeout: 20_000,
  });
  // The same error rejects the call below.
  redis.on('error', () => undefined);
  try {
    await redis.connect();
    return await redis.call(name, ...args);
  } finally {
    redis.disconnect();
  }
}
