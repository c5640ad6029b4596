// After a loss of data, a node may hold or have run work that neither the store nor the event stream knows of. Until its
// agent has answered, no grant is made that might repeat that work or pass a quota. A node that stays silent
// until it is offline has lost its work, as always, and grants go on. Only commands still wait for it then, because it
// may have run one to its end.
import {
  type AwaitedNode,
  type EndReason,
  type Failure,
  failure,
  idFrom,
  MADE_UP_KEY,
  plural,
  type Reservation,
} from '../../model/index.js';
import { memberNeverStarted } from '../lifecycle/endings.js';
import { finish, loseHolders, stop } from '../lifecycle/lifecycle.js';
import type { State } from '../lifecycle/state.js';
import { hasCeilings } from '../place/ceilings.js';
import type { Demand } from '../place/demand.js';
import { type Holder } from '../state/reservations.js';

const NAMES_SHOWN = 3;
const BREACH_LIFE_MS = 24 * 3_600_000;

/** A loss is what the event stream says of the nodes at the time of a loss. */
export interface Loss {
  /** These nodes were offline or removed by then, whatever their records say. */
  absent: ReadonlySet<string>;
  /** Says whether the stream is known to have every grant that the node was sent. */
  isAccountedFor(id: string): boolean;
}

export const UNKNOWN_LOSS: Loss = { absent: new Set(), isAccountedFor: () => false };

function setSilent({ recovery, fleet }: State, id: string, isSilent: boolean): void {
  recovery.setSilent(id, isSilent);
  fleet.setMayHoldMore(id, isSilent);
}

/** A node that an earlier loss left unaccounted for stays so. */
export function awaitNode(state: State, node: AwaitedNode): void {
  const accountedFor = node.accountedFor && (state.recovery.awaited.get(node.id)?.accountedFor ?? true);
  state.recovery.setAwaited(node.id, { ...node, accountedFor });
}

/** Says whether a node may have run a command that Berth knows nothing of. */
export function mayHaveRunCommands({ recovery, fleet }: State, id: string): boolean {
  return recovery.awaited.get(id)?.accountedFor === false && (fleet.nodes.get(id)?.record?.spec.allowExec ?? true);
}

export function noteLoss(state: State, loss: Loss, nowMs: number): void {
  for (const { id, name, synced, record } of state.fleet.known()) {
    if (synced || record.liveness === 'offline' || loss.absent.has(id)) continue;
    awaitNode(state, { id, name, givenUp: false, accountedFor: loss.isAccountedFor(id) });
  }
  state.store.recordHistory({ lostAt: state.journal.firstCounter, recovering: true });
  resumeRecovery(state, nowMs);
}

/** Waits for what the last leader waited for. The deadlines begin afresh, as all do in a new term. */
export function resumeRecovery(state: State, nowMs: number): void {
  const { recovery, store, fleet, settings } = state;
  if (recovery.awaited.size > 0) recovery.setGiveUpTime(nowMs + settings.offlineAfterMs);
  if (!store.history.recovering) return holdCommands(state);
  recovery.beginHold(nowMs + settings.offlineAfterMs, nowMs + settings.settlingMs);
  for (const id of [...recovery.silent]) setSilent(state, id, false);
  for (const { id, givenUp, accountedFor } of recovery.awaited.values()) {
    if (!givenUp && !accountedFor && fleet.nodes.get(id)?.record?.liveness !== 'offline') setSilent(state, id, true);
  }
}

/** Redis has been started again, perhaps from older data. If so an agent will show it, and live ones answer quickly. */
export function doubtStore({ recovery, fleet, settings }: State, nowMs: number): void {
  if (recovery.isHolding) return;
  for (const { id, record } of fleet.known()) if (record.liveness === 'online') recovery.setSilent(id, true);
  if (recovery.silent.size > 0) recovery.beginHold(nowMs + settings.settlingMs);
}

/** Call it when the node's agent has answered, or an admin has removed the node. */
export function stopAwaiting(state: State, id: string, nowMs: number): void {
  const { recovery } = state;
  setSilent(state, id, false);
  if (!recovery.awaited.has(id)) return;
  const wasHoldingCommands = !recovery.isHolding && mayHaveRunCommands(state, id);
  state.recovery.setAwaited(id, undefined);
  if (!wasHoldingCommands) return;
  endUnknownRuns(state, nowMs);
  holdCommands(state);
}

/** A record from before a loss may call a node offline that has long been back, so its holders are not lost yet. */
export function isStillAwaited({ recovery }: State, id: string): boolean {
  return recovery.awaited.get(id)?.givenUp === false;
}

/** Call it when a node has been silent for as long as any node may be. */
export function giveUpOn(state: State, id: string, nowMs: number): void {
  setSilent(state, id, false);
  const awaited = state.recovery.awaited.get(id);
  if (!awaited || awaited.givenUp) return;
  const node = state.fleet.at(id);
  loseHolders(state, node, 'has not answered since the store lost data', nowMs);
  // An admin can remove a node that has no record only while it is awaited.
  const needsRemoval = !node.record && node.holders.size > 0;
  const staysAwaited = needsRemoval || mayHaveRunCommands(state, id);
  state.recovery.setAwaited(id, staysAwaited ? { ...awaited, givenUp: true } : undefined);
}

const breachDueMs = ({ store }: State): number => (store.history.breaches[0]?.timeMs ?? Infinity) + BREACH_LIFE_MS;

/** Returns when `reviewRecovery` next has something to do. */
export function recoveryDueMs(state: State): number {
  return Math.min(state.recovery.holdDueMs, state.recovery.giveUpMs, breachDueMs(state));
}

