import { describe, expect, test } from 'vitest';
import { GIB } from '../../model/index.js';
import { configured } from '../testing/builders.js';
import { Rig } from '../testing/rig.js';

const fpga = (id, more) => ({ id, type: 'fpga', discrete: true, ...more });
const NODE = { gpus: 4, resources: [fpga('f0'), fpga('f1'), { id: 'seats', total: 10_000 }] };
const take = (resources, more) => ({ resources, ...more });
const needs = (id, ...constraints) => ({ id, constraints });
const ramOf = (min, max) => ({ id: 'ram', min: min && `${min}GiB`, max: max && `${max}GiB` });

/** Each row has the environment's resources, a request, what is booked or why it never is, and perhaps its own node. */
function table(rows) {
  test.each(Object.entries(rows))('%s', (_, [resources, request, expected, n = NODE]) => {
    const outcome = new Rig({ n }, [{ id: 'e', resources }]).attempt({ ...request, environment: 'e' });
    if (typeof expected !== 'string') expect(outcome.members?.[0].resources ?? outcome).toEqual(expected);
    else expect(outcome).toMatchObject({ code: 'unsatisfiable', message: expect.stringContaining(expected) });
  });
}

describe('the resources that an environment lists', () => {
  table({
    'are all of them when it lists none': [[], take({ f0: 1, seats: 1 }, { gpu: 1 }), { f0: 1, seats: 1, gpu: 1 }],
    'always include cpu, ram, disk and ports': [
      [{ id: 'seats' }],
      take({ cpu: 1, ram: GIB, disk: GIB, ports: 1 }),
      { cpu: 1, ram: GIB, disk: GIB, ports: 1 },
    ],
    'rule out a GPU that is not listed': [[{ id: 'cpu' }], { gpu: 1 }, '4 not listed in environment e'],
    'rule out a declared resource that is not listed': [
      [{ id: 'gpu' }],
      take({ f0: 1 }),
      'f0 is not listed in environment e',
    ],
    'allow every device of a listed type': [[{ id: 'fpga' }], take({ f1: 1 }), { f1: 1 }],
    'give a request by type only the listed ids': [[{ id: 'f1' }], take({ fpga: 1 }), { f1: 1 }],
    'give no more GPUs than are listed by id': [[{ id: 'gpu2' }], { gpu: 2 }, 'needs 2 GPUs, has 1 (3 not listed'],
  });
});

describe('min', () => {
  table({
    'raises a missing amount': [[ramOf(2), { id: 'seats', min: 1 }], {}, { ram: 2 * GIB, seats: 1 }],
    'raises a smaller amount, and leaves a larger': [
      [{ id: 'cpu', min: 2 }, ramOf(2)],
      take({ cpu: 1, ram: '3GiB' }),
      { cpu: 2, ram: 3 * GIB },
    ],
    'of a device does not apply unasked': [
      [
        { id: 'gpu', min: 2 },
        { id: 'fpga', min: 2 },
      ],
      take({ cpu: 1 }),
      { cpu: 1 },
    ],
    'of a device applies when it is asked for': [
      [
        { id: 'gpu', min: 2 },
        { id: 'fpga', min: 2 },
      ],
      take({ f1: 1 }, { gpu: 1 }),
      { gpu: 2, f0: 1, f1: 1 },
    ],
    'raises a share': [[{ id: 'gpu', min: 0.5 }], { gpu: 0.1 }, { gpu: 0.5 }],
    'raises a slice in bytes': [[{ id: 'gpu', min: 0.5 }], { gpu: { vram: '1GiB' } }, { gpu: 0.5 }],
    "raises a model's slice": [[{ id: 'gpu', min: 1 }], { model: { name: 'm', vram: '1GiB' } }, { gpu: 1 }],
    'of the type raises a slice of a GPU named by id': [[{ id: 'gpu', min: 0.5 }], take({ gpu1: 0.1 }), { gpu: 0.5 }],
    'of the type adds to a GPU named by id': [[{ id: 'gpu', min: 2 }], take({ gpu1: 1 }), { gpu: 2 }],
  });

  test('of a fungible resource keeps work off the nodes that lack it', () => {
    const rig = new Rig({ a: {} }, [{ id: 'default', resources: [{ id: 'seats', min: 1 }] }]);
    rig.join('b', NODE);
    expect(rig.reserve(take({ cpu: 1 })).members[0]).toMatchObject({ node: 'b', resources: { seats: 1 } });
  });
});

