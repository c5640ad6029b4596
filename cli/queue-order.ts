// Finds the pairs of waiters that `berth queue --why` compares.
import type { Berth } from '../libs/client/berth.js';
import { BerthError, type ReservationView, whyAhead } from '../libs/model/index.js';
import { listing } from './layout.js';
import { reservationIn } from './names.js';
import { inLocalTime } from './time-zone.js';

type Named = Pick<ReservationView, 'id' | 'name' | 'principal' | 'position'>;

export interface Comparison {
  ahead: Named;
  behind: Named;
  reason: string;
}

const named = ({ id, name, principal, position }: ReservationView): Named => ({ id, name, principal, position });

function compare(ahead: ReservationView, behind: ReservationView): Comparison {
  return { ahead: named(ahead), behind: named(behind), reason: whyAhead(ahead, behind) };
}

/** A job stands for its first attempt in the queue. */
async function indexOf(berth: Berth, queue: ReservationView[], text: string): Promise<number> {
  const found = queue.some(({ id }) => id === text) ? { reservation: text } : await berth.find(text);
  const wanted = found.job && found.index === undefined ? undefined : reservationIn(found, text, 'queue --why');
  const index = queue.findIndex(({ id, job }) => (wanted ? id === wanted : job === found.job));
  const entry = queue[index];
  if (!entry)
    throw new BerthError('conflict', `${text} is not in the queue. \`berth show ${text}\` says how it stands.`);
  if (entry.position) return index;
  throw new BerthError('conflict', `${text} has no place in the order. ${inLocalTime(entry.waiting?.message)}`);
}

/** Compares two named waiters, or one with its neighbours, or with no names each waiter with the next. */
export async function compareWaiters(berth: Berth, names: string[]): Promise<Comparison[]> {
  if (names.length > 2) throw new BerthError('invalid', '--why compares two waiters at most.');
  const queue = await berth.queue();
  const indexes = await Promise.all(names.map((name) => indexOf(berth, queue, name)));
  const [first, second] = indexes.sort((a, b) => a - b);
  if (first !== undefined && first === second) throw new BerthError('invalid', '--why needs two different waiters.');
  if (first !== undefined && second !== undefined) return [compare(queue[first]!, queue[second]!)];
  const around = first === undefined ? queue : queue.slice(Math.max(0, first - 1), first + 2);
  const waiters = around.filter(({ position }) => position);
  return waiters.slice(1).map((behind, index) => compare(waiters[index]!, behind));
}

export function renderComparisons(comparisons: Comparison[]): string {
  const title = ({ position, id, name }: Named): string => `${position}. ${id}${name ? ` (${name})` : ''}`;
  const list = listing(
    comparisons,
    {
      WAITER: ({ ahead }) => title(ahead),
      'IS AHEAD OF': ({ behind }) => title(behind),
      BECAUSE: ({ reason }) => reason,
    },
    { prose: 'BECAUSE' },
  );
  return list || 'There are no two waiters to compare.';
}
