import type { Command } from 'commander';
import { clientCommand, type ConnectionFlags, withBerth } from '../connection.js';
import { clock, fromNow } from '../layout.js';
import { print } from '../output.js';
import { examples } from '../program.js';

export function register(program: Command): void {
  clientCommand(program, 'renew <id>', "Start a reservation's lease afresh")
    .option('--ttl <duration>', 'the new lease, or none (default: the one it has)')
    .addHelpText('after', examples('renew ID', 'renew ID --ttl 4h'))
    .action(async (id: string, flags: ConnectionFlags & { ttl?: string }) => {
      print(await withBerth(flags, (berth) => berth.renew(id, { ttl: flags.ttl })), ({ expiresAt }) =>
        expiresAt
          ? `${id} is held until ${clock(expiresAt)} (${fromNow(expiresAt)}).`
          : `${id} has no lease to run out.`,
      );
    });
}
