import fs from 'node:fs';
import { expect, test } from 'vitest';
import { useClusters } from './cluster.js';
import { example } from './files.js';

const start = useClusters();
const requests = fs.readdirSync(example('')).filter((file) => file.startsWith('request'));

test('on the example fleet and environments, every example request and task is granted', async () => {
  const { berth, admin } = await start([]);
  const state = (name) => `${berth.home}/${name}`;
  berth.start('agent --simulate', example('fleet.csv'), '--state-dir', state('fleet'));
  berth.start('agent --config', example('node.yaml'), '--state-dir', state('node'));
  await expect.poll(async () => (await admin.nodes()).filter(({ synced }) => synced)).toHaveLength(5);
  await berth.text('apply -f', example('environments.yaml'));

  expect(requests.length).toBeGreaterThan(0);
  for (const file of requests) {
    const { id, state } = await berth.value('reserve -f', example(file));
    expect(state, file).toBe('active');
    await admin.release(id);
  }
  const tasks = await berth.value('reserve -f', example('tasks.csv'));
  expect(tasks.map(({ state }) => state)).toEqual(Array(5).fill('active'));
});
