import { describe, expect, test } from 'vitest';
import { PHASES, principalOf } from '../../model/index.js';
import { actorNamed, Rig, START_MS } from '../testing/rig.js';

const GPU = { gpu: 1 };
const COMMAND = { gpu: 1, command: ['train'] };
const oneGpu = () => new Rig({ n: { gpus: 1 } });
const secondsTo = (time) => time && (Date.parse(time) - START_MS) / 1000;
const OTHER_ADMIN = principalOf('root', 'admin');
const releaseAs = (rig, actor, { id }, more) =>
  rig.step(rig.engine.release(actor, { id, force: false, ...more }, rig.nowMs));
const confirm = (rig, { id }, exitCode) =>
  rig.step(rig.engine.reportCommand('n', { id, stopped: true, exitCode, message: '' }, rig.nowMs));
const isFree = (rig) => rig.explain(GPU).fits;

describe('a reservation ends', () => {
  test.each(
    Object.entries({
      'by its holder': [GPU, (rig, held) => rig.release(held), 'released'],
      'with an exit code of 0': [
        GPU,
        (rig, held) => releaseAs(rig, actorNamed('admin'), held, { exitCode: 0 }),
        'completed',
      ],
      'with another exit code': [
        GPU,
        (rig, held) => releaseAs(rig, actorNamed('admin'), held, { exitCode: 3 }),
        'failed',
      ],
      'when its command exits with 0': [COMMAND, (rig, held) => confirm(rig, held, 0), 'completed'],
      'when its command exits otherwise': [COMMAND, (rig, held) => confirm(rig, held, 1), 'failed'],
      'when its lease runs out': [{ ...GPU, ttl: '1m' }, (rig) => rig.advance('1m'), 'expired'],
      'when its duration is up': [{ ...GPU, duration: '1m' }, (rig) => rig.advance('1m'), 'timed_out'],
    }),
  )('%s', (_, [request, end, reason]) => {
    const rig = oneGpu();
    const held = rig.reserve(request);
    expect([held.state, isFree(rig)]).toEqual(['active', false]);
    end(rig, held);
    expect([rig.show(held), isFree(rig)]).toMatchObject([{ state: 'ended', reason }, true]);
    expect(rig.events.map(({ type }) => type)).toEqual(['reservation.granted', `reservation.${reason}`]);
  });

  test('once, however often it is released', () => {
    const rig = oneGpu();
    const first = rig.reserve(GPU);
    const ended = rig.release(first);
    rig.reserve(GPU);
    expect([rig.release(first), isFree(rig)]).toEqual([ended, false]);
  });

  test('at the end of its lease, and is billed until then, though that is noticed later', () => {
    const rig = oneGpu();
    const held = rig.reserve({ ...GPU, ttl: '10s' });
    rig.step(rig.engine.tick(START_MS + 60_000));
    expect(rig.events.at(-1).reservation.billedUntilMs).toBe(START_MS + 10_000);
    expect(secondsTo(rig.show(held).endedAt)).toBe(10);
  });
});

describe('a reservation stays stopping, and booked,', () => {
  const offline = (rig) => rig.join('n', { gpus: 1 }, { liveness: 'offline' });
  const cancel = (rig, held) => releaseAs(rig, OTHER_ADMIN, held);
  const lease = { ...GPU, ttl: '1m' };

  test.each(
    Object.entries({
      'until its agent confirms a release': [COMMAND, (rig, held) => rig.release(held), confirm, 'released'],
      'until its agent confirms the end of its duration': [
        { ...COMMAND, duration: '1m' },
        (rig) => rig.advance('1d'),
        confirm,
        'timed_out',
      ],
      'until its holder confirms a cancellation': [lease, cancel, (rig, held) => rig.release(held), 'cancelled'],
      'until the lease of a cancelled holder runs out': [lease, cancel, (rig) => rig.advance('1m'), 'cancelled'],
      'until the lease runs out on a node that is offline': [lease, offline, (rig) => rig.advance('1m'), 'lost'],
      'until an admin forces it': [
        { ...GPU, ttl: 'none' },
        cancel,
        (rig, held) => releaseAs(rig, OTHER_ADMIN, held, { force: true }),
        'cancelled',
      ],
    }),
  )('%s', (_, [request, stop, end, reason]) => {
    const rig = oneGpu();
    const held = rig.reserve(request);
    stop(rig, held);
    rig.advance('59s');
    rig.renew(held);
    expect([rig.show(held).state, rig.node('n').resources.gpu.booked]).toEqual(['stopping', 1]);
    end(rig, held);
    expect([rig.show(held), rig.node('n').resources.gpu.booked]).toMatchObject([{ state: 'ended', reason }, 0]);
  });
});

