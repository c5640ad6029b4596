// The commands that make tokens and use them.
import { Option } from 'commander';
import { berthHome, contextFile, withoutLogin } from '../../libs/client/context.js';
import { isJoin } from '../../libs/client/join.js';
import { ADMIN, BerthError, parseToken, ROLES } from '../../libs/model/index.js';
import type { ServerFlags } from '../../services/server/config.js';
import type { TokenRequest } from '../../services/server/tokens/stored.js';
import type { BerthCommand } from '../command.js';
import { type ConnectionFlags, connectionOf, connectOptions, withBerth } from '../connection.js';
import { expiry } from '../expiry.js';
import { listed } from '../flag-values.js';
import { note, print } from '../output.js';
import { addServerFlags, readServerConfig } from '../server-flags.js';
import { renderCreated, renderTokens } from '../views/token.js';

type CreateFlags = ConnectionFlags & Omit<TokenRequest, 'name' | 'environments'> & { env?: string[]; expires?: number };
type UpdateFlags = Partial<CreateFlags> & { anyEnv?: boolean };

const NO_DASHBOARD = 'No dashboard is known here. Run `berth up` or `berth login` first.';
const MAX_INPUT_BYTES = 2 ** 20;

export function register(program: BerthCommand): void {
  const token = program
    .command('token')
    .description('Create, list, change and revoke tokens')
    .examples('token create ci --role client --env research', 'token list', 'token revoke ci');

  token
    .client('create <name>', 'Make a token and its join string, which are shown only this once')
    .addOption(new Option('--role <role>', 'what it may do').choices(ROLES).makeOptionMandatory())
    .option(
      '--env <id>',
      'an environment it may reserve in; repeatable; the first is its default (default: all)',
      listed,
    )
    .option('--exec', 'let it run commands on nodes that allow them')
    .option('--max-reservations <count>', "its limit of live reservations (default: the cluster's)")
    .option('--requests-per-second <count>', "its limit of requests (default: the cluster's)")
    .option('--expires <when>', 'revoke it after a duration such as 90d, or at a UTC date or time', expiry)
    .examples('token create gpu-1 --role agent', 'token create ci --role client --env research --exec --expires 90d')
    .action(async (name: string, flags: CreateFlags) => {
      const { role, env: environments = [], exec, maxReservations, requestsPerSecond } = flags;
      const expiresMs = flags.expires === Infinity ? undefined : flags.expires;
      const wanted = { name, role, environments, exec, maxReservations, requestsPerSecond, expiresMs };
      const { createToken } = await import('../../services/server/tokens/stored.js');
      print(await createToken(wanted, connectOptions(flags), note), renderCreated);
    });

  token
    .client('list', 'List the tokens, without their secrets')
    .examples('token list')
    .prints(renderTokens, async (berth) => (await import('../../services/server/tokens/stored.js')).allTokens(berth));

  token
    .client('update <name>', "Change a token's rights; its secret, and what is not named here, stay")
    .addOption(new Option('--role <role>', 'what it may do').choices(ROLES.filter((role) => role !== 'agent')))
    .option('--env <id>', 'an environment it may reserve in, in place of those it has; repeatable', listed)
    .addOption(new Option('--any-env', 'let it reserve in every environment').conflicts('env'))
    .option('--exec', 'let it run commands on nodes that allow them')
    .option('--no-exec', 'let it start no more commands')
    .option('--max-reservations <count>', "its limit of live reservations; 0 is the cluster's")
    .option('--requests-per-second <count>', "its limit of requests; 0 is the cluster's")
    .option('--expires <when>', 'a duration from now, a UTC date or time, or never', expiry)
    .examples('token update ci --env research --env batch --exec', 'token update intern --expires 30d')
    .action(update);

  token
    .client('revoke <name>', 'End a token and cut its connections; its reservations and nodes stay')
    .examples('token revoke ci')
    .action(async (name: string, flags: ConnectionFlags) => {
      const { revokeToken } = await import('../../services/server/tokens/stored.js');
      print(await revokeToken(name, connectOptions(flags), note), () => `Revoked ${name}.`);
    });

  token
    .client('link', 'Print a link that signs in to the dashboard with the token in use')
    .examples('token link')
    .action(async (flags: ConnectionFlags) => {
      const { httpUrl, token } = connectionOf(flags);
      if (!httpUrl || !token) throw new BerthError('not_found', NO_DASHBOARD);
      const { signInLink } = await import('../../services/gateway/index.js');
      print({ link: signInLink(httpUrl, token) }, ({ link }) => link);
    });

  token
    .command('rotate-admin')
    .description("Replace the admin's token, on the machine of `berth up`")
    .option('--home <dir>', 'the home of `berth up` (BERTH_HOME, default ~/.berth)')
    .option('--cluster <name>', 'which cluster, when it is not running (BERTH_CLUSTER)')
    .examples('token rotate-admin')
    .action(async (flags: ServerFlags) => {
      const { rotateAdmin } = await import('../../services/server/tokens/built-in.js');
      const token = await rotateAdmin(await readServerConfig(flags), note);
      print({ name: ADMIN, token }, () => `The admin's new token:\n  ${token}`);
    });

  token
    .command('authorization')
    .flags(addServerFlags)
    .description('Print the authorization block for a NATS server of your own')
    .examples('token authorization --redis redis://redis.lan:6379 > users.conf')
    .action(async (flags: ServerFlags) => {
      const { natsAuthorization } = await import('../../services/server/tokens/built-in.js');
      const block = await natsAuthorization(await readServerConfig(flags), note);
      print(block, () => block.authorization.trimEnd());
    });

  program
    .command('login')
    .description('Check a join string, and keep it for the commands and programs of this user')
    .argument('<join>', 'from `berth token create`, or a token with --nats; - reads it from stdin')
    .option('--home <dir>', 'where context.json goes (BERTH_HOME, default ~/.berth)')
    .option('--nats <url>', 'the address to reach the cluster by, when the string names another')
    .examples('login berth1:eNo…', 'login - < join.txt', 'login "$JOIN" --nats tls://10.0.0.5:4222')
    .action(login);
}

