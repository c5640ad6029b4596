// A simulated node of the demo acts out its commands, and starts no process. A replica loads for a while, and then answers
// on its port. Any other command succeeds after as many seconds as its last argument says.
import { once } from 'node:events';
import http from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { codecs, type CommandReport, messageOf } from '../../libs/model/index.js';
import { type Holder, holdersOn } from './measure/holders.js';
import { Reporter } from './protocol/reporter.js';
import { hasServer } from './replicas/checks.js';

const LOADING_PHASES = ['downloading', 'starting'] as const;
const PHASE_MS = 5000;

type Ending = Pick<CommandReport, 'exitCode' | 'message' | 'wasStopped'>;

export class SimulatedCommands {
  /** Each command that the assignment lists stands here with the means to stop it. */
  readonly #commands = new Map<string, AbortController>();
  readonly #closing = new AbortController();
  readonly #reporter: Reporter;

  constructor(
    private readonly nodeId: string,
    send: (report: CommandReport) => Promise<void>,
  ) {
    this.#reporter = new Reporter(send, this.#closing.signal);
  }

  /** Starts and stops commands as this assignment says. */
  follow(assignment: Uint8Array): void {
    const holders = holdersOn(this.nodeId, codecs.Assignment.decode(assignment).records);
    const listed = new Map(holders.filter(({ request }) => request.command).map((one) => [one.reservation.id, one]));
    for (const [id, holder] of listed) if (!this.#commands.has(id)) void this.#act(holder);
    for (const [id, stopping] of this.#commands) {
      if (listed.get(id)?.reservation.state !== 'active') stopping.abort();
      if (!listed.has(id)) this.#commands.delete(id);
    }
  }

  stop(): void {
    this.#closing.abort();
    for (const stopping of this.#commands.values()) stopping.abort();
  }

  async #act(holder: Holder): Promise<void> {
    const { id } = holder.reservation;
    const stopping = new AbortController();
    const { signal } = stopping;
    this.#commands.set(id, stopping);
    const acting = hasServer(holder) ? this.#serve(holder, signal) : this.#work(holder, signal);
    const ending = await acting.then(
      (): Ending => ({ exitCode: 0, message: '' }),
      (error: unknown): Ending =>
        signal.aborted ? { exitCode: 0, message: '', wasStopped: true } : { exitCode: 1, message: messageOf(error) },
    );
    await this.#reporter.tell({ id, stopped: true, ...ending }, () => true);
  }

  async #work({ reservation, request }: Holder, signal: AbortSignal): Promise<void> {
    await this.#reporter.started(reservation.id, () => !signal.aborted);
    await sleep(1000 * Number(request.command!.argv.at(-1)), undefined, { signal });
  }

  async #serve({ reservation: { id, deployment }, member }: Holder, signal: AbortSignal): Promise<void> {
    for (const phase of LOADING_PHASES) {
      await this.#reporter.tell({ id, phase, message: '', stopped: false }, () => !signal.aborted);
      await sleep(PHASE_MS, undefined, { signal });
    }
    const server = http.createServer((_, response) =>
      response.end(`This is ${id}, a simulated replica of ${deployment}.\n`),
    );
    try {
      await once(server.listen(member.ports[0], member.address), 'listening');
      await this.#reporter.started(id, () => !signal.aborted);
      // Only an error or the signal ends this wait.
      await once(server, 'close', { signal });
    } finally {
      server.close();
      server.closeAllConnections();
    }
  }
}
