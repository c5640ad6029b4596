export type * from './generated/proto.js';
export * from './limits.js';

export * from './agent/holdings.js';
export * from './agent/protocol.js';
export * from './api/failure.js';
export type { HttpMethod, Page, PageView, ServiceName } from './api/verb.js';
export * from './api/verbs.js';
export { timeOf } from './calendar/moment.js';
export * from './calendar/view.js';
export { type DeploymentDocument, deploymentsDocument } from './deployment/fields.js';
export * from './deployment/view.js';
export * from './environment/access.js';
export * from './environment/document.js';
export * from './environment/environment.js';
export * from './environment/view.js';
export * from './event/event.js';
export * from './event/search.js';
export { reference } from './api/inputs.js';
export { eventQuery } from './event/verbs.js';
export { JOB_FLAGS, type JobDocument, jobDocument } from './job/fields.js';
export * from './job/indexes.js';
export * from './job/job.js';
export * from './job/stored.js';
export * from './job/view.js';
export * from './ledger/view.js';
export * from './node/config.js';
export * from './node/device-variables.js';
export * from './node/node.js';
export * from './node/run-as.js';
export * from './node/schemas.js';
export * from './node/view.js';
export * from './principal/principal.js';
export type { PrincipalView } from './principal/verbs.js';
export {
  COMMAND_FLAGS,
  REQUEST_FLAGS,
  type RequestDocument,
  requestDocument,
  requestSchema,
} from './request/fields.js';
export * from './request/model-file.js';
export { outputFor, outputPathOf } from './request/output-path.js';
export { variable as variableName } from './request/parts.js';
export * from './request/request.js';
export * from './reservation/explanation.js';
export * from './reservation/logs.js';
export * from './reservation/queue-order.js';
export * from './reservation/reservation.js';
export { renewalDocument } from './reservation/verbs.js';
export * from './reservation/view.js';
export * as field from './schema/fields.js';
export { type Labels, printable } from './schema/fields.js';
export type { Flag } from './schema/forms.js';
export * from './schema/validate.js';
export { NAMED_VIEWS, view } from './schema/views.js';
export type * from './use/peaks.js';
export { DEFAULT_IDLE, DEFAULT_OVERUSE, idleNoticeMs } from './use/policy.js';
export * from './use/schemas.js';
export * from './use/view.js';
export * from './use/waste.js';
export * from './values/amounts.js';
export * from './values/names.js';
export * from './values/units.js';
export * from './values/versions.js';
export * from './wire/codecs.js';
export * from './wire/envelopes.js';
export * from './wire/format.js';
export * from './wire/vocabulary.js';
export { counterIn, idFrom, idsShortenedTo, isJobId, isPlainReservationId, jobIdFrom } from './values/ids.js';
