// Runs a job, read from stdin, as its user. Node's own `uid` option would drop the user's other groups, which give
// access to GPUs, and a wrapper program would see the job's variables (LD_PRELOAD) while it was still root.
import { spawn } from 'node:child_process';
import { json } from 'node:stream/consumers';
import { exitCodeOf, type Job, startFailure } from './job.js';

const { argv, cwd, env, user } = (await json(process.stdin)) as Required<Job>;
const [program = '', ...args] = argv;

const posix = process as Required<NodeJS.Process> & { initgroups(user: string, extraGroup: number): void };
posix.initgroups(user.name, user.gid);
posix.setgid(user.gid);
posix.setuid(user.uid);

function fail(error: NodeJS.ErrnoException): void {
  const { exitCode, message } = startFailure(error);
  process.stderr.write(`berth: ${program}: ${message}\n`);
  process.exitCode = exitCode;
}

// The command gets its own signal; this process stays to pass on how it ended.
process.on('SIGTERM', () => undefined);
try {
  spawn(program, args, { cwd, env, stdio: ['ignore', 'inherit', 'inherit'] })
    .on('error', fail)
    .on('exit', (...status) => process.exit(exitCodeOf(...status)));
} catch (error) {
  fail(error as NodeJS.ErrnoException);
}
