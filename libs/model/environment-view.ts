import { type Amounts, isBytes, MIB, presentAmounts, scaleOf } from './amounts.js';
import type { Environment, ResourceReference, Tier } from './environment.js';
import { formatDuration, type Quantity } from './units.js';

export interface RangeDefinition {
  id: string;
  min?: Quantity;
  max?: Quantity;
}

export interface ReferenceDefinition extends RangeDefinition {
  total?: Quantity;
  guaranteed?: Quantity;
  constraints?: RangeDefinition[];
}

export interface TierDefinition {
  resources?: ReferenceDefinition[];
  maxJobs?: number;
  minJobDuration?: string;
  maxJobDuration?: string;
  access?: string[];
  closed?: boolean;
}

/** An environment in the form that `apply` reads, without the fields that have their defaults. */
export interface EnvironmentDefinition extends TierDefinition {
  id: string;
  description?: string;
  nodes?: { labels?: Record<string, string>; names?: string[] };
  weight?: number;
  maxPriority?: number;
  perPrincipal?: { maxJobs?: number; resources?: Record<string, Quantity> };
  prices?: Record<string, number>;
  free?: TierDefinition;
}

export interface EnvironmentStatus {
  environment: Environment;
  capacity: Amounts;
  unbooked: Amounts;
  used: Amounts;
  running: number;
  queued: number;
  freeUsed: Amounts;
  freeRunning: number;
}

/** Cores, bytes and devices. */
export interface ResourceUseView {
  /** Its ceiling, or what its nodes have when there is none. */
  total: number;
  /** Whether `total` is a ceiling of the environment's. */
  limited: boolean;
  guaranteed?: number;
  inUse: number;
  /** What passes both gates now. */
  available: number;
  overBy?: number;
}

export interface EnvironmentView {
  id: string;
  running: number;
  queued: number;
  resources: Record<string, ResourceUseView>;
  free?: { running: number; maxJobs?: number; resources: Record<string, ResourceUseView> };
  definition: EnvironmentDefinition;
}

const filled = (value: object): boolean => Object.keys(value).length > 0;

/** A small number of bytes needs its unit, to be read back. */
const written = (id: string, amount: number): Quantity =>
  isBytes(id) && amount > 0 && amount < MIB ? `${amount}B` : amount / scaleOf(id);

function writeAmounts(id: string, amounts: Record<string, number | undefined>): Record<string, Quantity> {
  return Object.fromEntries(
    Object.entries(amounts).flatMap(([key, amount]) => (amount === undefined ? [] : [[key, written(id, amount)]])),
  );
}

function presentReference({ id, total, guaranteed, bounds }: ResourceReference): ReferenceDefinition {
  const constraints = bounds.constraints?.items.map(({ id, ...range }) => ({ id, ...writeAmounts(id, range) }));
  const amounts = writeAmounts(id, { total, guaranteed, min: bounds.min, max: bounds.max });
  return { id, ...amounts, ...(constraints && { constraints }) };
}

function presentTier({ resources, maxJobs, minJobDurationMs, maxJobDurationMs, access, closed }: Tier): TierDefinition {
  return {
    ...(filled(resources) && { resources: resources.map(presentReference) }),
    ...(maxJobs !== undefined && { maxJobs }),
    ...(minJobDurationMs > 0 && { minJobDuration: formatDuration(minJobDurationMs) }),
    ...(maxJobDurationMs > 0 && { maxJobDuration: formatDuration(maxJobDurationMs) }),
    ...(filled(access) && { access }),
    ...(closed && { closed }),
  };
}

export function presentDefinition(environment: Environment): EnvironmentDefinition {
  const { id, description, nodeLabels, nodeNames, weight, maxPriority, perPrincipal, prices, free } = environment;
  const nodes = { ...(filled(nodeLabels) && { labels: nodeLabels }), ...(filled(nodeNames) && { names: nodeNames }) };
  const definition: EnvironmentDefinition = {
    id,
    ...(description && { description }),
    ...(filled(nodes) && { nodes }),
    ...presentTier(environment.rules),
    ...(weight !== 1 && { weight }),
    ...(maxPriority !== 0 && { maxPriority }),
    ...(filled(prices) && { prices }),
    ...(free && { free: { ...presentTier(free), ...(filled(environment.rules.access) && { access: free.access }) } }),
  };
  if (perPrincipal) {
    const { amounts, ...jobs } = perPrincipal;
    const resources = Object.entries(amounts).map(([id, amount]) => [id, written(id, amount)] as const);
    definition.perPrincipal = { ...jobs, ...(filled(resources) && { resources: Object.fromEntries(resources) }) };
  }
  return definition;
}

function presentUse(tier: Tier, capacity: Amounts, open: Amounts, used: Amounts): Record<string, ResourceUseView> {
  const inUse = presentAmounts(used);
  const entries = Object.keys({ ...capacity, ...used }).map((id) => {
    const { total, guaranteed } = tier.resources.find((reference) => reference.id === id) ?? {};
    const scale = scaleOf(id);
    const headroom = (total ?? Infinity) - (used[id] ?? 0);
    const view: ResourceUseView = {
      total: (total ?? capacity[id] ?? 0) / scale,
      limited: total !== undefined,
      ...(guaranteed !== undefined && { guaranteed: guaranteed / scale }),
      inUse: inUse[id] ?? 0,
      available: Math.max(0, Math.min(headroom, open[id] ?? 0)) / scale,
      ...(headroom < 0 && { overBy: -headroom / scale }),
    };
    return [id, view] as const;
  });
  return Object.fromEntries(entries);
}

export function presentEnvironment(status: EnvironmentStatus): EnvironmentView {
  const { environment, capacity, unbooked, running, queued } = status;
  const { id, rules, free } = environment;
  const resources = presentUse(rules, capacity, unbooked, status.used);
  const view: EnvironmentView = { id, running, queued, resources, definition: presentDefinition(environment) };
  if (free) {
    const listed = (of: (id: string) => number): Amounts =>
      Object.fromEntries(free.resources.map(({ id }) => [id, of(id)]));
    const total = listed((id) => Math.round((resources[id]?.total ?? 0) * scaleOf(id)));
    const open = listed((id) => Math.round((resources[id]?.available ?? 0) * scaleOf(id)));
    view.free = {
      running: status.freeRunning,
      ...(free.maxJobs !== undefined && { maxJobs: free.maxJobs }),
      resources: presentUse(free, total, open, status.freeUsed),
    };
  }
  return view;
}
