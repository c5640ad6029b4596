// The figures of a simulation, as --json gives them.
import type { Task } from '../../libs/files/index.js';
import { compareText, type ErrorCode, MILLI, plural, scaleOf, type Strategy } from '../../libs/model/index.js';
import { environmentOf, type Scenario } from './scenario.js';
import type { Outcome, Run } from './simulation.js';
import {
  byResource,
  type Point,
  type Resource,
  seriesOf,
  type Totals,
  type Utilisation,
  utilisationOf,
} from './utilisation.js';

/** The times are those of the tasks that were placed, and are left out if none was. */
export interface Waits {
  name: string;
  tasks: number;
  placed: number;
  waited: number;
  p50Seconds?: number;
  p99Seconds?: number;
  maxSeconds?: number;
}

export interface Unplaced {
  name: string;
  line: number;
  size: string;
  environment: string;
  code: ErrorCode;
  message: string;
}

export interface Report {
  mode: 'replay' | 'fill';
  strategy: Strategy;
  /** Devices, cores and bytes. */
  fleet: Totals & { nodes: number };
  tasks: number;
  placed: number;
  /** From 0 to the last arrival or end. */
  spanSeconds: number;
  utilisation: Record<Resource, Utilisation>;
  waits: { all: Waits; bySize: Waits[]; byEnvironment: Waits[] };
  series: Point[];
  neverFitted: Unplaced[];
  warnings: string[];
}

export const nameOf = ({ request, line }: Task): string => request.name || `line ${line}`;

/** In GPUs, with a half for any slice of one. */
function sizeOf({ request: { gpu } }: Task): number {
  if (!gpu) return 0;
  return gpu.count === 1 && (gpu.shareMilli || gpu.vramBytes) ? 0.5 : gpu.count;
}

const sizeName = (size: number): string => (size === 0 ? 'no GPU' : size < 1 ? 'GPU slice' : plural(size, 'GPU'));

function waitsOf(name: string, outcomes: readonly Outcome[]): Waits {
  const seconds = outcomes.flatMap(({ waitMs }) => (waitMs === undefined ? [] : waitMs / 1000)).sort((a, b) => a - b);
  const percentile = (rank: number): number | undefined => seconds[Math.ceil((rank * seconds.length) / 100) - 1];
  return {
    name,
    tasks: outcomes.length,
    placed: seconds.length,
    waited: seconds.filter((wait) => wait > 0).length,
    p50Seconds: percentile(50),
    p99Seconds: percentile(99),
    maxSeconds: percentile(100),
  };
}

function grouped<Key>(outcomes: readonly Outcome[], keyOf: (task: Task) => Key): [Key, Outcome[]][] {
  const groups = new Map<Key, Outcome[]>();
  for (const outcome of outcomes) {
    const key = keyOf(outcome.task);
    if (!groups.get(key)?.push(outcome)) groups.set(key, [outcome]);
  }
  return [...groups];
}

function totalsOf({ nodes }: Scenario): Totals {
  const gpus = nodes.reduce((sum, node) => sum + node.gpus.length, 0);
  const pools = nodes.flatMap(({ resources }) => resources);
  return byResource((id) =>
    id === 'gpu' ? gpus * MILLI : pools.reduce((sum, pool) => sum + (pool.id === id ? pool.total : 0), 0),
  );
}

function unplaced({ task, refusal }: Outcome): Unplaced[] {
  if (!refusal) return [];
  const { code, message } = refusal;
  const size = sizeName(sizeOf(task));
  return [{ name: nameOf(task), line: task.line, size, environment: environmentOf(task), code, message }];
}

export function reportOn(scenario: Scenario, { outcomes, samples, warnings }: Run): Report {
  const { fill, strategy, nodes } = scenario;
  const totals = totalsOf(scenario);
  const all = waitsOf('all', outcomes);
  const sizes = grouped(outcomes, sizeOf).sort(([a], [b]) => a - b);
  const environments = grouped(outcomes, environmentOf).sort(([a], [b]) => compareText(a, b));
  return {
    mode: fill ? 'fill' : 'replay',
    strategy,
    fleet: { nodes: nodes.length, ...byResource((id) => totals[id] / scaleOf(id)) },
    tasks: all.tasks,
    placed: all.placed,
    spanSeconds: fill ? 0 : samples.at(-1)!.at / 1000,
    utilisation: utilisationOf(samples, totals, fill),
    waits: {
      all,
      bySize: sizes.map(([size, members]) => waitsOf(sizeName(size), members)),
      byEnvironment: environments.map(([id, members]) => waitsOf(id, members)),
    },
    series: seriesOf(samples, totals, fill),
    neverFitted: outcomes.flatMap(unplaced),
    warnings,
  };
}
