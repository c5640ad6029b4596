import type { Command } from 'commander';
import { clientCommand, type ConnectionFlags, withBerth } from '../connection.js';
import { print } from '../output.js';
import { examples } from '../program.js';
import { renderQueue } from '../views/reservation.js';

export function register(program: Command): void {
  clientCommand(program, 'queue', 'List the waiters in the order in which they would be served')
    .addHelpText('after', examples('queue', 'queue --json'))
    .action(async (flags: ConnectionFlags) => {
      print(await withBerth(flags, (berth) => berth.queue()), renderQueue);
    });
}
