import fc from 'fast-check';
import { expect, test } from 'vitest';
import { histories } from './histories.js';
import { Trial } from './trial.js';

const seed = Number(process.env.BERTH_SEED ?? 1);
const numRuns = Number(process.env.BERTH_RUNS ?? 60);

test('over any history the engine decides as a brute-force model does, and its books balance', () => {
  const seen = new Set();
  const property = fc.property(histories, (history) => {
    for (const reply of new Trial(history).take(history.steps).replies) {
      seen.add(reply?.code ?? (reply?.reservation && 'granted')).add(reply?.rule?.reason);
      for (const { reason } of reply?.reasons ?? []) seen.add(reason);
    }
  });
  fc.assert(property, { seed, numRuns, includeErrorInReport: true, endOnFailure: !process.env.BERTH_SHRINK });

  const outcomes = 'granted no_capacity over_quota unsatisfiable forbidden conflict ended';
  const rules = 'total free_total principal_total max_jobs max max_job_duration constraint';
  const reasons = 'worker_unavailable architecture runtime label node cpu cores memory disk ports gpu resource slots';
  expect(`${outcomes} ${rules} ${reasons}`.split(' ').filter((name) => !seen.has(name))).toEqual([]);
});

const long = (count) =>
  fc
    .sample(histories, { seed, numRuns: 10 * count })
    .filter(({ steps, nodes }) => steps.length > 60 && nodes.length > 2)
    .slice(0, count);

test.each([
  ['more shapes than the index remembers', 2, { type: 'askInManyShapes', count: 1100 }],
  ['more changes than are worth replaying', 6, { type: 'churn', count: 40 }],
  ['more changes than its log holds', 1, { type: 'churn', count: 2200 }],
])('it still does after %s', (_, count, interruption) => {
  expect(long(count)).toHaveLength(count);
  for (const history of long(count)) {
    const steps = history.steps.filter(({ type }) => ['reserve', 'release', 'cordon'].includes(type));
    new Trial(history).take([...steps, interruption, ...steps, interruption, ...steps]);
  }
});

test('the same history gives the same replies, to the letter', () => {
  for (const history of long(5)) {
    const [first, second] = [0, 1].map(() => new Trial(history).take(history.steps).replies);
    expect(second).toEqual(first);
  }
});
