import type { Member, ReservationRecord } from '../../../libs/model/index.js';
import { processInfo, variableOf } from '../exec/processes.js';

/** A reservation's part on this node. */
export interface Holder extends ReservationRecord {
  member: Member;
  rank: number;
}

const MAX_ANCESTORS = 64;

export function holdersOn(nodeId: string, records: readonly ReservationRecord[]): Holder[] {
  return records.flatMap((record) => {
    const rank = record.reservation.members.findIndex(({ node }) => node === nodeId);
    const member = record.reservation.members[rank];
    return member ? [{ ...record, member, rank }] : [];
  });
}

/**
 * The reservation that a process was started under, by the variable that it or an ancestor has. Empty for none, and
 * undefined for a process that cannot be seen from here, as when the agent is in a container.
 */
export function reservationOf(pid: number): string | undefined {
  let info = processInfo(pid);
  if (!info) return undefined;
  for (let depth = 0; info && depth < MAX_ANCESTORS; depth++) {
    const id = variableOf(info.pid, 'BERTH_RESERVATION_ID');
    if (id) return id;
    info = processInfo(info.parent);
  }
  return '';
}
