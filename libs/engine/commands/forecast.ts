// Estimates come from a plan: a copy of the engine is run forward, with every holder staying for all of its duration and
// no new request. So the plan knows every rule that the queue goes by, and there is no second scheduler to keep true.
import { idFrom, isBilled, isHeldByAgent, type ReservationRecord, type StoredJob } from '../../model/index.js';
import { enterStored, rewrite } from '../lifecycle/books.js';
import { finish } from '../lifecycle/lifecycle.js';
import { State } from '../lifecycle/state.js';
import { earmarkFor } from '../queue/earmark.js';
import { waitersInOrder } from '../queue/order.js';
import { allowedDemand } from '../queue/recheck.js';
import { mayServe } from '../queue/serve.js';
import type { Packing } from '../settings.js';
import { type LiveReservation, type Waiter } from '../state/reservations.js';
import { Budget } from '../state/work.js';
import type { Estimate, Plan } from '../waiters/estimates.js';
import { nextDueMs } from './next-due.js';
import { setNode } from './node-records.js';
import { loadConfig, takeChanges } from './storage.js';
import { tick } from './time.js';

/** A plan has this many of the waiters, from the front of the queue. */
const MOST_WAITERS = 10_000;
/** A plan stops after this many steps of running forward. */
const MOST_STEPS = 500;
/** One step copies this many nodes, jobs or reservations. */
const COPIED_PER_STEP = 500;
/** A plan is made again after this long even if nothing that is stored has changed, since readings and shares do. */
const PLAN_LIFE_MS = 60_000;

/** The copy scores placements as the engine does, and teaches it nothing. */
function borrowed(packing: Packing): Packing {
  return {
    get epoch() {
      return packing.epoch;
    },
    observe: () => undefined,
    observeEnd: () => undefined,
    changeSupply: () => undefined,
    chooseGpus: (...args) => packing.chooseGpus(...args),
    cost: (...args) => packing.cost(...args),
  };
}

function plannedWaiters(state: State): Waiter[] {
  const waiters = [...state.calendar.entries.values()].filter(({ reservation }) => !reservation.booking);
  for (const waiter of waitersInOrder(state, 0)) if (waiters.push(waiter) >= MOST_WAITERS) break;
  return waiters;
}

/** Records are replaced and never changed, so only the rows of jobs need copying. */
function snapshotOf(state: State, waiters: readonly Waiter[]) {
  const { reservations, fleet, jobs, environments, store, earmarks } = state;
  const isWaiter = ({ reservation }: LiveReservation): boolean =>
    reservation.state === 'queued' && !reservation.booking;
  const others = [...reservations.live.values()].filter((live) => !isWaiter(live) && !live.reservation.within);
  const nodes = [...fleet.known('arrival')];
  const controls = nodes.map(({ control }) => control);
  return {
    config: {
      environments: environments.definitions,
      controls,
      origin: store.origin,
      lost: false,
      history: store.history,
      deployments: [],
    },
    nodes: nodes.map(({ record }) => record),
    jobs: [...jobs.live].map(({ job, spec, parts, pages }): StoredJob => {
      return { job, spec, parts: [...parts], pages: new Map([...pages].map(([page, rows]) => [page, [...rows]])) };
    }),
    records: [...others, ...waiters].map(({ record }) => record),
    shares: state.shares.copy(),
    earmarked: earmarks.room[0]?.firm ? earmarks.room[0].waiter.id : '',
  };
}

/** In the plan a lease is renewed for as long as its duration allows. */
function withoutLease(record: ReservationRecord): ReservationRecord {
  const { reservation, request } = record;
  if (reservation.state !== 'active' || isHeldByAgent(reservation)) return record;
  return { reservation: { ...reservation, expiresMs: reservation.deadlineMs }, request };
}

function* inSteps<Item>(items: readonly Item[], take: (item: Item) => void): Plan {
  for (const [index, item] of items.entries()) {
    if (index % COPIED_PER_STEP === COPIED_PER_STEP - 1) yield;
    take(item);
  }
}

function* copyInto(copy: State, snapshot: ReturnType<typeof snapshotOf>, nowMs: number): Plan {
  loadConfig(copy, snapshot.config);
  copy.shares.load(snapshot.shares, nowMs);
  yield* inSteps(snapshot.nodes, (record) => {
    setNode(copy, record, nowMs);
    copy.fleet.at(record.id).setSynced(record.liveness === 'online');
    takeChanges(copy);
  });
  yield* inSteps(snapshot.jobs, (job) => copy.jobs.load(job));
  yield* inSteps(snapshot.records, (record) => enterStored(copy, withoutLease(record)));
  copy.jobs.finishLoading();
  takeChanges(copy);
  yield;
  for (const live of [...copy.reservations.live.values()]) if (isLeaving(live)) leave(copy, live, nowMs);
  // An earmark that has kept room idle stays with its waiter, whatever the shares have become.
  const waiter = copy.reservations.live.get(snapshot.earmarked);
  const demand = waiter && allowedDemand(copy, waiter, nowMs);
  if (waiter && demand && earmarkFor(copy, waiter, demand, nowMs)) copy.earmarks.room[0]!.makeFirm();
  copy.backlog.requestPass();
}

