import { randomBytes } from 'node:crypto';
import type { Msg, NatsConnection } from 'nats';
import { BerthError, messageOf } from '../model/index.js';

const SWEEP_MS = 50;
/** With no answer to anything for this long, the leader is gone or frozen. */
const SILENCE_MS = 750;
/** While other answers come, a request is more likely queued than lost, and sending it again only adds to the load. */
const LOST_AFTER_MS = 3000;
const NO_RESPONDERS = 503;

/** Whether a request is sent again while no answer comes. A function means yes, and is called each time. */
export type Resend = boolean | (() => void);

interface Pending {
  subject: string;
  /** Kept only if it may be sent again. */
  data?: Uint8Array;
  resend: Resend;
  deadline: number;
  sentAt: number;
  patienceMs: number;
  resolve: (data: Uint8Array) => void;
  reject: (error: BerthError) => void;
}

/**
 * Requests in flight on one connection. The client's own `request` forgets a request when it times out; here one that
 * is sent again keeps its reply subject, so a late answer to the first still counts and a long queue cannot livelock.
 */
export class Requests {
  readonly #pending = new Map<string, Pending>();
  readonly #inbox: string;
  #count = 0;
  #heardAt = 0;
  #sweeper?: NodeJS.Timeout;

  constructor(
    private readonly connection: NatsConnection,
    inboxPrefix: string,
    private readonly cluster: string,
  ) {
    this.#inbox = `${inboxPrefix}.${randomBytes(9).toString('base64url')}`;
  }

  send(subject: string, data: Uint8Array, timeoutMs: number, resend: Resend): Promise<Uint8Array> {
    if (this.#count === 0) {
      this.connection.subscribe(`${this.#inbox}.*`, { callback: (error, message) => error ?? this.#answer(message) });
    }
    const reply = `${this.#inbox}.${(this.#count++).toString(36)}`;
    return new Promise((resolve, reject) => {
      try {
        this.connection.publish(subject, data, { reply });
      } catch (error) {
        return reject(new BerthError('invalid', `NATS cannot carry this message: ${messageOf(error)}.`));
      }
      const sentAt = performance.now();
      const kept = resend ? data : undefined;
      this.#pending.set(reply, {
        subject,
        data: kept,
        resend,
        deadline: sentAt + timeoutMs,
        sentAt,
        patienceMs: LOST_AFTER_MS,
        resolve,
        reject,
      });
      this.#sweeper ??= setInterval(() => setImmediate(() => this.#sweep()), SWEEP_MS);
    });
  }

  failAll(error: BerthError): void {
    for (const reply of this.#pending.keys()) this.#take(reply)?.reject(error);
  }

  /** The server denied a publish to `subject`. */
  forbid(subject: string): void {
    for (const [reply, pending] of this.#pending) {
      if (pending.subject === subject)
        this.#take(reply)?.reject(new BerthError('forbidden', 'This token may not do that.'));
    }
  }

  #take(reply: string): Pending | undefined {
    const pending = this.#pending.get(reply);
    this.#pending.delete(reply);
    return pending;
  }

  #answer(message: Msg): void {
    const pending = this.#take(message.subject);
    const { data } = message;
    this.#heardAt = performance.now();
    if (data.length > 0 || message.headers?.code !== NO_RESPONDERS) return pending?.resolve(data);
    pending?.reject(
      new BerthError('unavailable', `NATS is up, but no service of cluster ${this.cluster} is listening.`),
    );
  }

  /** Runs after pending input has been read, so that a stall of this process is not taken for silence. */
  #sweep(): void {
    const now = performance.now();
    for (const [reply, pending] of this.#pending) {
      const { subject, data, sentAt, patienceMs } = pending;
      if (now >= pending.deadline) {
        this.#take(reply)?.reject(new BerthError('unavailable', 'Berth did not answer in time.'));
      } else if (data && (now - sentAt >= patienceMs || now - Math.max(sentAt, this.#heardAt) >= SILENCE_MS)) {
        if (now - sentAt >= patienceMs) pending.patienceMs *= 2;
        pending.sentAt = now;
        if (typeof pending.resend === 'function') pending.resend();
        if (!this.connection.isClosed()) this.connection.publish(subject, data, { reply });
      }
    }
    if (this.#pending.size > 0) return;
    clearInterval(this.#sweeper);
    this.#sweeper = undefined;
  }
}
