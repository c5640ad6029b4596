// The events that have been committed, in batches. A batch's id is the seq of its last event.
import { codecs } from '../model/index.js';
import type { Store } from './store.js';

const TRIM_BATCHES = 200;

export interface OutboxEvent {
  seq: number;
  type: string;
  /** An Event without its seq and cluster. */
  bytes: Uint8Array;
}

export async function newestSeq(store: Store): Promise<number> {
  return Number(await store.redis.hget(store.key('meta'), 'seq'));
}

/** How many events came after `seq`, counting from the last jump if that is later. */
export async function eventsAfter(store: Store, seq: number): Promise<number> {
  const [newest, jump] = await store.redis.hmget(store.key('meta'), 'seq', 'jump');
  return Math.max(0, Number(newest) - Math.max(seq, Number(jump)));
}

export async function readOutbox(store: Store, afterSeq: number, batches: number): Promise<OutboxEvent[]> {
  const entries = await store.redis.xrangeBuffer(store.key('outbox'), `${afterSeq + 1}-0`, '+', 'COUNT', batches);
  return entries.flatMap(([id, fields]) => {
    const { types, events } = codecs.OutboxBatch.decode(fields[3]!);
    const first = parseInt(id.toString(), 10) - events.length + 1;
    return events
      .map((bytes, index) => ({ seq: first + index, type: types[index]!, bytes }))
      .filter(({ seq }) => seq > afterSeq);
  });
}

export async function trimOutbox(store: Store, upToSeq: number, ageMs: number): Promise<void> {
  const args = [upToSeq, Math.ceil(ageMs / 1000), TRIM_BATCHES];
  while ((await store.run('trim-outbox', ['outbox'], args)) === TRIM_BATCHES);
}
