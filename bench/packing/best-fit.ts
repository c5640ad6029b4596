import type { Packing } from '../../libs/engine/index.js';
import type { Ask, Room } from '../../libs/engine/pack/shapes.js';
import { MILLI } from '../../libs/model/index.js';

/** This baseline takes the fullest GPUs of the node with least CPU and GPU left, each as a part of the largest node's. */
export class BestFit implements Packing {
  epoch = 0;
  #mostCpuMilli = 1;
  #mostGpus = 1;

  observe(): void {}

  observeEnd(): void {}

  changeSupply(_gpuModel: string, gpus: number, cpuMilli: number): void {
    this.#mostCpuMilli = Math.max(this.#mostCpuMilli, cpuMilli);
    this.#mostGpus = Math.max(this.#mostGpus, gpus);
    this.epoch++;
  }

  chooseGpus({ gpuFreeMilli }: Room, ask: Ask, eligible: readonly number[]): number[] {
    return eligible.toSorted((a, b) => gpuFreeMilli[a]! - gpuFreeMilli[b]!).slice(0, ask.gpuCount);
  }

  cost(room: Room, ask: Ask): number {
    const gpuLeftMilli = room.gpuFreeMilli.reduce((sum, free) => sum + free, 0) - ask.gpuCount * ask.gpuMilli;
    return (room.cpuMilli - ask.cpuMilli) / this.#mostCpuMilli + gpuLeftMilli / (this.#mostGpus * MILLI);
  }
}
