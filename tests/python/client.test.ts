// Installs the Python client as a user would, and runs its own tests against a real `berth up`.
import { execFile, execFileSync, spawnSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { ensureCertificate } from '../../services/server/network/certificate.js';
import { createToken, home, up } from '../up/fixture.js';

const ROOT = path.resolve(import.meta.dirname, '../..');
/** `npm run check:python` installs the oldest Python that the client supports. */
const OLDEST = path.join(ROOT, '.cache/python/bin/python');
const PYTHON = process.env.BERTH_PYTHON ?? (fs.existsSync(OLDEST) ? OLDEST : 'python3');
const hasPython = spawnSync(PYTHON, ['--version']).status === 0;
const TEST_MS = 300_000;

const python = (args, env = {}) =>
  promisify(execFile)(PYTHON, ['-B', ...args], { cwd: home(), env: { PATH: process.env.PATH, HOME: home(), ...env } });

/** The package is built in a copy, so that the checkout stays clean. */
function copyOfCheckout() {
  const copy = home();
  fs.cpSync(path.join(ROOT, 'libs/python'), path.join(copy, 'libs/python'), { recursive: true });
  return copy;
}

function gitUrl() {
  const copy = copyOfCheckout();
  const git = (...args) => execFileSync('git', ['-c', 'user.name=test', '-c', 'user.email=', ...args], { cwd: copy });
  git('init', '--quiet');
  git('add', '.');
  git('commit', '--quiet', '--message', 'The client');
  return `git+file://${copy}#subdirectory=libs/python`;
}

test.runIf(hasPython)(
  "the client's tests pass against a real Berth",
  async () => {
    const gpu = { id: 'gpu0', type: 'gpu', vendor: 'nvidia', model: 'A100', memory: '80GiB', index: 0 };
    const config = { node: { resources: [gpu] }, environments: [{ id: 'default', maxPriority: 10 }] };
    const running = await up({ args: ['--listen', '127.0.0.1'], config });
    const { join } = await createToken(running, 'ann', 'client');
    const other = await ensureCertificate({ dir: home(), hosts: [], log: console });
    const env = { ...running.env, JOIN_OF_ANN: join, OTHER_CERTIFICATE: other.certFile };
    const source = path.join(ROOT, 'libs/python');
    const { stderr } = await python(['-m', 'unittest', 'discover', `${source}/tests`], { ...env, PYTHONPATH: source });
    expect(stderr).toMatch(/Ran [1-9]\d* tests[^]*\nOK\n/);
  },
  TEST_MS,
);

test.runIf(PYTHON === OLDEST).each([
  ['a checkout', () => path.join(copyOfCheckout(), 'libs/python')],
  ['a git URL', gitUrl],
])('pip installs it from %s, with its types', async (_, source) => {
  const target = home();
  await python(['-m', 'pip', 'install', '--no-index', '--no-build-isolation', '--target', target, source()]);
  const { stdout } = await python(['-c', 'import berth; print(berth.connect.__module__)'], { PYTHONPATH: target });
  expect([stdout, fs.existsSync(path.join(target, 'berth/py.typed'))]).toEqual(['berth.client\n', true]);
});
