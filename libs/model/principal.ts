import { z } from 'zod';
import { BerthError } from './failure.js';
import * as field from './fields.js';
import { LIMITS } from './limits.js';
import { fields } from './validate.js';

export const ROLES = ['viewer', 'client', 'agent', 'admin'] as const;
export type Role = (typeof ROLES)[number];

export interface Principal {
  name: string;
  role: Role;
  /** Those it may reserve in; the first is its default. Empty is all. */
  environments: string[];
  exec: boolean;
  /** 0 is the cluster's default, here and for the rate. */
  maxReservations: number;
  requestsPerSecond: number;
  createdMs: number;
  passwordHash: string;
}

export function principalOf(name: string, role: Role): Principal {
  const limits = { maxReservations: 0, requestsPerSecond: 0 };
  return { name, role, environments: [], exec: role === 'admin', ...limits, createdMs: 0, passwordHash: '' };
}

/** The operator, Berth's own services, and the agent that `berth up` runs. They exist in every cluster, unstored. */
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

export const principalSchema = fields({
  name: field.subjectToken,
  role: z.enum(ROLES),
  environments: field.list(field.identifier, LIMITS.nodeLabels).prefault([]),
  exec: z.boolean().prefault(false),
  maxReservations: field.wholeAmount.prefault(0),
  requestsPerSecond: field.wholeAmount.prefault(0),
  createdMs: field.wholeAmount.prefault(0),
  passwordHash: z.string().regex(/^\$2[aby]\$\d\d\$[./A-Za-z0-9]{53}$/, 'must be a bcrypt hash'),
});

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
