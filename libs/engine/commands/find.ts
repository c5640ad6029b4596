// An id or a name stands for a job, a task or a reservation.
import {
  type Failure,
  failure,
  type Found,
  hasEnded,
  isFailure,
  type Lookup,
  plural,
  type Principal,
} from '../../model/index.js';
import type { State } from '../lifecycle/state.js';
import type { KnownJob } from '../state/known-job.js';
import { fullId, fullJobId } from '../views/short-ids.js';
import { findTask } from './jobs.js';

/** This is what the engine can say of a lookup. */
export interface Finding {
  found?: Found;
  /** A reservation of that name which ended after this time might be newer, and only the history knows of those. */
  unlessEndedAfterMs?: number;
  /** If the history knows no such name either, the text is taken for a shortened id, with this outcome. */
  asShortId?: Found | Failure;
}

/** Splits JOB:INDEX. */
export function taskNamedBy(text: string): { job: string; index: number } | undefined {
  const [, job, index] = /^(.+):(\d+)$/.exec(text) ?? [];
  return job === undefined ? undefined : { job, index: Number(index) };
}

function inTask(known: KnownJob, index: number, attempt: number | undefined): Found | Failure {
  const task = findTask(known, index);
  if (isFailure(task)) return task;
  const { attempts } = known.rowAt(task.position);
  if ((attempt ?? 0) > attempts)
    return failure('not_found', `Task ${index} of job ${known.id} has had ${plural(attempts, 'attempt')}.`);
  return { job: known.id, index, reservation: attempts > 0 ? known.attemptIdAt(task.position, attempt) : undefined };
}

function inJob(known: KnownJob, attempt: number | undefined): Found | Failure {
  return known.indexes.count === 1 && !known.isLost ? inTask(known, known.indexes.at(0), attempt) : { job: known.id };
}

function newestReservationNamed({ reservations }: State, principal: string, name: string): string | undefined {
  if (reservations.countOf(principal) === 0) return undefined;
  for (const { id, reservation } of reservations.live.inReverse()) {
    if (reservation.name === name && reservation.principal === principal && !reservation.job) return id;
  }
  return undefined;
}

/** The ids of jobs and of reservations sort by age once their first letters are left out. */
export const isNewer = (id: string, other: string): boolean => id.slice(1) > other.slice(1);

function findByShortId(state: State, text: string, attempt: number | undefined): Found | Failure | undefined {
  const task = taskNamedBy(text);
  const id = task ? fullJobId(state, task.job) : fullId(state, text);
  if (typeof id !== 'string') return id;
  const known = state.jobs.all.get(id);
  if (!known) return { reservation: id };
  return task ? inTask(known, task.index, attempt) : inJob(known, attempt);
}

/** Ids come before names, and a whole name before one that is followed by an index. */
export function find(state: State, actor: Principal, { id: text, attempt }: Lookup): Finding | Failure {
  const { jobs, reservations } = state;
  if (reservations.recordOf(text)?.reservation.id === text) return { found: { reservation: text } };
  const known = jobs.find(text, actor.name);
  const reservation = known?.id === text ? undefined : newestReservationNamed(state, actor.name, text);
  if (reservation && (!known || isNewer(reservation, known.id))) return { found: { reservation } };
  const named = taskNamedBy(text);
  const owner = named && jobs.find(named.job, actor.name);
  const found = known ? inJob(known, attempt) : owner && inTask(owner, named.index, attempt);
  if (!found) return { unlessEndedAfterMs: 0, asShortId: findByShortId(state, text, attempt) };
  if (isFailure(found)) return found;
  const mayBeOutdated = known && known.id !== text && hasEnded(known.job);
  return { found, unlessEndedAfterMs: mayBeOutdated ? known.job.createdMs : undefined };
}
