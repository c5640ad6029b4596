// The public surface of the package.
export type { EnvironmentDocument } from '../model/environment-document.js';
export type { EnvironmentDefinition, EnvironmentView as Environment } from '../model/environment-view.js';
export type { EventType, EventView as BerthEvent } from '../model/event.js';
export { BerthError, type ErrorCode, type ErrorView as ErrorDetails } from '../model/failure.js';
export type { GpuView as Gpu, NodeView as Node } from '../model/node-view.js';
export type { RequestDocument as Request } from '../model/request-document.js';
export type { EndReason, Phase, ReservationState } from '../model/reservation.js';
export type { MemberView as Member, ReservationView as Reservation } from '../model/reservation-view.js';
export type { AuditView as Audit, ExplanationView as Explanation, UsageView as Usage } from '../model/results.js';
export { type Berth, connect, type EventOptions, type WaitOptions } from './berth.js';
export type { ConnectOptions } from './context.js';
export type { Lease } from './lease.js';
