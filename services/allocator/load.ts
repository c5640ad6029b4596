import { blankHistory, type Engine, type Loss } from '../../libs/engine/index.js';
import { type AwaitedNode, type ClusterConfig, idFrom } from '../../libs/model/index.js';
import { Pace, type Term } from '../../libs/runtime/index.js';
import {
  loadAllocatorMeta,
  loadAssignmentVersions,
  loadAwaited,
  loadConfig,
  loadCooling,
  loadJobs,
  loadPeaks,
  loadShares,
  type NodeChanges,
} from '../../libs/store/index.js';
import { BooksCopy } from './books-copy.js';
import type { LastTerm } from './last-term.js';
import { newEngine } from './new-engine.js';
import { Recovery } from './recovery.js';
import { replayEnded, replayLost, type ReplayOptions } from './replay.js';
import { Seal } from './seal.js';

export interface Loaded {
  engine: Engine;
  recovery: Recovery;
  seal: Seal;
  config?: ClusterConfig;
  /** The stream had a newer config than the store. */
  configWasLost: boolean;
  clockWasSet: boolean;
  /** No leader has stored a reservation in it. */
  storeIsNew: boolean;
  restateDue: boolean;
  redisRun: string;
  /** The books came from a standby's copy. */
  wasWarm: boolean;
  /** Every change of a node that was read. */
  nodeChanges: Pick<NodeChanges, 'removals' | 'last'>;
}

interface Mended {
  loss: Loss;
  /** The nodes that the stream shows as present. */
  awaited: AwaitedNode[];
  counter: number;
}

async function mend(term: Term, options: ReplayOptions, lastTerm: LastTerm | undefined): Promise<Mended> {
  const { nodes, wholeUntilSeq } = await replayLost(term, options);
  term.log.warn({ afterSeq: options.afterSeq }, 'The store lost data; took back what the event stream has');
  const isAccountedFor = (id: string): boolean => lastTerm?.isAccountedFor(id, wholeUntilSeq) ?? false;
  const awaited = [...nodes.present].map(([id, name]) => ({
    id,
    name,
    givenUp: false,
    accountedFor: isAccountedFor(id),
  }));
  return { loss: { absent: nodes.absent, isAccountedFor }, awaited, counter: nodes.counter };
}

/** Long lists take so long to enter that the leader's lease must be renewed in between. */
async function enterJobs({ store, clock, steadyClock }: Term, engine: Engine): Promise<void> {
  const pace = new Pace(clock);
  for (const job of await loadJobs(store)) {
    engine.loadJob(job, steadyClock.nowMs());
    await pace.rest();
  }
}

async function enterKeptBack({ clock, steadyClock }: Term, { engine, keptBack }: BooksCopy): Promise<void> {
  const pace = new Pace(clock);
  for (const record of keptBack.values()) {
    engine.loadRecord(record, steadyClock.nowMs());
    if (pace.isDue) await pace.rest();
  }
}

function readBooks({ store, settings }: Term, setAside: ReadonlySet<string>, clockShiftMs: number): Promise<BooksCopy> {
  const engine = newEngine(settings);
  engine.setAside(setAside);
  return BooksCopy.read(store, engine, clockShiftMs);
}

/** What this process has from before the term. */
export interface Remembered {
  /** These suspects must be left alone. */
  setAside: ReadonlySet<string>;
  ownTerm: LastTerm;
  warmBooks?: BooksCopy;
}

/** Makes an engine of what is stored. Every node starts out unsynced, and every lease afresh. */
export async function load(term: Term, { setAside, ownTerm, warmBooks }: Remembered): Promise<Loaded> {
  const { store, stream, fence, steadyClock, log } = term;
  const [meta, stored, copy, redisRun] = await Promise.all([
    loadAllocatorMeta(store),
    loadConfig(store),
    stream.loadConfig(),
    store.serverRun(),
  ]);
  const config = copy && copy.version > (stored?.version ?? 0) ? copy : stored;
  const configWasLost = config !== stored;
  if (configWasLost) log.warn('Took environments, cordons and tokens back from the stream');
  const lastTerm = copy && config && ownTerm.ledLast(config.version) ? ownTerm : undefined;
  const seal = new Seal(config?.sealKey);
  const stepMs = steadyClock.stepSince(config?.clock);
  const configShiftMs = config?.history?.clockShiftMs ?? 0;
  const clockShiftMs = configShiftMs + stepMs;

  const afterSeq = meta.lostAfterSeq ?? meta.seq;
  const lostData = meta.lostAfterSeq !== undefined || configWasLost;
  const mended = lostData ? await mend(term, { afterSeq, seal, clockShiftMs }, lastTerm) : undefined;
  // A store that has gone back may be from before a step that the config has already.
  const missedStep = stored !== undefined && clockShiftMs > (stored.history?.clockShiftMs ?? 0);
  if (stepMs > 0 || missedStep) await replayEnded(term, { seal, clockShiftMs });

  // The clock is ahead of any counter that the store may have lost: no cluster uses a million values a second.
  const counter = Math.max(meta.counter, config?.version ?? 0, mended?.counter ?? 0, fence.clockUs) + 1;
  const isWarm = warmBooks?.clockShiftMs === configShiftMs && !lostData && setAside.size === 0;
  const books = isWarm ? warmBooks : await readBooks(term, setAside, configShiftMs);
  const { engine, nodeChanges } = books;
  engine.beginTerm(counter);
  engine.loadConfig(config ?? { ...engine.config, origin: counter, history: { ...blankHistory(), beganAt: counter } });
  if (stepMs !== 0) engine.stepClock(stepMs, steadyClock.nowMs());
  engine.awaitNodes([...(await loadAwaited(store)), ...(mended?.awaited ?? [])]);
  await loadAssignmentVersions(store, (node, version) => engine.loadAssignment(node, version));
  await loadCooling(store, (node, cooling) => engine.loadCooling(node, cooling, steadyClock.nowMs()));
  await enterJobs(term, engine);
  engine.loadPeaks(await loadPeaks(store));
  engine.loadShares(await loadShares(store, engine.clockShiftMs), steadyClock.nowMs());
  await enterKeptBack(term, books);
  // A step of the clock is no outage, so it gives no lease a fresh start if that can be helped.
  const leases = stepMs === 0 ? undefined : lastTerm;
  const latestEndOf = leases && ((id: string) => leases.leaseEndMs(id, clockShiftMs, term.clock.monotonicMs()));
  engine.restartLeases(steadyClock.nowMs(), latestEndOf);
  engine.meetNodes(nodeChanges.removals.keys(), steadyClock.nowMs());
  engine.finishLoading({ loss: mended?.loss, restarted: !redisRun || redisRun !== meta.redisRun }, steadyClock.nowMs());

  return {
    engine,
    recovery: new Recovery(engine, { idsAfter: idFrom(meta.counter), idsBefore: idFrom(counter) }),
    seal,
    config,
    configWasLost,
    clockWasSet: stepMs !== 0,
    storeIsNew: meta.counter === 0 && !lostData,
    restateDue: meta.restateDue,
    redisRun,
    wasWarm: isWarm,
    nodeChanges,
  };
}
