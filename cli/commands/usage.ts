import { type Command, Option } from 'commander';
import { usageCsv } from '../../libs/files/usage-csv.js';
import { clientCommand, type ConnectionFlags, withBerth } from '../connection.js';
import { listed } from '../flag-values.js';
import { note, print } from '../output.js';
import { examples } from '../program.js';
import { flatRows, renderUsage } from '../views/usage.js';

interface Flags extends ConnectionFlags {
  since?: string;
  until?: string;
  by?: string[];
  step?: string;
  csv?: boolean;
}

const EXAMPLES = examples(
  'usage',
  'usage --since 7d --by principal --step 1d',
  'usage --since 2026-03-01 --until 2026-04-01 --by environment,tag:project --csv',
);

export function register(program: Command): void {
  clientCommand(program, 'usage', 'What is in use now, and the hours and cost of an interval')
    .option('--since <time>', 'a UTC date, an RFC 3339 time, or a duration ago (default: all that is kept)')
    .option('--until <time>', 'the same, and not included (default: now)')
    .option('--by <groups>', 'any of environment, principal and tag:KEY (default: environment)', listed)
    .option('--step <duration>', 'one row for each part of the interval that is this long')
    .addOption(new Option('--csv', 'print CSV').conflicts('json'))
    .addHelpText('after', EXAMPLES)
    .action(async (flags: Flags) => {
      const { since, until, by = ['environment'], step } = flags;
      const usage = await withBerth(flags, (berth) => berth.usage({ since, until, by, step }));
      print(flatRows(usage), () => (flags.csv ? usageCsv : renderUsage)(usage, by));
      if (usage.completeSince)
        note(`Older records are no longer kept: the figures are complete from ${usage.completeSince}.`);
    });
}
