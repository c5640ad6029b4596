import { z } from 'zod';
import type { Booking, GpuGrant, Member, Reservation } from '../generated/proto.js';
import { amounts, bool, bytes, labels, number, text, texts, time, view, whole } from '../schema/views.js';
import { presentUse, totalUse, useView } from '../use/view.js';
import { MILLI, presentAmounts } from '../values/amounts.js';
import { formatTime } from '../values/units.js';
import { type Cause, CAUSES, END_REASONS, PHASES, RESERVATION_STATES } from '../wire/vocabulary.js';

const gpuGrantView = view('GpuGrant', () =>
  z.object({
    id: text,
    index: whole,
    uuid: text.optional(),
    model: text,
    share: number.describe('1 for a whole device'),
    vram: bytes.optional().describe("Bytes; left out when the device's memory is unknown"),
  }),
);

const memberView = view('Member', () =>
  z.object({
    node: text,
    nodeName: text,
    address: text,
    main: bool,
    resources: amounts,
    cores: z.array(whole),
    ports: z.array(whole),
    gpus: z.array(gpuGrantView),
    env: labels,
    dockerArgs: texts,
    use: useView.optional().describe('Given for the members of a gang'),
  }),
);

const bookingView = view('Booking', () =>
  z.object({
    start: time,
    end: time,
    members: z.array(memberView).describe('The room that is kept for it, until it starts'),
    problem: text.optional().describe('Why the promise cannot be kept as things stand'),
  }),
);

const waitingView = view('Waiting', () =>
  z.object({
    code: text,
    message: text,
    until: time,
    resources: amounts,
    members: whole,
    noEstimate: text.optional().describe('Why it has no estimatedStart'),
    standing: z
      .object({
        environmentShare: number.describe('Of the fleet, now and lately, divided by its weight'),
        principalShare: number.describe('Of the fleet, now and lately'),
        principalHeld: number.describe('Of the fleet, now alone'),
      })
      .optional()
      .describe('After its priority, these decide its position; the lower goes first'),
  }),
);

export const reservationView = view('Reservation', () =>
  z.object({
    id: text,
    name: text,
    tags: labels,
    principal: text,
    environment: text,
    free: bool,
    state: z.enum(RESERVATION_STATES),
    phase: z.enum([...PHASES, 'unreachable']),
    progress: number.optional().describe('Percent'),
    message: text.optional(),
    fencingToken: whole.describe('Above that of every earlier grant; 0 until it is granted'),
    priority: whole,
    preemptible: bool,
    hasCommand: bool,
    hasProcess: bool.optional().describe('Set for a local run that its agent holds, with no lease'),
    job: text.optional().describe('The job that this is an attempt of'),
    index: whole.optional().describe("The index of the attempt's task"),
    attempt: whole.optional().describe('From 1'),
    deployment: text.optional().describe('The deployment that this is a replica of'),
    within: text.optional().describe('The reservation that this command runs inside'),
    output: text.optional().describe("The file on each member's node that gets the output"),
    createdAt: time,
    startedAt: time.optional(),
    renewedAt: time.optional().describe('When the present lease began'),
    expiresAt: time.optional().describe('When the lease runs out'),
    deadline: time.optional().describe('When its duration is up'),
    endedAt: time.optional(),
    reason: z.enum(END_REASONS).optional(),
    // An enum here would make a generated client refuse the causes of a later version.
    cause: (text as z.ZodType<Cause>).optional().describe(`Why Berth stopped it, such as ${CAUSES.join(', ')}`),
    exitCode: whole.optional(),
    failedMember: whole.optional().describe('The rank of the member whose command failed first'),
    notice: text.optional().describe('What Berth has to tell the holder'),
    members: z.array(memberView),
    use: useView.optional().describe('What it really uses, as far as that is known'),
    adopted: bool.optional().describe('It was made for a process that was running already'),
    model: z
      .object({
        name: text,
        totalLayers: whole,
        gpuLayers: whole,
        tensorSplit: z.array(number),
        offloadedRam: bytes.describe("Bytes of the model that are in the main member's RAM"),
      })
      .optional(),
    pricePerHour: number,
    booking: bookingView.optional().describe('Set if it was promised room from a start'),
    notBefore: time.optional().describe('It joins the queue then'),
    position: whole.optional().describe('From 1; 0 for a booking, and until notBefore'),
    estimatedStart: time.optional(),
    waiting: waitingView.optional().describe('Why it is queued, for how long at most, and what for'),
  }),
);

