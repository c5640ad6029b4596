import { BerthError, type ErrorCode, type RequestDocument, type ReservationView } from '../../libs/model/index.js';
import { note, safe } from '../output.js';

const DEFAULT_WAIT = '30d';
const NOT_NOW: readonly ErrorCode[] = ['no_capacity', 'over_quota'];

/** With no `wait` of its own a request waits its turn, unless the present fleet could never grant it. */
export async function patiently<T>(
  request: RequestDocument,
  ask: (request: RequestDocument) => Promise<T>,
): Promise<T> {
  try {
    return await ask(request);
  } catch (error) {
    if (request.wait !== undefined || !(error instanceof BerthError) || !NOT_NOW.includes(error.code)) throw error;
    return ask({ ...request, wait: DEFAULT_WAIT });
  }
}

export function noteQueued({ id, position, waiting }: ReservationView): void {
  note(safe(`berth: ${id} is number ${position} in the queue. ${waiting?.message ?? ''}`));
}
