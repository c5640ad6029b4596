import { type CommandView, hasEnded, type JobView, plural, taskTotal, type TaskView } from '../../libs/model/index.js';
import { type Cell, facts, fromNow, listing, pairs, shortened, when } from '../layout.js';
import { safe } from '../output.js';
import { shellLine } from '../shell-words.js';
import { inLocalTime } from '../time-zone.js';

type Counts = JobView['counts'];

const TALLY_ORDER = ['completed', 'failed', 'cancelled', 'running', 'waiting'] as const;
const ITEM_CHARS = 120;

/** Gives `5 completed, 1 failed, 4 running`. */
export function tallyOf(counts: Counts): string {
  return TALLY_ORDER.flatMap((state) => (counts[state] > 0 ? `${counts[state]} ${state}` : [])).join(', ');
}

/** Gives `sweep (j…)`, or the id alone for a job without a name. */
export const titleOf = ({ id, name }: JobView): string => safe(name ? `${name} (${id})` : id);

/** A cancelled job is `running` until its attempts have stopped. */
const status = (job: JobView): string => (job.cause && !hasEnded(job) ? `${job.state}: being cancelled` : job.state);

export function renderJobs(jobs: JobView[], whenEmpty: string): string {
  if (jobs.length === 0) return whenEmpty;
  return listing(
    jobs,
    {
      ID: ({ id }) => id,
      NAME: ({ name }) => name,
      PRINCIPAL: ({ principal }) => principal,
      ENVIRONMENT: ({ environment }) => environment,
      STATE: ({ state }) => state,
      COMPLETED: ({ counts }) => `${counts.completed}/${taskTotal(counts)}`,
      RUNNING: ({ counts }) => counts.running,
      FAILED: ({ counts }) => counts.failed,
      SUBMITTED: ({ createdAt }) => fromNow(createdAt),
      NOTE: ({ waiting, message }) => inLocalTime(waiting ?? message),
    },
    { prose: 'NOTE', spare: ['ENVIRONMENT', 'SUBMITTED'] },
  );
}

export function renderJob(job: JobView, command?: CommandView): string {
  const variables = Object.keys(command?.env ?? {}).length;
  return facts({
    id: job.id,
    name: job.name,
    state: status(job),
    tasks: `${taskTotal(job.counts)}: ${tallyOf(job.counts)}`,
    message: job.message,
    'next task': inLocalTime(job.waiting),
    principal: job.principal,
    environment: job.environment,
    tags: pairs(job.tags),
    command: command && shellLine(command.command),
    folder: command?.cwd,
    variables: variables || undefined,
    output: command?.output,
    signal: command?.signal,
    grace: command?.grace,
    after: job.after.join(', '),
    'after any': job.afterAny.join(', '),
    'max parallel': job.maxParallel,
    retries: job.retries || undefined,
    requeue: job.requeue ? undefined : 'no',
    submitted: when(job.createdAt),
    started: when(job.startedAt),
    ended: when(job.endedAt),
  });
}

const shortItem = ({ item = '' }: TaskView): Cell => shortened(item, ITEM_CHARS);

export function renderTasks(tasks: TaskView[]): string {
  if (tasks.length === 0) return 'No task matches.';
  return listing(
    tasks,
    {
      INDEX: ({ index }) => index,
      STATE: ({ state }) => state,
      ATTEMPTS: ({ attempts }) => attempts,
      'EXIT CODE': ({ exitCode }) => exitCode,
      RESERVATION: ({ reservation }) => reservation,
      ...(tasks.some(({ item }) => item !== undefined) && { ITEM: shortItem }),
    },
    { spare: ['RESERVATION'] },
  );
}

const IN_WORDS: Record<JobView['state'], string> = {
  waiting: 'is waiting',
  running: 'is running',
  completed: 'completed',
  failed: 'failed',
  cancelled: 'was cancelled',
};

/** Says in one line how a job stands. */
export function renderOutcome(job: JobView): string {
  const { state, cause, counts } = job;
  const total = taskTotal(counts);
  const how = cause && !hasEnded(job) ? 'is being cancelled' : IN_WORDS[state];
  const tasks = counts[state] === total ? `all ${total} tasks` : tallyOf(counts);
  return `${titleOf(job)} ${how}${total > 1 ? `: ${tasks}` : ''}.`;
}

/** Tells the person who has just submitted a job what to do next. */
export function adviceOnSubmit(job: JobView): string {
  const { id, counts, waiting, message } = job;
  const total = taskTotal(counts);
  const stands = hasEnded(job) ? renderOutcome(job) : `${titleOf(job)} has ${plural(total, 'task')}.`;
  const why = job.state === 'running' ? undefined : inLocalTime(waiting ?? message);
  const next = `\`berth wait ${id}\` waits for its end, and \`berth logs ${id}${total > 1 ? ':INDEX' : ''}\` shows its output.`;
  return `${[stands, why && safe(why)].filter(Boolean).join(' ')}\n${next}`;
}

/** Says why a job has not completed, and where to look. `failed` has the first of its failed tasks. */
export function adviceOnEnd(job: JobView, failed: TaskView[]): string {
  const { id, counts, message, waiting } = job;
  const lines = [message, waiting].flatMap((text) => (text ? safe(inLocalTime(text)) : []));
  for (const { index, exitCode } of failed) {
    const how = exitCode === undefined ? '' : `, which exited with ${exitCode}`;
    lines.push(`\`berth logs ${id}:${index}\` shows the output of task ${index}${how}.`);
  }
  if (counts.failed > failed.length) lines.push(`\`berth tasks ${id} --state failed\` lists all ${counts.failed}.`);
  if (hasEnded(job)) lines.push(`\`berth retry ${id}\` runs again what has not completed.`);
  return lines.join('\n');
}
