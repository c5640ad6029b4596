import { stringify } from 'csv-stringify/sync';
import type { UsageView } from '../../libs/model/index.js';

export function usageCsv({ since, until, rows }: UsageView): string {
  const groups = Object.keys(rows[0]?.group ?? {});
  const resources = [...new Set(rows.flatMap(({ hours }) => Object.keys(hours)))].sort();
  const header = [...groups, 'start', ...resources.map((id) => `${id}_hours`), 'cost', 'until'];
  const lines = rows.map(({ group, start, hours, cost }) => [
    ...groups.map((name) => group[name]),
    start ?? since,
    ...resources.map((id) => hours[id] ?? 0),
    cost,
    until,
  ]);
  return stringify([header, ...lines], { escape_formulas: true });
}
