// The simulation is worth only as much as it finds. Each test takes a mechanism out of Berth, and expects a failing seed.
import { afterEach, expect, test, vi } from 'vitest';
import { Engine } from '../../libs/engine/index.js';
import { SteadyClock } from '../../libs/runtime/index.js';
import * as replay from '../../services/allocator/replay.js';
import { StreamedNodes } from '../../services/allocator/streamed-nodes.js';
import { Agent } from '../simulation/agent.js';
import { FAULT_KINDS, type FaultKind } from '../simulation/faults.js';
import { simulate } from '../simulation/simulate.js';
import { World } from '../simulation/world/world.js';

const MOST_SEEDS = 600;

afterEach(() => vi.restoreAllMocks());

/** Finds a seed that fails in this way, and checks that it fails in the same way again, and not with the mechanism back. */
async function expectToFind(fault: RegExp, kinds: readonly FaultKind[] = FAULT_KINDS, firstSeed = 1) {
  // A run would otherwise end at the first of the many things that now go wrong.
  const { fail } = World.prototype;
  vi.spyOn(World.prototype, 'fail').mockImplementation(function (this: World, problem) {
    if (fault.test(String(problem)) || String(problem).includes('come to rest')) fail.call(this, problem);
  });
  // Jobs would take most of the room, and these faults are of plain requests.
  const problemOf = (seed: number) => simulate(seed, { kinds, hasJobs: false, hasDates: false }).then(() => '', String);
  for (let seed = firstSeed; seed < firstSeed + MOST_SEEDS; seed++) {
    const problem = await problemOf(seed);
    if (!fault.test(problem)) continue;
    expect(await problemOf(seed)).toBe(problem);
    vi.restoreAllMocks();
    return expect(await problemOf(seed)).toBe('');
  }
  expect.fail(`No seed failed with ${fault}.`);
}

/** A new leader then reads nothing back from the streams, waits for no agent, and hears nothing of what has ended. */
function takeOutRecovery() {
  vi.spyOn(replay, 'replayLost').mockResolvedValue({ nodes: new StreamedNodes(), wholeUntilSeq: 0 });
  vi.spyOn(Agent.prototype, 'endedAfter').mockReturnValue({ records: [], isWhole: true });
  const { finishLoading } = Engine.prototype;
  vi.spyOn(Engine.prototype, 'finishLoading').mockImplementation(function (this: Engine, _, nowMs) {
    return finishLoading.call(this, { restarted: false }, nowMs);
  });
}

test('without recovery, a key that is sent again after a loss runs again', async () => {
  takeOutRecovery();
  await expectToFind(/ran twice, as a new reservation/, ['empty Redis']);
});

test('without recovery, a rollback revives a waiter that has run', async () => {
  takeOutRecovery();
  // About one seed in a hundred shows it, so the search begins at one that did.
  await expectToFind(/ran twice, as a revived waiter/, ['roll Redis back'], 261);
});

test('by the wall clock, a step ends something early', async () => {
  vi.spyOn(SteadyClock.prototype, 'isOff', 'get').mockReturnValue(false);
  vi.spyOn(SteadyClock.prototype, 'stepSince').mockReturnValue(0);
  vi.spyOn(SteadyClock.prototype, 'at').mockImplementation(function (this: { clock }, monotonicMs) {
    return Math.round(this.clock.wallMs() - this.clock.monotonicMs() + monotonicMs);
  });
  await expectToFind(/ended early/, ['set the clock']);
});
