// The dashboard bundles this file, so it takes only what it needs of the model.
import { BASE_RESOURCES, isBytes } from '../model/values/amounts.js';
import type { UsageRowView, UsageView } from '../model/index.js';
import { writeCsv } from './csv.js';

/** The resources that a report has columns for. */
export function resourcesOf(rows: UsageRowView[]): string[] {
  const used = new Set(rows.flatMap(({ inUse, hours }) => Object.keys({ ...inUse, ...hours })));
  const always = ['cpu', 'ram', 'gpu'];
  return [...new Set([...always, ...BASE_RESOURCES.filter((id) => used.has(id)), ...[...used].sort()])];
}

/** Sums of binary fractions end in noise, such as 0.30000000000000004. Ten digits keep the cents of any bill. */
const rounded = (value = 0): number => (Number.isInteger(value) ? value : Number(value.toPrecision(10)));

export function usageCsv({ rows }: UsageView, by = Object.keys(rows[0]?.group ?? {})): string {
  const ids = resourcesOf(rows);
  const stepped = rows.some(({ start }) => start);
  const now = stepped ? ['start'] : ['running', ...ids.map((id) => `${id}${isBytes(id) ? '_bytes' : ''}_in_use`)];
  const hours = ids.map((id) => `${id}${isBytes(id) ? '_gib' : ''}_hours`);
  const records = rows.map((row) => [
    ...by.map((name) => row.group[name]),
    ...(stepped ? [row.start] : [row.running, ...ids.map((id) => rounded(row.inUse[id]))]),
    ...ids.map((id) => rounded(row.hours[id])),
    rounded(row.cost),
    rounded(row.idleGpuHours),
  ]);
  return writeCsv([[...by, ...now, ...hours, 'cost', 'idle_gpu_hours'], ...records]);
}
