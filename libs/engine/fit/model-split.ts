// Spreads a model's units over the GPUs of one node.
import { formatBytes } from '../../model/index.js';
import type { Vacancy } from '../state/vacancy.js';
import type { Match } from './filters.js';
import { claimGpu, describeUnusable, linkGroups } from './gpus.js';
import type { Miss } from './miss.js';
import type { GpuPick, ModelAsk, Part } from './part.js';

export const bytesOf = ({ vramBytes, units }: ModelAsk, count: number): number =>
  Math.ceil((vramBytes * count) / units);

/** Shares `total` out in proportion to `capacities`, with at least one each and none above its capacity. */
export function apportion(total: number, capacities: readonly number[]): number[] {
  let left = total;
  let room = capacities.reduce((sum, capacity) => sum + capacity, 0);
  return capacities.map((capacity, index) => {
    const fair = Math.ceil((left * capacity) / room);
    const share = Math.max(1, Math.min(fair, left - (capacities.length - index - 1)));
    left -= share;
    room -= capacity;
    return share;
  });
}

/** The shortest start of `items`, which are largest first, whose sizes reach `needed`. */
export function fewest<T>(items: Iterable<T>, needed: number, sizeOf: (item: T) => number): T[] | undefined {
  const taken: T[] = [];
  let sum = 0;
  for (const item of items) {
    taken.push(item);
    if ((sum += sizeOf(item)) >= needed) return taken;
  }
  return undefined;
}

export interface ModelSplit {
  gpus: GpuPick[];
  units: number;
}

export function splitModel(part: Part, model: ModelAsk, vacancy: Vacancy, match: Match): ModelSplit | Miss {
  const claim = (position: number, units: number): GpuPick | string => {
    // A device that cannot be sliced is taken whole.
    const minShareMilli = vacancy.hardware.gpus[position]?.slicing ? 0 : 1000;
    return claimGpu(part, vacancy, match, position, { vramBytes: bytesOf(model, units), shareMilli: 0, minShareMilli });
  };
  const capacityOf = ({ position }: GpuPick): number =>
    Math.floor(((vacancy.gpus[position]?.freeBytes ?? 0) * model.units) / model.vramBytes);

  const claims = vacancy.gpus.map((_, position) => claim(position, 1));
  const usable = claims.filter((pick) => typeof pick !== 'string').sort((a, b) => capacityOf(b) - capacityOf(a));
  const capacity = usable.reduce((sum, pick) => sum + capacityOf(pick), 0);
  const least = model.inRam === 'rest' ? 0 : 1;
  const units = model.onGpus === 'most' ? Math.max(least, Math.min(model.units, capacity)) : model.onGpus;
  if (units === 0) return { gpus: [], units };

  let chosen = fewest(usable, units, capacityOf) ?? [];
  if (chosen.length === 1) {
    const tightestFirst = usable.filter((pick) => capacityOf(pick) >= units).reverse();
    const shareOf = ({ position }: GpuPick): number => {
      const pick = claim(position, units);
      return typeof pick === 'string' ? Number.MAX_SAFE_INTEGER : pick.shareMilli;
    };
    chosen = (part.leastShare ? tightestFirst.sort((a, b) => shareOf(a) - shareOf(b)) : tightestFirst).slice(0, 1);
  }
  const linked = linkGroups(usable, vacancy).map((group) => fewest(group, units, capacityOf));
  if (chosen.length > 1) chosen = linked.find((group) => group?.length === chosen.length) ?? chosen;
  chosen.sort((a, b) => a.position - b.position);
  const shares = apportion(units, chosen.map(capacityOf));
  const gpus = chosen.map(({ position }, index) => claim(position, shares[index] ?? 0));
  if (gpus.length > 0 && gpus.every((pick) => typeof pick !== 'string')) return { gpus, units };

  const [needed, available] = [bytesOf(model, units), bytesOf(model, capacity)];
  const describe = (): string => {
    const others = describeUnusable(vacancy, gpus.length > 0 ? gpus : claims);
    return `needs ${formatBytes(needed)} of GPU memory, has room for ${formatBytes(available)}${others && ` (${others})`}`;
  };
  return { reason: 'gpu', resource: 'vram', needed, available, describe };
}
