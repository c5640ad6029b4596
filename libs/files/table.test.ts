import { describe, expect, test } from 'vitest';
import { example, faultOf, saved } from '../../tests/cli/files.js';
import { testDataOrSkip } from '../../tests/support/data.js';
import { FILE_LIMITS, readFleet, readTasks } from './index.js';

const GIB = 2 ** 30;
const fleet = (...lines) => readFleet(saved('fleet.csv', lines.join('\n')));
const tasks = (...lines) => readTasks(saved('tasks.csv', lines.join('\n')));

describe('a fleet', () => {
  test('gives a config for each row, with an entry for each GPU', () => {
    const gpu = { type: 'gpu', vendor: 'nvidia', model: 'L4', memory: 24 * GIB };
    expect(readFleet(example('fleet.csv'))[2]).toMatchObject({
      name: 'gpu-3',
      detect: false,
      labels: { zone: 'b', rack: 'r2' },
      resources: [
        { id: 'cpu', total: 32_000 },
        { id: 'ram', total: 128 * GIB },
        { id: 'disk', total: 1.5e12 },
        { id: 'gpu0', index: 0, ...gpu },
        { id: 'gpu1', index: 1, ...gpu },
      ],
    });
  });

  test("in the trace's columns has GPUs of unknown memory", () => {
    const [{ resources }] = fleet('sn,cpu_milli,memory_mib,gpu,model', 'n1,1500,1024,1,MI250');
    expect(resources).toEqual([
      { id: 'cpu', total: 1500 },
      { id: 'ram', total: GIB },
      { id: 'gpu0', type: 'gpu', index: 0, vendor: 'amd', model: 'MI250' },
    ]);
  });

  test.each(['a=1;b=x y', 'a=1|b=x y', 'a=1, b=x y', 'a = 1 b=x y;'])('reads the labels %s', (labels) => {
    expect(fleet('name,cpu,ram,labels', `n,1,1GiB,"${labels}"`)[0].labels).toEqual({ a: '1', b: 'x y' });
  });

  test.each([
    ['a misspelt column', ['name,cpu,ram,gpu_modle', 'a,1,1GiB,L4'], 1, /did you mean gpu_model\?/],
    ['a column given twice', ['name,cpu,ram,cpu_milli', 'a,1,1GiB,1'], 1, /cpu_milli repeats the column cpu/],
    ['no header', ['a,1,1GiB'], 1, /no header row/],
    ['no rows', ['Title', 'name,cpu,ram'], 2, /no rows/],
    ['a name given twice', ['name,cpu,ram', 'a,1,1GiB', '', 'a,1,1GiB'], 4, /repeats a of line 2/],
    ['a missing amount', ['name,cpu,RAM', 'a,1,'], 2, /RAM is required/],
    ['a size with no unit', ['Title', 'name,cpu,Memory', 'a,1,64'], 3, /Memory has no unit.*64GiB/],
    ['a bad GPU memory', ['name,cpu,ram,gpu,gpu_memory', 'a,1,1GiB,1,80'], 2, /gpu_memory has no unit/],
    ['half a GPU', ['name,cpu,ram,gpu', 'a,1,1GiB,0.5'], 2, /gpu must be a whole number/],
    ['too many GPUs', ['name,cpu,ram,gpu', 'a,1,1GiB,99999999'], 2, /gpu must be at most 128/],
    ['a model with no count', ['name,cpu,ram,gpu_model', 'a,1,1GiB,L4'], 2, /gpu is required/],
    ['a label with no value', ['name,cpu,ram,labels', 'a,1,1GiB,fast'], 2, /labels must be pairs/],
    ['a decimal comma without quotes', ['name,cpu,ram', 'a,1,5,1GiB'], 2, /has no heading; put quotes/],
    ['a quote left open', ['name,cpu,ram', 'a,1,1GiB', '"b,1,1GiB', 'c,1,1GiB'], 3, /never closed/],
    ['a fault below a cell of two lines', ['name,cpu,ram,notes', 'a,1,1GiB,"x', 'y"', 'b,-1,1GiB'], 4, /negative/],
    ['a row of sums', ['name,cpu,ram', 'a,1,1GiB', 'Total,1,1GiB'], 3, /row of sums/],
    ['a row of units', ['name,cpu,ram', ',cores,GiB', 'a,1,1'], 2, /row of units/],
    ['a control character', ['name,cpu,ram', 'a\x1b[2J,1,1GiB'], 2, /control characters/],
    ['an endless row', ['name,cpu,ram', 'a'.repeat(FILE_LIMITS.rowChars * 2)], 2, /characters long/],
  ])('is refused for %s', (_, lines, line, cause) => {
    expect(faultOf(() => fleet(...lines))).toMatchObject({
      code: 'invalid',
      line,
      message: expect.stringMatching(cause),
    });
  });
});

