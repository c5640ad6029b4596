import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { z } from 'zod';
import { type Assignment, codecs, field, messageOf } from '../../../libs/model/index.js';
import { writeDurably } from './durable.js';
import { parseState, readIfPresent, STATE_FORMAT, unreadable } from './files.js';

const stateSchema = z.object({
  format: z.number(),
  nodeId: field.subjectToken,
  bootCount: field.wholeAmount,
  assignment: z.base64(),
  /** By GPU key. An estimate builds on the one before, so a restart must not lose it. */
  foreignBytes: z.record(z.string(), field.wholeAmount),
});

type Stored = z.output<typeof stateSchema>;

/** What one agent keeps across restarts. */
export class NodeState {
  assignmentBytes: Uint8Array;
  assignment: Assignment;

  private constructor(
    private readonly file: string,
    private stored: Stored,
  ) {
    this.assignmentBytes = Buffer.from(stored.assignment, 'base64');
    try {
      this.assignment = codecs.Assignment.decode(this.assignmentBytes);
    } catch (error) {
      throw unreadable(file, messageOf(error));
    }
  }

  /** Makes the node's id on the first start, and counts this one. */
  static async boot(folder: string): Promise<NodeState> {
    const file = join(folder, 'node.json');
    const text = readIfPresent(file)?.toString();
    const fresh = { format: STATE_FORMAT, nodeId: randomUUID(), bootCount: 0, assignment: '', foreignBytes: {} };
    const state = new NodeState(file, text === undefined ? fresh : parseState(file, text, stateSchema));
    await state.save({ bootCount: state.bootCount + 1 });
    return state;
  }

  get nodeId(): string {
    return this.stored.nodeId;
  }

  get bootCount(): number {
    return this.stored.bootCount;
  }

  get foreignBytes(): Record<string, number> {
    return this.stored.foreignBytes;
  }

  /** Nothing changes unless it reached the disk. Calls must not overlap. */
  async storeAssignment(bytes: Uint8Array, foreignBytes: Record<string, number>): Promise<void> {
    const assignment = codecs.Assignment.decode(bytes);
    await this.save({ assignment: Buffer.from(bytes).toString('base64'), foreignBytes });
    this.assignmentBytes = bytes;
    this.assignment = assignment;
  }

  private async save(changes: Partial<Stored>): Promise<void> {
    const next = { ...this.stored, ...changes };
    await writeDurably(this.file, `${JSON.stringify(next, null, 2)}\n`);
    this.stored = next;
  }
}
