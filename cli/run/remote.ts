import type { Berth } from '../../libs/client/berth.js';
import { messageOf, type RequestDocument, type ReservationView } from '../../libs/model/index.js';
import { isJson, note, print, safe } from '../output.js';
import { type Interrupted, stopSignal } from '../signals.js';
import { copyOutput, outputPages } from './output-stream.js';
import { noteQueued, patiently } from './waiting.js';

/** Has agents run the command, and gives the exit code. */
export async function runRemotely(berth: Berth, request: RequestDocument, detach: boolean): Promise<number> {
  if (detach) {
    const { reservation } = await patiently(request, (asked) => berth.submit(asked));
    print(reservation, ({ id }) => id);
    return 0;
  }
  const signal = stopSignal();
  const { id, members } = await patiently(request, (asked) => berth.reserve(asked, { signal, onQueued: noteQueued }));
  const cancel = (): void => {
    note(`berth: stopping ${id}.`);
    berth.release(id).catch((error: unknown) => note(`berth: it may still be running: ${messageOf(error)}`));
  };
  signal.addEventListener('abort', cancel);
  await Promise.all(
    members.map((_, rank) =>
      copyOutput(outputPages(berth, id, rank, true), members.length > 1 ? `[${rank}] ` : '').catch((error: unknown) =>
        note(`berth: the rest of the output cannot be read: ${messageOf(error)}`),
      ),
    ),
  );
  const ended = await berth.waitFor(id, ({ state }) => state === 'ended');
  if (isJson()) print(ended, String);
  return signal.aborted ? (signal.reason as Interrupted).exitCode : exitCodeFor(ended);
}

/** A command that was cut short has not succeeded, however politely it left. */
function exitCodeFor({ id, reason, exitCode, message, notice }: ReservationView): number {
  if (reason === 'completed') return exitCode ?? 0;
  const detail = [notice, message].filter(Boolean).join('; ');
  if (reason !== 'failed' || exitCode === undefined)
    note(safe(`berth: ${id} ended as ${reason}${detail && `: ${detail}`}`));
  return exitCode || 1;
}
