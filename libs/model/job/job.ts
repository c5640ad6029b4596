// The ids of jobs and of their attempts, and what a job's state means.
import type { Job, TaskCounts } from '../generated/proto.js';
import type { JobState } from '../wire/vocabulary.js';

/**
 * An attempt's id follows from its job, its task and its number. So no attempt can be made twice, whatever the store has
 * lost. The queue goes by id, and so every attempt also has the age of its job. `digits` keeps the tasks in order.
 */
export function attemptId(job: string, index: number, digits: number, attempt: number): string {
  return `r${job.slice(1)}-${String(index).padStart(digits, '0')}-${attempt}`;
}

/** Gives the id of another attempt at the same task. */
export const siblingAttemptId = (id: string, attempt: number): string => id.replace(/\d+$/, String(attempt));

export const hasEnded = ({ state }: Pick<Job, 'state'>): boolean => state !== 'waiting' && state !== 'running';

/** Works out a job's state from those of its tasks. */
export function jobStateOf({ counts, cause, startedMs }: Job): JobState {
  if (counts.running + counts.waiting > 0) return startedMs ? 'running' : 'waiting';
  if (counts.failed + counts.cancelled === 0) return 'completed';
  return counts.failed > 0 && !cause ? 'failed' : 'cancelled';
}

export function taskTotal({ waiting, running, completed, failed, cancelled }: TaskCounts): number {
  return waiting + running + completed + failed + cancelled;
}

/** Returns the same job as told by a wall clock whose steps add up to `clockShiftMs`. */
export function jobOnClock(job: Job, clockShiftMs: number): Job {
  const moved = (timeMs: number): number => timeMs && timeMs + clockShiftMs - job.clockShiftMs;
  return {
    ...job,
    createdMs: moved(job.createdMs),
    startedMs: moved(job.startedMs),
    endedMs: moved(job.endedMs),
    clockShiftMs,
  };
}
