import { resourcesOf } from '../../libs/files/usage-csv.js';
import { isBytes, type UsageRowView, type UsageView } from '../../libs/model/index.js';
import { amount, type Cell, clock, decimal, table } from '../layout.js';

interface Figure {
  heading: string;
  of: (row: UsageRowView) => number | undefined;
  format: (value: number) => Cell;
}

/** Gives each row the values that it is grouped by, as fields of their own. */
export const flatRows = ({ rows }: UsageView): object[] => rows.map(({ group, ...row }) => ({ ...group, ...row }));

const RUNNING: Figure = { heading: 'RUNNING', of: ({ running }) => running, format: String };
const COST: Figure = { heading: 'COST', of: ({ cost }) => cost, format: (cost) => decimal(cost, 4) };
const IDLE: Figure = { heading: 'IDLE GPU-HOURS', of: ({ idleGpuHours }) => idleGpuHours, format: decimal };

function inUse(id: string): Figure {
  return { heading: id.toUpperCase(), of: (row) => row.inUse[id], format: (value) => amount(id, value) };
}

function hours(id: string): Figure {
  const heading = `${id.toUpperCase()}${isBytes(id) ? ' GIB' : ''}-HOURS`;
  return { heading, of: (row) => row.hours[id], format: decimal };
}

export function renderUsage({ rows }: UsageView, by: string[]): string {
  if (rows.length === 0) return 'Nothing was used in this interval.';
  const ids = resourcesOf(rows);
  const stepped = rows.some(({ start }) => start);
  const present = stepped ? [] : [RUNNING, ...ids.map(inUse)];
  const figures = [...present, ...ids.filter((id) => id !== 'ports').map(hours), COST, IDLE];
  const sumsOf = (some: UsageRowView[]): Cell[] =>
    figures.map(({ of, format }) => format(some.reduce((sum, row) => sum + (of(row) ?? 0), 0)));

  const labels = [...by, ...(stepped ? ['start'] : [])].map((name) => name.toUpperCase());
  const labelsOf = (row: UsageRowView): Cell[] => [
    ...by.map((name) => row.group[name]),
    ...(stepped ? [clock(row.start)] : []),
  ];
  const cells = rows.map((row) => [...labelsOf(row), ...sumsOf([row])]);
  if (rows.length > 1) cells.push([...labels.map((_, at) => (at === 0 ? 'TOTAL' : '')), ...sumsOf(rows)]);
  const spare = present.map(({ heading }) => heading).reverse();
  return table([...labels, ...figures.map(({ heading }) => heading)], cells, { spare });
}
