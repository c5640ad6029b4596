import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { expect, test } from 'vitest';
import { home } from '../up/fixture.js';

const ROOT = path.resolve(import.meta.dirname, '../..');
const BUF = path.join(ROOT, 'node_modules/@bufbuild/buf/bin/buf');
const BASELINE = path.join(import.meta.dirname, 'fixtures/schemas.binpb');

const breaking = (cwd) =>
  spawnSync(process.execPath, [BUF, 'breaking', '--against', BASELINE], { cwd, encoding: 'utf8' });

test('the schemas break nothing of the baseline', () => {
  expect(breaking(ROOT)).toMatchObject({ status: 0, stdout: '' });
});

test('a renumbered field would be caught', () => {
  const dir = home();
  for (const name of ['proto', 'buf.yaml']) fs.cpSync(path.join(ROOT, name), path.join(dir, name), { recursive: true });
  const file = path.join(dir, 'proto/berth/v1/agent.proto');
  fs.writeFileSync(file, fs.readFileSync(file, 'utf8').replace('boot_count = 1;', 'boot_count = 99;'));
  expect(breaking(dir)).toMatchObject({ status: 100, stdout: expect.stringContaining('boot_count') });
});
