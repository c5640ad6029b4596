// Unpacks Debian packages into a user's folder: no root, and nothing is written to the system.
import { execFile } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { promisify } from 'node:util';
import { messageOf } from './log.js';

const STEP_TIMEOUT_MS = 300_000;

/** A name such as `debian-12-x64` on Debian, Ubuntu and their derivatives; undefined elsewhere. */
export function debianRelease(osReleaseFile = '/etc/os-release'): string | undefined {
  if (!fs.existsSync(osReleaseFile)) return undefined;
  const text = fs.readFileSync(osReleaseFile, 'utf8');
  const field = (name: string): string => new RegExp(`^${name}=["']?([\\w. -]*)`, 'm').exec(text)?.[1] ?? '';
  if (!/\b(debian|ubuntu)\b/.test(`${field('ID')} ${field('ID_LIKE')}`)) return undefined;
  return [field('ID'), field('VERSION_ID') || field('VERSION_CODENAME'), process.arch].join('-');
}

export interface Bundle {
  packages: string[];
  /** Appears complete or not at all. */
  dir: string;
}

/**
 * Unpacks each bundle, with the dependencies that this machine lacks, and gives the reason for each that failed.
 * Processes may do this at once: each works in a folder of its own, and the first to finish renames it into place.
 */
export async function unpackBundles(bundles: Bundle[], cacheDir: string): Promise<Map<string, string>> {
  fs.mkdirSync(cacheDir, { recursive: true });
  const workDir = fs.mkdtempSync(path.join(cacheDir, 'download-'));
  const failures = new Map<string, string>();
  try {
    const apt = privateApt(workDir);
    // One broken source among several fails the update, yet the others may have what is needed.
    const updateOutput = await run('apt-get', [...apt, 'update'], workDir).then(({ stderr }) => stderr, messageOf);
    for (const bundle of bundles) {
      await unpack(bundle, apt, workDir).catch((error: unknown) => {
        failures.set(bundle.dir, `${messageOf(error)}\n${updateOutput}`.trim());
      });
    }
  } finally {
    fs.rmSync(workDir, { recursive: true, force: true });
  }
  return failures;
}

function privateApt(workDir: string): string[] {
  fs.mkdirSync(path.join(workDir, 'lists/partial'), { recursive: true });
  fs.mkdirSync(path.join(workDir, 'cache/archives/partial'), { recursive: true });
  // The system's update hooks write to the system's own caches.
  const hooks = ['Pre-Invoke', 'Post-Invoke', 'Post-Invoke-Success'];
  const configFile = path.join(workDir, 'apt.conf');
  fs.writeFileSync(configFile, hooks.map((hook) => `#clear APT::Update::${hook};\n`).join(''));
  const options = [
    `Dir::State::Lists=${workDir}/lists`,
    `Dir::Cache=${workDir}/cache`,
    'Dir::Cache::pkgcache=pkgcache.bin',
    'Dir::Cache::srcpkgcache=srcpkgcache.bin',
    'Dir::Log::Planner=',
    'Acquire::Languages=none',
    'Debug::NoLocking=true',
  ];
  return ['-q', '-c', configFile, ...options.flatMap((option) => ['-o', option])];
}

async function unpack({ packages, dir }: Bundle, apt: string[], workDir: string): Promise<void> {
  const debDir = fs.mkdtempSync(path.join(workDir, 'debs-'));
  const plan = await run('apt-get', [...apt, 'install', '--simulate', '--no-install-recommends', ...packages], debDir);
  const lacking = plan.stdout.match(/(?<=^Inst )\S+/gm) ?? [];
  await run('apt-get', [...apt, 'download', ...new Set([...packages, ...lacking])], debDir);
  for (const deb of fs.readdirSync(debDir)) await run('dpkg-deb', ['-x', deb, 'root'], debDir);
  try {
    fs.renameSync(path.join(debDir, 'root'), dir);
  } catch (error) {
    if (!fs.existsSync(dir)) throw error;
  }
}

async function run(program: string, args: string[], cwd: string): Promise<{ stdout: string; stderr: string }> {
  try {
    const env = { ...process.env, LC_ALL: 'C' };
    return await promisify(execFile)(program, args, { cwd, env, timeout: STEP_TIMEOUT_MS });
  } catch (error) {
    const detail = (error as { stderr?: string }).stderr?.trim() || messageOf(error);
    throw new Error(`${program} failed: ${detail}`, { cause: error });
  }
}
