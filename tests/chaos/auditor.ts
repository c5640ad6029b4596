// Judges a run from what its clients saw. It shares no code with Berth.

/**
 * One line of the journal, which clients and commands append to, so that its order needs no clock. `take` comes after a
 * grant is known and `drop` before it is given up: between them, the holder is at work.
 */
export type Entry =
  | { is: 'ask'; key: string; gpus: number; environment: string }
  | { is: 'grant'; key: string; id: string; token: number; gpus: number }
  | { is: 'take'; id: string; environment: string; things: string[] }
  | { is: 'drop' | 'vanished'; id: string }
  | { is: 'refusal'; key: string };

export interface SeenEvent {
  seq: number;
  type: string;
  data: { id?: string; name?: string; fencingToken?: number };
}

export interface Run {
  journal: Entry[];
  events: SeenEvent[];
  /** GPUs, by environment. */
  quotas: Record<string, number>;
}

const entriesOf = <Is extends Entry['is']>({ journal }: Run, is: Is) =>
  journal.filter((entry) => entry.is === is) as (Entry & { is: Is })[];

const grantEvents = ({ events }: Run) => events.filter(({ type }) => type === 'reservation.granted').map((e) => e.data);

function* doubleBookings({ journal, quotas }: Run) {
  const atWork = new Map<string, Entry & { is: 'take' }>();
  const started = new Set<string>();
  for (const entry of journal) {
    if (entry.is === 'drop') atWork.delete(entry.id);
    if (entry.is !== 'take') continue;
    if (started.has(entry.id)) yield `${entry.id} started twice`;
    started.add(entry.id);
    for (const other of atWork.values()) {
      const shared = other.things.filter((thing) => entry.things.includes(thing));
      if (shared.length > 0) yield `${shared.join()} had two holders: ${other.id} and ${entry.id}`;
    }
    atWork.set(entry.id, entry);
    const peers = [...atWork.values()].filter(({ environment }) => environment === entry.environment);
    const gpus = peers.flatMap(({ things }) => things).filter((thing) => thing.startsWith('GPU-')).length;
    if (gpus > quotas[entry.environment]) yield `${entry.environment} had ${gpus} GPUs, over its quota`;
  }
}

function* partialGrants(run: Run) {
  const asked = new Map(entriesOf(run, 'ask').map(({ key, gpus }) => [key, gpus]));
  for (const { key, id, gpus } of entriesOf(run, 'grant')) {
    if (gpus !== asked.get(key)) yield `${id} got ${gpus} of ${asked.get(key)} GPUs`;
  }
}

function* lostGrants(run: Run) {
  const recorded = new Map(grantEvents(run).map(({ id, fencingToken }) => [id, fencingToken]));
  for (const { id, token } of entriesOf(run, 'grant')) {
    if (recorded.get(id) !== token) yield `${id} was acknowledged, and has no event`;
  }
  for (const { id } of entriesOf(run, 'vanished')) yield `${id} was acknowledged, and vanished`;
}

/** A request's name is its key. */
function* unsafeRetries(run: Run) {
  const granted = new Set<string>();
  for (const { name } of grantEvents(run)) {
    if (granted.has(name)) yield `the key ${name} was granted twice`;
    granted.add(name);
  }
  for (const { key } of entriesOf(run, 'refusal'))
    if (granted.has(key)) yield `the key ${key} was refused, and granted`;
}

function* fallingTokens(run: Run) {
  const floors = new Map<string, number>();
  let highest = 0;
  for (const entry of run.journal) {
    if (entry.is === 'ask') floors.set(entry.key, highest);
    if (entry.is !== 'grant') continue;
    if (entry.token <= floors.get(entry.key)) yield `${entry.id} has a token no higher than an earlier grant's`;
    highest = Math.max(highest, entry.token);
  }
}

function* eventGaps({ events }: Run) {
  for (const [index, { seq }] of events.entries()) {
    const before = events[index - 1]?.seq ?? 0;
    if (seq !== before + 1) yield `event ${seq} followed ${before}`;
  }
}

/** Every broken guarantee. */
export function audit(run: Run): string[] {
  const checks = [doubleBookings, partialGrants, lostGrants, unsafeRetries, fallingTokens, eventGaps];
  return checks.flatMap((check) => [...check(run)]);
}
