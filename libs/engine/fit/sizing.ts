// Turns what was asked into what is booked on one node: ids for types, and amounts raised by `min` and constraints.
import { type Amounts, BASE_RESOURCES, type Bounds, formatAmount, MILLI, unitOf } from '../../model/index.js';
import type { Vacancy } from '../state/vacancy.js';
import { amountOf, type Miss, miss } from './miss.js';
import type { GpuPick, Part } from './part.js';

/** A chain of constraints settles in as many rounds as it is long. One that goes on is a loop that cannot be met. */
const ROUNDS = 20;

interface Limit {
  min: number;
  max: number;
  source: string;
}

/** Sets a declared resource, named by id or by type, to at least `amount` in all. */
function takeAtLeast(
  amounts: Amounts,
  name: string,
  amount: number,
  part: Part,
  vacancy: Vacancy,
  misses: Miss[],
): void {
  const { resources } = vacancy.hardware;
  if (BASE_RESOURCES.includes(name)) return void (amounts[name] = Math.max(amounts[name] ?? 0, Math.ceil(amount)));
  const exact = resources.get(name);
  const alike = exact ? [exact] : [...resources.values()].filter(({ type }) => type === name);
  const allowed = alike.filter(({ id, type }) => part.terms.allows(id, type));
  if (allowed.length === 0) {
    return void misses.push(
      miss('resource', () => (alike.length ? `${name} is not listed in ${part.terms.name}` : `has no ${name}`)),
    );
  }
  const usable = allowed.filter(({ id }) => allowed.length === 1 || !part.exhausted.includes(id));
  let left = amount - allowed.reduce((sum, { id }) => sum + (amounts[id] ?? 0), 0);
  (usable.length > 0 ? usable : allowed).forEach(({ id, discrete, shareable }, index, all) => {
    // The last one takes what is left, so that the pool's check reports the shortage.
    const room = shareable || index === all.length - 1 ? Infinity : (vacancy.free[id] ?? 0) - (amounts[id] ?? 0);
    const taken = Math.min(discrete ? Math.ceil(left / MILLI) * MILLI : Math.ceil(left), room);
    if (taken <= 0) return;
    amounts[id] = (amounts[id] ?? 0) + taken;
    left -= taken;
  });
}

function takenOf(name: string, amounts: Amounts, gpus: readonly GpuPick[], { hardware }: Vacancy): number {
  let sum = 0;
  for (const id in amounts) if (id === name || hardware.resources.get(id)?.type === name) sum += amounts[id] ?? 0;
  for (const { id, shareMilli } of gpus) if (name === 'gpu' || name === id) sum += shareMilli;
  return sum;
}

/** Constraints add up over the devices of one type. Those of different types must each hold. */
function constraintLimits(
  amounts: Amounts,
  gpus: readonly GpuPick[],
  part: Part,
  { hardware }: Vacancy,
): Map<string, Limit[]> {
  const taken: { id: string; type: string; units: number; pool?: Bounds }[] = [];
  for (const { id, shareMilli, position } of gpus) {
    taken.push({ id, type: 'gpu', units: shareMilli / MILLI, pool: hardware.gpus[position]?.bounds });
  }
  for (const [id, amount] of Object.entries(amounts)) {
    const resource = hardware.resources.get(id);
    taken.push({ id, type: resource?.type ?? id, units: amount / unitOf(id), pool: resource?.bounds });
  }
  const limits = new Map<string, Limit[]>();
  for (const source of new Set(taken.map(({ type }) => type))) {
    const devices = taken
      .filter(({ type }) => type === source)
      .map(({ id, units, pool }) => ({ units, items: part.terms.constraints(id, source, pool)?.items ?? [] }));
    for (const target of new Set(devices.flatMap(({ items }) => items.map(({ id }) => id)))) {
      const limit = { min: 0, max: 0, source };
      for (const { units, items } of devices) {
        const { min = 0, max = Infinity } = items.find(({ id }) => id === target) ?? {};
        limit.min += min * units;
        limit.max += max * units;
      }
      limits.set(target, [...(limits.get(target) ?? []), { ...limit, min: Math.ceil(limit.min - 1e-3) }]);
    }
  }
  return limits;
}

