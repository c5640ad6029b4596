/** Turnover is learned again when it has moved by this much. */
const DRIFT = 0.25;
/** A measurement goes on until it has this many asks, since ends come later than their asks. */
const LEAST_ASKS = 128;
/** A fleet with fewer GPUs may be a quarter full before its turnover is measured, and cannot close those nodes again. */
const SMALL_FLEET_GPUS = 4 * LEAST_ASKS;
/** So until then a small fleet counts this much of an ask that has ended, besides the real ones. */
const DOUBT = 0.5;

/** This measures how many holders of GPUs end for each ask: 0 in a fleet that only fills, and 1 in a steady one. */
export class Turnover {
  #rate = 0;
  #learnedRate = 0;
  #asks = 0;
  #ends = 0;

  get learned(): number {
    return this.#learnedRate;
  }

  addAsk(): void {
    this.#asks++;
  }

  addEnd(): void {
    this.#ends++;
  }

  /** Updates the rate, and begins a new measurement if this one is long enough. */
  review(fleetGpus: number): void {
    const isMeasured = this.#asks >= LEAST_ASKS;
    const doubt = !isMeasured && fleetGpus < SMALL_FLEET_GPUS ? DOUBT : 0;
    this.#rate = Math.min(1, (this.#ends + doubt) / (this.#asks + doubt));
    if (!isMeasured) return;
    this.#asks = 0;
    this.#ends = 0;
  }

  markLearned(): void {
    this.#learnedRate = this.#rate;
  }

  hasDrifted(): boolean {
    return Math.abs(this.#rate - this.#learnedRate) > DRIFT;
  }
}
