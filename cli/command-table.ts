import type { CommandTable } from './program.js';

/**
 * Lists each module of commands with the names that users type. Its `register` adds them, help-groups.ts gives each
 * its place in `--help`, and `--json` is added for it. Only the module of the named command is loaded. `--help` loads them all, so services, stores
 * and servers are imported inside the action.
 */
export const COMMANDS: CommandTable = [
  [['up', 'allocator', 'registry', 'ledger', 'gateway', 'proxy'], () => import('./commands/up.js')],
  [['agent', 'doctor'], () => import('./commands/agent.js')],
  [['run'], () => import('./commands/run.js')],
  [['shell'], () => import('./commands/shell.js')],
  [['submit'], () => import('./commands/submit.js')],
  [['jobs', 'tasks', 'cancel', 'retry'], () => import('./commands/jobs.js')],
  [['wait'], () => import('./commands/wait.js')],
  [['logs'], () => import('./commands/logs.js')],
  [['deploy', 'deployments', 'scale', 'undeploy'], () => import('./commands/deployments.js')],
  [['reserve', 'explain'], () => import('./commands/reserve.js')],
  [['renew', 'extend', 'release', 'ps', 'show', 'queue'], () => import('./commands/reservations.js')],
  [['calendar'], () => import('./commands/calendar.js')],
  [['top'], () => import('./commands/top.js')],
  [['nodes', 'node'], () => import('./commands/node.js')],
  [['apply', 'envs', 'env'], () => import('./commands/environments.js')],
  [['import'], () => import('./commands/import.js')],
  [['usage', 'history', 'audit', 'rebuild-ledger', 'events'], () => import('./commands/ledger.js')],
  [['model'], () => import('./commands/model.js')],
  [['simulate'], () => import('./commands/simulate.js')],
  [['token', 'login'], () => import('./commands/token.js')],
  [['backup', 'restore'], () => import('./commands/backup.js')],
  [['systemd'], () => import('./commands/systemd.js')],
  [['completion'], () => import('./commands/completion.js')],
];
