// A command's output, in files named by the offset of their first byte. A frame is a stream byte, a length and the data.
import { closeSync, openSync, readdirSync, rmSync, writeSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';

export interface OutputPage {
  chunks: { stderr: boolean; data: Uint8Array }[];
  nextOffset: number;
  droppedBytes: number;
}

const SEGMENT_BYTES = 256 * 1024;
const KEPT_SEGMENTS = 32;
const HEADER_BYTES = 5;
const PREFIX = 'output-';

function segmentOffsets(folder: string): number[] {
  const names = readdirSync(folder).filter((name) => name.startsWith(PREFIX));
  return names.map((name) => Number(name.slice(PREFIX.length))).sort((a, b) => a - b);
}

export class OutputWriter {
  private offset = 0;
  private segment?: { fd: number; bytes: number };

  constructor(private readonly folder: string) {}

  /** A full disk costs output, which readers are told of, and never the command. */
  append(stderr: boolean, data: Buffer): void {
    const frame = Buffer.concat([Buffer.alloc(HEADER_BYTES, Number(stderr)), data]);
    frame.writeUInt32BE(data.length, 1);
    let whole = false;
    try {
      this.segment ??= this.openSegment();
      whole = writeSync(this.segment.fd, frame) === frame.length;
      this.segment.bytes += frame.length;
    } catch {
      // The next frame starts a new file, whose name shows the gap.
    }
    this.offset += data.length;
    if (!this.segment || (whole && this.segment.bytes < SEGMENT_BYTES)) return;
    closeSync(this.segment.fd);
    this.segment = undefined;
  }

  private openSegment(): { fd: number; bytes: number } {
    for (const old of segmentOffsets(this.folder).slice(0, 1 - KEPT_SEGMENTS)) rmSync(join(this.folder, PREFIX + old));
    return { fd: openSync(join(this.folder, PREFIX + this.offset), 'w', 0o600), bytes: 0 };
  }
}

/** What follows `offset`, from one file. Empty only when there is nothing more yet. */
export async function readOutput(folder: string, offset: number): Promise<OutputPage> {
  const offsets = segmentOffsets(folder);
  for (const first of offsets.slice(
    Math.max(
      0,
      offsets.findLastIndex((candidate) => candidate <= offset),
    ),
  )) {
    // The writer may have removed it since the listing.
    const content = await readFile(join(folder, PREFIX + first)).catch(() => Buffer.alloc(0));
    const page = framesAfter(content, first, offset);
    if (page.chunks.length > 0) return page;
  }
  return { chunks: [], nextOffset: offset, droppedBytes: 0 };
}

function framesAfter(content: Buffer, first: number, offset: number): OutputPage {
  const runs: { stderr: boolean; parts: Buffer[] }[] = [];
  let position = first;
  for (let at = 0; at + HEADER_BYTES <= content.length;) {
    const stderr = content[at] === 1;
    const end = at + HEADER_BYTES + content.readUInt32BE(at + 1);
    if (end > content.length) break;
    const data = content.subarray(at + HEADER_BYTES, end);
    const unread = data.subarray(Math.max(0, offset - position));
    if (unread.length > 0 && runs.at(-1)?.stderr !== stderr) runs.push({ stderr, parts: [] });
    runs.at(-1)?.parts.push(unread);
    position += data.length;
    at = end;
  }
  const chunks = runs.map(({ stderr, parts }) => ({ stderr, data: Buffer.concat(parts) }));
  return { chunks, nextOffset: position, droppedBytes: Math.max(0, first - offset) };
}