describe('max', () => {
  table({
    'allows an equal amount': [[{ id: 'cpu', max: 4 }], take({ cpu: 4 }), { cpu: 4 }],
    'refuses a larger one': [
      [{ id: 'cpu', max: 4 }],
      take({ cpu: 4.001 }),
      '4.001 cpu, and the max of environment e is 4',
    ],
    'of gpu counts all slices': [[{ id: 'gpu', max: 1 }], { gpu: { count: 3, vram: '40GiB' } }, 'would take 1.5 gpu'],
    'of gpu counts those named by id': [[{ id: 'gpu', max: 1 }], take({ gpu0: 1, gpu1: 1 }), 'would take 2 gpu'],
    'of a type counts its devices': [[{ id: 'fpga', max: 1 }], take({ f0: 1, f1: 1 }), 'would take 2 fpga'],
  });

  test('and min are per member', () => {
    const rig = new Rig({ a: {}, b: {} }, [{ id: 'default', resources: [{ id: 'cpu', min: 3, max: 4 }] }]);
    expect(rig.reserve(take({ cpu: 2 }, { members: 2 })).members.map(({ resources }) => resources.cpu)).toEqual([3, 3]);
  });
});

describe('a constraint', () => {
  const gpuNeedsRam = [needs('gpu', ramOf(8, 32))];

  table({
    'holds per unit taken, and raises too little': [
      gpuNeedsRam,
      take({ ram: '1GiB' }, { gpu: 2 }),
      { gpu: 2, ram: 16 * GIB },
    ],
    'allows its max for each unit': [gpuNeedsRam, take({ ram: '64GiB' }, { gpu: 2 }), { gpu: 2, ram: 64 * GIB }],
    'refuses too much': [
      gpuNeedsRam,
      take({ ram: '65GiB' }, { gpu: 2 }),
      'would take 65 GiB ram, and a constraint of gpu allows at most 64 GiB',
    ],
    'does nothing when its resource is not taken': [gpuNeedsRam, take({ ram: '100GiB' }), { ram: 100 * GIB }],
    'adds up over the devices of one type': [
      [needs('gpu0', ramOf(8)), needs('gpu1', ramOf(4))],
      { gpu: 2 },
      { gpu: 2, ram: 12 * GIB },
    ],
    'sets no max if one of the devices has none': [
      [needs('gpu0', ramOf(8, 8)), { id: 'gpu1' }],
      take({ ram: '99GiB' }, { gpu: 2 }),
      { gpu: 2, ram: 99 * GIB },
    ],
    'of each type must hold, and they do not add up': [
      [needs('gpu', ramOf(8)), needs('cpu', ramOf(2))],
      take({ cpu: 3 }, { gpu: 1 }),
      { gpu: 1, cpu: 3, ram: 8 * GIB },
    ],
    'follows a chain': [
      [needs('gpu', { id: 'cpu', min: 4 }), needs('cpu', ramOf(2))],
      { gpu: 2 },
      { gpu: 2, cpu: 8, ram: 16 * GIB },
    ],
    'can bring in a device': [[needs('gpu', { id: 'fpga', min: 1 }), { id: 'fpga' }], { gpu: 1 }, { gpu: 1, f0: 1 }],
    'cannot raise past a max': [
      [needs('gpu', ramOf(8)), ramOf(undefined, 12)],
      { gpu: 2 },
      'would take 16 GiB ram, and the max of environment e is 12 GiB',
    ],
    'in a loop that cannot be met is refused': [
      [needs('cpu', ramOf(2)), needs('ram', { id: 'cpu', min: 1 })],
      take({ cpu: 1 }),
      'a constraint of',
    ],
  });

  test('makes a GPU whose required RAM is gone ungrantable, and says why', () => {
    const rig = new Rig({ n: { gpus: 1, ram: '16GiB' } }, [{ id: 'default', resources: gpuNeedsRam }]);
    rig.reserve(take({ ram: '10GiB' }));
    expect(rig.refusal({ gpu: 1 })).toMatchObject({
      code: 'no_capacity',
      message: expect.stringContaining('needs 8 GiB ram, has 6 GiB free (a min or a constraint raised the amount)'),
    });
  });

  test('of one GPU does not keep a request from another that needs less', () => {
    const gpus = [configured(needs('gpu0', ramOf(32))), configured(needs('gpu1', ramOf(8)))];
    expect(new Rig({ n: { gpus, ram: '16GiB' } }).reserve({ gpu: 1 }).members[0].gpus).toMatchObject([{ id: 'gpu1' }]);
  });

  test('is met by the one choice among many GPUs that can meet it', () => {
    const gpus = Array.from({ length: 16 }, (_, at) => configured(needs(`gpu${at}`, ramOf(at < 8 ? 3 : 2))));
    const { members } = new Rig({ n: { gpus, ram: '16GiB' } }).reserve({ gpu: 8 });
    expect(members[0].gpus.map(({ index }) => index)).toEqual([8, 9, 10, 11, 12, 13, 14, 15]);
  });

  test('is tried on a GPU of another size, where a slice counts as less', () => {
    const gpus = [{ memoryBytes: 20 * GIB }, {}];
    const rig = new Rig({ n: { gpus, ram: '2GiB' } }, [{ id: 'default', resources: gpuNeedsRam }]);
    expect(rig.reserve({ gpu: { vram: '20GiB' } }).members[0].resources).toEqual({ gpu: 0.25, ram: 2 * GIB });
  });

  test('gives the same result in any order of entries', () => {
    const entries = [
      needs('gpu', { id: 'fpga', min: 1 }, { id: 'f1', min: 1 }, { id: 'cpu', min: 2 }),
      needs('fpga', { id: 'cpu', min: 3 }),
      needs('cpu', ramOf(2), { id: 'seats', min: 0.5 }),
      { id: 'f1' },
      { id: 'seats', min: 1 },
    ];
    const reversed = entries.map((entry) => ({ ...entry, constraints: entry.constraints?.toReversed() })).reverse();
    const rotations = (list) => list.map((_, start) => [...list.slice(start), ...list.slice(0, start)]);
    for (const resources of [entries, reversed].flatMap(rotations)) {
      const { members } = new Rig({ n: NODE }, [{ id: 'default', resources }]).reserve({ gpu: 1 });
      expect(members[0].resources).toEqual({ gpu: 1, f1: 1, cpu: 3, ram: 6 * GIB, seats: 1.5 });
    }
  });
});