describe('tasks', () => {
  test.each([
    ['2,,', { count: 2, shareMilli: 0, vramBytes: 0 }],
    ['0.25,,', { count: 1, shareMilli: 250 }],
    ['2,10GiB,', { count: 2, vramBytes: 10 * GIB }],
    [',10GiB,', { count: 1, vramBytes: 10 * GIB }],
    [',,A100|a100|H100', { count: 1, models: ['a100', 'H100'] }],
  ])('gpu, vram and gpu_model of %s', (cells, gpu) => {
    expect(tasks('cpu,gpu,vram,gpu_model', `1,${cells}`)[0].request.gpu).toMatchObject(gpu);
  });

  test.each(['0,,', '0,0,', ',,', '-,n/a,none'])('gpu, vram and gpu_model of %s ask for no GPU', (cells) => {
    expect(tasks('cpu,gpu,vram,gpu_model', `1,${cells}`)[0].request.gpu).toBeUndefined();
  });

  test('duration is a limit of the request, and may be 0', () => {
    const read = tasks('cpu,submit,duration', '1,90,1h30m', '1,1:00:30,0');
    expect(read).toMatchObject([
      { submitMs: 90_000, durationMs: 5_400_000, request: { durationMs: 5_400_000 }, line: 2 },
      { submitMs: 3_630_000, durationMs: 0, request: { durationMs: 0 }, line: 3 },
    ]);
  });

  test("the trace's times are for simulation, and never a limit of the request", () => {
    const header = 'name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,creation_time,deletion_time';
    const [slice, whole] = tasks(header, 'a,500,512,1,70,T4|T4,10,25', 'b,1000,0,8,1000,,7,7');
    expect(slice).toMatchObject({ submitMs: 10_000, durationMs: 15_000 });
    expect(slice.request).toMatchObject({
      durationMs: 0,
      amounts: { cpu: 500, ram: GIB / 2 },
      gpu: { count: 1, shareMilli: 70, models: ['T4'] },
    });
    expect(slice.document).not.toHaveProperty('duration');
    expect(whole).toMatchObject({ durationMs: 0, request: { gpu: { count: 8, shareMilli: 0 } } });
  });

  test('dates in submit count from the earliest', () => {
    const read = tasks('cpu,submit', '1,2026-03-01 12:00:30', '1,2026-03-01T13:00:00+01:00');
    expect(read.map(({ submitMs }) => submitMs)).toEqual([30_000, 0]);
  });

  test('a unit in a heading applies to its bare numbers', () => {
    const read = tasks('CPU (cores),RAM (GiB),disk_gb,Duration [h]', '2,16,5,2', '2,512MiB,5,30m');
    expect(read.map(({ request }) => [request.amounts.ram, request.amounts.disk, request.durationMs])).toEqual([
      [16 * GIB, 5e9, 7_200_000],
      [GIB / 2, 5e9, 1_800_000],
    ]);
  });

  test.each([
    ['cpu,name', '1.125,a', 1125],
    ['cpu;name', '0,125;a', 125],
    ['cpu;gpu', '1,125;0,5', 1125],
    ['cpu;gpu', '1.125;0.5', 1125],
    ['cpu;name', '1 024,5;a', 1_024_500],
    ['cpu;name', '1.024,5;a', 1_024_500],
    ['cpu_milli,name', '"32,000",a', 32_000],
    ['cpu_milli;name', '32.000;a', 32_000],
  ])('under %s, the row %s has %i millicores', (header, row, cpu) => {
    expect(tasks(header, row)[0].request.amounts.cpu).toBe(cpu);
  });

  test.each([
    ['cpu;name', '1,500;a', /ambiguous: 1,500 may be 1500 or 1.5;/],
    ['cpu;gpu', '1.125;0,5', /ambiguous: 1.125 may be 1125 or 1.1250;/],
    ['cpu,ram', '1,"1,024 MiB"', /ram is ambiguous/],
    ['cpu,duration', '1,1:30', /hours or minutes/],
    ['cpu,submit', '1,01/02/2026', /submit must be/],
    ['cpu,gpu', '1,1.5', /gpu must be a whole number/],
    ['cpu,gpu,vram', '1,0,8GiB', /vram is given, but gpu is 0/],
    ['cpu,creation_time,deletion_time', '1,9,8', /deletion_time is before creation_time/],
    ['name,cpu', 'a,', /request is empty/],
  ])('under %s, the row %s is refused', (header, row, cause) => {
    expect(faultOf(() => tasks(header, row))).toMatchObject({ line: 2, message: expect.stringMatching(cause) });
  });
});

test('the Alibaba trace is read whole', (context) => {
  const nodes = readFleet(testDataOrSkip(context, 'traces/openb_node_list_all_node.csv'));
  expect(nodes).toHaveLength(1523);
  expect(nodes.flatMap(({ resources }) => resources).filter(({ type }) => type === 'gpu')).toHaveLength(6212);
  expect(readTasks(testDataOrSkip(context, 'traces/openb_pod_list_gpuspec33.csv'))).toHaveLength(8152);
});
