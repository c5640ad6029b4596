// What a release costs the engine with a long queue against a short one. docs/waiting.md has the method and the figures.
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import TinyQueue from 'tinyqueue';
import { table } from '../cli/layout.js';
import { Engine } from '../libs/engine/index.js';
import { nodeRecord } from '../libs/engine/testing/builders.js';
import { unwrap } from '../libs/engine/testing/rig.js';
import { readTasks } from '../libs/files/index.js';
import {
  GIB,
  HOUR_MS,
  idFrom,
  MIB,
  openEnvironment,
  principalOf,
  type Request,
  requestDocument,
  type Reservation,
  validate,
} from '../libs/model/index.js';

const QUEUE_LENGTHS = [1000, 100_000];
const TARGET_RATIO = 3;
const NODES = 100;
const PRINCIPALS = 10;
const ENVIRONMENTS = ['a', 'b'];
/** The two queues take turns, so that a change in the machine's load falls on both. The first rounds only warm up. */
const WARM_ROUNDS = 5;
const ROUNDS = 10;
const RELEASES_PER_ROUND = 50;
const TRACE = 'traces/openb_pod_list_default.csv';

/** Makes a request out of random numbers from 0 up to 1. */
type Mix = (draws: number[]) => Request;

const ONE_GPU = validate(requestDocument, { gpu: 1, resources: { cpu: 8, ram: '64GiB' } });
const pick = <T>(items: readonly T[], draw = 0): T => items[Math.floor(draw * items.length)]!;

const allDifferent: Mix = ([cpu = 0, ram = 0, kind, share = 0]) => {
  const count = pick([0, 0.5, 0.5, 0.5, 1, 1, 1, 1, 2, 4, 8], kind);
  const shareMilli = count === 0.5 ? 50 + Math.floor(900 * share) : 0;
  const gpu = count === 0 ? undefined : { ...ONE_GPU.gpu!, count: Math.ceil(count), shareMilli };
  const amounts = { cpu: 1000 + Math.floor(15_000 * cpu), ram: GIB + Math.floor(ram * 100_000) * MIB };
  return { ...ONE_GPU, gpu, amounts };
};

function mixes(): Record<string, Mix> {
  const always = { identical: () => ONE_GPU, 'all different': allDifferent };
  const file = path.resolve(process.env.BERTH_TEST_DATA ?? '', TRACE);
  if (!fs.existsSync(file)) {
    console.error(`Skipped the trace's mix: it needs ${TRACE} in the folder that BERTH_TEST_DATA names.`);
    return always;
  }
  const tasks = readTasks(file);
  return { ...always, 'Alibaba trace': ([draw]) => pick(tasks, draw).request };
}

/** A full fleet whose queue is kept at one length. */
class BusyFleet {
  readonly #engine = new Engine({ counter: 1e9 });
  readonly #running = new TinyQueue<Reservation>([], (a, b) => a.deadlineMs - b.deadlineMs);
  #serial = 0;
  #nowMs = HOUR_MS;
  cpuMicros = 0;
  starts = 0;

  constructor(
    private readonly mix: Mix,
    private readonly length: number,
  ) {
    const engine = this.#engine;
    const nodes = Array.from({ length: NODES }, (_, index) =>
      nodeRecord(`n${index}`, { cpu: 96, ram: '768GiB', gpus: 8 }),
    );
    engine.setNodes(nodes, [], this.#nowMs);
    for (const { id } of nodes) engine.sync(id, { version: 0, records: [] }, [], this.#nowMs);
    unwrap(engine.apply({ environments: ENVIRONMENTS.map(openEnvironment), dryRun: false }, this.#nowMs));
    let queued: Reservation;
    do queued = this.#submit();
    while (queued.state !== 'queued');
    // Loaded as after a takeover, which is quicker than submitting them.
    for (let count = 1; count < length; count++) {
      const { request, principal } = this.#draw();
      const reservation = { ...queued, id: idFrom(count), principal, environment: request.environment };
      engine.loadRecord({ reservation, request }, this.#nowMs);
    }
  }

  /** Releases the holder that is next to end. All that the engine then has to do is counted, background steps too. */
  release(): void {
    const engine = this.#engine;
    const { id, principal, deadlineMs } = this.#running.pop()!;
    this.#nowMs = Math.max(this.#nowMs, deadlineMs - 1);
    const before = process.cpuUsage();
    unwrap(engine.release(principalOf(principal, 'client'), { id, force: false }, this.#nowMs));
    while (engine.nextDueMs <= this.#nowMs) engine.tick(this.#nowMs);
    const { user, system } = process.cpuUsage(before);
    this.cpuMicros += user + system;
    this.starts += this.#followGrants();
    while (engine.loads().reduce((sum, { queued }) => sum + queued, 0) < this.length) this.#submit();
  }

  #draw(): { request: Request; principal: string } {
    const digest = createHash('sha256')
      .update(`${this.#serial++}`)
      .digest();
    const [who = 0, time = 0, ...draws] = Array.from({ length: 8 }, (_, at) => digest.readUInt32BE(4 * at) / 2 ** 32);
    const user = Math.floor(who * PRINCIPALS);
    const environment = ENVIRONMENTS[user % ENVIRONMENTS.length]!;
    const times = { ttlMs: 0, waitMs: 1e5 * HOUR_MS, durationMs: Math.ceil((0.1 + 4 * time) * HOUR_MS) };
    return { request: { ...this.mix(draws), environment, ...times }, principal: `user${user}` };
  }

  #submit(): Reservation {
    const { request, principal } = this.#draw();
    const { reservation } = unwrap(this.#engine.reserve(principalOf(principal, 'client'), request, this.#nowMs));
    this.#followGrants();
    return reservation;
  }

  #followGrants(): number {
    const grants = this.#engine.takeChanges().events.filter(({ type }) => type === 'reservation.granted');
    for (const { reservation } of grants) this.#running.push(reservation!);
    return grants.length;
  }
}

/** Microseconds of CPU and waiters started, per release, for each length of queue. */
function measure(mix: Mix): { micros: number; starts: number }[] {
  const fleets = QUEUE_LENGTHS.map((length) => new BusyFleet(mix, length));
  for (let round = -WARM_ROUNDS; round < ROUNDS; round++) {
    for (const fleet of fleets) {
      if (round === 0) Object.assign(fleet, { cpuMicros: 0, starts: 0 });
      for (let count = 0; count < RELEASES_PER_ROUND; count++) fleet.release();
    }
  }
  const releases = ROUNDS * RELEASES_PER_ROUND;
  return fleets.map(({ cpuMicros, starts }) => ({ micros: cpuMicros / releases, starts: starts / releases }));
}

const rows = Object.entries(mixes()).map(([name, mix]) => {
  const results = measure(mix);
  const ratio = results[1]!.micros / results[0]!.micros;
  console.error(`${name}: ${ratio.toFixed(2)}`);
  if (ratio > TARGET_RATIO) process.exitCode = 1;
  const costs = results.map(({ micros, starts }) => `${micros.toFixed(0)} µs, ${starts.toFixed(2)} starts`);
  return [name, ...costs, `${ratio.toFixed(2)}${ratio > TARGET_RATIO ? `, over ${TARGET_RATIO}` : ''}`];
});
console.log(table(['WAITERS', ...QUEUE_LENGTHS.map((length) => `A RELEASE WITH ${length}`), 'RATIO'], rows));
