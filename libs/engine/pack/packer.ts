import { Gathering } from './gathering.js';
import { History, HISTORY_LENGTH } from './history.js';
import { type Ask, gpuDemandMilli, type Room, WHOLE_GPU_MILLI } from './shapes.js';
import { Supply } from './supply.js';
import { Turnover } from './turnover.js';
import { Valuation } from './valuation.js';

/** Once the history is full, it is checked for drift after this many GPU asks. */
const REVIEW_EVERY = HISTORY_LENGTH / 4;
/** Best fit only settles near ties: a whole GPU's difference in fit weighs as a hundredth of a GPU wasted. */
const FIT_WEIGHT = 0.01;

/**
 * The `pack` strategy: put each ask where it takes least from the GPU work that the fleet can still be expected to
 * serve. Within an epoch every answer is a pure function of its arguments, so callers may keep answers until it ends.
 */
export class Packer {
  readonly #history = new History();
  readonly #supply = new Supply();
  readonly #turnover = new Turnover();
  #valuation = this.#learnMix();
  #gathering = this.#learnTurnover();
  #nextReview = 1;
  /** The epoch changes whenever `cost` or `chooseGpus` may answer differently. */
  epoch = 0;

  /** Call this once for each request. */
  observe(ask: Ask): void {
    if (gpuDemandMilli(ask) > 0) {
      this.#history.add(ask);
      this.#turnover.addAsk();
    }
    if (this.#review() || this.#supply.hasDrifted()) this.#startEpoch();
  }

  /** Call this when a holder gives up its GPUs on one node. It takes effect in a later epoch. */
  observeEnd(): void {
    this.#turnover.addEnd();
  }

  /** A node joined (positive amounts) or left (negative). The change takes effect in a later epoch. */
  changeSupply(gpuModel: string, gpus: number, cpuMilli: number, ramBytes: number): void {
    this.#supply.change(gpuModel, gpus, cpuMilli, ramBytes);
    // With no history the fleet is all there is to go by, and the first request should not be placed without it.
    if (this.#history.seen === 0 && this.#supply.hasDrifted()) this.#startEpoch();
  }

  /** Picks `ask.gpuCount` of the eligible indexes, each of which has room. Of equal GPUs it takes the first. */
  chooseGpus(room: Room, ask: Ask, eligible: readonly number[]): number[] {
    if (ask.gpuMilli === WHOLE_GPU_MILLI || ask.gpuCount === 0) return eligible.slice(0, ask.gpuCount);
    if (ask.gpuCount > 1) {
      const cheapestFirst = eligible.toSorted((a, b) => this.#gpuCost(room, ask, a) - this.#gpuCost(room, ask, b));
      return cheapestFirst.slice(0, ask.gpuCount);
    }
    let best = 0;
    let bestCost = Infinity;
    for (const gpu of eligible) {
      const cost = this.#gpuCost(room, ask, gpu);
      if (cost < bestCost) {
        best = gpu;
        bestCost = cost;
      }
    }
    return [best];
  }

  /** The cost is finite, and lower is better. The ask must fit the room on these GPUs. */
  cost(room: Room, ask: Ask, gpus: readonly number[]): number {
    let freeGpuMilli = 0;
    for (const freeMilli of room.gpuFreeMilli) freeGpuMilli += freeMilli;
    const fit = FIT_WEIGHT * slackMilli(room, ask, gpus, freeGpuMilli);
    // A guessed mix is good enough to keep CPU work from stranding GPUs, but not to open a large node for.
    if (gpus.length > 0 && this.#history.seen === 0) return fit;
    return this.#valuation.nodeLoss(room, ask, gpus) + this.#gathering.cost(room, freeGpuMilli) + fit;
  }

  #gpuCost(room: Room, ask: Ask, gpu: number): number {
    const freeMilli = room.gpuFreeMilli[gpu] ?? 0;
    return this.#valuation.gpuLoss(freeMilli, ask.gpuMilli) + FIT_WEIGHT * freeMilli;
  }

  /** Says whether to learn again: each time the history doubles, and once it is full only after a drift. */
  #review(): boolean {
    const { seen } = this.#history;
    if (seen < this.#nextReview) return false;
    this.#nextReview = seen < HISTORY_LENGTH ? 2 * seen : seen + REVIEW_EVERY;
    this.#turnover.review(this.#supply.gpus);
    return seen <= HISTORY_LENGTH || this.#history.hasDrifted() || this.#turnover.hasDrifted();
  }

  #startEpoch(): void {
    this.#valuation = this.#learnMix();
    this.#gathering = this.#learnTurnover();
    this.epoch++;
  }

  #learnTurnover(): Gathering {
    this.#turnover.markLearned();
    return new Gathering(this.#turnover.learned, this.#supply.evenAsk());
  }

  #learnMix(): Valuation {
    this.#history.markLearned();
    this.#supply.markLearned();
    const asks = this.#history.seen > 0 ? this.#history.asks : [this.#supply.evenAsk()];
    return new Valuation(asks, this.#supply.gpusByModel);
  }
}

/** Measures how loosely the ask fits. The tightest GPU counts most, and then the node with least left over. */
function slackMilli(room: Room, ask: Ask, gpus: readonly number[], freeGpuMilli: number): number {
  let slack = freeGpuMilli / 8;
  for (const gpu of gpus) slack += (room.gpuFreeMilli[gpu] ?? 0) - ask.gpuMilli;
  const cpuLeft = (room.cpuMilli - ask.cpuMilli) / Math.max(1, room.totalCpuMilli);
  const ramLeft = (room.ramBytes - ask.ramBytes) / Math.max(1, room.totalRamBytes);
  // Busy GPUs come free again and then need their CPU, so any CPU node is a closer fit than any GPU node.
  const hasGpus = room.gpuFreeMilli.length > 0 ? WHOLE_GPU_MILLI : 0;
  return slack + 50 * (cpuLeft + ramLeft) + hasGpus;
}
