import { afterAll, beforeAll, onTestFinished } from 'vitest';
import { tempDir } from '../infra/helpers.js';
import { startCluster } from '../support/cluster.js';
import { startServers } from '../support/servers.js';
import { cliWith } from './berth.js';

/** One pair of servers for a test file. Returns the function that gives a test a cluster of its own, with its CLI. */
export function useClusters() {
  let servers;
  beforeAll(async () => void (servers = await startServers()));
  afterAll(() => servers?.stop());
  return async (nodes, settings = {}) => {
    const cluster = await startCluster({ servers, settings: { missedHeartbeats: 240, ...settings } });
    onTestFinished(() => cluster.stop());
    if (nodes.length > 0) await cluster.addNodes(nodes);
    const env = { ...cluster.env, BERTH_HOME: tempDir() };
    const as = (principal) => cliWith({ ...env, BERTH_PRINCIPAL: principal });
    return { cluster, admin: cluster.admin, berth: cliWith(env), as };
  };
}
