// The commands that set Berth up as a service of this machine.
import { decodeJoin, encodeJoin } from '../../libs/client/join.js';
import { BerthError } from '../../libs/model/index.js';
import type { ServicePlan } from '../../services/server/systemd/plan.js';
import type { BerthCommand } from '../command.js';
import { paragraphs } from '../layout.js';
import { readNodeConfig } from '../node-flags.js';
import { print } from '../output.js';
import { readServerConfig } from '../server-flags.js';
import { shellLine } from '../shell-words.js';

interface Flags {
  config?: string;
  print?: boolean;
  listen?: string;
  join?: string;
  allowExec?: boolean;
  root?: boolean;
}

const PRINT_HELP = 'change nothing; print the files and the commands';

export function register(program: BerthCommand): void {
  const systemd = program
    .command('systemd')
    .description('Set up `berth up` or an agent as a systemd service, and start it')
    .examples('systemd up --listen 0.0.0.0', 'systemd agent --join "$JOIN" --allow-exec');

  systemd
    .command('up')
    .description('Run the server as the service berth, without an agent')
    .option('--listen <host>', 'serve on this address, with TLS; 0.0.0.0 is all (default: 127.0.0.1, no TLS)')
    .option('--config <file>', 'check this config, and copy it to /etc/berth/berth.yaml')
    .option('--print', PRINT_HELP)
    .examples('systemd up --listen 0.0.0.0', 'systemd up --config berth.yaml --print')
    .action(setUpServer);

  systemd
    .command('agent')
    .description('Offer this machine to a cluster, as the service berth-agent')
    .option('--join <string>', 'from `berth token create --role agent` (BERTH_JOIN)')
    .option('--config <file>', "check this node's config, and copy it to /etc/berth/node.yaml")
    .option('--allow-exec', 'run the commands of jobs and deployments')
    .option('--root', 'run the agent as root, which a config with `enforce` or `runAs` needs')
    .option('--print', PRINT_HELP)
    .examples('systemd agent --join "$JOIN" --allow-exec', 'systemd agent --join "$JOIN" --config node.yaml --root')
    .action(setUpAgent);
}

async function textOf(file: string | undefined): Promise<string | undefined> {
  if (file === undefined) return undefined;
  if (file === '-') throw new BerthError('invalid', '--config must name a file here.');
  const { FILE_LIMITS, readSource } = await import('../../libs/files/index.js');
  return readSource(file, FILE_LIMITS.documentBytes).text;
}

async function setUpServer(flags: Flags): Promise<void> {
  const { listen } = flags;
  const config = await textOf(flags.config);
  await readServerConfig({ config: flags.config, listen });
  const { planServer, SERVER_HOME } = await import('../../services/server/systemd/plan.js');
  const advice = `As root, \`export BERTH_HOME=${SERVER_HOME}\` makes you its admin.`;
  await carryOut(planServer({ config, listen }), flags, advice);
}

async function setUpAgent(flags: Flags): Promise<void> {
  const given = flags.join ?? process.env.BERTH_JOIN;
  if (!given) throw new BerthError('invalid', 'An agent needs --join, from `berth token create NAME --role agent`.');
  const join = encodeJoin(decodeJoin(given));
  const config = await textOf(flags.config);
  const { enforce, runAs } = await readNodeConfig({ config: flags.config });
  if (!flags.root && (enforce || Object.keys(runAs).length > 0))
    throw new BerthError('invalid', 'A config with `enforce` or `runAs` needs --root.');
  const { planAgent } = await import('../../services/server/systemd/plan.js');
  const plan = planAgent({ config, join, allowExec: flags.allowExec, asRoot: flags.root });
  await carryOut(plan, flags, '`berth nodes` lists this machine once it has joined.');
}

async function carryOut(plan: ServicePlan, flags: Flags, advice: string): Promise<void> {
  const { addUserCommand, install } = await import('../../services/server/systemd/install.js');
  const { unit, files, commands } = plan;
  if (flags.print) return print({ unit, files, commands }, () => renderPlan(plan, addUserCommand(plan)));
  await install(plan);
  const done = `The service ${unit} runs, and starts with this machine. ${advice}`;
  print({ unit, files: files.map(({ path }) => path) }, () => done);
}

function renderPlan({ user, files, commands }: ServicePlan, addUser: string[]): string {
  const written = files.map(({ path, text, mode, onlyIfMissing }) => {
    const heading = `# ${path}, with mode ${mode.toString(8)}${onlyIfMissing ? ', unless it is there' : ''}:`;
    return `${heading}\n${text.replaceAll('\r', '').replaceAll('\t', '    ').trimEnd()}`;
  });
  const first = `# First, unless there is a user ${user}:\n${shellLine(addUser)}`;
  return paragraphs(first, ...written, ['# Then:', ...commands.map(shellLine)].join('\n'));
}
