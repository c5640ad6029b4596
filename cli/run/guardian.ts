import { type ChildProcessByStdio, spawn } from 'node:child_process';
import type { Socket } from 'node:net';
import type { Writable } from 'node:stream';
import type { BusOptions } from '../../libs/bus/index.js';
import { builtScript } from '../../services/agent/exec/job.js';
import type { ProcessId } from '../../services/agent/exec/processes.js';

/** What a guardian knows. Each line on its stdin adds to it. */
export interface Ward {
  connection: BusOptions;
  mark: string;
  /** 0 when there is no lease to renew. */
  ttlMs: number;
  id?: string;
  /** Told before the command is started, since `first` may come too late. */
  granted?: boolean;
  first?: ProcessId;
}

/** How often `berth run` shows its guardian that it is awake. */
export const signOfLifeMs = (ttlMs: number): number => Math.min(1000, (ttlMs || Infinity) / 10);

/** The process that looks after the command and its reservation if this one is killed or suspended. */
export class Guardian {
  private readonly process: ChildProcessByStdio<Writable, null, null>;
  private signs = { lastMs: performance.now(), beforeMs: performance.now() };

  constructor(readonly ward: Ward) {
    const args = ['--max-semi-space-size=1', builtScript('cli/run/guardian-main.js')];
    this.process = spawn(process.execPath, args, { cwd: '/', detached: true, stdio: ['pipe', 'ignore', 'ignore'] });
    // Without a guardian the lease still runs out.
    this.process.on('error', () => undefined).unref();
    (this.process.stdin as Socket).on('error', () => undefined).unref();
    this.tell(ward);
    setInterval(() => {
      this.signs = { lastMs: performance.now(), beforeMs: this.signs.lastMs };
      this.tell({});
    }, signOfLifeMs(ward.ttlMs)).unref();
  }

  /** Whether the guardian has just been standing in. */
  wasJustSuspended(): boolean {
    const isAlive = this.process.exitCode === null && this.process.signalCode === null;
    return isAlive && performance.now() - this.signs.beforeMs > this.ward.ttlMs / 3;
  }

  tell(news: Partial<Ward>): void {
    this.process.stdin.write(`${JSON.stringify(news)}\n`);
  }

  dismiss(): void {
    this.process.kill('SIGKILL');
  }
}
