import { describe, expect, test } from 'vitest';
import { GIB } from '../../model/index.js';
import { nodeRecord } from '../testing/builders.js';
import { Rig } from '../testing/rig.js';

const CPU = { resources: { cpu: 1 } };
const requiring = (required) => ({ ...CPU, placement: { required } });
const cuda = (versionRange) => requiring({ runtimes: [{ name: 'cuda', versionRange }] });
const nodeOf = (rig, request) => rig.reserve(request).members[0].node;

/** The request, a node that matches, one that does not, and what is said of that one. */
const RULES = {
  'architectures are any of, under any of their names': [
    requiring({ architectures: ['ppc64', 'AArch64'] }),
    { architecture: 'arm64' },
    { architecture: 'x64' },
    'architecture: needs ppc64 or AArch64, is x64',
  ],
  'operating systems are any of, in any case': [
    requiring({ operatingSystems: ['darwin', 'Linux'] }),
    {},
    { os: 'windows' },
    'operating_system: needs darwin or Linux, is windows',
  ],
  'executors are all of': [
    requiring({ executors: ['docker', 'process'] }),
    { executors: ['process', 'docker'] },
    { executors: ['process'] },
    'executor: lacks the executor docker',
  ],
  'features are all of': [
    requiring({ features: ['avx2', 'rdma'] }),
    { features: ['rdma', 'avx2', 'sgx'] },
    { features: ['rdma'] },
    'feature: lacks the feature avx2',
  ],
  'a runtime without a range is any version': [
    cuda(),
    { runtimes: { cuda: 'N/A' } },
    {},
    'runtime: needs cuda, has none',
  ],
  'a runtime matches by range': [
    cuda('>=12.4'),
    { runtimes: { cuda: '12.10' } },
    { runtimes: { cuda: '12.1' } },
    'runtime: needs cuda >=12.4, has 12.1',
  ],
  'a version that cannot be read matches no range, and is shown as it came': [
    cuda('*'),
    { runtimes: { cuda: '13.0.0-rc.1' } },
    { runtimes: { cuda: 'Not Found' } },
    'runtime: needs cuda *, has Not Found',
  ],
  'labels are all of, exactly': [
    requiring({ labels: { zone: 'a', rack: '1' } }),
    { labels: { zone: 'a', rack: '1', more: 'x' } },
    { labels: { zone: 'A', rack: '1' } },
    'label: lacks the label zone=a',
  ],
  "minMemoryBytes is the node's size": [
    requiring({ minMemoryBytes: '64GiB' }),
    { ram: '64GiB' },
    { ram: '63GiB' },
    'memory: needs 64 GiB ram, has 63 GiB in all',
  ],
  "minDiskBytes is the node's size, however full it is": [
    requiring({ minDiskBytes: '1TiB' }),
    { disk: '1TiB', readings: { diskFreeBytes: GIB } },
    { disk: '512GiB' },
    'disk: needs 1 TiB disk, has 512 GiB in all',
  ],
  'gpuVendor ignores case': [
    requiring({ gpuVendor: 'AMD' }),
    { gpus: [{ vendor: 'amd' }] },
    { gpus: 1 },
    'gpu: has no AMD GPU',
  ],
  'a GPU model matches whole words, in any case': [
    { gpu: { models: ['T4', 'a10'] } },
    { gpus: [{ model: 'NVIDIA A10' }] },
    { gpus: 1 },
    'gpu: needs 1 T4 or a10 GPU, has 0 (1 of model NVIDIA A100)',
  ],
  'minComputeCapability is a lower bound': [
    { gpu: { minComputeCapability: '8.6' } },
    { gpus: [{ computeCapability: '12.0' }] },
    { gpus: 1 },
    'gpu: needs 1 GPU, has 0 (1 of compute capability 8.0)',
  ],
  'a command needs allowExec': [
    { command: ['true'] },
    {},
    { allowExec: false },
    'exec: does not run commands (allowExec is off)',
  ],
};

test.each(Object.entries(RULES))('%s', (_, [request, matching, other, said]) => {
  const rig = new Rig({ a: other });
  const { code, nearest } = rig.refusal(request);
  expect([code, ...nearest.reasons.map(({ reason, message }) => `${reason}: ${message}`)]).toEqual([
    'unsatisfiable',
    said,
  ]);
  rig.join('b', matching);
  expect(nodeOf(rig, request)).toBe('b');
});

test('minMemoryBytes and minDiskBytes claim nothing', () => {
  const rig = new Rig({ n: { disk: '1TiB' } });
  rig.reserve({ resources: { ram: '512GiB' } });
  const { members } = rig.reserve(requiring({ minMemoryBytes: '512GiB', minDiskBytes: '1TiB' }));
  expect(members[0].resources).toEqual({ cpu: 1 });
});

