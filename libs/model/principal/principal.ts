import { BerthError } from '../api/failure.js';
import type { Principal } from '../generated/proto.js';
import * as field from '../schema/fields.js';
import { fields } from '../schema/validate.js';
import { type Role, ROLES } from '../wire/vocabulary.js';

export function principalOf(name: string, role: Role): Principal {
  const limits = { maxReservations: 0, requestsPerSecond: 0 };
  return { name, role, environments: [], exec: role === 'admin', ...limits, createdMs: 0, passwordHash: '' };
}

/** Every cluster has these without storing them: the operator, Berth's services, and the agent of `berth up`. */
export const ADMIN = 'admin';
export const SERVICE = 'service';
export const LOCAL_AGENT = 'local';
export const BUILT_IN_PRINCIPALS: ReadonlyMap<string, Principal> = new Map(
  [principalOf(ADMIN, 'admin'), principalOf(SERVICE, 'admin'), principalOf(LOCAL_AGENT, 'agent')].map((principal) => [
    principal.name,
    principal,
  ]),
);

const INCLUDED_ROLES: Record<Role, readonly Role[]> = {
  viewer: ['viewer'],
  client: ['viewer', 'client'],
  agent: ['agent'],
  admin: ROLES,
};

export const mayActAs = (principal: Principal, role: Role): boolean => INCLUDED_ROLES[principal.role].includes(role);

export const hasExpired = ({ expiresMs = Infinity }: Pick<Principal, 'expiresMs'>, nowMs: number): boolean =>
  expiresMs <= nowMs;

/** A token is `<cluster>.<principal>.<secret>`. On NATS it is the password of the user `<cluster>.<principal>`. */
export function parseToken(token: string): { cluster: string; principal: string } {
  const [cluster = '', principal = '', secret, ...rest] = token.split('.');
  const named = [cluster, principal].every((part) => field.subjectToken.safeParse(part).success);
  if (!named || !secret || !/^[\w-]{1,128}$/.test(secret) || rest.length > 0) {
    throw new BerthError('unauthenticated', 'This is not a Berth token. Get one with `berth token create`.');
  }
  return { cluster, principal };
}

export const identitySchema = fields({ cluster: field.subjectToken, principal: field.subjectToken });
