import type { Berth } from '../../libs/client/berth.js';
import { BerthError, type DocumentOf, type FoundView } from '../../libs/model/index.js';
import type { BerthCommand } from '../command.js';
import { type ConnectionFlags, withBerth } from '../connection.js';
import { paired } from '../flag-values.js';
import { byIdOrName, namesTask, onReservation, reservationIn } from '../names.js';
import { isJson, note, print } from '../output.js';
import { addOwnerFlags, type OwnerFlags, ownerOf } from '../owner-flags.js';
import { compareWaiters, renderComparisons } from '../queue-order.js';
import { renderJob } from '../views/job.js';
import {
  adviceOnRenewal,
  renderExtended,
  renderLive,
  renderQueue,
  renderReleased,
  renderRenewed,
  renderWithCommand,
} from '../views/reservation.js';

type ListFlags = DocumentOf<'reservations'> & OwnerFlags & { env?: string; tag?: Record<string, string> };
type QueueFlags = ConnectionFlags & OwnerFlags & { why?: true | string[] };

export function register(program: BerthCommand): void {
  program
    .client('renew <id>', "Start a reservation's lease afresh; `extend` lengthens a duration")
    .option('--ttl <duration>', 'the new lease, or none (default: the one it has)')
    .examples('renew ID', 'renew NAME --ttl 4h')
    .prints(renderRenewed, async (berth, { ttl }: { ttl?: string }, name) => {
      const renewed = await onReservation(berth, name, 'renew', (id) => berth.renew(id, { ttl }));
      const advice = adviceOnRenewal(renewed);
      if (advice) note(advice);
      return renewed;
    });

  program
    .client('extend <id>', 'Lengthen the duration of a reservation, a booking or a running task')
    .requiredOption('--by <duration>', 'how much longer, such as 2h')
    .option('--key <key>', 'makes a retry safe: the same key extends it only once')
    .examples('extend ID --by 2h', 'extend sweep:7 --by 30m')
    .prints(renderExtended, (berth, { by, key }: { by: string; key?: string }, name) =>
      onReservation(berth, name, 'extend', (id) => berth.extend(id, { by, key })),
    );

  program
    .client('release <id>', 'End a reservation, or take a waiter out of the queue')
    .option('--force', 'free it without waiting for word that the work has stopped (admins only)')
    .examples('release ID', 'release NAME --force')
    .prints(renderReleased, (berth, { force }: { force?: boolean }, name) =>
      onReservation(berth, name, 'release', (id) => berth.release(id, { force })),
    );

  program
    .client('ps', 'List live reservations, oldest first')
    .option('--state <state>', 'queued, active or stopping')
    .flags(addOwnerFlags)
    .option('--env <id>', 'only in this environment')
    .option('--node <node>', 'only on this node, by name or id')
    .option('--tag <key=value>', 'only with this tag; repeatable', paired)
    .examples('ps --mine', 'ps --env research --tag project=search')
    .prints(renderLive, (berth, flags: ListFlags) => {
      const { state, env, node, tag } = flags;
      return berth.reservations({ state, principal: ownerOf(berth, flags), environment: env, node, tags: tag });
    });

  program
    .client('show <id>', "Show a reservation, a job, or a task's latest attempt: an id, a name or JOB:INDEX")
    .examples('show ID', 'show sweep --json', 'show sweep:7')
    .action((name: string, flags: ConnectionFlags) => withBerth(flags, (berth) => show(berth, name)));

  program
    .client('queue', 'List the waiters in the order in which they would be served, and then what is queued for a date')
    .flags(addOwnerFlags)
    .option('--why [ids...]', 'say why each waiter is ahead of the next; name one for its neighbours, or any two')
    .examples('queue', 'queue --mine --json', 'queue --why', 'queue --why train sweep')
    .action((flags: QueueFlags) => withBerth(flags, (berth) => showQueue(berth, flags)));
}

async function showQueue(berth: Berth, flags: QueueFlags): Promise<void> {
  const owner = ownerOf(berth, flags);
  const isWanted = ({ principal }: { principal: string }): boolean => owner === undefined || principal === owner;
  if (flags.why === undefined) return print((await berth.queue()).filter(isWanted), renderQueue);
  const comparisons = await compareWaiters(berth, flags.why === true ? [] : flags.why);
  const wanted = comparisons.filter(({ ahead, behind }) => isWanted(ahead) || isWanted(behind));
  print(wanted, renderComparisons);
}

function show(berth: Berth, name: string): Promise<void> {
  const showFound = (found: FoundView): Promise<void> =>
    found.job && !namesTask(name, found)
      ? showJob(berth, found.job)
      : showReservation(berth, reservationIn(found, name, 'show'));
  return byIdOrName(berth, name, (id) => showReservation(berth, id), showFound);
}

async function showReservation(berth: Berth, id: string): Promise<void> {
  const reservation = await berth.show(id);
  const wantsCommand = reservation.hasCommand && !isJson();
  const command = wantsCommand ? await berth.call('command', { id }).catch(unlessRefused) : undefined;
  print(reservation, () => renderWithCommand(reservation, command));
}

async function showJob(berth: Berth, id: string): Promise<void> {
  const job = await berth.jobs.get(id);
  // Only the holder and admins may read the command.
  const command = isJson() ? undefined : await berth.call('job-command', { id }).catch(unlessRefused);
  print(job, () => renderJob(job, command));
}

function unlessRefused(error: unknown): undefined {
  if (error instanceof BerthError && (error.code === 'forbidden' || error.code === 'not_found')) return undefined;
  throw error;
}
