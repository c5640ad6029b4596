import type { Command } from 'commander';
import { clientCommand, type ConnectionFlags, withBerth } from '../connection.js';
import { print } from '../output.js';
import { examples } from '../program.js';
import { renderHistory } from '../views/reservation.js';

type Flags = ConnectionFlags & Partial<Record<'gpu' | 'node' | 'principal' | 'env' | 'since' | 'until', string>>;

const EXAMPLES = examples(
  'history --node gpu-1 --gpu gpu0 --since 2026-03-03 --until 2026-03-04',
  'history --principal ci --since 24h',
);

export function register(program: Command): void {
  clientCommand(program, 'history', 'Who held what during an interval')
    .option('--gpu <gpu>', 'only this GPU, by UUID or id')
    .option('--node <node>', 'only on this node, by name or id')
    .option('--principal <name>', "only this principal's")
    .option('--env <id>', 'only in this environment')
    .option('--since <time>', 'a UTC date, an RFC 3339 time, or a duration ago')
    .option('--until <time>', 'the same, and not included')
    .addHelpText('after', EXAMPLES)
    .action(async (flags: Flags) => {
      const { gpu, node, principal, env: environment, since, until } = flags;
      const filter = { gpu, node, principal, environment, since, until };
      print(await withBerth(flags, (berth) => berth.history(filter)), renderHistory);
    });
}
