import type {
  AwaitedNode,
  EventType,
  JobItems,
  NewEvent,
  RecentHolding,
  RecentPeaks,
  Reservation,
  ReservationRecord,
  Routes,
} from '../../model/index.js';
import type { KnownJob } from './known-job.js';
import { getOrMake } from './maps.js';
import type { NodeView } from './node.js';
import type { LiveReservation } from './reservations.js';

/** This is what has changed of a job, beside its public part. */
export interface JobChanges {
  isNew: boolean;
  isForgotten: boolean;
  /** These parts of its list have come. */
  readonly parts: JobItems[];
  /** The tasks at these positions have new rows. */
  readonly positions: Set<number>;
}

/** This is what commands have changed since the last commit. None of it may be seen outside before it is stored. */
export class Changes {
  readonly records = new Map<string, ReservationRecord>();
  /** These are the ids of the reservations that were entered in the books. */
  readonly entered = new Set<string>();
  readonly jobs = new Map<KnownJob, JobChanges>();
  /** These stand under a principal and a name. Those that are no longer kept have the value undefined. */
  readonly peaks = new Map<string, RecentPeaks | undefined>();
  /** Fair share remembers something new of these principals, or nothing any more. */
  readonly shares = new Map<Readonly<RecentHolding>, 'kept' | 'dropped'>();
  readonly events: NewEvent[] = [];
  /** The assignments of these nodes have changed. Each is stored, and is sent if it is numbered. */
  readonly assignments = new Set<NodeView>();
  /** Ports began or ceased to cool on these nodes. */
  readonly cooling = new Set<NodeView>();
  /** The holders of these reservations must be told. */
  readonly notices = new Map<string, Reservation>();
  /** The environments, the deployments, the nodes' controls or the store's history changed. */
  config = false;
  /** The proxies are to go by these routes from now on. */
  routes?: Routes;
  /** Awaited nodes stand under their ids. A node that is no longer awaited has the value undefined. */
  readonly awaited = new Map<string, AwaitedNode | undefined>();
  /** Nothing is to be stored of these nodes any more. */
  readonly forgotten = new Set<NodeView>();
  /** An agent showed that commits were lost. */
  lossFound = false;
  /** An agent showed that the store and the stream both lost their past. */
  pastLost = false;
}

/** The journal gives out numbers, and gathers what the next commit must store. */
export class Journal {
  /** The owner of each part of the state notes its own changes here. Other code can only read them. */
  changes = new Changes();
  /** No earlier leader can have given out this number, or any above it. */
  firstCounter: number;
  #edits = 0;

  /** `counter` is the source of ids, fencing tokens and assignment versions. */
  constructor(public counter: number) {
    this.firstCounter = counter;
  }

  beginAt(counter: number): void {
    this.counter = this.firstCounter = counter;
  }

  nextNumber(): number {
    return ++this.counter;
  }

  skipPast(number: number): void {
    this.counter = Math.max(this.counter, number);
  }

  /** Call it before each change to the books or the environments, so that `watch` sees a change that was cut short. */
  noteEdit(): void {
    this.#edits++;
  }

  /** Returns a function that says whether anything that is stored has changed since this call. */
  watch(): () => boolean {
    const progress = (): number => this.#edits + this.counter + this.changes.events.length;
    const before = progress();
    return () => progress() !== before || this.changes.config;
  }

  noteEntered({ id }: LiveReservation): void {
    this.changes.entered.add(id);
  }

  /** Has a record stored again, of which only the private part has changed. */
  storeAgain(record: ReservationRecord): void {
    this.noteEdit();
    this.changes.records.set(record.reservation.id, record);
  }

  /** Has a record stored, and its event written. */
  addRecord(record: ReservationRecord, type: EventType, nowMs: number): void {
    const { reservation } = record;
    this.changes.records.set(reservation.id, record);
    this.addEvent({ timeMs: nowMs, type, reservation, message: '' });
  }

  /** Has a job stored, and returns the note of what else has changed of it. */
  changeOf(known: KnownJob): JobChanges {
    this.noteEdit();
    const blank = (): JobChanges => ({ isNew: false, isForgotten: false, parts: [], positions: new Set() });
    return getOrMake(this.changes.jobs, known, blank);
  }

  addEvent(event: NewEvent): void {
    this.changes.events.push(event);
  }

  addNodeEvent({ id, name }: NodeView, type: EventType, nowMs: number, message = '', gpu = ''): void {
    this.addEvent({ timeMs: nowMs, type, node: { id, name, gpu }, message });
  }

  /** Has the holder of a reservation told how it stands now. */
  notify({ reservation }: ReservationRecord): void {
    this.changes.notices.set(reservation.id, reservation);
  }

  take(): Changes {
    const { changes } = this;
    this.changes = new Changes();
    return changes;
  }
}
