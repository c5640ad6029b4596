import fs from 'node:fs';
import path from 'node:path';
import { afterEach, expect, test, vi } from 'vitest';
import { testData, testDataOrSkip } from '../support/data.js';
import { tempDir } from './helpers.js';

afterEach(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
});

test('only a file that exists under BERTH_TEST_DATA has a path', () => {
  const dir = tempDir();
  fs.writeFileSync(path.join(dir, 'x.csv'), '');
  vi.stubEnv('BERTH_TEST_DATA', dir);
  expect([testData('x.csv'), testData('y.csv')]).toEqual([path.join(dir, 'x.csv'), undefined]);
});

test('a test without its data is skipped, and says which file it lacks', () => {
  vi.stubEnv('BERTH_TEST_DATA', undefined);
  const write = vi.spyOn(process.stderr, 'write').mockReturnValue(true);
  const skip = vi.fn();
  testDataOrSkip({ skip, task: { name: 'the trace' } }, 'traces/x.csv');
  expect(skip).toHaveBeenCalledOnce();
  expect(write).toHaveBeenCalledWith(expect.stringContaining('Skipped "the trace": needs traces/x.csv'));
});
