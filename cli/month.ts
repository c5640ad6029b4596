import { InvalidArgumentError } from 'commander';

/** Parses `2027-01` into the interval of that month, in UTC. */
export function monthSpan(text: string): { since: string; until: string } {
  const [, year, month] = /^(\d{4})-(0?[1-9]|1[0-2])$/.exec(text.trim()) ?? [];
  if (!year) throw new InvalidArgumentError('It must be a month such as 2027-01');
  const startOf = (monthIndex: number): string => new Date(Date.UTC(Number(year), monthIndex)).toISOString();
  return { since: startOf(Number(month) - 1), until: startOf(Number(month)) };
}
