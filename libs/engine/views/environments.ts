import {
  addAmounts,
  type Amounts,
  BASE_RESOURCES,
  compareText,
  type Environment,
  type EnvironmentStatus,
  hasLabels,
  MILLI,
  type PageQuery,
} from '../../model/index.js';
import { Terms } from '../fit/terms.js';
import type { Fleet } from '../state/fleet.js';
import type { KnownNode } from '../state/node.js';
import type { State } from '../state/state.js';
import type { Vacancy } from '../state/vacancy.js';
import type { Listed } from './reservations.js';

/** What a vacancy offers under the terms, with each device counted under its id and its type. */
function offered({ hardware, free, room, closed }: Vacancy, terms: Terms): Amounts {
  const amounts: Amounts = {};
  const add = (id: string, type: string, amount: number): void => {
    if (closed || !terms.allows(id, type)) return;
    for (const name of new Set([id, type])) amounts[name] = (amounts[name] ?? 0) + Math.max(0, amount);
  };
  for (const { id, type, total, shareable } of hardware.resources.values())
    add(id, type, shareable ? total : (free[id] ?? 0));
  hardware.gpus.forEach(({ id }, position) => add(id, 'gpu', Math.min(MILLI, room.gpuFreeMilli[position] ?? 0)));
  add('ports', 'ports', free.ports ?? 0);
  return amounts;
}

function selectedNodes(fleet: Fleet, { nodeNames, nodeLabels }: Environment): KnownNode[] {
  const named = nodeNames.length > 0 ? new Set(nodeNames.flatMap((name) => fleet.named(name))) : fleet.known();
  return [...named].filter(({ record }) => hasLabels(record.spec.labels, nodeLabels));
}

function statusOf(state: State, environment: Environment): EnvironmentStatus {
  const { fleet } = state;
  const { all, free, queued } = state.environment(environment.id);
  const terms = new Terms(environment, false);
  const nodes = selectedNodes(fleet, environment);
  const [capacity = {}, unbooked = {}] = [fleet.ideal, fleet.actual].map((classes) => {
    classes.refresh();
    const counts = new Map<Vacancy, number>();
    for (const { vacancy } of nodes.map((node) => classes.classOf(node)!))
      counts.set(vacancy, (counts.get(vacancy) ?? 0) + 1);
    return [...counts].reduce((sum: Amounts, [vacancy, count]) => addAmounts(sum, offered(vacancy, terms), count), {});
  });
  // Single GPUs, and ports, are shown only where the environment speaks of them.
  const listed = [environment.rules, environment.free].flatMap((tier) => tier?.resources.map(({ id }) => id) ?? []);
  const gpuIds = new Set([...fleet.hardware].flatMap(({ gpus }) => gpus.map(({ id }) => id)));
  const isShown = (id: string): boolean =>
    listed.includes(id) || (id === 'ports' ? id in all.amounts : !gpuIds.has(id));
  const shown = (amounts: Amounts): Amounts =>
    Object.fromEntries(Object.entries(amounts).filter(([id]) => isShown(id)));
  const always = Object.fromEntries([...BASE_RESOURCES.slice(0, 2), ...listed].map((id) => [id, 0]));
  return {
    environment,
    capacity: shown({ ...always, ...capacity }),
    unbooked: shown(unbooked),
    used: shown(all.amounts),
    running: all.jobs,
    queued,
    freeUsed: shown(free.amounts),
    freeRunning: free.jobs,
  };
}

export function* listEnvironments(state: State, { cursor }: PageQuery): Generator<Listed<EnvironmentStatus>> {
  for (const environment of state.definitions.sort((a, b) => compareText(a.id, b.id))) {
    if (environment.id > cursor) yield [environment.id, statusOf(state, environment)];
  }
}
