import type { Command } from 'commander';
import { clientCommand, type ConnectionFlags, withBerth } from '../connection.js';
import { print } from '../output.js';
import { examples } from '../program.js';
import { status } from '../views/reservation.js';

export function register(program: Command): void {
  clientCommand(program, 'release <id>', 'End a reservation, or take a waiter out of the queue')
    .option('--force', 'free it without waiting for word that the work has stopped (admins only)')
    .addHelpText('after', examples('release ID', 'release ID --force'))
    .action(async (id: string, flags: ConnectionFlags & { force?: boolean }) => {
      print(await withBerth(flags, (berth) => berth.release(id, { force: flags.force })), (released) => {
        const pending = released.state === 'stopping' ? ' It is freed once its work is known to have stopped.' : '';
        return `${released.id} is ${status(released)}.${pending}`;
      });
    });
}
