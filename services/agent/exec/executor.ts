import { mkdirSync, readdirSync, statSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  BerthError,
  type CommandReport,
  LIMITS,
  type LogPage,
  type LogQuery,
  messageOf,
  type NodeConfig,
  printable,
} from '../../../libs/model/index.js';
import type { Log } from '../../../libs/runtime/log.js';
import type { Holder } from '../measure/holders.js';
import { Command } from './command.js';
import type { Outcome } from './job.js';
import { graceOf, makeJob } from './make-job.js';
import { readOutput } from './output-log.js';
import { SharedCores } from './shared-cores.js';

export interface ExecutorOptions {
  folder: string;
  config: NodeConfig;
  cores: () => number[];
  /** One attempt. */
  report: (report: CommandReport) => Promise<void>;
  /** Takes the reading that goes with a report that a command has stopped. */
  measure: () => Promise<void>;
  /** Called once Berth knows that a command which it did not list is gone. */
  onStrayStopped: () => void;
  log: Log;
}

const KEPT_COMMANDS = 200;
const RETRY_MS = 500;
const LOG_POLL_MS = 100;
const MAX_LOG_READERS = 64;
/** A stuck probe must not keep a GPU from its next holder. */
const MEASURE_PATIENCE_MS = 5000;

/** Makes the commands on this node match its assignment. */
export class Executor {
  /** Oldest first. */
  private readonly commands = new Map<string, Command>();
  /** Those being watched, or whose end Berth has yet to acknowledge. */
  private readonly followed = new Set<string>();
  private readonly sharedCores = new SharedCores();
  private readonly stopping = new AbortController();
  private listed = new Set<string>();
  private logReaders = 0;

  constructor(private readonly options: ExecutorOptions) {
    mkdirSync(options.folder, { recursive: true, mode: 0o700 });
    const found = readdirSync(options.folder, { withFileTypes: true }).filter((entry) => entry.isDirectory());
    const byAge = found.map(({ name }) => ({ name, changedMs: statSync(join(options.folder, name)).mtimeMs }));
    for (const { name } of byAge.sort((a, b) => a.changedMs - b.changedMs)) {
      this.commands.set(name, new Command(join(options.folder, name)));
    }
  }

  running(): string[] {
    return [...this.commands].flatMap(([id, command]) => (command.outcome ? [] : id));
  }

  /** Calls must not overlap. */
  async carryOut(holders: Holder[]): Promise<void> {
    this.sharedCores.update(holders, this.options.cores());
    const withCommand = holders.filter(({ reservation }) => reservation.hasCommand && isFolderName(reservation.id));
    const open = new Map(
      withCommand.filter(({ member }) => !member.stopped).map((holder) => [holder.reservation.id, holder]),
    );
    this.listed = new Set(withCommand.map(({ reservation }) => reservation.id));
    for (const [id, command] of this.commands) {
      if (open.get(id)?.reservation.state !== 'active') command.requestStop();
      if (!this.followed.has(id) && (open.has(id) || !command.reported)) void this.follow(id, command);
    }
    for (const [id, holder] of open) if (!this.commands.has(id)) await this.start(holder);
    await this.prune();
  }

  async logs({ id, offset, waitMs }: LogQuery): Promise<LogPage> {
    if (this.logReaders >= MAX_LOG_READERS)
      throw new BerthError('overloaded', 'Too many are reading logs on this node.');
    const untilMs = performance.now() + Math.min(waitMs, LIMITS.longPollMs);
    this.logReaders += 1;
    try {
      for (;;) {
        // Before the read, so that nothing can have been written after it.
        const command = this.commands.get(id);
        const ended = command?.outcome !== undefined;
        const page = command
          ? await readOutput(command.folder, offset)
          : { chunks: [], nextOffset: offset, droppedBytes: 0 };
        const isEmpty = page.chunks.length === 0;
        const timeIsUp = performance.now() >= untilMs || this.stopping.signal.aborted;
        if (timeIsUp && !command && !this.listed.has(id))
          throw new BerthError('not_found', `This node keeps no output of ${id}.`);
        if (!isEmpty || ended || timeIsUp) return { ...page, done: ended && isEmpty };
        await sleep(LOG_POLL_MS);
      }
    } finally {
      this.logReaders -= 1;
    }
  }

  stop(): void {
    this.stopping.abort();
    this.sharedCores.stop();
  }

  private async start(holder: Holder): Promise<void> {
    const { id, state } = holder.reservation;
    const command = new Command(join(this.options.folder, id));
    try {
      await command.claim();
      if (state === 'active') await command.launch(await makeJob(holder, this.options.config, this.sharedCores.cores));
      else await command.end({ message: 'it was stopped before it started' });
    } catch (error) {
      await command.end({ message: `it was not started: ${messageOf(error)}` });
    }
    this.commands.set(id, command);
    void this.follow(id, command);
  }

  private async follow(id: string, command: Command): Promise<void> {
    const { config, log, measure, onStrayStopped } = this.options;
    const { signal } = this.stopping;
    this.followed.add(id);
    let told = Promise.resolve(true);
    const onStarted = (): void => {
      log.info({ reservation: id }, 'A command is running');
      told = this.tell({ id, phase: 'running', message: '', stopped: false }, () => !command.outcome);
    };
    const outcome = await command.watch(graceOf(config), onStarted, signal);
    if (!outcome || signal.aborted) return;
    log.info({ reservation: id, ...outcome }, 'A command has ended');
    await Promise.race([Promise.all([measure(), told]), sleep(MEASURE_PATIENCE_MS, undefined, { ref: false })]);
    if (await this.tell(endReport(id, outcome), () => true)) await command.markReported();
    this.followed.delete(id);
    if (!this.listed.has(id)) onStrayStopped();
  }

  /** Whether it was answered. A refusal is an answer: asking again would get the same one. */
  private async tell(report: CommandReport, stillMatters: () => boolean): Promise<boolean> {
    while (!this.stopping.signal.aborted && stillMatters()) {
      try {
        await this.options.report(report);
        return true;
      } catch (error) {
        if (error instanceof BerthError && ['not_found', 'ended', 'invalid'].includes(error.code)) return true;
        await sleep(RETRY_MS, undefined, { ref: false });
      }
    }
    return false;
  }

  private async prune(): Promise<void> {
    const finished = [...this.commands].filter(([id, command]) => command.reported && !this.listed.has(id));
    for (const [id, command] of finished.slice(0, -KEPT_COMMANDS)) {
      this.commands.delete(id);
      await rm(command.folder, { recursive: true, force: true });
    }
  }
}

const isFolderName = (id: string): boolean => /^\w[\w.-]{0,127}$/.test(id);

function endReport(id: string, { exitCode, message }: Outcome): CommandReport {
  const phase = exitCode === undefined ? 'error' : undefined;
  return { id, phase, stopped: true, exitCode, message: printable(message, LIMITS.messageChars) };
}
