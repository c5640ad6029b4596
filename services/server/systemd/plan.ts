// What it takes to run `berth up` or an agent as a systemd service: the files to write, and the commands to run.
import fs from 'node:fs';
import { createRequire } from 'node:module';
import path from 'node:path';

export interface PlannedFile {
  path: string;
  text: string;
  mode: number;
  /** The file is an admin's to edit, so one that is there already stays. */
  onlyIfMissing?: boolean;
}

export interface ServicePlan {
  unit: string;
  /** The service runs as this system user, who is made if there is none. */
  user: string;
  /** The service starts with these words. */
  program: string[];
  files: PlannedFile[];
  /** These commands run once the files are written. */
  commands: string[][];
  /** The service makes this file once it is ready. */
  readyFile?: string;
}

export interface ServerOptions {
  /** This is the text of a config that is to replace the present one. */
  config?: string;
  listen?: string;
}

export interface AgentOptions {
  config?: string;
  join: string;
  allowExec?: boolean;
  asRoot?: boolean;
}

export const SERVER_HOME = '/var/lib/berth';
/** A config may hold a password, so besides root only the service's group can read it. */
export const CONFIG_MODE = 0o640;
const UNITS = '/etc/systemd/system';
const PACKAGE = path.dirname(createRequire(import.meta.url).resolve('berth-scheduler/package.json'));
const PROGRAM = [process.execPath, path.join(PACKAGE, 'dist/cli/main.js')];

/** systemd expands % and $ in a command line, also within quotes. */
const unitWord = (word: string): string => `"${word.replace(/["\\]/g, '\\$&').replace(/[%$]/g, '$&$&')}"`;

const shipped = (name: string): string => fs.readFileSync(path.join(PACKAGE, 'infra/systemd', name), 'utf8');

/** A service's PATH is not the admin's, so the unit names this very Node and this very Berth. */
function unitFile(unit: string, flags: string[]): PlannedFile {
  const withProgram = (_line: string, args: string): string =>
    ['ExecStart=' + PROGRAM.map(unitWord).join(' '), args, ...flags.map(unitWord)].join(' ');
  const text = shipped(`${unit}.service`).replace(/^ExecStart=\/usr\/bin\/env berth (.*)$/m, withProgram);
  return { path: `${UNITS}/${unit}.service`, text, mode: 0o644 };
}

function configFile(name: string, text: string | undefined): PlannedFile {
  return { path: `/etc/berth/${name}`, text: text ?? '{}\n', mode: CONFIG_MODE, onlyIfMissing: text === undefined };
}

const starting = (unit: string): string[][] => [
  ['systemctl', 'daemon-reload'],
  ['systemctl', 'enable', '--quiet', unit],
  ['systemctl', 'restart', unit],
];

export function planServer({ config, listen }: ServerOptions): ServicePlan {
  const unit = 'berth';
  const files = [unitFile(unit, listen ? ['--listen', listen] : []), configFile('berth.yaml', config)];
  const readyFile = `${SERVER_HOME}/context.json`;
  return { unit, user: unit, program: PROGRAM, files, commands: starting(unit), readyFile };
}

export function planAgent({ config, join, allowExec, asRoot }: AgentOptions): ServicePlan {
  const unit = 'berth-agent';
  const files = [
    unitFile(unit, allowExec ? ['--allow-exec'] : []),
    configFile('node.yaml', config),
    { path: '/etc/berth/agent.env', text: `BERTH_JOIN=${join}\n`, mode: 0o600 },
  ];
  const dropIn = `${UNITS}/${unit}.service.d/root.conf`;
  if (asRoot) files.push({ path: dropIn, text: shipped('berth-agent-root.conf'), mode: 0o644 });
  const commands = [...(asRoot ? [] : [['rm', '-f', dropIn]]), ...starting(unit)];
  return { unit, user: unit, program: PROGRAM, files, commands };
}
