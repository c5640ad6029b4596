import type { Command } from 'commander';
import { clientCommand, type ConnectionFlags, withBerth } from '../connection.js';
import { paired } from '../flag-values.js';
import { print } from '../output.js';
import { examples } from '../program.js';
import { renderLive } from '../views/reservation.js';

interface Flags extends ConnectionFlags {
  state?: 'queued' | 'active' | 'stopping';
  principal?: string;
  env?: string;
  node?: string;
  tag?: Record<string, string>;
}

export function register(program: Command): void {
  clientCommand(program, 'ps', 'List live reservations, oldest first')
    .option('--state <state>', 'queued, active or stopping')
    .option('--principal <name>', "only this principal's")
    .option('--env <id>', 'only in this environment')
    .option('--node <node>', 'only on this node, by name or id')
    .option('--tag <key=value>', 'only with this tag; repeatable', paired)
    .addHelpText('after', examples('ps', 'ps --env research --tag project=search'))
    .action(async (flags: Flags) => {
      const { state, principal, env: environment, node, tag: tags } = flags;
      print(
        await withBerth(flags, (berth) => berth.reservations({ state, principal, environment, node, tags })),
        renderLive,
      );
    });
}
