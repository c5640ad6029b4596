// Writes the oracle's terms as the engine's input.
import { nodeRecord } from '../../libs/engine/testing/builders.js';

const written = (id, amount) =>
  amount === undefined || ['ram', 'disk', 'ports'].includes(id) ? amount : amount / 1000;
const writtenAll = (amounts) => Object.fromEntries(Object.entries(amounts).map(([id, n]) => [id, written(id, n)]));
const seconds = (ms) => ms && ms / 1000;

export function recordOf(node) {
  const { id, gpus, cuda, ports } = node;
  const record = nodeRecord(id, {
    ...{ cpu: node.cpu / 1000, ram: node.ram, disk: node.disk, slots: node.slots, labels: node.labels },
    architecture: node.arch === 'amd64' ? 'x86_64' : 'aarch64',
    runtimes: cuda ? { cuda: `12.${cuda}` } : {},
    gpus: gpus.map(({ uuid }) => ({ uuid })),
    gpu: {
      model: `NVIDIA ${node.model}-SXM`,
      memoryBytes: node.unified ? node.ram : node.vram,
      unified: node.unified,
      slicing: node.slicing,
    },
    vramBudget: `${node.budgetPercent}%`,
    resources: [
      ...(node.seats ? [{ id: 'seats', total: node.seats }] : []),
      ...node.fpgas.map((id) => ({ id, type: 'fpga', discrete: true })),
      ...(node.nic ? [{ id: 'nic', discrete: true, shareable: true }] : []),
    ],
    firstPort: ports[0],
    lastPort: ports.at(-1),
    readings: {
      gpus: gpus.map(({ uuid, fault, foreign }) => ({ key: uuid, fault, foreignBytes: foreign, estimated: false })),
      diskFreeBytes: node.diskFree,
      ports: { inUse: node.outsidePorts },
    },
  });
  return { ...record, liveness: node.liveness };
}

const referencesOf = (resources) =>
  Object.entries(resources).map(([id, { min, max, total, ramPerGpu }]) => ({
    id,
    ...{ min: written(id, min), max: written(id, max), total: written(id, total) },
    constraints: ramPerGpu && [{ id: 'ram', ...ramPerGpu }],
  }));

export const environmentOf = ({ id, labels, resources, maxJobs, maxDurationMs, access, perPrincipal, free }) => ({
  id,
  nodes: { labels },
  resources: referencesOf(resources),
  maxJobs,
  maxJobDuration: seconds(maxDurationMs),
  access: access && [access],
  perPrincipal: perPrincipal && { resources: writtenAll(perPrincipal) },
  free: free && { resources: referencesOf(free.resources), maxJobs: free.maxJobs },
});

export function requestOf({ key, environment, free, amounts, gpu, pinCores, nodes, required, preferred, ...rest }) {
  const { arch, minCuda, labels, minMemory } = required;
  const runtimes = minCuda && [{ name: 'cuda', versionRange: `>=12.${minCuda}` }];
  return {
    ...{ key, environment, free, pinCores, nodes },
    resources: writtenAll(amounts),
    gpu: gpu && {
      count: gpu.count,
      vram: gpu.vram,
      share: written('gpu', gpu.share),
      models: gpu.model && [gpu.model],
    },
    placement: { required: { architectures: arch && [arch], runtimes, labels, minMemoryBytes: minMemory }, preferred },
    strategy: rest.spread ? 'spread' : 'pack',
    ttl: seconds(rest.ttlMs),
    duration: seconds(rest.durationMs),
  };
}
