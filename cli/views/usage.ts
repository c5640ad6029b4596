import { stringify } from 'csv-stringify/sync';
import { BASE_RESOURCES, isBytes } from '../../libs/model/amounts.js';
import type { UsageRowView, UsageView } from '../../libs/model/results.js';
import { amount, clock, decimal, table } from '../layout.js';
import { safe } from '../output.js';

/** With the values that it is grouped by as fields of their own. */
export const flatRows = ({ rows }: UsageView): object[] => rows.map(({ group, ...row }) => ({ ...group, ...row }));

function resourcesOf(rows: UsageRowView[]): string[] {
  const used = new Set(rows.flatMap(({ inUse, hours }) => Object.keys({ ...inUse, ...hours })));
  const always = ['cpu', 'ram', 'gpu'];
  return [...new Set([...always, ...BASE_RESOURCES.filter((id) => used.has(id)), ...[...used].sort()])];
}

export function renderUsage({ rows }: UsageView, by: string[]): string {
  if (rows.length === 0) return 'Nothing was used in this interval.';
  const ids = resourcesOf(rows);
  const stepped = rows.some(({ start }) => start);
  const now = stepped ? ['START'] : ['RUNNING', ...ids];
  const hours = ids.map((id) => `${id}${isBytes(id) ? ' GiB' : ''}-hours`);
  const cells = rows.map((row) => [
    ...by.map((name) => row.group[name]),
    ...(stepped ? [clock(row.start)] : [row.running, ...ids.map((id) => amount(id, row.inUse[id] ?? 0))]),
    ...ids.map((id) => decimal(row.hours[id] ?? 0)),
    decimal(row.cost, 4),
  ]);
  const headings = [...by, ...now, ...hours, 'cost'].map((heading) => heading.toUpperCase());
  return table(headings, cells);
}

export function usageCsv({ rows }: UsageView, by: string[]): string {
  const ids = resourcesOf(rows);
  const stepped = rows.some(({ start }) => start);
  const now = stepped ? ['start'] : ['running', ...ids.map((id) => `${id}${isBytes(id) ? '_bytes' : ''}_in_use`)];
  const hours = ids.map((id) => `${id}${isBytes(id) ? '_gib' : ''}_hours`);
  const records = rows.map((row) => [
    ...by.map((name) => asText(row.group[name] ?? '')),
    ...(stepped ? [row.start] : [row.running, ...ids.map((id) => row.inUse[id] ?? 0)]),
    ...ids.map((id) => row.hours[id] ?? 0),
    row.cost,
  ]);
  // Spreadsheets of some locales split at semicolons, which would start a new cell inside an unquoted one.
  return stringify([[...by.map(asText), ...now, ...hours, 'cost'], ...records], { quoted_match: /;/, eof: false });
}

/** A spreadsheet runs a cell that starts like a formula, even after spaces. The apostrophe makes it text. */
const asText = (value: string): string => safe(value).replace(/^(?=\s*[=+\-@＝＋－＠])/, "'");
