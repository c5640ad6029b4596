import { describe, expect, test } from 'vitest';
import { GIB, MIB } from '../../model/index.js';
import { gpuReading } from '../testing/builders.js';
import { Rig } from '../testing/rig.js';

const vram = (gib, count = 1) => ({ gpu: { count, vram: `${gib}GiB` } });
const ram = (gib) => ({ resources: { ram: `${gib}GiB` } });
const sized = (gib, gpus = 1, more = {}) => ({ gpus, gpu: { memoryBytes: gib * GIB }, ...more });
const foreign = (...sizes) => ({ readings: { gpus: sizes.map((size, index) => gpuReading('n', index, size)) } });
const gpusOf = (rig, request) => rig.reserve(request).members[0].gpus;
const indexesOf = (rig, request) => gpusOf(rig, request).map(({ index }) => index);

/** Each row is a node, then requests in turn with what becomes of them. */
function table(rows) {
  test.each(Object.entries(rows))('%s', (_, [n, ...steps]) => {
    const rig = new Rig({ n });
    const outcomes = steps.map(([request]) => rig.attempt(request).code ?? 'granted');
    expect(outcomes).toEqual(steps.map(([, expected]) => expected));
  });
}
const [yes, notNow, never] = ['granted', 'no_capacity', 'unsatisfiable'].map((code) => (request) => [request, code]);

describe('claims', () => {
  table({
    'a request takes count whole devices': [{ gpus: 3 }, yes({ gpu: 2 }), notNow({ gpu: 2 }), never({ gpu: 4 })],
    'slices are on count different devices': [{ gpus: 2 }, never(vram(1, 3)), yes(vram(1, 2))],
    'slices add up per device, not per node': [sized(24, 2), yes(vram(16, 2)), notNow(vram(12)), never(vram(30))],
    'slices of both kinds add up': [sized(80), yes({ gpu: 0.5 }), notNow(vram(41)), yes(vram(40)), notNow(vram(1))],
    'a slice excludes a whole claim': [{ gpus: 1 }, yes({ gpu: 0.001 }), notNow({ gpu: 1 })],
    'a whole claim excludes a slice': [{ gpus: 1, vramBudget: '50%' }, yes({ gpu: 1 }), notNow(vram(1))],
    'slicing: false forbids slices': [
      { gpus: [{ slicing: false }] },
      never(vram(1)),
      never({ gpu: 0.5 }),
      yes({ gpu: 1 }),
    ],
    'a device of unknown memory takes shares but not bytes': [
      sized(0),
      never(vram(1)),
      yes({ gpu: 0.75 }),
      notNow({ gpu: 0.5 }),
      yes({ gpu: 0.25 }),
    ],
    'a device named by id is that very one': [
      { gpus: 2 },
      yes({ resources: { gpu1: 1 } }),
      notNow({ resources: { gpu1: 0.5 } }),
      never({ resources: { gpu0: 2 } }),
      notNow({ resources: { gpu0: 1 }, gpu: 1 }),
    ],
  });

  test('a share is of physical memory, rounded down to bytes', () => {
    const rig = new Rig({ n: sized(24, 1, { vramBudget: '50%' }) });
    expect(gpusOf(rig, { gpu: 0.333 })).toMatchObject([{ share: 0.333, vram: 8_581_344_657 }]);
  });

  test('a slice counts as its fraction, rounded up to a thousandth, in quotas, constraints and prices', () => {
    const gpu = { id: 'gpu', total: 1, constraints: [{ id: 'cpu', min: 10 }] };
    const rig = new Rig({ n: sized(24, 2) }, [{ id: 'default', resources: [gpu], prices: { gpu: 100 } }]);
    const third = {
      pricePerHour: 33.4,
      members: [{ resources: { gpu: 0.334, cpu: 3.34 }, gpus: [{ vram: 8 * GIB }] }],
    };
    expect([rig.reserve(vram(8)), rig.reserve(vram(8))]).toMatchObject([third, third]);
    expect(rig.refusal(vram(8))).toMatchObject({ code: 'over_quota', rule: { needed: 0.334, available: 0.332 } });
  });

  test("the vendor's variable names the granted devices, and none for a member without a GPU", () => {
    const rig = new Rig({ n: { gpus: [{}, {}, { vendor: 'amd', uuid: '' }] } });
    const envs = [{ gpu: 3 }, ram(1)].map((request) => rig.reserve(request).members[0].env);
    expect(envs).toEqual([
      { CUDA_VISIBLE_DEVICES: 'GPU-n-0,GPU-n-1', ROCR_VISIBLE_DEVICES: '2' },
      { CUDA_VISIBLE_DEVICES: '', ROCR_VISIBLE_DEVICES: '' },
    ]);
  });
});

