// Stands by for one `berth run`, in its own session. While that is suspended it renews the lease; when that is gone it
// stops the command's processes, renewing meanwhile, and only then releases. The SDK is loaded only when needed.
import { createInterface } from 'node:readline';
import type { Berth } from '../../libs/client/berth.js';
import { DEFAULT_GRACE_MS, ProcessTree } from '../../services/agent/exec/process-tree.js';
import { signOfLifeMs, type Ward } from './guardian.js';

const MISSED_SIGNS = 2;
/** A shorter lease leaves a busy machine no time to load the SDK once it is needed. */
const SHORT_TTL_MS = 15_000;

let ward: Ward | undefined;
let tree: ProcessTree | undefined;
let connection: Promise<Berth> | undefined;
let heardAtMs = performance.now();
let renewing = false;
/** `berth run` renews after a third of the lease, so two thirds were left when it was last heard. */
let safeUntilMs = Infinity;

function connected({ connection: options }: Ward): Promise<Berth> {
  connection ??= import('../../libs/client/berth.js').then(({ connect }) => connect(options));
  connection.catch(() => (connection = undefined));
  return connection;
}

function stopCommand({ mark, first }: Ward, graceMs: number): Promise<void> {
  return (tree ??= new ProcessTree(mark, first)).stop(graceMs);
}

async function standIn(known: Ward): Promise<void> {
  const askedAtMs = performance.now();
  if (!known.id || !known.granted || askedAtMs - heardAtMs < MISSED_SIGNS * signOfLifeMs(known.ttlMs)) return;
  if (askedAtMs > safeUntilMs) void stopCommand(known, 0);
  if (renewing) return;
  renewing = true;
  try {
    const { state } = await (await connected(known)).renew(known.id);
    if (state === 'active') safeUntilMs = askedAtMs + (known.ttlMs || Infinity) * 0.8;
    else void stopCommand(known, DEFAULT_GRACE_MS);
  } catch (error) {
    if ((error as { code?: string }).code === 'ended') void stopCommand(known, 0);
  } finally {
    renewing = false;
  }
}

let timer: NodeJS.Timeout | undefined;
for await (const line of createInterface({ input: process.stdin })) {
  ward = { ...ward, ...(JSON.parse(line) as Ward) };
  heardAtMs = performance.now();
  safeUntilMs = heardAtMs + (ward.ttlMs || Infinity) / 2;
  if (ward.granted && ward.ttlMs > 0 && ward.ttlMs < SHORT_TTL_MS) void connected(ward);
  // Input is read before an immediate runs, so a stall of this process does not pass for the other's silence.
  timer ??= setInterval(() => setImmediate(() => void standIn(ward!)), signOfLifeMs(ward.ttlMs));
}
if (ward?.id) {
  heardAtMs = -Infinity;
  void standIn(ward);
  await stopCommand(ward, DEFAULT_GRACE_MS);
  await (await connected(ward)).release(ward.id);
}
process.exit(0);
