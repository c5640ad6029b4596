import { join } from 'node:path';
import type { Bus } from '../../libs/bus/index.js';
import {
  type LogPage,
  type LogQuery,
  messageOf,
  type NodeConfig,
  type NodeSpec,
  type Readings,
} from '../../libs/model/index.js';
import type { Log } from '../../libs/runtime/log.js';
import { Executor } from './exec/executor.js';
import { type Holder, holdersOn } from './measure/holders.js';
import type { Monitor } from './measure/monitor.js';
import { type AgentNode, Session } from './protocol/session.js';
import type { NodeState } from './state/node-state.js';

interface Parts {
  bus: Bus;
  config: NodeConfig;
  folder: string;
  state: NodeState;
  monitor: Monitor;
  log: Log;
}

/** This machine: it stores each assignment, and then carries it out. */
export class RealNode implements AgentNode {
  readonly session: Session;
  private readonly executor: Executor;
  /** Assignments that arrive during a write are complete sets, so only the newest of them matters. */
  private waiting?: { bytes: Uint8Array; version: number };
  private work: Promise<void> = Promise.resolve();

  constructor(private readonly parts: Parts) {
    const { bus, config, folder, monitor, log } = parts;
    this.session = new Session(bus, this);
    this.executor = new Executor({
      folder: join(folder, 'commands'),
      config,
      // Cores that are only declared may not exist, and a command cannot be started on those.
      cores: () => (config.detect ? monitor.spec.cores : []),
      report: (report) => this.session.report(report),
      measure: () => monitor.remeasure(),
      onStrayStopped: () => this.session.sendHoldings(),
      log,
    });
  }

  get id(): string {
    return this.parts.state.nodeId;
  }

  get bootCount(): number {
    return this.parts.state.bootCount;
  }

  get spec(): NodeSpec {
    return this.parts.monitor.spec;
  }

  get assignmentBytes(): Uint8Array {
    return this.parts.state.assignmentBytes;
  }

  get assignmentVersion(): number {
    return this.parts.state.assignment.version;
  }

  readings(): Readings | undefined {
    return this.parts.monitor.readings();
  }

  running(): string[] {
    return this.executor.running();
  }

  logs(query: LogQuery): Promise<LogPage> {
    return this.executor.logs(query);
  }

  assign(bytes: Uint8Array, version: number): void {
    const queued = this.waiting;
    if (!queued || version > queued.version) this.waiting = { bytes, version };
    if (!queued) this.enqueue(() => this.storeAndCarryOut());
  }

  /** Picks up where the last run of the agent left off. */
  resume(): void {
    this.enqueue(() => this.executor.carryOut(this.holders()));
  }

  async stop(): Promise<void> {
    await this.work;
    this.executor.stop();
  }

  private async storeAndCarryOut(): Promise<void> {
    const { state, monitor } = this.parts;
    const next = this.waiting;
    this.waiting = undefined;
    const before = this.holders();
    if (next && next.version > this.assignmentVersion)
      await state.storeAssignment(next.bytes, { ...monitor.foreignBytes });
    const holders = this.holders();
    const ids = new Set(holders.map(({ reservation }) => reservation.id));
    if (before.some(({ reservation }) => !ids.has(reservation.id))) {
      void monitor.remeasure().then(() => this.session.sendHeartbeat());
    }
    await this.executor.carryOut(holders);
  }

  private holders(): Holder[] {
    return holdersOn(this.id, this.parts.state.assignment.records);
  }

  /** After a failure the heartbeats still carry the old version, which brings the assignment again. */
  private enqueue(step: () => Promise<void>): void {
    this.work = this.work
      .then(step)
      .catch((error: unknown) => this.parts.log.error(`Cannot carry out the assignment: ${messageOf(error)}`));
  }
}
