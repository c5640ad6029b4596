import fc from 'fast-check';
import { expect, test } from 'vitest';
import { EndedKeys } from './ended-keys.js';

const RETENTION_MS = 1000;

test('a name is never denied within the retention', () => {
  const steps = fc.array(fc.tuple(fc.string(), fc.nat(RETENTION_MS)), { maxLength: 30 });
  fc.assert(
    fc.property(steps, (ends) => {
      const keys = new EndedKeys(RETENTION_MS, true, 0);
      const added = [];
      let nowMs = 0;
      for (const [name, pauseMs] of ends) {
        keys.add(name, (nowMs += pauseMs));
        added.push({ name, atMs: nowMs });
        const due = added.filter(({ atMs }) => nowMs - atMs <= RETENTION_MS);
        expect(due.filter((one) => !keys.mayHave(one.name, nowMs))).toEqual([]);
      }
    }),
    { seed: 1, numRuns: 50 },
  );
});

test('what an earlier leader may have stored is looked up for one retention', () => {
  const keys = new EndedKeys(RETENTION_MS, false, 50);
  expect([keys.mayHave('a', 1049), keys.mayHave('a', 1050)]).toEqual([true, false]);
});

test('few new names are looked up, and old ones are forgotten', () => {
  const keys = new EndedKeys(RETENTION_MS, true, 0);
  const wrong = (prefix) => Array.from({ length: 10_000 }).filter((_, n) => keys.mayHave(prefix + n, 0)).length;
  for (let n = 0; n < 1_000_000; n++) keys.add(`ci job-${n}`, 0);
  expect(wrong('ci other-')).toBeLessThan(350);
  for (const turn of [1, 2]) keys.add('later', turn * RETENTION_MS);
  expect(wrong('ci job-')).toBe(0);
});
