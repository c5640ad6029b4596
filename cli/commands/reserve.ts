import type { Berth, WaitOptions } from '../../libs/client/berth.js';
import type { Task } from '../../libs/files/tasks.js';
import { BerthError, ERROR_CODES, type RequestDocument, type ReservationView } from '../../libs/model/index.js';
import { nodesOfThisMachine } from '../../services/runner/local/nodes.js';
import { type AdoptionFlags, readAdoption } from '../adoption-flags.js';
import { tellAutoVram } from '../attached.js';
import type { BerthCommand } from '../command.js';
import { type ConnectionFlags, withBerth } from '../connection.js';
import { decimal, table } from '../layout.js';
import { askWithModelFile } from '../model-size.js';
import { isJson, note, print, safe } from '../output.js';
import { addRequestFlags, readRequestOrTable, type RequestFlags } from '../request-flags.js';
import { isRowError, type RowError, sendRows } from '../rows.js';
import { stopSignal } from '../signals.js';
import { inLocalTime } from '../time-zone.js';
import { countedReasons, renderExplanation } from '../views/explanation.js';
import { placesOf, renderReservation, resourcesOf } from '../views/reservation.js';
import { describeWait, startsIn } from '../views/waiting.js';

interface Flags extends ConnectionFlags, RequestFlags, AdoptionFlags {
  detach?: boolean;
}

type OnQueued = WaitOptions['onQueued'];

export function register(program: BerthCommand): void {
  program
    .client('reserve', 'Reserve resources: one request, or one for each row of a table')
    .flags(addRequestFlags)
    .option('--detach', 'if it has to wait, leave it in the queue and return at once')
    .option('--adopt <pid>', 'book the GPUs that a running process of yours uses, until it ends')
    .examples(
      'reserve --gpus 2 --cpu 8 --ram 64GiB --env research',
      'reserve --vram 20GiB --gpu-model A100,H100 --wait 10m',
      'reserve --gpus 8 --start "tuesday 9:00" --duration 6h --name demo',
      'reserve --model llama-70b --model-vram 140GB --layers 80 --split cluster',
      'reserve --model-file chat.gguf --context 8192',
      'reserve --adopt 41872 --name notebook',
      'reserve -f request.yaml --ttl 4h',
      'reserve -f tasks.csv --json',
    )
    .action(async (flags: Flags, command: BerthCommand) => {
      if (flags.adopt !== undefined) return adopt(flags, command);
      const input = readRequestOrTable(flags);
      if (Array.isArray(input)) return withBerth(flags, (berth) => reserveRows(berth, input, flags));
      await withBerth(flags, (berth) => reserveOne(berth, input, flags));
    });

  program
    .client('explain', "A dry run: the grant and its price, or each node's reasons")
    .flags(addRequestFlags)
    .examples(
      'explain --gpus 4 --runtime "cuda>=12.4"',
      'explain --gpus 8 --start +2h --duration 6h',
      'explain -f request.yaml',
    )
    .action(async (flags: Flags) => {
      const input = readRequestOrTable(flags);
      if (Array.isArray(input)) return withBerth(flags, (berth) => explainRows(berth, input));
      const explanation = await withBerth(flags, (berth) =>
        askWithModelFile(input, (request) => berth.explain(request)),
      );
      print(explanation, renderExplanation);
      if (explanation.grant) tellAutoVram(input, explanation.grant);
    });
}

async function adopt(flags: Flags, command: BerthCommand): Promise<void> {
  const { node, options } = readAdoption(command);
  const adopted = await withBerth(flags, async (berth) => berth.adopt(node ?? (await thisNode(berth)), options));
  print(adopted, renderReservation);
  if (isJson()) return;
  note(
    `It ends when the process does. \`berth release ${adopted.id}\` ends it sooner, and leaves the process running.`,
  );
}

async function thisNode(berth: Berth): Promise<string> {
  const all = await nodesOfThisMachine(berth);
  const likely = all.filter(({ state, gpus }) => state !== 'offline' && gpus.length > 0);
  const here = likely.length > 0 ? likely : all;
  const [node, ...others] = here;
  if (!node) {
    throw new BerthError('unsatisfiable', "No agent runs on this machine. Name the process's node with --node.");
  }
  if (others.length === 0) return node.id;
  const names = here.map(({ name }) => name).join(', ');
  throw new BerthError('invalid', `This machine has several nodes: ${names}. Choose one with --node.`);
}

