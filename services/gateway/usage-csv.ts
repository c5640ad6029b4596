import { stringify } from 'csv-stringify/sync';
import { isBytes, type UsageRowView, type UsageView } from '../../libs/model/index.js';

type Column = [name: string, cell: (row: UsageRowView) => string | number | undefined];

/** A spreadsheet runs a cell that starts like a formula, even after spaces. */
const FORMULA_START = /^(?=\s*[=+\-@＝＋－＠])/;

export function usageCsv({ rows }: UsageView): string {
  const used = rows.flatMap(({ inUse, hours }) => Object.keys({ ...inUse, ...hours }));
  const ids = [...new Set(['cpu', 'ram', 'gpu', ...used.sort()])];
  const groups = Object.keys(rows[0]?.group ?? {});
  const now: Column[] = [
    ['running', (row) => row.running],
    ...ids.map((id): Column => [`${id}${isBytes(id) ? '_bytes' : ''}_in_use`, (row) => row.inUse[id] ?? 0]),
  ];
  const columns: Column[] = [
    ...groups.map((name): Column => [name, (row) => row.group[name]?.replace(FORMULA_START, "'")]),
    ...(rows.some(({ start }) => start) ? [['start', (row) => row.start] satisfies Column] : now),
    ...ids.map((id): Column => [`${id}${isBytes(id) ? '_gib' : ''}_hours`, (row) => row.hours[id] ?? 0]),
    ['cost', (row) => row.cost],
  ];
  const records = rows.map((row) => columns.map(([, cell]) => cell(row)));
  // In some locales a semicolon would start a new cell.
  return stringify([columns.map(([name]) => name), ...records], { quoted_match: /;/ });
}
