import type { Command } from 'commander';
import { clientCommand, type ConnectionFlags, withBerth } from '../connection.js';
import { print } from '../output.js';
import { examples } from '../program.js';
import { renderAudit } from '../views/audit.js';

export function register(program: Command): void {
  clientCommand(
    program,
    'rebuild-ledger',
    'Make the ledger again from the events that are kept, and audit it; older history is lost',
  )
    .addHelpText('after', examples('rebuild-ledger'))
    .action(async (flags: ConnectionFlags) => {
      const audit = await withBerth(flags, async (berth) => {
        await berth.call('rebuild-ledger', {});
        // It answers once the ledger has caught up with the stream.
        return berth.call('audit', {});
      });
      if (!audit.ok) process.exitCode = 1;
      print(audit, renderAudit);
    });
}
