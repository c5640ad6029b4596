import { isBytes, MIB, MILLI, scaleOf } from './amounts.js';
import { LIMITS } from '../limits.js';

/** The parsers here throw this error. Its message completes a sentence that starts with the field's path. */
export class UnitError extends Error {}

export type Quantity = number | string;

const NUMBER_AND_UNIT = /^\+?(\d+\.?\d*(?:e[+-]?\d+)?|\.\d+)\s*([a-z]*)$/i;
const SIZE_UNIT = /^([kmgtp])(i?)b?$/;
const DURATION_UNITS_MS = { w: 604_800_000, d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000, ms: 1 };
const DURATION_PART = /(\d+\.?\d*)\s*(ms|[wdhms])\s*/gy;
const SPELT_OUT_UNIT = /(?<![a-z])(weeks?|days?|hours?|hrs?|minutes?|mins?|seconds?|secs?)(?![a-z])/g;
/** This matches 1:30:00, and 2-12:00:00 with days in front, as Slurm writes it. */
const CLOCK_DURATION = /^(?:(\d+)-)?(\d+):(\d\d):(\d\d(?:\.\d+)?)$/;

const quote = (value: Quantity): string =>
  typeof value === 'string' ? JSON.stringify(value.slice(0, 40)) : `${value}`;

function split(value: Quantity, example: string): [number, string] {
  if (typeof value === 'number' && Number.isFinite(value) && value >= 0) return [value, ''];
  const text = String(value).trim();
  if (/^-\s*[\d.]/.test(text)) throw new UnitError(`must not be negative, got ${quote(value)}`);
  const match = text.length <= LIMITS.wordChars ? NUMBER_AND_UNIT.exec(text) : null;
  if (!match) throw new UnitError(`must be ${example}, got ${quote(value)}`);
  return [Number(match[1]), (match[2] ?? '').toLowerCase()];
}

function atMost(amount: number, limit: number, value: Quantity): number {
  if (amount > limit) throw new UnitError(`is too large, got ${quote(value)}`);
  return amount;
}

/** Rounds up, but not for the error of binary fractions: 0.07 × 1000 is 70. */
const roundUp = (value: number): number => (value > 0 ? Math.max(1, Math.ceil(value - 1e-6)) : 0);

function sizeFactor(unit: string, value: Quantity): number {
  if (unit === '' || unit === 'b') return 1;
  const [, prefix = '', binary] = SIZE_UNIT.exec(unit) ?? [];
  if (!prefix) throw new UnitError(`has an unknown unit in ${quote(value)}; use MB, GB, TB, MiB, GiB or TiB`);
  return (binary ? 1024 : 1000) ** ('kmgtp'.indexOf(prefix) + 1);
}

export function parseBytes(value: Quantity): number {
  const [amount, unit] = split(value, 'a size such as 16GiB');
  if (unit === '' && amount > 0 && amount < MIB) {
    const likely = amount < 1024 ? 'GiB' : 'MiB';
    throw new UnitError(`has no unit, so it means ${amount} bytes; did you mean ${amount}${likely}?`);
  }
  return atMost(Math.round(amount * sizeFactor(unit, value)), LIMITS.bytes, value);
}

export function parseCpuMilli(value: Quantity): number {
  const example = 'cores, such as 4, 0.5 or 500m';
  const [amount, unit] = split(value, example);
  if (unit !== '' && unit !== 'm') throw new UnitError(`must be ${example}, got ${quote(value)}`);
  return atMost(roundUp(unit === 'm' ? amount : amount * MILLI), 1e6 * MILLI, value);
}

export function parseNumber(value: Quantity): number {
  const [amount, unit] = split(value, 'a number');
  if (unit !== '') throw new UnitError(`must be a number, got ${quote(value)}`);
  return atMost(amount, Number.MAX_SAFE_INTEGER, value);
}

/** Reads an amount of resource `id` into its stored unit. */
export function parseAmount(id: string, value: Quantity): number {
  if (id === 'cpu') return parseCpuMilli(value);
  if (isBytes(id)) return parseBytes(value);
  const [amount, unit] = split(value, 'a number');
  if (id === 'ports' && !Number.isInteger(amount)) throw new UnitError(`must be a whole number, got ${quote(value)}`);
  return roundUp(atMost(amount * sizeFactor(unit, value), LIMITS.units, value) * scaleOf(id));
}

/** Rewrites `1:30:00` and `30 min` with units of one letter. */
function withShortUnits(text: string): string {
  const [, days = '0', hours, minutes, seconds] = CLOCK_DURATION.exec(text) ?? [];
  if (hours) return `${days}d${hours}h${minutes}m${seconds}s`;
  const [, first, second] = /^(\d+):(\d\d)$/.exec(text) ?? [];
  if (first)
    throw new UnitError(`is ambiguous: ${text} may be hours or minutes; write ${text}:00, or ${first}m${second}s`);
  return text.replace(SPELT_OUT_UNIT, (unit) => unit.charAt(0));
}