async function update(name: string, flags: UpdateFlags): Promise<void> {
  const { role, exec, maxReservations, requestsPerSecond, expires: expiresMs } = flags;
  const environments = flags.anyEnv ? [] : flags.env;
  const change = { role, environments, exec, maxReservations, requestsPerSecond, expiresMs };
  if (Object.values(change).every((value) => value === undefined))
    throw new BerthError('invalid', 'Nothing is to be changed. `berth token update --help` lists the flags.');
  const { updateToken } = await import('../../services/server/tokens/stored.js');
  print(await updateToken({ name, ...change }, connectOptions(flags), note), (updated) => renderTokens([updated]));
}

async function login(argument: string, flags: ConnectionFlags): Promise<void> {
  const { readSource } = await import('../../libs/files/source.js');
  const text = (argument === '-' ? readSource('-', MAX_INPUT_BYTES).text : argument).trim();
  const given = isJoin(text) || !flags.nats ? { ...flags, join: text } : { ...flags, token: text };
  const { natsUrl, httpUrl, token = '', ca } = connectionOf(given);
  const { cluster, principal } = parseToken(token);
  const role = await withBerth(given, (berth) => berth.call('whoami', {})).then(
    (known) => known.role,
    (error: unknown) => {
      // Only an agent may not ask who it is.
      if (error instanceof BerthError && error.code === 'forbidden') return 'agent';
      throw error;
    },
  );

  const { saveLogin } = await import('../../services/server/home/context-file.js');
  const home = berthHome(flags.home);
  saveLogin(home, { cluster, natsUrl, httpUrl, token, ca });
  const known = { cluster, principal, role, natsUrl: withoutLogin(natsUrl), httpUrl, context: contextFile(home) };
  print(known, () => `Logged in to ${cluster} at ${known.natsUrl} as ${principal} (${role}).`);
}