describe('a lease', () => {
  test.each([
    ['is 1 h by default', GPU, 3600],
    ['is the ttl', { ...GPU, ttl: '90s' }, 90],
    ['ends no later than the duration', { ...GPU, duration: '5m' }, 300],
    ['of none still ends with the duration', { ...GPU, ttl: 'none', duration: '2h' }, 7200],
  ])('%s', (_, request, seconds) => expect(secondsTo(oneGpu().reserve(request).expiresAt)).toBe(seconds));

  test.each([
    ['of none holds until it is released', { ...GPU, ttl: 'none' }],
    ['is not needed by a command, which its agent holds', { ...COMMAND, ttl: '1s' }],
  ])('%s', (_, request) => {
    const rig = oneGpu();
    const held = rig.reserve(request);
    rig.advance('400d');
    expect([rig.show(held).state, held.expiresAt]).toEqual(['active', undefined]);
  });

  test('starts afresh when it is renewed, with the last ttl given, and keeps its token', () => {
    const rig = oneGpu();
    const held = rig.reserve({ ...GPU, ttl: '10s' });
    const renewals = [undefined, '20s', undefined].map((ttl) => (rig.advance('9s'), rig.renew(held, ttl)));
    expect(renewals.map(({ expiresAt }) => secondsTo(expiresAt))).toEqual([19, 38, 47]);
    expect(renewals.at(-1).fencingToken).toBe(held.fencingToken);
  });

  test('cannot be renewed past the duration', () => {
    const rig = oneGpu();
    const held = rig.reserve({ ...GPU, ttl: '10s', duration: '15s' });
    rig.advance('9s');
    expect(secondsTo(rig.renew(held, 'none').expiresAt)).toBe(15);
    rig.advance('6s');
    expect(rig.show(held).reason).toBe('timed_out');
  });

  test('that has run out cannot be renewed, and the next holder has a higher token', () => {
    const rig = oneGpu();
    const held = rig.reserve({ ...GPU, ttl: '10s' });
    rig.advance('10s');
    expect(() => rig.renew(held)).toThrow(expect.objectContaining({ code: 'ended', reservation: rig.show(held) }));
    expect(rig.reserve(GPU).fencingToken).toBeGreaterThan(held.fencingToken);
  });

  test('cannot be shortened by anyone but its holder, nor lengthened past a minute if preemptible', () => {
    const rig = oneGpu();
    const held = rig.reserve({ ...GPU, ttl: '1m', preemptible: true }, 'ann');
    expect(() => rig.renew({ ...held, principal: 'admin' }, '1s')).toThrow(/Only its holder may shorten/);
    expect(() => rig.renew(held, '61s')).toThrow(/at most 1m/);
    expect(rig.show(held)).toEqual(held);
  });
});

describe('a phase', () => {
  const report = (rig, name, { id }, fields) =>
    rig.step(rig.engine.report(actorNamed(name), { id, message: '', ...fields }, rig.nowMs));

  test('is reported by the holder, with progress and a message', () => {
    const rig = oneGpu();
    const held = rig.reserve(GPU, 'ann');
    expect(held.phase).toBe('scheduled');
    for (const phase of PHASES) {
      report(rig, 'ann', held, { phase, progress: 40, message: 'layer 3' });
      expect(rig.show(held)).toMatchObject({ state: 'active', phase, progress: 40, message: 'layer 3' });
    }
  });

  test('shows as unreachable while its node is, and then as it was', () => {
    const rig = oneGpu();
    const held = rig.reserve(GPU);
    report(rig, 'admin', held, { phase: 'running' });
    const shown = ['unreachable', 'online'].map(
      (liveness) => (rig.join('n', { gpus: 1 }, { liveness }), rig.show(held)),
    );
    expect(shown).toMatchObject([{ state: 'active', phase: 'unreachable' }, { phase: 'running' }]);
  });

  test("cannot be reported on another's reservation, nor can that be renewed, released or forced", () => {
    const rig = oneGpu();
    const held = rig.reserve(GPU, 'ann');
    const refusals = [
      report(rig, 'bob', held, { phase: 'error' }),
      rig.engine.renew(actorNamed('bob'), { id: held.id }, rig.nowMs),
      releaseAs(rig, actorNamed('bob'), held),
      releaseAs(rig, actorNamed('ann'), held, { force: true }),
    ];
    expect(refusals.map(({ code }) => code)).toEqual(Array(4).fill('forbidden'));
    expect(rig.show(held)).toEqual(held);
  });
});

describe('a key', () => {
  const keyed = { key: 'k', gpu: 0.25, resources: { cpu: 1, ram: '1GiB' } };

  test('gives the same reservation while it lives, however the request is spelt, and then `ended`', () => {
    const rig = oneGpu();
    const held = rig.reserve(keyed);
    expect(rig.reserve({ resources: { ram: '1024MiB', cpu: '1000m' }, gpu: { share: 0.25 }, key: 'k' })).toEqual(held);
    const ended = rig.release(held);
    expect(rig.refusal(keyed)).toMatchObject({ code: 'ended', reservation: ended });
  });

  test('with another body is a conflict, and belongs to one principal', () => {
    const rig = oneGpu();
    const held = rig.reserve(keyed, 'ann');
    expect(rig.refusal({ ...keyed, gpu: 0.5 }, 'ann').code).toBe('conflict');
    expect(rig.reserve(keyed, 'bob').id).not.toBe(held.id);
  });

  test('is not used up by a refusal', () => {
    const rig = oneGpu();
    const first = rig.reserve(GPU);
    expect(rig.refusal(keyed).code).toBe('no_capacity');
    rig.release(first);
    expect(rig.reserve(keyed).state).toBe('active');
  });
});
