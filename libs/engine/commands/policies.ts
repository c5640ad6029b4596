// An environment's policies say what happens to a holder that leaves its GPUs idle, or takes more VRAM than it booked.
// Only a fresh reading of every member leads to a warning, and only another after that to an action.
import {
  canonicalJson,
  type EventType,
  formatBytes,
  formatDuration,
  type HolderUse,
  idleNoticeMs,
  type IdlePolicy,
  type Member,
  type Reservation,
} from '../../model/index.js';
import { blaming } from '../lifecycle/faults.js';
import { watchFor } from '../lifecycle/granting.js';
import { stop, update } from '../lifecycle/lifecycle.js';
import { noticeFor } from '../lifecycle/notices.js';
import type { State } from '../lifecycle/state.js';
import type { EnvironmentState } from '../state/environments.js';
import { bookedMembers, type Holder } from '../state/reservations.js';
import { Budget, STEP_WORK } from '../state/work.js';

/** This is what is known at present of one member that has GPUs. */
interface Seen {
  member: Member;
  /** These are missing if the member's node has no fresh reading. `holder` is missing too if that says nothing of it. */
  heardMs?: number;
  holder?: HolderUse;
}

const NO_WARNINGS = { idleWarnedMs: undefined, idleNotice: undefined, overuseNotice: undefined };

function look({ uses }: State, reservation: Reservation, nowMs: number): Seen[] {
  const withGpus = bookedMembers(reservation).filter(({ gpus }) => gpus.length > 0);
  return withGpus.map((member) => {
    const reading = uses.freshOf(member.node, nowMs);
    return { member, heardMs: reading?.heardMs, holder: reading?.contents.holders.get(reservation.id) };
  });
}

function tell(state: State, holder: Holder, change: Partial<Reservation>, type: EventType, nowMs: number): void {
  const next = { ...holder.reservation, ...change };
  update(state, holder, { ...next, notice: noticeFor(state, next) }, type, nowMs);
  state.journal.notify(holder.record);
}

function idleWarning(policy: IdlePolicy): string {
  const idle = `Its GPUs have been idle for over ${formatDuration(policy.afterMs)}.`;
  if (policy.action === 'warn') return idle;
  const threat = policy.action === 'end' ? 'it is ended' : 'it may be evicted for a waiter';
  return `${idle} Unless they are used within ${formatDuration(idleNoticeMs(policy))}, ${threat}.`;
}

function actOnIdle(state: State, holder: Holder, policy: IdlePolicy, seen: Seen[], nowMs: number): void {
  const { idleWarnedMs } = holder.reservation;
  const heardMs = Math.min(...seen.map((one) => one.heardMs ?? 0));
  if (idleWarnedMs === undefined) {
    tell(state, holder, { idleWarnedMs: nowMs, idleNotice: idleWarning(policy) }, 'reservation.idle', nowMs);
  } else if (heardMs < idleWarnedMs + idleNoticeMs(policy)) {
    // The holder may yet heed the warning.
  } else if (policy.action === 'end') {
    const notice = `Its GPUs were idle for over ${formatDuration(policy.afterMs)}, which its environment does not allow.`;
    stop(
      state,
      holder,
      { reason: 'cancelled', cause: 'idle', notice, graceMs: state.settings.graceMs, cutsLease: true },
      nowMs,
    );
  } else if (policy.action === 'evict') {
    if (!state.uses.evictable.has(holder)) state.backlog.requestPass();
    state.uses.markEvictable(holder, heardMs);
  }
}

function reviewIdle(state: State, holder: Holder, seen: Seen[], nowMs: number): void {
  const { watch, idleWarnedMs } = holder.reservation;
  const policy = watch?.idle;
  if (!policy) return;
  const isIdle = (one: Seen): boolean => (one.holder?.idleForMs ?? 0) >= policy.afterMs;
  if (seen.every(isIdle)) return actOnIdle(state, holder, policy, seen, nowMs);
  state.uses.clearEvictable(holder);
  // A member that has not been heard of neither keeps the warning true nor cancels it.
  const notIdle = seen.find((one) => one.heardMs !== undefined && !isIdle(one));
  if (idleWarnedMs === undefined || !notIdle) return;
  const type = notIdle.holder?.use.gpuUtilization === undefined ? 'reservation.updated' : 'reservation.busy';
  tell(state, holder, { idleWarnedMs: undefined, idleNotice: undefined }, type, nowMs);
}

