// What happens to the servers and the lock when the process that owns them is signalled.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import readline from 'node:readline';
import ts from 'typescript';
import { expect, onTestFinished, test } from 'vitest';
import { lockHome } from '../../infra/home-lock.js';
import { redisCommand } from '../support/redis-command.js';
import { connectTo, isRunning, tempDir } from './helpers.js';

const ROOT = path.resolve(import.meta.dirname, '../..');
const OWNER = `
  import { lockHome } from './home-lock.js';
  import { startNatsServer } from './nats-server.js';
  import { startRedisServer } from './redis-server.js';
  const [home, log] = [process.argv[2], { info() {}, warn: console.error }];
  lockHome(home);
  const nats = await startNatsServer({ dir: home + '/nats', port: 0, log });
  const redis = await startRedisServer({ dir: home + '/redis', port: 0, password: 'secret', log });
  process.on('SIGINT', () => console.log('interrupted'));
  process.on('SIGTERM', () => Promise.all([nats.stop(), redis.stop()]));
  console.log(JSON.stringify({ natsUrl: nats.url, redisUrl: redis.url, pids: [nats.pid, redis.pid] }));
`;

function compileInfra() {
  const dir = tempDir();
  for (const name of fs.readdirSync(path.join(ROOT, 'infra')).filter((name) => /^[\w-]+\.ts$/.test(name))) {
    const source = fs.readFileSync(path.join(ROOT, 'infra', name), 'utf8');
    const compiled = ts.transpile(source, { target: ts.ScriptTarget.ES2022, module: ts.ModuleKind.ES2022 });
    fs.writeFileSync(path.join(dir, name.replace(/ts$/, 'js')), compiled);
  }
  fs.writeFileSync(path.join(dir, 'package.json'), '{ "type": "module" }');
  fs.writeFileSync(path.join(dir, 'owner.js'), OWNER);
  fs.symlinkSync(path.join(ROOT, 'node_modules'), path.join(dir, 'node_modules'));
  return dir;
}

/** In a process group of its own, as a shell starts it. */
async function startOwner(home) {
  const args = [path.join(compileInfra(), 'owner.js'), home];
  const owner = spawn(process.execPath, args, { detached: true, stdio: ['ignore', 'pipe', 'inherit'] });
  onTestFinished(() => void owner.kill('SIGKILL'));
  const lines = readline.createInterface({ input: owner.stdout })[Symbol.asyncIterator]();
  return { owner, lines, ...JSON.parse((await lines.next()).value) };
}

function childrenOf(pid) {
  const file = `/proc/${pid}/task/${pid}/children`;
  return fs.existsSync(file) ? fs.readFileSync(file, 'utf8').trim().split(' ').map(Number) : [];
}

test('kill -9 of the owner leaves no process, frozen or not, and no lock', async () => {
  const home = tempDir();
  const { owner, pids, redisUrl } = await startOwner(home);
  await redisCommand(redisUrl, 'SET', 'k', 'v');
  const started = [...pids, ...childrenOf(owner.pid)];
  expect(started.every(isRunning)).toBe(true);
  expect(() => lockHome(home)).toThrow(`Another \`berth up\` (process ${owner.pid}) is using ${home}`);

  process.kill(pids[0], 'SIGSTOP');
  process.kill(-owner.pid, 'SIGKILL');
  await expect.poll(() => started.filter(isRunning)).toEqual([]);
  expect(await redisCommand((await startOwner(home)).redisUrl, 'GET', 'k')).toBe('v');
});

test('Ctrl-C reaches the owner alone, which exits by itself once it has stopped the servers', async () => {
  const { owner, lines, pids, natsUrl, redisUrl } = await startOwner(tempDir());
  const started = [...pids, ...childrenOf(owner.pid)];
  process.kill(-owner.pid, 'SIGINT');
  expect((await lines.next()).value).toBe('interrupted');
  await (await connectTo(natsUrl)).close();
  expect(await redisCommand(redisUrl, 'PING')).toBe('PONG');
  expect(started.every(isRunning)).toBe(true);

  owner.kill('SIGTERM');
  expect(await once(owner, 'exit')).toEqual([0, null]);
  expect(started.filter(isRunning)).toEqual([]);
});

test('a released lock can be taken again', () => {
  const home = path.join(tempDir(), 'new');
  const lock = lockHome(home);
  expect(() => lockHome(home)).toThrow('Stop it first');
  lock.release();
  lockHome(home).release();
});
