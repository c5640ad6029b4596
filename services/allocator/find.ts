// Finds what an id or a name stands for: in the engine, or else in the ledger's history.
import { type Engine, isNewer, taskNamedBy } from '../../libs/engine/index.js';
import {
  attemptId,
  type Failure,
  failure,
  type Found,
  isFailure,
  isJobId,
  LIMITS,
  type Lookup,
  type Principal,
} from '../../libs/model/index.js';
import type { Term } from '../../libs/runtime/index.js';
import { readByIds, scanLatestClosed, type Store } from '../../libs/store/index.js';

/** The latest attempt of a forgotten job is looked for among this many. */
const MOST_ATTEMPTS = 128;
const MOST_DIGITS = String(LIMITS.taskIndex).length;

const upTo = (count: number): number[] => Array.from({ length: count }, (_, at) => at + 1);

/** An attempt's id depends on how many digits its job's highest index has, which is no longer known. */
async function attemptInHistory(store: Store, { id, attempt }: Lookup): Promise<Found | undefined> {
  const { job, index } = taskNamedBy(id) ?? { job: id, index: 0 };
  if (!isJobId(job)) return undefined;
  const numbers = attempt ? [attempt] : upTo(MOST_ATTEMPTS);
  const ids = numbers.flatMap((number) => upTo(MOST_DIGITS).map((digits) => attemptId(job, index, digits, number)));
  const latest = (await readByIds(store, ids)).at(-1);
  return latest && { job, index, reservation: latest.id };
}

async function namedInHistory(
  store: Store,
  name: string,
  principal: string,
  afterMs: number,
): Promise<string | undefined> {
  let newest: string | undefined;
  for await (const reservations of scanLatestClosed(store, afterMs)) {
    for (const one of reservations) {
      if (one.name === name && one.principal === principal && !one.job && one.id > (newest ?? '')) newest = one.id;
    }
    if (newest) break;
  }
  return newest;
}

export function decideFind(
  { term: { store }, engine }: { term: Term; engine: Engine },
  lookup: Lookup,
  actor: Principal,
): Found | Failure | (() => Promise<Found | Failure>) {
  const finding = engine.find(actor, lookup);
  if (isFailure(finding)) return finding;
  const { found, unlessEndedAfterMs, asShortId } = finding;
  if (found && unlessEndedAfterMs === undefined) return found;
  return async () => {
    const { id } = lookup;
    if (!found && (await readByIds(store, [id])).length > 0) return { reservation: id };
    const attempt = !found && (await attemptInHistory(store, lookup));
    if (attempt) return attempt;
    const reservation = await namedInHistory(store, id, actor.name, unlessEndedAfterMs ?? 0);
    if (reservation && isNewer(reservation, found?.job ?? '')) return { reservation };
    return (
      found ??
      asShortId ??
      failure('not_found', `There is no job or reservation ${id}, and ${actor.name} has none of that name.`)
    );
  };
}
