// The first gate: an environment's ceilings across the cluster. A new kind of ceiling is a new entry in ceilingsOf.
import { type Amounts, BASE_RESOURCES, formatAmount, MILLI, plural, type Tier } from '../../model/index.js';
import { amountOf, type Miss } from '../fit/miss.js';
import type { Account, Charge } from '../state/account.js';
import type { Demand } from './demand.js';

interface Ceiling {
  /** Starts the name of its reasons. */
  prefix: string;
  owner: string;
  maxJobs?: number;
  totals: Amounts;
  account?: Account;
  covers: (charge: Charge) => boolean;
}

/** How the books are read: as they are, with other charges to come or to go, or as if nothing were running. */
export interface Outlook {
  others?: readonly Charge[];
  empty?: boolean;
}

const totalsOf = ({ resources }: Tier): Amounts =>
  Object.fromEntries(resources.flatMap(({ id, total }) => (total === undefined ? [] : [[id, total]])));

function ceilingsOf({ environment, terms, principal, request }: Demand): Ceiling[] {
  const { rules, free, perPrincipal, id } = terms.environment;
  const ceilings: Ceiling[] = [];
  const owner = `environment ${id}`;
  if (rules.maxJobs !== undefined || rules.resources.length > 0) {
    const { maxJobs } = rules;
    ceilings.push({
      prefix: '',
      owner,
      maxJobs,
      totals: totalsOf(rules),
      account: environment.all,
      covers: () => true,
    });
  }
  if (free && request.free) {
    const limits = { maxJobs: free.maxJobs, totals: totalsOf(free) };
    ceilings.push({
      prefix: 'free_',
      owner: terms.name,
      ...limits,
      account: environment.free,
      covers: (other) => other.free,
    });
  }
  if (perPrincipal) {
    ceilings.push({
      prefix: 'principal_',
      owner: `principal ${principal} in ${owner}`,
      maxJobs: perPrincipal.maxJobs,
      totals: perPrincipal.amounts,
      account: environment.principals.get(principal),
      covers: (other) => other.principal === principal,
    });
  }
  return ceilings;
}

/** A slice in bytes counts at least as it would on the fleet's largest GPU. That spares a spent quota a search. */
function leastSliceMilli({ part: { gpu }, fleet, request }: Demand): number {
  if (!gpu?.vramBytes || gpu.vramBytes > fleet.largestGpuBytes) return 0;
  return request.members * gpu.count * Math.ceil((gpu.vramBytes * MILLI) / fleet.largestGpuBytes);
}

/** The first ceiling that `charge` would break. */
export function checkGates(
  demand: Demand,
  charge: Charge,
  { others = [], empty = false }: Outlook = {},
): Miss | undefined {
  for (const { prefix, owner, maxJobs, totals, account, covers } of ceilingsOf(demand)) {
    const counted = empty
      ? []
      : [...(account ? [account] : []), ...[...demand.environment.promised, ...others].filter(covers)];
    const jobs = counted.reduce((sum, other) => sum + other.jobs, 0);
    if (maxJobs !== undefined && jobs + charge.jobs > maxJobs) {
      const describe = (): string =>
        `${owner} may run ${plural(maxJobs, 'job')} (maxJobs)${empty ? '' : ` and has ${jobs}`}`;
      return { reason: `${prefix}max_jobs`, needed: 1, available: Math.max(0, maxJobs - jobs), describe };
    }
    for (const resource in totals) {
      const least = resource === 'gpu' && charge === demand.least ? leastSliceMilli(demand) : 0;
      const needed = Math.max(least, charge.amounts[resource] ?? 0);
      const total = totals[resource] ?? 0;
      const available = Math.max(0, total - counted.reduce((sum, other) => sum + (other.amounts[resource] ?? 0), 0));
      if (needed <= available) continue;
      const describe = (): string => {
        const [left, all] = [available, total].map((amount) => formatAmount(resource, amount));
        const limit = empty ? `the total of ${owner} is ${all}` : `${owner} has ${left} left of its total of ${all}`;
        return `it needs ${amountOf(resource, needed)}, and ${limit}`;
      };
      return { reason: `${prefix}total`, resource, needed, available, describe };
    }
  }
  return undefined;
}

/** Whether `id` may be a device that the request could get, but need not. */
export const canPassOver = ({ least }: Demand, id: string): boolean =>
  !(id in least.amounts) && id !== 'gpu' && !BASE_RESOURCES.includes(id);

/** The devices, among those with a ceiling of their own, that a request for "any" must pass over. */
export function exhaustedDevices(demand: Demand, outlook: Outlook): string[] {
  const { part, terms, least } = demand;
  const { rules, free, perPrincipal } = terms.environment;
  if (rules.resources.length === 0 && !free && !perPrincipal) return [];
  const { cpu: _cpu, ram: _ram, disk: _disk, ports: _ports, gpu = 0, ...declared } = least.amounts;
  if (gpu === 0 && !demand.request.model && Object.keys(declared).length === 0) return [];
  const each = part.gpu ? Math.ceil(gpu / part.gpu.count / demand.request.members) : 1;
  const limited = ceilingsOf(demand).flatMap(({ totals }) => Object.keys(totals));
  const ids = new Set(limited.filter((id) => canPassOver(demand, id)));
  return [...ids].filter(
    (id) => checkGates(demand, { ...least, jobs: 0, amounts: { [id]: each } }, outlook)?.resource === id,
  );
}
