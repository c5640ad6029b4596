// Finds nats-server and redis-server: by override, on PATH, in the user's cache, or else by download into that cache.
import { execFile } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { promisify } from 'node:util';
import lessThan from 'semver/functions/lt.js';
import { debianRelease, unpackBundles } from './debian-packages.js';
import { messageOf, type Log } from './log.js';

export interface Binary {
  path: string;
  version: string;
  /** Variables that it needs beyond the caller's own. */
  env: Record<string, string>;
}

/** Where to look. */
export interface Machine {
  env: NodeJS.ProcessEnv;
  platform: NodeJS.Platform;
  debianRelease: string | undefined;
}

const PROGRAMS = {
  'nats-server': {
    commands: ['nats-server'],
    override: 'BERTH_NATS_SERVER',
    minVersion: '2.9.10',
    packages: ['nats-server'],
    install: {
      darwin: 'brew install nats-server',
      elsewhere: 'curl -fsSL https://binaries.nats.dev/nats-io/nats-server/v2@latest | sh',
    },
  },
  'redis-server': {
    commands: ['redis-server', 'valkey-server'],
    override: 'BERTH_REDIS_SERVER',
    minVersion: '7.0.15',
    // Debian's redis-server is only a link to a program in redis-tools.
    packages: ['redis-server', 'redis-tools'],
    install: { darwin: 'brew install redis', elsewhere: 'conda install -c conda-forge redis-server' },
  },
};
export type Program = keyof typeof PROGRAMS;

const VERSION_TIMEOUT_MS = 20_000;
let lastDownload: Promise<unknown> = Promise.resolve();

export async function findBinary(program: Program, log: Log, machine: Machine = thisMachine()): Promise<Binary> {
  const { override, commands } = PROGRAMS[program];
  const chosen = machine.env[override];
  if (chosen) {
    const file = onPath([chosen], machine)[0] ?? path.resolve(chosen);
    return inspect(program, file).catch((error: unknown) => {
      throw new Error(`${messageOf(error)} Correct or unset ${override}.`);
    });
  }
  for (const file of onPath(commands, machine)) {
    try {
      return await inspect(program, file);
    } catch (error) {
      log.warn(`${messageOf(error)} Looking for another.`);
    }
  }
  try {
    return await fromCache(program, log, machine);
  } catch (error) {
    throw new Error(`${messageOf(error)}\n${installAdvice(program, machine)}`, { cause: error });
  }
}

function thisMachine(): Machine {
  return { env: process.env, platform: process.platform, debianRelease: debianRelease() };
}

function onPath(commands: string[], { env }: Machine): string[] {
  const dirs = (env.PATH ?? '').split(path.delimiter).filter((dir) => path.isAbsolute(dir));
  return commands.flatMap((name) => dirs.map((dir) => path.resolve(dir, name))).filter((file) => fs.existsSync(file));
}

async function inspect(program: Program, file: string, env: Binary['env'] = {}): Promise<Binary> {
  const options = { env: { ...process.env, ...env }, timeout: VERSION_TIMEOUT_MS };
  const { stdout } = await promisify(execFile)(file, ['--version'], options).catch((error: unknown) => {
    throw new Error(`${file} does not run: ${messageOf(error).trim()}.`);
  });
  const version = /(?:nats-server: v|server v=)(\d+\.\d+\.\d+)/i.exec(stdout)?.[1];
  if (!version || stdout.includes('nats-server') !== (program === 'nats-server')) {
    throw new Error(`${file} does not report a version of ${program}.`);
  }
  const { minVersion } = PROGRAMS[program];
  if (lessThan(version, minVersion, { loose: true })) {
    throw new Error(`${file} is version ${version}, and Berth needs ${program} ${minVersion} or later.`);
  }
  return { path: file, version, env };
}

async function fromCache(program: Program, log: Log, machine: Machine): Promise<Binary> {
  if (!machine.debianRelease) throw new Error(`No usable ${program} is on PATH.`);
  const { XDG_CACHE_HOME: xdg } = machine.env;
  const cacheHome = xdg && path.isAbsolute(xdg) ? xdg : path.join(os.homedir(), '.cache');
  const cacheDir = path.join(cacheHome, 'berth', machine.debianRelease);

  // In turn, so that a call for the second server finds what the first call brought.
  const download = lastDownload.then(() => downloadIfMissing(program, cacheDir, log, machine));
  lastDownload = download.catch(() => undefined);
  await download;

  const root = path.join(cacheDir, program);
  const inSbin = path.join(root, 'usr/sbin', program);
  const file = fs.existsSync(inSbin) ? inSbin : path.join(root, 'usr/bin', program);
  return inspect(program, file, libraryPath(root)).catch((error: unknown) => {
    throw new Error(`${messageOf(error)} Deleting ${root} makes Berth download it again.`);
  });
}

async function downloadIfMissing(program: Program, cacheDir: string, log: Log, machine: Machine): Promise<void> {
  const dirOf = (name: Program): string => path.join(cacheDir, name);
  if (fs.existsSync(dirOf(program))) return;
  // The package index is most of the cost, so the other server comes along if it is missing too.
  const missing = (Object.keys(PROGRAMS) as Program[]).filter((name) => {
    const { override, commands } = PROGRAMS[name];
    return name === program || !(machine.env[override] || onPath(commands, machine)[0] || fs.existsSync(dirOf(name)));
  });
  log.info(`Downloading ${missing.join(' and ')} from this system's package sources into ${cacheDir}`);
  const bundles = missing.map((name) => ({ packages: PROGRAMS[name].packages, dir: dirOf(name) }));
  const failure = await unpackBundles(bundles, cacheDir).then((failures) => failures.get(dirOf(program)), messageOf);
  if (failure) throw new Error(`No usable ${program} is on PATH, and downloading it failed: ${failure}`);
}

function libraryPath(root: string): Binary['env'] {
  const dirs = ['usr/lib', 'lib']
    .map((lib) => path.join(root, lib))
    .filter((lib) => fs.existsSync(lib))
    .flatMap((lib) => [lib, ...fs.readdirSync(lib).map((name) => path.join(lib, name))])
    .filter((dir) => /\/lib$|-linux-\w+$/.test(dir));
  return dirs.length > 0 ? { LD_LIBRARY_PATH: dirs.join(':') } : {};
}

function installAdvice(program: Program, { platform }: Machine): string {
  const { install, override } = PROGRAMS[program];
  const command = platform === 'darwin' ? install.darwin : install.elsewhere;
  return `Run \`${command}\`. If ${program} is then not on PATH, set ${override} to its path.`;
}
