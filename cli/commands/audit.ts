import type { Command } from 'commander';
import { clientCommand, type ConnectionFlags, withBerth } from '../connection.js';
import { note, print } from '../output.js';
import { examples } from '../program.js';
import { renderAudit } from '../views/audit.js';

export function register(program: Command): void {
  clientCommand(program, 'audit', 'Check that the ledger equals the sum of live reservations; exits 1 if not')
    .addHelpText('after', examples('audit', 'audit --json'))
    .action(async (flags: ConnectionFlags) => {
      const audit = await withBerth(flags, (berth) => berth.call('audit', {}));
      if (!audit.ok) process.exitCode = 1;
      print(audit, renderAudit);
      if (!audit.ok) note('`berth rebuild-ledger` makes the ledger again from the event stream.');
    });
}
