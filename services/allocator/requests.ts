// Lets clients' requests into the batch loop, or turns them away at once.
import { type Failure, isFailure } from '../../libs/model/index.js';
import { Call, failedIn, type Outcome, overloaded, type Term } from '../../libs/runtime/index.js';
import type { Batcher } from './batcher.js';
import type { AllocatorVerb, Handler, Handlers } from './handlers.js';
import type { Step } from './inbox.js';
import type { AllocatorMetrics } from './metrics.js';
import type { Principals } from './principals.js';

export interface Door {
  term: Term;
  batcher: Batcher;
  principals: Principals;
  metrics: AllocatorMetrics;
  /** Why no new reservation can be taken on now, if so. */
  pressure(): string | undefined;
}

function stepFor<Name extends AllocatorVerb>(
  door: Door,
  call: Call<Name>,
  handler: Handler<Name>,
  arrivedAt: number,
): Step | undefined {
  const answer = (outcome: Outcome<Name>): undefined => {
    door.metrics.answered(call.verb, isFailure(outcome) ? outcome : undefined, performance.now() - arrivedAt);
    call.answer(outcome);
  };
  const read = call.read(door.principals.get(call.principal));
  if (isFailure(read)) return answer(read);
  const { actor, input } = read;
  const recalled = handler.recall?.(input, actor);
  return {
    recall: recalled ? [recalled] : undefined,
    decide(nowMs) {
      const outcome = handler.decide(input, actor, nowMs);
      if (typeof outcome !== 'function') return () => answer(outcome);
      const failed = (error: unknown): Failure => failedIn('allocator', error);
      return (seq) => door.term.guard(Promise.resolve(outcome(seq)).catch(failed).then(answer));
    },
  };
}

function listen<Name extends AllocatorVerb>(door: Door, verb: Name, handler: Handler<Name>): void {
  const { term, batcher, principals, metrics } = door;
  const inbox = handler.urgent ? batcher.urgent : batcher.ordinary;

  const refusalOf = (call: Call<Name>, arrivedAt: number): Failure | undefined => {
    const actor = principals.get(call.principal);
    const rate = actor && !handler.urgent ? principals.overRate(actor, arrivedAt) : undefined;
    if (rate) return overloaded(`${call.principal} may send ${rate} requests a second.`);
    const pressure = verb === 'reserve' ? door.pressure() : undefined;
    if (pressure) return overloaded(pressure);
    const job = { bytes: call.data.length, read: () => stepFor(door, call, handler, arrivedAt) };
    return batcher.offer(inbox, job) ? undefined : overloaded('The allocator has too many requests waiting.');
  };

  Call.listen(term, verb, (call) => {
    const refusal = refusalOf(call, performance.now());
    if (!refusal) return;
    metrics.answered(verb, refusal, 0);
    call.answer(refusal);
  });
}

export function serveRequests(door: Door, handlers: Handlers): void {
  const listenTo = <Name extends AllocatorVerb>(verb: Name): void => listen(door, verb, handlers[verb]);
  for (const verb of Object.keys(handlers) as AllocatorVerb[]) listenTo(verb);
}
