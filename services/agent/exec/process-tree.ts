import { setTimeout as sleep } from 'node:timers/promises';
import { isOfThisBoot, listProcesses, type ProcessId, processInfo, sendSignal, variableOf } from './processes.js';

/** Every process of a command inherits this, so one that daemonises is still known as its own. */
export const MARK_VARIABLE = 'BERTH_RUN_ID';
export const DEFAULT_GRACE_MS = 10_000;

const FIRST_POLL_MS = 10;
const LONGEST_POLL_MS = 250;

/** The processes of one command: its first, that one's session if it leads one, those with its mark, and their descendants. */
export class ProcessTree {
  /** A process stays a member after it loses the parent that made it one. */
  private members = new Map<number, string>();
  private killAtMs = Infinity;
  private stopping?: Promise<void>;

  constructor(
    private readonly mark: string,
    private readonly first?: ProcessId,
  ) {
    if (first) this.members.set(first.pid, first.started);
  }

  pids(): number[] {
    const all = listProcesses().filter(({ pid }) => pid !== process.pid);
    const session = this.session();
    const found = new Set(
      all.filter(
        (info) =>
          this.members.get(info.pid) === info.started ||
          info.session === session ||
          variableOf(info.pid, MARK_VARIABLE) === this.mark,
      ),
    );
    for (const member of found) for (const info of all) if (info.parent === member.pid) found.add(info);
    this.members = new Map([...found].map(({ pid, started }) => [pid, started]));
    return [...this.members.keys()];
  }

  /** SIGTERM, then SIGKILL after the grace period, which a later call may shorten. Resolves only when all are gone. */
  stop(graceMs: number): Promise<void> {
    this.killAtMs = Math.min(this.killAtMs, performance.now() + graceMs);
    return (this.stopping ??= this.signalUntilGone());
  }

  private async signalUntilGone(): Promise<void> {
    // Only these: what a handler of SIGTERM then starts, to save its work, has the grace period too.
    for (const pid of this.pids()) {
      sendSignal(pid, 'SIGTERM');
      sendSignal(pid, 'SIGCONT');
    }
    for (let pollMs = FIRST_POLL_MS; ; pollMs = Math.min(LONGEST_POLL_MS, pollMs * 2)) {
      const pids = this.pids();
      // A process that forks and exits during a scan hides from that one.
      if (pids.length === 0 && this.pids().length === 0) return;
      const leftMs = this.killAtMs - performance.now();
      if (leftMs <= 0) for (const pid of pids) sendSignal(pid, 'SIGKILL');
      await sleep(leftMs > 0 ? Math.min(pollMs, leftMs) : pollMs);
    }
  }

  /** The kernel keeps a session's number while it has members, so another process with that pid means it has none. */
  private session(): number | undefined {
    if (!this.first || !isOfThisBoot(this.first)) return undefined;
    const holder = processInfo(this.first.pid, true);
    return holder && holder.started !== this.first.started ? undefined : this.first.pid;
  }
}
