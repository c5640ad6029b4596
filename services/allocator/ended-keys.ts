/** Of each filter. With a million names in it, three lookups in a hundred are in vain. */
const BITS = 2 ** 23;
const PROBES = 3;

/** FNV-1a. */
function hashOf(text: string): number {
  let hash = 0x811c9dc5;
  for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x01000193);
  return hash;
}

/** Takes the high bits of a product, which depend on all of the hash. */
const bitOf = (hash: number, probe: number): number =>
  Math.imul(hash, 0x9e3779b1 + 0x3c6ef372 * probe) >>> (Math.clz32(BITS) + 1);

function holds(filter: Uint8Array, hash: number): boolean {
  for (let probe = 0; probe < PROBES; probe++) {
    const bit = bitOf(hash, probe);
    if ((filter[bit >>> 3]! & (1 << (bit & 7))) === 0) return false;
  }
  return true;
}

/**
 * Which ids and retry keys may belong to an ended reservation in the store. Nearly every key is new, and knowing that
 * spares its batch a round trip to Redis. These are two Bloom filters, each filled for one retention, so the answer can
 * be a wrong yes but never a wrong no. Times are those of a monotonic clock.
 */
export class EndedKeys {
  #recent = new Uint8Array(BITS / 8);
  #older = new Uint8Array(BITS / 8);
  #turnAtMs: number;
  /** Until then the store may have keys that an earlier leader wrote. */
  readonly #blindUntilMs: number;

  constructor(
    private readonly retentionMs: number,
    storeIsNew: boolean,
    nowMs: number,
  ) {
    this.#turnAtMs = nowMs + retentionMs;
    this.#blindUntilMs = storeIsNew ? 0 : this.#turnAtMs;
  }

  add(name: string, nowMs: number): void {
    if (nowMs >= this.#turnAtMs) {
      [this.#older, this.#recent] = [this.#recent, this.#older.fill(0)];
      this.#turnAtMs = nowMs + this.retentionMs;
    }
    const hash = hashOf(name);
    for (let probe = 0; probe < PROBES; probe++) {
      const bit = bitOf(hash, probe);
      this.#recent[bit >>> 3]! |= 1 << (bit & 7);
    }
  }

  mayHave(name: string, nowMs: number): boolean {
    if (nowMs < this.#blindUntilMs) return true;
    const hash = hashOf(name);
    return holds(this.#recent, hash) || holds(this.#older, hash);
  }
}
