import fs from 'node:fs';
import { Command, CommanderError, Help } from 'commander';
import { BerthError } from '../libs/model/failure.js';
import { flushOutput, isJson, printError, setJson } from './output.js';
import { stopOnClosedOutput } from './signals.js';

/**
 * By the name that users type. `register` adds the command with `program.command(…)`; `--json` is added for it. The
 * process exits when its action settles, with `process.exitCode` or the code of what it threw. `--help` loads every
 * module, so services, stores and servers are imported inside the action.
 */
export type Commands = Record<string, () => Promise<{ register(program: Command): void }>>;

export async function runProgram(commands: Commands, args: string[]): Promise<never> {
  stopOnClosedOutput();
  // A usage error can come before the parser has reached the flag.
  setJson(args.slice(0, args.includes('--') ? args.indexOf('--') : undefined).includes('--json'));
  try {
    const program = await buildProgram(commands, args);
    await program.parseAsync(args.length > 0 ? args : ['--help'], { from: 'user' });
  } catch (error) {
    process.exitCode = reportFailure(error);
  }
  await flushOutput();
  process.exit();
}

async function buildProgram(commands: Commands, args: string[]): Promise<Command> {
  const program = new Command('berth')
    .description('Placement and reservations for fleets of GPU and CPU machines.')
    .version(packageVersion())
    .enablePositionalOptions()
    .exitOverride()
    .configureOutput({ outputError: () => undefined })
    .configureHelp({ groupItems: connectionLast })
    .hook('preAction', (_, action) => setJson(action.optsWithGlobals().json === true))
    .addHelpText('after', examples('up --demo', 'reserve --gpus 1 --vram 20GiB', 'ps', 'reserve --help'));
  const name = args.find((arg) => !arg.startsWith('-')) ?? '';
  const named = Object.hasOwn(commands, name) && !args.slice(0, args.indexOf(name)).some((arg) => arg !== '--json');
  const loading = (named ? [commands[name]!] : Object.values(commands)).map((load) => load());
  // Several names may share one module.
  for (const module of new Set(await Promise.all(loading))) module.register(program);
  addJsonFlag(program);
  return program;
}

function addJsonFlag(command: Command): void {
  if (!command.options.some(({ long }) => long === '--json')) command.option('--json', 'print JSON, errors included');
  command.commands.forEach(addJsonFlag);
}

/** Every client command has the connection's flags, so they matter least in its help. */
const connectionLast: Help['groupItems'] = (...args) => {
  const groups = [...new Help().groupItems(...args)];
  return new Map(groups.sort(([a], [b]) => Number(a === 'Connection:') - Number(b === 'Connection:')));
};

function packageVersion(): string {
  const file = ['../package.json', '../../package.json']
    .map((path) => new URL(path, import.meta.url))
    .find(fs.existsSync);
  return (JSON.parse(fs.readFileSync(file!, 'utf8')) as { version: string }).version;
}

/** For `addHelpText('after', …)`. Each line is what follows `berth`. */
export const examples = (...lines: string[]): string =>
  `\nExamples:\n${lines.map((line) => `  berth ${line}`).join('\n')}`;

function reportFailure(error: unknown): number {
  if (!(error instanceof CommanderError)) return printError(error);
  if (error.exitCode === 0) return 0;
  // Commander has shown the subcommands, of which none was given.
  const missing = error.code === 'commander.help';
  if (missing && !isJson()) return 2;
  const problem = missing ? 'a subcommand is required' : error.message.replace(/^error: /, '').replace(/\n/g, ' ');
  return printError(new BerthError('invalid', `${problem}; see --help`));
}
