// How long a cluster with many live reservations grants nothing after its allocator is killed.
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from '../../libs/client/index.js';
import { costOf, Sandbox } from './processes.js';
import { IN_FLIGHT } from './speed.js';
import { startBareServers, startFleet } from './stack.js';
import { inFlight, type Machine, secondsOf } from './workload.js';

const STANDBY_START_MS = 3000;

export function measureTakeover(
  machines: Machine[],
  reservations: number,
): Promise<{ seconds: number; leaderRssMib: number }> {
  return Sandbox.use(async (sandbox) => {
    const { natsUrl, variables } = await startBareServers(sandbox);
    const [leader] = ['allocator', 'registry', 'ledger'].map((service) => sandbox.berth([service], variables));
    const berth = await connect({ natsUrl, home: sandbox.dir, retryMs: 60_000 });
    sandbox.onClose(() => berth.close());
    await startFleet(sandbox, berth, machines, variables);
    const small = { resources: { cpu: 1, ram: '1GiB' }, strategy: 'spread' } as const;
    await inFlight(Array.from({ length: reservations }), 4 * IN_FLIGHT, () => berth.reserve(small));
    await berth.usage();
    const standby = sandbox.berth(['allocator'], variables);
    await sleep(STANDBY_START_MS);

    leader?.kill('SIGKILL');
    const seconds = await secondsOf(() => berth.reserve(small));
    const { ok, environments } = await berth.call('audit', {});
    if (!ok || environments[0]?.running !== reservations + 1)
      throw new Error('The new leader does not have every reservation.');
    return { seconds, leaderRssMib: costOf(standby.pid).rssMib };
  });
}
