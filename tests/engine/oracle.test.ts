import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { histories } from './histories.js';
import { Trial } from './trial.js';

// These wait for nothing, so on a busy machine the usual limit would only fail a run that is slow.
vi.setConfig({ testTimeout: 900_000 });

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

const long = fc
  .sample(histories, { seed, numRuns: 20 })
  .filter(({ steps, nodes }) => steps.length > 40 && nodes.length > 2);

test.each([
  ['more shapes than the index remembers', 1, { type: 'askInManyShapes', count: 1100 }],
  ['more changes than are worth replaying', 3, { type: 'churn', count: 40 }],
  ['more changes than its log holds', 1, { type: 'churn', count: 2200 }],
])('it still does after %s', (_, count, interruption) => {
  expect(long.length).toBeGreaterThanOrEqual(count);
  for (const history of long.slice(0, count)) {
    const steps = history.steps.filter(({ type }) => ['reserve', 'release', 'cordon'].includes(type));
    new Trial(history).take([...steps, interruption, ...steps, interruption, ...steps]);
  }
});

test('the same history gives the same replies, to the letter', () => {
  for (const history of long.slice(0, 2)) {
    const [first, second] = [0, 1].map(() => new Trial(history).take(history.steps).replies);
    expect(second).toEqual(first);
  }
});