function raiseToMinimums(amounts: Amounts, part: Part, vacancy: Vacancy, misses: Miss[]): void {
  const resources = [...vacancy.hardware.resources.values()];
  for (const resource of resources) {
    const { id, type, discrete } = resource;
    if (!part.terms.allows(id, type)) continue;
    for (const name of new Set([id, type])) {
      const { min } = part.terms.bounds(name, name === id ? resource.bounds : undefined);
      const asked = takenOf(name, amounts, [], vacancy) > 0;
      if (min && (asked || !discrete)) takeAtLeast(amounts, name, min, part, vacancy, misses);
    }
  }
}

function applyConstraints(
  amounts: Amounts,
  gpus: readonly GpuPick[],
  part: Part,
  vacancy: Vacancy,
  misses: Miss[],
): void {
  const isGpu = (name: string): boolean => name === 'gpu' || vacancy.hardware.gpus.some(({ id }) => id === name);
  const taken = (name: string): number => takenOf(name, amounts, gpus, vacancy);
  let limits = new Map<string, Limit[]>();
  for (let round = 0, settled = false; !settled && round < ROUNDS && misses.length === 0; round++) {
    settled = true;
    limits = constraintLimits(amounts, gpus, part, vacancy);
    for (const [target, all] of limits) {
      const min = Math.max(...all.map((limit) => limit.min));
      if (taken(target) >= min || isGpu(target) || !Number.isSafeInteger(min)) continue;
      takeAtLeast(amounts, target, min, part, vacancy, misses);
      settled = false;
    }
  }
  if (misses.length > 0) return;
  for (const [resource, all] of constraintLimits(amounts, gpus, part, vacancy)) {
    const needed = taken(resource);
    for (const { min, max, source } of all) {
      if (needed >= min && needed <= max + 1e-3) continue;
      const [bound, available] = needed < min ? ['at least', min] : ['at most', Math.floor(max)];
      const describe = (): string =>
        `the ${source} taken goes with ${bound} ${amountOf(resource, available)}, not ${formatAmount(resource, needed)}`;
      misses.push({ reason: 'constraint', resource, needed, available, describe });
    }
  }
}

function checkMaximums(amounts: Amounts, gpus: readonly GpuPick[], part: Part, vacancy: Vacancy, misses: Miss[]): void {
  const { terms } = part;
  const { resources } = vacancy.hardware;
  const names = new Set(Object.keys(amounts).flatMap((id) => [id, resources.get(id)?.type ?? id]));
  for (const resource of names.add('gpu')) {
    const needed = takenOf(resource, amounts, gpus, vacancy);
    const { max: available = Infinity } = terms.bounds(resource, resources.get(resource)?.bounds);
    const describe = (): string =>
      `needs ${amountOf(resource, needed)}, and the max is ${formatAmount(resource, available)}`;
    if (needed > available) misses.push({ reason: 'max', resource, needed, available, describe });
    if (BASE_RESOURCES.includes(resource) && !terms.allows(resource)) {
      misses.push(miss('resource', () => `needs ${resource}, which is not listed in ${terms.name}`));
    }
  }
}

/** The amounts, but for GPUs, that go with `asked` and these GPUs. Whatever rule that breaks is added to `misses`. */
export function sizeAmounts(
  asked: Amounts,
  gpus: readonly GpuPick[],
  part: Part,
  vacancy: Vacancy,
  misses: Miss[],
): Amounts {
  const amounts: Amounts = {};
  // Ids go first, so that a type counts them and does not take them twice.
  const isId = (name: string): number => Number(vacancy.hardware.resources.has(name));
  for (const name of Object.keys(asked).sort((a, b) => isId(b) - isId(a))) {
    takeAtLeast(amounts, name, asked[name] ?? 0, part, vacancy, misses);
  }
  raiseToMinimums(amounts, part, vacancy, misses);
  applyConstraints(amounts, gpus, part, vacancy, misses);
  checkMaximums(amounts, gpus, part, vacancy, misses);
  return amounts;
}
