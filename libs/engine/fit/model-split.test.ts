import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { actorNamed, Rig, unwrap } from '../testing/rig.js';
import { apportion } from './model-split.js';

const GB = 1e9;
const GIB = 2 ** 30;
const small = { memoryBytes: 24 * GIB };
/** 1.75 GB a layer. */
const large = (more = {}, request = {}) => ({
  model: { name: 'llama', vram: '140GB', layers: 80, ...more },
  ...request,
});
const bytesOn = ({ members }) => members.map(({ gpus }) => gpus.map(({ vram }) => vram / GB));

describe('a model', () => {
  test('takes a slice of one GPU if that will do: the tightest', () => {
    const rig = new Rig({ a: { gpus: [{}, small] } });
    const grant = rig.reserve(large({ vram: '20GB' }));
    expect(grant.members[0].gpus).toMatchObject([{ index: 1, vram: 20 * GB }]);
    expect(grant.model).toEqual({ name: 'llama', totalLayers: 80, gpuLayers: 80, tensorSplit: [1], offloadedRam: 0 });
  });

  test('of 140 GB takes two 80 GiB GPUs of one node, before more GPUs, more nodes or RAM', () => {
    const rig = new Rig({ many: { gpus: 8, gpu: small }, one: { gpus: 1 }, two: { gpus: 1 }, wide: { gpus: 4 } });
    const grant = rig.reserve(large({ split: 'cluster', offload: true }));
    expect([grant.members[0].node, bytesOn(grant)]).toEqual(['wide', [[70, 70]]]);
    expect(grant.model).toMatchObject({ gpuLayers: 80, tensorSplit: [0.5, 0.5], offloadedRam: 0 });
  });

  test('of 140 GB takes two nodes with one such GPU each, but only with split: cluster', () => {
    const rig = new Rig({ a: { gpus: 1 }, b: { gpus: 1 }, c: { gpus: 1 }, tiny: { gpus: 1, gpu: small } });
    expect(rig.refusal(large()).code).toBe('unsatisfiable');
    const grant = rig.reserve(large({ split: 'cluster', offload: true }));
    expect(grant.members.map(({ node, main }) => [node, main])).toEqual([
      ['a', true],
      ['b', false],
    ]);
    expect([bytesOn(grant), grant.model.gpuLayers]).toEqual([[[70], [70]], 80]);
    // What is left would take all but a layer of another, and so it gets nothing.
    expect(rig.refusal(large({ name: 'other', vram: '143.5GB', layers: 82, split: 'cluster' })).code).toBe(
      'no_capacity',
    );
    expect(rig.reserve({ gpu: 1, nodes: ['c'] }).state).toBe('active');
  });

  test('of 140 GB gets 14 layers on a 24 GiB GPU with offload, and RAM for the rest', () => {
    const rig = new Rig({ a: { gpus: 1, gpu: small } });
    const grant = rig.reserve(large({ offload: true }, { resources: { ram: '4GB' } }));
    expect(grant.model).toMatchObject({ totalLayers: 80, gpuLayers: 14, offloadedRam: 115.5 * GB });
    expect([bytesOn(grant), grant.members[0].resources.ram]).toEqual([[[24.5]], 119.5 * GB]);
  });

  test('is offloaded down to no layer at all, but not beyond the RAM there is', () => {
    const grant = new Rig({ a: {} }).reserve(large({ offload: true }));
    expect([grant.model.gpuLayers, grant.model.tensorSplit, grant.members[0].resources.ram]).toEqual([0, [], 140 * GB]);
    const refusal = new Rig({ a: { gpus: 1, gpu: small, ram: '64GiB' } }).refusal(large({ offload: true }));
    expect(refusal).toMatchObject({ code: 'unsatisfiable', reasons: [{ reason: 'memory', nodes: 1 }] });
  });

  test.each([
    [1, 49],
    [0, 0],
  ])('is offloaded to stay within a quota of %d GPUs', (total, gpuLayers) => {
    const rig = new Rig({ a: { gpus: 2 } }, [{ id: 'default', resources: [{ id: 'gpu', total }] }]);
    expect(rig.reserve(large({ offload: true })).model.gpuLayers).toBe(gpuLayers);
  });

  test('gets the number of GPU layers that it names, or nothing', () => {
    const rig = new Rig({ a: { gpus: 1, gpu: small } });
    expect(rig.refusal(large({ offload: true, gpuLayers: 15 })).code).toBe('unsatisfiable');
    expect(rig.reserve(large({ gpuLayers: 4 })).model).toMatchObject({ gpuLayers: 4, offloadedRam: 133 * GB });
    expect(rig.reserve(large({ name: 'other', gpuLayers: 0 })).members[0].gpus).toEqual([]);
  });

  test('is split in whole layers, in proportion to what each GPU has free', () => {
    const rig = new Rig({ a: { gpus: [{}, small] } });
    const grant = rig.reserve(large({ vram: '100GB', layers: 50 }));
    expect([bytesOn(grant), grant.model.tensorSplit]).toEqual([[[78, 22]], [0.78, 0.22]]);
  });

  test('prefers linked GPUs, and takes a GPU that cannot be sliced whole', () => {
    const linked = new Rig({ a: { gpus: ['x', 'y', 'z', 'y'].map((linkGroup) => ({ linkGroup })) } });
    expect(linked.reserve(large()).members[0].gpus.map(({ index }) => index)).toEqual([1, 3]);
    const whole = new Rig({ a: { gpus: 1, gpu: { slicing: false } } });
    expect(whole.reserve(large({ vram: '8GB' })).members[0].gpus).toMatchObject([{ share: 1 }]);
  });

  test('across nodes keeps to one value of sameLabel', () => {
    const inRack = (rack) => ({ gpus: 1, labels: { rack } });
    const rig = new Rig({ a: inRack('x'), b: inRack('y'), c: inRack('y') });
    const { members } = rig.reserve(large({ split: 'cluster' }, { sameLabel: 'rack' }));
    expect(members.map(({ node }) => node)).toEqual(['b', 'c']);
  });

  test('has at most maxReplicasPerModel replicas on a node, whatever other models are there', () => {
    const rig = new Rig({ a: { gpus: 8, maxReplicasPerModel: 2 } });
    const [first] = [1, 2].map(() => rig.reserve(large({ vram: '8GB' })));
    expect(rig.refusal(large({ vram: '8GB' })).reasons).toEqual([{ reason: 'replicas', nodes: 1 }]);
    expect(rig.reserve(large({ name: 'other', vram: '8GB' })).state).toBe('active');
    const third = rig.reserve(large({ vram: '8GB' }, { wait: '1m' }));
    rig.release(first);
    expect(rig.show(third).state).toBe('active');
  });

  test('that waits for several nodes earmarks them all', () => {
    const rig = new Rig({ a: { gpus: 1 }, b: { gpus: 1 } });
    const holder = rig.reserve({ gpu: 1, duration: '10m' });
    const model = rig.reserve(large({ split: 'cluster' }, { wait: '1h' }));
    expect(model.estimatedStart).toBe(holder.deadline);
    expect(rig.refusal({ gpu: 0.5 }).message).toMatch(/earmarked/);
    rig.advance('10m');
    expect(bytesOn(rig.show(model))).toEqual([[70], [70]]);
  });

  test('shows the phase and progress that its holder reports, and unreachable while its node is', () => {
    const rig = new Rig({ a: { gpus: 2 } });
    const { id, phase } = rig.reserve(large());
    const report = { id, phase: 'downloading', progress: 40, message: 'shard 2 of 5' };
    unwrap(rig.step(rig.engine.report(actorNamed(), report, rig.nowMs)));
    expect([phase, rig.show({ id })]).toMatchObject(['scheduled', report]);
    rig.join('a', { gpus: 2 }, { liveness: 'unreachable' });
    expect(rig.show({ id })).toMatchObject({ state: 'active', phase: 'unreachable' });
  });
});

test('apportion gives out exactly the total, with at least one each and none above its capacity', () => {
  const capacities = fc.array(fc.integer({ min: 1, max: 200 }), { minLength: 1, maxLength: 9 });
  const sum = (values) => values.reduce((total, value) => total + value);
  const property = fc.property(capacities, fc.nat(), (rooms, pick) => {
    const total = rooms.length + (pick % (sum(rooms) - rooms.length + 1));
    const shares = apportion(total, rooms);
    return sum(shares) === total && shares.every((share, index) => share >= 1 && share <= rooms[index]);
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});
