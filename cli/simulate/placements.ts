import { stringify } from 'csv-stringify/sync';
import { nameOf } from './report.js';
import type { Outcome } from './simulation.js';

export function placementsCsv(outcomes: readonly Outcome[]): string {
  const rows = outcomes.flatMap(({ task, member }) =>
    member ? [[nameOf(task), member.nodeName, member.gpus.map(({ index }) => index).join('|')]] : [],
  );
  // A spreadsheet would run a name that starts like a formula, and in some locales split one at a semicolon.
  return stringify([['name', 'node', 'gpus'], ...rows], { escape_formulas: true, quoted_match: /;/ });
}
