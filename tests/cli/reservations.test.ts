import { expect, test } from 'vitest';
import { gpuNode } from '../support/cluster.js';
import { useClusters } from './cluster.js';
import { saved } from './files.js';

const start = useClusters();
const GIB = 2 ** 30;
const rows = (count, cells) => Array.from({ length: count }, (_, index) => `task-${index},${cells}\n`).join('');

test('a reservation is made, listed, shown, renewed and released', async () => {
  const { berth } = await start([gpuNode('a', 2)]);
  const made = await berth.value('reserve --name job --gpus 1 --vram 20GiB --cpu 2 --tag team=x --ttl 1m');
  expect(made).toMatchObject({
    state: 'active',
    members: [{ nodeName: 'a', resources: { cpu: 2, gpu: 0.25 }, gpus: [{ vram: 20 * GIB }] }],
  });
  expect(await berth.value('ps --tag team=x')).toEqual([made]);
  expect(await berth.value('ps --tag team=y')).toEqual([]);
  expect(await berth.text('ps')).toMatch(
    new RegExp(`^ID +NAME .*\n${made.id} +job +admin +default +active +a\\[gpu\\d\\] `),
  );
  expect(await berth.text('show', made.id)).toMatch(/gpu\d +A100, 25%, 20 GiB, GPU-a-\d/);

  const renewed = await berth.value('renew --ttl 4h', made.id);
  expect(Date.parse(renewed.expiresAt) - Date.parse(made.expiresAt)).toBeGreaterThan(3 * 3_600_000);
  expect(await berth.text('release', made.id)).toBe(`${made.id} is ended: released.\n`);
  expect(await berth.json('renew', made.id)).toMatchObject({ code: 1, value: { error: { code: 'ended' } } });
  expect(await berth.text('ps')).toBe('No reservations.\n');
});

test('a refusal has its code, its reasons and exit code 3', async () => {
  const { berth, admin } = await start([gpuNode('a', 2)]);
  await admin.reserve({ gpu: 1 });
  expect(await berth.json('reserve --gpus 2')).toMatchObject({
    code: 3,
    value: { error: { code: 'no_capacity', reasons: [{ reason: 'gpu', nodes: 1 }] } },
  });
  expect(await berth.json('reserve --gpus 3')).toMatchObject({ code: 3, value: { error: { code: 'unsatisfiable' } } });
  expect(await berth.run('reserve --gpus 2')).toMatchObject({
    code: 3,
    stdout: '',
    stderr: expect.stringContaining('gpu (1 node)'),
  });
});

test("explain gives each node's reasons, or the grant, and reserves nothing", async () => {
  const { berth, admin } = await start([gpuNode('small', 1), gpuNode('busy', 4)]);
  await admin.reserve({ gpu: 2 });
  const refusal = await berth.text('explain --gpus 4');
  expect(refusal).toMatch(/^busy +gpu +not now /m);
  expect(refusal).toMatch(/^small +gpu +never /m);
  expect(await berth.text('explain --gpus 2')).toMatch(/It fits now[^]*node +busy/);
  const table = await berth.value('explain -f', saved('tasks.csv', 'name,gpu\nx,2\ny,8\n'));
  expect(table).toMatchObject([
    { name: 'x', fits: true },
    { name: 'y', fits: false },
  ]);
  expect(await admin.reservations()).toHaveLength(1);
});

test('a table is served in its order, exits 3 for a refusal, and can be sent again under one key', async () => {
  const { berth, admin } = await start([gpuNode('a', 8)]);
  const file = saved('tasks.csv', `name,gpu\n${rows(200, 0.1)}`);
  const first = await berth.json('reserve --key batch -f', file);
  expect(first.code).toBe(3);
  expect(first.stderr).toMatch(/^80 granted, 120 refused/);
  expect(first.value.map((row) => row.state ?? row.error.code)).toEqual([
    ...Array(80).fill('active'),
    ...Array(120).fill('no_capacity'),
  ]);
  expect(first.value[80]).toMatchObject({ name: 'task-80', line: 82 });

  const again = await berth.json('reserve --key batch -f', file);
  expect(again.value.map(({ id }) => id)).toEqual(first.value.map(({ id }) => id));
  expect(await admin.reservations()).toHaveLength(80);
});

