import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { z } from 'zod';
import type { BusOptions } from '../bus/index.js';
import { ADMIN, BerthError, messageOf, validate } from '../model/index.js';

/** What `berth up` and `berth login` leave in context.json for other programs. */
export interface Context {
  cluster?: string;
  natsUrl: string;
  httpUrl?: string;
  token?: string;
  ca?: string;
  /** The addresses that other machines use, for join strings. */
  advertised?: { natsUrl: string; httpUrl: string };
  /** Only `berth up` writes them. */
  pids?: { nats?: number; redis?: number };
}

export interface ConnectOptions extends Partial<BusOptions> {
  /** Where context.json is. Default: BERTH_HOME, else ~/.berth. */
  home?: string;
  /** What `berth token create` prints; it stands for natsUrl, token and ca. */
  join?: string;
  /** How long a call goes on retrying while Berth is unavailable or overloaded. Default: 15 s. */
  retryMs?: number;
}

const contextSchema: z.ZodType<Context> = z.object({
  cluster: z.string().optional(),
  natsUrl: z.string(),
  httpUrl: z.string().optional(),
  token: z.string().optional(),
  ca: z.string().optional(),
  advertised: z.object({ natsUrl: z.string(), httpUrl: z.string() }).optional(),
  pids: z.object({ nats: z.number().optional(), redis: z.number().optional() }).optional(),
});

const JOIN_PREFIX = 'berth1:';

export const berthHome = (home?: string): string =>
  path.resolve(home ?? (process.env.BERTH_HOME || path.join(os.homedir(), '.berth')));

export const contextFile = (home?: string): string => path.join(berthHome(home), 'context.json');

export function readContext(home?: string): Context | undefined {
  const file = contextFile(home);
  if (!fs.existsSync(file)) return undefined;
  try {
    return validate(contextSchema, JSON.parse(fs.readFileSync(file, 'utf8').trim()));
  } catch (error) {
    // JSON.parse quotes the text, which holds a token.
    const cause = error instanceof SyntaxError ? 'it is not JSON' : messageOf(error);
    throw new BerthError('invalid', `Cannot read ${file}: ${cause}. Run \`berth up\` or \`berth login\` again.`, {
      file,
    });
  }
}

/** For showing or handing on: a URL may hold a user and password. */
export const withoutLogin = (natsUrl: string): string => natsUrl.replace(/(^|\/\/|,)[^,/]*@/g, '$1');

export function encodeJoin({ natsUrl, httpUrl, token, ca }: Context): string {
  return JOIN_PREFIX + Buffer.from(JSON.stringify({ natsUrl, httpUrl, token, ca })).toString('base64url');
}

export function decodeJoin(join: string): Context {
  try {
    const encoded = join.replace(/\s/g, '').split(JOIN_PREFIX)[1] ?? '';
    return validate(contextSchema, JSON.parse(Buffer.from(encoded, 'base64url').toString()));
  } catch {
    throw new BerthError('invalid', 'This is not a whole join string. Copy it again from `berth token create`.');
  }
}

/** Options override BERTH_* variables, which override context.json. */
export function resolveConnection(options: ConnectOptions = {}): BusOptions {
  const variable = (name: string): string | undefined => process.env[`BERTH_${name}`] || undefined;
  const join = options.join ?? (options.natsUrl ? undefined : variable('JOIN'));
  const given = options.natsUrl ?? (join ? undefined : variable('NATS_URL'));
  const stored = join ? decodeJoin(join) : readContext(options.home);
  const natsUrl = given ?? stored?.natsUrl;
  if (!natsUrl) {
    const advice = 'Start one with `berth up`, join one with `berth login`, or set BERTH_NATS_URL and BERTH_TOKEN.';
    throw new BerthError('unavailable', `No Berth is known here: there is no ${contextFile(options.home)}. ${advice}`);
  }
  // A stored token is never sent to another server than its own.
  const context = natsUrl === stored?.natsUrl ? stored : undefined;
  const caFile = variable('CA_FILE');
  return {
    natsUrl,
    token: options.token ?? (options.join ? undefined : variable('TOKEN')) ?? context?.token,
    cluster: options.cluster ?? variable('CLUSTER') ?? context?.cluster,
    principal: options.principal ?? variable('PRINCIPAL') ?? ADMIN,
    ca: options.ca ?? (caFile ? fs.readFileSync(caFile, 'utf8') : context?.ca),
    patient: options.patient,
  };
}
