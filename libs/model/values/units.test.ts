import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { LIMITS } from '../limits.js';
import * as units from './units.js';

const GIB = 2 ** 30;
const NOW = Date.UTC(2026, 2, 10);
const timeMs = (text) => units.parseTimeMs(text, NOW);

const READ = {
  'cpu is cores': [
    units.parseCpuMilli,
    [
      [4, 4000],
      [0.5, 500],
      ['500m', 500],
      ['0.07', 70],
      [' 2 ', 2000],
      [0.0001, 1],
    ],
  ],
  'GB and G are powers of ten, GiB and Gi of two, in any case, with or without a space': [
    units.parseBytes,
    [
      ['1GB', 1e9],
      ['1g', 1e9],
      ['1GiB', GIB],
      ['1 gi', GIB],
      ['1.5 TB', 1.5e12],
      ['2KiB', 2048],
      ['3M', 3e6],
      ['1Ti', 2 ** 40],
    ],
  ],
  'a bare size is bytes': [
    units.parseBytes,
    [
      [0, 0],
      [2 ** 20, 2 ** 20],
      ['17179869184', 16 * GIB],
      ['512B', 512],
    ],
  ],
  'a duration has units, or is seconds': [
    units.parseDurationMs,
    [
      ['90s', 90_000],
      ['1h30m', 5_400_000],
      ['1H 30M', 5_400_000],
      ['2d', 172_800_000],
      [45, 45_000],
      ['1.5', 1500],
      ['250ms', 250],
    ],
  ],
  'a time is UTC unless it says otherwise, and a duration is that long ago': [
    timeMs,
    [
      ['2026-03-01', Date.UTC(2026, 2, 1)],
      ['2026-03-01 12:30', Date.UTC(2026, 2, 1, 12, 30)],
      ['2026-03-01T00:30:00+02:00', Date.UTC(2026, 1, 28, 22, 30)],
      ['2026-03-01T00:30:00.5-0100', Date.UTC(2026, 2, 1, 1, 30, 0, 500)],
      ['2d', Date.UTC(2026, 2, 8)],
    ],
  ],
  'a budget is a percentage, a fraction or a size': [
    units.parseVramBudget,
    [
      ['80%', { fraction: 0.8 }],
      ['80 %', { fraction: 0.8 }],
      [0.8, { fraction: 0.8 }],
      ['12GB', { bytes: 12e9 }],
      [GIB, { bytes: GIB }],
    ],
  ],
};

describe.each(Object.entries(READ))('%s', (_, [parse, cases]) => {
  test.each(cases)('%j', (written, value) => expect(parse(written)).toEqual(value));
});

const REFUSED = {
  cpu: [
    units.parseCpuMilli,
    [
      [-1, /negative/],
      [NaN, /cores/],
      [Infinity, /cores/],
      ['2GiB', /cores/],
      ['', /cores/],
      [1e30, /too large/],
    ],
  ],
  'a size': [
    units.parseBytes,
    [
      [16, /did you mean 16GiB\?/],
      [2 ** 20 - 1, /no unit/],
      ['16 gigs', /unknown unit/],
      ['1,5GB', /a size/],
      ['1e999GB', /too large/],
    ],
  ],
  'a duration': [
    units.parseDurationMs,
    [
      ['1h30', /duration/],
      ['-5m', /negative/],
      ['soon', /duration/],
      ['99999d', /too large/],
    ],
  ],
  'a time': [
    timeMs,
    [
      ['2026-02-30', /a time/],
      ['2026-13-01', /a time/],
      ['01/02/2026', /a time/],
      ['2026', /a time/],
    ],
  ],
  'a budget': [
    units.parseVramBudget,
    [
      ['101%', /at most 100%/],
      [80, /at most 100%/],
      ['-5%', /negative/],
    ],
  ],
  ports: [(value) => units.parseAmount('ports', value), [[1.5, /whole/]]],
};

describe.each(Object.entries(REFUSED))('%s is refused', (_, [parse, cases]) => {
  test.each(cases)('as %j', (written, cause) => expect(() => parse(written)).toThrow(cause));
});

test('any text gives a whole, safe amount or a UnitError', () => {
  const text = fc.string({ unit: fc.constantFrom(...'0123456789.e+- GiBmhd%') });
  const parsers = fc.constantFrom(units.parseBytes, units.parseCpuMilli, units.parseDurationMs, timeMs);
  const outcome = (parse, written) => {
    try {
      return Number.isSafeInteger(parse(written)) && parse(written) >= 0;
    } catch (error) {
      return error instanceof units.UnitError;
    }
  };
  fc.assert(fc.property(parsers, text, outcome), { seed: 1, numRuns: 3000 });
});

test('a duration that is printed reads back the same', () => {
  const roundTrips = (ms) => units.parseDurationMs(units.formatDuration(ms)) === ms;
  fc.assert(fc.property(fc.integer({ min: 0, max: LIMITS.durationMs }), roundTrips), { seed: 1 });
});

test('thousandths that are written as a decimal read back the same', () => {
  const roundTrips = (milli) => units.parseCpuMilli(milli / 1000) === milli;
  fc.assert(fc.property(fc.integer({ min: 0, max: 1e9 }), roundTrips), { seed: 1, numRuns: 2000 });
});

test.each([
  ['1:30:00', 5400],
  ['2-00:00:30', 172_830],
  ['30min', 1800],
  ['1 hour 30 mins', 5400],
  ['2days', 172_800],
  ['45sec', 45],
])('%s is a duration of %d seconds', (text, seconds) => expect(units.parseDurationMs(text)).toBe(seconds * 1000));
