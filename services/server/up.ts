// `berth up`: the servers, the services, the gateway, the proxy and an agent, all on this machine.
import path from 'node:path';
import { Registry } from 'prom-client';
import { DEFAULT_CLUSTER, EventStream } from '../../libs/bus/index.js';
import { Berth } from '../../libs/client/berth.js';
import { berthHome, type Context, withoutLogin } from '../../libs/client/context.js';
import { BerthError, type ReservationView } from '../../libs/model/index.js';
import { createLog, readSettings } from '../../libs/runtime/index.js';
import { isBeingRestored } from '../../libs/store/backup.js';
import { startGateway } from '../gateway/index.js';
import type { Config } from './config.js';
import { ClusterHome } from './home/cluster-home.js';
import { takeOverContext, writeContext } from './home/context-file.js';
import { diskPressure } from './home/disk.js';
import { lockHome } from './home/lock.js';
import { choosePorts, type Network, planNetwork, portOf, withHost } from './network/plan.js';
import { admitLocalNodes, type AgentPlan, startLocalNodes } from './parts/agents.js';
import { serveMetrics } from './parts/metrics.js';
import { runProxy } from './parts/proxy.js';
import { type Servers, startServers } from './parts/servers.js';
import { type RunningService, SERVICES, startService } from './parts/services.js';
import type { Shared } from './parts/shared.js';
import { type Control, runUntilStopped, withTeardown } from './teardown.js';

export interface UpOptions extends Control {
  demo?: boolean;
  /** Whether this machine is offered as a node. */
  agent: boolean;
  requireApproval?: boolean;
  onReady: (ready: Ready) => void;
}

export interface Ready {
  home: string;
  context: Context;
  warnings: string[];
  /** The first reservations of the demo, if this is one. */
  demoReservations?: ReservationView[];
}

type Urls = Required<Pick<Context, 'httpUrl' | 'proxyUrl'>>;

const DEMO_CLUSTER = 'demo';
const UNFINISHED_RESTORE = 'A restore of this cluster has not finished. Wait for it, or run `berth restore` again.';

/** Runs everything until the signal aborts, or a part fails for good. */
export async function up(config: Config, options: UpOptions): Promise<void> {
  const { signal, note } = options;
  const settings = readSettings(config.settings);
  if (options.requireApproval) settings.requireApproval = config.settings.requireApproval = true;
  const cluster = options.demo ? DEMO_CLUSTER : (config.server.cluster ?? DEFAULT_CLUSTER);
  const home = new ClusterHome(berthHome(config.home), cluster);
  const demo = options.demo ? await import('./demo/index.js') : undefined;
  const log = createLog('warn');
  const metrics = new Registry();

  await withTeardown(note, async (teardown) => {
    const shared = { home, config, log, note, metrics, teardown };
    teardown.add(lockHome(home.home));
    teardown.add(takeOverContext(home.home));
    const network = await planNetwork(shared);
    const { natsPort, httpPort } = await choosePorts(network.host, shared, options.demo);
    const servers = await startServers(network, natsPort, shared);
    const { access } = servers;
    if (await isBeingRestored(servers.store)) throw new BerthError('conflict', UNFINISHED_RESTORE);
    await serveMetrics(shared);

    const pressure = servers.nats || servers.redis ? diskPressure(home.dir, config.server.minFreeDisk) : undefined;
    // Three services making the streams at once would trip over each other. They meet any fault again, and report it.
    await EventStream.open(servers.bus, settings).catch(() => undefined);
    const services: RunningService[] = [];
    for (const name of SERVICES) services.push(await startService(name, { access, settings, pressure }, shared));
    const ready = (): boolean => services.every((running) => running.connected());
    const http = { host: network.host, port: httpPort, tls: network.certificate };
    const privateNats = servers.nats !== undefined;
    const gateway = teardown.keep(await startGateway({ ...http, ...access, privateNats, metrics, ready, log }));
    const proxyUrl = await runProxy({ access, network, privateNats, lastPort: home.lastRun()?.ports.proxy }, shared);
    const stateDir = path.join(home.home, 'agent');
    const plans: AgentPlan[] = options.agent ? [{ machine: config.node, stateDir }] : [];
    if (demo) plans.push({ simulated: demo.fleet(), simulateUse: true, simulateCommands: true, stateDir });
    const local = await startLocalNodes(plans, access, shared);

    /** This rejects if a step fails, and otherwise never settles. */
    const becomeReady = async (): Promise<never> => {
      await Promise.all(services.map((running) => running.served(signal)));
      const berth = new Berth(servers.bus);
      const { environments } = config;
      const applied = environments.length > 0 ? await berth.call('apply', { environments }) : undefined;
      for (const nodes of local) await admitLocalNodes(berth, nodes, signal);
      const demoReservations = await demo?.start(berth, access, shared);
      signal.throwIfAborted();
      const context = publishContext(servers, network, { httpUrl: gateway.url, proxyUrl }, shared);
      const warnings = [...servers.warnings, ...(applied?.warnings ?? [])];
      options.onReady({ home: home.home, context, warnings, demoReservations });
      return new Promise(() => undefined);
    };
    const failures = [...services.map(({ service }) => service.failed), ...local.map(({ refused }) => refused)];
    await runUntilStopped(signal, [...failures, becomeReady()]);
  });
}

/** Writes context.json, and again whenever a server restarts or the admin's token changes. */
function publishContext(servers: Servers, network: Network, urls: Urls, shared: Shared): Context {
  const { httpUrl, proxyUrl } = urls;
  const { home, config, teardown } = shared;
  const { nats, redis, users } = servers;
  const { cluster, natsUrl, redisUrl, ca, redisCa } = servers.access;
  const ports = { nats: nats?.port, redis: redis?.port, http: portOf(httpUrl), proxy: portOf(proxyUrl) };
  home.saveLastRun({ natsUrl, redisUrl, ca, redisCa, ports, settings: config.settings });
  const advertised = {
    natsUrl: nats ? withHost(natsUrl, network.advertised) : withoutLogin(natsUrl),
    httpUrl: withHost(httpUrl, network.advertised),
    ca: network.advertisedCa,
  };
  let stopping = false;
  teardown.add(() => (stopping = true));
  const publish = (): Context => {
    const pids = { nats: nats?.pid, redis: redis?.pid };
    const context = { cluster, natsUrl, httpUrl, proxyUrl, token: users.adminToken, ca, advertised, pids };
    if (!stopping) writeContext(home.home, context);
    return context;
  };
  for (const server of [nats, redis]) server?.onRestart(publish);
  users.onReload = publish;
  return publish();
}
