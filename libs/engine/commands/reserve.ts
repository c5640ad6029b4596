import {
  type Amounts,
  canonicalJson,
  type Explanation,
  failure,
  type Failure,
  isFailure,
  type Principal,
  type Request,
  type Submitted,
} from '../../model/index.js';
import { checkAccess, type Demand, environmentIdOf, resolveDemand } from '../place/demand.js';
import { type Blocked, isBlocked, lastResort, scopeOf } from '../place/place.js';
import type { Candidate } from '../place/ranking.js';
import { explainRefusal, verdictOn } from '../place/refusal.js';
import { learn, placeFairly, pursue } from '../queue/admit.js';
import { enter } from '../state/books.js';
import { retryKey } from '../state/held.js';
import type { State } from '../state/state.js';
import { Viewer } from '../views/reservations.js';
import { alreadyEnded } from './holder.js';
import { blankReservation, granted, idFrom, publish } from './lifecycle.js';

const NODES_EXPLAINED = 50;

function resolveFor(state: State, actor: Principal, request: Request): Demand | Failure {
  if (state.configLost) {
    const advice = 'An admin must run `berth apply` or `berth restore`.';
    return failure('unavailable', `This cluster's environments were lost, so nothing is granted. ${advice}`);
  }
  const demand = resolveDemand(state, request, actor.name, environmentIdOf(request, actor));
  return isFailure(demand) ? demand : (checkAccess(actor, request, demand) ?? demand);
}

/** The answer to a request whose key has been used before. */
function repeatOf(state: State, actor: Principal, request: Request, nowMs: number): Submitted | Failure | undefined {
  if (!request.key) return undefined;
  const key = retryKey(actor.name, request.key);
  const held = state.liveByKey.get(key);
  const earlier = held?.record ?? state.ended.get(key);
  if (!earlier) return undefined;
  if (canonicalJson(earlier.request) !== canonicalJson(request)) {
    return failure('conflict', `This key was used for a different request, which became ${earlier.reservation.id}.`);
  }
  return held ? { reservation: new Viewer(state, nowMs).show(held), repeat: true } : alreadyEnded(earlier.reservation);
}

function atLimit(actor: Principal, count: number, limit: number, what: string): Failure | undefined {
  if (count < limit) return undefined;
  const message = `${actor.name} has ${count} ${what}, which is the limit for one principal.`;
  const rule = { reason: 'principal_limit', message, resource: '', needed: 1, available: 0, permanent: false };
  return failure('over_quota', message, { rule });
}

function grant(state: State, demand: Demand, chosen: readonly Candidate[], nowMs: number): Submitted {
  const token = ++state.counter;
  const reservation = granted(blankReservation(idFrom(token), demand, nowMs), demand, chosen, token, nowMs);
  publish(state, enter(state, { reservation, request: demand.request }), 'reservation.granted', nowMs);
  return { reservation, repeat: false };
}

function queueOrRefuse(
  state: State,
  actor: Principal,
  demand: Demand,
  blocked: Blocked,
  nowMs: number,
): Submitted | Failure {
  const { request, least } = demand;
  const refusal = explainRefusal(state, demand, blocked, nowMs);
  // Nodes may still join, but an environment's own rule will not change by waiting.
  if (request.waitMs === 0 || (refusal.code === 'unsatisfiable' && refusal.rule)) return refusal;
  const full = atLimit(actor, state.queue.countOf(actor.name), state.settings.maxQueued, 'requests waiting');
  if (full) return full;

  const amounts = Object.fromEntries(
    Object.entries(least.amounts).map(([id, amount]) => [id, amount / request.members]),
  );
  // A slice in bytes has no share until its device is known; the count says more than the least that it could be.
  if (request.gpu?.vramBytes) amounts.gpu = request.gpu.count * 1000;
  const { code, message } = refusal;
  const waiting = {
    position: 0,
    estimatedStartMs: 0,
    untilMs: nowMs + request.waitMs,
    code,
    message,
    amounts,
    members: request.members,
  };
  const held = enter(state, {
    reservation: { ...blankReservation(idFrom(++state.counter), demand, nowMs), waiting },
    request,
  });
  pursue(state, held, demand, blocked, nowMs);
  held.record = { reservation: new Viewer(state, nowMs).show(held, refusal), request };
  publish(state, held, 'reservation.queued', nowMs);
  return { reservation: held.reservation, repeat: false };
}

export function reserve(state: State, actor: Principal, request: Request, nowMs: number): Submitted | Failure {
  const repeat = repeatOf(state, actor, request, nowMs);
  if (repeat) return repeat;
  const demand = resolveFor(state, actor, request);
  if (isFailure(demand)) return demand;
  const limit = actor.maxReservations || state.settings.maxReservations;
  const tooMany = atLimit(actor, state.liveByPrincipal.get(actor.name) ?? 0, limit, 'live reservations');
  if (tooMany) return tooMany;
  const outcome = placeFairly(state, demand, nowMs);
  const answer = isBlocked(outcome)
    ? queueOrRefuse(state, actor, demand, outcome, nowMs)
    : grant(state, demand, outcome, nowMs);
  learn(state, demand, isBlocked(outcome) ? undefined : outcome);
  return answer;
}

function raisedAmounts({ request }: Demand, { plan }: Candidate): Amounts {
  const { amounts, gpu, model } = request;
  const gpuAsked = gpu?.vramBytes ? plan.gpus.every(({ byBytes }) => byBytes) && plan.gpus.length === gpu.count : !gpu;
  const asked: Amounts = { ...amounts, ram: (amounts.ram ?? 0) + plan.offloadBytes };
  asked.gpu = gpuAsked || model ? Infinity : (gpu?.count ?? 0) * (gpu?.vramBytes ? 0 : gpu?.shareMilli || 1000);
  const raised = Object.entries(plan.amounts).filter(
    ([id, amount]) => amount > (asked[id] ?? asked[plan.types[id] ?? id] ?? 0),
  );
  return Object.fromEntries(raised);
}

/** A dry run: the same decision as `reserve`, and nothing changes. */
export function explain(state: State, actor: Principal, request: Request, nowMs: number): Explanation | Failure {
  const demand = resolveFor(state, actor, request);
  const nothing = { raised: {}, nodes: [], omittedNodes: 0 };
  if (isFailure(demand)) return demand.code === 'unsatisfiable' ? { ...nothing, refusal: demand } : demand;
  const outcome = placeFairly(state, demand, nowMs);
  const part = lastResort(demand);
  const scope = scopeOf(state.fleet, demand);
  const summary = state.actual.summarize(part, scope);
  const misfits = (scope?.length ?? state.fleet.size) - summary.fitting;
  const nodes = summary.nearest(NODES_EXPLAINED).map((node) => verdictOn(state, part, node));
  const common = { nodes, omittedNodes: misfits - nodes.length };
  if (isBlocked(outcome)) return { ...common, raised: {}, refusal: explainRefusal(state, demand, outcome, nowMs) };
  const grant = granted(blankReservation('', demand, nowMs), demand, outcome, 0, nowMs);
  return { ...common, grant, raised: raisedAmounts(demand, outcome[0]!) };
}
