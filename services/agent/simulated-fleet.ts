import { createHash } from 'node:crypto';
import { join } from 'node:path';
import type { Bus } from '../../libs/bus/index.js';
import {
  BerthError,
  codecs,
  type Heartbeat,
  type LogPage,
  messageOf,
  type NodeConfig,
  type NodeSpec,
  type Readings,
  type RecentUse,
  type RecentUseQuery,
  SIMULATED_LABEL,
} from '../../libs/model/index.js';
import type { Log } from '../../libs/runtime/log.js';
import { SimulatedUse } from './measure/simulated-use.js';
import { Link } from './protocol/link.js';
import { type AgentNode, Session } from './protocol/session.js';
import { SimulatedCommands } from './simulated-commands.js';
import { describeNode } from './spec/describe-node.js';
import { openStateDir } from './state/files.js';
import { readFleetState, writeFleetState } from './state/fleet-state.js';

export interface FleetOptions {
  bus: Bus;
  nodes: NodeConfig[];
  /** Without a folder, the fleet forgets its assignments when it stops. */
  stateDir?: string;
  /** The nodes make up what their holders use. Otherwise they report no readings at all. */
  simulateUse?: boolean;
  /** The nodes whose config has `allowExec` act out their commands. Otherwise no node takes any. */
  simulateCommands?: boolean;
  /** While this gives false, the holders' use is made up as always but left out of the heartbeats. */
  sendsUse?: () => boolean;
  log: Log;
}

export interface SimulatedFleet {
  /** The ids are in the order of `nodes`. They follow from the principal and the names, so a restart gives the same ones. */
  nodeIds: string[];
  /** Resolves once the registry has accepted every node. */
  ready: Promise<void>;
  /** Resolves only if the registry refuses one. */
  refused: Promise<BerthError>;
  /** Leaves the bus open. */
  stop(): Promise<void>;
}

const SAVE_EVERY_MS = 10_000;
const NO_ASSIGNMENT = new Uint8Array();

/** Runs nothing, so of an assignment it reads only the version, unless it makes up use or acts out commands. */
class SimulatedNode implements AgentNode {
  assignmentVersion: number;
  changed = false;
  madeUp?: SimulatedUse;
  commands?: SimulatedCommands;
  sendsUse = (): boolean => true;

  constructor(
    readonly id: string,
    readonly bootCount: number,
    readonly spec: NodeSpec,
    public assignmentBytes: Uint8Array = NO_ASSIGNMENT,
  ) {
    this.assignmentVersion = codecs.AssignmentHeader.decode(assignmentBytes).version;
  }

  readings(): Readings | undefined {
    return this.madeUp?.readings();
  }

  use(): Pick<Heartbeat, 'use' | 'hasFindings'> | undefined {
    const message = this.madeUp?.forHeartbeat();
    return this.sendsUse() ? message : undefined;
  }

  recentUse(query: RecentUseQuery): RecentUse {
    return this.madeUp?.recent(query) ?? codecs.RecentUse.empty();
  }

  running(): string[] {
    return [];
  }

  assign(bytes: Uint8Array, version: number): void {
    this.assignmentBytes = bytes;
    this.assignmentVersion = version;
    this.changed = true;
    this.commands?.follow(bytes);
  }

  logs(): Promise<LogPage> {
    return Promise.reject(new BerthError('not_found', 'A simulated node runs no commands.'));
  }
}

export async function startSimulatedFleet({
  bus,
  nodes: configs,
  stateDir,
  simulateUse,
  simulateCommands = false,
  sendsUse,
  log,
}: FleetOptions): Promise<SimulatedFleet> {
  const specs = configs.map((config, row) => simulatedSpec(config, row, simulateCommands));
  const nodeIds = stableIds(bus.principal, specs);
  const dir = stateDir === undefined ? undefined : openStateDir(stateDir, bus.cluster, 'fleet.lock');
  try {
    const file = dir && join(dir.folder, 'fleet.state');
    const stored = file ? readFleetState(file) : undefined;
    // The same ids may have run before with no state, or with another folder; the clock outranks those runs too.
    const bootCount = Math.max((stored?.bootCount ?? 0) + 1, Date.now());
    const nodes = nodeIds.map((id, row) => new SimulatedNode(id, bootCount, specs[row]!, stored?.assignments.get(id)));
    if (simulateUse) for (const node of nodes) node.madeUp = new SimulatedUse(node, bus.clock);
    if (sendsUse) for (const node of nodes) node.sendsUse = sendsUse;
    const stopSaving = file ? await keepSaved(file, bootCount, nodes, log) : undefined;
    const sessions = nodes.map((node) => sessionOf(node, bus));
    const link = new Link(bus, sessions, log);
    const stop = async (): Promise<void> => {
      for (const node of nodes) node.commands?.stop();
      link.stop();
      await stopSaving?.();
      dir?.unlock();
    };
    return { nodeIds, ready: link.ready, refused: link.refused, stop };
  } catch (error) {
    dir?.unlock();
    throw error;
  }
}

function sessionOf(node: SimulatedNode, bus: Bus): Session {
  const session = new Session(bus, node);
  if (node.spec.allowExec) node.commands = new SimulatedCommands(node.id, (report) => session.report(report));
  node.commands?.follow(node.assignmentBytes);
  return session;
}

function simulatedSpec(config: NodeConfig, row: number, simulateCommands: boolean): NodeSpec {
  const name = config.name ?? `simulated-${row + 1}`;
  const labels = { ...config.labels, [SIMULATED_LABEL]: 'true' };
  const allowExec = simulateCommands && config.allowExec;
  return describeNode({ ...config, name, labels, allowExec }, undefined, name).spec;
}

function stableIds(principal: string, specs: NodeSpec[]): string[] {
  const seen = new Map<string, number>();
  return specs.map(({ name }) => {
    const repeat = seen.get(name) ?? 0;
    seen.set(name, repeat + 1);
    return `sim-${createHash('sha256').update(`${principal}\n${repeat}\n${name}`).digest('hex').slice(0, 16)}`;
  });
}

/** Gives the function that saves for the last time. */
async function keepSaved(
  file: string,
  bootCount: number,
  nodes: SimulatedNode[],
  log: Log,
): Promise<() => Promise<void>> {
  const save = (): Promise<void> => {
    for (const node of nodes) node.changed = false;
    return writeFleetState(file, {
      bootCount,
      assignments: new Map(nodes.map((node) => [node.id, node.assignmentBytes])),
    });
  };
  let saving = save();
  await saving;
  const saveChanges = (): Promise<void> =>
    (saving = saving
      .then(() => (nodes.some((node) => node.changed) ? save() : undefined))
      .catch((error: unknown) => log.error(`Cannot save the fleet's assignments: ${messageOf(error)}`)));
  const timer = setInterval(() => void saveChanges(), SAVE_EVERY_MS).unref();
  return () => {
    clearInterval(timer);
    return saveChanges();
  };
}
