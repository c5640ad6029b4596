// The package as a user gets it, outside the checkout. By default its dependencies are linked from node_modules; with
// BERTH_TEST_INSTALL=1, npm also installs it from the tarball and from the repository's last commit.
import { execFile } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { home, up } from '../up/fixture.js';

const ROOT = path.resolve(import.meta.dirname, '../..');
const INSTALL_MS = 600_000;

async function run(cwd, program, args, env = {}) {
  const options = { cwd, env: { ...process.env, NODE_ENV: '', ...env } };
  return (
    await promisify(execFile)(program, args, options).catch((error) =>
      Promise.reject(new Error(error.message + error.stdout)),
    )
  ).stdout;
}

/** Packs a copy that lacks `prepare`, which would build again under the tests that are using dist. */
async function pack() {
  const dir = home();
  const manifest = JSON.parse(fs.readFileSync(path.join(ROOT, 'package.json'), 'utf8'));
  for (const name of manifest.files.filter((entry) => !entry.startsWith('!'))) {
    fs.cpSync(path.join(ROOT, name), path.join(dir, name), { recursive: true });
  }
  fs.writeFileSync(path.join(dir, 'package.json'), JSON.stringify({ ...manifest, scripts: {} }));
  return path.join(dir, JSON.parse(await run(dir, 'npm', ['pack', '--json']))[0].filename);
}

async function unpack(project) {
  const installed = path.join(project, 'node_modules/berth-scheduler');
  fs.mkdirSync(installed, { recursive: true });
  await run(installed, 'tar', ['-xzf', await pack(), '--strip-components=1']);
  const { packages } = JSON.parse(fs.readFileSync(path.join(ROOT, 'package-lock.json'), 'utf8'));
  const needed = Object.keys(packages).filter((name) => name && !packages[name].dev && !packages[name].devOptional);
  for (const name of needed.filter((name) => !name.includes('/node_modules/'))) {
    fs.mkdirSync(path.dirname(path.join(project, name)), { recursive: true });
    fs.symlinkSync(path.join(ROOT, name), path.join(project, name));
  }
}

const install = (project, what) => run(project, 'npm', ['install', '--no-audit', '--no-fund', '--engine-strict', what]);

async function expectItWorks(putInto) {
  const project = home();
  fs.writeFileSync(path.join(project, 'package.json'), '{ "type": "module" }');
  fs.copyFileSync(path.join(import.meta.dirname, 'program.ts.txt'), path.join(project, 'program.ts'));
  await putInto(project);
  const cli = path.join(project, 'node_modules/berth-scheduler/dist/cli/main.js');
  const running = await up({ cli, config: { node: { name: 'here' } } });

  expect(fs.existsSync(path.join(project, 'node_modules/@types/node'))).toBe(false);
  const tsc = path.join(ROOT, 'node_modules/typescript/bin/tsc');
  await run(project, process.execPath, [
    tsc,
    '--strict',
    '--preserveSymlinks',
    '--module',
    'nodenext',
    '--target',
    'es2022',
    'program.ts',
  ]);
  expect(JSON.parse(await run(project, process.execPath, ['program.js'], running.env))).toEqual({
    node: 'here',
    job: 'completed',
    deployment: 'ready',
    refusal: 'invalid',
  });

  const { httpUrl } = running.context;
  const script = /src="([^"]+\.js)"/.exec(await (await fetch(httpUrl)).text())[1];
  expect((await fetch(new URL(script, httpUrl))).headers.get('content-type')).toContain('javascript');
  expect(await run(project, process.execPath, [cli, '--help'])).toContain('restore');
  expect(await run(project, process.execPath, [cli, 'systemd', 'up', '--print'])).toContain(cli);
}

test(
  'the packed files run berth up, serve the dashboard, and type a program that runs a job and a deployment',
  () => expectItWorks(unpack),
  INSTALL_MS,
);

test.runIf(process.env.BERTH_TEST_INSTALL).each([
  ['the tarball', pack],
  ['a git URL', () => `git+${pathToFileURL(ROOT).href}#HEAD`],
])(
  'so does an install from %s',
  (_, source) => expectItWorks(async (project) => install(project, await source())),
  INSTALL_MS,
);
