// Text for people. Every cell passes through `safe`, so a name cannot drive the terminal or add a row.
import { wcswidth } from 'simple-wcswidth';
import { formatBytes, formatDuration, isBytes } from '../libs/model/index.js';
import { availableWidth, EMPTY_CELL, fit, type Fitting, GAP, widthOf, wrapped } from './fitting.js';
import { safe } from './output.js';

export type Cell = string | number | undefined;

const PROSE_INDENT = '    ';
/** People paste these facts into a shell, so each stays on one line. */
const UNBROKEN_FACTS = ['command', 'folder', 'variables', 'docker'];

const padded = (text: string, width: number): string => text + ' '.repeat(width - wcswidth(text));

/** Makes aligned columns without borders. With `--wide` a row is one line, so that grep and awk work on it. */
export function table(headings: string[], rows: Cell[][], fitting: Fitting = {}): string {
  const all = headings.map((heading, index) => ({
    heading: safe(heading),
    cells: rows.map((row) => safe(String(row[index] ?? '')) || EMPTY_CELL),
  }));
  const { columns, below } = fit(all, fitting);
  const widths = columns.map((column) => widthOf(column) + GAP);
  const lineOf = (cells: string[]): string =>
    cells
      .map((cell, at) => padded(cell, widths[at]!))
      .join('')
      .trimEnd();
  const proseLines = (text = EMPTY_CELL): string[] =>
    text === EMPTY_CELL ? [] : wrapped(text, availableWidth() - PROSE_INDENT.length).map((line) => PROSE_INDENT + line);
  const lines = rows.flatMap((_, row) => [
    lineOf(columns.map(({ cells }) => cells[row]!)),
    ...proseLines(below?.cells[row]),
  ]);
  return [lineOf(columns.map(({ heading }) => heading)), ...lines].join('\n');
}

/** Makes a table with a column for each entry of `columns`. Without items the text is empty. */
export function listing<T>(items: T[], columns: Record<string, (item: T) => Cell>, fitting?: Fitting): string {
  if (items.length === 0) return '';
  const cellsOf = (item: T): Cell[] => Object.values(columns).map((cell) => cell(item));
  return table(Object.keys(columns), items.map(cellsOf), fitting);
}

/** Lays out each fact beside its name, and leaves out those that are empty. */
export function facts(values: Record<string, Cell>): string {
  const known = Object.entries(values).filter(([, value]) => value !== undefined && value !== '');
  const nameWidth = Math.max(...known.map(([name]) => wcswidth(safe(name)))) + GAP;
  const lines = known.flatMap(([name, value]) => {
    const width = UNBROKEN_FACTS.includes(name) ? Infinity : availableWidth() - nameWidth;
    return wrapped(safe(String(value)), width).map((line, at) => padded(at === 0 ? safe(name) : '', nameWidth) + line);
  });
  return lines.join('\n');
}

/** Breaks a sentence or more into lines that fit the terminal. */
export const prose = (text: string): string => wrapped(text, availableWidth()).join('\n');

export const paragraphs = (...texts: (string | false | undefined)[]): string => texts.filter(Boolean).join('\n\n');

export const indented = (text: string): string => text.replace(/^/gm, '  ');

export const decimal = (value: number, digits = 3): string => String(Number(value.toFixed(digits)));

/** Formats an amount as replies give it: cores, bytes or devices. */
export const amount = (id: string, value: number): string => (isBytes(id) ? formatBytes(value) : decimal(value));

export const size = (bytes: number | undefined): string | undefined =>
  bytes === undefined ? undefined : formatBytes(bytes);

export const percent = (fraction: number | undefined): string | undefined =>
  fraction === undefined ? undefined : `${decimal(fraction * 100, 0)}%`;

export function shortened(text: string, mostChars: number): string {
  const chars = Array.from(text);
  return chars.length > mostChars ? `${chars.slice(0, mostChars).join('')}…` : text;
}

export const amounts = (values: Record<string, number>): string =>
  Object.entries(values)
    .map(([id, value]) => `${id} ${amount(id, value)}`)
    .join(', ');

export const pairs = (values: Record<string, string | number>): string =>
  Object.entries(values)
    .map(([key, value]) => `${key}=${value}`)
    .join(' ');

export const clock = (time: string | undefined): string | undefined => time?.replace(/\.\d+Z$/, 'Z');

/** Formats a time to two units: `2d3h`. */
export const span = (seconds: number): string =>
  /^(\d+[a-z]+){1,2}/.exec(formatDuration(Math.round(seconds * 1000)))?.[0] ?? '';

/** Says how long it has been since a time: `12m5s`. */
export function since(time: string | undefined): string | undefined {
  return time && span(Math.max(0, Math.round((Date.now() - Date.parse(time)) / 1000)));
}

/** Gives a time and its distance from now. */
export const when = (time: string | undefined): Cell => time && `${clock(time)} (${fromNow(time)})`;

/** Says how far a time is from now: `in 59m30s`, `2d3h ago`. */
export function fromNow(time: string | undefined): string | undefined {
  if (time === undefined) return undefined;
  const aheadMs = Date.parse(time) - Date.now();
  const distance = span(Math.round(Math.abs(aheadMs) / 1000));
  return aheadMs > 0 ? `in ${distance}` : `${distance} ago`;
}
