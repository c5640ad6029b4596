import { execFileSync } from 'node:child_process';
import { readdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { failure } from '../../libs/model/index.js';
import { readCpu } from '../../services/agent/detect/cpu.js';
import { Host } from '../../services/agent/detect/host.js';
import { processInfo } from '../../services/agent/exec/processes.js';
import { startLocalNats } from '../support/local-server.js';
import { isRunning, linesOf } from './support/cli.js';
import { temporaryFolder } from './support/machine.js';
import { commandOn, startPeer } from './support/peer.js';

let nats;
beforeAll(async () => void (nats = await startLocalNats()));
afterAll(() => nats.stop());

/** Runs until the test writes `go`, or its folder is removed. */
const UNTIL_GO = 'while [ ! -e go ] && [ -e "$PWD" ]; do sleep 0.05; done';

async function setUp(config = {}, options = {}) {
  const peer = await startPeer(nats.url);
  const cwd = temporaryFolder();
  const startAgent = () => peer.startAgent({ allowExec: true, stopGrace: 0.3, ...config }, options);
  const agent = await startAgent();
  const node = agent.nodeId;
  const endsOf = (id) => peer.heard.report.filter((report) => report.id === id && report.stopped);
  return {
    peer,
    agent,
    node,
    startAgent,
    endsOf,
    go: () => writeFileSync(join(cwd, 'go'), ''),
    script: (id, text, options) => commandOn(node, id, ['sh', '-c', text], { cwd, ...options }),
    async pids(count = 1) {
      await expect.poll(() => linesOf(join(cwd, 'pids')).length).toBeGreaterThanOrEqual(count);
      return linesOf(join(cwd, 'pids')).map(Number);
    },
    async ended(id) {
      await expect.poll(() => endsOf(id).length).toBeGreaterThan(0);
      return endsOf(id)[0];
    },
    async output(id) {
      const text = { stdout: '', stderr: '', droppedBytes: 0 };
      for (let page = { nextOffset: 0 }; !page.done;) {
        page = await peer.logs(node, id, page.nextOffset);
        text.droppedBytes += page.droppedBytes;
        for (const { stderr, data } of page.chunks) text[stderr ? 'stderr' : 'stdout'] += Buffer.from(data);
      }
      return text;
    },
  };
}

test("a command gets its grant's variables and its arguments as they are, and none of the agent's secrets", async () => {
  vi.stubEnv('BERTH_TOKEN', 'secret');
  onTestFinished(() => vi.unstubAllEnvs());
  const { peer, node, ended, output } = await setUp();
  const program =
    'console.log(JSON.stringify([process.argv.slice(1), process.env])); console.error("oh"); process.exitCode = 3';
  const members = [
    { node: 'other', address: 'main.lan', ports: [7000] },
    { node, ports: [7001], env: { CUDA_VISIBLE_DEVICES: '' } },
  ];
  const options = { env: { A: 'b c', CUDA_VISIBLE_DEVICES: '0' }, reservation: { members } };
  peer.assign(node, 1, [commandOn(node, 'r1', [process.execPath, '-e', program, '$(id); *', ':{port}'], options)]);
  expect(await ended('r1')).toMatchObject({ exitCode: 3, heartbeat: { assignmentVersion: 1 } });
  const { stdout, stderr } = await output('r1');
  const [args, env] = JSON.parse(stdout);
  expect([args, stderr, env.BERTH_TOKEN]).toEqual([['$(id); *', ':7001'], 'oh\n', undefined]);
  expect(env).toMatchObject({
    A: 'b c',
    CUDA_VISIBLE_DEVICES: '',
    BERTH_RESERVATION_ID: 'r1',
    BERTH_PORT: '7001',
    BERTH_RANK: '1',
    BERTH_MEMBERS: '2',
    BERTH_MAIN_ADDRESS: 'main.lan',
  });
});

test('a restarted agent finds its command, its output and its exit code, and never starts it again', async () => {
  const { peer, agent, node, startAgent, script, pids, go, ended, endsOf, output } = await setUp();
  const record = script('r1', `echo $$ >>pids; echo before; ${UNTIL_GO}; echo after; exit 5`);
  peer.assign(node, 1, [record]);
  const [pid] = await pids();
  await agent.stop();
  const second = await startAgent();
  expect((await peer.holdings(node)).running).toEqual(['r1']);
  await second.stop();
  go();
  await expect.poll(() => isRunning(pid)).toBe(false);

  await startAgent();
  expect(await ended('r1')).toMatchObject({ exitCode: 5 });
  await expect.poll(() => (peer.assign(node, 2, [record]), endsOf('r1').length)).toBeGreaterThan(1);
  expect([await pids(), (await output('r1')).stdout]).toEqual([[pid], 'before\nafter\n']);
});

test.each([
  ['is stopping', (record) => [{ ...record, reservation: { ...record.reservation, state: 'stopping' } }]],
  ['is no longer listed', () => []],
])('a command that %s is reported only when its stubborn and its daemonised processes are gone', async (_, change) => {
  const { peer, node, script, pids, ended } = await setUp();
  const loop = `echo $$ >>pids; ${UNTIL_GO}`;
  const record = script('r1', `trap '' TERM; (setsid sh -c '${loop}' &); (env -i sh -c '${loop}' &); ${loop}`);
  peer.assign(node, 1, [record]);
  const started = await pids(3);
  peer.assign(node, 2, change(record));
  expect(await ended('r1')).toMatchObject({ exitCode: 137 });
  expect(started.filter(isRunning)).toEqual([]);
});

test('a command that leaves a process behind has that stopped too', async () => {
  const { peer, node, script, pids, ended } = await setUp();
  peer.assign(node, 1, [script('r1', 'sleep 300 & echo $! >>pids')]);
  expect(await ended('r1')).toMatchObject({ exitCode: 0 });
  expect((await pids()).filter(isRunning)).toEqual([]);
});

test('a command is stopped when its duration is up, with no agent there and whatever the clocks say', async () => {
  const { peer, agent, node, startAgent, script, pids, ended } = await setUp();
  peer.assign(node, 1, [
    script('r1', `echo $$ >>pids; ${UNTIL_GO}`, { reservation: { startedMs: 1, deadlineMs: 1501 } }),
  ]);
  const [pid] = await pids();
  await agent.stop();
  await expect.poll(() => isRunning(pid)).toBe(false);
  await startAgent();
  expect(await ended('r1')).toMatchObject({ exitCode: 143, message: 'its duration was up' });
});

test('a command whose supervisor is killed is stopped before it is reported', async () => {
  const { peer, node, script, pids, ended } = await setUp();
  peer.assign(node, 1, [script('r1', `echo $$ >>pids; ${UNTIL_GO}`)]);
  const [pid] = await pids();
  process.kill(processInfo(pid).parent, 'SIGKILL');
  expect(await ended('r1')).toMatchObject({ phase: 'error', message: expect.stringContaining('supervisor') });
  expect(isRunning(pid)).toBe(false);
});

test.each([
  ['on a node without allowExec', { allowExec: false }, {}, /does not allow/],
  ['for a user who does not exist', { runAs: { ann: 'no-such-user' } }, {}, /no-such-user/],
  ['that is already stopping', {}, { reservation: { state: 'stopping' } }, /before it started/],
])('a command %s is reported as never started', async (_, config, options, message) => {
  const { peer, node, script, ended, output } = await setUp(config);
  peer.assign(node, 1, [script('r1', 'echo ran', options)]);
  const report = await ended('r1');
  expect([report.exitCode, report.message, (await output('r1')).stdout]).toEqual([
    undefined,
    expect.stringMatching(message),
    '',
  ]);
});

test('a missing program gives 127, and is named only in its own output', async () => {
  const { peer, node, ended, output } = await setUp();
  peer.assign(node, 1, [commandOn(node, 'r1', ['private-name'])]);
  expect(await ended('r1')).toMatchObject({ exitCode: 127, message: expect.not.stringContaining('private-name') });
  expect((await output('r1')).stderr).toContain('private-name');
});

test('a report is repeated until it is answered', async () => {
  const { peer, node, script, endsOf } = await setUp();
  peer.answers.report = failure('unavailable', 'Not now.');
  peer.assign(node, 1, [script('r1', 'true')]);
  await expect.poll(() => endsOf('r1').length).toBeGreaterThan(1);
});

test('only the end of a flood of output is kept, and the reader is told how much is missing', async () => {
  const { peer, node, script, ended, output } = await setUp();
  peer.assign(node, 1, [script('r1', 'yes | head -c 30000000; echo end')]);
  await ended('r1');
  const { stdout, droppedBytes } = await output('r1');
  expect([stdout.length + droppedBytes, stdout.slice(-6)]).toEqual([30_000_004, 'y\nend\n']);
  const folder = join(peer.stateDir, peer.cluster, 'commands', 'r1');
  expect(readdirSync(folder).reduce((sum, name) => sum + statSync(join(folder, name)).size, 0)).toBeLessThan(
    11 * 2 ** 20,
  );
  await expect(peer.logs(node, '../r1')).rejects.toMatchObject({ code: 'not_found' });
});

test('a pinned command runs on its cores, and unpinned work moves off them and back', async (context) => {
  const [core, ...rest] = (await readCpu(new Host())).cores;
  if (rest.length === 0) context.skip('needs two cores');
  const { peer, node, script, pids } = await setUp({ detect: true }, { host: { env: {} } });
  const coresOf = (pid) =>
    execFileSync('taskset', ['-p', `${pid}`], { encoding: 'utf8' })
      .trim()
      .split(' ')
      .at(-1);
  const mask = (cores) => cores.reduce((bits, number) => bits | (1n << BigInt(number)), 0n).toString(16);
  const unpinned = script('r1', `echo $$ >>pids; ${UNTIL_GO}`);
  peer.assign(node, 1, [unpinned]);
  await pids();
  peer.assign(node, 2, [unpinned, script('r2', `echo $$ >>pids; ${UNTIL_GO}`, { member: { cores: [core] } })]);
  const started = await pids(2);
  await expect.poll(() => started.map(coresOf)).toEqual([mask(rest), mask([core])]);
  peer.assign(node, 3, [unpinned]);
  await expect.poll(() => coresOf(started[0])).toBe(mask([core, ...rest]));
});

test("runAs runs a principal's command as its user", async (context) => {
  if (process.getuid() !== 0) context.skip('needs root');
  const { peer, node, ended, output } = await setUp({ runAs: { ann: 'nobody' } });
  peer.assign(node, 1, [commandOn(node, 'r1', ['sh', '-c', 'id -un; id -G; echo $USER; exit 4'])]);
  expect(await ended('r1')).toMatchObject({ exitCode: 4 });
  expect((await output('r1')).stdout).toBe(`nobody\n${execFileSync('id', ['-G', 'nobody'])}nobody\n`);
});
