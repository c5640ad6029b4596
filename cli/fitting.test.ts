import { afterEach, expect, test, vi } from 'vitest';
import { fitToTerminal } from './fitting.js';
import { facts, table } from './layout.js';

function withColumns(columns) {
  vi.stubEnv('COLUMNS', String(columns));
  fitToTerminal(false);
}

afterEach(() => {
  vi.unstubAllEnvs();
  fitToTerminal(true);
});

const HEADINGS = ['ID', 'NAME', 'EMPTY', 'SPARE', 'WHY'];
const ROWS = [['r0123456789bcd', 'a-rather-long-name', '', 'spare', 'It waits for two GPUs of one node.']];
const linesAt = (columns) => {
  withColumns(columns);
  return table(HEADINGS, ROWS, { spare: ['SPARE'], prose: 'WHY' }).split('\n');
};

test('a table gives up its prose, its empty and its spare columns, and then the ends of names, but never an id', () => {
  expect(linesAt(100)[1]).toBe('r0123456789bcd  a-rather-long-name  -      spare  It waits for two GPUs of one node.');
  expect(linesAt(50).slice(1)).toEqual([
    'r0123456789bcd  a-rather-long-name  -      spare',
    '    It waits for two GPUs of one node.',
  ]);
  expect(linesAt(45)[0]).toBe('ID              NAME                SPARE');
  expect(linesAt(30)).toEqual([
    'ID              NAME',
    'r0123456789bcd  a-rather-long…',
    '    It waits for two GPUs of',
    '    one node.',
  ]);
});

test('a wide character counts as two columns', () => {
  withColumns(16);
  expect(table(['NAME', 'N'], [['訓練'.repeat(8), 1]]).split('\n')).toEqual(['NAME           N', '訓練訓練訓練…  1']);
});

test('a fact is wrapped, unless people paste it', () => {
  withColumns(20);
  expect(facts({ why: 'one two three four', command: 'one two three four' })).toBe(
    'why      one two\n         three four\ncommand  one two three four',
  );
});