test('one bad row stops the whole table before anything is reserved', async () => {
  const { berth, admin } = await start([gpuNode('a', 8)]);
  const file = saved('tasks.csv', `name,cpu\n${rows(5, 1)}last,many\n`);
  expect(await berth.json('reserve -f', file)).toMatchObject({ code: 2, value: { error: { line: 7 } } });
  expect(await admin.reservations()).toEqual([]);
});

test('a waiter shows in the queue, and its command returns with the grant', async () => {
  const { berth, admin } = await start([gpuNode('a', 1)]);
  const holder = await admin.reserve({ gpu: 1, duration: '1h' });
  const waiter = berth.start('reserve --gpus 1 --name next --wait 10m --json');
  await expect.poll(() => waiter.stderr).toMatch(/Queued as \S+ at position 1, expected to start in /);
  expect(await berth.text('queue')).toMatch(/^1 +\S+ +next +admin +default +0 +gpu 1 /m);
  await admin.release(holder.id);
  const { code, stdout } = await waiter.done;
  expect([code, JSON.parse(stdout).state]).toEqual([0, 'active']);
});

test('a wait that runs out is a refusal, and --detach leaves the waiter queued', async () => {
  const { berth, admin } = await start([gpuNode('a', 1)]);
  await admin.reserve({ gpu: 1 });
  expect(await berth.json('reserve --gpus 1 --wait 200ms')).toMatchObject({
    code: 3,
    value: { error: { code: 'no_capacity' } },
  });
  const { id } = await berth.value('reserve --gpus 1 --wait 10m --detach');
  expect(await berth.value('queue')).toMatchObject([{ id, state: 'queued', position: 1 }]);
});

test.each([
  ['SIGINT', 130],
  ['SIGTERM', 143],
])('%s takes a waiter out of the queue', async (signal, exitCode) => {
  const { berth, admin } = await start([gpuNode('a', 1)]);
  await admin.reserve({ gpu: 1 });
  const waiter = berth.start('reserve --gpus 1 --wait 10m --json');
  await expect.poll(() => admin.queue()).toHaveLength(1);
  waiter.child.kill(signal);
  const { code, stdout } = await waiter.done;
  expect([code, JSON.parse(stdout).error.code]).toEqual([exitCode, 'interrupted']);
  expect(await admin.queue()).toEqual([]);
});

test("Ctrl-C cancels a table's waiters, and prints what stays held", async () => {
  const { berth, admin } = await start([gpuNode('a', 2)]);
  const table = berth.start('reserve --wait 10m --json -f', saved('tasks.csv', `name,gpu\n${rows(100, 1)}`));
  await expect.poll(() => admin.queue()).toHaveLength(98);
  table.child.kill('SIGINT');
  const { code, stdout } = await table.done;
  expect(code).toBe(130);
  const held = JSON.parse(stdout).filter(({ id }) => id);
  expect(held).toHaveLength(2);
  expect(await admin.reservations()).toEqual(held);
});

test("only an admin's --force frees at once what another holds", async () => {
  const { berth, cluster, as } = await start([gpuNode('a', 1)]);
  const { id } = await (await cluster.addPrincipal('ci')).reserve({ gpu: 1 });
  await cluster.addPrincipal('other');
  expect(await as('other').json('release --force', id)).toMatchObject({
    code: 1,
    value: { error: { code: 'forbidden' } },
  });
  expect(await berth.text('release', id)).toMatch(/is stopping.*freed once/);
  expect(await berth.value('release --force', id)).toMatchObject({ state: 'ended' });
});

test('a command rides out a change of leader', async () => {
  const { berth, cluster } = await start([gpuNode('a', 1)]);
  const listener = await cluster.bus('watcher');
  await cluster.services.allocator.stop();
  const asked = new Promise((resolve) => listener.subscribe(listener.subjects.api('admin', 'reserve'), resolve));
  await listener.flush();
  const reserving = berth.value('reserve --gpus 1');
  await asked;
  await cluster.startService('allocator');
  expect(await reserving).toMatchObject({ state: 'active' });
});
