import type { Command } from 'commander';
import type { NodeState } from '../../libs/model/node.js';
import { clientCommand, type ConnectionFlags, withBerth } from '../connection.js';
import { paired } from '../flag-values.js';
import { print } from '../output.js';
import { examples } from '../program.js';
import { renderNodes } from '../views/node.js';

interface Flags extends ConnectionFlags {
  state?: NodeState;
  label?: Record<string, string>;
}

export function register(program: Command): void {
  clientCommand(program, 'nodes', 'List the fleet, with what is booked of each node')
    .option('--state <state>', 'pending, online, cordoned, draining, unreachable or offline')
    .option('--label <key=value>', 'only nodes with this label; repeatable', paired)
    .addHelpText('after', examples('nodes', 'nodes --state online --label zone=a'))
    .action(async (flags: Flags) => {
      print(await withBerth(flags, (berth) => berth.nodes({ state: flags.state, labels: flags.label })), renderNodes);
    });
}
