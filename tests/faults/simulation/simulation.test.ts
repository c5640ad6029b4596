import { expect, test } from 'vitest';
import { Random } from '../random.js';
import { Agent, cancelOne, startHolder } from './actors.js';
import { Allocator } from './allocator.js';
import { World } from './world.js';

const FIRST_SEED = Number(process.env.BERTH_SIMULATION_SEED || 1);
const RUNS = Number(process.env.BERTH_SIMULATION_RUNS || (process.env.BERTH_SIMULATION_SEED ? 1 : 24));

/** A minute of work and faults, and then calm, in which everything must come to an end. */
function simulate(seed: number): World {
  const world = new World(new Random(seed));
  const { random } = world;
  const allocator = new Allocator(world);
  const agents = ['a', 'b', 'c'].map((id) => new Agent(world, allocator, id));
  allocator.readNodes();
  const untilCalm = (leastMs, mostMs, run) => world.every(leastMs, mostMs, () => world.calm || run());
  untilCalm(100, 900, () => startHolder(world, allocator, `k${world.nowMs}`));
  untilCalm(1000, 6000, () => cancelOne(world, allocator));
  untilCalm(500, 12_000, () => allocator.takeOver());
  if (seed % 4 !== 0) untilCalm(500, 12_000, () => allocator.rollBack());
  untilCalm(2000, 10_000, () => random.pick(agents).change({ instance: `run${world.nowMs}` }));
  untilCalm(4000, 15_000, () => {
    const agent = random.pick(agents);
    agent.change({ liveness: random.pick(['unreachable', 'offline'] as const) });
    world.after(random.below(4000), () => agent.change({ liveness: 'online' }));
  });

  try {
    world.runFor(60_000);
    world.calm = true;
    world.runFor(50_000);
    expect(allocator.leader.liveReservations()).toEqual([]);
    expect([...allocator.leader.knownNodes()].filter(({ synced }) => !synced).map(({ id }) => id)).toEqual([]);
    expect(agents.flatMap(({ assignment }) => assignment.records)).toEqual([]);
  } catch (error) {
    error.message = `Replay with BERTH_SIMULATION_SEED=${seed}. ${error.message}`;
    throw error;
  }
  return world;
}

test(`no guarantee breaks in ${RUNS} runs from seed ${FIRST_SEED}`, { timeout: 90_000 + RUNS * 2000 }, () => {
  const counts: Record<string, number> = {};
  for (let seed = FIRST_SEED; seed < FIRST_SEED + RUNS; seed++) {
    for (const [what, count] of Object.entries(simulate(seed).counts)) counts[what] = (counts[what] ?? 0) + count;
  }
  console.log(JSON.stringify(counts));
  expect(counts.work).toBeGreaterThan(10 * RUNS);
});

test('a seed gives the same run every time, and another seed another', () => {
  const [first, again, other] = [1, 1, 2].map((seed) => simulate(seed).digest);
  expect(again).toBe(first);
  expect(other).not.toBe(first);
});
