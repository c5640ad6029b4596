import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { expect, test } from 'vitest';
import { tempDir } from './helpers.js';

const LOCKED = {
  '': {},
  'node_modules/a': { version: '1.0.0' },
  'node_modules/mac': { version: '1.0.0', optional: true },
};
const STALE = { 'node_modules/a': { version: '0.9.0' } };

/** Runs the script in a made-up checkout, whose `npm` only records that it was called. */
function setUp({ installed, linked = false, node = '>=20.19', npmStatus = 0 }) {
  const root = tempDir();
  const write = (file, text) => {
    fs.mkdirSync(path.dirname(path.join(root, file)), { recursive: true });
    fs.writeFileSync(path.join(root, file), text, { mode: 0o755 });
  };
  write('scripts/setup.js', fs.readFileSync(new URL('../../scripts/setup.js', import.meta.url)));
  write('package.json', JSON.stringify({ type: 'module', engines: { node } }));
  write('package-lock.json', JSON.stringify({ packages: LOCKED }));
  write('bin/npm', `#!/bin/sh\necho "$1" > npm-called\nexit ${npmStatus}\n`);
  const modules = linked ? 'elsewhere' : 'node_modules';
  if (installed) write(`${modules}/.package-lock.json`, JSON.stringify({ packages: installed }));
  if (linked) fs.symlinkSync(modules, path.join(root, 'node_modules'));
  const options = { cwd: root, env: { PATH: path.join(root, 'bin') }, encoding: 'utf8' };
  const { status, stderr } = spawnSync(process.execPath, ['scripts/setup.js'], options);
  return { status, stderr, installs: fs.existsSync(path.join(root, 'npm-called')) };
}

test.each([
  ['installs in a fresh clone', {}, true],
  ['installs when a version differs from the lock file', { installed: STALE }, true],
  ['installs when a package is missing', { installed: {} }, true],
  ['does not install for a missing optional package', { installed: { 'node_modules/a': { version: '1.0.0' } } }, false],
  ['never installs through a link', { installed: STALE, linked: true }, false],
  ['never installs through a broken link', { linked: true }, false],
])('set-up %s', (_, checkout, installs) => {
  expect(setUp(checkout)).toMatchObject({ status: 0, installs });
});

test('a failed install fails the set-up', () => {
  expect(setUp({ npmStatus: 1 })).toMatchObject({ status: 1, stderr: expect.stringContaining('`npm ci` failed') });
});

test('a Node that is too old is told what it needs, by number and not by alphabet', () => {
  const stderr = expect.stringContaining(`needs Node 100.0 or later, and this is ${process.versions.node}`);
  expect(setUp({ node: '>=100.0' })).toEqual({ status: 1, stderr, installs: false });
});
