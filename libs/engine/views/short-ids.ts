// The start or the end of an id stands for it, among the jobs that are known and the reservations that are live.
import { type Failure, failure, idsShortenedTo } from '../../model/index.js';
import type { State } from '../lifecycle/state.js';

const MOST_NAMED = 3;

function theOnly(short: string, ids: readonly string[]): string | Failure | undefined {
  if (ids.length <= 1) return ids[0];
  const some = ids.slice(0, MOST_NAMED).join(', ');
  return failure('invalid', `${short} fits several ids, such as ${some}. Give more of it, or its last letters.`);
}

export const fullJobId = ({ jobs }: State, short: string): string | Failure | undefined =>
  theOnly(short, idsShortenedTo(short, jobs.all.keys(), MOST_NAMED));

export function fullId({ jobs, reservations }: State, short: string): string | Failure | undefined {
  const ids = [jobs.all, reservations.live].flatMap((byId) => idsShortenedTo(short, byId.keys(), MOST_NAMED));
  return theOnly(short, ids);
}
