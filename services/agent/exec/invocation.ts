// How a grant reaches a command, the same for `berth run` here and for an agent's commands.
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { MARK_VARIABLE } from './process-tree.js';

export interface Grant {
  id: string;
  rank: number;
  members: { address: string; ports: number[]; env: Record<string, string> }[];
}

export function grantVariables({ id, rank, members }: Grant, mark: string): Record<string, string> {
  const [main] = members;
  const { ports = [], env } = members[rank] ?? {};
  const gang = main && members.length > 1;
  return {
    ...env,
    BERTH_RESERVATION_ID: id,
    [MARK_VARIABLE]: mark,
    ...(ports.length > 0 && { BERTH_PORT: String(ports[0]), BERTH_PORTS: ports.join() }),
    ...(gang && { BERTH_RANK: String(rank), BERTH_MEMBERS: String(members.length), BERTH_MAIN_ADDRESS: main.address }),
    ...(gang && main.ports.length > 0 && { BERTH_MAIN_PORT: String(main.ports[0]) }),
  };
}

export function withPort(argv: string[], [port]: number[]): string[] {
  return port === undefined ? argv : argv.map((argument) => argument.replaceAll('{port}', String(port)));
}

/** Looked up on this process's PATH, never on the one that a request brings. */
export function findTaskset(): string | undefined {
  const folders = [...(process.env.PATH ?? '').split(delimiter).filter(Boolean), '/usr/bin', '/bin'];
  return folders.map((folder) => join(folder, 'taskset')).find((path) => existsSync(path));
}

/** `taskset` becomes the command, so the command keeps the pid and the parent that it would have had. */
export function onCores(argv: string[], cores: number[]): string[] {
  if (cores.length === 0) return argv;
  const taskset = findTaskset();
  if (!taskset) throw new Error('pinning to cores needs `taskset`, from util-linux, which was not found');
  return [taskset, '-c', cores.join(), ...argv];
}
