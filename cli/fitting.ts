// Makes a table narrow enough for the terminal, and gives up as little as it can.
import { wcswidth } from 'simple-wcswidth';

export interface Fitting {
  /** A table that is too wide loses these columns, in this order. */
  spare?: string[];
  /** This column holds sentences, which go below their row if the table is too wide. */
  prose?: string;
  /** The default is the terminal's width. */
  width?: number;
}

export interface Column {
  heading: string;
  cells: string[];
}

export const GAP = 2;
export const EMPTY_CELL = '-';
/** Output that goes to no terminal gets this width. */
const USUAL_WIDTH = 100;
/** One cell that is longer than this is cut before a whole column is given up for it. */
const LONG_CELL = 20;
const NARROWEST_CUT = 12;
/** People copy from these columns, or need their ends, so they are never cut. */
const WHOLE_COLUMNS = [
  'ID',
  'BOOKING',
  'REPLICA',
  'RESERVATION',
  'UUID',
  'URL',
  'ENDPOINT',
  'STARTED',
  'ENDED',
  'FROM',
  'EXPIRES',
];

let screenWidth = Infinity;

/** Call it before anything is laid out. With `wide`, tables keep all that they have. */
export function fitToTerminal(wide: boolean): void {
  const columns = Number(process.env.COLUMNS) || process.stdout.columns || USUAL_WIDTH;
  screenWidth = wide ? Infinity : columns;
}

export const availableWidth = (): number => screenWidth;

export const widthOf = ({ heading, cells }: Column): number =>
  cells.reduce((widest, cell) => Math.max(widest, wcswidth(cell)), wcswidth(heading));

function cut(text: string, width: number): string {
  if (wcswidth(text) <= width) return text;
  const chars = Array.from(text).slice(0, width);
  while (wcswidth(chars.join('')) >= width) chars.pop();
  return `${chars.join('')}…`;
}

/** Gives the columns that stay, and the prose if that must go below the rows. */
export function fit(
  all: Column[],
  { spare = [], prose, width = screenWidth }: Fitting,
): { columns: Column[]; below?: Column } {
  if (width === Infinity) return { columns: all };
  const widths = new Map(all.map((column) => [column, widthOf(column)]));
  const excess = (): number => [...widths.values()].reduce((sum, one) => sum + one + GAP, -GAP) - width;
  const named = (heading?: string): Column[] => all.filter((column) => column.heading === heading);

  const [below] = excess() > 0 ? named(prose) : [];
  if (below) widths.delete(below);
  const cutDownTo = (least: number): void => {
    const canLose = ([{ heading }, now]: [Column, number]): boolean =>
      now > Math.max(least, heading.length) && !WHOLE_COLUMNS.includes(heading);
    while (excess() > 0) {
      const [widest] = [...widths].filter(canLose).sort(([, a], [, b]) => b - a);
      if (!widest) return;
      widths.set(widest[0], widest[1] - 1);
    }
  };
  const drop = (unwanted: Column[]): void => {
    for (const column of unwanted) if (excess() > 0) widths.delete(column);
  };
  drop(all.filter(({ cells }) => cells.every((cell) => cell === EMPTY_CELL)));
  cutDownTo(LONG_CELL);
  drop(spare.flatMap(named));
  cutDownTo(NARROWEST_CUT);
  const columns = [...widths].map(([{ heading, cells }, most]) => ({
    heading,
    cells: cells.map((cell) => cut(cell, most)),
  }));
  return { columns, below };
}

/** Breaks text at spaces into lines of at most this width. A longer word gets a line of its own. */
export function wrapped(text: string, width: number): string[] {
  if (width === Infinity) return [text];
  const lines: string[] = [];
  for (const word of text.split(' ')) {
    const joined = `${lines.at(-1)} ${word}`;
    if (lines.length > 0 && wcswidth(joined) <= width) lines[lines.length - 1] = joined;
    else lines.push(word);
  }
  return lines;
}
