import { describe, expect, test } from 'vitest';
import { GIB } from '../../model/index.js';
import { configured } from '../testing/builders.js';
import { Rig } from '../testing/rig.js';

const fpga = (id, more) => ({ id, type: 'fpga', discrete: true, ...more });
const take = (resources, more) => ({ resources, ...more });
const memberOf = (rig, request) => rig.reserve(request).members[0];

describe('a fungible resource', () => {
  test.each([
    ['cpu', 'cpu', 3, 1, 'needs 3 cpu, has 1 free'],
    ['ram', 'memory', '6GiB', '2GiB', 'needs 6 GiB ram, has 2 GiB free'],
    ['disk', 'disk', '75GiB', '25GiB', 'needs 75 GiB disk, has 25 GiB free'],
    ['seats', 'resource', 1.5, 0.5, 'needs 1.5 seats, has 0.5 free'],
  ])('%s is granted to the last unit and no further', (id, reason, most, rest, message) => {
    const rig = new Rig({ n: { cpu: 4, ram: '8GiB', disk: '100GiB', resources: [{ id: 'seats', total: 2000 }] } });
    rig.reserve(take({ [id]: most }));
    expect(rig.refusal(take({ [id]: most }))).toMatchObject({
      code: 'no_capacity',
      nearest: { reasons: [{ reason, resource: id, message, permanent: false }] },
    });
    rig.reserve(take({ [id]: rest }));
    const { total, booked } = rig.node('n').resources[id];
    expect(booked).toBe(total);
  });

  test('that a node lacks rules the node out', () => {
    const rig = new Rig({ a: {}, b: { resources: [{ id: 'seats' }] } });
    expect(memberOf(rig, take({ seats: 1 })).node).toBe('b');
    expect(rig.refusal(take({ chairs: 1 }))).toMatchObject({
      code: 'unsatisfiable',
      message: expect.stringMatching(/has no chairs/),
    });
  });
});

describe('a discrete resource', () => {
  const both = ['a', 'b'].map((id) => ({ id, resources: [{ id: 'fpga0' }] }));

  test('has one holder per unit across all environments, and is counted once', () => {
    const rig = new Rig({ n: { resources: [fpga('fpga0')] } }, both);
    const first = rig.reserve(take({ fpga0: 1 }, { environment: 'a' }));
    expect(rig.refusal(take({ fpga0: 1 }, { environment: 'b' })).code).toBe('no_capacity');
    expect(rig.node('n').resources.fpga0).toMatchObject({ total: 1, booked: 1 });
    expect(rig.environment('b').resources.fpga0).toMatchObject({ total: 1, inUse: 0, available: 0 });
    rig.release(first);
    expect(rig.reserve(take({ fpga0: 1 }, { environment: 'b' })).state).toBe('active');
  });

  test('is taken in whole units', () => {
    const rig = new Rig({ n: { resources: [fpga('fpga0')] } });
    expect(memberOf(rig, take({ fpga0: 0.25 })).resources).toEqual({ fpga0: 1 });
  });

  test('may be asked for by type, which takes free devices and counts those named by id', () => {
    const rig = new Rig({ n: { resources: ['f0', 'f1', 'f2', 'f3'].map((id) => fpga(id)) } });
    rig.reserve(take({ f0: 1 }));
    expect(memberOf(rig, take({ fpga: 2, f3: 1 })).resources).toEqual({ f1: 1, f3: 1 });
    expect(rig.refusal(take({ fpga: 2 }))).toMatchObject({
      code: 'no_capacity',
      message: expect.stringMatching(/needs 2 fpga, has 1 free/),
    });
    expect(rig.refusal(take({ fpga: 5 })).message).toContain('needs 5 fpga, has 4 in all');
  });

  test("asked for by type is spread so that no device's max is passed", () => {
    const resources = ['f0', 'f1'].map((id) => fpga(id, { total: 2000, bounds: { max: 1000 } }));
    expect(memberOf(new Rig({ n: { resources } }), take({ fpga: 2 })).resources).toEqual({ f0: 1, f1: 1 });
  });

  test('that is shareable is tracked and never blocks', () => {
    const rig = new Rig({ n: { resources: [{ id: 'nic0', type: 'nic', discrete: true, shareable: true }] } });
    for (const name of ['nic0', 'nic', 'nic0']) rig.reserve(take({ [name]: 1 }));
    expect(rig.node('n').resources.nic0).toMatchObject({ total: 1, booked: 3 });
    expect(rig.environment('default').resources.nic0).toMatchObject({ inUse: 3, available: 1 });
  });
});

