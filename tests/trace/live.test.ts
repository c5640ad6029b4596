import fs from 'node:fs';
import path from 'node:path';
import { parse } from 'csv-parse/sync';
import { expect, onTestFinished, test } from 'vitest';
import { cliWith } from '../cli/berth.js';
import { testDataOrSkip } from '../support/data.js';
import { startUp, tempHome } from '../support/up.js';

const MIB = 2 ** 20;
const rowsOf = (file: string) => parse(fs.readFileSync(file), { columns: true });
const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);

/** Books the answers against the two tables alone. Returns what is in use, and throws where anything is overbooked. */
function rebook(nodeRows, taskRows, answers) {
  const nodes = new Map(
    nodeRows.map((row) => [row.sn, { cpu: +row.cpu_milli, ram: +row.memory_mib, gpus: Array(+row.gpu).fill(1000) }]),
  );
  const fits = (node, task) =>
    node.cpu >= +task.cpu_milli &&
    node.ram >= +task.memory_mib &&
    node.gpus.filter((free) => free >= +task.gpu_milli).length >= +task.num_gpu;
  const granted = taskRows.filter((task, row) => {
    const [member] = answers[row].members ?? [];
    if (!member) return false;
    const node = nodes.get(member.nodeName);
    const indexes = new Set(member.gpus.map(({ index }) => index));
    node.cpu -= task.cpu_milli;
    node.ram -= task.memory_mib;
    for (const index of indexes) node.gpus[index] -= task.gpu_milli;
    const sound = answers[row].name === task.name && indexes.size === +task.num_gpu;
    if (!sound || ![node.cpu, node.ram, ...node.gpus].every((free) => free >= 0))
      throw new Error(`${task.name} overbooks ${member.nodeName}.`);
    return true;
  });
  const refused = taskRows.filter((_, row) => answers[row].error);
  const all = [...nodes.values()];
  expect(refused.filter((task) => all.some((node) => fits(node, task)))).toEqual([]);
  return {
    running: granted.length,
    inUse: {
      cpu: sum(granted.map((task) => +task.cpu_milli)) / 1000,
      ram: sum(granted.map((task) => task.memory_mib * MIB)),
      gpu: sum(granted.map((task) => task.num_gpu * task.gpu_milli)) / 1000,
    },
  };
}

async function runThrough(nodesFile: string, tasksFile: string) {
  const [nodes, tasks] = [nodesFile, tasksFile].map(rowsOf);
  const up = await startUp({ args: ['--no-agent'] });
  const berth = cliWith(up.env);
  const agents = berth.start('agent --simulate', nodesFile);
  onTestFinished(async () => {
    agents.child.kill();
    await agents.done;
    await up.stop();
  });
  const admin = await up.connect();
  const ready = async () =>
    (await admin.nodes({ state: 'online' })).filter(({ synced, simulated }) => synced && simulated).length;
  await expect.poll(ready, { interval: 500, timeout: 80_000 }).toBe(nodes.length);

  const { code, value: answers } = await berth.json('reserve -f', tasksFile);
  expect(answers).toHaveLength(tasks.length);
  const expected = rebook(nodes, tasks, answers);
  expect(code).toBe(expected.running < tasks.length ? 3 : 0);
  expect(await berth.value('usage')).toMatchObject([{ environment: 'default', ...expected }]);
  expect(await berth.value('audit')).toMatchObject({ ok: true, problems: [] });
  return { nodes: nodes.length, tasks: tasks.length, placed: expected.running };
}

test('a table of tasks fills a simulated fleet, overbooks nothing, and the books agree', async () => {
  const folder = tempHome();
  onTestFinished(() => fs.rmSync(folder, { recursive: true }));
  const write = (name: string, header: string, count: number, row: (n: number) => unknown[]) => {
    fs.writeFileSync(
      path.join(folder, name),
      [header, ...Array.from({ length: count }, (_, n) => row(n).join())].join('\n'),
    );
    return path.join(folder, name);
  };
  const nodes = write('nodes.csv', 'sn,cpu_milli,memory_mib,gpu,model', 20, (n) => [
    `n${n}`,
    64_000,
    262_144,
    2 ** (n % 4),
    'T4',
  ]);
  const tasks = write('tasks.csv', 'name,cpu_milli,memory_mib,num_gpu,gpu_milli', 200, (n) => {
    const [count, milli] = [
      [0, 0],
      [1, 250],
      [1, 470],
      [1, 1000],
      [2, 1000],
    ][n % 5];
    return [`t${n}`, 1500 + 500 * (n % 7), 4096 * (1 + (n % 3)), count, milli];
  });
  const { placed } = await runThrough(nodes, tasks);
  expect(placed).toBeGreaterThan(100);
  expect(placed).toBeLessThan(200);
});

test('the Alibaba trace runs through the live system', { timeout: 240_000 }, async (context) => {
  const [nodes, tasks] = ['node_list_all_node', 'pod_list_default'].map((name) =>
    testDataOrSkip(context, `traces/openb_${name}.csv`),
  );
  expect(await runThrough(nodes, tasks)).toMatchObject({ nodes: 1523, tasks: 8152 });
});
