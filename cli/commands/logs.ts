import type { Command } from 'commander';
import { BerthError } from '../../libs/model/failure.js';
import { clientCommand, type ConnectionFlags, withBerth } from '../connection.js';
import { isJson, print } from '../output.js';
import { examples } from '../program.js';
import { copyOutput, outputPages } from '../run/output-stream.js';

interface Flags extends ConnectionFlags {
  follow?: boolean;
  member?: string;
}

export function register(program: Command): void {
  clientCommand(program, 'logs <id>', 'Show the output of a remote command')
    .option('-f, --follow', 'go on until the command ends')
    .option('--member <rank>', "of a gang, this member's (default: 0, the main one)")
    .addHelpText('after', examples('logs ID', 'logs ID --follow --member 1'))
    .action(async (id: string, flags: Flags) => {
      const { follow = false, member = '0' } = flags;
      if (!/^\d{1,4}$/.test(member)) throw new BerthError('invalid', '--member must be a rank, such as 0 or 1.');
      if (follow && isJson())
        throw new BerthError('invalid', '--json prints one value, so it cannot go with --follow.');
      await withBerth(flags, async (berth) => {
        const pages = outputPages(berth, id, Number(member), follow);
        if (!isJson()) return copyOutput(pages);
        const data = { stdout: [] as Buffer[], stderr: [] as Buffer[] };
        let droppedBytes = 0;
        for await (const page of pages) {
          droppedBytes += page.droppedBytes;
          for (const chunk of page.chunks) data[chunk.stream].push(Buffer.from(chunk.data, 'base64'));
        }
        const [stdout, stderr] = [data.stdout, data.stderr].map((parts) => Buffer.concat(parts).toString());
        print({ id, member: Number(member), stdout, stderr, droppedBytes }, String);
      });
    });
}
