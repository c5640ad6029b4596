// New replicas wait in the queue like any request. One that takes the place of another may have that one's room.
import { idFrom, isBilled, isFailure } from '../../model/index.js';
import { ENDLESS_WAIT_MS } from '../jobs/next-attempt.js';
import { sized } from '../lifecycle/auto-vram.js';
import { enter } from '../lifecycle/books.js';
import { blankReservation } from '../lifecycle/granting.js';
import { publish } from '../lifecycle/lifecycle.js';
import type { State } from '../lifecycle/state.js';
import { placeAroundHolds } from '../place/around-holds.js';
import { amountsWaitedFor, resolveDemand } from '../place/demand.js';
import { isBlocked } from '../place/place.js';
import { claimRoom, placeFairly, startWaiter } from '../queue/admit.js';
import { allowedDemand } from '../queue/recheck.js';
import { allowedNodesOf, findSuccession } from '../queue/victims.js';
import type { Deployment } from '../state/deployments.js';
import type { Replica } from './roster.js';

export function queueReplica(state: State, { stored }: Deployment, nowMs: number): Replica {
  const { name, principal, current } = stored;
  const requester = { principal, environment: current.environment };
  const request = sized(state, current.request, requester);
  // The queue ends a replica that the rules no longer allow, which then counts as a failure.
  const demand = resolveDemand(state, request, requester);
  const waiting = {
    position: 0,
    estimatedStartMs: 0,
    untilMs: nowMs + ENDLESS_WAIT_MS,
    code: 'no_capacity' as const,
    message: 'It is waiting for its turn.',
    amounts: isFailure(demand) ? {} : amountsWaitedFor(demand),
    members: request.members,
  };
  const id = idFrom(state.journal.nextNumber());
  const blank = blankReservation(id, { request, principal, environment: { id: current.environment } }, nowMs);
  const replica = enter(state, {
    reservation: { ...blank, deployment: name, revision: current.number, waiting },
    request,
  });
  publish(state, replica, 'reservation.queued', nowMs);
  state.work.add('change');
  state.backlog.requestPass();
  return replica;
}

/** Starts a queued replica on the nodes that another has just left, before the queue can give their room away. */
export function startInPlaceOf(state: State, replica: Replica, ended: Replica, nowMs: number): void {
  const demand = allowedDemand(state, replica, nowMs);
  if (!demand) return;
  const scope = allowedNodesOf(state, ended, demand);
  const outcome = placeAroundHolds(state, demand, nowMs, { scope });
  if (!isBlocked(outcome)) startWaiter(state, replica, demand, outcome, nowMs);
}

const isClaimed = ({ queue }: State, holder: Replica): boolean =>
  [...queue.claims.values()].some(({ victims }) => victims.includes(holder));

/** If a queued replica has no room but would have without one of `others`, it claims that one's room. Returns that one. */
export function claimRoomOfOne(state: State, replica: Replica, others: Replica[], nowMs: number): Replica | undefined {
  const possible = others.filter((other) => isBilled(other.reservation) && !isClaimed(state, other));
  const demand = possible.length > 0 ? allowedDemand(state, replica, nowMs) : undefined;
  if (!demand || !isBlocked(placeFairly(state, demand, nowMs, replica))) return undefined;
  for (const other of possible) {
    const succession = findSuccession(state, replica, demand, other, nowMs);
    if (!succession) continue;
    claimRoom(state, replica, demand, succession);
    return other;
  }
  return undefined;
}
