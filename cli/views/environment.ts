import {
  type Applied,
  type EnvironmentChange,
  type EnvironmentDefinition,
  type EnvironmentView,
  type FieldChange,
  plural,
  type ResourceUseView,
} from '../../libs/model/index.js';
import { availableWidth } from '../fitting.js';
import { amount, indented, listing, pairs, paragraphs, prose } from '../layout.js';
import { safe } from '../output.js';

export function renderEnvironments(environments: EnvironmentView[]): string {
  return paragraphs(...environments.map(renderEnvironment)) || 'No environments. `berth apply -f FILE` creates them.';
}

type Use = [label: string, id: string, use: ResourceUseView];

export function renderEnvironment({ id, running, queued, resources, free, definition }: EnvironmentView): string {
  const { description, maxJobs, closed, prices } = definition;
  const runningOf = (count: number, most?: number): string =>
    `${count}${most === undefined ? '' : ` of ${most}`} running`;
  const summary = [
    `${runningOf(running, maxJobs)}, ${queued} queued`,
    free && `free tier ${runningOf(free.running, free.maxJobs)}`,
    closed && 'closed',
    prices && `per hour ${pairs(prices)}`,
  ];
  const uses = [
    ...Object.entries(resources).map(([resource, use]): Use => [resource, resource, use]),
    ...Object.entries(free?.resources ?? {}).map(([resource, use]): Use => [`${resource} (free)`, resource, use]),
  ];
  const title = `${id}${description ? ` (${description})` : ''}: ${summary.filter(Boolean).join('; ')}`;
  const lines = [renderUses(uses), ...describePolicies(definition)];
  return `${prose(safe(title))}\n${indented(lines.join('\n'))}`;
}

const IDLE_ACTIONS = { warn: 'warned', evict: 'warned, and then evicted for a waiter', end: 'warned, and then ended' };
const OVERUSE_ACTIONS = { warn: 'warned', end: 'ended' };

function describePolicies({ idle, overuse, maxAdvance }: EnvironmentDefinition): string[] {
  const policies = [
    maxAdvance && `maxAdvance: a start may be at most ${maxAdvance} ahead.`,
    idle && `idle: a holder whose GPUs stay below ${idle.below} for ${idle.after} is ${IDLE_ACTIONS[idle.action]}.`,
    overuse &&
      `overuse: a slice that is more than ${overuse.margin} over its VRAM for ${overuse.after} is ${OVERUSE_ACTIONS[overuse.action]}.`,
  ];
  return policies.filter((policy) => policy !== undefined);
}

function renderUses(uses: Use[]): string {
  if (uses.length === 0) return 'It has no nodes.';
  return listing(
    uses,
    {
      RESOURCE: ([label]) => label,
      TOTAL: ([, id, { total, limited }]) => amount(id, total) + (limited ? ' (limit)' : ''),
      'IN USE': ([, id, { inUse, overBy }]) => amount(id, inUse) + (overBy ? ` (over by ${amount(id, overBy)})` : ''),
      AVAILABLE: ([, id, { available }]) => amount(id, available),
      GUARANTEED: ([, id, { guaranteed }]) => (guaranteed === undefined ? undefined : amount(id, guaranteed)),
    },
    { width: availableWidth() - 2 },
  );
}

const MARKS: Record<EnvironmentChange['action'], string> = { created: '+', changed: '~', unchanged: '=', removed: '-' };

export function renderApplied({ changes, dryRun }: Applied): string {
  const lines = changes.flatMap(({ id, action, fields }) => [
    `${MARKS[action]} ${id} ${action}`,
    ...fields.map((field) => `    ${renderField(field)}`),
  ]);
  const touched = plural(changes.filter(({ action }) => action !== 'unchanged').length, 'environment');
  return paragraphs(lines.map(safe).join('\n'), dryRun && `A dry run: ${touched} would change. Nothing was applied.`);
}

function renderField({ path, before, after }: FieldChange): string {
  if (before === undefined) return `+ ${path}: ${after}`;
  return after === undefined ? `- ${path}: ${before}` : `~ ${path}: ${before} -> ${after}`;
}
