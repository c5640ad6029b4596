import {
  canonicalJson,
  DEFAULT_DEFERRED_WAIT_MS,
  DEFAULT_ENVIRONMENT,
  type Failure,
  failure,
  idFrom,
  isFailure,
  type Principal,
  type Request,
  type Reservation,
  type Submitted,
  timeOf,
  type Waiting,
  withFindings,
} from '../../model/index.js';
import { checkDates } from '../calendar/dates.js';
import { bookingsOrRefusal } from '../calendar/refusal.js';
import { review } from '../calendar/review.js';
import { sized, withVram } from '../lifecycle/auto-vram.js';
import { enter } from '../lifecycle/books.js';
import { booked, deferred } from '../lifecycle/dated.js';
import { alreadyEnded } from '../lifecycle/endings.js';
import { blankReservation, granted } from '../lifecycle/granting.js';
import { publish } from '../lifecycle/lifecycle.js';
import type { State } from '../lifecycle/state.js';
import { amountsWaitedFor, checkAccess, type Demand, resolveDemand } from '../place/demand.js';
import { roomFor } from '../place/grant.js';
import { withModelFile } from '../place/model-file.js';
import { isBlocked, placeIdeally } from '../place/place.js';
import type { Candidate } from '../place/ranking.js';
import { explainRefusal } from '../place/refusal.js';
import { type BlockedInQueue, noteGrant, placeFairly, seekRemedy, teachPacker } from '../queue/admit.js';
import { mayServe } from '../queue/serve.js';
import { earmarkNewcomer } from '../queue/starvation.js';
import { retryKey } from '../state/reservations.js';
import { Viewer } from '../views/reservations.js';
import { thenServeWaiters } from './after-command.js';
import { startGuest } from './guests.js';
import { refusalOfCommands, refusalWhileUnsure } from './recovery.js';

export function atLimit(principal: string, count: number, limit: number, what: string): Failure | undefined {
  if (count < limit) return undefined;
  const message = `${principal} has ${count} ${what}, which is the limit for one principal.`;
  const rule = { reason: 'principal_limit', message, resource: '', needed: 1, available: 0, permanent: false };
  return failure('over_quota', message, { rule });
}

/** Holds a request to its principal's token and its environment's rules. */
export function demandFor(state: State, actor: Principal, request: Request, nowMs: number): Demand | Failure {
  if (state.store.configLost) {
    const advice = 'An admin must run `berth apply` or `berth restore`.';
    return failure('unavailable', `This cluster's environments were lost, so nothing is granted. ${advice}`);
  }
  const id = request.environment || (actor.environments[0] ?? DEFAULT_ENVIRONMENT);
  const environment = state.environments.get(id)?.spec;
  const refusal = environment && checkAccess(actor, request, environment);
  if (refusal) return refusal;
  const requester = { principal: actor.name, environment: id };
  const whole = environment ? withModelFile(state, request, requester, nowMs) : request;
  return isFailure(whole) ? whole : resolveDemand(state, sized(state, whole, requester), requester);
}

/** Makes the checks that a request passes before any node is looked at. */
export function resolveFor(state: State, actor: Principal, request: Request, nowMs: number): Demand | Failure {
  if (request.within)
    return failure('invalid', 'within books nothing, so there is nothing to explain', { path: 'within' });
  const demand = demandFor(state, actor, request, nowMs);
  if (isFailure(demand)) return demand;
  const limit = actor.maxReservations || state.settings.maxReservations;
  return atLimit(actor.name, state.reservations.countOf(actor.name), limit, 'live reservations') ?? demand;
}

/** Returns the answer to a request whose key has been used before. */
function repeatOf(state: State, actor: Principal, request: Request, nowMs: number): Submitted | Failure | undefined {
  if (!request.key) return undefined;
  const key = retryKey(actor.name, request.key);
  const live = state.reservations.liveByKey.get(key);
  const earlier = live?.record ?? state.reservations.ended.get(key);
  if (!earlier) return undefined;
  // An agent remembers a reservation that has ended without its command.
  const lacksCommand = earlier.reservation.hasCommand && !earlier.request.command;
  const asked = withFindings(lacksCommand ? { ...request, command: undefined } : request, earlier.request.model?.found);
  if (canonicalJson(withVram(earlier.request)) !== canonicalJson(withVram(asked))) {
    return failure('conflict', `This key was used for a different request, which became ${earlier.reservation.id}.`);
  }
  return live ? { reservation: new Viewer(state, nowMs).show(live), repeat: true } : alreadyEnded(earlier.reservation);
}

export function grant(
  state: State,
  demand: Demand,
  chosen: readonly Candidate[],
  nowMs: number,
  adopted?: true,
): Submitted {
  const token = state.journal.nextNumber();
  const blank = blankReservation(idFrom(token), demand, nowMs);
  const reservation = granted(blank, demand, roomFor(demand.request, chosen), token, nowMs);
  if (adopted) reservation.adopted = true;
  publish(state, enter(state, { reservation, request: demand.request }), 'reservation.granted', nowMs);
  noteGrant(state, demand);
  return { reservation, repeat: false };
}

