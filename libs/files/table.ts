import { CsvError, parse } from 'csv-parse/sync';
import { didYouMean, InvalidField } from '../model/validate.js';
import { type Notation, notationOf, readAmount } from './amount-cell.js';
import { FILE_LIMITS } from './limits.js';
import { fileError, type Source } from './source.js';

export interface Column {
  /** `whole` has no fractions, so a comma or a point in it can only group thousands. */
  kind: 'text' | 'amount' | 'whole' | 'ignored';
  /** Other headings that mean the same. */
  also?: string[];
  /** The unit of a bare number. */
  unit?: string;
  /** The column that this one is another form of. */
  gives?: string;
}

export type Columns = Record<string, Column>;

/** The cells that are filled, by column. */
export interface Row {
  line: number;
  cells: Partial<Record<string, string>>;
  /** A column's heading as the file has it. */
  heading(column: string): string;
}

interface Heading extends Column {
  name: string;
  written: string;
}

interface Header {
  delimiter: string;
  /** Counted from 0. */
  lineIndex: number;
  titles: string[];
}

const DELIMITERS = [',', ';', '\t', '|'];
const REMARKS = ['note', 'notes', 'comment', 'comments', 'remark', 'remarks', 'description'];
const UNIT_ALONE = /^([[(].{1,12}[\])]|[kmgt]i?b|cores|units|count|[smh]|-|)$/i;
const CSV_OPTIONS = { relax_column_count: true, relax_quotes: true, ltrim: true };

