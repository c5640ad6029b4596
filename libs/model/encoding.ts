// Encoders for the messages that carry reservations. Each gives what its codec would, but encodes a reservation once
// however many messages it goes into. That is sound because reservations and records are never changed in place.
import { type Codec, embed } from './codec.js';
import { codecs } from './codecs.js';
import type { NewEvent } from './event.js';
import { BerthError, type Failure, isFailure } from './failure.js';
import type { Reservation, ReservationRecord } from './reservation.js';
import type { Submitted } from './results.js';

const NOTHING = new Uint8Array();
const REPEAT = Uint8Array.of(2 << 3, 1);

/** Enough for a batch's messages, and for the neighbours that its assignments repeat. */
const REMEMBERED = 2048;

function remembering<T extends object>(encode: (value: T) => Uint8Array): (value: T) => Uint8Array {
  let recent = new Map<T, Uint8Array>();
  let older = new Map<T, Uint8Array>();
  return (value) => {
    let bytes = recent.get(value);
    if (bytes) return bytes;
    bytes = older.get(value) ?? encode(value);
    if (recent.size >= REMEMBERED) [older, recent] = [recent, new Map<T, Uint8Array>()];
    recent.set(value, bytes);
    return bytes;
  };
}

export const encodeReservation = remembering((reservation: Reservation) => codecs.Reservation.encode(reservation));

export const encodeRecord = remembering(({ reservation, request }: ReservationRecord) =>
  embed(embed(NOTHING, 1, [encodeReservation(reservation)]), 2, [codecs.Request.encode(request)]),
);

export function encodeAssignment(version: number, records: readonly ReservationRecord[]): Uint8Array {
  return embed(codecs.AssignmentHeader.encode({ version }), 2, records.map(encodeRecord));
}

export function encodeSubmitted({ reservation, repeat }: Submitted): Uint8Array {
  return embed(repeat ? REPEAT : NOTHING, 1, [encodeReservation(reservation)]);
}

/** Without a seq and a cluster, which the relay puts in front. */
export function encodeNewEvent({ timeMs, type, reservation, node, environment, message }: NewEvent): Uint8Array {
  const head = codecs.Event.encode({ seq: 0, cluster: '', timeMs, type, node, environment, message });
  return reservation ? embed(head, 5, [encodeReservation(reservation)]) : head;
}

export function encodeReply<T>(codec: Pick<Codec<T>, 'encode'>, outcome: T | Failure): Uint8Array {
  return codecs.Reply.encode(
    isFailure(outcome) ? { error: outcome, result: NOTHING } : { result: codec.encode(outcome) },
  );
}

/** The result in a Reply; its error is thrown. */
export function decodeReply<T>(codec: Codec<T>, bytes: Uint8Array): T {
  const { error, result } = codecs.Reply.decode(bytes);
  if (error) throw BerthError.from(error);
  return codec.decode(result);
}
