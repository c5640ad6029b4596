import { afterAll, beforeAll, onTestFinished } from 'vitest';
import { type ClusterOptions, startCluster } from '../support/cluster.js';
import { type Servers, startServers } from '../support/servers.js';

/** One pair of servers for the file. Returns the function that starts a cluster on them for the running test. */
export function useClusters() {
  let servers: Servers;
  beforeAll(async () => void (servers = await startServers()));
  afterAll(() => servers.stop());
  return async (options: ClusterOptions = {}) => {
    const cluster = await startCluster({ servers, ...options });
    onTestFinished(() => cluster.stop());
    return cluster;
  };
}

export async function collect<T>(items: AsyncIterable<T>, most = Infinity): Promise<T[]> {
  const all: T[] = [];
  for await (const item of items) if (all.push(item) >= most) break;
  return all;
}
