import { setTimeout as sleep } from 'node:timers/promises';
import type { Berth } from '../../libs/client/berth.js';
import { isTransient } from '../../libs/client/caller.js';
import { BerthError, formatBytes, type ViewOf } from '../../libs/model/index.js';
import { isJson, note } from '../output.js';

type Page = ViewOf<'logs'>;

const POLL = '5s';
const RETRY_MS = 250;
/** Twice what a node keeps, so that a command which prints without pause cannot keep a reader for ever. */
const MAX_SNAPSHOT_BYTES = 16 * 2 ** 20;

/** One member's output: what there is now, or with `follow` all of it, through outages, until the command ends. */
export async function* outputPages(berth: Berth, id: string, member: number, follow: boolean): AsyncGenerator<Page> {
  if (follow) await berth.waitFor(id, ({ state }) => state !== 'queued').catch(unlessForgotten);
  let droppedBytes = 0;
  for (let offset = 0; follow || offset - droppedBytes < MAX_SNAPSHOT_BYTES;) {
    let page: Page;
    try {
      page = await berth.call('logs', { id, member, offset, wait: follow ? POLL : 0 });
    } catch (error) {
      // Its node may not have had the assignment yet.
      const mayPass = isTransient(error) || (offset === 0 && error instanceof BerthError && error.code === 'not_found');
      if (!follow || !mayPass || !(await mayYetPrint(berth, id, member))) throw error;
      await sleep(RETRY_MS);
      continue;
    }
    yield page;
    if (page.done || (!follow && page.chunks.length === 0)) return;
    offset = page.nextOffset;
    droppedBytes += page.droppedBytes;
  }
}

function unlessForgotten(error: unknown): void {
  if (!(error instanceof BerthError) || error.code !== 'not_found') throw error;
}

function mayYetPrint(berth: Berth, id: string, member: number): Promise<boolean> {
  return berth
    .show(id)
    .then(({ state, hasCommand, members }) => state !== 'ended' && hasCommand && member < members.length, isTransient);
}

/** Copies pages to this process's own streams. With --json, stdout is kept for the result. */
export async function copyOutput(pages: AsyncIterable<Page>, prefix = ''): Promise<void> {
  const streams = { stdout: isJson() ? process.stderr : process.stdout, stderr: process.stderr };
  const writers = {
    stdout: new OutputWriter(streams.stdout, prefix),
    stderr: new OutputWriter(streams.stderr, prefix),
  };
  for await (const { chunks, droppedBytes } of pages) {
    if (droppedBytes > 0) note(`berth: ${prefix}${formatBytes(droppedBytes)} of earlier output is no longer kept.`);
    for (const { stream, data } of chunks) await writers[stream].write(Buffer.from(data, 'base64'));
  }
}

/** A file or a pipe gets the bytes as they are. A terminal gets text, colours and redrawn lines, and no other control. */
class OutputWriter {
  private readonly decoder = new TextDecoder();
  private atLineStart = true;

  constructor(
    private readonly stream: NodeJS.WriteStream,
    private readonly prefix: string,
  ) {}

  write(data: Buffer): Promise<unknown> {
    const asText = this.stream.isTTY || this.prefix !== '';
    return new Promise((resolve) => this.stream.write(asText ? this.present(data) : data, resolve));
  }

  private present(data: Buffer): string {
    const decoded = this.decoder.decode(data, { stream: true });
    const text = this.stream.isTTY ? decoded.replace(/\p{Cc}(\[[\d;]*[mK])?/gu, harmless) : decoded;
    if (text === '') return text;
    const prefixed = (this.atLineStart ? this.prefix : '') + text.replace(/\n(?!$)/g, `\n${this.prefix}`);
    this.atLineStart = text.endsWith('\n');
    return prefixed;
  }
}

function harmless(match: string, style: string | undefined): string {
  const isAllowed = /^[\t\n\r]/.test(match) || (match.startsWith('\u001b') && style !== undefined);
  return isAllowed ? match : `\ufffd${style ?? ''}`;
}
