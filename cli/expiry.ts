import { InvalidArgumentError } from 'commander';
import { parseDurationMs, parseTimeMs } from '../libs/model/index.js';

/** Parses `90d`, `2027-06-30` or `never` into a time, which for `never` is Infinity. */
export function expiry(text: string): number {
  if (text === 'never') return Infinity;
  const problem = new InvalidArgumentError('It must be a duration such as 90d, a date such as 2027-06-30, or never');
  // A bare number would be seconds, where its writer may well mean days or a year.
  if (/^\d+$/.test(text)) throw problem;
  try {
    return /^\d{4}-\d\d-/.test(text) ? parseTimeMs(text, Date.now()) : Date.now() + parseDurationMs(text);
  } catch {
    throw problem;
  }
}