describe("the pool's min, max and constraints", () => {
  const pool = {
    gpus: [configured(needs('gpu0', ramOf(8)))],
    resources: [configured({ id: 'cpu', min: 2, max: 4 })],
  };
  const gpuAnd = (ramGib) => ({ gpu: 1, cpu: 2, ...(ramGib && { ram: ramGib * GIB }) });

  table({
    'apply by default': [[], { gpu: 1 }, gpuAnd(8), pool],
    'apply under a reference that does not speak of them': [[{ id: 'gpu0', total: 1 }], { gpu: 1 }, gpuAnd(8), pool],
    'refuse by default': [[], take({ cpu: 5 }), "would take 5 cpu, and the max of the node's pool is 4", pool],
    "give way to an environment's min": [[{ id: 'cpu', min: 0 }], take({ cpu: 0.5 }), { cpu: 0.5 }, pool],
    "give way to an environment's higher max": [[{ id: 'cpu', max: 8 }], take({ cpu: 8 }), { cpu: 8 }, pool],
    "do not raise past an environment's max": [[{ id: 'cpu', max: 1 }], take({ cpu: 0.5 }), { cpu: 1 }, pool],
    'are replaced by the constraints of a reference': [
      [needs('gpu0', { id: 'cpu', min: 3 })],
      { gpu: 1 },
      { gpu: 1, cpu: 3 },
      pool,
    ],
    'are replaced by those of a reference to the type': [[needs('gpu', ramOf(1))], { gpu: 1 }, gpuAnd(1), pool],
    'are removed by []': [[needs('gpu0')], { gpu: 1 }, gpuAnd(0), pool],
  });
});

test.each([
  [{ gpu: 1, resources: { cpu: 4 } }, { ram: 8 * GIB }],
  [
    { gpu: 0.25, resources: { cpu: 1, ram: '9GiB' } },
    { cpu: 2, gpu: 0.5 },
  ],
  [{ gpu: 1, resources: { cpu: 2, gpu3: 1, ram: '16GiB' } }, {}],
  [take({ cpu: 2, fpga: 1 }), { fpga: 2 }],
])('a dry run of %j shows what was raised', (request, raised) => {
  const resources = [
    { id: 'cpu', min: 2 },
    { ...needs('gpu', ramOf(8)), min: 0.5 },
    { id: 'fpga', min: 2 },
  ];
  expect(new Rig({ n: NODE }, [{ id: 'default', resources }]).explain(request).raised).toEqual(raised);
});

test("a pool's min and max of gpu bound the count, unless the environment has its own", () => {
  const nodes = { n: { gpus: 8, gpuBounds: { min: 2000, max: 3000 } } };
  const rig = new Rig(nodes);
  expect(rig.explain({ gpu: 1 }).raised).toEqual({ gpu: 2 });
  expect(rig.refusal({ gpu: 4 })).toMatchObject({ code: 'unsatisfiable', reasons: [{ reason: 'max' }] });
  const overriding = new Rig(nodes, [{ id: 'default', resources: [{ id: 'gpu', min: 1, max: 4 }] }]);
  expect([1, 4].map((gpu) => overriding.reserve({ gpu }).members[0].gpus.length)).toEqual([1, 4]);
});
