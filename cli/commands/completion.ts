import { Argument } from 'commander';
import type { BerthCommand } from '../command.js';
import { completionScript, type Shell, SHELLS } from '../completion.js';
import { print } from '../output.js';

export function register(program: BerthCommand): void {
  program
    .command('completion')
    .description('Print the script that completes commands and flags in bash or zsh')
    .addArgument(new Argument('<shell>', 'the shell').choices(SHELLS))
    .examples('completion bash > ~/.berth-completion && . ~/.berth-completion', 'completion zsh')
    .action((shell: Shell) => print({ script: completionScript(program, shell) }, ({ script }) => script));
}
