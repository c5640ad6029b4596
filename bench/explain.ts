// `npm run bench:explain`: what a dry run costs on a fleet where no two nodes are alike, so that grouping saves nothing.
// Times are CPU time, and are compared with a reservation of a new shape in the same run, which must score every node.
import { Table } from 'console-table-printer';
import { Engine } from '../libs/engine/index.js';
import { gpuReading, nodeRecord } from '../libs/engine/testing/builders.js';
import { actorNamed, START_MS, unwrap } from '../libs/engine/testing/rig.js';
import {
  codecs,
  environmentsDocument,
  GIB,
  MIB,
  type NodeRecord,
  type Request,
  requestDocument,
  type RequestDocument,
  validate,
} from '../libs/model/index.js';

const FLEET_SIZES = [1000, 10_000];
const NEW_SHAPES = 5;
const REPEATS = 21;
const MODELS = ['NVIDIA A100-SXM4', 'NVIDIA H100 PCIe', 'NVIDIA A10', 'Tesla T4'];
const ADMIN = actorNamed();
const cuda = { runtimes: [{ name: 'cuda', versionRange: '>=12.4' }], labels: { zone: 'z1' } };

/** Each with the answer that it must get. */
const CASES: Record<string, [string, RequestDocument]> = {
  fits: ['a grant', { gpu: 1 }],
  'not now': ['no_capacity', { gpu: 8 }],
  never: ['unsatisfiable', { gpu: { count: 9, models: ['H100'] }, placement: { required: cuda } }],
  'never, by a constraint': ['unsatisfiable', { gpu: 4, environment: 'constrained' }],
  'over quota': ['over_quota', { gpu: { vram: '20GiB' }, environment: 'spent' }],
};

/** Its RAM and its foreign use are its own, and one GPU is always busy. */
function distinctNode(index: number): NodeRecord {
  const id = `n${index}`;
  return nodeRecord(id, {
    cpu: 32 + (index % 97),
    ram: 256 * GIB + index * MIB,
    gpus: [8, 4, 8, 2, 1][index % 5],
    gpu: { model: MODELS[index % MODELS.length] },
    runtimes: { cuda: `12.${index % 9}` },
    labels: { zone: `z${index % 3}`, host: id },
    readings: { gpus: [gpuReading(id, 0, 10 * GIB + index * MIB)] },
  });
}

function engineWith(size: number): Engine {
  const engine = new Engine();
  const nodes = Array.from({ length: size }, (_, index) => distinctNode(index));
  engine.setNodes(nodes, [], START_MS);
  for (const { id } of nodes) engine.sync(id, { version: 0, records: [] }, [], START_MS);
  const environments = [
    { id: 'constrained', resources: [{ id: 'gpu', constraints: [{ id: 'ram', min: '128GiB' }] }] },
    { id: 'spent', resources: [{ id: 'gpu', total: 1.1 }] },
  ];
  unwrap(engine.apply({ ...validate(environmentsDocument, { environments }), dryRun: false }, START_MS));
  unwrap(engine.reserve(ADMIN, validate(requestDocument, { gpu: 1, environment: 'spent' }), START_MS));
  return engine;
}

function cpuMsOf(work: () => unknown): number {
  const before = process.cpuUsage();
  work();
  const { user, system } = process.cpuUsage(before);
  return (user + system) / 1000;
}

const timesOf = (count: number, measure: () => number): number[] => Array.from({ length: count }, measure);
const median = (values: number[]): number => values.toSorted((a, b) => a - b)[values.length >> 1] ?? NaN;

let shapes = 0;
const newShape = (document: RequestDocument): Request =>
  validate(requestDocument, { ...document, resources: { cpu: `${1000 + ++shapes}m` } });

function measureFleet(size: number): Record<string, string | number>[] {
  const engine = engineWith(size);
  const reserve = (request: Request): unknown => unwrap(engine.reserve(ADMIN, request, START_MS));
  const reserveMs = median(timesOf(NEW_SHAPES, () => cpuMsOf(() => reserve(newShape({ gpu: 1 })))));
  const other = newShape({ strategy: 'spread' });

  return Object.entries(CASES).map(([name, [expected, document]]) => {
    let replyBytes = 0;
    const explain = (request: Request): void => {
      const explanation = unwrap(engine.explain(ADMIN, request, START_MS));
      const answer = explanation.refusal?.code ?? 'a grant';
      if (answer !== expected) throw new Error(`"${name}" got ${answer}, not ${expected}.`);
      replyBytes = codecs.Explanation.encode(explanation).length;
    };
    const firstMs = median(timesOf(NEW_SHAPES, () => cpuMsOf(() => explain(newShape(document)))));
    const request = newShape(document);
    const againMs = median(timesOf(REPEATS, () => (reserve(other), cpuMsOf(() => explain(request)))));
    return {
      nodes: size,
      answer: name,
      'reserve, new shape (ms)': reserveMs.toFixed(1),
      'explain, new shape (ms)': firstMs.toFixed(1),
      ratio: (firstMs / reserveMs).toFixed(1),
      'again, after a grant (ms)': againMs.toFixed(2),
      'reply (KiB)': (replyBytes / 1024).toFixed(1),
    };
  });
}

// The first fleet is measured twice, and the first time only warms the compiler.
const rows = [FLEET_SIZES[0]!, ...FLEET_SIZES].map(measureFleet).slice(1).flat();
console.log(new Table({ rows, shouldDisableColors: true }).render());
