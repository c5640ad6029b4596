// A guest is a command that runs inside a reservation of its principal. It books nothing, and its host pays for the time.
import {
  accountFor,
  DEFAULT_MAX_GRACE_MS,
  type Failure,
  failure,
  formatTime,
  type Host,
  idFrom,
  isFailure,
  LIMITS,
  type Member,
  type Principal,
  type Request,
  type Reservation,
  type Submitted,
} from '../../model/index.js';
import { enter } from '../lifecycle/books.js';
import { blankReservation, commandTerms } from '../lifecycle/granting.js';
import { publish } from '../lifecycle/lifecycle.js';
import type { State } from '../lifecycle/state.js';
import { checkAccess, noSuchEnvironment } from '../place/demand.js';
import type { Node } from '../state/node.js';
import { findLive } from './holder.js';

function refusalBy(node: Node, principal: string): Failure | undefined {
  const { name, record, synced, commandProblem, isCrowded } = node;
  if (!record || !synced) return failure('unavailable', `The agent of ${name} cannot be reached.`);
  const { allowExec, runAs, agentLevel } = record.spec;
  if (!allowExec) return failure('unsatisfiable', `Node ${name} does not run commands (allowExec is off).`);
  if (!agentLevel)
    return failure('unsatisfiable', `Node ${name} has an agent that is too old for this request; upgrade it.`);
  const account = accountFor(runAs?.users ?? {}, principal);
  if (account.kind === 'refused')
    return failure('unsatisfiable', `Node ${name} has no user for this command: ${account.reason}.`);
  if (commandProblem) return failure('no_capacity', `Node ${name} takes no commands at present: ${commandProblem}.`);
  return isCrowded ? failure('no_capacity', `Node ${name} has as many reservations as a node can.`) : undefined;
}

function memberToEnter(state: State, actor: Principal, host: Reservation, rank: number): Member | Failure {
  const { id, principal, within, members } = host;
  if (principal !== actor.name)
    return failure('forbidden', `Only its holder, ${principal}, may run a command inside ${id}.`);
  if (within) return failure('conflict', `${id} itself runs inside ${within}. Name that one.`);
  if (host.state === 'queued' && host.booking)
    return failure(
      'conflict',
      `Reservation ${id} is booked from ${formatTime(host.booking.startMs)}, and has yet to start.`,
    );
  if (host.state !== 'active')
    return failure('conflict', `Reservation ${id} is ${host.state}, so nothing can start in it.`);
  if (state.reservations.guestsOf(id).length >= LIMITS.guests) {
    return failure('over_quota', `At most ${LIMITS.guests} commands may run inside one reservation.`);
  }
  const member = members[rank];
  if (!member || member.stopped) return failure('not_found', `Reservation ${id} has no running member ${rank}.`);
  return refusalBy(state.fleet.at(member.node), principal) ?? member;
}

export function startGuest(
  state: State,
  actor: Principal,
  request: Request,
  within: Host,
  nowMs: number,
): Submitted | Failure {
  const live = findLive(state, actor, within.id);
  if (isFailure(live)) return live;
  const host = live.reservation;
  const environment = state.environments.get(host.environment)?.spec;
  if (!environment) return noSuchEnvironment(state, host.environment);
  const member =
    checkAccess(actor, { ...request, free: host.free }, environment) ??
    memberToEnter(state, actor, host, within.member);
  if (isFailure(member)) return member;

  const token = state.journal.nextNumber();
  const reservation: Reservation = {
    ...blankReservation(idFrom(token), { request, principal: actor.name, environment }, nowMs),
    state: 'active',
    within: host.id,
    fencingToken: token,
    startedMs: nowMs,
    billedUntilMs: nowMs,
    members: [{ ...member, amounts: {}, types: {}, gpus: [], cores: [], ports: [], use: undefined }],
  };
  // Whoever evicts the host counts on the host's grace.
  const hostGraceMs = Math.min(
    host.ownGraceMs ?? state.settings.graceMs,
    environment.maxGraceMs ?? DEFAULT_MAX_GRACE_MS,
  );
  if (request.command) Object.assign(reservation, commandTerms(request.command, reservation, hostGraceMs));
  publish(state, enter(state, { reservation, request }), 'reservation.granted', nowMs);
  return { reservation, repeat: false };
}
