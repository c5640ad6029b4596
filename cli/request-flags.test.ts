import { Command } from 'commander';
import { expect, test } from 'vitest';
import { requestDocument, validate } from '../libs/model/index.js';
import { faultOf, saved } from '../tests/cli/files.js';
import { addRequestFlags, readRequest, readRequestOrTable } from './request-flags.js';

const flags = (line) => addRequestFlags(new Command().exitOverride()).parse(line.split(' '), { from: 'user' }).opts();
const read = (document) => validate(requestDocument, document);
const request = (line) => read(readRequest(flags(line)));

test.each([
  ['--gpus 0.5', { gpu: 0.5 }],
  [
    '--gpus 2 --vram 20GiB --gpu-model A100,H100 --gpu-model L4',
    { gpu: { count: 2, vram: '20GiB', models: ['A100', 'H100', 'L4'] } },
  ],
  [
    '--share 0.25 --compute-capability 8.0 --linked',
    { gpu: { share: 0.25, minComputeCapability: '8.0', linked: true } },
  ],
  [
    '--cpu 2 --pin-cores --ram 1GiB --disk 1GB --ports 2 --resource nic0=1',
    { pinCores: true, resources: { cpu: 2, ram: '1GiB', disk: '1GB', ports: 2, nic0: 1 } },
  ],
  [
    '--model m --model-vram 140GB --layers 80 --gpu-layers 10 --split cluster --offload',
    { model: { name: 'm', vram: '140GB', layers: 80, gpuLayers: 10, split: 'cluster', offload: true } },
  ],
  [
    '--label a=b=c --prefer d=e --arch x64 --runtime cuda>=12.4 --runtime node --feature ib',
    {
      placement: {
        required: {
          labels: { a: 'b=c' },
          architectures: ['x64'],
          runtimes: [{ name: 'cuda', versionRange: '>=12.4' }, { name: 'node' }],
          features: ['ib'],
        },
        preferred: [{ labels: { d: 'e' }, weight: 50 }],
      },
    },
  ],
  [
    '--name n --key k --tag a=1 --env e --free --node x,y --members 2 --same-label rack --strategy spread',
    {
      name: 'n',
      key: 'k',
      tags: { a: '1' },
      environment: 'e',
      free: true,
      nodes: ['x', 'y'],
      members: 2,
      sameLabel: 'rack',
      strategy: 'spread',
    },
  ],
  [
    '--gpus 1 --ttl 30s --duration 1h --wait 5m --priority -2 --preemptible',
    { gpu: 1, ttl: '30s', duration: '1h', wait: '5m', priority: -2, preemptible: true },
  ],
])('%s is the same as its document', (line, document) => {
  expect(request(line)).toEqual(read(document));
});

test('flags override a file, field by field', () => {
  const file = saved('request.yaml', 'gpu: 0.5\nresources: { cpu: 1, ram: 1GiB }\n');
  expect(request(`-f ${file} --cpu 4 --gpu-model L4`)).toEqual(
    read({ gpu: { share: 0.5, models: ['L4'] }, resources: { cpu: 4, ram: '1GiB' } }),
  );
  expect(request(`-f ${file} --gpus 2`).gpu).toMatchObject({ count: 2, shareMilli: 0 });
});

test('a fault is blamed on the flag or on the line that it came from', () => {
  const file = saved('request.yaml', 'gpu: 1\nresources:\n  ram: 16\n');
  expect(faultOf(() => request(`-f ${file} --cpu 1`))).toMatchObject({ line: 3, path: 'resources.ram' });
  const fault = faultOf(() => request(`-f ${file} --ram 32`));
  expect(fault).toEqual({
    code: 'invalid',
    path: 'resources.ram',
    message: expect.stringMatching(/^--ram: resources.ram has no unit/),
  });
});

test("flags apply to every row of a table, and one key becomes each row's own", () => {
  const file = saved('tasks.csv', 'cpu\n1\n2\n');
  expect(readRequestOrTable(flags(`-f ${file} --env e --key run`)).map((task) => read(task.document))).toMatchObject([
    { environment: 'e', key: 'run:2', amounts: { cpu: 1000 } },
    { environment: 'e', key: 'run:3', amounts: { cpu: 2000 } },
  ]);
  expect(() => readRequest(flags(`-f ${file}`))).toThrow(/is a table/);
});