export function reviewRecovery(state: State, nowMs: number): void {
  const { recovery } = state;
  if (nowMs >= breachDueMs(state)) state.store.recordHistory({ breaches: state.store.history.breaches.slice(1) });
  if (nowMs >= recovery.giveUpMs) {
    recovery.setGiveUpTime(Infinity);
    for (const id of [...recovery.awaited.keys()]) giveUpOn(state, id, nowMs);
  }
  if (nowMs >= recovery.holdDueMs) endHold(state, nowMs);
}

function reasonFor({ reason, exitCode }: Reservation): EndReason {
  if (reason) return reason;
  if (exitCode === undefined) return 'lost';
  return exitCode === 0 ? 'completed' : 'failed';
}

/** Says whether a gang has a member whose agent is still being asked. That member may be at work, or may have failed. */
export function awaitsOtherAgents({ recovery, store }: State, { hasCommand, members }: Reservation): boolean {
  const isAsking = recovery.isHolding && store.history.recovering;
  return isAsking && hasCommand && members.length > 1 && members.some(({ node }) => recovery.awaited.has(node));
}

/**
 * Ends a granted reservation that the store lost track of, once no member of it is left. Returns whether it did. A gang
 * is left alone while agents are being asked, since another of its members may still be at work.
 */
export function endIfGone(state: State, holder: Holder, nowMs: number): boolean {
  const { reservation } = holder;
  const { members, endedMs } = reservation;
  if (reservation.state === 'queued' || !members.every(({ stopped }) => stopped)) return false;
  if (awaitsOtherAgents(state, reservation)) return false;
  const reason = reasonFor(reservation);
  const isUnexplained = reason === 'lost' && !reservation.reason;
  const why = isUnexplained ? ({ cause: 'data_lost', notice: 'It ended while the store lost data.' } as const) : {};
  finish(state, holder, { reason, ...why, endedMs: Math.min(endedMs || nowMs, nowMs) }, nowMs);
  return true;
}

function endHold(state: State, nowMs: number): void {
  state.recovery.endHold();
  for (const id of [...state.recovery.silent]) setSilent(state, id, false);
  if (state.store.history.recovering) {
    state.store.recordHistory({ recovering: false });
    for (const live of [...state.reservations.live.values()]) {
      // The rest of a gang would wait for such a member for ever.
      const shortfall = !endIfGone(state, live, nowMs) && memberNeverStarted(live.reservation);
      if (shortfall) stop(state, live, shortfall, nowMs);
    }
    endUnknownRuns(state, nowMs);
  }
  holdCommands(state);
}

/** An agent that cannot say what it has run may have run any command that the store still has in the queue. */
function endUnknownRuns(state: State, nowMs: number): void {
  const { unknownRunsBefore } = state.store.history;
  if (unknownRunsBefore === 0) return;
  state.store.recordHistory({ unknownRunsBefore: 0 });
  const notice = 'The store lost data, and this command may have run already. Submit it again if it has not.';
  const newestId = idFrom(unknownRunsBefore);
  for (const live of [...state.reservations.live.values()]) {
    if (live.reservation.state !== 'queued' || !live.reservation.hasCommand || live.id > newestId) continue;
    finish(state, live, { reason: 'lost', cause: 'data_lost', notice }, nowMs);
  }
}

/** Names the nodes, and says how to go on without them. */
function describeWait(state: State, ids: Iterable<string>, count: number): string {
  const shown: string[] = [];
  for (const id of ids) if (shown.push(id) === NAMES_SHOWN) break;
  const names = shown.map((id) => state.recovery.awaited.get(id)?.name).join(', ');
  const others = count > shown.length ? ` and ${plural(count - shown.length, 'other node')}` : '';
  const advice = `If a node is gone for good, remove it: \`berth node remove ${shown[0]}\``;
  return `Redis lost data, and Berth has yet to hear what ran on ${names}${others}. ${advice}`;
}

function holdCommands(state: State): void {
  const ids = [...state.recovery.awaited.keys()].filter((id) => mayHaveRunCommands(state, id));
  state.fleet.holdCommands(ids.length > 0 ? describeWait(state, ids, ids.length) : '');
  state.backlog.requestPass();
}

/** Such a request runs no command, is no booking and counts against no quota, and its caller cannot hold an earlier grant of it. */
function dependsOnNoNode(demand: Demand): boolean {
  const { command, key, start } = demand.request;
  return !command && !start && (key === '' || key.startsWith(MADE_UP_KEY)) && !hasCeilings(demand);
}

const awaitsNodes = ({ store, recovery }: State): boolean => store.history.recovering && recovery.silent.size > 0;

/** Says why no command can be taken on yet, if none can. */
export function refusalOfCommands(state: State): Failure | undefined {
  const { isHolding, silent } = state.recovery;
  const { commandHold } = state.fleet;
  if (!isHolding) return commandHold ? failure('unavailable', `${commandHold}.`) : undefined;
  const more = awaitsNodes(state) ? describeWait(state, silent, silent.size) : 'Try again in a moment';
  return failure('unavailable', `The allocator is still asking agents what they hold. ${more}.`);
}

/** Says why a new request cannot be decided yet, if it cannot. */
export function refusalWhileUnsure(state: State, demand: Demand, nowMs: number): Failure | undefined {
  const { isHolding, settlingUntilMs } = state.recovery;
  if (!isHolding && !demand.request.command) return undefined;
  if (isHolding && awaitsNodes(state) && nowMs >= settlingUntilMs && dependsOnNoNode(demand)) return undefined;
  return refusalOfCommands(state);
}
