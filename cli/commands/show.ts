import type { Command } from 'commander';
import { clientCommand, type ConnectionFlags, withBerth } from '../connection.js';
import { print } from '../output.js';
import { examples } from '../program.js';
import { renderReservation } from '../views/reservation.js';

export function register(program: Command): void {
  clientCommand(program, 'show <id>', 'Show one reservation')
    .addHelpText('after', examples('show ID', 'show ID --json'))
    .action(async (id: string, flags: ConnectionFlags) => {
      print(await withBerth(flags, (berth) => berth.show(id)), renderReservation);
    });
}
