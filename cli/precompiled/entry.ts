// The build makes one script of this file and all that it imports. load.ts runs that script.
import './jitless.js';
import { runProgram } from '../program.js';

void runProgram(process.argv.slice(2), [
  [['run'], () => import('../commands/run.js')],
  [['submit'], () => import('../commands/submit.js')],
]);
