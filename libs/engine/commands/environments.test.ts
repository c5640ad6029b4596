import { describe, expect, test } from 'vitest';
import { environmentsDocument, GIB, LIMITS, validate } from '../../model/index.js';
import { Rig } from '../testing/rig.js';

const CPU = { resources: { cpu: 1 } };
const applied = (rig, environments, dryRun = false) =>
  rig.step(rig.engine.apply({ ...validate(environmentsDocument, { environments }), dryRun }, rig.nowMs));
const remove = (rig, id) => rig.step(rig.engine.removeEnvironment(id, rig.nowMs));

describe('the environment default', () => {
  test('exists with no limits until it is redefined or removed', () => {
    const rig = new Rig({ n: { gpus: 8 } });
    rig.release(rig.reserve({ gpu: 8, duration: '300d' }, 'anyone'));
    rig.apply([{ id: 'default', resources: [{ id: 'gpu', max: 1 }] }]);
    expect(rig.refusal({ gpu: 8 }).code).toBe('unsatisfiable');
    remove(rig, 'default');
    expect(rig.refusal(CPU).code).toBe('not_found');
  });

  test.each([
    ['a limited one', [{ id: 'e', maxJobs: 1 }], 1],
    ['one that selects nodes', [{ id: 'e', nodes: { labels: { zone: 'a' } } }], 1],
    ['one as open as itself', [{ id: 'e' }], 0],
    [
      'a limited one, once it is limited too',
      [
        { id: 'e', maxJobs: 1 },
        { id: 'default', closed: true },
      ],
      0,
    ],
  ])('beside %s gives %j as many warnings as %i', (_, environments, count) => {
    expect(new Rig().apply(environments)).toEqual(Array(count).fill(expect.stringMatching(/^default has no limits/)));
  });
});

describe('apply', () => {
  test.each([
    ['a listed id that no node has', { resources: [{ id: 'gpu' }, { id: 'gpu7' }] }, /no node has gpu7 at present/],
    ['a price for one', { prices: { seats: 1 } }, /no node has seats/],
    ["a principal's ceiling on one", { perPrincipal: { resources: { seats: 1 } } }, /no node has seats/],
    ['a free tier that lists nothing', { free: {} }, /can claim nothing/],
  ])('warns of %s, and applies it', (_, rules, warning) => {
    const { warnings, changes } = applied(new Rig({ n: { gpus: 1 } }), [{ id: 'default', ...rules }]);
    expect([warnings, changes[0].action]).toEqual([[expect.stringMatching(warning)], 'changed']);
  });

  test('lets a listed id be claimed once a node that has it joins', () => {
    const rig = new Rig({}, [{ id: 'default', resources: [{ id: 'seats' }] }]);
    rig.join('n', { resources: [{ id: 'seats' }] });
    expect(rig.reserve({ resources: { seats: 1 } }).state).toBe('active');
  });

  test('creates or replaces those in the file, leaves the others, and tells only of changes', () => {
    const rig = new Rig({}, [{ id: 'a', maxJobs: 1 }, { id: 'b' }, { id: 'c', maxJobs: 3 }]);
    rig.events.length = 0;
    const { changes } = applied(rig, [{ id: 'a', weight: 2 }, { id: 'b' }, { id: 'd' }]);
    expect(changes.map(({ action }) => action)).toEqual(['changed', 'unchanged', 'created']);
    expect(rig.events.map(({ environment }) => environment.id)).toEqual(['a', 'd']);
    expect(['a', 'c'].map((id) => rig.environment(id).definition)).toEqual([
      { id: 'a', weight: 2 },
      { id: 'c', maxJobs: 3 },
    ]);
  });

  test('as a dry run gives the same answer and changes nothing', () => {
    const rig = new Rig();
    const dry = applied(rig, [{ id: 'e', maxJobs: 1 }], true);
    expect([rig.environment('e'), rig.events]).toEqual([undefined, []]);
    expect(applied(rig, [{ id: 'e', maxJobs: 1 }])).toEqual({ ...dry, dryRun: false });
  });

  test('applies all or none', () => {
    const rig = new Rig();
    const tooMany = Array.from({ length: LIMITS.environments }, (_, index) => ({ id: `e${index}` }));
    expect([applied(rig, tooMany).code, rig.environment('e0')]).toEqual(['invalid', undefined]);
  });

  const listing = (...resources) => ({ resources });

  test.each(
    Object.entries({
      'an amount': [listing({ id: 'gpu', total: 8 }), listing({ id: 'gpu', total: 4 }), ['resources.gpu.total: 8 → 4']],
      'a size': [
        listing({ id: 'ram', max: '1GiB' }),
        listing({ id: 'ram', max: '2GiB' }),
        ['resources.ram.max: 1 GiB → 2 GiB'],
      ],
      'sizes that would print alike': [
        listing({ id: 'ram', max: GIB }),
        listing({ id: 'ram', max: GIB + 1 }),
        [`resources.ram.max: ${GIB} → ${GIB + 1}`],
      ],
      'an entry that is added': [
        listing({ id: 'cpu' }),
        listing({ id: 'cpu' }, { id: 'gpu' }),
        ['resources.gpu: - → {}'],
      ],
      "an entry's first field": [listing({ id: 'gpu' }), listing({ id: 'gpu', max: 1 }), ['resources.gpu.max: - → 1']],
      'a list': [{ access: ['a'] }, { access: ['a', 'b'] }, ['access: [a] → [a, b]']],
      'lists that would print alike': [{ access: ['a, b'] }, { access: ['a', 'b'] }, ['access: ["a, b"] → ["a","b"]']],
      'no other order of entries': [listing({ id: 'cpu' }, { id: 'gpu' }), listing({ id: 'gpu' }, { id: 'cpu' }), []],
    }),
  )('shows as the difference %s', (_, [before, after, lines]) => {
    const { fields } = applied(new Rig({}, [{ id: 'e', ...before }]), [{ id: 'e', ...after }]).changes[0];
    expect(fields.map(({ path, before = '-', after = '-' }) => `${path}: ${before} → ${after}`)).toEqual(lines);
  });
});

test('an environment cannot be removed while it has live reservations', () => {
  const rig = new Rig({ n: {} });
  const held = rig.reserve(CPU);
  expect(remove(rig, 'default')).toMatchObject({
    code: 'conflict',
    message: expect.stringMatching(/1 live reservation/),
  });
  rig.release(held);
  expect(remove(rig, 'default').changes).toMatchObject([{ action: 'removed' }]);
});

test('an environment shows total, in use and available, and its running and queued jobs', () => {
  const resources = [{ id: 'gpu', total: 3, guaranteed: 1 }];
  const rig = new Rig({ a: { gpus: 2, cpu: 8 }, b: { gpus: 2, cpu: 8 } }, [{ id: 'e', resources }]);
  rig.reserve({ gpu: 0.5, resources: { cpu: 2 }, environment: 'e', nodes: ['a'] });
  rig.cordon('b');
  rig.reserve({ gpu: 2, environment: 'e', wait: '1h' });
  expect(rig.environment('e')).toMatchObject({
    running: 1,
    queued: 1,
    resources: {
      gpu: { total: 3, limited: true, guaranteed: 1, inUse: 0.5, available: 1.5 },
      cpu: { total: 16, limited: false, inUse: 2, available: 6 },
    },
  });
});
