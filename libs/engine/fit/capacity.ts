// The second gate: whether a node's pool has room, whichever environments hold the rest.
import { type Amounts, hasLabels, MILLI, plural } from '../../model/index.js';
import type { Vacancy } from '../state/vacancy.js';
import { type Miss, miss, shortOf } from './miss.js';
import type { Part } from './part.js';

const REASONS: Record<string, string> = { cpu: 'cpu', ram: 'memory', disk: 'disk', ports: 'ports' };

export const SYNCING = 'syncing';

/** The rules that do not depend on which devices are chosen. */
export function checkNode(part: Part, vacancy: Vacancy, labels: Record<string, string>, misses: Miss[]): void {
  const { closed, freeSlots, count, models, hardware } = vacancy;
  if (closed === SYNCING) misses.push(miss(SYNCING, () => 'its agent has not yet said what it holds'));
  else if (closed) misses.push(miss('worker_unavailable', () => `is ${closed}`));
  for (const wanted of part.labels) {
    if (hasLabels(labels, wanted)) continue;
    const lacking = Object.entries(wanted).filter(([key, value]) => labels[key] !== value);
    const whose = wanted === part.terms.environment.nodeLabels ? ` of environment ${part.terms.environment.id}` : '';
    misses.push(miss('label', () => `lacks the label ${lacking.map((pair) => pair.join('=')).join(', ')}${whose}`));
  }
  if (part.sameLabel && !Object.hasOwn(labels, part.sameLabel)) {
    misses.push(miss('label', () => `has no label ${part.sameLabel}`));
  }
  if (freeSlots <= 0) misses.push(miss('slots', () => `has no free slot, with ${plural(count, 'reservation')}`));
  const replicas = part.model ? models.filter((name) => name === part.model?.name).length : 0;
  if (replicas >= hardware.spec.maxReplicasPerModel) {
    misses.push(miss('replicas', () => `already has ${plural(replicas, 'replica')} of this model, which is its limit`));
  }
}

/** `unifiedBytes` is VRAM that comes out of RAM too. */
export function checkAmounts(
  amounts: Amounts,
  unifiedBytes: number,
  part: Part,
  vacancy: Vacancy,
  misses: Miss[],
): void {
  const { free, hardware, ports } = vacancy;
  for (const id in amounts) {
    const needed = (amounts[id] ?? 0) + (id === 'ram' ? unifiedBytes : 0);
    // A node that does not report its disk stays eligible.
    const available = free[id] ?? (id === 'disk' ? Infinity : 0);
    const resource = hardware.resources.get(id);
    if (needed <= available || (resource?.shareable && resource.discrete)) continue;
    const why = id === 'ports' ? ` (${ports.held} held, ${ports.cooling} cooling, ${ports.outside} outside)` : '';
    misses.push(shortOf(REASONS[id] ?? 'resource', id, needed, available, ` free${why}`));
  }
  const pinnedMilli = part.pinCores ? Math.ceil((amounts.cpu ?? 0) / MILLI) * MILLI : 0;
  if (pinnedMilli > vacancy.freeCores * MILLI) {
    misses.push(shortOf('cores', 'cpu', pinnedMilli, vacancy.freeCores * MILLI, ' cores free to pin'));
  }
}