/** Users see a reservation in this form. Its times are RFC 3339. */
export type ReservationView = z.infer<typeof reservationView>;
export type MemberView = z.infer<typeof memberView>;
export type ModelGrantView = NonNullable<ReservationView['model']>;
type GpuGrantView = z.infer<typeof gpuGrantView>;

function presentGpu({ id, index, uuid, model, shareMilli, vramBytes }: GpuGrant): GpuGrantView {
  const shown: GpuGrantView = { id, index, model, share: shareMilli / MILLI };
  if (uuid) shown.uuid = uuid;
  if (vramBytes) shown.vram = vramBytes;
  return shown;
}

function presentMember(member: Member, rank: number, all: readonly Member[]): MemberView {
  const { node, nodeName, address, cores, ports, env, dockerArgs } = member;
  const resources = presentAmounts(member.amounts);
  const gpus = member.gpus.map(presentGpu);
  const shown: MemberView = {
    node,
    nodeName,
    address,
    main: rank === 0,
    resources,
    cores,
    ports,
    gpus,
    env,
    dockerArgs,
  };
  const use = all.length > 1 && member.use && presentUse(member.use);
  if (use) shown.use = use;
  return shown;
}

function presentBooking({ startMs, endMs, members, problem }: Booking): z.infer<typeof bookingView> {
  const span = { start: formatTime(startMs), end: formatTime(endMs) };
  return { ...span, members: members.map(presentMember), ...(problem && { problem }) };
}

export function presentReservation(reservation: Reservation): ReservationView {
  const { id, name, tags, principal, environment, free, state, phase, fencingToken, model, waiting } = reservation;
  const shown: ReservationView = {
    id,
    name,
    tags,
    principal,
    environment,
    free,
    state,
    phase,
    fencingToken,
    priority: reservation.priority,
    preemptible: reservation.preemptible,
    hasCommand: reservation.hasCommand,
    createdAt: formatTime(reservation.createdMs),
    members: reservation.members.map(presentMember),
    pricePerHour: reservation.pricePerHour,
  };
  if (reservation.hasProcess) shown.hasProcess = true;
  if (reservation.job)
    Object.assign(shown, { job: reservation.job, index: reservation.index, attempt: reservation.attempt });
  const use = reservation.members.some((member) => member.use) && presentUse(totalUse(reservation.members));
  if (use) shown.use = use;
  if (reservation.adopted) shown.adopted = true;
  if (reservation.deployment) shown.deployment = reservation.deployment;
  if (reservation.within) shown.within = reservation.within;
  if (reservation.output) shown.output = reservation.output;
  if (reservation.progress !== undefined) shown.progress = reservation.progress;
  if (reservation.message) shown.message = reservation.message;
  if (fencingToken) shown.startedAt = formatTime(reservation.startedMs);
  if (reservation.expiresMs) shown.renewedAt = formatTime(reservation.renewedMs || reservation.startedMs);
  if (reservation.expiresMs) shown.expiresAt = formatTime(reservation.expiresMs);
  if (reservation.deadlineMs) shown.deadline = formatTime(reservation.deadlineMs);
  if (state === 'ended') shown.endedAt = formatTime(reservation.endedMs);
  if (reservation.reason) shown.reason = reservation.reason;
  if (reservation.cause) shown.cause = reservation.cause;
  if (reservation.exitCode !== undefined) shown.exitCode = reservation.exitCode;
  if (reservation.failedMember !== undefined) shown.failedMember = reservation.failedMember;
  if (reservation.notice) shown.notice = reservation.notice;
  if (model) {
    const { offloadBytes, ...split } = model;
    shown.model = { ...split, offloadedRam: offloadBytes };
  }
  if (reservation.booking) shown.booking = presentBooking(reservation.booking);
  if (reservation.notBeforeMs) shown.notBefore = formatTime(reservation.notBeforeMs);
  if (waiting) {
    const { code, message, members, noEstimate, standing } = waiting;
    shown.position = waiting.position;
    if (waiting.estimatedStartMs) shown.estimatedStart = formatTime(waiting.estimatedStartMs);
    const resources = presentAmounts(waiting.amounts);
    shown.waiting = { code, message, until: formatTime(waiting.untilMs), resources, members };
    if (noEstimate) shown.waiting.noEstimate = noEstimate;
    if (standing) shown.waiting.standing = standing;
  }
  return shown;
}
