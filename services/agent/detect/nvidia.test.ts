import fc from 'fast-check';
import { describe, expect, onTestFinished, test } from 'vitest';
import {
  fakeMachine,
  GIB,
  meminfo,
  MIB,
  named,
  nvidiaMachine,
  nvidiaReplay,
  nvidiaXml,
} from '../../../tests/agent/support/machine.js';
import { Detector } from './detector.js';
import { GPU_QUERIES, parseNvidiaCsv } from './nvidia-csv.js';
import { parseNvidiaXml } from './nvidia-xml.js';

function detect(machine) {
  const detector = new Detector({ ...machine.host, dataPath: machine.folder });
  onTestFinished(() => detector.stop());
  return detector;
}
const faults = ({ gpus }) => Object.fromEntries(gpus.map((gpu) => [gpu.uuid, gpu.fault?.reason]));
const XML = 'nvidia-smi-q-x.xml';

describe('a healthy driver', () => {
  test('gives memory, processes, compute capability, links and versions', async () => {
    const gpus = [{ name: 'A', usedMib: 600, processes: [{ pid: 7, usedMib: 500, name: 'a<b&c' }] }, ...named('BC')];
    const found = await detect(nvidiaMachine(gpus, { links: [[0, 2]] })).sample();
    expect(found.gpus[0]).toEqual({
      id: 'gpu0',
      vendor: 'nvidia',
      index: 0,
      model: 'NVIDIA A100-SXM4-80GB',
      uuid: 'GPU-A',
      pciAddress: '0000:41:00.0',
      driverVersion: '550.54.15',
      computeCapability: '8.0',
      linkGroup: 1,
      utilizationPercent: 37,
      memory: { totalBytes: 80 * GIB, usedBytes: 600 * MIB, freeBytes: 80 * GIB - 600 * MIB },
      processes: [{ pid: 7, usedBytes: 500 * MIB }],
    });
    expect(found.gpus.map((gpu) => gpu.linkGroup)).toEqual([1, undefined, 1]);
    expect(found).toMatchObject({
      runtimes: { cuda: '12.4', driver: '550.54.15' },
      features: ['nvlink'],
      problems: [],
    });
  });

  test('is asked once per sample after the first, and for everything again on a refresh', async () => {
    const machine = nvidiaMachine(named('AB'));
    const detector = detect(machine);
    await detector.sample();
    const first = machine.calls().length;
    await Promise.all([detector.sample(), detector.sample(), detector.sample()]);
    expect(machine.calls().length).toBe(first + 1);
    detector.refresh();
    await detector.sample();
    expect(machine.calls().length).toBe(2 * first + 1);
  });

  test('joins MIG devices to their UUIDs', async () => {
    const mig = [
      { instance: 1, totalMib: 9728 },
      { instance: 2, totalMib: 19968 },
    ];
    const { gpus } = await detect(nvidiaMachine([{ name: 'A', mig }])).sample();
    expect(gpus[0].memory.totalBytes).toBe(80 * GIB);
    expect(gpus[0].mig.map((device) => [device.uuid, device.memory.totalBytes / MIB])).toEqual([
      ['MIG-A0', 9728],
      ['MIG-A1', 19968],
    ]);
  });

  test('that has no XML is read through the CSV query that it knows', async () => {
    const replay = {
      'nvidia-smi-query-gpu.csv':
        'index, uuid, name, pci.bus_id, driver_version, memory.total [MiB], memory.used [MiB], memory.free [MiB]\r\n' +
        '0, GPU-A, Tesla T4, 00000000:3B:00.0, 470.57.02, 15360 MiB, 10 MiB, [N/A]\r\n',
      'nvidia-smi-compute-apps.csv': 'GPU-A, 41, [N/A]\n',
    };
    const { gpus, problems } = await detect(fakeMachine({ tools: ['nvidia-smi'], replay })).sample();
    expect(gpus).toMatchObject([{ uuid: 'GPU-A', model: 'Tesla T4', processes: [{ pid: 41 }] }]);
    expect(gpus[0].memory).toEqual({ totalBytes: 15 * GIB, usedBytes: 10 * MIB });
    expect(problems).toEqual([]);
  });

  test('is found in the WSL folder when it is not on PATH', async () => {
    const script = `#!/bin/sh\ncat <<'END'\n${nvidiaXml(named('A'))}END\n`;
    const { gpus } = await detect(fakeMachine({ files: { 'usr/lib/wsl/lib/nvidia-smi': script } })).sample();
    expect(gpus).toMatchObject([{ uuid: 'GPU-A' }]);
  });

  test("prefers the newer names of the versions and drops the old ones' notice", () => {
    const xml = nvidiaXml(named('A'))
      .replace('550.54.15</driver_version>', '1 [Deprecated]</driver_version><kmd_version>610.62</kmd_version>')
      .replace('12.4', '13.3 [Deprecated]');
    expect(parseNvidiaXml(xml)).toMatchObject({ cudaVersion: '13.3', gpus: [{ driverVersion: '610.62' }] });
  });
});

test.each([
  ['NVIDIA GB10', { totalBytes: 120 * GIB, usedBytes: 20 * GIB, freeBytes: 100 * GIB }],
  ['Orin (nvgpu)', { totalBytes: 120 * GIB, usedBytes: 20 * GIB, freeBytes: 100 * GIB }],
  ['GeForce GT 730', {}],
])('a %s with no memory figure gets %o', async (model, memory) => {
  const machine = nvidiaMachine([{ name: 'A', model, totalMib: 'N/A' }], {
    files: { 'proc/meminfo': meminfo(120, 100) },
  });
  expect((await detect(machine).sample()).gpus[0].memory).toEqual(memory);
});

