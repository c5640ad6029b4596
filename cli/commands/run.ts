import type { Command } from 'commander';
import { BerthError } from '../../libs/model/failure.js';
import { clientCommand, type ConnectionFlags, withBerth } from '../connection.js';
import { paired } from '../flag-values.js';
import { examples } from '../program.js';
import { addRequestFlags, readRequest, type RequestFlags } from '../request-flags.js';

interface Flags extends ConnectionFlags, RequestFlags {
  remote?: boolean;
  detach?: boolean;
  setenv?: Record<string, string>;
  cwd?: string;
}

export function register(program: Command): void {
  addRequestFlags(clientCommand(program, 'run [command...]', 'Wait for a grant, run a command on it, and release it'))
    .option('--remote', "on any node that allows it, through its agent (default: here, as this shell's own child)")
    .option('--detach', "with --remote: print the reservation's id and return")
    .option('--setenv <name=value>', 'a variable for the command; repeatable', paired)
    .option('--cwd <dir>', "its folder (default: this one, or with --remote its user's home)")
    .usage('[options] -- <command...>')
    .passThroughOptions()
    .addHelpText(
      'after',
      examples(
        'run --gpus 2 -- python train.py',
        'run --vram 20GiB --ports 1 -- ./serve --port {port}',
        'run --remote --detach --gpus 8 --members 2 --duration 8h -- ./train.sh',
      ),
    )
    .action(run);
}

async function run(command: string[], flags: Flags): Promise<void> {
  const { remote, detach = false, setenv: env, cwd } = flags;
  const noCommand = new BerthError(
    'invalid',
    'There is no command to run. Give it after --: berth run --gpus 1 -- nvidia-smi',
  );
  if (command.length === 0 && flags.file === undefined) throw noCommand;
  if (detach && !remote)
    throw new BerthError('invalid', '--detach needs --remote: a local command is a child of this one.');
  const request = readRequest(flags, {
    ...(command.length > 0 && { command }),
    ...(env && { env }),
    ...(cwd && { cwd }),
  });
  if (!request.command) throw noCommand;
  process.exitCode = await withBerth(flags, async (berth) =>
    remote
      ? (await import('../run/remote.js')).runRemotely(berth, request, detach)
      : (await import('../run/local.js')).runLocally(berth, request, flags),
  );
}
