import { expect, test } from 'vitest';
import { gpuNode } from '../support/cluster.js';
import { useClusters } from './cluster.js';
import { saved } from './files.js';

const start = useClusters();

test('nodes lists and filters the fleet, and node show gives one pool', async () => {
  const { berth, admin } = await start([gpuNode('a', 2, { labels: { zone: 'x' } }), gpuNode('b', 0)]);
  await admin.reserve({ gpu: 0.5, resources: { cpu: 4, ram: '8GiB' } });
  expect(await berth.text('nodes')).toMatch(/^a +online +4\/64 +8GiB\/512GiB +0.5\/2 +1 +A100 +40GiB +- +- +1 /m);
  expect(await berth.value('nodes --label zone=x')).toMatchObject([{ name: 'a' }]);
  expect(await berth.text('node show a')).toMatch(/^gpu\d +A100 +ok +80 GiB +40 GiB +50% \(40 GiB\) /m);
  expect(await berth.json('node show c')).toMatchObject({ code: 1, value: { error: { code: 'not_found' } } });
});

test('top prints once when its output is not a terminal, and shows what is not measured as unknown', async () => {
  const { berth, admin } = await start([gpuNode('a', 2), gpuNode('b', 1)]);
  await admin.reserve({ name: 'train', gpu: 1, nodes: ['a'] });
  expect(await berth.text('top --mine')).toMatch(/^GPUs: +1 in view, 1 booked, \? wasted\n[^]* train .* \?\/80 /);
  expect(await berth.value('top --node b')).toMatchObject({ holders: [], gpus: [{ node: 'b', waste: { booked: 0 } }] });
});

test('a cordon keeps new work off a GPU or a node until it is lifted', async () => {
  const { berth, admin } = await start([gpuNode('a', 2)]);
  const fits = async (gpu) => (await admin.explain({ gpu })).fits;
  expect(await berth.text('node cordon a --gpu gpu1 --reason', 'ECC errors')).toBe(
    'a is online, with gpu1 cordoned.\n',
  );
  expect([await fits(1), await fits(2)]).toEqual([true, false]);
  await berth.text('node uncordon a --gpu gpu1');
  expect(await fits(2)).toBe(true);
  expect(await berth.value('node cordon a --reason firmware')).toMatchObject({ state: 'cordoned', reason: 'firmware' });
  expect(await fits(1)).toBe(false);
  expect(await berth.text('node uncordon a')).toBe('a is online.\n');
});

test('a dry run of a drain says what would not fit, and --wait returns when the node is empty', async () => {
  const { berth, admin } = await start([gpuNode('a', 4), gpuNode('b', 1)]);
  const big = await admin.reserve({ name: 'big', gpu: 2 });
  expect(await berth.text('node drain a --dry-run')).toMatch(/holds 1 reservation, of which 1 would not fit[^]*big/);
  expect(await admin.nodes({ state: 'online' })).toHaveLength(2);

  const draining = berth.start('node drain a --wait --deadline 1h --json');
  await expect.poll(() => draining.stderr).toContain('Waiting for 1 reservation');
  expect((await admin.call('node', { id: 'a' })).drainDeadline).toBeDefined();
  await admin.release(big.id);
  const { code, stdout } = await draining.done;
  expect([code, JSON.parse(stdout).node.reservations]).toEqual([0, 0]);
});

test('a node is removed only once its agent is gone, or by force', async () => {
  const { berth, admin, cluster } = await start([]);
  const fleet = await cluster.addNodes([gpuNode('a', 1)]);
  expect(await berth.json('node remove a')).toMatchObject({ code: 1, value: { error: { code: 'conflict' } } });
  await fleet.stop();
  expect(await berth.text('node remove a --force')).toBe('a is removed.\n');
  await expect.poll(() => admin.nodes()).toEqual([]);
});

test('a pending node takes work once it is approved', async () => {
  const { berth, admin, cluster, as } = await start([], { requireApproval: true });
  await cluster.addPrincipal('lab', 'agent');
  const fleet = saved('fleet.csv', 'name,cpu,ram,gpu\na,4,8GiB,1\n');
  as('lab').start('agent --simulate', fleet, '--state-dir', `${berth.home}/agent`);
  await expect.poll(() => admin.nodes()).toMatchObject([{ state: 'pending', synced: true }]);
  expect(await berth.value('nodes --state pending')).toHaveLength(1);
  expect(await berth.text('node approve a')).toBe('a is online.\n');
  expect((await admin.explain({ gpu: 1 })).fits).toBe(true);
});
