import { formatAmount, type Mismatch } from '../../model/index.js';

/** One reason why a request does not fit. Most are only counted, so the text is made when it is needed. */
export interface Miss {
  reason: string;
  resource?: string;
  needed?: number;
  available?: number;
  describe: () => string;
}

export const miss = (reason: string, describe: () => string): Miss => ({ reason, describe });

export const amountOf = (id: string, amount: number): string => `${formatAmount(id, amount)} ${id}`;

export function shortOf(reason: string, resource: string, needed: number, has: number, suffix = ' free'): Miss {
  const available = Math.max(0, has);
  const describe = (): string =>
    `needs ${amountOf(resource, needed)}, has ${formatAmount(resource, available)}${suffix}`;
  return { reason, resource, needed, available, describe };
}

export function toMismatch({ reason, resource = '', needed, available, describe }: Miss, permanent: boolean): Mismatch {
  return { reason, message: describe(), resource, needed, available, permanent };
}

/** How far a node is from fitting: a miss counts for one, and more the larger the part that is missing. */
export function distance(misses: readonly Miss[]): number {
  const lacking = ({ needed, available = 0 }: Miss): number =>
    needed && needed > available ? 1 - available / needed : 1;
  return misses.reduce((sum, one) => sum + 1 + lacking(one), 0);
}
