import { InvalidField } from '../model/validate.js';

interface AmountColumn {
  written: string;
  kind: string;
  unit?: string;
}

const NOTHING = /^(-|–|—|n\/a|na|none|null)$/i;
const NUMBER_AND_UNIT = /^(\d[\d.,'’\s]{0,40}\d|\d|,\d{1,20})\s*([a-z]*)$/i;
const SPACED = /^\d{1,3}(['’\s]\d{3})+([.,]\d+)?$/;
const GROUPED = /^([1-9]\d{0,2}([.,])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?$/;

/** A number with any unit, as a spreadsheet of any locale writes it, in the form that the schemas read. */
export function readAmount(cell: string, column: AmountColumn, delimiter: string): string | undefined {
  if (NOTHING.test(cell)) return undefined;
  const [, digits, unit] = NUMBER_AND_UNIT.exec(cell) ?? [];
  if (digits !== undefined) return readNumber(digits, column, delimiter) + (unit || (column.unit ?? ''));
  return /^\+?[\d.,]+(e[+-]?\d+)?$/i.test(cell) ? cell.replace(',', '.') + (column.unit ?? '') : cell;
}

function readNumber(digits: string, { written, kind }: AmountColumn, delimiter: string): string {
  if (SPACED.test(digits)) return digits.replace(/['’\s]/g, '').replace(',', '.');
  const [, whole, separator, fraction] = GROUPED.exec(digits) ?? [];
  if (whole === undefined) return digits.replace(',', '.');
  const ungrouped = whole.replace(/\D/g, '');
  if (fraction !== undefined) return `${ungrouped}.${fraction}`;
  if (kind === 'whole' || ungrouped.length > 6) return ungrouped;
  // Where the decimal mark is a comma, spreadsheets do not put commas between cells.
  if (separator === '.' && delimiter !== ';') return digits;
  const decimal = Number(digits.replace(',', '.'));
  const unmistakable = String(decimal) === digits.replace(',', '.') ? `${decimal}0` : decimal;
  throw new InvalidField(
    [written],
    `is ambiguous: ${digits} may be ${ungrouped} or ${unmistakable}; write one of those`,
  );
}
