import { type CommandView, formatBytes, type MemberView, type ReservationView } from '../../libs/model/index.js';
import { amounts, type Cell, clock, decimal, facts, fromNow, listing, pairs, paragraphs, when } from '../layout.js';
import { shellLine } from '../shell-words.js';
import { inLocalTime } from '../time-zone.js';
import { describePresentUse, peakColumns, presentUseColumns, useFacts } from './use.js';
import { datedKind, startsIn, waitingFacts, whenLocal, whyWaiting } from './waiting.js';

/** Says what all members hold together, or what a waiter asks for. */
export function resourcesOf({ members, waiting }: ReservationView): string {
  if (members.length === 0 && waiting) {
    return amounts(waiting.resources) + (waiting.members > 1 ? ` on each of ${waiting.members} nodes` : '');
  }
  const total: Record<string, number> = {};
  for (const { resources } of members) for (const id in resources) total[id] = (total[id] ?? 0) + (resources[id] ?? 0);
  return amounts(total);
}

/** Until a booking starts, its members are the room that is kept for it. */
const roomOf = ({ state, members, booking }: ReservationView): MemberView[] =>
  state === 'queued' && booking ? booking.members : members;

/** Gives `gpu-1[gpu0,gpu1]` for each member. */
export function placesOf(reservation: ReservationView): string {
  const place = ({ nodeName, gpus }: MemberView): string =>
    nodeName + (gpus.length > 0 ? `[${gpus.map(({ id }) => id).join(',')}]` : '');
  return roomOf(reservation).map(place).join(' ');
}

function status(reservation: ReservationView): string {
  const { state, phase, progress, reason, cause, exitCode } = reservation;
  const dated = datedKind(reservation);
  if (dated) return `${state}: ${dated}`;
  const why = cause ? `${reason} (${cause})` : reason;
  if (reason) return `${state}: ${why}${exitCode === undefined ? '' : `, exit code ${exitCode}`}`;
  if (state === 'queued' || phase === 'scheduled') return state;
  return `${state}: ${phase}${progress === undefined ? '' : ` ${decimal(progress, 0)}%`}`;
}

const WHO: Record<string, (reservation: ReservationView) => Cell> = {
  ID: ({ id }) => id,
  NAME: ({ name }) => name,
  PRINCIPAL: ({ principal }) => principal,
  ENVIRONMENT: ({ environment, free }) => environment + (free ? ' (free)' : ''),
};

/** Gives `JOB:INDEX`, and from the second attempt on its number too. */
export function taskOf({ job, index, attempt = 1 }: ReservationView): string | undefined {
  return job && `${job}:${index}${attempt > 1 ? ` (attempt ${attempt})` : ''}`;
}

/** A list has this column only if one of its reservations is an attempt. */
const taskColumn = (reservations: ReservationView[]): { TASK?: typeof taskOf } =>
  reservations.some(({ job }) => job) ? { TASK: taskOf } : {};

/** These columns say how a reservation stands, and what it holds where. */
export const HOLDING = { STATE: status, WHERE: placesOf, RESOURCES: resourcesOf };

export function renderLive(reservations: ReservationView[]): string {
  const ends = ({ expiresAt, deadline }: ReservationView): Cell => fromNow([expiresAt, deadline].sort()[0]);
  if (reservations.length === 0) return 'No reservations.';
  return listing(
    reservations,
    {
      ...WHO,
      ...HOLDING,
      EXPIRES: ends,
      ...taskColumn(reservations),
      ...presentUseColumns(reservations),
      ...(reservations.some(({ state }) => state === 'queued') && { STARTS: startsIn }),
    },
    {
      spare: ['RAM USED', 'TASK', 'ENVIRONMENT', 'UTILIZATION', 'VRAM USED', 'STARTS', 'IDLE', 'RESOURCES', 'EXPIRES'],
    },
  );
}

export function renderQueue(waiters: ReservationView[]): string {
  if (waiters.length === 0) return 'No one is waiting.';
  return listing(
    waiters,
    {
      POSITION: (waiter) => datedKind(waiter) ?? waiter.position,
      ...WHO,
      PRIORITY: ({ priority }) => priority,
      ASKS: resourcesOf,
      QUEUED: ({ createdAt }) => fromNow(createdAt),
      'ESTIMATED START': startsIn,
      ...taskColumn(waiters),
      WHY: whyWaiting,
    },
    { prose: 'WHY', spare: ['TASK', 'QUEUED', 'PRIORITY', 'ENVIRONMENT'] },
  );
}

