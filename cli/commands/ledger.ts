// The commands that read the ledger and the event stream.
import { Option } from 'commander';
import type { Berth } from '../../libs/client/berth.js';
import { usageCsv } from '../../libs/files/usage-csv.js';
import type { AuditView, DocumentOf } from '../../libs/model/index.js';
import type { BerthCommand } from '../command.js';
import { type ConnectionFlags, withBerth } from '../connection.js';
import { listed } from '../flag-values.js';
import { monthSpan } from '../month.js';
import { note, print, printItem } from '../output.js';
import { addOwnerFlags, type OwnerFlags, ownerOf } from '../owner-flags.js';
import { stopSignal } from '../signals.js';
import { renderAudit, renderEvent } from '../views/ledger.js';
import { renderHistory } from '../views/reservation.js';
import { flatRows, renderUsage } from '../views/usage.js';

type UsageFlags = ConnectionFlags & DocumentOf<'usage'> & { csv?: boolean; month?: ReturnType<typeof monthSpan> };
type HistoryFlags = DocumentOf<'history'> & OwnerFlags & { env?: string };
type EventFlags = ConnectionFlags & DocumentOf<'events'> & { env?: string; follow?: boolean; new?: boolean };

const REBUILD = 'Make the ledger again from the events that are kept, and audit it; older history is lost';

export function register(program: BerthCommand): void {
  program
    .client('usage', 'What is in use now, and the hours and cost of an interval')
    .option('--since <time>', 'a UTC date, an RFC 3339 time, or a duration ago (default: all that is kept)')
    .option('--until <time>', 'the same, and not included (default: now)')
    .addOption(
      new Option('--month <month>', 'a month in UTC, such as 2027-01')
        .argParser(monthSpan)
        .conflicts(['since', 'until']),
    )
    .option('--by <groups>', 'any of environment, principal and tag:KEY (default: environment)', listed)
    .option('--step <duration>', 'one row for each part of the interval that is this long')
    .addOption(new Option('--csv', 'print CSV').conflicts('json'))
    .examples(
      'usage',
      'usage --since 7d --by principal --step 1d',
      'usage --month 2027-01 --by environment,tag:project --csv',
    )
    .action(async (flags: UsageFlags) => {
      const { since, until, by = ['environment'], step } = { ...flags, ...flags.month };
      const usage = await withBerth(flags, (berth) => berth.usage({ since, until, by, step }));
      print(flatRows(usage), () => (flags.csv ? usageCsv : renderUsage)(usage, by));
      if (usage.completeSince)
        note(`Older records are no longer kept: the figures are complete from ${usage.completeSince}.`);
    });

  program
    .client('history', 'Who held what during an interval')
    .option('--gpu <gpu>', 'only this GPU, by UUID or id')
    .option('--node <node>', 'only on this node, by name or id')
    .flags(addOwnerFlags)
    .option('--env <id>', 'only in this environment')
    .option('--since <time>', 'a UTC date, an RFC 3339 time, or a duration ago')
    .option('--until <time>', 'the same, and not included')
    .examples(
      'history --node gpu-1 --gpu gpu0 --since 2026-03-03 --until 2026-03-04',
      'history --principal ci --since 24h',
    )
    .prints(renderHistory, (berth, flags: HistoryFlags) => {
      const { gpu, node, env, since, until } = flags;
      return berth.history({ gpu, node, principal: ownerOf(berth, flags), environment: env, since, until });
    });

  program
    .client('audit', 'Check that the ledger equals the sum of live reservations; exits 1 if not')
    .examples('audit', 'audit --json')
    .action(async (flags: ConnectionFlags) => {
      const books = await withBerth(flags, audit);
      print(books, renderAudit);
      if (!books.ok) note('`berth rebuild-ledger` makes the ledger again from the event stream.');
    });

  program
    .client('rebuild-ledger', REBUILD)
    .examples('rebuild-ledger')
    .prints(renderAudit, async (berth) => {
      await berth.call('rebuild-ledger', {});
      // The audit answers once the ledger has caught up with the stream.
      return audit(berth);
    });

  program
    .client('events', 'Print the event stream; with --json, one object a line')
    .option('--follow', 'go on printing new events')
    .option('--after <seq>', 'start after this event (default: at the oldest kept)')
    .option('--since <time>', 'start at a UTC date, an RFC 3339 time, or a duration ago')
    .addOption(new Option('--new', 'start at the next event').implies({ follow: true }).conflicts(['after', 'since']))
    .option('--type <type>', 'such as reservation.granted, job.failed, or node')
    .option('--node <node>', 'only those of this node, by name or id')
    .option('--env <id>', 'only those of this environment')
    .examples('events --since 1h --type node', 'events --follow --after 1200 --json')
    .action(async (flags: EventFlags) => {
      const { follow = false, after, since, new: fromNow, type, node, env: environment } = flags;
      await withBerth(flags, async (berth) => {
        // Ctrl-C is how a follower ends, so there it is not a failure.
        const signal = follow ? stopSignal() : undefined;
        const events = berth.events({ follow, signal, after, since, fromNow, type, node, environment });
        for await (const event of events) printItem(event, renderEvent);
      });
    });
}

async function audit(berth: Berth): Promise<AuditView> {
  const books = await berth.call('audit', {});
  if (!books.ok) process.exitCode = 1;
  return books;
}
