import type { Command } from 'commander';
import type { AuditView } from '../../libs/model/results.js';
import { clientCommand, type ConnectionFlags, withBerth } from '../connection.js';
import { amounts, listing, paragraphs } from '../layout.js';
import { print, safe } from '../output.js';
import { examples } from '../program.js';

export function register(program: Command): void {
  clientCommand(program, 'audit', 'Check that the ledger equals the sum of live reservations; exits 1 if not')
    .addHelpText('after', examples('audit', 'audit --json'))
    .action(async (flags: ConnectionFlags) => {
      const audit = await withBerth(flags, (berth) => berth.call('audit', {}));
      if (!audit.ok) process.exitCode = 1;
      print(audit, renderAudit);
    });
}

function renderAudit({ ok, seq, environments, problems }: AuditView): string {
  const books = listing(
    environments,
    {
      ENVIRONMENT: (book) => book.environment,
      RUNNING: (book) => book.running,
      'IN USE': (book) => amounts(book.inUse),
    },
    '',
  );
  const verdict = `The books ${ok ? 'balance' : 'do not balance'} as of event ${seq}.`;
  const advice = !ok && '`berth rebuild-ledger` makes the ledger again from the event stream.';
  return paragraphs(books, [verdict, ...problems.map(safe)].join('\n'), advice);
}
