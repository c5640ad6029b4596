// The results of verbs that have no file of their own, each with the form that users see.
import { type Amounts, presentAmounts, unitOf } from './amounts.js';
import { type Event, type EventView, presentEvent } from './event.js';
import {
  type ErrorView,
  type Failure,
  type NodeVerdict,
  type NodeVerdictView,
  presentFailure,
  presentVerdict,
} from './failure.js';
import { type NodeStatus, type NodeView, presentNode } from './node-view.js';
import type { Principal } from './principal.js';
import type { Reservation } from './reservation.js';
import { presentReservation, type ReservationView } from './reservation-view.js';
import { formatTime } from './units.js';

export interface Page<T> {
  items: T[];
  /** The cursor of the next page; empty on the last. */
  next: string;
}

export interface PageView<T> {
  items: T[];
  next: string | null;
}

export function presentPage<T, View>(present: (item: T) => View): (page: Page<T>) => PageView<View> {
  return ({ items, next }) => ({ items: items.map(present), next: next || null });
}

export interface Submitted {
  reservation: Reservation;
  repeat: boolean;
}

export interface Explanation {
  grant?: Reservation;
  refusal?: Failure;
  raised: Amounts;
  nodes: NodeVerdict[];
  omittedNodes: number;
}

export interface ExplanationView {
  fits: boolean;
  /** What `reserve` would grant now. It has no id and no token. */
  grant?: ReservationView;
  pricePerHour?: number;
  /** The amounts that rules raised above what was asked. */
  raised?: Record<string, number>;
  /** What `reserve` would answer, without `wait`. */
  error?: ErrorView;
  /** Nodes that cannot take it, nearest first. */
  nodes: NodeVerdictView[];
  omittedNodes: number;
}

export function presentExplanation({ grant, refusal, raised, nodes, omittedNodes }: Explanation): ExplanationView {
  return {
    fits: grant !== undefined,
    ...(grant && {
      grant: presentReservation(grant),
      pricePerHour: grant.pricePerHour,
      raised: presentAmounts(raised),
    }),
    ...(refusal && { error: presentFailure(refusal) }),
    nodes: nodes.map(presentVerdict),
    omittedNodes,
  };
}

export interface DrainEntry {
  id: string;
  name: string;
  principal: string;
  /** For a dry run: the nodes it would fit on instead, or why there are none. */
  movesTo: string[];
  problem: string;
}

export interface DrainPlan {
  node: NodeStatus;
  entries: DrainEntry[];
}

export interface DrainView {
  node: NodeView;
  reservations: DrainEntry[];
}

export const presentDrain = ({ node, entries }: DrainPlan): DrainView => ({
  node: presentNode(node),
  reservations: entries,
});

export interface FieldChange {
  path: string;
  before?: string;
  after?: string;
}

export interface EnvironmentChange {
  id: string;
  action: 'created' | 'changed' | 'unchanged' | 'removed';
  fields: FieldChange[];
}

export interface Applied {
  changes: EnvironmentChange[];
  warnings: string[];
  dryRun: boolean;
}

export interface PrincipalView extends Omit<Principal, 'passwordHash' | 'createdMs'> {
  createdAt?: string;
}

export function presentPrincipal({ passwordHash: _secret, createdMs, ...principal }: Principal): PrincipalView {
  return { ...principal, ...(createdMs > 0 && { createdAt: formatTime(createdMs) }) };
}

export interface UsageRow {
  group: string[];
  stepStartMs: number;
  running: number;
  inUse: Amounts;
  amountHours: Amounts;
  cost: number;
}

export interface Usage {
  sinceMs: number;
  untilMs: number;
  completeSinceMs: number;
  by: string[];
  rows: UsageRow[];
}

export interface UsageRowView {
  /** Its value for each entry of `by`, under that entry's name: `environment`, `principal`, `tag:KEY`. */
  group: Record<string, string>;
  /** With `step`: when this row's part of the interval starts. */
  start?: string;
  /** Reservations, and their cores, bytes and devices, now. With `step`, both are empty. */
  running: number;
  inUse: Record<string, number>;
  /** Core-hours, GiB-hours and device-hours in the interval. */
  hours: Record<string, number>;
  cost: number;
}

export interface UsageView {
  since: string;
  until: string;
  /** Set when retention has dropped history inside the interval: the figures are complete only from this time. */
  completeSince?: string;
  rows: UsageRowView[];
}

export function presentUsage({ sinceMs, untilMs, completeSinceMs, by, rows }: Usage): UsageView {
  const presentRow = ({ group, stepStartMs, running, inUse, amountHours, cost }: UsageRow): UsageRowView => ({
    group: Object.fromEntries(by.map((name, index) => [name, group[index] ?? ''])),
    ...(stepStartMs > 0 && { start: formatTime(stepStartMs) }),
    running,
    inUse: presentAmounts(inUse),
    hours: Object.fromEntries(Object.entries(amountHours).map(([id, amount]) => [id, amount / unitOf(id)])),
    cost,
  });
  return {
    since: formatTime(sinceMs),
    until: formatTime(untilMs),
    ...(completeSinceMs > sinceMs && { completeSince: formatTime(completeSinceMs) }),
    rows: rows.map(presentRow),
  };
}

export interface Book {
  environment: string;
  running: number;
  amounts: Amounts;
}

export interface Books {
  seq: number;
  environments: Book[];
  problems: string[];
}

export interface AuditView {
  ok: boolean;
  /** The event as of which the ledger and the live reservations were compared. */
  seq: number;
  environments: { environment: string; running: number; inUse: Record<string, number> }[];
  problems: string[];
}

export function presentAudit({ seq, environments, problems }: Books): AuditView {
  const books = environments.map(({ amounts, ...book }) => ({ ...book, inUse: presentAmounts(amounts) }));
  return { ok: problems.length === 0, seq, environments: books, problems };
}

export interface EventPage {
  items: Event[];
  next: number;
  caughtUp: boolean;
}

export interface EventPageView extends Omit<EventPage, 'items'> {
  items: EventView[];
}

export const presentEventPage = (page: EventPage): EventPageView => ({ ...page, items: page.items.map(presentEvent) });
