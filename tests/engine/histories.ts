// Random fleets, environments and histories, in the oracle's terms. Values are few, so that they collide.
import fc from 'fast-check';
import { GIB } from './oracle.js';

const oneOf = fc.constantFrom;
const gib = (...sizes) => oneOf(...sizes.map((size) => size * GIB));
/** `usual`, but one time in `times`. */
const seldom = (times, arbitrary, usual = undefined) =>
  fc.oneof({ weight: times - 1, arbitrary: fc.constant(usual) }, { weight: 1, arbitrary });
const defined = (object) => Object.fromEntries(Object.entries(object).filter(([, value]) => value !== undefined));
const some = (fields) => fc.record(fields).map(defined);

export const NODE_IDS = ['n0', 'n1', 'n2', 'n3', 'n4', 'n5'];
export const PORTS = [7000, 7001, 7002];
const nodeId = oneOf(...NODE_IDS);
const environmentId = oneOf('default', 'team');
const value = oneOf('a', 'b');
const label = fc.tuple(oneOf('zone', 'rack', 'tier'), value).map((entry) => Object.fromEntries([entry]));

const hardware = fc.record({
  cpu: oneOf(8000, 4000, 16_000),
  ram: gib(64, 24),
  disk: seldom(2, gib(10)),
  arch: seldom(5, oneOf('arm64'), 'amd64'),
  cuda: oneOf(10, 4, 1, undefined),
  gpuCount: oneOf(2, 4, 0, 1),
  vram: gib(24, 80),
  model: oneOf('A100', 'A10'),
  unified: seldom(5, oneOf(true), false),
  slicing: seldom(6, oneOf(false), true),
  budgetPercent: oneOf(100, 100, 80, 50),
  seats: oneOf(0, 3000),
  fpgas: oneOf([], ['f0'], ['f0', 'f1']),
  nic: fc.boolean(),
  slots: seldom(4, oneOf(2, 4)),
});

const conditions = fc.record({
  labels: some({ zone: value, rack: seldom(2, value), tier: seldom(3, value) }),
  liveness: seldom(8, oneOf('unreachable', 'offline'), 'online'),
  readings: fc.array(fc.record({ foreign: seldom(5, gib(1, 6, 20), 0), fault: seldom(12, oneOf('lost'), '') }), {
    minLength: 4,
    maxLength: 4,
  }),
  reversed: seldom(4, oneOf(true), false),
  diskFree: seldom(4, gib(0, 5)),
  outsidePorts: seldom(3, fc.subarray(PORTS), []),
});

/** Nodes draw on a few kinds of hardware, so that some are alike. */
const node = (kinds) => fc.tuple(oneOf(...kinds), conditions).map(([kind, state]) => ({ ...kind, ...state }));

/** Its min is never above its max or its total. */
const reference = (mins, maxes, totals, more = {}) =>
  some({ min: seldom(4, mins), max: seldom(4, maxes), total: seldom(2, totals), ...more });
const resources = (listedOneIn) => {
  const listed = (arbitrary) => fc.oneof({ weight: listedOneIn, arbitrary }, fc.constant(undefined));
  const ramPerGpu = seldom(3, fc.record({ min: gib(0, 8), max: gib(16, 64) }));
  return some({
    cpu: listed(reference(oneOf(500, 1500), oneOf(2000, 4000), oneOf(0, 6000, 12_000, 24_000))),
    ram: listed(reference(gib(1, 2), gib(8, 32), gib(16, 96))),
    gpu: listed(reference(oneOf(250, 1000), oneOf(1000, 2000), oneOf(0, 1500, 3000, 6000), { ramPerGpu })),
    seats: seldom(2, reference(oneOf(500), oneOf(1000), oneOf(2000))),
    fpga: seldom(2, reference(oneOf(1000), oneOf(1000), oneOf(1000, 2000))),
  });
};