test.each([
  ['UUID', (name) => ({ uuid: name, model: name })],
  ['PCI address, when it has no UUID', (name) => ({ uuid: '', pciAddress: name, model: name })],
])('a GPU is known by %s, though a restart lists them in another order', (_, gpuNamed) => {
  const rig = new Rig({ n: { gpus: [...'ABCD'].map(gpuNamed) } });
  rig.reserve({ gpu: { models: ['B'] } });
  rig.join('n', { gpus: [...'DCBA'].map(gpuNamed) }, { instance: 'second', bootCount: 2 });
  expect(gpusOf(rig, { gpu: 3 }).map(({ model }) => model)).toEqual(['D', 'C', 'A']);
});

describe('a budget', () => {
  table({
    'caps what may be booked': [sized(80, 1, { vramBudget: '50%' }), never(vram(41)), yes(vram(30)), notNow(vram(11))],
    'is filled by shares that add up to it': [
      sized(24, 1, { vramBudget: '80%' }),
      yes({ gpu: 0.4 }),
      yes({ gpu: 0.4 }),
    ],
    'caps the shares of a device of unknown memory': [sized(0, 1, { vramBudget: '0.5' }), never({ gpu: 0.6 })],
    'of nothing withdraws the GPUs': [sized(80, 1, { vramBudget: '0%' }), never({ gpu: 1 }), never(vram(1))],
  });

  test.each([
    ['a percentage', '80%', [16e9, 32e9]],
    ['a fraction', '0.8', [16e9, 32e9]],
    ['an amount, in proportion', '12GB', [4e9, 8e9]],
    ['an amount above the physical one, clamped', '1TB', [20e9, 40e9]],
  ])('is spread over the devices as %s, and a whole claim books all of it', (_, vramBudget, expected) => {
    const rig = new Rig({ n: { gpus: [{ memoryBytes: 20e9 }, { memoryBytes: 40e9 }], vramBudget } });
    expect(gpusOf(rig, { gpu: 2 }).map((gpu) => gpu.vram)).toEqual(expected);
  });

  test('is named when it is what stands in the way, and foreign use beside it is not', () => {
    const rig = new Rig({ n: sized(80, 1, { vramBudget: '50%', ...foreign('20GiB') }) });
    expect(rig.refusal(vram(60)).message).toContain('1 with a vramBudget of only 40 GiB');
    rig.reserve(vram(30));
    expect(rig.refusal(vram(20)).message).toContain('1 with at most 10 GiB free');
  });
});

describe('memory used outside Berth', () => {
  table({
    'is not booked twice for a job that has not loaded': [sized(24), yes(vram(16)), notNow(vram(16)), yes(vram(6))],
    'comes out of capacity': [sized(24, 1, foreign('6GiB')), yes(vram(16)), notNow(vram(6)), yes(vram(2))],
    'comes out of the budget only where it does not fit beside it': [
      sized(80, 1, { vramBudget: '50%', ...foreign('30GiB') }),
      yes(vram(40)),
    ],
    'of 10% does not stop a whole claim': [sized(80, 1, foreign('8GiB')), yes({ gpu: 1 })],
    'over 10% does': [sized(80, 1, foreign(8 * GIB + 1)), notNow({ gpu: 1 }), yes(vram(70))],
  });

  test("does not include a holder's own, once it has loaded", () => {
    const rig = new Rig({ n: sized(24) });
    rig.reserve(vram(16));
    rig.join('n', sized(24, 1, { readings: { gpus: [{ ...gpuReading('n', 0, 0), usedBytes: 16 * GIB }] } }));
    expect(rig.reserve(vram(6)).state).toBe('active');
  });

  test('keeps whole claims off busy devices, is named in the refusal, and no longer counts once it stops', () => {
    const used = (busyMib) => ({ gpus: 8, ...foreign(...[0, 1, 2, 3].flatMap(() => [busyMib * MIB, 300 * MIB])) });
    const rig = new Rig({ n: used(80000) });
    expect([0, 1, 2, 3].flatMap(() => indexesOf(rig, { gpu: 1 }))).toEqual([1, 3, 5, 7]);
    expect(rig.refusal({ gpu: 1 })).toMatchObject({
      code: 'no_capacity',
      message: expect.stringContaining('4 with up to 78.13 GiB in use outside Berth, 4 held'),
    });
    rig.join('n', used(300));
    expect(indexesOf(rig, { gpu: 1 })).toEqual([0]);
  });

  test('is read afresh from the confirmation that work has stopped', () => {
    const rig = new Rig({ n: { gpus: 1 } });
    const { id } = rig.reserve({ gpu: 1, command: ['train'] });
    const heartbeat = { instance: 'first', counter: 2, ...foreign('40GiB') };
    rig.step(rig.engine.reportCommand('n', { id, stopped: true, exitCode: 0, message: '', heartbeat }, rig.nowMs));
    expect(rig.refusal({ gpu: 1 }).message).toContain('40 GiB in use outside Berth');
  });
});

