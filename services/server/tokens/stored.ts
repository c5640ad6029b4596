// The tokens that admins create. The secret of one is made here, and only its hash is sent and stored.
import { type Bus, NatsBus } from '../../../libs/bus/index.js';
import { Berth } from '../../../libs/client/berth.js';
import { type ConnectOptions, resolveConnection, withoutLogin } from '../../../libs/client/context.js';
import { encodeJoin } from '../../../libs/client/join.js';
import {
  BerthError,
  type DocumentOf,
  field,
  fields,
  messageOf,
  type PrincipalView,
  validate,
} from '../../../libs/model/index.js';
import { hashPassword, newToken, renderAuthorization } from './nats-users.js';
import type { Note } from '../teardown.js';
import { syncUsers } from './sync.js';

export type TokenRequest = Omit<DocumentOf<'add-principal'>, 'passwordHash'> & { name: string; environments: string[] };

export interface CreatedToken extends PrincipalView {
  token: string;
  join: string;
  /** The user that must be added to a NATS server that Berth does not run. */
  authorization?: string;
}

const limit = field.count(1e9, 1).optional();
const creation = fields({ name: field.subjectToken, maxReservations: limit, requestsPerSecond: limit });

async function withBus<T>(options: ConnectOptions, work: (berth: Berth, bus: Bus) => Promise<T>): Promise<T> {
  const bus = await NatsBus.connect(resolveConnection(options));
  return work(new Berth(bus, options.retryMs), bus).finally(() => bus.close());
}

function checkRole({ role, environments = [], exec }: Partial<TokenRequest>): void {
  if (role !== 'client' && (environments.length > 0 || (exec && role !== 'admin'))) {
    throw new BerthError('invalid', `--env and --exec are for the role client, not ${role}.`);
  }
}

export async function allTokens(berth: Berth): Promise<PrincipalView[]> {
  let page = await berth.call('principals', {});
  const all = [...page.items];
  while (page.next !== null) {
    page = await berth.call('principals', { cursor: page.next });
    all.push(...page.items);
  }
  return all;
}

export async function createToken(wanted: TokenRequest, options: ConnectOptions, note: Note): Promise<CreatedToken> {
  const { name, role, environments, exec, maxReservations, requestsPerSecond } = wanted;
  const checked = validate(creation, { name, maxReservations, requestsPerSecond });
  checkRole({ role, environments, exec });
  const { advertised, natsUrl, httpUrl, ca } = resolveConnection(options);
  return withBus(options, async (berth, bus) => {
    const token = newToken(bus.cluster, name);
    const passwordHash = hashPassword(token);
    const principal = await berth.call('add-principal', { ...wanted, ...checked, passwordHash });
    // The token is stored by now, so it is returned whatever else goes wrong.
    const warn = (error: unknown): void => note(`Warning: ${messageOf(error)}`);
    await warnOfUnknown(berth, environments, note).catch(warn);
    const berthRunsNats = await syncUsers(bus).catch(warn);
    const needsUser = berthRunsNats === false && bus.checksTokens;
    const user = { cluster: bus.cluster, principal: name, role: principal.role, passwordHash };
    const join = encodeJoin({ ...(advertised ?? { natsUrl: withoutLogin(natsUrl), httpUrl, ca }), token });
    return { ...principal, token, join, authorization: needsUser ? renderAuthorization([user]) : undefined };
  });
}

/** What is left out stays as it is. A limit of 0 is the cluster's, and an `expiresMs` of Infinity is never. */
export type TokenChange = Partial<Omit<TokenRequest, 'createdMs'>> & { name: string };

const anyLimit = field.count(1e9).optional();
const changedLimits = fields({ maxReservations: anyLimit, requestsPerSecond: anyLimit });

function rightsAfter(before: PrincipalView, change: TokenChange): DocumentOf<'update-principal'> {
  const { name, role = before.role, expiresMs = before.expiresAt ? Date.parse(before.expiresAt) : Infinity } = change;
  checkRole({ ...change, role });
  const staysClient = role === 'client' && before.role === 'client';
  return {
    name,
    role,
    environments: change.environments ?? (staysClient ? before.environments : []),
    exec: change.exec ?? (staysClient && before.exec),
    maxReservations: change.maxReservations ?? before.maxReservations,
    requestsPerSecond: change.requestsPerSecond ?? before.requestsPerSecond,
    expiresMs: expiresMs === Infinity ? undefined : expiresMs,
  };
}

export function updateToken(change: TokenChange, options: ConnectOptions, note: Note): Promise<PrincipalView> {
  const { name, maxReservations, requestsPerSecond } = change;
  const limits = validate(changedLimits, { maxReservations, requestsPerSecond });
  return withBus(options, async (berth, bus) => {
    const before = (await allTokens(berth)).find((token) => token.name === name);
    if (!before)
      throw new BerthError(
        'not_found',
        `There is no token ${name} that can be changed. \`berth token list\` has them.`,
      );
    await warnOfUnknown(berth, change.environments ?? [], note);
    const after = await berth.call('update-principal', rightsAfter(before, { ...change, ...limits }));
    const needsOtherUser = after.role !== before.role && name !== bus.principal;
    if (needsOtherUser && !(await syncUsers(bus)) && bus.checksTokens)
      note('Its role has changed, so give your NATS server the new output of `berth token authorization`.');
    return after;
  });
}

async function warnOfUnknown(berth: Berth, environments: string[], note: Note): Promise<void> {
  const known = environments.length > 0 ? (await berth.environments()).map(({ id }) => id) : [];
  for (const id of environments) if (!known.includes(id)) note(`Warning: there is no environment ${id} yet.`);
}

export function revokeToken(name: string, options: ConnectOptions, note: Note): Promise<PrincipalView> {
  return withBus(options, async (berth, bus) => {
    const principal = await berth.call('remove-principal', { id: name });
    // No answer reaches one who has revoked their own token.
    if (name !== bus.principal && !(await syncUsers(bus)) && bus.checksTokens) {
      const user = `${bus.cluster}.${name}`;
      note(`Berth refuses it from now on. To cut its connections, remove ${user} from your NATS server.`);
    }
    return principal;
  });
}
