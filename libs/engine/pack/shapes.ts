export const WHOLE_GPU_MILLI = 1000;

/** What is free on one node. */
export interface Room {
  cpuMilli: number;
  ramBytes: number;
  /** One whole number from 0 to 1000 for each GPU; none on a CPU node. */
  gpuFreeMilli: readonly number[];
  gpuModel: string;
  totalCpuMilli: number;
  totalRamBytes: number;
}

/** What one request needs of one node. The packer keeps recent asks, so they must not be changed afterwards. */
export interface Ask {
  cpuMilli: number;
  ramBytes: number;
  gpuCount: number;
  /** Taken from each of `gpuCount` different GPUs. */
  gpuMilli: number;
  /** The values of `Room.gpuModel` that are allowed; empty for any. */
  gpuModels: readonly string[];
}

export function gpuDemandMilli(ask: Ask): number {
  return ask.gpuCount * ask.gpuMilli;
}

export function totalGpuDemandMilli(asks: readonly Ask[]): number {
  return asks.reduce((sum, ask) => sum + gpuDemandMilli(ask), 0);
}
