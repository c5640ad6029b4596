import type { Command } from 'commander';
import { clientCommand, type ConnectionFlags, withBerth } from '../connection.js';
import { print } from '../output.js';
import { examples } from '../program.js';

export function register(program: Command): void {
  clientCommand(program, 'rebuild-ledger', 'Make the ledger again from the event stream')
    .addHelpText('after', examples('rebuild-ledger && berth audit'))
    .action(async (flags: ConnectionFlags) => {
      await withBerth(flags, (berth) => berth.call('rebuild-ledger', {}));
      print({ rebuilt: true }, () => 'The ledger is rebuilt. `berth audit` checks it.');
    });
}
