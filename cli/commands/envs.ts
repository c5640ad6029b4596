import type { Command } from 'commander';
import { stringify } from 'yaml';
import type { EnvironmentView } from '../../libs/model/environment-view.js';
import { clientCommand, type ConnectionFlags, withBerth } from '../connection.js';
import { print } from '../output.js';
import { examples } from '../program.js';
import { renderEnvironments } from '../views/environment.js';

export function register(program: Command): void {
  clientCommand(program, 'envs', 'List environments, with what each has, uses and can still get')
    .option('--yaml', 'print their definitions, as a file for apply')
    .addHelpText('after', examples('envs', 'envs --yaml > environments.yaml'))
    .action(async (flags: ConnectionFlags & { yaml?: boolean }) => {
      print(await withBerth(flags, (berth) => berth.environments()), flags.yaml ? definitions : renderEnvironments);
    });
}

const definitions = (environments: EnvironmentView[]): string =>
  stringify({ environments: environments.map(({ definition }) => definition) }).trimEnd();
