import { describe, expect, test } from 'vitest';
import { gpuNode } from '../support/cluster.js';
import { collect, useClusters } from './fixture.js';

const newCluster = useClusters();

describe('a reservation', () => {
  test('is granted, counted, released and remembered', async () => {
    const { admin, addNodes } = await newCluster();
    await addNodes([gpuNode('a', 2)]);
    const granted = await admin.reserve({ name: 'train', gpu: 1, resources: { cpu: 4, ram: '16GiB' } });
    expect(granted).toMatchObject({ state: 'active', principal: 'admin', environment: 'default' });
    expect(granted.members).toMatchObject([
      {
        nodeName: 'a',
        main: true,
        resources: { cpu: 4, ram: 16 * 2 ** 30, gpu: 1 },
        env: { CUDA_VISIBLE_DEVICES: 'GPU-a-0' },
      },
    ]);
    expect((await admin.usage()).rows).toMatchObject([
      { group: { environment: 'default' }, running: 1, inUse: { gpu: 1, cpu: 4 } },
    ]);
    expect(await admin.call('audit', {})).toMatchObject({ ok: true, environments: [{ running: 1 }] });

    const released = await admin.release(granted.id);
    expect(released).toMatchObject({ state: 'ended', reason: 'released' });
    expect(await admin.release(granted.id)).toEqual(released);
    expect(await admin.history()).toEqual([released]);
    const events = await collect(admin.events({ follow: false }));
    expect(events.map(({ seq, type }) => [seq, type])).toEqual([
      [1, 'node.joined'],
      [2, 'reservation.granted'],
      [3, 'reservation.released'],
    ]);
  });

  test('200 requests at once over two environments get 8 GPUs exactly once each', async () => {
    const { admin, addNodes } = await newCluster();
    await addNodes([gpuNode('a', 8)]);
    const environments = ['red', 'blue'].map((id) => ({ id, resources: [{ id: 'gpu', total: 8 }] }));
    await admin.call('apply', { environments });
    for (let round = 0; round < 3; round++) {
      const asked = Array.from({ length: 200 }, (_, n) =>
        admin.reserve({ gpu: 1, environment: n % 2 ? 'red' : 'blue' }),
      );
      const outcomes = await Promise.allSettled(asked);
      const grants = outcomes.flatMap((outcome) => (outcome.status === 'fulfilled' ? outcome.value : []));
      expect(new Set(grants.map(({ members }) => members[0].gpus[0].uuid)).size).toBe(8);
      expect(grants).toHaveLength(8);
      expect(outcomes.filter(({ reason }) => reason?.code === 'no_capacity')).toHaveLength(192);
      expect((await admin.usage()).rows.reduce((sum, row) => sum + (row.inUse.gpu ?? 0), 0)).toBe(8);
      await Promise.all(grants.map(({ id }) => admin.release(id)));
    }
    expect(await admin.call('audit', {})).toMatchObject({ ok: true, environments: [] });
  });

  test('a key gives one reservation while it lives, then ended, and conflict with another body', async () => {
    const cluster = await newCluster();
    const { admin } = cluster;
    await cluster.addNodes([gpuNode('a', 8)]);
    const request = { key: 'once', gpu: 1, tags: { a: '1', b: '2' } };
    const answers = await Promise.all(Array.from({ length: 20 }, () => admin.submit(request)));
    const { id } = answers[0].reservation;
    expect(answers.map(({ reservation }) => reservation.id)).toEqual(Array(20).fill(id));
    expect(answers.filter(({ repeat }) => !repeat)).toHaveLength(1);
    expect((await admin.reserve({ ...request, tags: { b: '2', a: '1' } })).id).toBe(id);
    await expect(admin.reserve({ ...request, gpu: 2 })).rejects.toMatchObject({ code: 'conflict' });
    expect((await (await cluster.addPrincipal('other')).reserve(request)).id).not.toBe(id);

    await admin.release(id);
    await cluster.services.allocator.stop();
    await cluster.startService('allocator');
    await expect(admin.reserve(request)).rejects.toMatchObject({
      code: 'ended',
      reservation: { id, reason: 'released' },
    });
    await expect(admin.reserve({ ...request, gpu: 2 })).rejects.toMatchObject({ code: 'conflict' });
  });

  test('a dead holder expires once, its waiter is granted, a late renewal is refused and billing stops at expiry', async () => {
    const cluster = await newCluster();
    const { admin } = cluster;
    await cluster.addNodes([gpuNode('a', 8)]);
    await admin.call('apply', { environments: [{ id: 'default', prices: { gpu: 3600 } }] });
    const doomed = await cluster.client();
    const lease = await doomed.hold({ gpu: 8, ttl: '2s', tags: { who: 'doomed' } });
    const waiting = admin.reserve({ gpu: 8, wait: '1m' });
    await doomed.close();

    expect((await waiting).fencingToken).toBeGreaterThan(lease.fencingToken);
    const ended = await admin.show(lease.id);
    expect(ended).toMatchObject({ reason: 'expired', endedAt: ended.expiresAt });
    await expect(admin.renew(lease.id)).rejects.toMatchObject({ code: 'ended' });
    expect(await collect(admin.events({ type: 'reservation.expired', follow: false }))).toMatchObject([
      { data: { id: lease.id } },
    ]);
    const seconds = (Date.parse(ended.expiresAt) - Date.parse(ended.startedAt)) / 1000;
    const { rows } = await admin.usage({ by: ['tag:who'] });
    expect(rows.find(({ group }) => group['tag:who'] === 'doomed').cost).toBeCloseTo(8 * seconds, 6);
  });

  test('a held lease outlives its ttl, and aborts its signal when it is taken back', async () => {
    const cluster = await newCluster();
    await cluster.addNodes([gpuNode('a', 1)]);
    const holder = await cluster.addPrincipal('holder');
    const lease = await holder.hold({ gpu: 1, ttl: '3s' });
    const firstEnd = Date.parse(lease.reservation.expiresAt);
    await expect.poll(() => Date.now()).toBeGreaterThan(firstEnd + 300);
    expect(lease.signal.aborted).toBe(false);

    expect(await cluster.admin.release(lease.id)).toMatchObject({ state: 'stopping', reason: 'cancelled' });
    await expect.poll(() => lease.signal.reason?.message).toMatch(/Cancelled by admin/);
    expect(await lease.release()).toMatchObject({ state: 'ended', reason: 'cancelled' });
  });

  test('a waiter leaves the queue when its caller gives up or its wait is over', async () => {
    const { admin, addNodes } = await newCluster();
    await addNodes([gpuNode('a', 1)]);
    await admin.reserve({ gpu: 1 });
    const caller = new AbortController();
    const waiting = admin.reserve(
      { gpu: 1, wait: '1h' },
      { signal: caller.signal, onQueued: () => caller.abort(new Error('enough')) },
    );
    await expect(waiting).rejects.toThrow('enough');
    await expect(admin.reserve({ gpu: 1, wait: '200ms' })).rejects.toMatchObject({
      code: 'no_capacity',
      reservation: { reason: 'timed_out' },
    });
    expect(await admin.queue()).toEqual([]);
  });

  test('waiters keep their place, and cordons hold, when another allocator takes over', async () => {
    const cluster = await newCluster();
    const { admin } = cluster;
    await cluster.addNodes([gpuNode('a', 1), gpuNode('b', 1)]);
    await admin.call('cordon', { id: 'b', reason: 'fan' });
    const holder = await admin.reserve({ gpu: 1 });
    const ids = [];
    for (const name of ['first', 'second', 'third'])
      ids.push((await admin.submit({ name, gpu: 1, wait: '1h' })).reservation.id);
    await cluster.startService('allocator');
    await cluster.services.allocator.stop();

    expect((await admin.queue()).map(({ id, position }) => [id, position])).toEqual(
      ids.map((id, index) => [id, index + 1]),
    );
    expect(await admin.call('node', { id: 'b' })).toMatchObject({ state: 'cordoned', reason: 'fan' });
    await admin.release(holder.id);
    expect(await admin.waitFor(ids[0], ({ state }) => state === 'active')).toMatchObject({
      members: [{ nodeName: 'a' }],
    });
    expect((await admin.queue()).map(({ name }) => name)).toEqual(['second', 'third']);
  });
});