export function renderHistory(reservations: ReservationView[]): string {
  if (reservations.length === 0) return 'No reservation matches.';
  return listing(
    reservations,
    {
      ...WHO,
      STARTED: ({ startedAt }) => clock(startedAt),
      ENDED: ({ endedAt }) => clock(endedAt),
      ...HOLDING,
      ...taskColumn(reservations),
      ...peakColumns(reservations),
    },
    { spare: ['PEAK RAM', 'IDLE GPU-HOURS', 'TASK', 'ENVIRONMENT', 'PEAK VRAM', 'RESOURCES', 'STATE', 'NAME'] },
  );
}

export const renderReservation = (reservation: ReservationView): string => renderWithCommand(reservation, undefined);

export function renderWithCommand(reservation: ReservationView, command: CommandView | undefined): string {
  const { environment, free, expiresAt, deadline, waiting } = reservation;
  const isBooked = reservation.state === 'queued' && reservation.booking !== undefined;
  const described = facts({
    id: reservation.id,
    name: reservation.name,
    deployment: reservation.deployment,
    job: reservation.job,
    task: reservation.index,
    attempt: reservation.attempt,
    inside: reservation.within,
    state: status(reservation),
    message: reservation.message,
    notice: inLocalTime(reservation.notice),
    principal: reservation.principal,
    environment: environment + (free ? ' (free tier)' : ''),
    tags: pairs(reservation.tags),
    command: command && shellLine(command.command),
    folder: command?.cwd,
    priority: reservation.priority || undefined,
    preemptible: reservation.preemptible ? 'yes' : undefined,
    adopted: reservation.adopted ? 'yes' : undefined,
    'price per hour': reservation.pricePerHour ? decimal(reservation.pricePerHour, 6) : undefined,
    'fencing token': reservation.fencingToken || undefined,
    output: reservation.output,
    started: when(reservation.startedAt),
    ended: when(reservation.endedAt),
    ...(reservation.state !== 'ended' && { 'lease ends': when(expiresAt), deadline: when(deadline) }),
    ...useFacts(reservation),
    ...(waiting && { asks: resourcesOf(reservation), why: isBooked ? undefined : inLocalTime(waiting.message) }),
    ...waitingFacts(reservation),
  });
  return paragraphs(described, renderGrant(reservation));
}

export function renderGrant(reservation: ReservationView): string {
  const { model } = reservation;
  const members = roomOf(reservation);
  const fitted = model && {
    model: model.name,
    'gpu layers': model.totalLayers > 0 ? `${model.gpuLayers} of ${model.totalLayers}` : undefined,
    'tensor split': model.tensorSplit.map((part) => decimal(part)).join(', '),
    'in ram': model.offloadedRam ? formatBytes(model.offloadedRam) : undefined,
  };
  return paragraphs(fitted && facts(fitted), ...members.map((member) => renderMember(member, members.length > 1)));
}

function renderMember(member: MemberView, inGang: boolean): string {
  const gpus = member.gpus.map(({ id, model, share, vram, uuid }): [string, string] => {
    const part = share < 1 && `${decimal(share * 100, 1)}%`;
    return [id, [model, part || 'whole', vram && formatBytes(vram), uuid].filter(Boolean).join(', ')];
  });
  return facts({
    node: member.nodeName + (inGang && member.main ? ' (main)' : ''),
    address: member.address,
    resources: amounts(member.resources),
    ...Object.fromEntries(gpus),
    'uses now': describePresentUse(member.use),
    cores: member.cores.join(','),
    ports: member.ports.join(','),
    variables: pairs(member.env),
    docker: member.dockerArgs.join(' '),
  });
}

export const renderRenewed = ({ id, expiresAt }: ReservationView): string =>
  expiresAt ? `${id} is held until ${clock(expiresAt)} (${fromNow(expiresAt)}).` : `${id} has no lease to run out.`;

/** People who renew often mean to lengthen the duration. */
export const adviceOnRenewal = ({ id, deadline }: ReservationView): string | undefined =>
  deadline &&
  `Renewing does not lengthen its duration, which ends ${fromNow(deadline)}. \`berth extend ${id} --by 1h\` does.`;

export function renderExtended({ id, state, booking, deadline }: ReservationView): string {
  if (state === 'queued' && booking) return `${id} is booked until ${whenLocal(booking.end)}.`;
  return `${id} may run until ${when(deadline)}.`;
}

export function renderReleased(released: ReservationView): string {
  const pending = released.state === 'stopping' ? ' It is freed once its work is known to have stopped.' : '';
  return `${released.id} is ${status(released)}.${pending}`;
}
