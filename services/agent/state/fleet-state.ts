// One file for a whole simulated fleet: a line of JSON, then the assignments' bytes in the order that it lists.
import { z } from 'zod';
import { field } from '../../../libs/model/index.js';
import { writeDurably } from './durable.js';
import { parseState, readIfPresent, STATE_FORMAT, unreadable } from './files.js';

export interface FleetState {
  bootCount: number;
  assignments: Map<string, Uint8Array>;
}

const headerSchema = z.object({
  format: z.number(),
  bootCount: field.wholeAmount,
  lengths: z.array(z.tuple([z.string(), field.wholeAmount])),
});

export function readFleetState(file: string): FleetState | undefined {
  const content = readIfPresent(file);
  if (!content) return undefined;
  let offset = content.indexOf('\n') + 1;
  const { bootCount, lengths } = parseState(file, content.toString('utf8', 0, offset), headerSchema);
  const assignments = new Map(lengths.map(([id, length]) => [id, content.subarray(offset, (offset += length))]));
  if (offset !== content.length) throw unreadable(file, 'it is damaged');
  return { bootCount, assignments };
}

export function writeFleetState(file: string, { bootCount, assignments }: FleetState): Promise<void> {
  const lengths = [...assignments].map(([id, bytes]) => [id, bytes.length]);
  const header = Buffer.from(`${JSON.stringify({ format: STATE_FORMAT, bootCount, lengths })}\n`);
  return writeDurably(file, Buffer.concat([header, ...assignments.values()]));
}
