// Starts the agent of this machine, or those of a simulated fleet. An idle agent should be small, so this loads little.
import { setTimeout as sleep } from 'node:timers/promises';
import { type Bus, type BusOptions, NatsBus } from '../../../libs/bus/index.js';
import type { Berth } from '../../../libs/client/berth.js';
import { BerthError, type NodeConfig } from '../../../libs/model/index.js';
import { createLog, type Log } from '../../../libs/runtime/log.js';
import type { SimulatedFleet as Agents } from '../../agent/index.js';
import { type Control, runUntilStopped, unlessStopped, withTeardown } from '../teardown.js';
import type { Shared } from './shared.js';

const POLL_MS = 20;
/** A node is given no work while a stray command is still stopping there, and the cluster need not wait for that. */
const ADMISSION_MS = 30_000;

export type AgentPlan = { stateDir: string } & (
  | { machine: NodeConfig }
  | { simulated: NodeConfig[]; simulateUse?: boolean; simulateCommands?: boolean }
);

export interface Joined {
  cluster: string;
  nodes: string[];
}

export interface AgentsAloneOptions extends Control {
  connection: BusOptions;
  onJoined: (joined: Joined) => void;
}

async function startAgents(plan: AgentPlan, bus: Bus, log: Log): Promise<Agents> {
  const { startAgent, startSimulatedFleet } = await import('../../agent/index.js');
  const { stateDir } = plan;
  if ('simulated' in plan) return startSimulatedFleet({ ...plan, nodes: plan.simulated, bus, log });
  const agent = await startAgent({ bus, config: plan.machine, stateDir, log });
  process.on('SIGUSR2', () => void agent.refresh());
  return { ...agent, nodeIds: [agent.nodeId] };
}

/** Runs the agents in a process of their own, until the signal aborts or the registry refuses one. */
export function runAgentsAlone(plan: AgentPlan, options: AgentsAloneOptions): Promise<void> {
  const { signal, note, connection, onJoined } = options;
  const log = createLog();
  return withTeardown(note, async (teardown) => {
    const bus = await unlessStopped(signal, connectWhenThere(connection, log));
    if (!bus) return;
    teardown.keep(bus);
    const agents = teardown.keep(await startAgents(plan, bus, log));
    void agents.ready.then(() => onJoined({ cluster: bus.cluster, nodes: agents.nodeIds }));
    await runUntilStopped(signal, [agents.refused]);
  });
}

/** A machine may boot before its cluster does. A wrong token or URL still fails at once. */
async function connectWhenThere(options: BusOptions, log: Log): Promise<Bus> {
  const first = await NatsBus.connect(options).catch((error: unknown) => {
    if (!(error instanceof BerthError) || error.code !== 'unavailable') throw error;
    log.warn(`${error.message} The agent keeps trying.`);
  });
  // Only a patient connection outlasts a refusal while the server reloads its users.
  await first?.close();
  return NatsBus.connect({ ...options, patient: true });
}

/** Starts the agents that `berth up` runs itself, as the principal `local`. */
export async function startLocalNodes(plans: AgentPlan[], access: BusOptions, shared: Shared): Promise<Agents[]> {
  if (plans.length === 0) return [];
  const { home, log, teardown } = shared;
  const bus = teardown.keep(await NatsBus.connect({ ...access, token: home.secrets().tokens.local, patient: true }));
  const started: Agents[] = [];
  for (const plan of plans) started.push(teardown.keep(await startAgents(plan, bus, log)));
  return started;
}

/** Resolves once the nodes can be given work. Whoever runs `berth up` is the admin, so they need no one's approval. */
export async function admitLocalNodes(berth: Berth, nodes: Agents, signal: AbortSignal): Promise<void> {
  await nodes.ready;
  const deadline = performance.now() + ADMISSION_MS;
  for (const id of nodes.nodeIds) {
    while (performance.now() < deadline) {
      const node = await berth.call('node', { id }).catch(() => undefined);
      if (node?.state === 'pending') await berth.call('approve', { id });
      else if (node?.synced && !['unreachable', 'offline'].includes(node.state)) break;
      await sleep(POLL_MS, undefined, { signal });
    }
  }
}
