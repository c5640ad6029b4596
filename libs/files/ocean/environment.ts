import type { EnvironmentDefinition, TierDefinition } from '../../model/environment-view.js';
import { formatDuration } from '../../model/units.js';
import { didYouMean, InvalidField, nearestWord } from '../../model/validate.js';
import { isMapping } from '../yaml.js';
import { convertLimits } from './pool.js';
import type { Remarks } from './remarks.js';
import * as ocean from './schema.js';

const DETECTED = ['cpu', 'ram', 'disk'];
const DEFAULT_MIN_SECONDS = 60;
const DEFAULT_MAX_SECONDS = 3600;
const DEFAULT_FREE_JOBS = 3;
const MINUTES_PER_HOUR = 60;

export function convertEnvironment(
  written: ocean.Environment,
  pool: ocean.Resource[],
  remarks: Remarks,
): Omit<EnvironmentDefinition, 'id' | 'nodes'> {
  const { description, free, fees } = remarks.known(written, ocean.environment);
  const { resources = [], ...rules } = convertTier(written, pool, remarks);
  const disabled = isMapping(written.features) && written.features.computeJobs === false;
  if (disabled) remarks.at('features').warn('compute jobs are switched off, so the environment is closed');
  if (free) remarks.at('free').known(free, ocean.tier);
  if (free && rules.closed) remarks.at('free').warn('in Berth a closed environment closes its free tier too');
  return {
    description,
    // An environment that lists nothing may claim everything in Berth, and no device in Ocean.
    resources: resources.length > 0 ? resources : [{ id: 'cpu' }],
    ...rules,
    ...(disabled && { closed: true }),
    prices: convertFees(fees ?? {}, remarks.at('fees')),
    ...(free && {
      free: {
        ...(rules.access && { access: [] }),
        ...convertTier(free, pool, remarks.at('free')),
        maxJobs: free.maxJobs ?? DEFAULT_FREE_JOBS,
      },
    }),
  };
}

function convertTier(tier: ocean.Tier, pool: ocean.Resource[], remarks: Remarks): TierDefinition {
  const ids = [...DETECTED, ...pool.map(({ id }) => id)];
  const maxSeconds = tier.maxJobDuration ?? Math.max(DEFAULT_MAX_SECONDS, tier.minJobDuration ?? 0);
  const minSeconds = tier.minJobDuration ?? Math.min(DEFAULT_MIN_SECONDS, maxSeconds);
  const resources = tier.resources?.map((reference, index) => {
    const here = remarks.at('resources', index);
    if (!ids.includes(reference.id)) {
      throw new InvalidField(
        [...here.path, 'id'],
        `is not in the connection's resources${didYouMean(reference.id, ids)}`,
      );
    }
    warnIfOutOfReach(reference, tier, pool, here);
    return convertLimits(here.known(reference, ocean.reference), here);
  });
  return {
    resources,
    maxJobs: tier.maxJobs,
    minJobDuration: formatDuration(minSeconds * 1000),
    maxJobDuration: formatDuration(maxSeconds * 1000),
    ...convertAccess(tier, remarks),
  };
}

function warnIfOutOfReach(reference: ocean.Limits, tier: ocean.Tier, pool: ocean.Resource[], remarks: Remarks): void {
  for (const { id, min = 0 } of reference.constraints ??
    pool.find(({ id }) => id === reference.id)?.constraints ??
    []) {
    const max = tier.resources?.find((other) => other.id === id)?.max ?? Infinity;
    if (min > max)
      remarks.warn(`${reference.id} can never be granted here: it needs ${min} ${id}, and the max is ${max}`);
  }
}

/** Whatever cannot be carried over narrows who may enter, and never widens it. */
function convertAccess(tier: ocean.Tier, remarks: Remarks): Pick<TierDefinition, 'access' | 'closed'> {
  const here = remarks.at('access');
  const { addresses, ...others } = tier.access ?? {};
  for (const name of Object.keys(others)) here.at(name).drop('Berth admits principals by name only');
  if (addresses?.length) {
    here.at('addresses').warn('each address is now the name of a principal; give each a token of that name');
    return { access: [...new Set(addresses)] };
  }
  const misspelt = Object.entries(tier).filter(
    ([name]) => name !== 'access' && nearestWord(name, ['access', 'accessLists', 'addresses']),
  );
  if (![...Object.entries(others), ...misspelt].some(([, value]) => isFilled(value))) return {};
  here.warn('its restriction cannot be carried over, so it is closed; replace `closed` with a list in `access`');
  return { closed: true };
}

function isFilled(value: unknown): boolean {
  return typeof value === 'object' && value !== null ? Object.keys(value).length > 0 : Boolean(value);
}

function convertFees(
  fees: NonNullable<ocean.Environment['fees']>,
  remarks: Remarks,
): Record<string, number> | undefined {
  const [first, ...others] = Object.entries(fees).flatMap(([chain, tokens]) =>
    tokens.map((fee, index) => ({ chain, fee, here: remarks.at(chain, index) })),
  );
  if (!first) return void remarks.warn('there are none, so every request here is granted at no charge');
  const { chain, fee, here } = first;
  remarks.at(chain).drop(`Berth takes no payment on a chain; the prices of chain ${chain}'s first token are kept`);
  for (const other of others) other.here.drop('an environment has one list of prices');
  const prices = new Map<string, number>();
  here.known(fee, ocean.fee).prices.forEach((entry, index) => {
    const { id, price } = here.at('prices', index).known(entry, ocean.price);
    if (prices.has(id))
      throw new InvalidField([...here.path, 'prices', index, 'id'], `repeats an earlier entry: ${id}`);
    prices.set(id, Number((price * MINUTES_PER_HOUR).toPrecision(15)));
  });
  return Object.fromEntries(prices);
}