/** Bookings and requests for a later time count as waiting too. */
export function atQueueLimit({ queue, calendar, settings }: State, principal: string, more = 1): Failure | undefined {
  const count = queue.countOf(principal) + calendar.countOf(principal);
  return count + more > settings.maxQueued ? atLimit(principal, count, 0, 'requests waiting') : undefined;
}

function blankWaiter(state: State, demand: Demand, why: Pick<Waiting, 'code' | 'message'>, nowMs: number): Reservation {
  const { waitMs, members } = demand.request;
  const { code, message } = why;
  const amounts = amountsWaitedFor(demand);
  const waiting = { position: 0, estimatedStartMs: 0, untilMs: nowMs + waitMs, code, message, amounts, members };
  return { ...blankReservation(idFrom(state.journal.nextNumber()), demand, nowMs), waiting };
}

function enterInCalendar(
  state: State,
  demand: Demand,
  date: (waiter: Reservation) => Reservation,
  nowMs: number,
): Submitted {
  const reservation = date(blankWaiter(state, demand, { code: 'no_capacity', message: '' }, nowMs));
  const entry = enter(state, { reservation, request: demand.request });
  publish(state, entry, 'reservation.queued', nowMs);
  // A booking can be so near that it starts at once, or that work must be told to stop for it.
  if (mayServe(state)) review(state, entry, nowMs);
  return { reservation: new Viewer(state, nowMs).show(entry), repeat: false };
}

function book(state: State, demand: Demand, nowMs: number): Submitted | Failure {
  const bookings = atQueueLimit(state, demand.principal) ?? bookingsOrRefusal(state, demand, 1, nowMs);
  if (isFailure(bookings)) return bookings;
  return enterInCalendar(state, demand, (waiter) => booked(waiter, bookings[0]!), nowMs);
}

/** Nodes may join before its time, so such a request is refused only where one with `wait` would be. */
function defer(state: State, demand: Demand, notBeforeMs: number, nowMs: number): Submitted | Failure {
  const { request, principal } = demand;
  const never = isBlocked(placeIdeally(state, demand))
    ? explainRefusal(state, demand, { withheld: 0 }, nowMs)
    : undefined;
  const refusal = never?.rule || request.waitMs === 0 ? never : undefined;
  const waitMs = request.waitMs || DEFAULT_DEFERRED_WAIT_MS;
  const date = (waiter: Reservation): Reservation => deferred(waiter, notBeforeMs, waitMs);
  return refusal ?? atQueueLimit(state, principal) ?? enterInCalendar(state, demand, date, nowMs);
}

function queueOrRefuse(state: State, demand: Demand, blocked: BlockedInQueue, nowMs: number): Submitted | Failure {
  const { request, principal } = demand;
  const refusal = explainRefusal(state, demand, blocked, nowMs);
  // Nodes may still join, but an environment's own rule will not change by waiting.
  if (request.waitMs === 0 || (refusal.code === 'unsatisfiable' && refusal.rule)) return refusal;
  const full = atQueueLimit(state, principal);
  if (full) return full;

  const live = enter(state, { reservation: blankWaiter(state, demand, refusal, nowMs), request });
  const remedy = mayServe(state) ? seekRemedy(state, live, demand, blocked, nowMs) : undefined;
  if (remedy && remedy !== 'evicted' && !blocked.ceiling) earmarkNewcomer(state, live, demand, nowMs);
  state.reservations.replace(live, new Viewer(state, nowMs).show(live, refusal));
  publish(state, live, 'reservation.queued', nowMs);
  return { reservation: live.reservation, repeat: false };
}

export const reserve = thenServeWaiters(
  (state: State, actor: Principal, request: Request, nowMs: number): Submitted | Failure => {
    const repeat = repeatOf(state, actor, request, nowMs);
    if (repeat) return repeat;
    if (request.within) return refusalOfCommands(state) ?? startGuest(state, actor, request, request.within, nowMs);
    const demand = resolveFor(state, actor, request, nowMs);
    if (isFailure(demand)) return demand;
    const refusal = checkDates(demand, nowMs) ?? refusalWhileUnsure(state, demand, nowMs);
    if (refusal) return refusal;
    if (request.start) return book(state, demand, nowMs);
    const notBeforeMs = request.notBefore ? timeOf(request.notBefore, nowMs) : 0;
    if (notBeforeMs > nowMs) return defer(state, demand, notBeforeMs, nowMs);
    const outcome = placeFairly(state, demand, nowMs);
    const answer = isBlocked(outcome)
      ? queueOrRefuse(state, demand, outcome, nowMs)
      : grant(state, demand, outcome, nowMs);
    teachPacker(state, demand, isBlocked(outcome) ? undefined : outcome);
    return answer;
  },
);
