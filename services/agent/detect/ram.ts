import { totalmem } from 'node:os';
import { readAppleAvailableBytes } from './apple.js';
import type { Cgroup } from './cgroup.js';
import type { Host } from './host.js';
import { sizeBytes, wholeNumber } from './values.js';

export interface Ram {
  totalBytes: number;
  availableBytes?: number;
}

const FILES = {
  1: { limit: 'memory.limit_in_bytes', usage: 'memory.usage_in_bytes', cache: /^total_inactive_file (\d+)/m },
  2: { limit: 'memory.max', usage: 'memory.current', cache: /^inactive_file (\d+)/m },
};

/** The machine's memory, narrowed by every limit from this process's cgroup upwards. */
export async function readRam(host: Host, cgroup: Cgroup): Promise<Ram> {
  if (host.platform === 'darwin')
    return { totalBytes: totalmem(), availableBytes: await readAppleAvailableBytes(host) };
  const meminfo = (await host.read('/proc/meminfo')) ?? '';
  const machineBytes = sizeBytes(/^MemTotal:(.*)/m.exec(meminfo)?.[1], 'b') ?? totalmem();
  let totalBytes = machineBytes;
  let availableBytes = sizeBytes(/^MemAvailable:(.*)/m.exec(meminfo)?.[1], 'b');
  const files = FILES[cgroup.version];
  for (const folder of cgroup.folders) {
    const limitBytes = wholeNumber(await host.read(`${folder}/${files.limit}`));
    if (limitBytes === undefined || limitBytes >= machineBytes) continue;
    totalBytes = Math.min(totalBytes, limitBytes);
    const usageBytes = wholeNumber(await host.read(`${folder}/${files.usage}`));
    const cacheBytes = Number(files.cache.exec((await host.read(`${folder}/memory.stat`)) ?? '')?.[1] ?? 0);
    availableBytes =
      usageBytes === undefined || availableBytes === undefined
        ? undefined
        : Math.min(availableBytes, limitBytes, Math.max(0, limitBytes - usageBytes + cacheBytes));
  }
  return { totalBytes, availableBytes };
}