function ask(berth: Berth, request: RequestDocument, { detach }: Flags, onQueued: OnQueued): Promise<ReservationView> {
  return detach ? berth.call('reserve', request) : berth.reserve(request, { signal: stopSignal(), onQueued });
}

async function reserveOne(berth: Berth, request: RequestDocument, flags: Flags): Promise<void> {
  try {
    const reservation = await askWithModelFile(request, (sized) => ask(berth, sized, flags, announceWait));
    print(reservation, renderReservation);
    tellAutoVram(request, reservation);
    const isBooked = reservation.state === 'queued' && reservation.booking !== undefined;
    if (isBooked && !isJson()) note(adviceOnBooking(reservation));
  } catch (error) {
    if (isJson() || !(error instanceof BerthError) || error.reasons.length === 0) throw error;
    // A refused booking says what is in its way, and `explain` has no more to say of a later time.
    if (request.start !== undefined && error.code !== 'unsatisfiable') throw error;
    const advice = `${countedReasons(error.details)} \`berth explain\` gives each node's reasons.`;
    throw new BerthError(error.code, `${error.message}\n${advice}`, error.details);
  }
}

function adviceOnBooking({ id, hasCommand }: ReservationView): string {
  const use = hasCommand ? `\`berth logs -f ${id}\` follows it` : `\`berth run --in ${id} -- COMMAND\` runs in it`;
  return `${use}, and \`berth release ${id}\` cancels it.`;
}

function announceWait(waiter: ReservationView): void {
  const { id, position, estimatedStart, waiting } = waiter;
  if (!position) return note(safe(describeWait(waiter)));
  const estimate = estimatedStart ? `, expected to start ${startsIn(waiter)}` : '';
  note(`Queued as ${id} at position ${position}${estimate}; Ctrl-C cancels. ${inLocalTime(waiting?.message ?? '')}`);
}

async function reserveRows(berth: Berth, tasks: Task[], flags: Flags): Promise<void> {
  const startedAt = performance.now();
  const { results, fault } = await sendRows(tasks, stopSignal(), ({ document }, stepAside) =>
    ask(berth, document, flags, stepAside),
  );
  const seconds = (performance.now() - startedAt) / 1000;
  const refused = results.filter(isRowError).length;
  const queued = results.filter((result) => !isRowError(result) && result.state === 'queued').length;
  if (refused > 0) process.exitCode = ERROR_CODES.no_capacity.exit;
  print(results, renderReservedRows);
  if (fault) throw fault;
  const counts = `${tasks.length - refused - queued} granted, ${queued > 0 ? `${queued} queued, ` : ''}${refused} refused`;
  note(`${counts}, in ${decimal(seconds, 2)} s (${Math.round(tasks.length / seconds)} a second).`);
}

function renderReservedRows(results: (ReservationView | RowError)[]): string {
  const rows = results.map((result) =>
    isRowError(result)
      ? [result.name, result.error.code, '', '', `line ${result.line}: ${inLocalTime(result.error.message)}`]
      : [result.name, result.state, result.id, placesOf(result), resourcesOf(result)],
  );
  return table(['NAME', 'RESULT', 'ID', 'WHERE', 'DETAIL'], rows, { prose: 'DETAIL' });
}

async function explainRows(berth: Berth, tasks: Task[]): Promise<void> {
  const { results, fault } = await sendRows(tasks, stopSignal(), async ({ request, document }) => ({
    name: request.name,
    ...(await berth.explain(document)),
  }));
  const rows = results.map((result) => {
    const grant = isRowError(result) ? undefined : result.grant;
    if (!grant) return [result.name, result.error?.code, '', '', inLocalTime(result.error?.message)];
    return [result.name, 'fits', decimal(grant.pricePerHour, 6), placesOf(grant), resourcesOf(grant)];
  });
  print(results, () => table(['NAME', 'RESULT', 'PRICE PER HOUR', 'WHERE', 'DETAIL'], rows, { prose: 'DETAIL' }));
  if (fault) throw fault;
}
