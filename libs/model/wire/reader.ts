// The protobuf wire format, for the generated decoders.

const [VARINT, FIXED_64, DELIMITED, FIXED_32] = [0, 1, 2, 5];
const utf8 = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true });
const double = new Float64Array(1);
const doubleBytes = new Uint8Array(double.buffer);
const LITTLE_ENDIAN = new Uint8Array(Uint16Array.of(1).buffer)[0] === 1;

/**
 * Most text in a message is a state, a node or a resource that an earlier one had too. Finding it again is cheaper than
 * making a string, and lets the records that are kept share one.
 */
const RECENT_TEXTS = 4096;
const LONGEST_RECENT = 48;
const recent = new Array<string>(RECENT_TEXTS).fill('');

function spells(text: string, buffer: Buffer, start: number, end: number): boolean {
  if (text.length !== end - start) return false;
  for (let at = start; at < end; at++) if (text.charCodeAt(at - start) !== buffer[at]) return false;
  return true;
}

const asBuffer = (bytes: Uint8Array): Buffer =>
  Buffer.isBuffer(bytes) ? bytes : Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);

/** Every method throws if the bytes end too early. A message's decoder must end with `close`. */
export class Reader {
  at = 0;
  /** Empty lists and maps are all the same two objects. */
  readonly frugal: boolean;
  /** Fields that the schema does not have are refused. */
  readonly #strict: boolean;
  readonly #buffer: Buffer;

  constructor(bytes: Uint8Array, manner?: 'strict' | 'frugal') {
    this.frugal = manner === 'frugal';
    this.#strict = manner === 'strict';
    this.#buffer = asBuffer(bytes);
  }

  /** Higher bits are dropped, as protobuf says. */
  uint32(): number {
    const first = this.#buffer[this.at++];
    return first !== undefined && first < 0x80 ? first : this.#varint() >>> 0;
  }

  bool(): boolean {
    this.at++;
    return this.#varint() !== 0;
  }

  /** From the byte before `at`. It is exact in its low 32 bits, and at least 2^32 if any higher one is set. */
  #varint(): number {
    this.at--;
    for (let value = 0, index = 0; index < 10; index++) {
      const byte = this.#buffer[this.#take(1)]!;
      value += index < 5 ? (byte & 0x7f) * 2 ** (7 * index) : (byte & 0x7f) * 2 ** 35;
      if (byte < 0x80) return value;
    }
    throw new Error('a number is too long');
  }

  /** A tag or a length, which must not lose bits. */
  size(): number {
    const buffer = this.#buffer;
    const first = buffer[this.at++] ?? 0x80;
    if (first < 0x80) return first;
    const second = buffer[this.at] ?? 0x80;
    if (second >= 0x80) return this.#varint();
    this.at++;
    return (first & 0x7f) | (second << 7);
  }

  double(): number {
    const buffer = this.#buffer;
    const start = this.#take(8);
    for (let index = 0; index < 8; index++) doubleBytes[LITTLE_ENDIAN ? index : 7 - index] = buffer[start + index]!;
    return double[0]!;
  }

  string(): string {
    const buffer = this.#buffer;
    const start = this.#take(this.size());
    const end = this.at;
    if (end - start > LONGEST_RECENT) return utf8.decode(buffer.subarray(start, end));
    let hash = 0;
    let bits = 0;
    for (let at = start; at < end; at++) {
      const byte = buffer[at]!;
      hash = (hash * 31 + byte) & 0xffffff;
      bits |= byte;
    }
    if (bits >= 0x80) return utf8.decode(buffer.subarray(start, end));
    const slot = hash % RECENT_TEXTS;
    const known = recent[slot]!;
    return spells(known, buffer, start, end) ? known : (recent[slot] = buffer.toString('latin1', start, end));
  }

  /** A view, not a copy. */
  bytes(): Uint8Array {
    return this.#buffer.subarray(this.#take(this.size()), this.at);
  }

  /** Starts on a message or a packed list, and returns where it ends. */
  open(): number {
    const length = this.size();
    this.at = this.#take(length);
    return this.at + length;
  }

  close(end: number): void {
    if (this.at !== end) throw new Error('a field runs past the end of its message');
  }

  /** Reads one entry of a map into it. */
  entry(map: Record<string, string | number>, ofText: boolean): void {
    const end = this.open();
    let key = '';
    let value: string | number = ofText ? '' : 0;
    while (this.at < end) {
      const tag = this.size();
      if (tag === 8 + DELIMITED) key = this.string();
      else if (tag === 16 + (ofText ? DELIMITED : FIXED_64)) value = ofText ? this.string() : this.double();
      else this.skip(tag);
    }
    this.close(end);
    // Assigning this key would drop it in silence, where validation should refuse it.
    if (key !== '__proto__') map[key] = value;
    else Object.defineProperty(map, key, { value, enumerable: true, configurable: true, writable: true });
  }

  skip(tag: number): void {
    const field = Math.floor(tag / 8);
    const wireType = tag % 8;
    if (this.#strict || field === 0) throw new Error(`field ${field} is unknown or has the wrong type`);
    if (wireType === VARINT) this.bool();
    else if (wireType === FIXED_64) this.#take(8);
    else if (wireType === DELIMITED) this.#take(this.size());
    else if (wireType === FIXED_32) this.#take(4);
    else throw new Error(`field ${field} has wire type ${wireType}`);
  }

  /** Passes over `length` bytes, and returns where they start. */
  #take(length: number): number {
    const start = this.at;
    if (start + length > this.#buffer.length) throw new Error('it ends in the middle of a field');
    this.at = start + length;
    return start;
  }
}
