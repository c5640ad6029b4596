// Serves the event stream in pages. Clients get no access to JetStream, where a consumer could be aimed at any subject.
import {
  codecs,
  type Event,
  type EventPage,
  type EventQuery,
  failure,
  type Failure,
  isFailure,
  LIMITS,
} from '../../libs/model/index.js';
import type { Term } from '../../libs/runtime/index.js';
import { newestSeq } from '../../libs/store/index.js';
import type { Folded, Follower } from './follower.js';

const RECENT_EVENTS = 2048;
const EVENTS_PER_READ = 1000;

function matches({ type, reservation, node, environment, timeMs }: Event, query: EventQuery): boolean {
  if (timeMs < query.sinceMs) return false;
  if (query.type && !`.${type}.`.includes(`.${query.type}.`)) return false;
  // Whoever follows reservations must know when to start over.
  if (type === 'cluster.reset') return true;
  if (query.environment && query.environment !== (reservation?.environment ?? environment?.id)) return false;
  const nodes = node
    ? [node.id, node.name]
    : (reservation?.members.flatMap((member) => [member.node, member.nodeName]) ?? []);
  return !query.node || nodes.includes(query.node);
}

function gone(after: number, why: string): Failure {
  return failure(
    'events_gone',
    `The events after ${after} are gone: ${why}. Read the present state, and follow from now.`,
  );
}

export class Feed {
  /** The newest events, with no gap after `#recentAfter`. */
  #recent: Folded[] = [];
  #recentAfter: number;

  constructor(
    private readonly term: Term,
    private readonly follower: Follower,
  ) {
    this.#recentAfter = follower.position.seq;
    follower.onEvent = (event) => this.#remember(event);
  }

  #remember(event: Folded): void {
    const { seq } = event;
    if (seq !== (this.#recent.at(-1)?.seq ?? this.#recentAfter) + 1) [this.#recent, this.#recentAfter] = [[], seq - 1];
    if (this.#recent.push(event) < 2 * RECENT_EVENTS) return;
    this.#recentAfter += this.#recent.splice(0, RECENT_EVENTS).length;
  }

  async read(query: EventQuery): Promise<EventPage | Failure> {
    const newest = await newestSeq(this.term.store);
    const after = query.after ?? (query.fromNow ? newest : undefined);
    if (after !== undefined && after > newest) return gone(after, `the newest is ${newest}`);
    if (after === newest) await this.follower.reach(newest + 1, query.waitMs);
    else await this.follower.reach(Math.min(newest, (after ?? 0) + 1), Math.max(query.waitMs, 1000));

    const remembered = after !== undefined && after >= this.#recentAfter;
    const start = remembered ? after - this.#recentAfter : 0;
    const stored = remembered
      ? this.#recent.slice(start, start + EVENTS_PER_READ).map(({ bytes }) => bytes)
      : await this.#fromStream(after, query.sinceMs);
    if (isFailure(stored)) return stored;

    const page: EventPage = {
      items: [],
      next: after ?? (stored.length > 0 ? 0 : this.follower.position.seq),
      caughtUp: false,
    };
    let bytes = 0;
    for (const encoded of stored) {
      if (page.items.length >= query.limit || bytes >= LIMITS.pageBytes) break;
      const event = codecs.Event.decode(encoded);
      page.next = event.seq;
      if (!matches(event, query)) continue;
      page.items.push(event);
      bytes += encoded.length;
    }
    return { ...page, caughtUp: page.next >= newest };
  }

  async #fromStream(after: number | undefined, sinceMs: number): Promise<Uint8Array[] | Failure> {
    const { stream } = this.term;
    const folded = this.follower.position.seq;
    const extent = await stream.extent();
    const reached = (event: Event): boolean => (after === undefined ? event.timeMs >= sinceMs : event.seq > after);
    const position = await stream.search(extent, reached);
    // With nothing since that time, the newest event, which the query's filter drops, says where to go on from.
    const cursor = await stream.cursor(after === undefined ? Math.min(position, extent.last) : position);
    const stored = await cursor.next(EVENTS_PER_READ).finally(() => cursor.close());
    if (after === undefined) return stored;

    const first = stored[0] && codecs.Event.decode(stored[0]);
    if (!first)
      return extent.first > extent.last && extent.last > 0 && after < folded
        ? gone(after, 'retention removed them')
        : [];
    // Only a reset may follow a gap, and only if the stream shows that nothing came between.
    const jumps = first.type === 'cluster.reset' && (position > extent.first || (after === 0 && position === 1));
    return first.seq === after + 1 || jumps ? stored : gone(after, `the oldest that is kept is ${first.seq}`);
  }
}
