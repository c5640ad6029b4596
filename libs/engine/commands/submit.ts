// A job is checked as its attempts will be, and is stored once.
import {
  type Booking,
  canonicalJson,
  type Failure,
  failure,
  formatBytes,
  hasEnded,
  isFailure,
  type Job,
  jobIdFrom,
  type JobItems,
  type JobSpec,
  type JobSubmitted,
  LIMITS,
  type Principal,
  TaskIndexes,
  textBytes,
  withFindings,
} from '../../model/index.js';
import { bookingsOrRefusal } from '../calendar/refusal.js';
import { queueAttempt } from '../jobs/next-attempt.js';
import type { State } from '../lifecycle/state.js';
import type { Demand } from '../place/demand.js';
import { specBytes } from '../state/known-job.js';
import { showJob } from '../views/jobs.js';
import { serveWaiters } from './after-command.js';
import { ownJob } from './jobs.js';
import { checkKeptRequest } from './kept-request.js';
import { atLimit, atQueueLimit } from './reserve.js';

/** The members of a gang meet on a port of the first, so a gang that asks for none is given one. */
function withPort(spec: JobSpec): JobSpec {
  const { request } = spec;
  if (request.members === 1 || request.amounts.ports) return spec;
  return { ...spec, request: { ...request, amounts: { ...request.amounts, ports: 1 } } };
}

function repeatOf(state: State, actor: Principal, spec: JobSpec, nowMs: number): JobSubmitted | Failure | undefined {
  const known = state.jobs.withKey(actor.name, spec.request.key);
  if (!known || (hasEnded(known.job) && nowMs >= known.job.endedMs + state.settings.endedRetentionMs)) return undefined;
  const asked = { ...spec, request: withFindings(spec.request, known.spec.request.model?.found) };
  if (canonicalJson(withPort(known.spec)) === canonicalJson(withPort(asked)))
    return { job: showJob(state, known, nowMs), repeat: true };
  return failure('conflict', `This key was used for a different job, which became ${known.id}.`);
}

function bookTasks(state: State, demand: Demand, count: number, nowMs: number): Booking[] | Failure {
  return atQueueLimit(state, demand.principal, count) ?? bookingsOrRefusal(state, demand, count, nowMs);
}

function resolveDependencies(
  { jobs }: State,
  actor: Principal,
  spec: JobSpec,
  path: 'after' | 'afterAny',
): string[] | Failure {
  const ids = new Set<string>();
  for (const name of spec[path]) {
    const first = jobs.find(name, actor.name);
    if (!first)
      return failure('invalid', `${path} names ${name}, and ${actor.name} has no job of that name or id`, { path });
    ids.add(first.id);
  }
  return [...ids];
}

function overByteLimit({ jobs }: State, principal: string, moreBytes: number): Failure | undefined {
  if (jobs.loadOf(principal).bytes + moreBytes <= LIMITS.liveJobBytes) return undefined;
  const limit = formatBytes(LIMITS.liveJobBytes);
  return failure('over_quota', `The commands and lists of the live jobs of ${principal} may take ${limit} in all.`);
}

function newJob(
  state: State,
  spec: JobSpec,
  demand: Demand,
  first: Pick<Job, 'after' | 'afterAny'>,
  nowMs: number,
): Job {
  const { request, maxParallel, retries, noRequeue } = spec;
  return {
    id: jobIdFrom(state.journal.nextNumber()),
    name: request.name,
    tags: request.tags,
    principal: demand.principal,
    environment: demand.environment.id,
    state: 'waiting',
    counts: { waiting: TaskIndexes.of(spec).count, running: 0, completed: 0, failed: 0, cancelled: 0 },
    createdMs: nowMs,
    startedMs: 0,
    endedMs: 0,
    message: '',
    maxParallel,
    retries,
    requeue: !noRequeue,
    ...first,
    waiting: '',
    round: 0,
    revision: 1,
    clockShiftMs: state.store.history.clockShiftMs,
  };
}

export function submitJob(state: State, actor: Principal, asked: JobSpec, nowMs: number): JobSubmitted | Failure {
  const repeat = repeatOf(state, actor, asked, nowMs);
  if (repeat) return repeat;
  const after = resolveDependencies(state, actor, asked, 'after');
  if (isFailure(after)) return after;
  const afterAny = resolveDependencies(state, actor, asked, 'afterAny');
  if (isFailure(afterAny)) return afterAny;
  const full = atLimit(actor.name, state.jobs.loadOf(actor.name).count, LIMITS.liveJobs, 'live jobs');
  const tooMuch = full ?? overByteLimit(state, actor.name, specBytes(asked));
  if (tooMuch) return tooMuch;

  // Where no port can be had, the gang goes without.
  const ported = withPort(asked);
  const chosen = ported !== asked && isFailure(checkKeptRequest(state, actor, ported.request, nowMs)) ? asked : ported;
  const demand = checkKeptRequest(state, actor, chosen.request, nowMs);
  if (isFailure(demand)) return demand;
  const spec = { ...chosen, request: withFindings(chosen.request, demand.request.model?.found) };
  const bookings = spec.request.start ? bookTasks(state, demand, TaskIndexes.of(spec).count, nowMs) : [];
  if (isFailure(bookings)) return bookings;
  const job = newJob(state, spec, demand, { after, afterAny }, nowMs);
  const known = state.jobs.add({ job, spec, parts: [], pages: new Map() });
  known.awaitItemsFrom(nowMs);
  bookings.forEach((booking, position) => queueAttempt(state, { known, position }, nowMs, booking));
  serveWaiters(state, nowMs);
  return { job: showJob(state, known, nowMs), repeat: false };
}

/** Takes the next part of a list. A part that has come before changes nothing. */
export function addJobItems(state: State, actor: Principal, part: JobItems, nowMs: number): Job | Failure {
  const known = ownJob(state, actor, part.id);
  if (isFailure(known)) return known;
  const { id, items, spec, job } = known;
  const end = part.offset + part.items.length;
  if (end <= items.length) {
    const isRepeat = part.items.every((item, at) => item === items[part.offset + at]);
    return isRepeat ? showJob(state, known, nowMs) : failure('conflict', `Job ${id} has a different list.`);
  }
  if (job.cause) return failure('conflict', `Job ${id} was cancelled. ${job.message}`);
  if (part.offset !== items.length)
    return failure('conflict', `The next item of job ${id} has the offset ${items.length}.`);
  if (end > spec.eachCount)
    return failure('invalid', `items would make the list longer than its eachCount of ${spec.eachCount}`, {
      path: 'items',
    });
  const bytes = textBytes(part.items);
  if (known.textBytes + bytes > LIMITS.listBytes + specBytes({ ...spec, each: [] })) {
    return failure('invalid', `each must be at most ${LIMITS.listBytes} bytes in all`, { path: 'each' });
  }
  const tooMuch = overByteLimit(state, job.principal, bytes);
  if (tooMuch) return tooMuch;
  state.jobs.addItems(known, { ...part, id });
  known.awaitItemsFrom(nowMs);
  serveWaiters(state, nowMs);
  return showJob(state, known, nowMs);
}
