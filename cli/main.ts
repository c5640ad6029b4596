#!/usr/bin/env node
import { type Commands, runProgram } from './program.js';

/** In the order of `--help`. Only the module of the command that was named is loaded. */
const COMMANDS: Commands = {
  up: () => import('./commands/up.js'),
  allocator: () => import('./commands/service.js'),
  registry: () => import('./commands/service.js'),
  ledger: () => import('./commands/service.js'),
  gateway: () => import('./commands/service.js'),
  agent: () => import('./commands/agent.js'),
  doctor: () => import('./commands/doctor.js'),
  run: () => import('./commands/run.js'),
  logs: () => import('./commands/logs.js'),
  reserve: () => import('./commands/reserve.js'),
  explain: () => import('./commands/explain.js'),
  renew: () => import('./commands/renew.js'),
  release: () => import('./commands/release.js'),
  ps: () => import('./commands/ps.js'),
  show: () => import('./commands/show.js'),
  queue: () => import('./commands/queue.js'),
  nodes: () => import('./commands/nodes.js'),
  node: () => import('./commands/node.js'),
  apply: () => import('./commands/apply.js'),
  envs: () => import('./commands/envs.js'),
  env: () => import('./commands/env.js'),
  import: () => import('./commands/import.js'),
  usage: () => import('./commands/usage.js'),
  history: () => import('./commands/history.js'),
  audit: () => import('./commands/audit.js'),
  'rebuild-ledger': () => import('./commands/rebuild-ledger.js'),
  events: () => import('./commands/events.js'),
  simulate: () => import('./commands/simulate.js'),
  token: () => import('./commands/token.js'),
  login: () => import('./commands/login.js'),
  backup: () => import('./commands/backup.js'),
  restore: () => import('./commands/backup.js'),
};

await runProgram(COMMANDS, process.argv.slice(2));
