// The parent of one command. It outlives the agent, so output, the time limit and the exit code do not depend on it.
// It takes the command's folder as its argument and the job on stdin, and stops the command on SIGTERM.
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { exitCodeOf, type Job, type Outcome, startFailure, writeNote } from './job.js';
import { OutputWriter } from './output-log.js';
import { ProcessTree } from './process-tree.js';
import { processInfo } from './processes.js';

const LONGEST_TIMER_MS = 2 ** 31 - 1;
/** A pipe stays open if the command handed it to a process that is not its own. */
const DRAIN_MS = 2000;

async function supervise(folder: string, job: Job, stopAsked: Promise<string>): Promise<Outcome> {
  const output = new OutputWriter(folder);
  let child: ChildProcess;
  try {
    child = start(job);
    if (child.pid === undefined) await once(child, 'spawn');
  } catch (error) {
    const outcome = startFailure(error as NodeJS.ErrnoException);
    output.append(true, Buffer.from(`berth: ${job.argv[0]}: ${outcome.message}\n`));
    return outcome;
  }
  const first = processInfo(child.pid ?? 0, true);
  const exited = new Promise<number>((resolve) => child.once('exit', (...status) => resolve(exitCodeOf(...status))));
  const drained = once(child, 'close');
  child.stdout?.on('data', (data: Buffer) => output.append(false, data));
  child.stderr?.on('data', (data: Buffer) => output.append(true, data));
  await writeNote(folder, 'started', { first }).catch(() => undefined);

  const message = await Promise.race([exited.then(() => ''), stopAsked, timeIsUp(job.durationMs)]);
  await new ProcessTree(job.mark, first).stop(job.graceMs);
  await Promise.race([drained, sleep(DRAIN_MS)]);
  return { exitCode: await exited, message };
}

function start(job: Job): ChildProcess {
  const [program = '', ...args] = job.argv;
  if (!job.user)
    return spawn(program, args, { cwd: job.cwd, env: job.env, detached: true, stdio: ['ignore', 'pipe', 'pipe'] });
  const script = fileURLToPath(new URL('as-user-main.js', import.meta.url));
  const child = spawn(process.execPath, [script], { cwd: '/', env: {}, detached: true });
  child.stdin.on('error', () => undefined).end(JSON.stringify(job));
  return child;
}

async function timeIsUp(durationMs: number): Promise<string> {
  for (let leftMs = durationMs || Infinity; leftMs > 0; leftMs -= LONGEST_TIMER_MS) {
    await sleep(Math.min(leftMs, LONGEST_TIMER_MS));
  }
  return 'its duration was up';
}

const stopAsked = new Promise<string>((resolve) => process.on('SIGTERM', () => resolve('it was stopped')));
const folder = process.argv[2] ?? '';
// An agent that died before it had noted this process sends no job, and then nothing is started.
const job = (await json(process.stdin)) as Job;
await writeNote(folder, 'ended', await supervise(folder, job, stopAsked));
process.exit(0);
