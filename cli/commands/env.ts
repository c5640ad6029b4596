import type { Command } from 'commander';
import { clientCommand, type ConnectionFlags, withBerth } from '../connection.js';
import { note, print } from '../output.js';
import { examples } from '../program.js';
import { renderApplied } from '../views/environment.js';

export function register(program: Command): void {
  const help = examples('env remove research');
  const env = program.command('env').description('Manage one environment').addHelpText('after', help);
  clientCommand(env, 'remove <id>', 'Remove an environment')
    .addHelpText('after', help)
    .action(async (id: string, flags: ConnectionFlags) => {
      const applied = await withBerth(flags, (berth) => berth.call('remove-environment', { id }));
      print(applied, renderApplied);
      for (const warning of applied.warnings) note(`Warning: ${warning}`);
    });
}
