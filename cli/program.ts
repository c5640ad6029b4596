import { createRequire } from 'node:module';
import { type Command, CommanderError, Help } from 'commander';
import { BerthError } from '../libs/model/index.js';
import { BerthCommand } from './command.js';
import { fitToTerminal } from './fitting.js';
import { groupedCommands } from './help-groups.js';
import { flushOutput, isJson, printError, setJson } from './output.js';
import { stopOnClosedOutput } from './signals.js';

export type CommandTable = [names: string[], load: () => Promise<{ register(program: BerthCommand): void }>][];

/** The process exits when the action settles, with `process.exitCode` or the code of what it threw. */
export async function runProgram(args: string[], commands: CommandTable): Promise<never> {
  stopOnClosedOutput();
  // A usage error can come before the parser has reached the flag.
  setJson(args.slice(0, args.includes('--') ? args.indexOf('--') : undefined).includes('--json'));
  try {
    const program = await buildProgram(args, commands);
    await program.parseAsync(args.length > 0 ? args : ['--help'], { from: 'user' });
  } catch (error) {
    process.exitCode = reportFailure(error);
  }
  await flushOutput();
  process.exit();
}

export async function buildProgram(args: string[], commands: CommandTable): Promise<Command> {
  const { version } = createRequire(import.meta.url)('berth-scheduler/package.json') as { version: string };
  const program = new BerthCommand('berth')
    .description('Placement and reservations for fleets of GPU and CPU machines.')
    .version(version)
    .enablePositionalOptions()
    .exitOverride()
    .configureOutput({ outputError: () => undefined })
    .configureHelp({ groupItems: inGroups, subcommandTerm })
    .hook('preAction', (_, action) => beforeAction(action))
    .examples(
      'up --demo',
      'run --gpus 1 -- python train.py',
      'submit --gpus 1 --array 0-9 -- python train.py --seed {index}',
      'top',
      'run --help',
    );
  const name = args.find((arg) => arg !== '--json') ?? '';
  // Completion describes every command.
  const named = commands.filter(([names]) => names.includes(name) && name !== 'completion');
  const modules = await Promise.all((named.length > 0 ? named : commands).map(([, load]) => load()));
  for (const module of modules) module.register(program);
  addOutputFlags(program);
  return program;
}

function addOutputFlags(command: Command): void {
  if (!command.options.some(({ long }) => long === '--json')) command.option('--json', 'print JSON, errors included');
  if (command.parent && command.commands.length === 0)
    command.option('--wide', 'print every column of a table in full');
  command.commands.forEach(addOutputFlags);
}

function beforeAction(action: Command): void {
  const { json, wide, env } = action.optsWithGlobals<{ json?: true; wide?: true; env?: unknown }>();
  setJson(json === true);
  fitToTerminal(wide === true);
  const takesVariables = action.options.some(({ long }) => long === '--setenv');
  if (takesVariables && typeof env === 'string' && env.includes('=')) {
    const name = env.slice(0, env.indexOf('='));
    throw new BerthError('invalid', `--env names a Berth environment. For a variable, use --setenv ${name}=VALUE.`);
  }
}

/** Every command has options, so the list of commands need not say that of each. */
const subcommandTerm = (command: Command): string => new Help().subcommandTerm(command).replace(' [options]', '');

/** Every client command has the connection's flags, so they matter least in its help. */
const inGroups: Help['groupItems'] = (all, visible, groupOf) => {
  const [first] = all;
  const isTopLevel = first instanceof BerthCommand && !first.parent?.parent;
  if (isTopLevel) return groupedCommands(visible as Command[]) as Map<string, typeof visible>;
  const groups = [...new Help().groupItems(all, visible, groupOf)];
  return new Map(groups.sort(([a], [b]) => Number(a === 'Connection:') - Number(b === 'Connection:')));
};

function reportFailure(error: unknown): number {
  if (!(error instanceof CommanderError)) return printError(error);
  if (error.exitCode === 0) return 0;
  // Commander has shown the subcommands, of which none was given.
  const missing = error.code === 'commander.help';
  if (missing && !isJson()) return 2;
  const problem = missing ? 'a subcommand is required' : error.message.replace(/^error: /, '').replace(/\n/g, ' ');
  return printError(new BerthError('invalid', `${problem}; see --help`));
}
