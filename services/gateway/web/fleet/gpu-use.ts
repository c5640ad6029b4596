import type { GpuView, NodeView } from '../../../../libs/model/index.js';
import { bytes } from '../format.js';

export const IDLE_BELOW_PERCENT = 5;

/** Without a reading a GPU is not called idle. */
export const isIdle = ({ holders, utilization }: GpuView): boolean =>
  holders.length > 0 && utilization !== undefined && utilization < IDLE_BELOW_PERCENT;

export const isFaulty = ({ state }: GpuView): boolean => state !== 'ok' && state !== 'cordoned';

export const takesWork = (node: NodeView, gpu: GpuView): boolean => node.state === 'online' && gpu.state === 'ok';

export const needsAttention = (node: NodeView): boolean =>
  node.state !== 'online' || node.problems.length > 0 || node.gpus.some(({ state }) => state !== 'ok');

export const LAYERS = ['booked', 'idle', 'foreign', 'withheld'] as const;
export type Layers = Record<(typeof LAYERS)[number], number>;

/** Fractions of the device's memory. What they leave is free; `withheld` is unused, but cannot be booked. */
export function layersOf(node: NodeView, gpu: GpuView): Layers {
  const { memory = 0, booked = 0, foreign = 0, free = 0 } = gpu;
  const held = memory > 0 ? Math.min(1, booked / memory) : gpu.bookedShare;
  const outside = memory > 0 ? Math.min(1 - held, foreign / memory) : 0;
  const open = !takesWork(node, gpu) ? 0 : memory > 0 ? free / memory : 1 - held;
  const idle = isIdle(gpu);
  return {
    booked: idle ? 0 : held,
    idle: idle ? held : 0,
    foreign: outside,
    withheld: Math.max(0, 1 - held - outside - open),
  };
}

export function describeGpu(gpu: GpuView): string {
  const { index, model, state, booked, foreign, foreignEstimated, free, utilization } = gpu;
  const parts = [
    state !== 'ok' && state,
    booked === undefined ? `${Math.round(gpu.bookedShare * 100)}% booked` : `${bytes(booked)} booked`,
    foreign && `${foreignEstimated ? 'about ' : ''}${bytes(foreign)} foreign`,
    free !== undefined && `${bytes(free)} free`,
    isIdle(gpu) ? 'idle' : utilization !== undefined && `${Math.round(utilization)}% busy`,
  ];
  return `GPU ${index}, ${model}: ${parts.filter(Boolean).join(', ')}`;
}

export function gpuModels({ gpus }: NodeView): string {
  const counts = new Map<string, number>();
  for (const { model } of gpus) counts.set(model || 'GPU', (counts.get(model || 'GPU') ?? 0) + 1);
  return [...counts].map(([model, count]) => `${count} × ${model}`).join(', ') || 'No GPUs';
}

export interface Totals {
  online: number;
  attention: number;
  gpus: number;
  bookedGpus: number;
  emptyGpus: number;
  idleGpus: number;
  /** Bytes. */
  memory: Layers & { total: number; free: number };
  cpu: { booked: number; total: number };
  ram: { booked: number; total: number };
}

export function totalsOf(nodes: readonly NodeView[]): Totals {
  const memory = { booked: 0, idle: 0, foreign: 0, withheld: 0, total: 0, free: 0 };
  const pools = { cpu: { booked: 0, total: 0 }, ram: { booked: 0, total: 0 } };
  const totals = { online: 0, attention: 0, gpus: 0, bookedGpus: 0, emptyGpus: 0, idleGpus: 0, memory, ...pools };
  for (const node of nodes) {
    if (node.state === 'online') totals.online++;
    if (needsAttention(node)) totals.attention++;
    for (const id of ['cpu', 'ram'] as const) {
      totals[id].booked += node.resources[id]?.booked ?? 0;
      totals[id].total += node.resources[id]?.total ?? 0;
    }
    for (const gpu of node.gpus) {
      const layers = layersOf(node, gpu);
      for (const layer of LAYERS) memory[layer] += layers[layer] * (gpu.memory ?? 0);
      memory.total += gpu.memory ?? 0;
      totals.gpus++;
      totals.bookedGpus += gpu.bookedShare;
      if (isIdle(gpu)) totals.idleGpus++;
      if (!takesWork(node, gpu)) continue;
      memory.free += gpu.free ?? 0;
      if (gpu.holders.length === 0) totals.emptyGpus++;
    }
  }
  return totals;
}
