import { counterIn, type Event, type Member } from '../../libs/model/index.js';

const PRESENT: readonly string[] = ['node.joined', 'node.updated', 'node.online', 'node.unreachable'];
const ABSENT: readonly string[] = ['node.offline', 'node.removed'];

/** What a stretch of the event stream says of the nodes. */
export class StreamedNodes {
  /** The names of the nodes that may hold work at its end, by id. */
  readonly present = new Map<string, string>();
  /** The ids of those that were offline or removed at its end. */
  readonly absent = new Set<string>();
  /** The highest fencing token that was granted on each node. */
  readonly lastTokens = new Map<string, number>();
  /** The highest number that the token counter is seen to have given out. */
  counter = 0;

  fold({ type, node, reservation, job }: Event): void {
    if (job) this.counter = Math.max(this.counter, counterIn(job.id));
    if (node && PRESENT.includes(type)) this.#notePresent(node.id, node.name);
    if (node && ABSENT.includes(type)) {
      this.present.delete(node.id);
      this.absent.add(node.id);
    }
    if (!reservation) return;
    const { fencingToken, members } = reservation;
    this.counter = Math.max(this.counter, fencingToken, counterIn(reservation.id));
    for (const { node: id, nodeName, stopped } of members) {
      // A gang that one agent has brought back says nothing of what else its other nodes were sent.
      this.lastTokens.set(id, Math.max(stopped ? 0 : fencingToken, this.lastTokens.get(id) ?? 0));
      // Work that is stopping or has ended is no sign of life: its node may have gone offline before this stretch.
      if (reservation.state === 'active' && !this.absent.has(id)) this.#notePresent(id, nodeName);
    }
  }

  /** A gang with no member booked is not absent: it is waiting to hear from its other agents. */
  areAbsent(members: readonly Member[]): boolean {
    const booked = members.filter(({ stopped }) => !stopped);
    return booked.length > 0 && booked.every(({ node }) => this.absent.has(node));
  }

  #notePresent(id: string, name: string): void {
    this.absent.delete(id);
    this.present.set(id, name);
  }
}
