// Which GPUs of a node can take a claim, and what the claim books on each.
import { formatBytes, type GpuRequest, MILLI, plural } from '../../model/index.js';
import type { Vacancy } from '../state/vacancy.js';
import type { Match } from './filters.js';
import type { Miss } from './miss.js';
import type { GpuAsk, GpuPick, Part } from './part.js';

export type Slice = Pick<GpuAsk, 'vramBytes' | 'shareMilli' | 'minShareMilli'>;

const isWhole = ({ vramBytes, shareMilli }: Pick<GpuRequest, 'vramBytes' | 'shareMilli'>): boolean =>
  vramBytes === 0 && shareMilli === 0;

/** What `slice` would book on one GPU, or else why it cannot. */
export function claimGpu(part: Part, vacancy: Vacancy, match: Match, position: number, slice: Slice): GpuPick | string {
  const { hardware } = vacancy;
  const gpu = hardware.gpus[position]!;
  const free = vacancy.gpus[position]!;
  const { id, memoryBytes } = gpu;
  const ruledOut = match.unsuitable[position] || free.blocked;
  if (ruledOut) return ruledOut;
  const { min = 0, max = MILLI } = hardware.hasBounds || part.terms.hasBounds ? part.terms.bounds(id, gpu.bounds) : {};
  const leastMilli = Math.max(slice.shareMilli, slice.minShareMilli, min);

  if (isWhole(slice) || leastMilli >= MILLI) {
    if (max < MILLI) return 'limited to slices';
    if (slice.vramBytes > hardware.budgetBytes(gpu)) return 'too small';
    if (!free.whole) return free.idle ? 'in use outside Berth' : 'held';
    return { position, id, shareMilli: MILLI, vramBytes: hardware.budgetBytes(gpu), whole: true, byBytes: false };
  }

  if (!gpu.slicing) return 'not sliceable';
  if (slice.vramBytes > 0 && memoryBytes === 0) return 'of unknown memory';
  const shareBytes = Math.floor((memoryBytes * leastMilli) / MILLI);
  const byBytes = slice.vramBytes > shareBytes;
  const vramBytes = byBytes ? slice.vramBytes : shareBytes;
  const shareMilli = byBytes ? Math.ceil((vramBytes * MILLI) / memoryBytes) : leastMilli;
  if (vramBytes > hardware.budgetBytes(gpu)) return 'too small';
  if (shareMilli > max) return 'limited to smaller slices';
  if (memoryBytes ? vramBytes > free.freeBytes : shareMilli > free.freeMilli) {
    return free.foreignBytes > 0 && vramBytes <= free.freeBytes + free.foreignBytes
      ? 'in use outside Berth'
      : 'too full';
  }
  return { position, id, shareMilli, vramBytes, whole: false, byBytes };
}

function describeAsk({ count, vramBytes, shareMilli, models, linked }: GpuAsk): string {
  const kind = [linked && count > 1 && 'linked', models.join(' or '), 'GPU'].filter(Boolean).join(' ');
  if (vramBytes) return `${plural(count, kind)} with ${formatBytes(vramBytes)} free`;
  return shareMilli
    ? `${plural(count, kind)} with a share of ${shareMilli / MILLI} free`
    : plural(count, `free ${kind}`);
}

/** "2 held, 1 in use outside Berth (78 GiB)". */
export function describeUnusable(vacancy: Vacancy, claims: readonly (GpuPick | string)[]): string {
  const groups = new Map<string, number[]>();
  claims.forEach((why, position) => typeof why === 'string' && groups.set(why, [...(groups.get(why) ?? []), position]));
  const describe = ([why, positions]: [string, number[]]): string => {
    const most = (field: 'foreignBytes' | 'freeBytes'): string =>
      formatBytes(Math.max(...positions.map((position) => vacancy.gpus[position]?.[field] ?? 0)));
    const sized = vacancy.hardware.gpus[positions[0] ?? 0]?.memoryBytes;
    if (why === 'in use outside Berth') return `${positions.length} with up to ${most('foreignBytes')} ${why}`;
    if (sized && why.startsWith('too ')) return `${positions.length} with at most ${most('freeBytes')} free`;
    return `${positions.length} ${why}`;
  };
  return [...groups].map(describe).join(', ');
}

export function tooFewGpus(ask: GpuAsk, vacancy: Vacancy, claims: readonly (GpuPick | string)[], usable: number): Miss {
  const describe = (): string => {
    const apart = claims.filter((claim) => typeof claim !== 'string').length > usable ? ' in one NVLink group' : '';
    const others = describeUnusable(vacancy, claims);
    return `needs ${describeAsk(ask)}, has ${usable}${apart}${others && ` (${others})`}`;
  };
  return { reason: 'gpu', resource: 'gpu', needed: ask.count * MILLI, available: usable * MILLI, describe };
}

/** The picks of each NVLink group, smallest first. */
export function linkGroups(picks: readonly GpuPick[], { hardware }: Vacancy): GpuPick[][] {
  const groups = new Map<string, GpuPick[]>();
  for (const pick of picks) {
    const name = hardware.gpus[pick.position]?.linkGroup;
    if (name) groups.set(name, [...(groups.get(name) ?? []), pick]);
  }
  return [...groups.values()].sort((a, b) => a.length - b.length);
}

/** Narrows the choice: several GPUs go in the tightest group that has enough, and one avoids breaking a free group. */
export function preferLinks(picks: GpuPick[], count: number, vacancy: Vacancy): GpuPick[] {
  const { hardware, gpus } = vacancy;
  if (!hardware.hasLinks) return picks;
  if (count > 1) return linkGroups(picks, vacancy).find((group) => group.length >= count) ?? picks;
  const breaksGroup = ({ position }: GpuPick): boolean => {
    const name = hardware.gpus[position]?.linkGroup;
    return name !== '' && hardware.gpus.every((gpu, other) => gpu.linkGroup !== name || gpus[other]?.whole);
  };
  const harmless = picks.filter((pick) => !breaksGroup(pick));
  return harmless.length > 0 ? harmless : picks;
}

export function areLinked(picks: readonly GpuPick[], { hardware }: Vacancy): boolean {
  const name = hardware.gpus[picks[0]?.position ?? 0]?.linkGroup;
  return (
    picks.length < 2 || (name !== '' && picks.every(({ position }) => hardware.gpus[position]?.linkGroup === name))
  );
}
