import type { Command } from 'commander';
import { FILE_LIMITS, parseDocument, readSource } from '../../libs/files/index.js';
import { environmentsDocument } from '../../libs/model/environment-document.js';
import { clientCommand, type ConnectionFlags, withBerth } from '../connection.js';
import { note, print } from '../output.js';
import { examples } from '../program.js';
import { renderApplied } from '../views/environment.js';

export function register(program: Command): void {
  clientCommand(program, 'apply', 'Create or replace the environments in a file, all or none')
    .requiredOption('-f, --file <file>', 'YAML or JSON; - is stdin')
    .option('--dry-run', 'show the difference and change nothing')
    .addHelpText('after', examples('apply -f environments.yaml --dry-run', 'apply -f environments.yaml'))
    .action(async (flags: ConnectionFlags & { file: string; dryRun?: boolean }) => {
      const { written } = parseDocument(readSource(flags.file, FILE_LIMITS.documentBytes), environmentsDocument);
      const applied = await withBerth(flags, (berth) => berth.call('apply', { ...written, dryRun: flags.dryRun }));
      print(applied, renderApplied);
      for (const warning of applied.warnings) note(`Warning: ${warning}`);
    });
}
