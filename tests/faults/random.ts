import { createHash } from 'node:crypto';

/** Choices that follow from one seed. */
export class Random {
  #block = Buffer.alloc(0);
  #blocks = 0;

  constructor(readonly seed: string | number) {}

  /** From 0 up to, and not including, `bound`. */
  below(bound: number): number {
    if (this.#block.length === 0) this.#block = createHash('sha512').update(`${this.seed} ${this.#blocks++}`).digest();
    const value = this.#block.readUInt32BE();
    this.#block = this.#block.subarray(4);
    return value % bound;
  }

  between(least: number, most: number): number {
    return least + this.below(most - least + 1);
  }

  chance(share: number): boolean {
    return this.below(1e6) < share * 1e6;
  }

  pick<T>(items: readonly T[]): T {
    return items[this.below(items.length)];
  }

  bytes(count: number): Buffer {
    return Buffer.from(Array.from({ length: count }, () => this.below(256)));
  }
}
