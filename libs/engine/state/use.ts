import { codecs, type ForeignProcess, type HolderUse, nodeUseSchema, type Reservation } from '../../model/index.js';
import { NodeCounts } from './node-counts.js';
import type { Holder } from './reservations.js';
import { Timers } from './timers.js';

interface Contents {
  holders: ReadonlyMap<string, HolderUse>;
  foreign: readonly ForeignProcess[];
}

const NOTHING: Contents = { holders: new Map(), foreign: [] };

export const hasWarning = ({ idleWarnedMs, overuseNotice }: Reservation): boolean =>
  idleWarnedMs !== undefined || overuseNotice !== undefined;

/** A reading that cannot be trusted says nothing. */
function read(bytes: Uint8Array): Contents {
  try {
    const { holders, foreign } = nodeUseSchema.parse(codecs.NodeUse.decode(bytes));
    return { holders: new Map(holders.map((holder) => [holder.id, holder])), foreign };
  } catch {
    return NOTHING;
  }
}

/** This is what one heartbeat said of use. Most are replaced by the next without ever being read. */
export class UseReading {
  #contents?: Contents;

  constructor(
    private readonly bytes: Uint8Array,
    public heardMs: number,
  ) {}

  get contents(): Contents {
    return (this.#contents ??= read(this.bytes));
  }
}

/** This is the owner of what the agents last said of use, and of what follows from it. None of it is stored. */
export class Uses {
  readonly #readings = new Map<string, UseReading>();
  readonly #idleUntil = new Timers<Holder>();
  readonly #warned = new NodeCounts();
  /** A new leader has yet to compare these holders with their environments' policies. */
  readonly #unchecked: Iterator<Holder>[] = [];
  /** A waiter may evict these holders for being idle. Each stands with the time at which that is no longer known. */
  readonly evictable = new Map<Holder, number>();
  /** The policies of these holders' environments have changed, and their agents have yet to be told. */
  readonly outdated = new Set<Holder>();

  constructor(private readonly lifeMs: number) {}

  get isEmpty(): boolean {
    return this.#readings.size === 0;
  }

  get nextDueMs(): number {
    return this.outdated.size + this.#unchecked.length > 0 ? 0 : this.#idleUntil.nextDueMs;
  }

  /** Empty bytes say that nothing is known. */
  hear(node: string, bytes: Uint8Array | undefined, heardMs: number): void {
    if (bytes?.length) this.#readings.set(node, new UseReading(bytes, heardMs));
    else this.#readings.delete(node);
  }

  hasWarnedHolders(node: string): boolean {
    return this.#warned.has(node);
  }

  /** Counts a live reservation if it has a warning, or with -1 takes it off the count. */
  countWarned(reservation: Reservation, times: 1 | -1): void {
    if (hasWarning(reservation) && reservation.state !== 'ended') this.#warned.add(reservation.members, times);
  }

  /** Gives a node's last reading, however old. */
  lastOf(node: string): Readonly<UseReading> | undefined {
    return this.#readings.get(node);
  }

  freshOf(node: string, nowMs: number): Readonly<UseReading> | undefined {
    const reading = this.#readings.get(node);
    return reading && nowMs < reading.heardMs + this.lifeMs ? reading : undefined;
  }

  /** `heardMs` is when the oldest of the readings came that show the holder to be idle. */
  markEvictable(holder: Holder, heardMs: number): void {
    this.evictable.set(holder, heardMs + this.lifeMs);
    this.#idleUntil.set(holder, heardMs + this.lifeMs);
  }

  clearEvictable(holder: Holder): void {
    if (this.evictable.delete(holder)) this.#idleUntil.set(holder, Infinity);
  }

  dropStale(nowMs: number): void {
    for (let holder; (holder = this.#idleUntil.takeDue(nowMs));) this.evictable.delete(holder);
  }

  markOutdated(holder: Holder): void {
    this.outdated.add(holder);
  }

  clearOutdated(holder: Holder): void {
    this.outdated.delete(holder);
  }

  checkLater(holders: ReadonlySet<Holder>): void {
    if (holders.size > 0) this.#unchecked.push(holders.values());
  }

  takeUnchecked(): Holder | undefined {
    for (; this.#unchecked[0]; this.#unchecked.shift()) {
      const next = this.#unchecked[0].next();
      if (!next.done) return next.value;
    }
    return undefined;
  }

  /** Moves every time, because the clock was set. */
  shift(stepMs: number): void {
    for (const reading of this.#readings.values()) reading.heardMs += stepMs;
    for (const [holder, untilMs] of this.evictable) this.evictable.set(holder, untilMs + stepMs);
    this.#idleUntil.shift(stepMs);
  }
}
