// Runs the commands of the guides and the README as they are printed. tests/vm/lab-guide.test.ts has the lab's.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import os from 'node:os';
import path from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { readContext } from '../../libs/client/context.js';
import { connect } from '../../libs/client/index.js';
import { writeRunnableGguf } from '../support/model-files.js';
import { home } from '../up/fixture.js';
import { blocksOf, ROOT, scriptOf } from './blocks.js';

const GUIDE_MS = 240_000;
const REAL_MODEL = 'Deploy a real model';

/** Runs the first script in one terminal, and gives a function that runs others in a second one. */
async function twoTerminals(first, variables = {}) {
  const cache = process.env.XDG_CACHE_HOME ?? path.join(os.homedir(), '.cache');
  const ports = { BERTH_NATS_PORT: '0', BERTH_HTTP_PORT: '0' };
  const env = { PATH: process.env.PATH, HOME: home(), XDG_CACHE_HOME: cache, ...ports, ...variables };
  const berthHome = path.join(env.HOME, '.berth');
  // Bash gives its place to the last command, so the signal reaches Berth itself.
  const server = spawn('bash', ['-c', first.replace(/^(.*)\n$/m, 'exec $1')], { cwd: ROOT, env, stdio: 'ignore' });
  onTestFinished(async () => {
    await stopWork(berthHome).finally(() => server.kill());
    await once(server, 'exit');
  });
  await expect.poll(() => readContext(berthHome)).toBeDefined();
  return async (script) =>
    (await promisify(execFile)('bash', ['-euo', 'pipefail', '-c', script], { cwd: ROOT, env })).stdout;
}

/** Commands outlive their agent, so they are stopped first. */
async function stopWork(berthHome) {
  const berth = await connect({ home: berthHome });
  const own = ({ principal }) => principal === 'admin';
  for (const { name } of (await berth.deployments.list()).filter(own)) await berth.deployments.undeploy(name);
  const commands = async () => (await berth.reservations()).filter((one) => own(one) && one.hasCommand);
  while ((await commands()).length > 0) await new Promise((resolve) => setTimeout(resolve, 100));
  await berth.close();
}

test(
  'your first job',
  async () => {
    const [start, ...rest] = blocksOf('docs/guides/first-job.md');
    const output = await (await twoTerminals(start.script))(scriptOf(rest));
    expect(output).toMatch(
      /online[^]*I am r\w+[^]*completed: all 3 tasks[^]*a rate of 0.01\n[^]*sleep 5000[^]*unsatisfiable/,
    );
  },
  GUIDE_MS,
);

test(
  'serve a model, up to the real one',
  async () => {
    const [start, ...rest] = blocksOf('docs/guides/serve-a-model.md').filter(({ heading }) => heading !== REAL_MODEL);
    expect(await (await twoTerminals(start.script))(scriptOf(rest))).toMatch(/^Hello$[^]*^Goodbye$/m);
  },
  GUIDE_MS,
);

test.runIf(process.env.BERTH_SOAK)('serve a model, with llama.cpp', async () => {
  const programs = (await promisify(execFile)(path.join(ROOT, 'scripts/install-llama-cpp.sh'))).stdout.trim();
  const variables = {
    PATH: `${programs}:${process.env.PATH}`,
    MODEL: writeRunnableGguf(path.join(home(), 'a.gguf'), {}),
  };
  const [start, ...rest] = blocksOf('docs/guides/serve-a-model.md');
  expect(await (await twoTerminals(start.script, variables))(scriptOf(rest))).toContain('"text_completion"');
});

test(
  "the README's commands work on the demo each time, and every table fits 100 columns",
  async () => {
    const run = await twoTerminals('./berth up --demo\n');
    const { script } = blocksOf('README.md').find(({ heading }) => heading === 'Try it');
    for (let time = 0; time < 2; time++) expect(await run(script)).toMatch(/H100[^]*CUDA_VISIBLE_DEVICES=\d/);

    await expect.poll(() => run('./berth top'), { interval: 1000 }).toMatch(/chat-staging[^]*notebook +python/);
    await expect.poll(() => run('./berth deployments'), { interval: 1000 }).toMatch(/summarize +lab +ready +2\/2/);
    const jobId = /^j\w+/m.exec(await run('./berth jobs'))[0];
    const tables = [
      ...['nodes', 'node show l4-1', 'ps', 'queue', 'queue --why', 'top', 'calendar', 'explain --gpus 16', 'envs'],
      ...['jobs', `tasks ${jobId}`, `show ${jobId}`, 'deployments', 'deployments summarize', 'token list', 'audit'],
      ...['history', 'usage', 'usage --by environment,principal,tag:project', 'usage --since 1h --step 30m'],
      'node drain h100-1 --dry-run',
    ];
    const lines = (await run(tables.map((command) => `./berth ${command}`).join('\n'))).split('\n');
    expect(lines.filter(({ length }) => length > 100)).toEqual([]);
    expect(lines.join('\n')).toMatch(/paper-deadline[^]*lr-sweep +lab +sweeps +running/);
    expect((await run('./berth ps --wide')).split('\n')[0].length).toBeGreaterThan(100);
  },
  GUIDE_MS,
);
