// What the registry has to say about nodes.
import { gpuKey, type GpuFault, type NodeRecord } from '../../model/index.js';
import { hasControl, isKnown, type KnownNode, noControl, type Node } from '../state/node.js';
import type { State } from '../state/state.js';
import { finish, notify, stop, tellHolder, update } from './lifecycle.js';

function faultOf({ spec, readings }: NodeRecord, key: string): GpuFault {
  if (!spec.gpus.some((gpu) => gpuKey(gpu) === key)) return 'missing';
  return readings.gpus.find((reading) => reading.key === key)?.fault ?? '';
}

const DEVICE_NOTICE = 'Its GPU ';

/** The holders of a failed device keep their reservations, and are told. */
function tellOfDevices(state: State, node: KnownNode, before: NodeRecord, nowMs: number): void {
  const gpus = new Map([...before.spec.gpus, ...node.record.spec.gpus].map((gpu) => [gpuKey(gpu), gpu]));
  for (const [key, { id }] of gpus) {
    const [was, is] = [faultOf(before, key), faultOf(node.record, key)];
    if (was === is) continue;
    state.tellOfNode(node, is ? 'node.device_failed' : 'node.device_recovered', nowMs, is, id);
    for (const held of [...node.holders]) {
      const grant = held.on(node.id)?.gpus.find((one) => gpuKey(one) === key);
      if (grant && is) tellHolder(state, held, `${DEVICE_NOTICE}${grant.id} on ${node.name} is ${is}.`, nowMs);
      else if (grant && held.reservation.notice.startsWith(`${DEVICE_NOTICE}${grant.id} `))
        tellHolder(state, held, '', nowMs);
    }
  }
}

function loseHolders(state: State, node: Node, why: string, nowMs: number): void {
  const notice = `Node ${node.name} ${why}.`;
  for (const held of [...node.holders]) stop(state, held, { reason: 'lost', notice, unbilled: true }, nowMs);
}

export function setNode(state: State, incoming: NodeRecord, nowMs: number): void {
  const node = state.fleet.at(incoming.id);
  const before = node.record;
  // The agent's own report of stopped work can bring readings that are newer than the registry's.
  const hasNewer = before?.instance === incoming.instance && before.counter > incoming.counter;
  const record = hasNewer ? { ...incoming, readings: before.readings, counter: before.counter } : incoming;
  state.fleet.setRecord(node, record);
  if (before?.instance !== record.instance || record.liveness !== 'online') node.synced = false;
  if (before && isKnown(node)) tellOfDevices(state, node, before, nowMs);
  if (record.liveness === 'offline') loseHolders(state, node, 'is offline', nowMs);
  state.queue.dirty = true;
}

/** Nothing can be granted on it any more, so its part of a reservation needs no confirmation. */
export function removeNode(state: State, id: string, nowMs: number): void {
  const node = state.fleet.nodes.get(id);
  if (!node) return;
  node.synced = false;
  loseHolders(state, node, 'was removed', nowMs);
  for (const held of [...node.holders]) {
    const { members, reason = 'lost', hasCommand } = held.reservation;
    // A lease may still be in use, and the node may come back.
    if (!hasCommand && held.reservation.expiresMs > 0) continue;
    const rest = members.map((member) => (member.node === id ? { ...member, stopped: true } : member));
    if (rest.every(({ stopped }) => stopped)) finish(state, held, reason, nowMs);
    else update(state, held, { ...held.reservation, members: rest }, 'reservation.updated', nowMs);
    notify(state, held);
  }
  state.changes.config ||= hasControl(node);
  node.control = noControl(id);
  state.fleet.setRecord(node, undefined);
  state.queue.dirty = true;
}