const environment = (id) =>
  some({
    id,
    labels: seldom(6, label),
    resources: seldom(2, resources(4), {}),
    maxJobs: seldom(5, oneOf(3, 6)),
    maxDurationMs: seldom(5, oneOf(60_000, 600_000)),
    access: seldom(12, oneOf('ann')),
    perPrincipal: seldom(5, some({ cpu: seldom(2, oneOf(5000)), gpu: seldom(2, oneOf(2000)) })),
    free: fc.option(some({ resources: resources(6), maxJobs: seldom(3, oneOf(2)) }), { nil: undefined, freq: 3 }),
  });

const gpu = fc
  .tuple(
    oneOf({}, {}, { share: 400 }, { share: 250 }, { vram: 8 * GIB }, { vram: 20 * GIB }),
    some({ count: oneOf(1, 1, 1, 2, 3), model: seldom(6, oneOf('A100', 'A10')) }),
  )
  .map(([slice, rest]) => ({ ...slice, ...rest }));

const request = some({
  environment: environmentId,
  free: seldom(7, oneOf(true), false),
  amounts: some({
    cpu: oneOf(1000, 500, 2000, 4000, undefined),
    ram: seldom(2, gib(2, 8, 20)),
    disk: seldom(8, gib(4, 6)),
    ports: seldom(6, oneOf(1, 2)),
    seats: seldom(10, oneOf(500, 2000)),
    fpga: seldom(10, oneOf(1000, 2000)),
    nic: seldom(15, oneOf(1000)),
  }),
  gpu: fc.option(gpu, { nil: undefined, freq: 3 }),
  pinCores: seldom(4, oneOf(true)),
  nodes: seldom(10, fc.subarray(NODE_IDS, { minLength: 1 })),
  required: some({
    arch: seldom(10, oneOf('amd64', 'arm64')),
    minCuda: seldom(8, oneOf(4)),
    labels: seldom(6, label),
    minMemory: seldom(12, gib(32)),
  }),
  preferred: fc.uniqueArray(fc.record({ labels: label, weight: oneOf(10, 20, 30) }), {
    maxLength: 2,
    selector: JSON.stringify,
  }),
  spread: fc.boolean(),
  ttlMs: oneOf(3_600_000, 40_000, 90_000),
  durationMs: seldom(6, oneOf(50_000, 120_000)),
}).map((drawn) => ({ ...drawn, pinCores: Boolean(drawn.pinCores) && drawn.amounts.cpu % 1000 === 0 }));

function steps(kinds, shapes) {
  const step = (weight, type, fields = {}) => ({
    weight,
    arbitrary: fc.record({ type: fc.constant(type), ...fields }),
  });
  const [by, which] = [oneOf('ann', 'bob'), fc.nat(1000)];
  return fc.oneof(
    step(24, 'reserve', { by, request: oneOf(...shapes) }),
    step(14, 'reserve', { by, request }),
    step(3, 'retry', { which, changed: seldom(4, oneOf(true), false) }),
    step(3, 'renew', { which, ttlMs: seldom(2, oneOf(20_000, 200_000)) }),
    step(7, 'release', { which }),
    step(4, 'advance', { ms: oneOf(10_000, 20_000, 45_000) }),
    step(3, 'cordon', { id: nodeId, gpu: seldom(2, fc.nat(3)), on: fc.boolean() }),
    step(2, 'setNode', { id: nodeId, node: node(kinds) }),
    step(3, 'setNode', { id: nodeId, node: conditions }),
    step(2, 'apply', { environment: environment(environmentId) }),
    step(1, 'reload'),
    step(1, 'askAboutLabels', { which }),
  );
}

const sized = (arbitrary, minLength, maxLength) => fc.array(arbitrary, { minLength, maxLength, size: 'max' });

export const histories = fc.tuple(sized(hardware, 1, 3), sized(request, 2, 4)).chain(([kinds, shapes]) =>
  fc.record({
    nodes: sized(node(kinds), 1, NODE_IDS.length),
    environments: fc.tuple(environment(oneOf('default')), environment(oneOf('team'))),
    steps: sized(steps(kinds, shapes), 0, 120),
  }),
);