test('on a node of mixed GPUs, only those of the vendor and model asked for are granted', () => {
  const rig = new Rig({ n: { gpus: [{}, { vendor: 'amd', model: 'MI300X' }, { model: 'NVIDIA T4' }] } });
  const requests = [{ gpu: 1, ...requiring({ gpuVendor: 'amd' }) }, { gpu: { models: ['T4'] } }];
  expect(requests.map((request) => rig.reserve(request).members[0].gpus[0].index)).toEqual([1, 2]);
});

test.each([
  ['unreachable', 'no_capacity', { liveness: 'unreachable' }],
  ['offline', 'unsatisfiable', { liveness: 'offline' }],
  ['pending', 'unsatisfiable', { needsApproval: true }],
])('a node that is %s is worker_unavailable, and the answer %s', (state, code, record) => {
  const rig = new Rig();
  rig.join('n', {}, record);
  expect(rig.refusal(CPU)).toMatchObject({
    code,
    nearest: { reasons: [{ reason: 'worker_unavailable', message: `is ${state}` }] },
  });
});

test('`nodes` keeps a request to those named, by name or by id', () => {
  const rig = new Rig({ a: {}, b: { name: 'big' }, c: {} });
  expect([['big'], ['c', 'gone'], ['b']].map((nodes) => nodeOf(rig, { ...CPU, nodes }))).toEqual(['b', 'c', 'b']);
  expect(rig.refusal({ ...CPU, nodes: ['gone'] }).message).toBe('There is no node gone.');
});

test('there is no cap on the number of nodes considered', () => {
  const rig = new Rig();
  const fleet = Array.from({ length: 3000 }, (_, at) =>
    nodeRecord(`n${1000 + at}`, { cpu: 1, labels: { at: `${at}` } }),
  );
  rig.engine.setNodes(fleet, [], rig.nowMs);
  for (const { id } of fleet) rig.engine.sync(id, { version: 0, records: [] }, [], rig.nowMs);
  expect(nodeOf(rig, { ...CPU, placement: { preferred: [{ labels: { at: 2999 }, weight: 1 }] } })).toBe('n3999');
});

describe('the choice among nodes that fit', () => {
  const preferring = (...pairs) => ({
    placement: { preferred: pairs.map(([labels, weight]) => ({ labels, weight })) },
  });
  const labelled = (...sets) => Object.fromEntries(sets.map((labels, index) => ['abc'[index], { labels }]));
  const spread = { strategy: 'spread' };

  /** The fleet, the nodes that have a small reservation each, the request, and the winner. */
  const CHOICES = {
    'a node scores the sum of its weights': [
      labelled({ x: '1' }, { y: '1', z: '1' }),
      [],
      preferring([{ x: 1 }, 50], [{ y: 1 }, 30], [{ z: 1 }, 21]),
      'b',
    ],
    'a preference counts only if the node has all its labels': [
      labelled({ x: '1' }, { z: '1' }),
      [],
      preferring([{ x: 1, y: 1 }, 100], [{ z: 1 }, 1]),
      'b',
    ],
    'a preference that no node meets rules none out': [labelled({}), [], preferring([{ x: 1 }, 100]), 'a'],
    'the score comes before the strategy': [
      labelled({}, { x: '1' }),
      ['b', 'b'],
      { ...preferring([{ x: 1 }, 1]), ...spread },
      'b',
    ],
    'pack, the default, keeps CPU work off GPU nodes': [{ a: { gpus: 8 }, b: {} }, [], {}, 'b'],
    'pack leaves a large node whole': [{ a: { gpus: 8 }, b: { gpus: 1 } }, [], { gpu: 1 }, 'b'],
    'spread takes the most free slots': [{ a: { slots: 2 }, b: { slots: 5 } }, ['b', 'b'], spread, 'b'],
    'spread takes no cap as the most slots': [{ a: { slots: 1e6 }, b: {} }, ['b'], spread, 'b'],
    'spread then takes the fewest reservations': [{ a: { slots: 4 }, b: { slots: 3 } }, ['a'], spread, 'b'],
    'the id breaks ties under pack': [{ c: {}, a: {}, b: {} }, [], {}, 'a'],
    'the id breaks ties under spread, whatever the hardware': [{ c: {}, b: { cpu: 8 }, a: {} }, ['a'], spread, 'b'],
  };

  test.each(Object.entries(CHOICES))('%s', (_, [fleet, busy, request, winner]) => {
    const rig = new Rig(fleet);
    for (const node of busy) rig.reserve({ ...CPU, nodes: [node] });
    expect(nodeOf(rig, { ...CPU, ...request })).toBe(winner);
  });
});
