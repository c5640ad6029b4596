import type { PrincipalView } from '../../libs/model/index.js';
import type { CreatedToken } from '../../services/server/tokens/stored.js';
import { clock, listing, paragraphs, when } from '../layout.js';

export function renderTokens(principals: PrincipalView[]): string {
  if (principals.length === 0) return 'No tokens but the built-in admin. Make one with `berth token create`.';
  return listing(
    principals,
    {
      NAME: ({ name }) => name,
      ROLE: ({ role }) => role,
      ENVIRONMENTS: ({ environments }) => environments.join(','),
      EXEC: ({ exec }) => (exec ? 'yes' : 'no'),
      RESERVATIONS: ({ maxReservations }) => maxReservations || undefined,
      'REQUESTS/S': ({ requestsPerSecond }) => requestsPerSecond || undefined,
      EXPIRES: ({ expiresAt }) => clock(expiresAt),
      CREATED: ({ createdAt }) => clock(createdAt),
    },
    { spare: ['CREATED'] },
  );
}

export function renderCreated({ name, role, token, join, authorization, expiresAt }: CreatedToken): string {
  const use =
    role === 'agent'
      ? 'On the machine that is to join:\n  berth agent --join'
      : 'Its holder logs in with:\n  berth login';
  return paragraphs(
    `Created ${name} (${role}). Its token is shown only this once:\n  ${token}`,
    `${use} ${join}`,
    expiresAt && `It expires at ${when(expiresAt)}.`,
    authorization && `It works once you add this user to your NATS server, and reload it:\n${authorization}`,
  );
}
