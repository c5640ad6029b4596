import protobuf from 'protobufjs/minimal.js';
import { BerthError, messageOf } from './failure.js';

export interface Codec<T> {
  encode(value: T): Uint8Array;
  /** Gives a plain object with every default filled in. Unknown fields are skipped; values are not checked. */
  decode(bytes: Uint8Array): T;
  /** For what clients send: a field that this version does not know might be a condition that it would not meet. */
  decodeStrict(bytes: Uint8Array): unknown;
}

interface Generated<Properties, Message> {
  encode(message: Properties): protobuf.Writer;
  decode(reader: protobuf.Reader): Message;
  toObject(message: Message, options: protobuf.IConversionOptions): object;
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
      : | Exclude<keyof Properties, keyof T | '$unknowns'>
        | {
            [Key in keyof T]-?: Key extends keyof Properties
              ? Unmatched<NonNullable<T[Key]>, NonNullable<Properties[Key]>>
              : Key;
          }[keyof T];

type Matching<T, Properties> = [Unmatched<T, Properties>] extends [never]
  ? unknown
  : { unmatchedFields: Unmatched<T, Properties> };

const PLAIN = { defaults: true };

function refuseUnknownField(_wireType: number, _depth?: number, fieldNumber?: number): never {
  throw new Error(`field ${fieldNumber} is unknown or has the wrong type`);
}

/** Binds a type to its generated message. It does not compile unless both have the same fields. */
export function codecOf<T>(): <Properties, Message>(
  message: Generated<Properties, Message> & Matching<T, Properties> & (T extends Properties ? unknown : never),
) => Codec<T> {
  return <Properties, Message>(message: Generated<Properties, Message>): Codec<T> => {
    const read = (reader: protobuf.Reader): T => {
      try {
        return message.toObject(message.decode(reader), PLAIN) as T;
      } catch (error) {
        throw new BerthError('invalid', `The message is not valid protobuf: ${messageOf(error)}.`);
      }
    };
    return {
      encode: (value) => message.encode(value as T & Properties).finish(),
      decode: (bytes) => read(protobuf.Reader.create(bytes)),
      decodeStrict: (bytes) => read(Object.assign(protobuf.Reader.create(bytes), { skipType: refuseUnknownField })),
    };
  };
}

/**
 * Writes already encoded messages as field `fieldNumber` after `head`, which is the rest of their parent. This lets
 * one encoding of a reservation serve its reply, event, stored record and assignments.
 */
export function embed(head: Uint8Array, fieldNumber: number, parts: Iterable<Uint8Array>): Uint8Array {
  const writer = protobuf.Writer.create().raw(head);
  for (const part of parts) writer.uint32((fieldNumber << 3) | 2).bytes(part);
  return writer.finish();
}
