import { type Ask, WHOLE_GPU_MILLI } from './shapes.js';

/** The fleet is learned again when this part of its GPUs has come or gone. */
const DRIFT = 1 / 8;

/** This sums up the fleet's GPU nodes, and tells whether they have changed much since they were last learned. */
export class Supply {
  readonly gpusByModel = new Map<string, number>();
  #gpus = 0;
  #cpuMilli = 0;
  #ramBytes = 0;
  #learnedByModel = new Map<string, number>();
  #learnedGpus = 0;
  /** The count is net for each model, so a node that leaves and comes back is no change. */
  #changedGpus = 0;

  get gpus(): number {
    return this.#gpus;
  }

  change(model: string, gpus: number, cpuMilli: number, ramBytes: number): void {
    if (gpus === 0) return;
    const before = this.gpusByModel.get(model) ?? 0;
    const learned = this.#learnedByModel.get(model) ?? 0;
    this.#changedGpus += Math.abs(before + gpus - learned) - Math.abs(before - learned);
    if (before + gpus === 0) this.gpusByModel.delete(model);
    else this.gpusByModel.set(model, before + gpus);
    this.#gpus += gpus;
    this.#cpuMilli += cpuMilli;
    this.#ramBytes += ramBytes;
  }

  markLearned(): void {
    this.#learnedByModel = new Map(this.gpusByModel);
    this.#learnedGpus = this.#gpus;
    this.#changedGpus = 0;
  }

  hasDrifted(): boolean {
    return this.#changedGpus > DRIFT * this.#learnedGpus;
  }

  /** Gives the ask that the fleet was built for: one GPU with its part of the CPU and RAM. It stands in for a history. */
  evenAsk(): Ask {
    const perGpu = (amount: number): number => (this.#gpus > 0 ? Math.max(0, Math.floor(amount / this.#gpus)) : 0);
    const oneGpu = { gpuCount: 1, gpuMilli: WHOLE_GPU_MILLI, gpuModels: [] };
    return { cpuMilli: perGpu(this.#cpuMilli), ramBytes: perGpu(this.#ramBytes), ...oneGpu };
  }
}
