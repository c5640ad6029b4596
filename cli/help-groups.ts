import type { Command } from 'commander';

/** `--help` lists the commands under these headings, in this order. */
const GROUPS: Record<string, string[]> = {
  'Run work:': ['run', 'submit', 'shell', 'jobs', 'tasks', 'logs', 'wait', 'cancel', 'retry'],
  'See what is going on:': ['nodes', 'ps', 'top', 'queue', 'show', 'explain', 'calendar'],
  'Hold hardware:': ['reserve', 'renew', 'extend', 'release'],
  'Serve models:': ['deploy', 'deployments', 'scale', 'undeploy', 'model'],
  'Set up:': ['up', 'agent', 'doctor', 'systemd', 'login', 'completion'],
  'Administer:': ['token', 'node', 'apply', 'envs', 'env', 'import', 'backup', 'restore', 'simulate'],
  'Account for use:': ['usage', 'history', 'events', 'audit', 'rebuild-ledger'],
  'Run one service alone:': ['allocator', 'registry', 'ledger', 'gateway', 'proxy'],
};

/** Groups the commands of `berth` itself. One that has no group is left out, which a test notices. */
export function groupedCommands(commands: readonly Command[]): Map<string, Command[]> {
  const named = (name: string): Command[] => commands.filter((command) => command.name() === name);
  return new Map(Object.entries(GROUPS).map(([heading, names]) => [heading, names.flatMap(named)]));
}
