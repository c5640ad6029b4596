import { setTimeout as sleep } from 'node:timers/promises';
import { isTransient } from '../../libs/client/caller.js';

/** Asks again for as long as an outage can last on a slow machine. */
export async function persist<T>(call: () => Promise<T>): Promise<T> {
  for (const deadline = performance.now() + 120_000; ; await sleep(100)) {
    try {
      return await call();
    } catch (error) {
      if (!isTransient(error) || performance.now() > deadline) throw error;
    }
  }
}
