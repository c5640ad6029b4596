// The protobuf wire format, for the generated encoders.

const SLAB_BYTES = 64 * 1024;
/** A tag and a number. */
const FIELD_BYTES = 16;
/** Up to here a loop is quicker than a call into the runtime. */
const SHORT_TEXT = 48;
const [KEY_TAG, TEXT_TAG, NUMBER_TAG] = [0x0a, 0x12, 0x11];

/** Writes messages one after another into slabs, so that a message costs no allocation but its view. */
export class Writer {
  #slab = Buffer.allocUnsafeSlow(0);
  #view = new DataView(this.#slab.buffer);
  #start = 0;
  #at = 0;

  uint32(tag: number, value: number): void {
    this.#tag(tag, 0);
    this.#varint(value >>> 0);
  }

  double(tag: number, value: number): void {
    this.#tag(tag, 0);
    this.#view.setFloat64(this.#at, value, true);
    this.#at += 8;
  }

  string(tag: number, text: string): void {
    const { length } = text;
    if (length <= SHORT_TEXT) {
      this.#tag(tag, length);
      const slab = this.#slab;
      const at = this.#at + 1;
      let bits = 0;
      for (let index = 0; index < length; index++) bits |= slab[at + index] = text.charCodeAt(index);
      if (bits < 0x80) {
        slab[at - 1] = length;
        this.#at = at + length;
        return;
      }
    } else this.#tag(tag, 0);
    const bytes = Buffer.byteLength(text);
    this.#varint(bytes);
    this.#reserve(bytes);
    this.#at += this.#slab.write(text, this.#at, bytes);
  }

  bytes(tag: number, bytes: Uint8Array): void {
    this.#tag(tag, 0);
    this.#varint(bytes.length);
    this.raw(bytes);
  }

  /** Fields that are encoded already. */
  raw(bytes: Uint8Array): void {
    this.#reserve(bytes.length);
    this.#slab.set(bytes, this.#at);
    this.#at += bytes.length;
  }

  /** A tag of 0 leaves the tag out, as within a packed list. */
  #tag(tag: number, room: number): void {
    this.#reserve(FIELD_BYTES + room);
    if (tag > 0) this.#varint(tag);
  }

  #varint(value: number): void {
    const slab = this.#slab;
    for (; value >= 0x80; value >>>= 7) slab[this.#at++] = value | 0x80;
    slab[this.#at++] = value;
  }

  texts(tag: number, map: Record<string, string>): void {
    for (const key in map) {
      const mark = this.open(tag);
      this.string(KEY_TAG, key);
      this.string(TEXT_TAG, map[key]!);
      this.close(mark);
    }
  }

  numbers(tag: number, map: Record<string, number>): void {
    for (const key in map) {
      const mark = this.open(tag);
      this.string(KEY_TAG, key);
      this.double(NUMBER_TAG, map[key]!);
      this.close(mark);
    }
  }

  /** Starts an inner message or a packed list. Give the result to `close`. */
  open(tag: number): number {
    this.#tag(tag, 0);
    return ++this.#at - this.#start;
  }

  /** One byte was left for the length, and what follows is moved if it takes more. */
  close(mark: number): void {
    const length = this.#at - this.#start - mark;
    if (length < 0x80) {
      this.#slab[this.#start + mark - 1] = length;
      return;
    }
    const extra = Math.floor((31 - Math.clz32(length)) / 7);
    this.#reserve(extra);
    const from = this.#start + mark;
    this.#slab.copyWithin(from + extra, from, from + length);
    this.#at = from - 1;
    this.#varint(length);
    this.#at += length;
  }

  /** Ends the message. Its bytes are never written over. */
  finish(): Uint8Array {
    const message = this.#slab.subarray(this.#start, this.#at);
    this.#start = this.#at;
    return message;
  }

  #reserve(bytes: number): void {
    if (this.#at + bytes > this.#slab.length) this.#grow(bytes);
  }

  #grow(bytes: number): void {
    const begun = this.finish();
    this.#slab = Buffer.allocUnsafeSlow(Math.max(SLAB_BYTES, 2 * (begun.length + bytes)));
    this.#view = new DataView(this.#slab.buffer);
    this.#slab.set(begun);
    [this.#start, this.#at] = [0, begun.length];
  }
}

const idle: Writer[] = [];

/** The bytes that `write` writes. It may itself encode other messages, or throw. */
export function written<T>(write: (writer: Writer, value: T) => void, value: T): Uint8Array {
  const writer = idle.pop() ?? new Writer();
  write(writer, value);
  idle.push(writer);
  return writer.finish();
}