export function parseDurationMs(value: Quantity): number {
  const example = 'a duration such as 90s, 1h30m or 2d';
  const text = withShortUnits(String(value).trim().toLowerCase());
  const parts = text.length <= LIMITS.wordChars ? [...text.matchAll(DURATION_PART)] : [];
  if (parts.length > 0 && parts.map(([part]) => part).join('') === text) {
    const unitMs = (unit = ''): number => DURATION_UNITS_MS[unit as keyof typeof DURATION_UNITS_MS];
    const ms = parts.reduce((sum, [, amount, unit]) => sum + Number(amount) * unitMs(unit), 0);
    return atMost(roundUp(ms), LIMITS.durationMs, value);
  }
  const [seconds, unit] = split(value, example);
  if (unit !== '') throw new UnitError(`must be ${example}, got ${quote(value)}`);
  return atMost(roundUp(seconds * 1000), LIMITS.durationMs, value);
}

const INSTANT = /^(\d{4}-\d\d-\d\d)(?:[t ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)\s*(z|[+-]\d\d:?\d\d)?)?$/i;

/** Reads an RFC 3339 time or a date, which is UTC unless it says otherwise; or a duration, which means that long ago. */
export function parseTimeMs(value: string, nowMs: number): number {
  const [, date, time = '00:00', zone = 'Z'] = INSTANT.exec(value.trim()) ?? [];
  if (!date && /^[\d.]+\s*[a-z]/i.test(value.trim())) return Math.max(0, nowMs - parseDurationMs(value));
  const ms = date ? Date.parse(`${date}T${time}${zone.toUpperCase()}`) : NaN;
  // Date.parse rolls 30 February over into March.
  if (!(ms >= 0) || !new Date(`${date}T00:00Z`).toISOString().startsWith(date ?? '')) {
    throw new UnitError(`must be a time such as 2026-03-01, 2026-03-01T12:00:00Z or 24h (ago), got ${quote(value)}`);
  }
  return ms;
}

export type VramBudget = { fraction: number } | { bytes: number };

export function parseVramBudget(value: Quantity): VramBudget {
  const text = String(value).trim();
  if (text === '') return { fraction: 1 };
  const percent = text.endsWith('%');
  const [amount, unit] = split(percent ? text.slice(0, -1) : text, 'a budget such as 80%, 0.8 or 12GB');
  if (!percent && (unit !== '' || amount >= MIB)) return { bytes: parseBytes(text) };
  const fraction = percent ? amount / 100 : amount;
  if (unit !== '' || fraction > 1)
    throw new UnitError(`must be at most 100%, or a size such as 12GB, got ${quote(value)}`);
  return { fraction };
}

const trim = (value: number, digits: number): string => String(Number(value.toFixed(digits)));

export function formatBytes(bytes: number): string {
  const power = Math.min(5, Math.max(0, Math.floor(Math.log2(Math.abs(bytes) || 1) / 10)));
  return `${trim(bytes / 1024 ** power, 2)} ${['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB'][power]}`;
}

/** Writes a stored amount of resource `id` for people. */
export function formatAmount(id: string, amount: number): string {
  return isBytes(id) ? formatBytes(amount) : trim(amount / scaleOf(id), 3);
}

/** The text is exact, and parseDurationMs can read it. */
export function formatDuration(ms: number): string {
  let rest = Math.round(ms);
  let text = '';
  for (const [unit, unitMs] of Object.entries(DURATION_UNITS_MS).slice(1)) {
    if (rest >= unitMs) text += `${Math.floor(rest / unitMs)}${unit}`;
    rest %= unitMs;
  }
  return text || '0s';
}

let lastFormatted = { ms: NaN, text: '' };

/** Most of a new reservation's times are the same, and formatting one is slow, so the last is kept. */
export function formatTime(ms: number): string {
  if (ms !== lastFormatted.ms) lastFormatted = { ms, text: new Date(ms).toISOString() };
  return lastFormatted.text;
}

/** A context of "32k" is 32,768 tokens, as models' makers write it. */
export function parseTokens(value: Quantity): number {
  const [, digits, thousands] = /^(\d+)(k?)$/i.exec(String(value).trim()) ?? [];
  const count = Number(digits) * (thousands ? 1024 : 1);
  if (count >= 1 && count <= LIMITS.contextTokens) return count;
  throw new UnitError(`must be from 1 to ${LIMITS.contextTokens} tokens, such as 8192 or 32k`);
}
