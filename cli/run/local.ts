import { randomUUID } from 'node:crypto';
import type { Berth } from '../../libs/client/berth.js';
import { resolveConnection } from '../../libs/client/context.js';
import type { Lease } from '../../libs/client/lease.js';
import {
  BerthError,
  type Command,
  LIMITS,
  messageOf,
  type RequestDocument,
  requestDocument,
  type ReservationView,
  validate,
} from '../../libs/model/index.js';
import { readCpu } from '../../services/agent/detect/cpu.js';
import { Host } from '../../services/agent/detect/host.js';
import { findTaskset, grantVariables, onCores, withPort } from '../../services/agent/exec/invocation.js';
import { DEFAULT_GRACE_MS } from '../../services/agent/exec/process-tree.js';
import { machineLabel } from '../../services/agent/machine-label.js';
import { type ConnectionFlags, connectOptions } from '../connection.js';
import { isJson, note, print } from '../output.js';
import { Child, SignalRelay } from './child.js';
import { Guardian } from './guardian.js';
import { KeptLease } from './kept-lease.js';
import { noteQueued, patiently } from './waiting.js';

const DEFAULT_TTL_MS = 30_000;
/** The SDK gives up a tenth of the lease, or a second of the duration, before another could be granted. */
const LOST_GRACE = { partOfTtl: 1 / 20, longestMs: 900 };

/** Holds a grant on this machine for exactly as long as the command has a process, and gives its exit code. */
export async function runLocally(berth: Berth, document: RequestDocument, flags: ConnectionFlags): Promise<number> {
  const { command, members, nodes, ttlMs = DEFAULT_TTL_MS } = validate(requestDocument, document);
  if (members > 1) throw new BerthError('invalid', 'A gang spans several nodes, so it needs --remote.');
  const { command: _argv, cwd: _cwd, env: _env, ...asked } = document;
  const mark = randomUUID();
  const request = {
    ...asked,
    key: asked.key || mark,
    ttl: asked.ttl ?? DEFAULT_TTL_MS / 1000,
    nodes: await localNodes(berth, nodes),
  };

  const relay = new SignalRelay();
  const guardian = new Guardian({ connection: resolveConnection(connectOptions(flags)), mark, ttlMs });
  const lease = await patiently(request, (patient) => hold(berth, patient, guardian, relay.whileWaiting));

  let exitCode: number | undefined;
  try {
    const cores = await coresFor(berth, lease.current);
    relay.whileWaiting.throwIfAborted();
    lease.lost.throwIfAborted();
    const child = startChild(command!, lease.current, cores, mark);
    relay.forwardTo(child);
    guardian.tell({ first: child.first });
    exitCode = await waitForEnd(child, lease, ttlMs);
    lease.lost.throwIfAborted();
    return exitCode;
  } finally {
    await release(lease, exitCode, guardian);
  }
}

async function hold(
  berth: Berth,
  request: RequestDocument,
  guardian: Guardian,
  signal: AbortSignal,
): Promise<KeptLease> {
  const onQueued = (reservation: ReservationView): void => {
    guardian.tell({ id: reservation.id });
    noteQueued(reservation);
  };
  const lease = await berth.hold(request, { signal, onQueued });
  guardian.tell({ id: lease.id, granted: true });
  return new KeptLease(lease, {
    wasJustSuspended: () => guardian.wasJustSuspended(),
    holdAgain: () => berth.hold(request),
    ttlMs: guardian.ward.ttlMs,
  });
}

async function localNodes(berth: Berth, wanted: string[]): Promise<string[]> {
  const here = await berth.nodes({ labels: machineLabel() });
  const chosen = here.filter(({ id, name }) => wanted.length === 0 || wanted.includes(id) || wanted.includes(name));
  if (chosen.length > 0) return chosen.slice(0, LIMITS.members).map(({ id }) => id);
  const problem =
    here.length > 0
      ? `${wanted.join(', ')} is not this machine.`
      : 'No agent runs on this machine; `berth agent` starts one.';
  throw new BerthError('unsatisfiable', `${problem} To run on another node, add --remote.`);
}

/** Its own cores; or, while others have pinned some, the rest. */
async function coresFor(berth: Berth, { members: [{ node, cores }] }: Lease): Promise<number[]> {
  if (cores.length > 0 || !findTaskset()) return cores;
  const members = (await berth.reservations({ node })).flatMap((reservation) => reservation.members);
  const pinned = new Set(members.flatMap((member) => (member.node === node ? member.cores : [])));
  return pinned.size > 0 ? (await readCpu(new Host())).cores.filter((core) => !pinned.has(core)) : [];
}

function startChild({ argv, cwd, env }: Command, lease: Lease, cores: number[], mark: string): Child {
  const { id, members } = lease;
  const [{ ports }] = members;
  const variables = { ...process.env, ...env, ...grantVariables({ id, rank: 0, members }, mark) };
  return new Child(onCores(withPort(argv, ports), cores), { cwd: cwd || undefined, env: variables }, mark);
}

async function waitForEnd(child: Child, lease: KeptLease, ttlMs: number): Promise<number> {
  lease.current.report({ phase: 'running' }).catch(() => undefined);
  const stopInTime = (): void => {
    // A reservation that is being taken back waits for this holder until its last lease runs out.
    const leaseMs = ttlMs || Infinity;
    const isAwaited = lease.current.reservation.state === 'stopping';
    const lostMs = Math.min(LOST_GRACE.longestMs, leaseMs * LOST_GRACE.partOfTtl);
    void child.tree.stop(isAwaited ? Math.min(DEFAULT_GRACE_MS, leaseMs / 2) : lostMs);
  };
  lease.lost.addEventListener('abort', stopInTime);
  const exitCode = await child.exited;
  await child.tree.stop(DEFAULT_GRACE_MS);
  lease.lost.removeEventListener('abort', stopInTime);
  return exitCode;
}

/** The command's exit code matters more than a release that failed, which the guardian tries again. */
async function release(lease: KeptLease, exitCode: number | undefined, guardian: Guardian): Promise<void> {
  const wasLost = lease.lost.aborted;
  try {
    const ended = await lease.current.release({ exitCode });
    guardian.dismiss();
    if (isJson() && exitCode !== undefined && !wasLost) print(ended, String);
  } catch (error) {
    note(`berth: ${lease.current.id} is not released yet: ${messageOf(error)}`);
  }
}
