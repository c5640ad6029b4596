// These commands load a new engine from the store, and hand over what must be stored.
import {
  type AwaitedNode,
  type ClusterConfig,
  DEFAULT_ENVIRONMENT,
  jobOnClock,
  onClock,
  type RecentHolding,
  type RecentPeaks,
  type Reservation,
  type ReservationRecord,
  type StoredJob,
} from '../../model/index.js';
import { resumeDeployments, updateRoutes } from '../deployments/advance.js';
import { followAttempt } from '../lifecycle/attempts.js';
import { withVram } from '../lifecycle/auto-vram.js';
import { enterStored } from '../lifecycle/books.js';
import { reservationSuspects } from '../lifecycle/faults.js';
import { scheduleNode } from '../lifecycle/node-timer.js';
import type { State } from '../lifecycle/state.js';
import type { Changes } from '../state/journal.js';
import type { KnownJob } from '../state/known-job.js';
import type { AssignmentVersion } from '../state/node.js';
import { forgetIfGone } from './node-records.js';
import { awaitNode, doubtStore, type Loss, noteLoss, resumeRecovery } from './recovery.js';

export type EngineConfig = Pick<
  ClusterConfig,
  'environments' | 'controls' | 'origin' | 'lost' | 'history' | 'deployments'
>;

/** Call it before anything is loaded, with the names of the suspects that must be left alone. */
export function setAside(state: State, names: ReadonlySet<string>): void {
  state.suspects.setAside(names);
}

export function loadConfig({ environments, fleet, store, deployments }: State, config: EngineConfig): void {
  environments.define(DEFAULT_ENVIRONMENT, undefined);
  for (const environment of config.environments) environments.define(environment.id, environment);
  for (const control of config.controls) {
    const node = fleet.at(control.node);
    node.loadControl(control);
    fleet.touchState(node);
  }
  for (const stored of config.deployments) deployments.load(stored);
  store.load(config);
}

/** Call it before the reservations are loaded. */
export function loadJob({ jobs, store }: State, stored: StoredJob, nowMs: number): void {
  jobs.load({ ...stored, job: jobOnClock(stored.job, store.history.clockShiftMs) }).awaitItemsFrom(nowMs);
}

export function loadPeaks({ peaks }: State, stored: Iterable<[key: string, peaks: RecentPeaks]>): void {
  peaks.load(stored);
}

export function loadShares({ shares }: State, stored: Iterable<RecentHolding>, nowMs: number): void {
  shares.load(stored, nowMs);
}

export const hasLiveJobs = ({ jobs }: State): boolean => jobs.live.size > 0;

export const liveJobs = ({ jobs }: State): KnownJob[] => [...jobs.live];

/** Says whether a reservation's request follows from its job, and so need not be stored. */
export const isOfKnownJob = ({ jobs }: State, reservation: Reservation): boolean =>
  jobs.taskOf(reservation) !== undefined;

/** Ends a stored waiter without entering it in the books, where it might throw again. */
function cancelUnloaded({ journal }: State, { reservation, request }: ReservationRecord, nowMs: number): void {
  if (journal.changes.records.has(reservation.id)) return;
  const notice = "Berth failed while it tried to place this request. The allocator's log has the cause.";
  const end = { state: 'ended', reason: 'cancelled', cause: 'internal', endedMs: nowMs, billedUntilMs: nowMs } as const;
  const record = { reservation: { ...reservation, ...end, notice }, request };
  journal.addRecord(record, 'reservation.cancelled', nowMs);
  journal.notify(record);
}

/** Loads a live reservation, unless it is loaded already. Call `restartLeases` after the last. */
export function loadRecord(state: State, stored: ReservationRecord, nowMs: number): void {
  if (state.reservations.live.has(stored.reservation.id)) return;
  const reservation = onClock(stored.reservation, state.store.history.clockShiftMs);
  const task = state.jobs.taskOf(reservation);
  const record = {
    reservation,
    request: task ? withVram(task.known.requestAt(task.position), reservation.autoVramBytes) : stored.request,
  };
  const suspects = reservationSuspects(record);
  if (reservation.state !== 'queued') enterStored(state, record);
  else if (state.suspects.isSetAside(suspects)) cancelUnloaded(state, record, nowMs);
  else state.suspects.unlessSetAside(suspects, () => enterStored(state, record));
}

export function loadAssignment(state: State, node: string, assignment: AssignmentVersion): void {
  state.fleet.at(node).loadAssignment(assignment);
}

export function loadCooling(state: State, id: string, cooling: Iterable<[number, number]>, nowMs: number): void {
  const node = state.fleet.at(id);
  node.loadCooling(cooling, nowMs + state.settings.portCoolingMs);
  scheduleNode(state, node, nowMs);
}

/** Call it before the nodes are met. */
export function awaitNodes(state: State, nodes: readonly AwaitedNode[]): void {
  for (const node of nodes) awaitNode(state, node);
}

/** `restarted` says that Redis has been started again since the last leader loaded it. */
export function finishLoading(state: State, store: { loss?: Loss; restarted: boolean }, nowMs: number): void {
  if (store.loss) noteLoss(state, store.loss, nowMs);
  else resumeRecovery(state, nowMs);
  if (store.restarted) doubtStore(state, nowMs);
  for (const node of [...state.fleet.nodes.inOrder()]) forgetIfGone(state, node);
  for (const { attempts } of state.jobs.all.values())
    for (const attempt of attempts) followAttempt(state, attempt, 'reservation.updated', nowMs);
  state.jobs.finishLoading();
  resumeDeployments(state, nowMs);
  for (const { holders } of state.environments.all) state.uses.checkLater(holders);
}

/** Says whether this id, or this principal's key, is known without the help of `recallEnded`. */
export const knows = (state: State, idOrKey: string): boolean => state.reservations.recordOf(idOrKey) !== undefined;

export const recallEnded = (state: State, record: ReservationRecord): void => state.reservations.rememberEnded(record);

/** Forgets the ended reservations that the store has. `beingStored` are the changes whose commit is still under way. */
export function forgetEnded({ reservations, journal }: State, beingStored?: Changes): void {
  reservations.forgetEnded((id) => journal.changes.records.has(id) || beingStored?.records.has(id) === true);
}

/**
 * Call it before a command. If the command throws, the returned function says whether the engine can go on: it can if
 * the command had changed nothing that is stored. Searches may be half made either way, so they are dropped.
 */
export function checkpoint({ journal, fleet }: State): () => boolean {
  const hasChanged = journal.watch();
  return () => {
    fleet.dropSearches();
    return !hasChanged();
  };
}

/** Returns what must be stored before any reply is sent. */
export function takeChanges(state: State): Changes {
  const { journal, fleet } = state;
  updateRoutes(state);
  // The last holder of a removed node can end at any time.
  for (const reassigned of journal.changes.assignments) {
    const node = fleet.nodes.get(reassigned.id);
    if (node === reassigned) forgetIfGone(state, node);
  }
  fleet.actual.refreshIfMany();
  fleet.ideal.refreshIfMany();
  if (fleet.held.size > 0) fleet.lasting.refreshIfMany();
  state.backlog.beginStep();
  return journal.take();
}
