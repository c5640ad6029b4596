import { z } from 'zod';
import { filter, id, message, option, page, paging, position, reference, waitMs } from '../api/inputs.js';
import { gives, pageOf, verb } from '../api/verb.js';
import { commandView, presentCommand } from '../job/view.js';
import { LIMITS } from '../limits.js';
import { requestDocument, requestSchema, ttlMs } from '../request/fields.js';
import * as field from '../schema/fields.js';
import { formsOf } from '../schema/forms.js';
import { codecs } from '../wire/codecs.js';
import { PHASES, RESERVATION_STATES } from '../wire/vocabulary.js';
import { explanationView, presentExplanation } from './explanation.js';
import { logPageView, presentLogs } from './logs.js';
import { presentReservation, reservationView } from './view.js';

const request = {
  codec: codecs.Request,
  schema: requestSchema,
  document: requestDocument,
  documentBy: () => requestDocument,
};
const renewal = formsOf(codecs.Renewal, { id, ttlMs });
export const renewalDocument = renewal.document;

const release = formsOf(codecs.Release, {
  id,
  force: option,
  exitCode: field.exitCode.optional(),
  stopped: z.boolean().optional(),
});

const extension = formsOf(codecs.Extension, {
  id,
  byMs: {
    wire: field.wholeDurationMs.min(1),
    name: 'by',
    document: field.duration.refine((ms) => ms > 0, 'must be above zero'),
  },
  key: filter.describe('Makes a retry safe'),
});

const phaseReport = formsOf(codecs.PhaseReport, {
  id,
  phase: z.enum(PHASES),
  progress: z.number().min(0).max(100).optional(),
  message,
});

const logQuery = formsOf(codecs.LogQuery, {
  id,
  member: field.count(LIMITS.members).prefault(0),
  offset: position.prefault(0),
  tailBytes: position.optional(),
  waitMs,
});

const reservationQuery = formsOf(codecs.ReservationQuery, {
  state: z.enum(['', ...RESERVATION_STATES.filter((state) => state !== 'ended')]).prefault(''),
  principal: filter,
  environment: filter,
  node: filter,
  tags: field.looseLabels().prefault({}),
  ...paging,
});

const reservation = gives(codecs.Reservation, reservationView, presentReservation);
const submitted = gives(codecs.Submitted, reservationView, (sent) => presentReservation(sent.reservation));
export const reservationPage = pageOf(codecs.ReservationPage, reservation);

export const RESERVATION_VERBS = {
  reserve: verb('allocator', 'client', request, submitted, {
    summary: 'Reserve resources',
    route: 'POST /v1/reservations',
  }),
  explain: verb('allocator', 'viewer', request, gives(codecs.Explanation, explanationView, presentExplanation), {
    summary: 'Try a request without reserving',
    route: 'POST /v1/explain',
  }),
  renew: verb('allocator', 'client', renewal, reservation, {
    summary: 'Renew a lease',
    route: 'POST /v1/reservations/:id/renew',
  }),
  release: verb('allocator', 'client', release, reservation, {
    summary: 'Release a reservation, or leave the queue',
    route: 'DELETE /v1/reservations/:id',
  }),
  extend: verb('allocator', 'client', extension, reservation, {
    summary: 'Lengthen the duration of a reservation',
    route: 'POST /v1/reservations/:id/extend',
  }),
  report: verb('allocator', 'client', phaseReport, reservation, {
    summary: 'Report a phase',
    route: 'POST /v1/reservations/:id/report',
  }),
  logs: verb('allocator', 'client', logQuery, gives(codecs.LogPage, logPageView, presentLogs), {
    summary: "Read a command's output",
    route: 'GET /v1/reservations/:id/logs',
    delay: 'poll',
    onlyReads: true,
  }),
  show: verb('allocator', 'viewer', reference, reservation, {
    summary: 'Get a reservation, perhaps after waiting for it',
    route: 'GET /v1/reservations/:id',
  }),
  command: verb('allocator', 'client', reference, gives(codecs.Command, commandView, presentCommand), {
    summary: "Get a reservation's command, folder and variables, as its holder or an admin",
    route: 'GET /v1/reservations/:id/command',
    onlyReads: true,
  }),
  reservations: verb('allocator', 'viewer', reservationQuery, reservationPage, {
    summary: 'List live reservations, oldest first',
    route: 'GET /v1/reservations',
  }),
  queue: verb('allocator', 'viewer', page, reservationPage, {
    summary: 'List waiters, in the order of service',
    route: 'GET /v1/queue',
  }),
};
