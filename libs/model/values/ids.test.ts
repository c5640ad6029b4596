import fc from 'fast-check';
import { expect, test } from 'vitest';
import { counterIn, idFrom, idsShortenedTo, isJobId, isPlainReservationId, jobIdFrom } from './ids.js';

const anyCounter = fc.integer({ min: 0, max: 3e15 });

test('ids sort by age, also among those of the first release, and give their counter back', () => {
  const check = (counter) => {
    const [id, next] = [idFrom(counter), idFrom(counter + 1)];
    expect(id < next.slice(0, 11) && id.slice(0, 11) < next).toBe(true);
    expect([counterIn(id), counterIn(id.slice(0, 11)), counterIn(`${id}-07-1`)]).toEqual([counter, counter, counter]);
    expect([isPlainReservationId(id), isPlainReservationId(id.slice(0, 11)), isJobId(jobIdFrom(counter))]).toEqual([
      true,
      true,
      true,
    ]);
  };
  fc.assert(fc.property(anyCounter, check), { seed: 1 });
});

test('ids that follow each other differ in each of their last three letters', () => {
  const check = (counter) => {
    for (const place of [-1, -2, -3]) expect(idFrom(counter).at(place)).not.toBe(idFrom(counter + 1).at(place));
  };
  fc.assert(fc.property(anyCounter, check), { seed: 1 });
});

test('an id can be shortened to its start or its end, but not to two letters', () => {
  const ids = ['r0000000001xzb', 'r0000000002cdf', 'r0000000003ghj-0-1'];
  const found = ['xzb', 'r0000000002', 'r000', 'zb', 'r0000000003'].map((short) => idsShortenedTo(short, ids, 3));
  expect(found).toEqual([[ids[0]], [ids[1]], [ids[0], ids[1]], [], []]);
});
