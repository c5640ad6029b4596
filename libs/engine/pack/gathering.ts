import { type Ask, type Room, WHOLE_GPU_MILLI } from './shapes.js';

/** The weight is below 1, so that holes and stranding still decide between nodes with about the same room. */
const DRAINING_WEIGHT = 0.3;

/**
 * This gathers work on few nodes, as far as work ends.
 *
 * In a fleet that only fills, every node is opened in the end, and what is stranded stays so. Where work ends it is the
 * other way round. Stranded GPUs come back with the next release, while a node that keeps getting work never empties,
 * and a request for a whole node waits for the longest of its holders.
 */
export class Gathering {
  readonly #turnover: number;
  readonly #gpuMilliPerCpuMilli: number;
  readonly #gpuMilliPerRamByte: number;

  /** `evenAsk` is one GPU with its part of the fleet's CPU and RAM, which puts the three on one scale. */
  constructor(turnover: number, evenAsk: Ask) {
    this.#turnover = turnover;
    this.#gpuMilliPerCpuMilli = evenAsk.cpuMilli > 0 ? WHOLE_GPU_MILLI / evenAsk.cpuMilli : 0;
    this.#gpuMilliPerRamByte = evenAsk.ramBytes > 0 ? WHOLE_GPU_MILLI / evenAsk.ramBytes : 0;
  }

  /**
   * Gives the cost of any work on a node that has this much of its GPUs free. A node with more room costs more, so that
   * it can drain. An untouched one costs all of its room besides, so that it is opened late, and the largest last.
   */
  cost({ gpuFreeMilli, cpuMilli, ramBytes }: Room, freeGpuMilli: number): number {
    if (gpuFreeMilli.length === 0) return 0;
    const cpuAndRamMilli = (cpuMilli * this.#gpuMilliPerCpuMilli + ramBytes * this.#gpuMilliPerRamByte) / 2;
    const isUntouched = freeGpuMilli === gpuFreeMilli.length * WHOLE_GPU_MILLI;
    const weight = isUntouched ? 1 + DRAINING_WEIGHT : DRAINING_WEIGHT;
    return this.#turnover * weight * (freeGpuMilli + cpuAndRamMilli);
  }
}
