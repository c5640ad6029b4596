// Carries out a plan for a systemd service on this machine.
import { execFile } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { BerthError } from '../../../libs/model/index.js';
import { CONFIG_MODE, type PlannedFile, type ServicePlan } from './plan.js';

const POLL_MS = 500;
/** A first start may have to download NATS and Redis. */
const LONGEST_START_MS = 15 * 60_000;
/** A service that says nothing of being ready counts as started if it still runs after this long. */
const SETTLING_MS = 3000;
const HOME_FOLDERS = /^\/(home|root|run\/user)\//;

async function run([program, ...args]: string[]): Promise<string> {
  return (await promisify(execFile)(program!, args)).stdout.trim();
}

/** AMD and Intel GPUs can be opened only by the members of these groups. */
export function addUserCommand({ unit, user }: ServicePlan): string[] {
  const isKnown = (group: string): boolean => new RegExp(`^${group}:`, 'm').test(fs.readFileSync('/etc/group', 'utf8'));
  const groups = unit === 'berth-agent' ? ['render', 'video'].filter(isKnown) : [];
  const account = ['--system', '--user-group', '--home-dir', `/var/lib/${user}`];
  return ['useradd', ...account, ...(groups.length > 0 ? ['--groups', groups.join()] : []), user];
}

function checkMachine({ program }: ServicePlan): void {
  const advice = 'With --print it only shows what it would write.';
  if (!fs.existsSync('/run/systemd/system')) throw new BerthError('invalid', `systemd does not run here. ${advice}`);
  if (process.geteuid?.() !== 0) throw new BerthError('forbidden', `Only root can set up a service. ${advice}`);
  const hidden = program.find((file) => HOME_FOLDERS.test(file));
  if (hidden) {
    const remedy = 'Install Node and Berth for all users, as under /usr/local.';
    throw new BerthError('invalid', `A service cannot start ${hidden}, which is in a home folder. ${remedy}`);
  }
}

/** The file has its mode before it has its text, since that may be a secret. */
function write({ path: file, text, mode, onlyIfMissing }: PlannedFile, serviceGroup: number): void {
  if (onlyIfMissing && fs.existsSync(file)) return;
  fs.mkdirSync(path.dirname(file), { recursive: true });
  fs.chmodSync(path.dirname(file), 0o755);
  const draft = `${file}.new`;
  fs.writeFileSync(draft, '');
  fs.chmodSync(draft, mode);
  if (mode === CONFIG_MODE) fs.chownSync(draft, 0, serviceGroup);
  fs.writeFileSync(draft, text);
  fs.renameSync(draft, file);
}

async function untilReady({ unit, readyFile }: ServicePlan): Promise<void> {
  const advice = `\`journalctl -u ${unit}\` says why.`;
  for (let waitedMs = 0; waitedMs < LONGEST_START_MS; waitedMs += POLL_MS) {
    await sleep(POLL_MS);
    const state = await run(['systemctl', 'show', '--property=SubState', '--value', unit]);
    if (state !== 'running') throw new BerthError('unavailable', `The service ${unit} has stopped. ${advice}`);
    if (readyFile ? fs.existsSync(readyFile) : waitedMs >= SETTLING_MS) return;
  }
  throw new BerthError('unavailable', `The service ${unit} is not ready yet. ${advice}`);
}

/** Resolves once the service runs. It can be called again, with the same plan or another. */
export async function install(plan: ServicePlan): Promise<void> {
  checkMachine(plan);
  const groupOfUser = (): Promise<string> => run(['id', '--group', plan.user]);
  const group = await groupOfUser().catch(() => run(addUserCommand(plan)).then(groupOfUser));
  for (const file of plan.files) write(file, Number(group));
  for (const command of plan.commands) await run(command);
  await untilReady(plan);
}
