import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { syncFolder } from '../state/durable.js';
import { builtScript, type Job, type Outcome, readNote, writeNote } from './job.js';
import { ProcessTree } from './process-tree.js';
import { isAlive, processInfo, sendSignal } from './processes.js';

const START_POLL_MS = 25;
const POLL_MS = 500;

/** One reservation's command, known only through its folder, so that a restarted agent knows as much as the first. */
export class Command {
  outcome?: Outcome;
  reported: boolean;
  private stopSent = false;
  private stopWanted = false;
  private wake = new AbortController();

  constructor(readonly folder: string) {
    this.outcome = readNote(folder, 'ended');
    this.reported = readNote(folder, 'reported') ?? false;
  }

  /** The folder is the durable mark that this command has had its one chance to start. */
  async claim(): Promise<void> {
    await mkdir(this.folder, { mode: 0o700 });
    await syncFolder(dirname(this.folder));
  }

  async launch(job: Job): Promise<void> {
    const script = builtScript('services/agent/exec/supervisor-main.js');
    if (!existsSync(script)) throw new Error(`${script} is missing; run \`npm run build\``);
    const args = ['--max-semi-space-size=1', script, this.folder];
    const child = spawn(process.execPath, args, {
      cwd: '/',
      env: {},
      detached: true,
      stdio: ['pipe', 'ignore', 'ignore'],
    });
    await once(child, 'spawn');
    child.once('exit', () => this.wake.abort()).unref();
    child.stdin.on('error', () => undefined);
    try {
      const supervisor = processInfo(child.pid ?? 0);
      if (!supervisor) throw new Error('its supervisor ended at once');
      await writeNote(this.folder, 'launched', { supervisor, mark: job.mark });
      child.stdin.write(JSON.stringify(job));
    } finally {
      child.stdin.end();
    }
  }

  requestStop(): void {
    this.stopWanted = true;
    this.wake.abort();
  }

  /** Resolves when no process is left, or with undefined once `signal` aborts. */
  async watch(graceMs: number, onStarted: () => void, signal: AbortSignal): Promise<Outcome | undefined> {
    const launched = readNote(this.folder, 'launched');
    let started = false;
    while (!this.outcome && launched && isAlive(launched.supervisor)) {
      if (signal.aborted) return undefined;
      if (!started && readNote(this.folder, 'started')) {
        started = true;
        onStarted();
      }
      // Before it has started the command, a supervisor may not yet be listening for the signal.
      if (started && this.stopWanted && !this.stopSent) {
        this.stopSent = true;
        sendSignal(launched.supervisor.pid, 'SIGTERM');
      }
      this.wake = new AbortController();
      await sleep(started ? POLL_MS : START_POLL_MS, undefined, { signal: this.wake.signal, ref: false }).catch(
        () => undefined,
      );
    }
    this.outcome ??= readNote(this.folder, 'ended');
    if (this.outcome) return this.outcome;
    if (!launched) return this.end({ message: 'the agent stopped before it could start it' });
    // With no supervisor nothing reads its output or its exit code, so it is not left to run.
    await new ProcessTree(launched.mark, readNote(this.folder, 'started')?.first).stop(graceMs);
    return this.end({ message: 'its supervisor was killed, or the machine restarted' });
  }

  async markReported(): Promise<void> {
    this.reported = true;
    // Without the note, a restarted agent only reports once more.
    await writeNote(this.folder, 'reported', true).catch(() => undefined);
  }

  async end(outcome: Outcome): Promise<Outcome> {
    this.outcome = outcome;
    // Without the note, a restarted agent still finds no process and says the same.
    await writeNote(this.folder, 'ended', outcome).catch(() => undefined);
    return outcome;
  }
}