describe('init becomes dockerArgs', () => {
  const nvidia = (DeviceIDs, Capabilities = [['gpu']]) => ({
    deviceRequests: { Driver: 'nvidia', DeviceIDs, Capabilities },
  });
  const advanced = (fields) => ({ advanced: fields });

  test.each(
    Object.entries({
      'there are none without init': [[undefined], ''],
      'device requests of one driver are one': [[nvidia(['A']), nvidia(['B'])], '--gpus driver=nvidia,"device=A,B"'],
      'capabilities beyond gpu are kept': [
        [nvidia(['A'], [['gpu', 'compute', 'video']])],
        '--gpus driver=nvidia,device=A,"capabilities=compute,video"',
      ],
      'a device request without DeviceIDs means the granted GPU': [[nvidia()], '--gpus driver=nvidia,device=GPU-n-0'],
      'lists are merged without repeats': [
        [advanced({ Devices: ['/dev/kfd', '/dev/dri/0'] }), advanced({ Devices: ['/dev/kfd', '/dev/dri/1'] })],
        '--device /dev/kfd --device /dev/dri/0 --device /dev/dri/1',
      ],
      'every advanced field has its flag': [
        [advanced({ GroupAdd: ['video'], Binds: ['/a:/b'], CapAdd: ['X'], CapDrop: ['Y'], SecurityOpt: { s: 'off' } })],
        '--group-add video --volume /a:/b --cap-add X --cap-drop Y --security-opt s=off',
      ],
      'the largest ShmSize wins': [
        [advanced({ ShmSize: '1GiB', IpcMode: 'host' }), advanced({ ShmSize: '2GiB' })],
        `--ipc host --shm-size ${2 * GIB}`,
      ],
    }),
  )('%s', (_, [inits, expected]) => {
    const gpus = inits.map((init, index) => configured({ id: `gpu${index}`, init }));
    expect(memberOf(new Rig({ n: { gpus } }), { gpu: gpus.length }).dockerArgs.join(' ')).toBe(expected);
  });

  test('only for the devices that were granted', () => {
    const device = (id) => configured({ id, init: advanced({ Devices: [`/dev/${id}`] }) });
    const rig = new Rig({ n: { gpus: [device('gpu0')], resources: ['f0', 'f1'].map((id) => fpga(id, device(id))) } });
    expect(memberOf(rig, take({ f1: 1 })).dockerArgs).toEqual(['--device', '/dev/f1']);
  });
});

describe('slots', () => {
  test('cap the reservations on a node, whatever their size', () => {
    const rig = new Rig({ n: { slots: 2 } });
    const [first] = [1, 2].map(() => rig.reserve(take({ cpu: 0.001 })));
    expect(rig.refusal(take({ cpu: 0.001 }))).toMatchObject({ code: 'no_capacity', reasons: [{ reason: 'slots' }] });
    rig.release(first);
    expect(rig.reserve(take({ cpu: 1 })).state).toBe('active');
  });

  test('are not capped by default', () => {
    const rig = new Rig({ n: {} });
    for (let count = 0; count < 200; count++) rig.reserve(take({ cpu: 0.001 }));
    expect(rig.node('n').reservations).toBe(200);
  });

  test('of one model are capped by maxReplicasPerModel', () => {
    const rig = new Rig({ n: { gpus: 1, maxReplicasPerModel: 2 } });
    const replica = (name) => ({ model: { name, vram: '1GiB' } });
    for (const name of ['m', 'm', 'other']) rig.reserve(replica(name));
    expect(rig.refusal(replica('m'))).toMatchObject({ code: 'no_capacity', reasons: [{ reason: 'replicas' }] });
  });
});

