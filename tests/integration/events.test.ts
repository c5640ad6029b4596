import { describe, expect, test } from 'vitest';
import { codecs } from '../../libs/model/index.js';
import { gpuNode } from '../support/cluster.js';
import { collect, useClusters } from './fixture.js';

const newCluster = useClusters();
const range = (from: number, to: number) => Array.from({ length: to - from + 1 }, (_, index) => from + index);
const seqs = (events) => events.map(({ seq }) => seq);

async function churn(berth, count: number) {
  const lane = async () => {
    for (let done = 0; done < count / 10; done++)
      await berth.release((await berth.reserve({ resources: { cpu: 1 } })).id);
  };
  await Promise.all(Array.from({ length: 10 }, lane));
}

describe('events', () => {
  test('a consumer that stops and resumes after its last seq gets no gap and no repeat', async () => {
    const cluster = await newCluster();
    const { admin } = cluster;
    await cluster.addNodes([gpuNode('a', 0)]);
    const churning = churn(admin, 1200);
    const seen = [];
    for (const count of [1, 700, 33, 400]) {
      const consumer = await cluster.client();
      seen.push(...(await collect(consumer.events({ after: seen.at(-1)?.seq ?? 0 }), count)));
      await consumer.close();
    }
    await churning;
    // A new ledger remembers nothing, so the rest comes from the stream.
    await admin.usage();
    await cluster.services.ledger.stop();
    await cluster.startService('ledger');
    seen.push(...(await collect(admin.events({ after: seen.at(-1).seq, follow: false }))));
    expect(seqs(seen)).toEqual(range(1, 2401));
    expect(Object.keys(seen[0])).toEqual(['seq', 'time', 'type', 'cluster', 'data']);
  });

  test('resuming after what retention has removed, or after what never was, gives events_gone', async () => {
    const { admin, addNodes } = await newCluster({ settings: { maxEvents: 50 } });
    await addNodes([gpuNode('a', 0)]);
    await churn(admin, 20);
    await admin.usage();
    await churn(admin, 20);
    await admin.usage();
    await expect(collect(admin.events({ after: 82 }))).rejects.toMatchObject({ code: 'events_gone' });
    expect(seqs(await collect(admin.events({ follow: false })))).toEqual(range(32, 81));
    expect(seqs(await collect(admin.events({ after: 31, follow: false })))).toEqual(range(32, 81));
  });

  test('a new ledger refuses to resume across events that the stream no longer has', async () => {
    const cluster = await newCluster({ settings: { maxEvents: 50 } });
    await cluster.addNodes([gpuNode('a', 0)]);
    for (const count of [20, 20]) await churn(cluster.admin, count).then(() => cluster.admin.usage());
    await cluster.services.ledger.stop();
    await cluster.startService('ledger');
    await expect(collect(cluster.admin.events({ after: 30 }))).rejects.toMatchObject({ code: 'events_gone' });
  });

  test('they can be filtered by type, node, environment and time, and followed from now', async () => {
    const { admin, addNodes } = await newCluster();
    await addNodes([gpuNode('a', 1), gpuNode('b', 1)]);
    await admin.call('apply', { environments: [{ id: 'lab' }] });
    const first = await admin.reserve({ gpu: 1, nodes: ['a'] });
    await expect.poll(() => Date.now()).toBeGreaterThan(Date.parse(first.startedAt));
    const { next: after } = await admin.call('events', { fromNow: true });
    const second = await admin.reserve({ gpu: 1, environment: 'lab' });
    const types = async (filter) => (await collect(admin.events({ ...filter, follow: false }))).map(({ type }) => type);

    expect(await collect(admin.events({ after }), 1)).toMatchObject([{ data: { id: second.id } }]);
    expect(await types({ type: 'node' })).toEqual(['node.joined', 'node.joined']);
    expect(await types({ node: 'a' })).toEqual(['node.joined', 'reservation.granted']);
    expect(await types({ environment: 'lab' })).toEqual(['environment.applied', 'reservation.granted']);
    expect(await types({ since: second.startedAt })).toEqual(['reservation.granted']);
    expect(await types({ since: '2099-01-01' })).toEqual([]);
  });

  test('a plain subscriber gets them too, and they hold neither the key nor the command', async () => {
    const cluster = await newCluster();
    await cluster.addNodes([gpuNode('a', 1)]);
    const bus = await cluster.bus('admin');
    const heard = [];
    bus.subscribe(bus.subjects.event('reservation.>'), ({ data }) => heard.push(Buffer.from(data)));
    await bus.flush();
    const { id } = await cluster.admin.call('reserve', {
      wait: '1m',
      gpu: 1,
      key: 'hush-1',
      command: ['train', 'hush-2'],
      env: { TOKEN: 'hush-3' },
    });
    await expect.poll(() => heard.length).toBeGreaterThan(0);
    expect(codecs.Event.decode(heard[0])).toMatchObject({ seq: 2, type: 'reservation.queued', reservation: { id } });
    expect(Buffer.concat(heard).includes('hush')).toBe(false);
  });
});
