import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import path from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { isRunning } from '../agent/support/cli.js';
import { cliWith } from '../cli/berth.js';
import { home, sharedUp, up } from './fixture.js';

test('a second start has the reservations, token and ports of the first, and neither leaves a process', async () => {
  const dir = home();
  const first = await up({ home: dir });
  const { pids, ...context } = first.context;
  const { id } = await (await first.connect()).reserve({ resources: { cpu: 0.1 } });
  // Under npm, one Ctrl-C arrives twice.
  first.child.kill('SIGINT');
  expect(await first.stop('SIGINT')).toBe(0);
  expect([pids.nats, pids.redis].filter(isRunning)).toEqual([]);
  expect(first.output.stderr).toBe('');
  expect(fs.existsSync(path.join(dir, 'context.json'))).toBe(false);

  const second = await up({ home: dir });
  expect(second.context).toMatchObject(context);
  expect(await (await second.connect()).show(id)).toMatchObject({ state: 'active' });
});

test('after kill -9 the servers end too, and the next start has every grant', async () => {
  const dir = home();
  const first = await up({ home: dir });
  const { pids } = first.context;
  const { id } = await (await first.connect()).reserve({ resources: { cpu: 0.1 } });
  await first.stop('SIGKILL');
  await expect.poll(() => [pids.nats, pids.redis].filter(isRunning)).toEqual([]);
  expect(await (await (await up({ home: dir })).connect()).show(id)).toMatchObject({ state: 'active' });
});

describe('on one berth up', () => {
  const config = { node: { name: 'head', labels: { zone: 'a' } }, environments: [{ id: 'lab' }] };
  const shared = sharedUp({ config, args: ['--require-approval'] });

  test('the config gives the local node and environments, and that node needs no approval', async () => {
    const berth = await shared().connect({ retryMs: 0 });
    expect(await berth.nodes()).toMatchObject([{ name: 'head', state: 'online', labels: { zone: 'a' } }]);
    expect(await berth.reserve({ environment: 'lab', resources: { cpu: 0.1 } })).toMatchObject({ state: 'active' });
  });

  test('a second berth up in the same home is refused, and disturbs nothing', async () => {
    const running = shared();
    const { context } = running;
    const { code, stderr } = await cliWith(running.env).run('up --nats-port 0 --http-port 0');
    expect(code).not.toBe(0);
    expect(stderr).toContain(`Another \`berth up\` (process ${running.child.pid})`);
    expect(running.context).toEqual(context);
  });

  test('a killed server comes back, and context.json names its new process', async () => {
    const running = shared();
    const berth = await running.connect();
    const { id } = await berth.reserve({ environment: 'lab', resources: { cpu: 0.1 } });
    for (const server of ['redis', 'nats']) {
      const old = running.context.pids[server];
      process.kill(old, 'SIGKILL');
      await expect.poll(() => running.context.pids[server]).not.toBe(old);
      expect(isRunning(running.context.pids[server])).toBe(true);
      expect(await berth.renew(id)).toMatchObject({ state: 'active' });
    }
  });
});

test.each(['--nats-port', '--http-port'])('a port in use is named, with the flag %s to change it', async (flag) => {
  const squatter = net.createServer().listen(0, '127.0.0.1');
  onTestFinished(() => void squatter.close());
  await once(squatter, 'listening');
  const { port } = squatter.address();
  const { code, stderr } = await cliWith({ BERTH_HOME: home() }).run(`up --nats-port 0 --http-port 0 ${flag} ${port}`);
  expect(code).toBe(4);
  expect(stderr).toMatch(new RegExp(`^berth: Port ${port} of 127.0.0.1 is in use.* ${flag} .*\n$`));
});

test('the demo has a queue, a two-node model and an offloaded one, room for more, and its own data', async () => {
  const dir = home();
  const demo = await up({ home: dir, args: ['--demo'] });
  const berth = await demo.connect();
  const live = await berth.reservations();
  expect(live.filter(({ state, booking }) => state === 'queued' && !booking)).not.toEqual([]);
  expect(live.filter(({ members }) => members.length === 2)).toHaveLength(1);
  expect(live.filter(({ model }) => model?.offloadedRam > 0)).toHaveLength(1);
  expect(demo.output.stdout).toContain(`${demo.context.httpUrl}/#token=${demo.context.token}`);

  const suggested = [...demo.output.stdout.matchAll(/main\.js (.*)/g)].map(([, line]) => line.replace(' --follow', ''));
  expect(suggested.length).toBeGreaterThan(3);
  for (const line of suggested) expect(await cliWith(demo.env).run(line), line).toMatchObject({ code: 0 });

  const build = live.find(({ name }) => name === 'build');
  await berth.release(build.id, { force: true });
  const builds = async () => (await berth.reservations()).filter(({ name, id }) => name === 'build' && id !== build.id);
  await expect.poll(builds).toHaveLength(1);
  await demo.stop();

  const real = await (await up({ home: dir })).connect();
  expect([real.cluster, await real.reservations(), (await real.nodes()).length]).toEqual(['default', [], 1]);
});
