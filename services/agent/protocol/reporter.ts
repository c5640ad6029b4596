import { type Clock, systemClock } from '../../../libs/clock/index.js';
import {
  BerthError,
  type CommandReport,
  type ErrorCode,
  formatBytes,
  LIMITS,
  printable,
} from '../../../libs/model/index.js';
import { type Outcome, ranOutOfTime, wasStopped, wasAbandoned } from '../../../libs/process/news.js';

const RETRY_MS = 500;
/** A refusal is an answer: asking again would get the same one. */
const REFUSALS: readonly ErrorCode[] = ['not_found', 'ended', 'invalid'];

/** A command whose output file is not whole has not succeeded. This is EX_IOERR of sysexits.h. */
const OUTPUT_LOST_EXIT_CODE = 74;

export function reportOfEnd(id: string, outcome: Outcome): CommandReport {
  const { exitCode, startFailure, outputProblem } = outcome;
  const memoryProblem = memoryProblemOf(outcome);
  const isError =
    exitCode === undefined || (startFailure ?? outputProblem ?? memoryProblem) !== undefined || wasAbandoned(outcome);
  return {
    id,
    phase: isError ? 'error' : undefined,
    stopped: true,
    exitCode: outputProblem && exitCode === 0 ? OUTPUT_LOST_EXIT_CODE : exitCode,
    startFailure,
    wasStopped: wasStopped(outcome),
    outOfTime: ranOutOfTime(outcome) || undefined,
    outOfMemory: memoryProblem ? true : undefined,
    message: printable([outcome.message, memoryProblem, outputProblem].filter(Boolean).join('; '), LIMITS.messageChars),
  };
}

function memoryProblemOf({ outOfMemoryBytes, memoryProblem }: Outcome): string | undefined {
  return outOfMemoryBytes ? `it ran out of memory at its limit of ${formatBytes(outOfMemoryBytes)}` : memoryProblem;
}

/** Tells Berth how commands fare, through any outage. */
export class Reporter {
  /** `send` makes one attempt. */
  constructor(
    private readonly send: (report: CommandReport) => Promise<void>,
    private readonly stopping: AbortSignal,
    private readonly clock: Clock = systemClock,
  ) {}

  async pulling(id: string, image: string, stillPulls: () => boolean): Promise<void> {
    await this.tell({ id, phase: 'downloading', message: `pulling ${image}`, stopped: false }, stillPulls);
  }

  async started(id: string, stillRuns: () => boolean): Promise<void> {
    await this.tell({ id, phase: 'running', message: '', stopped: false }, stillRuns);
  }

  /** Resolves with false if the agent stops before Berth has answered. */
  ended(id: string, outcome: Outcome): Promise<boolean> {
    return this.tell(reportOfEnd(id, outcome), () => true);
  }

  /** Resolves with false if the report ceased to matter before Berth answered. */
  async tell(report: CommandReport, stillMatters: () => boolean): Promise<boolean> {
    while (!this.stopping.aborted && stillMatters()) {
      try {
        await this.send(report);
        return true;
      } catch (error) {
        if (error instanceof BerthError && REFUSALS.includes(error.code)) return true;
        await this.clock.sleep(RETRY_MS, { background: true });
      }
    }
    return false;
  }
}
