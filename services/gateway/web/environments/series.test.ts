import { expect, test } from 'vitest';
import { seriesOf } from './series.js';

const steps = { sinceMs: 1000, stepMs: 1000, count: 3 };
const row = (environment, startMs, cost) => ({
  group: { environment },
  start: new Date(startMs).toISOString(),
  hours: {},
  cost,
});
const costs = (rows) => seriesOf(rows, steps, ({ cost }) => cost);

test('a step without use is drawn as zero', () => {
  const { names, points } = costs([row('b', 1000, 2), row('a', 3000, 1)]);
  expect(names).toEqual(['a', 'b']);
  expect(points.map(({ values }) => values.join())).toEqual(['0,2', '0,0', '1,0']);
});

test('the smallest groups are gathered, and nothing is lost', () => {
  const { names, points } = costs([...'abcdefgh'].map((name, index) => row(name, 1000, index + 1)));
  expect(names).toEqual([...'cdefgh', 'All others']);
  expect(points[0].values).toEqual([3, 4, 5, 6, 7, 8, 3]);
});