describe('cores', () => {
  const pinned = (cpu, more) => take({ cpu }, { pinCores: true, ...more });

  test('are pinned from those the agent may use, out of one set for all environments', () => {
    const rig = new Rig({ n: { cpu: 3, cores: [4, 5, 9] } }, [{ id: 'other' }]);
    const first = rig.reserve(pinned(2));
    expect(first.members[0].cores).toEqual([4, 5]);
    expect(memberOf(rig, pinned(1, { environment: 'other' })).cores).toEqual([9]);
    expect(rig.refusal(pinned(1)).reasons.map(({ reason }) => reason)).toEqual(['cores', 'cpu']);
    rig.release(first);
    expect(memberOf(rig, pinned(1)).cores).toEqual([4]);
  });

  test('that unpinned work needs are not pinned', () => {
    const rig = new Rig({ n: { cpu: 4 } });
    expect(memberOf(rig, take({ cpu: 1.5 })).cores).toEqual([]);
    expect(rig.refusal(pinned(3)).code).toBe('no_capacity');
    expect(memberOf(rig, pinned(2)).cores).toHaveLength(2);
  });

  test('that are pinned are booked whole, when a min raises them to a fraction', () => {
    const rig = new Rig({ n: { cpu: 4 } }, [{ id: 'default', resources: [{ id: 'cpu', min: 2.5 }] }]);
    expect(memberOf(rig, pinned(1))).toMatchObject({ resources: { cpu: 3 }, cores: [0, 1, 2] });
  });
});

describe('ports', () => {
  const node = { firstPort: 30000, lastPort: 30002, readings: { ports: { inUse: [30001] } } };

  test("come from the node's range, skip those in use, and cool for 30 s", () => {
    const rig = new Rig({ n: node });
    const first = rig.reserve(take({ ports: 1 }));
    expect(first.members[0].ports).toEqual([30000]);
    rig.release(first);
    expect(memberOf(rig, take({ ports: 1 })).ports).toEqual([30002]);
    rig.advance('29s');
    expect(rig.refusal(take({ ports: 1 }))).toMatchObject({
      code: 'no_capacity',
      message: expect.stringContaining('1 held, 1 cooling, 1 outside'),
    });
    rig.advance('1s');
    expect(memberOf(rig, take({ ports: 1 })).ports).toEqual([30000]);
  });

  test("that a holder listens on are not also counted as an outsider's", () => {
    const rig = new Rig({ n: node });
    rig.reserve(take({ ports: 1 }));
    rig.join('n', { ...node, readings: { ports: { inUse: [30000, 30001] } } });
    expect(rig.refusal(take({ ports: 2 })).message).toContain('has 1 free (1 held, 0 cooling, 1 outside)');
  });

  test('beyond the size of the range can never be had', () => {
    expect(new Rig({ n: node }).refusal(take({ ports: 4 })).code).toBe('unsatisfiable');
  });
});

test.each(
  Object.entries({
    'fits the books and the measured free space': [{ disk: '100GiB', readings: { diskFreeBytes: 50 * GIB } }, 'active'],
    'must fit the books': [{ disk: '40GiB', readings: { diskFreeBytes: 900 * GIB } }, 'unsatisfiable'],
    'must fit the measured free space': [{ disk: '100GiB', readings: { diskFreeBytes: 49 * GIB } }, 'no_capacity'],
    'is refused on a full node': [{ disk: '100GiB', readings: { diskFreeBytes: 0 } }, 'no_capacity'],
    'needs only the books where free space was not measured': [{ disk: '100GiB' }, 'active'],
    'is granted on a node that does not report disk': [{}, 'active'],
  }),
)('a claim on disk %s', (_, [n, expected]) => {
  const outcome = new Rig({ n }).attempt(take({ disk: '50GiB' }));
  expect(outcome.state ?? outcome.code).toBe(expected);
});
