import { type Command, Option } from 'commander';
import { clientCommand, type ConnectionFlags, withBerth } from '../connection.js';
import { printItem } from '../output.js';
import { examples } from '../program.js';
import { stopSignal } from '../signals.js';
import { renderEvent } from '../views/event.js';

interface Flags extends ConnectionFlags, Partial<Record<'after' | 'since' | 'type' | 'node' | 'env', string>> {
  follow?: boolean;
  new?: boolean;
}

export function register(program: Command): void {
  clientCommand(program, 'events', 'Print the event stream; with --json, one object a line')
    .option('--follow', 'go on printing new events')
    .option('--after <seq>', 'start after this event (default: at the oldest kept)')
    .option('--since <time>', 'start at a UTC date, an RFC 3339 time, or a duration ago')
    .addOption(new Option('--new', 'start at the next event').implies({ follow: true }).conflicts(['after', 'since']))
    .option('--type <type>', 'such as reservation.granted, or node')
    .option('--node <node>', 'only those of this node, by name or id')
    .option('--env <id>', 'only those of this environment')
    .addHelpText('after', examples('events --since 1h --type node', 'events --follow --after 1200 --json'))
    .action(async (flags: Flags) => {
      const { follow = false, after, since, new: fromNow, type, node, env: environment } = flags;
      await withBerth(flags, async (berth) => {
        // Ctrl-C is how a follower ends, so there it is not a failure.
        const signal = follow ? stopSignal() : undefined;
        const events = berth.events({ follow, signal, after, since, fromNow, type, node, environment });
        for await (const event of events) printItem(event, renderEvent);
      });
    });
}
