import { execFile } from 'node:child_process';
import type { Holder } from '../measure/holders.js';
import { findTaskset } from './invocation.js';
import { listProcesses, variableOf } from './processes.js';

/** A local `berth run` starts its command after the agent has seen the grant. */
const LOOK_AGAIN_MS = 2000;

/** Keeps unpinned work off pinned cores, as pins come and go. It reaches the processes that the agent's user may change. */
export class SharedCores {
  /** Empty while nothing is pinned. */
  cores: number[] = [];
  private unpinned = new Set<string>();
  private moved = new Map<string, string>();
  private timer?: NodeJS.Timeout;

  update(holders: Holder[], nodeCores: number[]): void {
    const pinned = new Set(holders.flatMap(({ member }) => member.cores));
    const wasPinned = this.cores.length > 0;
    this.cores = pinned.size > 0 ? nodeCores.filter((core) => !pinned.has(core)) : [];
    this.unpinned = new Set(
      holders.flatMap(({ reservation, member }) => (member.cores.length > 0 ? [] : reservation.id)),
    );
    this.stop();
    if (this.unpinned.size === 0) return;
    if (this.cores.length > 0) this.timer = setInterval(() => this.moveTo(this.cores), LOOK_AGAIN_MS).unref();
    if (this.cores.length > 0 || wasPinned) this.moveTo(this.cores.length > 0 ? this.cores : nodeCores);
  }

  stop(): void {
    clearInterval(this.timer);
  }

  private moveTo(cores: number[]): void {
    const taskset = findTaskset();
    if (!taskset) return;
    const list = cores.join();
    const before = this.moved;
    this.moved = new Map();
    for (const { pid, started } of listProcesses()) {
      if (!this.unpinned.has(variableOf(pid, 'BERTH_RESERVATION_ID') ?? '')) continue;
      const identity = `${pid}/${started}`;
      this.moved.set(identity, list);
      if (before.get(identity) !== list) execFile(taskset, ['-acp', list, String(pid)], () => undefined);
    }
  }
}
