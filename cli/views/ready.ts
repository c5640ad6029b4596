// What `berth up` says once it is ready.
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { contextFile, withoutLogin } from '../../libs/client/context.js';
import type { ReservationView } from '../../libs/model/index.js';
import { signInLink } from '../../services/gateway/index.js';
import type { Ready } from '../../services/server/up.js';
import { availableWidth } from '../fitting.js';
import { commandLine } from '../invocation.js';
import { indented, listing, paragraphs } from '../layout.js';
import { printItem, warn } from '../output.js';
import { quoted } from '../shell-words.js';
import { HOLDING } from './reservation.js';

const TRY = ['nodes', 'reserve --cpu 1', 'token create gpu-1 --role agent'];
const TRY_IN_DEMO = [
  'nodes',
  'top',
  'explain --gpus 16',
  'reserve --gpus 1 --gpu-model H100 --vram 20GiB --duration 1h',
  'jobs',
  'calendar',
  'deployments',
  'events --follow',
];

/**
 * A file or systemd's journal is a log, and no log gets the token. Without `bigint`, Node 20 keeps a pipe's status where
 * its module loader reads it, and stops resolving symbolic links.
 */
const outputIsKept = (): boolean =>
  !process.stdout.isTTY && (fs.fstatSync(1, { bigint: true }).isFile() || 'JOURNAL_STREAM' in process.env);

/** `link` says whether the dashboard's link may hold the admin's token. */
export function printReady({ home, context, warnings, demoReservations }: Ready, link: boolean): void {
  const { cluster, httpUrl = '', proxyUrl, token = '', pids } = context;
  const natsUrl = withoutLogin(context.natsUrl);
  const berth = commandLineFor(home);
  const dashboard =
    link && !outputIsKept() ? signInLink(httpUrl, token) : `${httpUrl} (to sign in: ${berth} token link)`;
  const next = (demoReservations ? TRY_IN_DEMO : TRY).map((line) => `  ${berth} ${line}`);
  const text = paragraphs(
    `Berth is ready: cluster ${cluster}.\n  Dashboard  ${dashboard}\n  Proxy      ${proxyUrl}\n  NATS       ${natsUrl}\n  Data       ${home}`,
    demoReservations && `The first grants, on a simulated fleet:\n${renderGrants(demoReservations)}`,
    `Try, in another terminal:\n${next.join('\n')}`,
    'Ctrl-C stops everything. The next start has the same reservations.',
  );
  warn(warnings);
  printItem({ cluster, natsUrl, httpUrl, proxyUrl, pids, context: contextFile(home), warnings }, () => text);
}

function renderGrants(grants: ReservationView[]): string {
  const rows = listing(
    grants,
    { NAME: ({ name }) => name, ENVIRONMENT: ({ environment }) => environment, ...HOLDING },
    { spare: ['RESOURCES'], width: availableWidth() - 2 },
  );
  return indented(rows || 'None yet.');
}

function commandLineFor(home: string): string {
  return home === path.join(os.homedir(), '.berth') ? commandLine() : `BERTH_HOME=${quoted(home)} ${commandLine()}`;
}
