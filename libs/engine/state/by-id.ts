/** A map that can also be read in the order of its ids. The order is kept cheaply while new ids are the highest so far. */
export class ById<Value> {
  readonly #values = new Map<string, Value>();
  /** It may still have ids that were deleted, and one twice if it came back. */
  #ids: string[] = [];
  #sorted = true;

  get size(): number {
    return this.#values.size;
  }

  get(id: string): Value | undefined {
    return this.#values.get(id);
  }

  has(id: string): boolean {
    return this.#values.has(id);
  }

  /** `id` must be new. */
  set(id: string, value: Value): void {
    this.#values.set(id, value);
    this.#sorted &&= id > (this.#ids.at(-1) ?? '');
    this.#ids.push(id);
  }

  delete(id: string): void {
    this.#values.delete(id);
    if (this.#ids.length <= 2 * this.size + 64) return;
    this.#ids = this.#sorted ? this.#ids.filter((kept) => this.has(kept)) : [...this.#values.keys()];
  }

  /** Far quicker than `values` when there are many. */
  unordered(): Iterable<Value> {
    return this.#values.values();
  }

  /** Those whose id comes after `cursor`, in order. */
  *values(cursor = ''): Generator<Value> {
    if (!this.#sorted) [this.#ids, this.#sorted] = [[...this.#values.keys()].sort(), true];
    const ids = this.#ids;
    for (let index = countWhile(ids, (id) => id <= cursor); index < ids.length; index++) {
      const value = this.#values.get(ids[index]!);
      if (value !== undefined) yield value;
    }
  }
}

/** How many of `items` satisfy `holds`, which is true for a first part of them and false for the rest. */
export function countWhile<T>(items: readonly T[], holds: (item: T) => boolean): number {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (holds(items[middle]!)) low = middle + 1;
    else high = middle;
  }
  return low;
}