function describeOveruse({ member, holder }: Seen, afterMs: number): string | undefined {
  const overuse = holder?.overuse;
  const slice = member.gpus.find(({ id, whole }) => id === overuse?.gpu && !whole);
  if (!overuse || !slice || overuse.forMs < afterMs) return undefined;
  return `It uses ${formatBytes(overuse.usedBytes)} of ${slice.id} on ${member.nodeName}, and has booked ${formatBytes(slice.vramBytes)}.`;
}

function reviewOveruse(state: State, holder: Holder, seen: Seen[], nowMs: number): void {
  const { watch, overuseNotice } = holder.reservation;
  const policy = watch?.overuse;
  if (!policy) return;
  const [notice] = seen.flatMap((one) => describeOveruse(one, policy.afterMs) ?? []);
  if (notice && !overuseNotice) tell(state, holder, { overuseNotice: notice }, 'reservation.overuse', nowMs);
  if (notice && policy.action === 'end') {
    stop(
      state,
      holder,
      { reason: 'failed', cause: 'overuse', notice, graceMs: state.settings.graceMs, cutsLease: true },
      nowMs,
    );
  }
  const isOver = !notice && seen.every(({ heardMs }) => heardMs !== undefined);
  if (isOver && overuseNotice) tell(state, holder, { overuseNotice: undefined }, 'reservation.updated', nowMs);
}

/** Holds a holder to its policies. One whose policies have just changed is left alone until its agent has the new ones. */
export function applyPolicies(state: State, holder: Holder, nowMs: number): void {
  const isActive = (): boolean => holder.reservation.state === 'active';
  if (!isActive() || hasOutdatedWatch(state, holder)) return;
  const seen = look(state, holder.reservation, nowMs);
  if (seen.length === 0) return;
  reviewOveruse(state, holder, seen, nowMs);
  if (isActive()) reviewIdle(state, holder, seen, nowMs);
}

const watchNow = ({ environments }: State, { environment, members }: Reservation): Reservation['watch'] => {
  const spec = environments.get(environment)?.spec;
  return spec && watchFor(spec, members);
};

function hasOutdatedWatch(state: State, { reservation }: Holder): boolean {
  const watch = watchNow(state, reservation);
  if (reservation.state !== 'active' || (!watch && !reservation.watch)) return false;
  return canonicalJson([watch]) !== canonicalJson([reservation.watch]);
}

/** Call it when an environment's policies may have changed. */
export function findOutdatedWatches(state: State, { holders }: EnvironmentState): void {
  for (const holder of holders) {
    if (!hasOutdatedWatch(state, holder)) continue;
    state.uses.markOutdated(holder);
    state.uses.clearEvictable(holder);
  }
}

/** Gives holders their environment's new policies, as far as one step goes. Warnings under the old ones lapse. */
export function updateWatches(state: State, nowMs: number): void {
  const budget = new Budget(state.work, STEP_WORK / 2);
  for (let holder; !budget.isSpent && (holder = state.uses.takeUnchecked()); state.work.add('look')) {
    if (hasOutdatedWatch(state, holder)) state.uses.markOutdated(holder);
  }
  for (const holder of state.uses.outdated) {
    if (budget.isSpent) return;
    state.uses.clearOutdated(holder);
    if (!hasOutdatedWatch(state, holder)) continue;
    const change = { ...NO_WARNINGS, watch: watchNow(state, holder.reservation) };
    blaming(holder, () => tell(state, holder, change, 'reservation.updated', nowMs));
    state.work.add('change');
  }
}