const plain = (title: string): string => title.toLowerCase().replace(/[\s_#.-]/g, '');
const clean = (cell: string): string => cell.replace(/[\u200b\ufeff]/g, '').trim();

/** Calls `read` for each row of a CSV file. An InvalidField from it gets the file and the line. */
export function parseTable<T>(source: Source, columns: Columns, read: (row: Row) => T): T[] {
  const header = findHeader(source, columns);
  if (!header) {
    const names = Object.keys(columns).filter((name) => columns[name]?.kind !== 'ignored');
    throw fileError(source.file, 1, `there is no header row; it names columns out of ${names.join(', ')}`);
  }
  const headings = atLine(source, header.lineIndex + 1, () => readHeadings(header.titles, columns));
  const heading = (column: string): string =>
    headings.find((known) => (known.gives ?? known.name) === column)?.written ?? column;
  const notation = notationOf(source.text, header.delimiter);
  const cellsOf = (record: string[]): Row['cells'] => readCells(record, headings, header.delimiter, notation);
  const results: T[] = [];
  eachRecord(source, header, (record, line) => {
    if (record.join() === header.titles.join()) return;
    if (results.length === FILE_LIMITS.tableRows) {
      throw fileError(source.file, line, `the table is over the limit of ${FILE_LIMITS.tableRows} rows`);
    }
    results.push(atLine(source, line, () => read({ line, heading, cells: cellsOf(record) })));
  });
  if (results.length === 0) throw fileError(source.file, header.lineIndex + 1, 'there are no rows under the header');
  return results;
}

function atLine<T>({ file }: Source, line: number, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw error instanceof InvalidField ? fileError(file, line, error.message, error.details.path) : error;
  }
}

/** The line near the top, and the delimiter, that give the most known headings. */
export function findHeader({ text }: Source, columns: Columns): Header | undefined {
  let best: Header | undefined;
  let mostKnown = 0;
  for (const [lineIndex, line] of text.split('\n', FILE_LIMITS.linesAboveHeader + 1).entries()) {
    for (const delimiter of line.length > FILE_LIMITS.rowChars ? [] : DELIMITERS) {
      const titles = splitLine(line, delimiter);
      const known = titles.filter((title) => recognise(title, columns)).length;
      if (known > mostKnown) [best, mostKnown] = [{ delimiter, lineIndex, titles }, known];
    }
  }
  return best;
}

function splitLine(line: string, delimiter: string): string[] {
  try {
    return (parse(line, { ...CSV_OPTIONS, delimiter })[0] ?? []).map(unquote);
  } catch {
    return [];
  }
}

/** The parser leaves the quotes on a cell that has spaces after them. */
function unquote(cell: string): string {
  return /^".*"\s+$/s.test(cell) ? clean(cell.trim().slice(1, -1)) : clean(cell);
}

/** `RAM (GiB)` and `ram_gib` are the column `ram`, with a unit for its bare numbers. */
function recognise(written: string, columns: Columns): Heading | undefined {
  const find = (title: string): Heading | undefined => {
    const match = Object.entries(columns).find(([name, { also = [] }]) =>
      [name, ...also].some((known) => plain(known) === plain(title)),
    );
    return match && { ...match[1], name: match[0], written };
  };
  if (written.length > 64) return undefined;
  const [, title = '', unit = ''] = /^(.+?)[\s_([]+([kmgt]i?b|[smh]|cores)[)\]]?$/i.exec(written) ?? [];
  const withUnit = find(title);
  return find(written) ?? (withUnit?.kind === 'amount' ? { ...withUnit, unit: unit.replace(/cores/i, '') } : undefined);
}

function readHeadings(titles: string[], columns: Columns): Heading[] {
  const seen = new Map<string, string>();
  return titles.map((written, index) => {
    if (written === '') return { name: '', written, kind: index === 0 ? 'ignored' : 'text' };
    if (written.startsWith('#') ? !recognise(written, columns) : REMARKS.includes(plain(written)))
      return { name: written, written, kind: 'ignored' };
    const heading = recognise(written, columns);
    if (!heading) {
      const names = Object.keys(columns);
      throw new InvalidField(
        [written],
        `is not a known column${didYouMean(written, names) || '; to have it ignored, start its heading with #'}`,
      );
    }
    const column = heading.gives ?? heading.name;
    if (seen.has(column)) throw new InvalidField([written], `repeats the column ${seen.get(column)}`);
    seen.set(column, written);
    return heading;
  });
}

function eachRecord(source: Source, header: Header, visit: (record: string[], line: number) => void): void {
  let start = 0;
  for (let skipped = 0; skipped <= header.lineIndex; skipped++) {
    start = source.text.indexOf('\n', start) + 1 || source.text.length;
  }
  let line = header.lineIndex + 2;
  const onRecord = (cells: string[]): null => {
    const record = cells.map(unquote);
    // A remark has one cell; a row whose name starts with # has more.
    const remark = record[0]?.startsWith('#') && (/^#(\s|$)/.test(record[0]) || !record.slice(1).some(Boolean));
    if (!remark && record.some(Boolean)) visit(record, line);
    line += cells.join('').split('\n').length;
    return null;
  };
  try {
    const options = { delimiter: header.delimiter, max_record_size: FILE_LIMITS.rowChars, on_record: onRecord };
    parse(source.text.slice(start), { ...CSV_OPTIONS, ...options });
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    const tooLong = `this row is over ${FILE_LIMITS.rowChars} characters long, or opens a quote that is never closed`;
    const problem = error.code === 'CSV_MAX_RECORD_SIZE' ? tooLong : 'this row opens a quote that is never closed';
    throw fileError(source.file, line, problem);
  }
}

function readCells(record: string[], headings: Heading[], delimiter: string, notation: Notation): Row['cells'] {
  if (record.every((cell) => UNIT_ALONE.test(cell))) {
    throw new InvalidField([], 'this looks like a row of units; put each in its heading, as in ram (GiB)');
  }
  const cells: Row['cells'] = {};
  record.forEach((cell, index) => {
    const heading = headings[index];
    if (cell === '' || heading?.kind === 'ignored') return;
    if (!heading?.name) {
      const advice = `put quotes around a value that contains ${JSON.stringify(delimiter)}`;
      throw new InvalidField([], `cell ${index + 1}, ${JSON.stringify(cell.slice(0, 40))}, has no heading; ${advice}`);
    }
    const value = heading.kind === 'text' ? cell : readAmount(cell, heading, notation);
    if (value !== undefined) cells[heading.gives ?? heading.name] = value;
  });
  if (/^((grand|sub) ?)?totals?:?$/i.test(cells.name ?? '')) {
    throw new InvalidField([], `${JSON.stringify(cells.name)} looks like a row of sums; remove it, or rename it`);
  }
  return cells;
}