describe('unified memory', () => {
  const unified = (gpuGib, more) => ({ ram: '120GiB', gpus: [{ unified: true, memoryBytes: gpuGib * GIB }], ...more });

  table({
    'is drawn on by VRAM and then RAM': [unified(120), yes(vram(70)), notNow(ram(60)), yes(ram(40))],
    'is drawn on by RAM and then VRAM': [unified(120), yes(ram(70)), notNow(vram(60)), yes(vram(50))],
    'is drawn on twice by a request for both': [unified(120), never({ ...vram(70), ...ram(60) })],
    "loses the system's own use": [unified(120, foreign('20GiB')), notNow(ram(101)), yes({ gpu: 1 })],
    'is all there for RAM when the GPU can address only a part': [unified(90), never(vram(91)), yes(ram(120))],
    'loses foreign use from the whole, not from that part': [unified(90, foreign('20GiB')), yes(vram(90))],
  });

  test("goes to a whole claim as far as the request's own RAM leaves it", () => {
    const rig = new Rig({ n: unified(120) });
    rig.reserve(ram(10));
    expect(gpusOf(rig, { gpu: 1, ...ram(30) })).toMatchObject([{ share: 1, vram: 80 * GIB }]);
    expect(rig.refusal(ram(1)).code).toBe('no_capacity');
  });
});

describe('a device that fails', () => {
  const faulty = (fault) => ({ gpus: 4, readings: { gpus: [gpuReading('n', 1, 0, fault)] } });

  test.each([
    ['lost', faulty('lost')],
    ['unreadable', faulty('unreadable')],
    ['missing', faulty('missing')],
    ['missing', { gpus: [0, 2, 3].map((index) => ({ index, id: `gpu${index}`, uuid: `GPU-n-${index}` })) }],
  ])('as %s gets no grants, its holder is told and keeps it, and the rest still serves', (fault, shape) => {
    const rig = new Rig({ n: { gpus: 4 } });
    const [a, b] = [0, 1].map(() => rig.reserve({ gpu: 1 }));
    rig.join('n', shape);
    expect(rig.show(a)).toEqual(a);
    expect(rig.show(b)).toEqual({ ...b, notice: `Its GPU gpu1 on n is ${fault}.` });
    rig.release(b);
    expect(rig.refusal({ gpu: 3 }).code).toBe('no_capacity');
    expect(indexesOf(rig, { gpu: 2, resources: { cpu: 8 } })).toEqual([2, 3]);
  });

  test('or is cordoned takes no slices either, and is named in the refusal', () => {
    const rig = new Rig({ n: { ...faulty('lost'), gpus: 2 } });
    rig.cordon('n', 'gpu0');
    expect(rig.refusal(vram(1))).toMatchObject({
      code: 'no_capacity',
      message: expect.stringMatching(/1 cordoned, 1 lost/),
    });
    rig.cordon('n', 'gpu0', false);
    expect(indexesOf(rig, vram(1))).toEqual([0]);
  });
});

describe('NVLink', () => {
  const linkedAs = (groups) => ({ gpus: [...groups].map((name) => ({ linkGroup: name.trim() })) });
  const pair = { gpu: { count: 2, linked: true } };

  test('a single GPU avoids breaking a free group, and linked: true requires one', () => {
    const rig = new Rig({ n: linkedAs('ababccdd') });
    rig.reserve({ resources: { gpu0: 1 } });
    expect([{ gpu: 1 }, pair, pair, pair].map((request) => indexesOf(rig, request).join('-'))).toEqual([
      '2',
      '1-3',
      '4-5',
      '6-7',
    ]);
    expect(rig.refusal(pair).code).toBe('no_capacity');
  });

  test('several GPUs prefer one group, and the tightest', () => {
    expect(indexesOf(new Rig({ n: linkedAs(' aaaabb') }), { gpu: 2 })).toEqual([5, 6]);
  });

  test('several GPUs prefer a node where they are linked', () => {
    expect(new Rig({ a: linkedAs('  '), b: linkedAs('aa') }).reserve({ gpu: 2 }).members[0].node).toBe('b');
  });

  test('free GPUs of different groups serve only without linked: true', () => {
    const rig = new Rig({ n: linkedAs('aabb') });
    rig.reserve({ resources: { gpu0: 1, gpu2: 1 } });
    expect(rig.refusal(pair).message).toContain('needs 2 free linked GPUs, has 1 in one NVLink group');
    expect(rig.refusal({ gpu: { count: 3, linked: true } }).code).toBe('unsatisfiable');
    expect(indexesOf(rig, { gpu: 2 })).toEqual([1, 3]);
  });
});