test.each([
  ['2,0', ['GPU-A', 'GPU-C']],
  ['', []],
  ['GPU-B', ['GPU-B']],
  ['1,7,2', ['GPU-B']],
  ['GPU-,0', []],
  ['-1', []],
])('CUDA_VISIBLE_DEVICES=%s leaves %j', async (value, uuids) => {
  const { gpus } = await detect(nvidiaMachine(named('ABC'), { env: { CUDA_VISIBLE_DEVICES: value } })).sample();
  expect(gpus.map((gpu) => gpu.uuid)).toEqual(uuids);
});

test('a hidden GPU stays hidden when it inherits a visible index', async () => {
  const machine = nvidiaMachine(named('AB'), { env: { CUDA_VISIBLE_DEVICES: '0' } });
  const detector = detect(machine);
  await detector.sample();
  machine.setReplay(nvidiaReplay(named('B')));
  expect(faults(await detector.sample())).toEqual({ 'GPU-A': expect.any(String) });
});

describe('a sick card', () => {
  test.each([
    ['reads "GPU is lost"', { totalMib: 'GPU is lost' }, /GPU is lost/],
    ['asks for a reset', { recovery: 'Reset' }, /Reset/],
    ['stops giving its memory', { totalMib: '[Insufficient Permissions]' }, /no longer be read/],
  ])('that %s is marked, keeps its size, and recovers', async (_, sickness, reason) => {
    const machine = nvidiaMachine(named('AB'));
    const detector = detect(machine);
    await detector.sample();
    machine.setReplay({ [XML]: nvidiaXml([{ name: 'A' }, { name: 'B', ...sickness }]) });
    const sick = await detector.sample();
    expect(faults(sick)).toEqual({ 'GPU-A': undefined, 'GPU-B': expect.stringMatching(reason) });
    expect(sick.gpus[1].memory).toEqual({ totalBytes: 80 * GIB });
    machine.setReplay({ [XML]: nvidiaXml(named('AB')) });
    expect(faults(await detector.sample())).toEqual({});
  });

  test('that spoils the whole report does not hide the others', async () => {
    const machine = nvidiaMachine(named('ABC'));
    const detector = detect(machine);
    await detector.sample();
    const error = 'Unable to determine the device handle for GPU0000:42:00.0: Unknown Error\n';
    machine.setReplay({
      [XML]: error,
      'nvidia-smi-L.txt': error,
      'nvidia-smi-GPU-A.xml': nvidiaXml(named('A')),
      'nvidia-smi-GPU-C.xml': nvidiaXml(named('C')),
      status: '15',
    });
    for (let round = 0; round < 2; round++) {
      const found = await detector.sample();
      expect(faults(found)).toEqual({ 'GPU-B': expect.stringContaining('status 15: Unable to determine') });
      expect(found.gpus.map((gpu) => gpu.index)).toEqual([0, 1, 2]);
    }
  });
});

describe('a broken tool leaves a CPU node with a reason', () => {
  test.each([
    ['nothing', '', /printed nothing/],
    ['plain text', 'No devices were found\n', /No devices were found/],
    ['binary garbage', Buffer.from([0, 27, 91, 255, 254, 60, 60, 10]), /no usable report/],
    ['half a report', nvidiaXml(named('AB')).slice(0, 700), /no usable report/],
    ['twenty megabytes', Buffer.alloc(20 * MIB, 'x'), /more than 8 MiB/],
  ])('when it prints %s', async (_, output, reason) => {
    const found = await detect(fakeMachine({ tools: ['nvidia-smi'], replay: { [XML]: output } })).sample();
    expect(found).toMatchObject({
      gpus: [],
      cpu: { cpuMilli: 64_000 },
      problems: [{ message: expect.stringMatching(reason) }],
    });
    expect(found.problems[0].message).not.toMatch(/\p{Cc}/u);
  });

  test('when it is missing beside a card', async () => {
    const found = await detect(fakeMachine({ files: { 'sys/class/drm/card0/device/vendor': '0x10de\n' } })).sample();
    expect(found.problems).toMatchObject([{ message: expect.stringContaining('nvidia-smi was not found') }]);
  });

  test('when it hangs, without trying its other forms', async () => {
    const machine = fakeMachine({ tools: ['nvidia-smi'], replay: { hang: '' }, toolTimeoutMs: 500 });
    const found = await detect(machine).sample();
    expect(found.problems).toMatchObject([{ message: 'nvidia-smi did not answer within 0.5 s' }]);
    expect(machine.calls().length).toBeLessThanOrEqual(1);
  });
});

test('a report cut anywhere is refused whole, and no damage to it throws', () => {
  const xml = nvidiaXml(named('AB', { processes: [{ pid: 1, usedMib: 2 }] })).trimEnd();
  const place = fc.nat(xml.length - 1);
  fc.assert(
    fc.property(place, place, fc.string({ unit: fc.constantFrom(...'<>/&", \n\r1') }), (from, to, noise) => {
      expect(parseNvidiaXml(xml.slice(0, from))).toBeUndefined();
      for (const gpu of parseNvidiaXml(xml.slice(0, from) + noise + xml.slice(to))?.gpus ?? []) {
        expect(gpu.memory.totalBytes).not.toBeNaN();
      }
      for (const fields of GPU_QUERIES) parseNvidiaCsv(noise, fields);
    }),
    { seed: 4, numRuns: 300 },
  );
});
