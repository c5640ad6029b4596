import { z } from 'zod';
import { nothing, option, page, reference } from '../api/inputs.js';
import { gives, pageOf, verb } from '../api/verb.js';
import type { Principal } from '../generated/proto.js';
import { LIMITS } from '../limits.js';
import * as field from '../schema/fields.js';
import { formsOf } from '../schema/forms.js';
import { bool, number, text, texts, time, view, whole } from '../schema/views.js';
import { formatTime } from '../values/units.js';
import { codecs } from '../wire/codecs.js';
import { ROLES } from '../wire/vocabulary.js';

const rights = {
  name: field.subjectToken,
  role: z.enum(ROLES),
  environments: field.list(field.identifier, LIMITS.nodeLabels).prefault([]),
  exec: option,
  maxReservations: field.wholeAmount.prefault(0),
  requestsPerSecond: field.wholeAmount.prefault(0),
  expiresMs: field.wholeTimeMs.optional(),
};
const newRights = formsOf(codecs.Rights, rights);
const newPrincipal = formsOf(codecs.Principal, {
  ...rights,
  createdMs: field.wholeAmount.prefault(0),
  passwordHash: z.string().regex(/^\$2[aby]\$\d\d\$[./A-Za-z0-9]{53}$/, 'must be a bcrypt hash'),
});

const principalView = view('Principal', () =>
  z.object({
    name: text,
    role: z.enum(ROLES),
    environments: texts.describe('Those it may reserve in, of which the first is its default; empty is all'),
    exec: bool,
    maxReservations: whole.describe("0 is the cluster's default"),
    requestsPerSecond: number.describe("0 is the cluster's default"),
    createdAt: time.optional(),
    expiresAt: time.optional().describe('The token is revoked then'),
  }),
);
export type PrincipalView = z.infer<typeof principalView>;

function presentPrincipal({ passwordHash: _secret, createdMs, expiresMs, ...shown }: Principal): PrincipalView {
  const createdAt = createdMs > 0 && { createdAt: formatTime(createdMs) };
  return { ...shown, ...createdAt, ...(expiresMs !== undefined && { expiresAt: formatTime(expiresMs) }) };
}

const principal = gives(codecs.Principal, principalView, presentPrincipal);

export const PRINCIPAL_VERBS = {
  whoami: verb('allocator', 'viewer', nothing, principal, {
    summary: "Get the token's principal and role",
    route: 'GET /v1/whoami',
  }),
  principals: verb('allocator', 'admin', page, pageOf(codecs.PrincipalPage, principal), { summary: 'List principals' }),
  'add-principal': verb('allocator', 'admin', newPrincipal, principal, { summary: 'Add a principal' }),
  'update-principal': verb('allocator', 'admin', newRights, principal, { summary: "Replace a principal's rights" }),
  'remove-principal': verb('allocator', 'admin', reference, principal, { summary: 'Remove a principal' }),
};
