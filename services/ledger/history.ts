import {
  codecs,
  type HistoryQuery,
  InvalidField,
  type Member,
  type Page,
  type Reservation,
} from '../../libs/model/index.js';
import { PageBuilder } from '../../libs/runtime/index.js';
import { readOpen, scanClosed, type Store } from '../../libs/store/index.js';
import type { Accounts } from './accounts.js';

const OPEN_PER_READ = 500;
const CURSOR = /^(\d+|open):(\w*)$/;

function matches(reservation: Reservation, query: HistoryQuery): boolean {
  const is = (wanted: string, ...values: string[]): boolean => !wanted || values.includes(wanted);
  const isThere = ({ node, nodeName, gpus }: Member): boolean =>
    is(query.node, node, nodeName) &&
    (!query.gpu || gpus.some(({ id, uuid, pciAddress, index }) => is(query.gpu, id, uuid, pciAddress, String(index))));
  const { principal, environment, members, startedMs, billedUntilMs } = reservation;
  const inInterval = (!query.untilMs || startedMs < query.untilMs) && (billedUntilMs || Infinity) > query.sinceMs;
  return inInterval && is(query.principal, principal) && is(query.environment, environment) && members.some(isThere);
}

/** Those that are over, in the order in which they ended; then those that are live. */
export async function readHistory(store: Store, accounts: Accounts, query: HistoryQuery): Promise<Page<Reservation>> {
  const [, place, lastId = ''] = CURSOR.exec(query.cursor || `${query.sinceMs}:`) ?? [];
  if (!place) throw new InvalidField(['cursor'], 'is not one that this list gave out');
  const builder = new PageBuilder<Reservation>(query.limit, codecs.Reservation);
  const offer = (all: Reservation[]): boolean =>
    all.every((one) => !matches(one, query) || builder.add(`${one.billedUntilMs || 'open'}:${one.id}`, one));

  if (place !== 'open') {
    for await (const closed of scanClosed(store, { endMs: Number(place), id: lastId }))
      if (!offer(closed)) return builder.page;
  }
  const ids = [...accounts.open.keys()].filter((id) => place !== 'open' || id > lastId).sort();
  for (let start = 0; start < ids.length; start += OPEN_PER_READ) {
    if (!offer(await readOpen(store, ids.slice(start, start + OPEN_PER_READ)))) break;
  }
  return builder.page;
}
