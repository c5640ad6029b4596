// The registry says which nodes there are, what they have, and whether they are alive.
import { gpuKey, type NodeRecord } from '../../model/index.js';
import { forgetFailedStarts } from '../lifecycle/failed-starts.js';
import { nodeSuspects } from '../lifecycle/faults.js';
import { finish, loseHolders, refreshNotice, refreshNotices, update } from '../lifecycle/lifecycle.js';
import { scheduleNode } from '../lifecycle/node-timer.js';
import { faultOf } from '../lifecycle/notices.js';
import type { State } from '../lifecycle/state.js';
import { hasControl, isKnown, type KnownNode, noControl, type Node } from '../state/node.js';
import { thenServeWaiters } from './after-command.js';
import { giveUpOn, isStillAwaited, stopAwaiting } from './recovery.js';

/** The holders of a failed device keep their reservations, and are told. */
function tellOfDevices(state: State, node: KnownNode, before: NodeRecord, nowMs: number): void {
  const gpus = new Map([...before.spec.gpus, ...node.record.spec.gpus].map((gpu) => [gpuKey(gpu), gpu]));
  for (const [key, { id }] of gpus) {
    const fault = faultOf(node.record, key);
    if (fault === faultOf(before, key)) continue;
    state.journal.addNodeEvent(node, fault ? 'node.device_failed' : 'node.device_recovered', nowMs, fault, id);
    refreshNotices(state, node, nowMs);
  }
}

function hasNoNews({ control, pool, record }: KnownNode): boolean {
  return !control.draining && !control.maintenance && ![...pool.gpus.keys()].some((key) => faultOf(record, key));
}

/** A device can fail or recover while no allocator leads. A gang's notice waits for the last of its nodes. */
function catchUpOnDevices(state: State, node: KnownNode, nowMs: number): void {
  const isQuiet = hasNoNews(node);
  if (isQuiet && !state.reservations.hasNoticeOn(node.id)) return;
  for (const live of [...node.holders]) {
    const { members, notice } = live.reservation;
    if (isQuiet && !notice) continue;
    if (members.every((member) => isKnown(state.fleet.at(member.node)))) refreshNotice(state, live, nowMs);
  }
}

function loseNode(state: State, node: Node, nowMs: number): void {
  loseHolders(state, node, 'is offline', nowMs);
  giveUpOn(state, node.id, nowMs);
}

/** Acts on the first record of a node that this engine has. */
export function meetNode(state: State, node: KnownNode, nowMs: number): void {
  catchUpOnDevices(state, node, nowMs);
  forgetFailedStarts(state, node, nowMs);
  if (node.record.liveness === 'offline' && !isStillAwaited(state, node.id)) loseNode(state, node, nowMs);
  scheduleNode(state, node, nowMs);
  state.calendar.markHolds(node.holds);
  state.backlog.requestPass();
}

export function setNode(state: State, incoming: NodeRecord, nowMs: number): void {
  const node = state.fleet.at(incoming.id);
  const before = node.record;
  // The agent's own report of stopped work can bring readings that are newer than the registry's.
  const hasNewer = before?.instance === incoming.instance && before.counter > incoming.counter;
  const record = hasNewer ? { ...incoming, readings: before.readings, counter: before.counter } : incoming;
  state.fleet.setRecord(node.id, record);
  if (!isKnown(node)) return;
  if (before?.instance !== record.instance || record.liveness !== 'online') node.setSynced(false);
  if (!before) return meetNode(state, node, nowMs);
  tellOfDevices(state, node, before, nowMs);
  // An agent that was started again may have been mended.
  if (before.instance !== record.instance) forgetFailedStarts(state, node, nowMs);
  if (record.liveness === 'offline') loseNode(state, node, nowMs);
  state.backlog.requestPass();
}

/** Nothing can be granted on a removed node, so its part of a reservation ends without its agent's confirmation. */
export function removeNode(state: State, id: string, nowMs: number): void {
  stopAwaiting(state, id, nowMs);
  const node = state.fleet.nodes.get(id);
  if (!node) return;
  node.setSynced(false);
  loseHolders(state, node, 'was removed', nowMs);
  for (const live of [...node.holders]) {
    const { reason = 'lost', expiresMs } = live.reservation;
    // A lease may still be in use, and the node may come back.
    if (expiresMs > 0) continue;
    const rest = live.membersWith(id, true);
    if (rest.every(({ stopped }) => stopped)) finish(state, live, { reason }, nowMs);
    else update(state, live, { ...live.reservation, members: rest }, 'reservation.updated', nowMs);
    state.journal.notify(live.record);
  }
  state.fleet.setRecord(id, undefined);
  if (hasControl(node)) node.setControl(noControl(id));
  state.backlog.requestPass();
  forgetIfGone(state, node);
}

export const setNodes = thenServeWaiters(
  (state: State, records: readonly NodeRecord[], removed: readonly string[], nowMs: number): void => {
    const { suspects } = state;
    for (const record of records) suspects.unlessSetAside(nodeSuspects(record.id), () => setNode(state, record, nowMs));
    for (const id of removed) suspects.unlessSetAside(nodeSuspects(id), () => removeNode(state, id, nowMs));
  },
);

/** Drops all that is kept of a node once it has no record, no holders and nothing else to wait for. */
export function forgetIfGone(state: State, node: Node): void {
  if (node.record || node.pool.count > 0 || hasControl(node) || state.recovery.awaited.has(node.id)) return;
  state.fleet.forget(node);
  state.uses.hear(node.id, undefined, 0);
  state.timers.set(node, Infinity);
  // Its agent may come back with its last assignment, which must then not be taken for a sign of lost data.
  state.store.recordHistory({ removedAt: state.journal.nextNumber() });
}
