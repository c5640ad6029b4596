// A waiter is held to its principal's token for as long as it waits.
import { idFrom } from '../../model/index.js';
import { removeDeployment } from '../deployments/review.js';
import { closeJob } from '../lifecycle/job-state.js';
import type { State } from '../lifecycle/state.js';
import { recheckLanes } from '../queue/recheck.js';
import type { PrincipalFinder } from '../waiters/rechecks.js';
import { serveWaiters } from './after-command.js';

/** From now on `find` gives each principal's token. Those that wait already are checked. */
export function followTokens(state: State, find: PrincipalFinder): void {
  state.rechecks.followTokens(find);
  recheckLanes(state, () => true);
  state.calendar.markAll();
}

/** Holds a principal's waiters and bookings to the rights that its token has now. */
export function reviewRights(state: State, principal: string, nowMs: number): void {
  recheckLanes(state, (lane) => lane.principal === principal);
  state.calendar.markAll();
  serveWaiters(state, nowMs);
}

/** Ends the waiters, bookings, jobs and deployments of a principal whose token is revoked. What else it holds goes on. */
export function revoke(state: State, principal: string, nowMs: number): void {
  const message = `The token of ${principal} was revoked.`;
  for (const known of [...state.jobs.live])
    if (known.job.principal === principal) closeJob(state, known, 'token_revoked', message, nowMs);
  for (const known of [...state.deployments.all.values()])
    if (known.stored.principal === principal) removeDeployment(state, known, nowMs);
  if (state.queue.countOf(principal) > 0) state.rechecks.revoke(principal, idFrom(state.journal.counter));
  recheckLanes(state, (lane) => lane.principal === principal);
  state.calendar.revoke(principal);
  serveWaiters(state, nowMs);
}
