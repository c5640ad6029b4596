import type { Engine } from '../../libs/engine/index.js';
import { lead, type Service, type ServiceContext, type Term } from '../../libs/runtime/index.js';
import { dropRemovals, loadJobsRestated, readNodeChanges } from '../../libs/store/index.js';
import { Agents } from './agents.js';
import { Batcher } from './batcher.js';
import { keepTime } from './ticker.js';
import { Committer } from './committer.js';
import { followProxies } from './deployments.js';
import { Door } from './door.js';
import { EndedKeys } from './ended-keys.js';
import { Faults } from './faults.js';
import { handlersFor } from './handlers.js';
import { JobRestating } from './job-restating.js';
import { LastTerm } from './last-term.js';
import { load, type Loaded } from './load.js';
import { AllocatorMetrics } from './metrics.js';
import { ModelFileReader } from './model-files.js';
import { planEstimates } from './planner.js';
import { Principals } from './principals.js';
import { Relay } from './relay.js';
import { serveRequests } from './requests.js';
import { Standby } from './standby.js';

const NODE_POLL_MS = 1000;
const RESTATE_POLL_MS = 1000;
const EXPIRY_POLL_MS = 1000;
const PRESSURE_POLL_MS = 500;

export interface AllocatorContext extends ServiceContext {
  /** A further reason to take on no new work, such as a full disk. Releases and renewals go on. */
  pressure?: () => Promise<string | undefined>;
}

/** Returns the function that says why no new reservation can be taken on now, if so. */
function watchPressure(term: Term, context: AllocatorContext, relay: Relay): () => string | undefined {
  let problem: string | undefined;
  term.repeat(PRESSURE_POLL_MS, async () => {
    const found = (await term.store.pressure()) ?? (await context.pressure?.());
    if (found && found !== problem) term.log.warn({ problem: found }, 'Refusing new reservations');
    problem = found;
  })();
  const stalled = 'The ledger or the event stream has fallen too far behind.';
  return () => problem ?? (relay.ledgerLag > term.settings.maxLedgerLag ? stalled : undefined);
}

/** What outlasts a term in this process. */
interface Memory {
  faults: Faults;
  lastTerm: LastTerm;
  standby: Standby;
}

/** Once a removal is in the allocator's books, nothing more is kept of it. */
async function dropHeardRemovals({ fence }: Term, changes: Loaded['nodeChanges']): Promise<void> {
  if (changes.removals.size === 0) return;
  const writes = fence.writes();
  dropRemovals(writes, changes);
  await fence.commit(writes);
}

function followNodes(term: Term, engine: Engine, batcher: Batcher, agents: Agents, lastChange: number): void {
  const look = term.repeat(NODE_POLL_MS, async () => {
    const changes = await readNodeChanges(term.store, lastChange);
    if (!changes) return false;
    await batcher.run((nowMs) => engine.setNodes(changes.records, [...changes.removals.keys()], nowMs));
    agents.ask(
      changes.records.flatMap(({ id }) => engine.knownNode(id) ?? []),
      true,
    );
    await dropHeardRemovals(term, changes);
    lastChange = changes.last;
    return true;
  });
  term.listen(term.bus.subjects.internal('nodes'), look);
  look();
}

function revokeExpiredTokens(term: Term, principals: Principals, batcher: Batcher): void {
  term.repeat(EXPIRY_POLL_MS, async () => {
    if (principals.expired(term.steadyClock.nowMs()).length === 0) return;
    await batcher.run((nowMs) => {
      for (const name of principals.expired(nowMs)) principals.remove(name, nowMs);
    });
  })();
}

async function startTerm(term: Term, context: AllocatorContext, memory: Memory): Promise<void> {
  const { faults } = memory;
  const door = new Door(term);
  const warmBooks = await memory.standby.take();
  const loaded = await faults.load(term, (_, setAside) =>
    load(term, { setAside, ownTerm: memory.lastTerm, warmBooks }),
  );
  if (loaded.wasWarm) term.log.info("Taking over with the standby's copy of the books");
  const { engine, recovery, seal } = loaded;
  const metrics = new AllocatorMetrics(context.metrics);
  const principals = new Principals(loaded.config?.principals ?? [], term.settings.requestsPerSecond, engine);
  const relay = new Relay(term);
  const endedKeys = new EndedKeys(term.settings.endedRetentionMs, loaded.storeIsNew, term.clock.monotonicMs());
  const thisTerm = new LastTerm(engine);
  const jobRestating = new JobRestating(term, engine, seal, await loadJobsRestated(term.store));
  const committer = new Committer({
    term,
    engine,
    principals,
    relay,
    metrics,
    endedKeys,
    seal,
    jobRestating,
    thisTerm,
  });
  await committer.begin(loaded);
  memory.lastTerm = thisTerm;
  await dropHeardRemovals(term, loaded.nodeChanges);
  await relay.configCopied();

  const batcher = new Batcher(term, engine, committer, faults);
  term.onEnd(() => (thisTerm.heardAt = batcher.handledUntilMs));
  const agents = new Agents(term, engine, batcher, committer.assigner, principals);
  followNodes(term, engine, batcher, agents, loaded.nodeChanges.last);
  term.beforeStop(() => batcher.finish());
  keepTime(term, engine, batcher, committer);
  planEstimates(term, engine, faults);
  revokeExpiredTokens(term, principals, batcher);
  term.repeat(RESTATE_POLL_MS, async () => {
    if (committer.hasJobsToRestate) await batcher.run(() => undefined);
    return committer.hasJobsToRestate;
  });
  metrics.follow(term, engine, () => ({
    inbound: batcher.urgent.size + batcher.ordinary.size,
    ledgerLag: relay.ledgerLag,
  }));
  const pressure = watchPressure(term, context, relay);
  followProxies({ term, engine }, batcher);
  // The proxies report at once when they hear this.
  term.publish(term.bus.subjects.internal('routes'));
  const modelFiles = new ModelFileReader(term, engine, batcher);
  await agents.meet();
  serveRequests(
    { term, batcher, principals, metrics, relay, pressure, modelFiles },
    handlersFor({ term, engine, recovery, principals, committer, batcher }),
    door,
  );
}

/** Decides every grant, wait, expiry and eviction of one cluster, and relays its events, whenever it leads. */
export function startAllocator(context: AllocatorContext): Service {
  const standby = new Standby(context);
  const memory = { faults: new Faults(context), lastTerm: new LastTerm(), standby };
  const standBy = async (leaderEpoch: string): Promise<void> => {
    await standby.follow(leaderEpoch);
    // Another leader has stored commits, so the engine of this process's last term only takes up memory.
    if (standby.isWarm) memory.lastTerm = new LastTerm();
  };
  return lead('allocator', context, (term) => startTerm(term, context, memory), standBy);
}
