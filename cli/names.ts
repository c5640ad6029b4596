// Wherever a command takes a reservation's id, it also takes its start or end, a name, a job of one task, or JOB:INDEX.
import type { Berth } from '../libs/client/berth.js';
import { BerthError, type FoundView } from '../libs/model/index.js';

const isNotFound = (error: unknown): boolean => error instanceof BerthError && error.code === 'not_found';

/** An id that is shortened too far is `invalid`. Any other failure is that of a Berth which knows no names. */
const isAnswer = (error: unknown): boolean =>
  isNotFound(error) || (error instanceof BerthError && error.code === 'invalid');

/** `text` is tried as an id first, so an id costs no lookup, and works with a Berth that knows no names. */
export async function byIdOrName<T>(
  berth: Berth,
  text: string,
  withId: (id: string) => Promise<T>,
  withFound: (found: FoundView) => Promise<T>,
): Promise<T> {
  try {
    return await withId(text);
  } catch (error) {
    if (!isNotFound(error)) throw error;
    const found = await berth.find(text).catch((lookupError: unknown) => {
      throw isAnswer(lookupError) ? lookupError : error;
    });
    if (found.reservation === text) throw error;
    return withFound(found);
  }
}

/** A job of one task is found with that task's index too, so this tells whether the user wrote one. */
export const namesTask = (text: string, { index }: FoundView): boolean =>
  index !== undefined && Number(/:(\d+)$/.exec(text)?.[1]) === index;

/** Throws if the job has several tasks and none was named. `command` is the one to show in the advice. */
export function taskIn({ job = '', index }: FoundView, text: string, command: string): { job: string; index: number } {
  if (index !== undefined) return { job, index };
  const advice = `Name one: \`berth ${command} ${job}:INDEX\`. \`berth tasks ${job}\` lists them.`;
  throw new BerthError('invalid', `${text} is a job with several tasks. ${advice}`);
}

/** Gives the reservation that was found, which for a task is its latest attempt. */
export function reservationIn(found: FoundView, text: string, command: string): string {
  if (found.reservation) return found.reservation;
  const { job, index } = taskIn(found, text, command);
  throw new BerthError('conflict', `Task ${index} of job ${job} has had no attempt. \`berth show ${job}\` says why.`);
}

/** Does `act` with the reservation that `text` stands for. */
export function onReservation<T>(
  berth: Berth,
  text: string,
  command: string,
  act: (id: string) => Promise<T>,
): Promise<T> {
  return byIdOrName(berth, text, act, (found) => act(reservationIn(found, text, command)));
}
