#!/usr/bin/env node
import { type Commands, runProgram } from './program.js';

/** In the order of `--help`. Only the module of the command that was named is loaded. */
const COMMANDS: Commands = {
  agent: () => import('./commands/agent.js'),
  doctor: () => import('./commands/doctor.js'),
  run: () => import('./commands/run.js'),
  logs: () => import('./commands/logs.js'),
  nodes: () => import('./commands/nodes.js'),
};

await runProgram(COMMANDS, process.argv.slice(2));
