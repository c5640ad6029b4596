// Anyone can look at a job. Its holder and admins can read its command, and cancel and retry it.
import {
  type Command,
  type Failure,
  failure,
  hasEnded,
  isFailure,
  isOpen,
  type Job,
  type JobCancellation,
  type Principal,
  type Task,
  type TaskQuery,
  taskStateOf,
} from '../../model/index.js';
import { brokenDependency } from '../jobs/dependencies.js';
import { checkIfWanted } from '../lifecycle/attempts.js';
import { closeJob, reopenJob, updateTask } from '../lifecycle/job-state.js';
import type { State } from '../lifecycle/state.js';
import type { KnownJob, TaskPlace } from '../state/known-job.js';
import { listTasks, showJob } from '../views/jobs.js';
import type { Listing } from '../views/reservations.js';
import { fullJobId } from '../views/short-ids.js';
import { serveWaiters } from './after-command.js';

export { listJobs as jobs } from '../views/jobs.js';

const isHolder = (actor: Principal, { job }: KnownJob): boolean =>
  actor.name === job.principal || actor.role === 'admin';

function findJob(state: State, actor: Principal, idOrName: string): KnownJob | Failure {
  const known = state.jobs.find(idOrName, actor.name);
  if (known) return known;
  const id = fullJobId(state, idOrName);
  if (typeof id === 'string') return state.jobs.all.get(id)!;
  return id ?? failure('not_found', `There is no job ${idOrName}, and ${actor.name} has none of that name.`);
}

export function ownJob(state: State, actor: Principal, idOrName: string): KnownJob | Failure {
  const known = findJob(state, actor, idOrName);
  return isFailure(known) || isHolder(actor, known)
    ? known
    : failure('forbidden', `Job ${known.id} belongs to ${known.job.principal}.`);
}

export function findTask(known: KnownJob, index: number): TaskPlace | Failure {
  const position = known.isLost ? undefined : known.indexes.positionOf(index);
  return position === undefined ? failure('not_found', `Job ${known.id} has no task ${index}.`) : { known, position };
}

export function job(state: State, actor: Principal, idOrName: string, nowMs: number): Job | Failure {
  const known = findJob(state, actor, idOrName);
  return isFailure(known) ? known : showJob(state, known, nowMs);
}

export function tasks(state: State, actor: Principal, query: TaskQuery): Listing<Task> | Failure {
  const known = findJob(state, actor, query.id);
  return isFailure(known) ? known : listTasks(known, query, isHolder(actor, known));
}

export function jobCommand(state: State, actor: Principal, idOrName: string): Command | Failure {
  const known = ownJob(state, actor, idOrName);
  if (isFailure(known)) return known;
  return (
    known.spec.request.command ?? failure('not_found', `The command of job ${known.id} was lost with the store's data.`)
  );
}

function cancelTask(state: State, task: TaskPlace, nowMs: number): void {
  const { known, position } = task;
  const row = known.rowAt(position);
  const taskState = taskStateOf(row, known.job);
  if (row.cancelling || (taskState !== 'waiting' && taskState !== 'running')) return;
  if (!isOpen(row)) return updateTask(state, task, { ...row, stage: 'cancelled', round: known.job.round }, nowMs);
  updateTask(state, task, { ...row, cancelling: true }, nowMs);
  const attempt = state.reservations.live.get(known.attemptIdAt(position));
  if (attempt) checkIfWanted(state, attempt);
}

/** Cancels a job or one of its tasks. What has ended already stays as it is. */
export function cancelJob(
  state: State,
  actor: Principal,
  { id, index }: JobCancellation,
  nowMs: number,
): Job | Failure {
  const known = ownJob(state, actor, id);
  if (isFailure(known)) return known;
  if (index === undefined) {
    closeJob(
      state,
      known,
      actor.name === known.job.principal ? 'holder' : 'operator',
      `Cancelled by ${actor.name}.`,
      nowMs,
    );
  } else {
    const task = findTask(known, index);
    if (isFailure(task)) return task;
    cancelTask(state, task, nowMs);
  }
  serveWaiters(state, nowMs);
  return showJob(state, known, nowMs);
}

function whyNoRetry(state: State, known: KnownJob): string | undefined {
  const { job } = known;
  if (known.isLost || known.awaitsItems) return 'A part of it is missing, so submit it again.';
  if (job.cause && !hasEnded(job)) return 'Its attempts are still stopping, so try again when they have.';
  const broken = brokenDependency(state, job);
  return broken && `${broken} Retry that one first.`;
}

/** Runs the failed and the cancelled tasks again. A job that has none stays as it is. */
export function retryJob(state: State, actor: Principal, idOrName: string, nowMs: number): Job | Failure {
  const known = ownJob(state, actor, idOrName);
  if (isFailure(known)) return known;
  const { failed, cancelled } = known.job.counts;
  if (failed + cancelled > 0) {
    const why = whyNoRetry(state, known);
    if (why) return failure('conflict', `Job ${known.id} cannot be retried. ${why}`);
    reopenJob(state, known, nowMs);
    serveWaiters(state, nowMs);
  }
  return showJob(state, known, nowMs);
}