const isLeaving = ({ reservation }: LiveReservation): boolean =>
  reservation.state === 'stopping' && isBilled(reservation);

/** In the plan, work that is told to stop is gone at once, and work that has had its duration has completed. */
function leave(copy: State, live: LiveReservation, nowMs: number): void {
  const { reason = 'released', cause } = live.reservation;
  finish(copy, live, { reason: cause === 'duration' ? 'completed' : reason }, nowMs);
}

const hasHoldersThatEnd = ({ environments }: State): boolean =>
  environments.all.some(({ hasDeadlines }) => hasDeadlines);

/** Acts as the holders would, and tells of each waiter that has started or given up. */
function follow(copy: State, nowMs: number, tell: (id: string, estimate: Estimate) => void): void {
  for (const { type, reservation } of takeChanges(copy).events) {
    const live = reservation && copy.reservations.live.get(reservation.id);
    if (type === 'reservation.granted') tell(reservation!.id, nowMs);
    if (type === 'reservation.timed_out')
      tell(reservation!.id, hasHoldersThatEnd(copy) ? 'wait runs out' : 'endless work');
    if (live && isLeaving(live)) leave(copy, live, nowMs);
    else if (live && type === 'reservation.granted') rewrite(copy, live, withoutLease(live.record).reservation);
  }
  copy.reservations.forgetEnded();
}

/** This sorts after every id that has been given out, those of a job's attempts included. */
const newestIdOf = ({ journal }: State): string => `${idFrom(journal.counter)}~`;

function* plan(state: State, startMs: number): Plan {
  const waiters = plannedWaiters(state);
  const newestId = newestIdOf(state);
  const snapshot = snapshotOf(state, waiters);
  const copy = new State(state.settings, borrowed(state.packing), state.journal.counter);
  copy.rechecks.followTokens((name) => state.rechecks.tokenOf(name));
  copy.fleet.modelFiles.copyFrom(state.fleet.modelFiles);
  copy.deployments.leaveAlone();
  yield* copyInto(copy, snapshot, startMs);

  const open = new Map(waiters.map((waiter) => [waiter.id, waiter]));
  const found = new Map<Waiter, Estimate>();
  const tell = (id: string, estimate: Estimate): void => {
    const waiter = open.get(id);
    if (!waiter) return;
    open.delete(id);
    found.set(waiter, estimate);
    state.estimates.set(waiter, estimate);
  };
  let nowMs = startMs;
  for (let step = 0; step < MOST_STEPS && open.size > 0; step++) {
    const budget = new Budget(copy.work);
    while (!budget.isSpent && open.size > 0 && nextDueMs(copy) < Infinity) {
      nowMs = Math.max(nowMs, nextDueMs(copy));
      tick(copy, nowMs);
      follow(copy, nowMs, tell);
      copy.work.add('change');
    }
    if (nextDueMs(copy) === Infinity) break;
    yield;
  }
  const hasAll = open.size === 0 && waiters.length < MOST_WAITERS;
  state.estimates.replace(found, 'too far back', hasAll ? '' : newestId);
}

function hasWaiters({ queue, calendar }: State): boolean {
  if (queue.lanes.size > 0) return true;
  for (const { reservation } of calendar.entries.values()) if (!reservation.booking) return true;
  return false;
}

/** Without any of these the future is as the present, and no plan is needed to see that. */
function hasFuture(state: State): boolean {
  const { fleet, calendar, queue } = state;
  return hasHoldersThatEnd(state) || fleet.held.size + calendar.entries.size + queue.claims.size > 0;
}

function beginPlan(state: State, nowMs: number): void {
  const { estimates, journal } = state;
  const isFresh = estimates.last && nowMs < estimates.last.atMs + PLAN_LIFE_MS && !estimates.last.hasChanged();
  if (isFresh || !mayServe(state) || !hasWaiters(state)) return;
  if (hasFuture(state)) estimates.begin(plan(state, nowMs), nowMs, journal.watch());
  else estimates.replace([], 'endless work', newestIdOf(state));
}

/**
 * Takes one step of the plan from which waiters get their estimates, and first begins one if that is due. Returns whether
 * there are more steps. It changes nothing that is stored, so whoever runs the engine decides how much time plans get.
 */
export function planAhead(state: State, nowMs: number): boolean {
  const { estimates } = state;
  if (!estimates.plan) beginPlan(state, nowMs);
  let hasMore = false;
  try {
    hasMore = estimates.plan?.next().done === false;
  } finally {
    if (!hasMore) estimates.endPlan();
  }
  return hasMore;
}
