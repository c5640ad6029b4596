import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { promisify } from 'node:util';
import type { NodeConfig } from '../../../libs/model/index.js';
import type { Holder } from '../measure/holders.js';
import { grantVariables, onCores, withPort } from './invocation.js';
import type { Job } from './job.js';
import { DEFAULT_GRACE_MS } from './process-tree.js';

/** The rest of the agent's environment, its token above all, is not the command's to see. */
const INHERITED = ['PATH', 'HOME', 'USER', 'LOGNAME', 'LANG', 'LC_ALL', 'TZ', 'TMPDIR', 'LD_LIBRARY_PATH'];

export const graceOf = (config: NodeConfig): number => config.stopGrace ?? DEFAULT_GRACE_MS;

/** Throws, with a reason that holds nothing private, if the command may not or cannot run here. */
export async function makeJob(holder: Holder, config: NodeConfig, sharedCores: number[]): Promise<Job> {
  const { reservation, request, member, rank } = holder;
  if (!config.allowExec) throw new Error('this node does not allow commands');
  if (!request.command) throw new Error('the reservation has no command');
  const userName = Object.hasOwn(config.runAs, reservation.principal) ? config.runAs[reservation.principal] : undefined;
  const account = userName === undefined ? undefined : await findAccount(userName);
  const inherited = Object.entries(process.env).filter(([name]) => INHERITED.includes(name));
  const base: Record<string, string> = {
    ...(Object.fromEntries(inherited) as Record<string, string>),
    ...(account && { HOME: account.home, USER: account.name, LOGNAME: account.name }),
  };
  const home = base.HOME && existsSync(base.HOME) ? base.HOME : '/';
  const mark = randomUUID();
  return {
    argv: onCores(withPort(request.command.argv, member.ports), member.cores.length > 0 ? member.cores : sharedCores),
    cwd: resolve(home, request.command.cwd),
    env: { ...base, ...request.command.env, ...grantVariables({ ...reservation, rank }, mark) },
    user: account?.uid === process.getuid?.() ? undefined : account,
    mark,
    // A difference of Berth's own times, so this machine's wall clock does not matter.
    durationMs: reservation.deadlineMs > 0 ? Math.max(1, reservation.deadlineMs - reservation.startedMs) : 0,
    graceMs: graceOf(config),
  };
}

async function findAccount(user: string): Promise<{ name: string; uid: number; gid: number; home: string }> {
  const darwin = process.platform === 'darwin';
  const lookUp = promisify(execFile)(darwin ? 'id' : 'getent', [darwin ? '-P' : 'passwd', '--', user], {
    timeout: 5000,
  });
  const fields = (await lookUp.catch(() => undefined))?.stdout.trim().split(':') ?? [];
  const [name, , uid, gid] = fields;
  if (!name || !uid || !gid) throw new Error(`runAs names the user ${user}, who does not exist on this node`);
  if (![0, Number(uid)].includes(process.getuid?.() ?? -1)) throw new Error('runAs needs an agent that runs as root');
  return { name, uid: Number(uid), gid: Number(gid), home: fields.at(-2) ?? '/' };
}
