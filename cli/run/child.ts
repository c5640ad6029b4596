import { spawn, type SpawnOptions } from 'node:child_process';
import { isatty } from 'node:tty';
import { exitCodeOf, startFailure } from '../../services/agent/exec/job.js';
import { ProcessTree } from '../../services/agent/exec/process-tree.js';
import { isInForeground, type ProcessId, processInfo, sendSignal } from '../../services/agent/exec/processes.js';
import { isJson, note, safe } from '../output.js';
import { Interrupted } from '../signals.js';

const FROM_KEYBOARD: readonly NodeJS.Signals[] = ['SIGINT', 'SIGQUIT'];
const FORWARDED: readonly NodeJS.Signals[] = [...FROM_KEYBOARD, 'SIGTERM', 'SIGHUP', 'SIGUSR1', 'SIGUSR2'];

/** A command that shares this process's terminal and process group. */
export class Child {
  readonly first?: ProcessId;
  readonly tree: ProcessTree;
  readonly exited: Promise<number>;

  constructor([program = '', ...args]: string[], options: SpawnOptions, mark: string) {
    const child = spawn(program, args, { ...options, stdio: [0, isJson() ? 2 : 1, 2] });
    this.first = child.pid === undefined ? undefined : processInfo(child.pid, true);
    this.tree = new ProcessTree(mark, this.first);
    this.exited = new Promise((resolve) => {
      child.once('exit', (...status) => resolve(exitCodeOf(...status)));
      child.once('error', (error) => {
        const { exitCode, message } = startFailure(error);
        note(safe(`berth: ${program}: ${message}`));
        resolve(exitCode);
      });
    });
  }

  signal(signal: NodeJS.Signals): void {
    const fromKeyboard = FROM_KEYBOARD.includes(signal);
    // The terminal has sent it to the whole group, and many programs take a second Ctrl-C as "do not clean up".
    if (fromKeyboard && [0, 1, 2].some(isatty) && isInForeground()) return;
    for (const pid of this.tree.pids()) if (fromKeyboard || pid === this.first?.pid) sendSignal(pid, signal);
  }
}

/** Until there is a command a signal ends the wait; from then on it is the command's to handle. */
export class SignalRelay {
  private readonly waiting = new AbortController();
  private child?: Child;

  constructor() {
    for (const signal of FORWARDED) process.on(signal, () => this.receive(signal));
  }

  get whileWaiting(): AbortSignal {
    return this.waiting.signal;
  }

  forwardTo(child: Child): void {
    this.child = child;
  }

  private receive(signal: NodeJS.Signals): void {
    if (this.child) this.child.signal(signal);
    else this.waiting.abort(new Interrupted(signal));
  }
}
