// The generated codecs, against protobufjs reading the same schemas.
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { loadMessages } from '../../scripts/messages.js';
import { codecOf } from './codec.js';
import { codecs } from './codecs.js';
import { encodeAssignment, encodeBatch, encodeRecord, encodeReply } from './encoding.js';
import * as generated from './generated/proto.js';
import { verbNamed } from './verbs.js';

const types = loadMessages();
const typeNamed = (name) => types.find((type) => type.name === name);
const text = fc.oneof(fc.string({ maxLength: 60 }), fc.string({ unit: 'binary' }), fc.constant('x'.repeat(200)));
const SCALARS = {
  bool: fc.boolean(),
  uint32: fc.oneof(fc.nat(200), fc.nat(2 ** 32 - 1)),
  double: fc.double().map((value) => value + 0),
  string: text,
  bytes: fc.uint8Array({ maxLength: 200 }).map((bytes) => Buffer.from(bytes)),
};

/** Messages as they are decoded: with every field but the optional ones that are absent. */
function messagesOf(type) {
  const valuesOf = ({ type: kind, resolvedType, map, repeated }) => {
    const one = SCALARS[kind] ?? messagesOf(resolvedType);
    const keys = text.filter((key) => key !== '__proto__');
    if (map) return fc.dictionary(keys, one, { maxKeys: 2, noNullPrototype: true });
    return repeated ? fc.array(one, { maxLength: 2 }) : one;
  };
  return fc.record(Object.fromEntries(type.fieldsArray.map((field) => [field.name, valuesOf(field)])), {
    requiredKeys: type.fieldsArray.filter(({ options }) => !options?.proto3_optional).map(({ name }) => name),
    noNullPrototype: true,
  });
}

const forAll = (arbitrary, check) => fc.assert(fc.property(arbitrary, check), { seed: 1, numRuns: 25 });
const theirs = (type, message) => type.encode(message).finish();
const [record, request] = ['ReservationRecord', 'Request'].map((name) => messagesOf(typeNamed(name)));

test.each(types.map(({ name }) => name))('%s is read and written as protobufjs does', (name) => {
  const [type, codec] = [typeNamed(name), codecOf()(generated[name])];
  forAll(messagesOf(type), (message) => {
    for (const decode of [codec.decode, codec.decodeStrict, codec.decodeFrugal])
      expect(decode(theirs(type, message))).toEqual(message);
    expect(type.toObject(type.decode(codec.encode(message)), { defaults: true })).toEqual(message);
  });
});

test('the encoders that reuse bytes write what the codecs do', () => {
  const reply = verbNamed('reserve').gives.codec;
  forAll(fc.tuple(record, fc.boolean()), ([one, repeat]) => {
    const { reservation } = one;
    const assignment = { version: 3, records: [one, one] };
    const event = { timeMs: 5, type: 'reservation.granted', reservation, message: '' };
    expect(encodeRecord(one)).toEqual(codecs.ReservationRecord.encode(one));
    expect(encodeAssignment(assignment)).toEqual(codecs.Assignment.encode(assignment));
    const { result } = codecs.Reply.decode(encodeReply(reply, { reservation, repeat }));
    expect(codecs.Submitted.decode(result)).toEqual({ reservation, repeat });
    const batch = codecs.OutboxBatch.decode(encodeBatch([event]));
    expect([batch.types, batch.events.map(codecs.Event.decode)]).toEqual([
      [event.type],
      [{ ...event, seq: 0, cluster: '' }],
    ]);
  });
});

test('lengths of every width, and messages larger than a slab, leave earlier ones intact', () => {
  const sizes = [0, 48, 49, 120, 127, 128, 16_370, 16_383, 16_384, 65_536, 2 ** 21];
  const events = sizes.map((size) => {
    return {
      seq: 1,
      cluster: '',
      timeMs: 0,
      type: '',
      message: '',
      node: { id: 'é', name: 'n'.repeat(size), gpu: '' },
    };
  });
  const encoded = events.map(codecs.Event.encode);
  expect(encoded.map(codecs.Event.decode)).toEqual(events);
  expect(encoded.map((bytes) => typeNamed('Event').decode(bytes).node.name.length)).toEqual(sizes);
});

test('only a frugal decoding shares what is empty', () => {
  const twice = (decode) => [decode(new Uint8Array()), decode(new Uint8Array())];
  const [[a, b], [c, d]] = [codecs.Request.decode, codecs.Request.decodeFrugal].map(twice);
  expect([a.tags === b.tags, a.nodes === b.nodes]).toEqual([false, false]);
  expect([c.tags === d.tags, c.nodes === d.nodes]).toEqual([true, true]);
});

describe('bad bytes', () => {
  test('that end early are refused exactly where protobufjs refuses them', () => {
    const fails = (decode) => {
      try {
        return !decode();
      } catch {
        return true;
      }
    };
    forAll(fc.tuple(request, fc.nat()), ([message, at]) => {
      const whole = codecs.Request.encode(message);
      const cut = whole.subarray(0, at % whole.length);
      expect(fails(() => codecs.Request.decode(cut))).toBe(fails(() => typeNamed('Request').decode(cut)));
    });
  });

  test.each([
    ['a text that is not UTF-8', [0x0a, 2, 0xc3, 0x28]],
    ['a length beyond the end', [0x0a, 0xff, 0xff, 0xff, 0xff, 0x7f]],
    ['a number without an end', [0x78, ...Array(11).fill(0x80)]],
    ['field 0', [0, 0]],
    ['a group', [0x7b]],
  ])('%s is invalid', (_, bytes) => {
    expect(() => codecs.Ping.decode(Uint8Array.from(bytes))).toThrow('The message is not valid protobuf');
  });

  test('an unknown field of any wire type is skipped, or refused when strict', () => {
    for (const field of [
      [0x78, 0x80, 1],
      [0x79, ...Array(8).fill(1)],
      [0x7a, 1, 9],
      [0x7d, 1, 1, 1, 1],
    ]) {
      const bytes = Uint8Array.from([...field, 0x0a, 1, 0x61]);
      expect(codecs.Ping.decode(bytes)).toEqual({ instance: 'a' });
      expect(() => codecs.Ping.decodeStrict(bytes)).toThrow('field 15 is unknown');
    }
  });

  test('the key __proto__ stays a key, for validation to refuse', () => {
    const empty = codecs.Request.decode(new Uint8Array());
    const { tags } = codecs.Request.decode(codecs.Request.encode({ ...empty, tags: JSON.parse('{"__proto__":"x"}') }));
    expect(Object.entries(tags)).toEqual([['__proto__', 'x']]);
  });
});
