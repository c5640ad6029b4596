import { type EnvironmentDocument, type NodeConfig, nodeConfigDocument, validate } from '../../../libs/model/index.js';

const A100 = { vendor: 'nvidia', model: 'A100', memory: '80GiB', computeCapability: '8.0', linkGroup: 'nvlink' };
const H100 = { vendor: 'nvidia', model: 'H100', memory: '80GiB', computeCapability: '9.0', linkGroup: 'nvlink' };
const L4 = { vendor: 'nvidia', model: 'L4', memory: '24GiB', computeCapability: '8.9' };
const RTX_4090 = { vendor: 'nvidia', model: 'RTX 4090', memory: '24GiB', computeCapability: '8.9' };
const MI300X = { vendor: 'amd', model: 'MI300X', memory: '192GiB' };

/** A simulated node only acts commands out, so it takes those of the demo's lab and never the user's. */
const ACTS_OUT_COMMANDS = {
  allowExec: true,
  runAs: { lab: 'lab' },
  advertiseAddress: '127.0.0.1',
  ports: '21000-21099',
};

const NODES = [
  { name: 'h100-1', zone: 'a', cpu: 96, ram: '1TiB', gpus: 8, gpu: H100 },
  { name: 'a100-1', zone: 'a', cpu: 64, ram: '512GiB', gpus: 4, gpu: A100 },
  { name: 'a100-2', zone: 'a', cpu: 64, ram: '512GiB', gpus: 4, gpu: A100 },
  { name: 'mi300x-1', zone: 'b', cpu: 64, ram: '768GiB', gpus: 2, gpu: MI300X },
  { name: 'l4-1', zone: 'b', cpu: 32, ram: '128GiB', gpus: 4, gpu: L4, labels: { 'simulated-foreign': 'gpu3' } },
  { name: 'l4-2', zone: 'b', cpu: 32, ram: '128GiB', gpus: 4, gpu: L4, more: ACTS_OUT_COMMANDS },
  { name: 'workstation', zone: 'b', cpu: 16, ram: '128GiB', gpus: 1, gpu: RTX_4090 },
  { name: 'cpu-1', zone: 'b', cpu: 96, ram: '384GiB', gpus: 0 },
];

export function fleet(): NodeConfig[] {
  return NODES.map(({ name, zone, cpu, ram, gpus, gpu, labels, more }) => {
    const devices = Array.from({ length: gpus }, (_, index) => ({ id: `gpu${index}`, type: 'gpu', index, ...gpu }));
    const pool = Object.entries({ cpu, ram, disk: '2TB' }).map(([id, total]) => ({ id, total }));
    const runtimes = gpu ? (gpu.vendor === 'amd' ? { rocm: '6.2' } : { cuda: '12.4' }) : {};
    const resources = [...pool, ...devices];
    const config = { name, detect: false, labels: { zone, ...labels }, runtimes, resources, ...more };
    return validate(nodeConfigDocument, config);
  });
}

const prices = { cpu: 0.03, ram: 0.004 };
const simulated = { names: NODES.map(({ name }) => name) };

/** The ceilings of the demo's own workloads leave most of the H100s, and the MI300Xs, to the user. */
export const ENVIRONMENTS: EnvironmentDocument[] = [
  { id: 'default', description: 'Your own reservations', prices: { ...prices, gpu: 2 } },
  {
    id: 'research',
    description: 'Training runs, which queue for four GPUs',
    nodes: simulated,
    resources: [{ id: 'gpu', total: 4 }],
    prices: { ...prices, gpu: 2.1 },
  },
  {
    id: 'serving',
    description: 'Models and GPU slices',
    nodes: simulated,
    weight: 3,
    prices: { ...prices, gpu: 3 },
    idle: { after: '20s', action: 'warn' },
    overuse: { after: '5s', action: 'warn' },
  },
  { id: 'sweeps', description: 'Many short tasks', nodes: simulated, prices: { ...prices, gpu: 0.8 } },
  { id: 'batch', description: 'Builds and data jobs', nodes: simulated, resources: [{ id: 'cpu', total: 64 }], prices },
];
