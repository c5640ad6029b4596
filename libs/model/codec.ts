import { BerthError, messageOf } from './failure.js';
import { Reader } from './wire/reader.js';
import { type Writer, written } from './wire/writer.js';

export interface Codec<T> {
  encode(value: T): Uint8Array;
  /** Writes its fields into a message that is being encoded. */
  write: (writer: Writer, value: T) => void;
  /** Reads a message that lies within another and ends at `end`. */
  read: (reader: Reader, end: number) => T;
  /** Gives a plain object with every default filled in. Unknown fields are skipped; values are not checked. */
  decode(bytes: Uint8Array): T;
  /** For what clients send: a field that this version does not know might be a condition that it would not meet. */
  decodeStrict(bytes: Uint8Array): unknown;
  /** For what is kept in bulk and never changed in place: its empty lists and maps are shared. */
  decodeFrugal(bytes: Uint8Array): T;
}

export interface Generated<Properties> {
  read: (reader: Reader, end: number) => unknown;
  write: (writer: Writer, message: Properties) => void;
}

type Leaf = string | number | boolean | Uint8Array;
type ItemOf<List> = NonNullable<List> extends readonly (infer Item)[] ? Item : never;

/** The names of fields, at any depth, that only one of a type and its message has. */
type Unmatched<T, Properties> = T extends Leaf
  ? never
  : T extends readonly (infer Item)[]
    ? Unmatched<Item, ItemOf<Properties>>
    : string extends keyof T
      ? never
      : | Exclude<keyof Properties, keyof T>
        | {
            [Key in keyof T]-?: Key extends keyof Properties
              ? Unmatched<NonNullable<T[Key]>, NonNullable<Properties[Key]>>
              : Key;
          }[keyof T];

type Matching<T, Properties> = [Unmatched<T, Properties>] extends [never]
  ? unknown
  : { unmatchedFields: Unmatched<T, Properties> };

/** Runs a decoder over the whole of `bytes`. */
function decodeWith<T>(read: Codec<T>['read'], bytes: Uint8Array, manner?: 'strict' | 'frugal'): T {
  try {
    return read(new Reader(bytes, manner), bytes.length);
  } catch (error) {
    throw new BerthError('invalid', `The message is not valid protobuf: ${messageOf(error)}.`);
  }
}

/** Binds a type to its generated message. It does not compile unless both have the same fields. */
export function codecOf<T>(): <Properties>(
  message: Generated<Properties> & Matching<T, Properties> & (T extends Properties ? unknown : never),
) => Codec<T> {
  return <Properties>(message: Generated<Properties>): Codec<T> => {
    const { read, write } = message as unknown as Codec<T>;
    return {
      read,
      write,
      encode: (value) => written(write, value),
      decode: (bytes) => decodeWith(read, bytes),
      decodeStrict: (bytes) => decodeWith(read, bytes, 'strict'),
      decodeFrugal: (bytes) => decodeWith(read, bytes, 'frugal'),
    };
  };
}
